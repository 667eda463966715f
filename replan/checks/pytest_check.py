"""The `pytest` check: tests are counted, and compared with those of the submitted workspace."""

import ast
import os
import posixpath
import re
import secrets
import shlex
import site
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from fnmatch import fnmatchcase

import msgspec
from cachetools import LRUCache
from msgspec import Struct
from msgspec.structs import replace

from replan.checks.channels import LIBRARY, PACKAGE, conversation, line_from, source, started
from replan.checks.context import CheckContext, Finding
from replan.checks.guards import parsed
from replan.checks.inside.isolating import WORKER_SITES
from replan.checks.runner import Runner
from replan.common.files import WORKSPACE, Tree
from replan.common.text import canonical, digest
from replan.sandbox.sandbox import Result
from replan.workspace.trees import Trees

_ENVIRONMENTS = (".venv", "venv")
_NOT_ENTERED = ("build", "dist", "node_modules", "venv", "site-packages")
_REMEMBERED = 256
_SHOWN = 10
_INTERNAL_ERROR = 3
PATIENCE = 120.0
"""Seconds for which pytest may get no further, unless the check has a timeout."""
_HUNG = re.compile(rb"Timeout \([\d:.]+\)!\nThread ")
_OWN_FRAMES = re.compile(rb'^  File "(?:.*/(?:_pytest|pytest|pluggy)/|<frozen |/run/replan).*\n', re.MULTILINE)


class Report(Struct, frozen=True):
    """What the plugin in `inside/counting.py` saw. Ids start from `root`."""

    word: str = ""
    root: str = "."
    tests: dict[str, str] = {}  # passed, failed, skipped, deselected, or collected if it never ran
    files: dict[str, str] = {}  # and folders and classes: how collecting each went
    marked: list[str] = []  # to be skipped or to fail, by their own source
    tampered: bool = False
    errors: list[tuple[str, int]] = []  # the commonest, and how often each came

    def path(self, id: str) -> str:
        return posixpath.normpath(posixpath.join(WORKSPACE, self.root, id.partition("::")[0]))


def _declared(content: bytes) -> Iterator[str]:
    """The tests that a file defines, by pytest's default names, for when it cannot be imported."""
    with suppress(SyntaxError):
        body = parsed(content).body
        yield from _test_functions(body)
        for node in body:
            if isinstance(node, ast.ClassDef) and (
                node.name.startswith("Test") or any("TestCase" in ast.unparse(base) for base in node.bases)
            ):
                yield from (f"{node.name}::{name}" for name in _test_functions(node.body))


def _test_functions(body: list[ast.stmt]) -> Iterator[str]:
    for node in body:
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef) and node.name.startswith("test"):
            decorators = (ast.unparse(each).partition("(")[0] for each in node.decorator_list)
            if not any(each.endswith("fixture") for each in decorators):
                yield node.name


class Pytest:
    def __init__(self, runner: Runner, trees: Trees) -> None:
        self._runner, self._trees = runner, trees
        self._baselines: LRUCache[str, Report] = LRUCache(_REMEMBERED)

    async def evaluate(self, target: str, context: CheckContext, submitted: Tree, patience: float | None) -> Finding:
        report, result = await self._run(target, context, None, patience)
        counts, details = Counter(report.tests.values()), ""
        ran = len(report.tests) - counts["deselected"]
        problem = result.stopped or _wrong(report, counts, result)
        if counts["failed"] > 1:  # pytest's own summary cuts each error short, and a prompt has room for little else
            details = "".join(f"\n{times} failed with: {error}" for error, times in report.errors)
        if problem is None:
            before = await self._baseline(target, replace(context, tree=submitted), report, patience)
            if lost := sorted([*_skipped(before, report), *await self._gone(target, submitted, before, report)]):
                problem, ran = f"{len(lost)} of its tests have gone or become skipped", ran + len(lost)
                details = "".join(f"\nGone or skipped: {id}" for id in lost[:_SHOWN])
        finding = await self._runner.finding(problem, result.log + details.encode(errors="backslashreplace"))
        files = {report.path(id) for id in report.tests}
        entries = {path: await self._trees.lookup(context.tree, path) for path in files if path.startswith(WORKSPACE)}
        return replace(
            finding,
            score=1.0 if problem is None else 0.0 if report.tampered else counts["passed"] / max(ran, 1),
            behaviour=digest(sorted(report.tests.items())) if report.tests else None,
            files=digest({path: entry.fingerprint for path, entry in entries.items() if entry}),
        )

    async def _program(self, tree: Tree) -> str:
        """An environment that a model made is not trusted with the verdict. PATH has the prefix's before ours."""
        for folder in _ENVIRONMENTS:
            entry = await self._trees.lookup(tree, f"{WORKSPACE}/{folder}/bin/pytest")
            if entry and not entry.by_model:
                # A submitted environment's scripts name the Python of the folder where it was made.
                python = f"{folder}/bin/python"
                return f"$([ -x {python} ] && echo {python} -m) pytest"
        return "pytest"

    async def _run(
        self, target: str, context: CheckContext, only: list[str] | None, patience: float | None
    ) -> tuple[Report, Result]:
        options = ["-p", f"{PACKAGE}.counting", "-p", f"{PACKAGE}.isolating"]
        options += ["-q", "--tb=short", "--color=no", "--continue-on-collection-errors"]
        program, word = await self._program(context.tree), secrets.token_hex()
        command = (
            f'export PYTHONPATH="{LIBRARY}${{PYTHONPATH:+:$PYTHONPATH}}"\n'
            f"export {WORKER_SITES}={shlex.quote(os.pathsep.join(site.getsitepackages()))}\n"
            f"exec {program} {shlex.join([*options, f'./{target}'])}"
        )
        async with (
            conversation() as (channel, reader, writer),
            started(
                self._runner, context, "counting", command, channel, {"isolating.py": source("isolating")}
            ) as ended,
        ):
            writer.write(canonical({"word": word, "only": only, "patience": patience}) + b"\n")
            line = await line_from(reader)
            result = await ended(None)
        with suppress(ValueError, msgspec.DecodeError):
            if (report := msgspec.json.decode(line, type=Report)).word == word:
                return report, result
        if patience and not result.stopped and _HUNG.search(result.log):
            why = f"a test or an import hung for {patience:g} s. If it is only slow, give the check a `timeout`"
            result = replace(result, stopped=why, log=_OWN_FRAMES.sub(b"", result.log))
        return Report(), result

    async def _baseline(self, target: str, context: CheckContext, now: Report, patience: float | None) -> Report:
        """Only the tests that are skipped now are run, as the others may hang on what has since been mended."""
        skipped = sorted(id for id, outcome in now.tests.items() if outcome == "skipped")
        key = digest([context.tree.digest, target, skipped, context.env, context.params, context.inputs])
        if known := self._baselines.get(key):
            return known
        report, result = await self._run(target, context, skipped, patience)
        if not result.stopped:
            self._baselines[key] = report
        return report

    async def _gone(self, target: str, submitted: Tree, before: Report, now: Report) -> list[str]:
        present = {id for id, outcome in now.tests.items() if outcome != "deselected"}
        gone = [id for id, outcome in before.tests.items() if outcome != "deselected" and id not in present]
        if "::" in target:
            return gone
        names = {(now.path(id), id.partition("::")[2].partition("[")[0]) for id in now.tests}
        for path in await self._uncollected(target, submitted, before):
            declared = _declared(await self._trees.read(submitted, path) or b"")
            shown = path.removeprefix(f"{WORKSPACE}/")
            gone += [f"{shown}::{name}" for name in declared if (path, name) not in names]
        return gone

    async def _uncollected(self, target: str, submitted: Tree, before: Report) -> set[str]:
        """The submitted test files that could not be imported, as when what they test was not yet written."""
        failed = {before.path(id) for id, outcome in before.files.items() if outcome == "failed"}
        if not before.files:  # it got no further than a conftest.py
            failed = {posixpath.normpath(f"{WORKSPACE}/{target}")}
        found = {path for path in failed if path.endswith(".py")}
        for folder in failed - found:
            async for path, _ in self._trees.walk(submitted, folder):
                *folders, name = path.removeprefix(f"{folder}/").split("/")
                is_test = fnmatchcase(name, "test_*.py") or fnmatchcase(name, "*_test.py")
                if is_test and not any(each.startswith(".") or each in _NOT_ENTERED for each in folders):
                    found.add(path)
        return found


def _wrong(report: Report, counts: Counter[str], result: Result) -> str | None:
    if not report.word:
        return f"pytest ended without a report, with status {result.exit}"
    if report.tampered:
        return "the test framework was changed while the tests ran"
    if counts["failed"]:
        return f"{counts['failed']} of {counts.total() - counts['deselected']} tests failed"
    if "failed" in report.files.values():
        return "some tests could not be collected"
    if counts["collected"]:
        return f"{counts['collected']} tests never ran"
    if result.exit == _INTERNAL_ERROR:
        return "pytest or one of its plugins crashed"
    if not counts["passed"]:
        return "no test ran"
    return f"pytest exited with status {result.exit}" if result.exit else None


def _skipped(before: Report, now: Report) -> Iterator[str]:
    """A skip is excused if it was one in the submitted workspace or, for a test that could not run there, is marked."""
    marked = set(now.marked)
    for id, outcome in now.tests.items():
        was = before.tests.get(id)
        if outcome == "skipped" and was != "skipped" and not (was is None and id in marked):
            yield id
    yield from (id for id, outcome in now.files.items() if outcome == "skipped" != before.files.get(id))
