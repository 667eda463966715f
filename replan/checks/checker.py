"""Evaluating checks. A check passes or fails; one that could not be run raises `Fault`."""

import re
import time
from collections.abc import Iterable
from typing import assert_never

from msgspec.structs import replace

from replan.checks import pytest_check
from replan.checks.context import CheckContext, Finding
from replan.checks.files import check_file
from replan.checks.hidden_files import Hider
from replan.checks.judged_checks import Judge
from replan.checks.runner import Runner
from replan.common.files import WORKSPACE, Tree
from replan.common.text import digest
from replan.plans.errors import Fault
from replan.plans.policy.check_scripts import Footprint
from replan.plans.spec.checks import (
    CasesCheck,
    Check,
    ExitCheck,
    FileCheck,
    JudgeCheck,
    OperatorCheck,
    PytestCheck,
    RunCheck,
    ToolCheck,
)
from replan.plans.state.records import Level, Verdict
from replan.runtime import telemetry
from replan.workspace.trees import Trees

_SEALED = "a sealed check did not hold"
_BRIEF = 10.0  # seconds
_COMPOUND = re.compile(r"[$`\n;]|&&")
"""The trace of any other command says no more than its text."""


def verdict(check: Check, finding: Finding) -> Verdict:
    level: Level = check.typed.level
    if check.sealed and level != "judged":
        level = "sealed"
    passed, written = finding.problem is None, digest(check.plain())
    return Verdict(check.describe(), passed, level, written, finding.log, finding.tree, finding.files, check.sealed)


def explained(check: Check, finding: Finding) -> Finding:
    """A failure that names its check, unless that is sealed: even its text may give an answer away."""
    problem = _SEALED if check.sealed else f"the check `{check.describe()}` did not hold: {finding.problem}"
    return replace(finding, problem=problem)


def by_machine(checks: Iterable[Check]) -> list[Check]:
    """Those that look at files or the world. `exit` is about the action itself, and `operator` is for a person.

    The sealed ones come last, as every use of one tells a little about it.
    """
    chosen = (check for check in checks if not (check.typed.is_about_exit or check.typed.question))
    return sorted(chosen, key=lambda check: check.sealed)


class Checker:
    def __init__(self, runner: Runner, trees: Trees) -> None:
        self._runner, self._trees = runner, trees
        self.hider = Hider(trees)
        self._judge, self._pytest = Judge(runner, trees), pytest_check.Pytest(runner, trees)

    async def evaluate(self, check: Check, context: CheckContext) -> Finding:
        """`context.tree` may have the sealed files or not: a sealed check gets the submitted ones, any other none."""
        began = time.monotonic()
        evaluate = self._traced if telemetry.exporters else self._evaluate
        finding = await evaluate(check, replace(context, timeout=check.timeout or context.timeout))
        finding = replace(finding, tree=context.tree.digest, seconds=time.monotonic() - began)
        if not check.sealed:
            return finding
        if finding.problem:  # why goes into the log, which no model reads
            log = finding.log or (await self._runner.finding(None, finding.problem.encode())).log
            finding = replace(finding, problem="it failed", output="", log=log)
        return replace(finding, sealed=True, output="", score=None, behaviour=None)

    async def _traced(self, check: Check, context: CheckContext) -> Finding:
        with telemetry.span(
            f"check {check.kind}", {"replan.node": context.node, "replan.sealed": check.sealed}
        ) as span:
            finding = await self._evaluate(check, context)
            span["replan.passed"] = finding.problem is None
        return finding

    async def _evaluate(self, check: Check, whole: CheckContext) -> Finding:
        context, typed = replace(whole, tree=await self._view_for(check, whole)), check.typed
        match typed:
            case FileCheck():
                problem, details = await check_file(self._trees, context.tree, typed) or (None, "")
                return await self._runner.finding(problem, details.encode(errors="backslashreplace"))
            case RunCheck():
                finding = await self._command(typed, context, sealed=check.sealed)
                return replace(finding, files=await self._scripts(typed.run, context))
            case PytestCheck():
                patience = None if check.timeout else pytest_check.PATIENCE
                return await self._pytest.evaluate(
                    typed.pytest, context, await self._submitted_for(check, whole), patience
                )
            case CasesCheck() | JudgeCheck():
                bare = await self.hider.without(whole.run, whole.tree, whole.sealed) if check.sealed else context.tree
                submitted = await self._submitted_for(check, whole)
                return await self._judge.evaluate(
                    typed, check.timeout, replace(whole, tree=bare), submitted, context.tree
                )
            case ToolCheck():
                return await self._tool(typed, context, sealed=check.sealed)
            case ExitCheck() | OperatorCheck():
                raise ValueError(f"The checker does not decide {check.kind} checks. `by_machine` leaves them out.")
            case _:
                assert_never(typed)

    async def _view_for(self, check: Check, context: CheckContext) -> Tree:
        """The view with the sealed files as they were submitted, or with none if the check is not sealed."""
        if check.sealed:
            return await self.hider.restored(
                context.run, context.tree, context.sealed, context.submitted or context.tree
            )
        return await self.hider.without(context.run, context.tree, context.sealed)

    async def _submitted_for(self, check: Check, context: CheckContext) -> Tree:
        """The workspace as it was submitted, without the sealed files unless the check is sealed."""
        submitted = context.submitted or context.tree
        if check.sealed:
            return submitted
        return await self.hider.without(f"{context.run} as submitted", submitted, context.sealed)

    async def _tool(self, check: ToolCheck, context: CheckContext, *, sealed: bool) -> Finding:
        finding, holds = await self._runner.tool(context, check.tool, check.with_)
        if finding.problem and sealed:  # a fault's message is shown to everyone
            raise Fault(f"A sealed check could not be run: {finding.problem}.")
        if finding.problem:
            raise Fault(f"A check could not be run: {finding.problem}. {finding.output[-300:]}".strip())
        return finding if holds is True else replace(finding, problem="it is false")

    async def _command(self, check: RunCheck, context: CheckContext, *, sealed: bool) -> Finding:
        """One that fails in silence is run again with a trace, which shows what it compared and where it stopped."""
        began, command = time.monotonic(), check.run
        finding, result = await self._runner.command(context, command, network=check.network, secrets=check.secrets)
        is_silent = finding.problem and not result.stopped and not result.log.strip()
        is_harmless = not (check.network or check.secrets or sealed) and time.monotonic() - began < _BRIEF
        if not (is_silent and is_harmless and _COMPOUND.search(command.strip())):
            return finding
        traced = await self._runner.raw(replace(context, timeout=2 * _BRIEF), f"set -x; {command}")
        told = b"It printed nothing. These are the commands that it ran, with their values:\n" + traced.log
        return await self._runner.finding(finding.problem, told)

    async def _scripts(self, command: str, context: CheckContext) -> str | None:
        """A digest of the files that a command names as its scripts."""
        footprint = Footprint()
        footprint.add(command)
        paths = [path for path in footprint.scripts if not path.startswith(("/", "."))]
        entries = {path: await self._trees.lookup(context.tree, f"{WORKSPACE}/{path}") for path in paths}
        found = {path: entry.fingerprint for path, entry in entries.items() if entry}
        return digest(found) if found else None

    async def first_failure(
        self, checks: Iterable[Check], context: CheckContext, evidence: list[Verdict]
    ) -> Finding | None:
        """Evaluate checks in order until one fails, adding each verdict to `evidence`."""
        for check in by_machine(checks):
            finding = await self.evaluate(check, context)
            evidence.append(verdict(check, finding))
            if finding.problem:
                return explained(check, finding)
        return None
