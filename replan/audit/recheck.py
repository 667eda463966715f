"""Running a run's checks again, in a sandbox of this process that has no network, tool or secret."""

import asyncio
from collections.abc import AsyncIterator, Iterator
from contextlib import AsyncExitStack, asynccontextmanager

from msgspec.structs import replace

from replan.audit.chain import Chain
from replan.audit.verification import stored_parts
from replan.checks.checker import Checker
from replan.checks.context import CheckContext
from replan.checks.runner import Runner
from replan.common.text import digest
from replan.plans.core import cascade, effects, privacy
from replan.plans.errors import Fault
from replan.plans.execution import assignments, attempts
from replan.plans.spec.checks import Check
from replan.plans.spec.nodes import Node
from replan.plans.spec.task import ACCEPT
from replan.plans.state.records import Json, Verdict
from replan.plans.state.run import Run
from replan.sandbox.sandbox import Sandbox
from replan.services.store import Store
from replan.stack.programs import Programs
from replan.storage.runs.loader import catch_up
from replan.tools.toolbox import Toolbox


@asynccontextmanager
async def _checker(store: Store) -> AsyncIterator[Checker]:
    settings = store.settings
    bwrap = await asyncio.to_thread(lambda: Programs(settings.cache).bwrap)
    scratch, paths = settings.home / "scratch", settings.sandbox_paths
    sandbox = Sandbox(store.trees, bwrap=bwrap, scratch=scratch, paths=paths, hide=settings.hidden)
    try:
        await sandbox.self_test()
        yield Checker(Runner(sandbox, Toolbox([], AsyncExitStack()), store.blobs, store.mask, {}), store.trees)
    finally:
        await sandbox.close()


def _contexts(run: Run, id: str) -> Iterator[tuple[Check, CheckContext, bool]]:
    """A node's checks in the order in which they ran, each with its context and whether a model wrote it."""
    node, record, setup = attempts.subject(run, id), run.nodes[id], run.setup
    assert record.view and record.delta
    env = node.env | ({"REPLAN_SCHEDULED_AT": setup.scheduled_at} if setup.scheduled_at else {})
    before = CheckContext(
        run.id, id, effects.key(run, id), record.view, node.timeout, setup.params, cascade.inputs(run, id)
    )
    before = replace(before, env=env, submitted=setup.tree, sealed=tuple(run.task.sealed))
    by_model = run.definitions[id].author == "model"
    yield from ((check, before, by_model) for check in node.requires)
    for check in run.task.invariants if id == ACCEPT else ():
        yield check, replace(before, inputs={}, timeout=Node(id=ACCEPT).timeout), False
    after = replace(before, tree=record.delta.tree, outputs=record.delta.outputs)
    yield from ((check, after, by_model) for check in node.ensures)


def _why_not(check: Check) -> str | None:
    if check.typed.outside:
        return "It looks at the outside world."
    if check.secrets:
        return "It needs a secret."
    return "A person answered it." if check.typed.question else None


async def _again(checker: Checker, run: Run, check: Check, context: CheckContext, by_model: bool) -> tuple[str, str]:
    if why := _why_not(check):
        return "not_run", why
    if by_model:
        derived, hidden = privacy.hidden_files(run, context.node), privacy.hidden_inputs(run, run.node(context.node))
        tree = await checker.hider.for_model(run.id, context.tree, run.task, derived, run.setup.tree)
        context = replace(
            context, tree=tree, inputs={name: v for name, v in context.inputs.items() if name not in hidden}
        )
    try:
        finding = await checker.evaluate(check, context)
    except Fault as fault:
        return "failed", f"It could not be run: {fault}"
    return ("failed", f"It does not hold now: {finding.problem}.") if finding.problem else ("passed", "")


def _entry(verdict: Verdict, result: str, detail: str) -> Json:
    check = "a sealed check" if verdict.sealed else verdict.check
    return {"check": check, "sealed": verdict.sealed, "result": result, "detail": detail}


async def _node(store: Store, checker: Checker, run: Run, id: str) -> Json:
    """The trail says which checks passed. The plan's rows only supply each one's text, found by its digest."""
    record, checks = run.nodes[id], []
    assert record.view and record.delta
    rebuilt = await store.trees.join(assignments.sources_of(run, id))
    planned = [(digest(each[0].plain()), each) for each in _contexts(run, id)]
    for verdict in record.delta.evidence:
        found = next((pair for pair in planned if pair[0] == verdict.digest), None)
        if found:
            planned.remove(found)
            checks.append(_entry(verdict, *await _again(checker, run, *found[1])))
        elif verdict.digest:
            checks.append(_entry(verdict, "failed", "The plan in the database no longer has this check."))
        else:
            checks.append(_entry(verdict, "not_run", "It is not one of the plan's checks."))
    return {"node": id, "view": "same" if rebuilt.digest == record.view.digest else "differs", "checks": checks}


async def recheck(store: Store, id: str) -> Json:
    run, chain = await catch_up(store.database.rows, id, None), Chain(id, ())
    parts = await stored_parts(store.database, chain)
    if problems := [part.detail for part in parts.values() if part.result == "bad"]:
        return {"id": id, "ok": False, "problems": problems, "nodes": []}
    verified = [node for node in chain.story.verified if node in run.nodes and run.nodes[node].state == "verified"]
    async with _checker(store) as checker:
        nodes = [await _node(store, checker, run, node) for node in verified]
    ok = all(node["view"] == "same" and all(each["result"] != "failed" for each in node["checks"]) for node in nodes)
    return {"id": id, "ok": ok, "problems": [], "nodes": nodes}
