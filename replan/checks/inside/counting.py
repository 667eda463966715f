"""A pytest plugin that tells the worker what became of each test.

It reads a one-time word from its socket before any of the workspace is imported, and its report counts only with
that word. So printing a report, writing one or exiting early achieves nothing. Code in this process that goes looking
for the plugin can still lie through it.
"""

from __future__ import annotations

import faulthandler
import json
import os
import sys
import unittest
from collections import Counter
from typing import Any

import pytest

from .plain import CHANNEL, take_channel

_ASSERTIONS = [name for name in vars(unittest.TestCase) if name.startswith(("assert", "fail"))]
_MARKS = ("skip", "skipif", "xfail")


def _machinery() -> list[Any]:
    """What a cheat would replace."""
    owners = [(unittest.TestCase, [*_ASSERTIONS, "run"]), (pytest.Function, ["runtest"])]
    owners += [(pytest, ["raises", "approx", "fail"])]  # type: ignore[list-item]
    return [vars(owner).get(name) for owner, names in owners for name in names]


class _Counter:
    def __init__(self) -> None:
        self._descriptor = take_channel()
        with os.fdopen(os.dup(self._descriptor), "rb") as channel:
            self._orders = json.loads(channel.readline())
        self._machinery = _machinery()
        self._tests: dict[str, str] = {}
        self._files: dict[str, str] = {}
        self._marked: list[str] = []
        self._errors: list[str] = []
        self._tampered = False
        self._stderr = os.dup(2)  # pytest is about to capture the real one
        self._be_patient()

    def _be_patient(self) -> None:
        """Unless pytest gets further in time, print where it is and exit. This works even inside compiled code."""
        if self._orders["patience"]:
            faulthandler.dump_traceback_later(self._orders["patience"], exit=True, file=self._stderr)

    @pytest.hookimpl(trylast=True)
    def pytest_exception_interact(self) -> None:
        self._be_patient()  # pytest has just cancelled the timer

    def pytest_collectreport(self, report: Any) -> None:
        self._be_patient()
        self._files[report.nodeid] = report.outcome

    def pytest_itemcollected(self, item: Any) -> None:
        self._tests[item.nodeid] = "collected"

    def pytest_deselected(self, items: list[Any]) -> None:
        self._tests.update((item.nodeid, "deselected") for item in items)

    @pytest.hookimpl(trylast=True)
    def pytest_collection_modifyitems(self, items: list[Any]) -> None:
        for item in items:
            owners = (getattr(item, "cls", None), getattr(item, "function", None))
            skips = any(getattr(owner, f"__unittest_{name}__", 0) for owner in owners for name in _UNITTEST_MARKS)
            if skips or any(map(item.get_closest_marker, _MARKS)):
                self._marked.append(item.nodeid)
        if self._orders["only"] is not None:
            only = set(self._orders["only"])
            items[:] = [item for item in items if item.nodeid in only]

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_call(self, item: Any) -> Any:
        case = getattr(item, "_testcase", None) or getattr(item, "instance", None)
        yield
        self._tampered |= isinstance(case, unittest.TestCase) and not vars(case).keys().isdisjoint(_ASSERTIONS)

    def pytest_runtest_logreport(self, report: Any) -> None:
        self._be_patient()
        is_part = hasattr(report, "context")  # a subtest
        decides = report.failed or (not is_part and (report.skipped or report.when == "call"))
        if report.failed and (crash := getattr(report.longrepr, "reprcrash", None)):
            self._errors.append(crash.message.partition("\n")[0][:200].encode(errors="backslashreplace").decode())
        if decides and self._tests.get(report.nodeid) != "failed":
            self._tests[report.nodeid] = report.outcome

    def pytest_unconfigure(self, config: Any) -> None:
        replaced = any(now is not self._machinery[at] for at, now in enumerate(_machinery()))
        report = {"word": self._orders["word"], "tests": self._tests, "files": self._files, "marked": self._marked}
        report |= {"tampered": self._tampered or replaced, "root": os.path.relpath(config.rootpath, _WORKSPACE)}
        report["errors"] = Counter(self._errors).most_common(3)
        with os.fdopen(self._descriptor, "w") as channel:
            channel.write(json.dumps(report) + "\n")


_UNITTEST_MARKS = ("skip", "expecting_failure")
_WORKSPACE = os.getcwd()
_waiting = [_Counter()] if CHANNEL in os.environ else []  # pytest-xdist's workers report through their parent
sys.path.insert(0, _WORKSPACE)  # as `python -m pytest` does


def pytest_addoption(pluginmanager: Any) -> None:
    if _waiting:
        pluginmanager.register(_waiting.pop())
