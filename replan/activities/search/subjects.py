"""What a search is for: a `generate` node's file, a repair or a bridge. Each reads a reply and says how to try it."""

import asyncio
from typing import Protocol

from msgspec import Struct
from msgspec.structs import replace

from replan.activities.actions import act
from replan.activities.credentials import masked, workspace_mask
from replan.activities.model_steps import request_about
from replan.activities.rewrites import check_writes, file_to_rewrite, refuse_masks, rewrite, shown_text
from replan.activities.search.log import Want
from replan.activities.step import EndingRule, Step
from replan.checks import guards
from replan.checks.duplicates import canonical_form
from replan.common.files import WORKSPACE, Tree
from replan.models import candidate_requests
from replan.models.candidate_requests import Shown
from replan.models.file_text import FileText
from replan.models.gateway import Reply, Request
from replan.plans.errors import Refused
from replan.plans.execution import rehearsals, searches
from replan.plans.execution.rehearsals import Rehearsal, RehearsedNode
from replan.plans.recovery.replies import Bridge, GiveUp, Probe, Repair, parse_reply
from replan.plans.spec.nodes import Node
from replan.plans.state.records import Delta, Verdict
from replan.runtime.masking import Mask
from replan.search.candidates import Ask, CandidateStatus

_CONTEXT_BYTES = 256_000
"""How much is read of a context file. A prompt shows less."""


class Reading(Struct, frozen=True):
    """A reply, after the gates that need no sandbox."""

    status: CandidateStatus
    text: str
    why: str = ""
    form: str | None = None


class Subject(Protocol):
    want: Want
    view: Tree
    name: str  # of what is written, for a ranker

    async def request(self, ask: Ask, parents: list[Shown]) -> Request: ...

    async def read(self, reply: Reply, ask: Ask, parents: list[Shown]) -> Reading: ...

    async def rehearsal(self, text: str) -> Rehearsal: ...

    async def won(self, text: str, delta: Delta) -> EndingRule: ...


class File:
    want: Want = "file"

    def __init__(self, step: Step, view: Tree, evidence: list[Verdict]) -> None:
        """`evidence` is that of the node's preconditions."""
        path = step.work.node.typed_action.generated_file
        assert path
        self.view, self.name = view, path
        self._step, self._evidence = step, evidence
        self._files: dict[str, str] = {}
        self._mask = Mask()
        self._old = FileText()
        self._unmasked: list[str] = []  # the real text of each context file in which a secret is masked

    async def load(self) -> None:
        """Read what the model is shown, from a view that has no hidden file."""
        step, store = self._step, self._step.resources.store
        seen = await step.seen_by("model", self.view)
        target = f"{WORKSPACE}/{self.name}"
        if await store.trees.lookup(self.view, target) and not await store.trees.lookup(seen, target):
            raise Refused("A model may not see the file that it would rewrite.")
        self._old = await file_to_rewrite(step, seen, self.name)
        self._files[self.name] = shown_text(self._old.data, store.mask, whole=True) or ""
        self._mask = await workspace_mask(step, self.view, but=self._files[self.name])
        for path in step.work.node.context:
            if path == self.name:
                continue
            content = await store.trees.read(seen, f"{WORKSPACE}/{path}", _CONTEXT_BYTES)
            if content is None:
                raise Refused(f'Its context names "{path}", which is not a file that the model may see there.')
            whole = len(content) < _CONTEXT_BYTES
            real, shown = shown_text(content, whole=whole), shown_text(content, store.mask, self._mask, whole=whole)
            if real is not None and shown is not None:
                self._files[path] = shown
                if shown != real:
                    self._unmasked.append(real)
        await self.request(Ask(), [])  # it refuses a file that is too long

    async def request(self, ask: Ask, parents: list[Shown]) -> Request:
        work = self._step.work
        request = candidate_requests.request_to_generate(
            task_goal=work.task.goal,
            node_goal=work.node.goal,
            path=self.name,
            existing=self._files.get(self.name),
            context=self._files,
            checks=[check.describe() for check in work.node.ensures if not check.sealed],
            inputs=self._step.inputs_for("model"),
            ask=ask,
            parents=parents,
            hints=work.record.hints,
            max_tokens=self._step.resources.store.settings.model_max_tokens,
        )
        return masked(request, self._mask)

    async def read(self, reply: Reply, ask: Ask, parents: list[Shown]) -> Reading:
        try:
            text = candidate_requests.file_in(reply, ask, parents, self.name)
        except Refused as refusal:
            return Reading("cut_off" if reply.cut_off else "empty", reply.text, str(refusal))
        if reply.cut_off:
            return Reading("partial", text)
        try:
            if self._unmasked:
                refuse_masks("\n".join([self._old.plain, *self._unmasked]), text)
            new = await rewrite(self._step, await self._step.seen_by("model", self.view), self.name, text)
        except Refused as refusal:
            return Reading("guard", text, str(refusal))
        reading = await asyncio.to_thread(self._guarded, text, new)
        if reading.status != "ready":
            return reading
        acted = await act(self._step, self._writer(text), self._step.context(self.view))
        return replace(reading, status="permission", why=acted.finding.problem) if acted.finding.problem else reading

    def _guarded(self, text: str, new: FileText) -> Reading:
        before, after = self._old.plain.encode(), text.encode()
        if self.name.endswith(".py"):  # Python decodes a file by its own `coding` line
            before, after = self._old.data, new.data
        if refusal := guards.refuse(self.name, before, after):
            return Reading(refusal[0], text, refusal[1])
        return Reading("ready", text, form=canonical_form(self.name, text))

    def _writer(self, text: str) -> Node:
        return self._step.work.node.with_action({"write": self.name, "text": text})

    async def rehearsal(self, text: str) -> Rehearsal:
        work = self._step.work
        node = self._writer(text).model_copy(update={"needs": [], "requires": [], "inputs": {}})
        return Rehearsal([RehearsedNode(node, "model", work.checks_by)], {}, work.inputs)

    async def won(self, text: str, delta: Delta) -> EndingRule:
        delta = replace(delta, written=delta.written or text, evidence=(*self._evidence, *delta.evidence))
        return lambda run: searches.wrote(run, self._step.work.claim, delta)


class Mend:
    def __init__(self, step: Step) -> None:
        work = step.work
        assert work.brief and work.record.mending and work.record.view
        self.want: Want = work.record.mending.want
        self.view, self.name = work.record.view, f'a {self.want} for the step "{work.node.id}"'
        self._step, self._brief = step, replace(work.brief, can_probe=False)
        self._request: Request | None = None

    async def request(self, ask: Ask, parents: list[Shown]) -> Request:
        self._request = self._request or await request_about(self._step, self._brief)
        return masked(
            candidate_requests.varied(self._request, ask, parents), await workspace_mask(self._step, self.view)
        )

    def _proposal(self, text: str, *, cut_off: bool = False) -> Repair | Bridge:
        reply = parse_reply(text, cut_off=cut_off, want=self._brief.want)
        if isinstance(reply, GiveUp):
            raise Refused(f"The model gave up: {reply.reason}")
        if isinstance(reply, Probe):
            raise Refused("There are no probes in a search. Answer from what you have.")
        return reply

    async def read(self, reply: Reply, ask: Ask, parents: list[Shown]) -> Reading:
        gate: CandidateStatus = "cut_off" if reply.cut_off else "syntax"
        try:
            proposal = self._proposal(reply.text, cut_off=reply.cut_off)
            gate = "guard"
            await check_writes(self._step, self.view, proposal, (await self.request(ask, parents)).user)
            return Reading("ready", reply.text, form=(await self.rehearsal(reply.text)).form)
        except Refused as refusal:
            return Reading(gate, reply.text, str(refusal))

    async def rehearsal(self, text: str) -> Rehearsal:
        work, reply = self._step.work, self._proposal(text)
        journal = self._step.resources.store.journal
        return await journal.read(work.run, lambda run: rehearsals.rehearsal(run, work.claim, reply))

    async def won(self, text: str, delta: Delta) -> EndingRule:
        reply, sealed = self._proposal(text), any(verdict.sealed for verdict in delta.evidence)
        return lambda run: searches.mended(run, self._step.work.claim, reply, sealed=sealed)
