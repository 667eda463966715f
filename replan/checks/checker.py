"""Evaluating checks. A check passes or fails; one that could not be run raises `Fault`."""

from collections.abc import Iterable

from msgspec.structs import replace

from replan.checks.files import check_file
from replan.checks.running import Runner
from replan.checks.scene import Finding, Scene
from replan.plans.errors import Fault
from replan.plans.records import Verdict
from replan.plans.task import Check
from replan.plans.text import digest
from replan.sandbox.trees import Trees


def verdict(check: Check, finding: Finding) -> Verdict:
    level = "static" if check.file else "visible"
    return Verdict(check.describe(), finding.problem is None, level, digest(check.plain()), finding.log)  # type: ignore[arg-type]


def by_machine(checks: Iterable[Check]) -> list[Check]:
    """Those that look at a scene. `exit` is about the action itself, and `operator` is for a person."""
    return [check for check in checks if check.kind not in ("exit", "operator")]


class Checker:
    def __init__(self, runner: Runner, trees: Trees) -> None:
        self._runner, self._trees = runner, trees

    async def evaluate(self, check: Check, scene: Scene) -> Finding:
        if check.timeout:
            scene = replace(scene, timeout=check.timeout)
        if check.run is not None:
            return (await self._runner.command(scene, check.run, network=check.network, secrets=check.secrets))[0]
        if check.tool is not None:
            finding, holds = await self._runner.tool(scene, check.tool, check.with_, check.secrets)
            if finding.problem:
                raise Fault(f"A check could not be run: {finding.problem}. {finding.output[-300:]}".strip())
            return finding if holds is True else replace(finding, problem="it is false")
        problem, details = await check_file(self._trees, scene.tree, check) or (None, "")
        return await self._runner.finding(problem, details.encode(errors="backslashreplace"))

    async def first_failure(self, checks: Iterable[Check], scene: Scene, evidence: list[Verdict]) -> Finding | None:
        """Evaluate checks in order until one fails, adding each verdict to `evidence`."""
        for check in by_machine(checks):
            finding = await self.evaluate(check, scene)
            evidence.append(verdict(check, finding))
            if finding.problem:
                return replace(finding, problem=f"the check `{check.describe()}` did not hold: {finding.problem}")
        return None
