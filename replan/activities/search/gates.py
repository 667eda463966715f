"""The gates that a candidate passes, from cheap to dear. All that runs here runs on layers that are thrown away."""

from msgspec.structs import replace

from replan.activities.actions import act
from replan.activities.search.call_client import Bought
from replan.activities.search.log import Log
from replan.activities.search.subjects import Subject
from replan.activities.step import Step
from replan.checks.checker import by_machine, explained, verdict
from replan.checks.context import Finding
from replan.common.files import Tree
from replan.common.text import digest
from replan.plans.errors import Refused
from replan.plans.execution.rehearsals import Rehearsal, RehearsedNode
from replan.plans.spec.checks import Check
from replan.plans.state.records import Author, Delta, Json, Verdict
from replan.runtime.faults import fault_point
from replan.search.candidates import CandidateStatus


async def admit(log: Log, subject: Subject, number: int, bought: Bought) -> None:
    """The gates that need no sandbox. The caller commits, once the rankers have spoken."""
    ask, reply, spent = log.history[number].ask, bought.reply, bought.spent
    reading = await subject.read(reply, ask, await log.parents(ask))
    text = await log.step.resources.store.blobs.store(reading.text.encode())
    written = int(spent.get("output_tokens", 0))
    twin = next((n for n, other in enumerate(log.records) if reading.form and other.form == reading.form), None)
    log.change(
        number,
        status=reading.status,
        why=reading.why,
        text=text,
        digest=text,
        logprob=reply.logprob,
        input_tokens=int(spent.get("tokens", 0)) - written,
        output_tokens=written,
        usd=None if reply.usage.usd is None else spent.get("usd", 0),
    )
    if twin is None:
        log.change(number, form=reading.form)
    else:
        log.change(number, status="duplicate", duplicate_of=twin, why=f"it is the same as candidate {twin}")


def _visible(checks: list[Check]) -> list[Check]:
    return [check for check in by_machine(checks) if not check.sealed]


class _Stopped(Exception):
    def __init__(self, gate: CandidateStatus, finding: Finding, by: Author) -> None:
        self.gate, self.finding, self.by = gate, finding, by


class _Trial:
    """One candidate's run through the visible checks, or through the sealed ones."""

    def __init__(self, log: Log, number: int, rehearsal: Rehearsal) -> None:
        self._log, self._number, self._rehearsal = log, number, rehearsal
        self._values = dict(rehearsal.values)
        self._findings: list[Finding] = []

    @property
    def share(self) -> float:
        """Of the checks after its actions, with part of one for the part of its cases that passed."""
        total = sum(len(_visible([*part.node.requires, *part.node.ensures])) for part in self._rehearsal.parts)
        return sum((each.score or 0) if each.problem else 1 for each in self._findings) / total if total else 0

    @property
    def behaviour(self) -> str | None:
        shown = [each.behaviour for each in self._findings]
        return digest(shown) if any(shown) else None

    def _step(self, part: RehearsedNode) -> Step:
        def taken(wiring: dict[str, str]) -> Json:
            return {name: self._values[reference] for name, reference in wiring.items()}

        step, hidden = self._log.step, self._rehearsal.hidden
        work = replace(
            step.work,
            node=part.node,
            author=part.author,
            checks_by=part.checks_by,
            inputs=taken(part.node.inputs) | self._rehearsal.given,
            outputs=taken(part.supplied),
            hidden_inputs=frozenset(name for name, reference in part.node.inputs.items() if reference in hidden),
        )
        return Step(step.resources, work, step.report)

    async def _check(self, step: Step, check: Check, tree: Tree, outputs: Json | None) -> Verdict:
        context = await step.context_for(step.work.checks_by, tree, outputs)
        fault_point("check.before")
        finding = await step.resources.checker.evaluate(check, context)
        self._findings.append(finding)
        if finding.problem:
            raise _Stopped("sealed" if check.sealed else "visible", explained(check, finding), step.work.checks_by)
        return verdict(check, finding)

    async def _check_visible(self, step: Step, checks: list[Check], tree: Tree, outputs: Json | None) -> list[Verdict]:
        evidence = []
        for check in _visible(checks):
            await self._log.spend(self._number, sandbox_runs=check.typed.sandboxes)
            evidence.append(await self._check(step, check, tree, outputs))
        return evidence

    async def visible(self, view: Tree) -> Delta:
        """What its last node made."""
        made: dict[str, Tree] = {}
        for part in self._rehearsal.parts:
            node, step = part.node, self._step(part)
            sources = [made[need] for need in node.needs] or [view]
            start = sources[0] if len(sources) == 1 else await step.resources.store.trees.join(sources)
            await self._check_visible(step, node.requires, start, None)
            await self._log.spend(self._number, sandbox_runs=1 if node.typed_action.command else 0)
            acted = await act(step, node, step.context(start))
            if acted.finding.problem:
                raise _Stopped("permission" if acted.forbidden else "visible", acted.finding, part.author)
            delta = acted.delta
            delta = replace(
                delta, evidence=tuple(await self._check_visible(step, node.ensures, delta.tree, delta.outputs))
            )
            made[node.id] = delta.tree
            self._values |= {f"{node.id}.{name}": value for name, value in delta.outputs.items()}
        return delta

    async def sealed(self, delta: Delta) -> Delta:
        """Only the last node can have sealed checks, as only it can be the author's."""
        part = self._rehearsal.parts[-1]
        if not (checks := [check for check in by_machine(part.node.ensures) if check.sealed]):
            return delta
        sandboxes = sum(check.typed.sandboxes for check in checks)
        await self._log.spend(self._number, sandbox_runs=sandboxes, sealed_runs=1)
        step = self._step(replace(part, supplied={}))
        evidence = [await self._check(step, check, delta.tree, delta.outputs) for check in checks]
        return replace(delta, evidence=(*delta.evidence, *evidence))


async def advance(log: Log, subject: Subject, number: int) -> None:
    """Put a waiting candidate through its next gate."""
    try:
        trial = _Trial(log, number, await subject.rehearsal(await log.text(number)))
    except Refused as refusal:  # another branch has changed the plan since it was admitted
        return await log.update(number, status="guard", why=str(refusal), delta=None)
    try:
        if (delta := log.records[number].delta) is not None:
            return await log.update(number, status="certified", delta=await trial.sealed(delta))
        delta = await trial.visible(subject.view)
        return await log.update(number, status="passed", visible=1.0, behaviour=trial.behaviour, delta=delta)
    except _Stopped as stopped:
        finding = stopped.finding
        log.change(number, status=stopped.gate, log=finding.log, delta=None)
        if stopped.gate == "sealed":
            return await log.update(number, why=finding.problem)
        output = "" if log.step.is_private(stopped.by) else finding.output
        return await log.update(
            number, why=finding.problem, output=output, visible=trial.share, behaviour=trial.behaviour
        )
