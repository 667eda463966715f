"""The steps of a dialogue with the model: a call, and a probe that it asked for."""

import asyncio

from msgspec.structs import replace

from replan.activities.credentials import masked, workspace_mask
from replan.activities.rewrites import check_writes, shown_text
from replan.activities.step import EndingRule, Step
from replan.common.files import WORKSPACE
from replan.common.text import canonical, storable
from replan.models.excerpts import missing_folder, named_files
from replan.models.gateway import Gateway, Reply, Request, Usage
from replan.models.prompts import request_for
from replan.plans.errors import Refused
from replan.plans.recovery import dialogue
from replan.plans.recovery.brief import Brief
from replan.plans.recovery.replies import Bridge, Repair, parse_reply
from replan.plans.state.records import Amounts
from replan.runtime.faults import fault_point

_EXCERPT_BYTES = 64 << 10
_SHORTEST_REPLY = 256
_PROBE_SECONDS = 120


def amounts(usage: Usage) -> Amounts:
    return {"tokens": usage.input_tokens + usage.output_tokens, "usd": usage.usd or usage.assumed_usd}


def used_by(usage: Usage) -> Amounts:
    used = amounts(usage) | {"input_tokens": usage.input_tokens, "output_tokens": usage.output_tokens}
    return used | ({"unpriced": 1} if usage.usd is None else {})


def affordable(gateway: Gateway, request: Request, left: Amounts) -> Request:
    """Ask for a shorter reply where the longest would not fit the budget."""
    while request.max_tokens > _SHORTEST_REPLY:
        if all(amount <= left[name] for name, amount in amounts(gateway.most(request)).items()):
            break
        request = replace(request, max_tokens=max(request.max_tokens * 3 // 4, _SHORTEST_REPLY))
    return request


async def request_about(step: Step, brief: Brief) -> Request:
    work, store = step.work, step.resources.store
    assert work.record.view
    view = await step.seen_by("model", work.record.view)
    kinds = {storable(path.removeprefix(f"{WORKSPACE}/")): entry.kind async for path, entry in store.trees.walk(view)}
    files = [path for path, kind in kinds.items() if kind != "folder"]
    excerpts, mask = {}, await workspace_mask(step, work.record.view)
    for name in await asyncio.to_thread(named_files, brief, files):
        content = await store.trees.read(view, f"{WORKSPACE}/{name}", _EXCERPT_BYTES)
        if content is None:
            continue
        if (text := shown_text(content, store.mask, mask, whole=len(content) < _EXCERPT_BYTES)) is not None:
            excerpts[name] = text
    tools = {name: work.setup.tools[name].parameters for name in work.task.allow.tools}
    most, missing = store.settings.model_max_tokens, missing_folder(brief, kinds)
    request = await asyncio.to_thread(
        request_for, brief, files=files, excerpts=excerpts, tools=tools, missing=missing, max_tokens=most
    )
    return masked(request, mask)


async def ask(step: Step) -> EndingRule | None:
    gateway, store, claim = step.resources.gateway, step.resources.store, step.work.claim
    if not gateway.enabled:
        return lambda run: dialogue.no_model(run, claim)

    async def show(text: str, fraction: float | None) -> None:
        step.report.update(text=text, fraction=fraction)

    await gateway.ready(show)
    await show(f"Asking the model ({gateway.name})", None)
    assert step.work.brief
    request = affordable(gateway, await request_about(step, step.work.brief), step.work.left)
    most = amounts(gateway.most(request))
    said = {"system": storable(request.system), "user": storable(request.user), "schema": request.schema}
    prompt = await store.blobs.store(canonical(store.mask.value(said)))
    if not await step.commit(lambda run: dialogue.reserve(run, claim, most, model=gateway.name, prompt=prompt)):
        return None
    fault_point("model.before")
    reply = await gateway.ask(request)
    fault_point("model.after")
    step.report.clear()  # the lane goes on with other steps, and the report with it
    used, stored = used_by(reply.usage), await store.blobs.store(reply.text.encode())
    damage = await _damage(step, reply, request.user)
    return lambda run: dialogue.answered(run, claim, reply.text, reply.cut_off, used, blob=stored, refused=damage)


async def _damage(step: Step, reply: Reply, prompt: str) -> str | None:
    """Why a reply is refused for what it would write. The rules cannot see files, so this is found out here."""
    record = step.work.record
    assert record.view and record.mending
    try:
        proposal = parse_reply(reply.text, cut_off=reply.cut_off, want=record.mending.want)
        if isinstance(proposal, Repair | Bridge):
            await check_writes(step, record.view, proposal, prompt)
    except Refused as refusal:
        return str(refusal)
    return None


async def probe(step: Step) -> EndingRule:
    """A look around, on a layer that is dropped. It gets no secret, and no network: it must have no effect."""
    work, mending = step.work, step.work.record.mending
    assert work.record.view and mending and mending.probe
    context = await step.context_for("model", work.record.view)
    finding, _ = await step.resources.runner.command(replace(context, timeout=_PROBE_SECONDS), mending.probe)
    output = f"{finding.output}\n({finding.problem})" if finding.problem else finding.output
    return lambda run: dialogue.probed(run, work.claim, output.strip(), finding.log)
