"""Evaluating checks. A check passes or fails; one that could not be run raises `Fault`."""

import re
import time
from collections.abc import Iterable

from msgspec.structs import replace

from replan.checks import pytest_check
from replan.checks.context import CheckContext, Finding
from replan.checks.files import check_file
from replan.checks.hidden_files import Hider
from replan.checks.judged_checks import Judge
from replan.checks.runner import Runner
from replan.common.files import WORKSPACE
from replan.common.text import digest
from replan.plans.errors import Fault
from replan.plans.policy.check_scripts import Footprint
from replan.plans.spec.checks import Check
from replan.plans.state.records import Level, Verdict
from replan.runtime import telemetry
from replan.workspace.trees import Trees

_SEALED = "a sealed check did not hold"
_BRIEF = 10.0  # seconds
_COMPOUND = re.compile(r"[$`\n;]|&&")
"""The trace of any other command says no more than its text."""


def verdict(check: Check, finding: Finding) -> Verdict:
    level: Level = "judged" if check.judged else "sealed" if check.sealed else "static" if check.file else "visible"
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
    return sorted((check for check in checks if check.kind not in ("exit", "operator")), key=lambda each: each.sealed)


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

    async def _evaluate(self, check: Check, context: CheckContext) -> Finding:
        run, patterns, submitted = context.run, context.sealed, context.submitted or context.tree
        if check.sealed:
            seen = await self.hider.restored(run, context.tree, patterns, submitted)
        else:
            seen = await self.hider.without(run, context.tree, patterns)
            if check.judged or check.pytest:
                submitted = await self.hider.without(f"{run} as submitted", submitted, patterns)
        if check.judged:
            bare = await self.hider.without(run, context.tree, patterns) if check.sealed else seen
            return await self._judge.evaluate(check, replace(context, tree=bare), submitted, seen)
        context = replace(context, tree=seen)
        if check.pytest is not None:
            return await self._pytest.evaluate(
                check.pytest, context, submitted, None if check.timeout else pytest_check.PATIENCE
            )
        if check.run is not None:
            return replace(
                await self._command(check, check.run, context), files=await self._scripts(check.run, context)
            )
        if check.tool is not None:
            finding, holds = await self._runner.tool(context, check.tool, check.with_, check.secrets)
            if finding.problem and check.sealed:  # a fault's message is shown to everyone
                raise Fault(f"A sealed check could not be run: {finding.problem}.")
            if finding.problem:
                raise Fault(f"A check could not be run: {finding.problem}. {finding.output[-300:]}".strip())
            return finding if holds is True else replace(finding, problem="it is false")
        problem, details = await check_file(self._trees, context.tree, check) or (None, "")
        return await self._runner.finding(problem, details.encode(errors="backslashreplace"))

    async def _command(self, check: Check, command: str, context: CheckContext) -> Finding:
        """One that fails in silence is run again with a trace, which shows what it compared and where it stopped."""
        began = time.monotonic()
        finding, result = await self._runner.command(context, command, network=check.network, secrets=check.secrets)
        is_silent = finding.problem and not result.stopped and not result.log.strip()
        is_harmless = not (check.network or check.secrets or check.sealed) and time.monotonic() - began < _BRIEF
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
