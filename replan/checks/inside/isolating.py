"""A pytest plugin that keeps out the plugins which are only there because the worker's Python has them.

One of those still loads if the project names it, as `pip install` finds it present and so puts no copy in the view.
"""

from __future__ import annotations

import os
import re
from importlib.metadata import Distribution, distributions
from pathlib import Path
from typing import Any

WORKER_SITES = "REPLAN_WORKER_SITES"
_PROJECT_FILES = (
    *("pyproject.toml", "setup.cfg", "setup.py", "tox.ini", "*pytest.ini", "*pytest.toml"),
    *("*requirements*.txt", "requirements/*.txt", "conftest.py", "*/conftest.py"),
)


def _words(text: str) -> str:
    """So that pytest-asyncio is found as pytest_asyncio too, and not inside a longer word."""
    return " ".join(["", *re.findall("[a-z0-9]+", text.lower()), ""])


def pytest_addoption(pluginmanager: Any) -> None:
    """pytest calls this after the `-p` options of the project, and before it loads what is installed."""
    owners: dict[str, Distribution] = {}
    for package in distributions():
        for entry in package.entry_points:
            if entry.group == "pytest11":
                owners.setdefault(entry.name, package)  # the view's packages come first
    files = [file for pattern in _PROJECT_FILES for file in Path().glob(pattern) if os.access(file, os.R_OK)]
    named = _words(" ".join(file.read_text("latin-1") for file in files if file.is_file()))
    for name, package in owners.items():
        is_the_workers = str(package.locate_file("")) in os.environ[WORKER_SITES].split(os.pathsep)
        if is_the_workers and not pluginmanager.has_plugin(name) and _words(package.metadata["Name"]) not in named:
            pluginmanager.set_blocked(name)
