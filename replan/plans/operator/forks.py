"""A new run from an old one. It starts from the beginning, and each result stands again if its circumstances do."""

from msgspec import Struct

from replan.plans.core import effects, for_each
from replan.plans.core.cascade import unlock
from replan.plans.errors import Refused
from replan.plans.operator import controls
from replan.plans.spec.fields import quoted, suggestion
from replan.plans.spec.task import Task
from replan.plans.state import events, node_transitions
from replan.plans.state.lifecycle import ENDED
from replan.plans.state.records import Definition, Header, Json, NodeRecord, ReusableResult, Revision, Setup
from replan.plans.state.run import Run, author_of


class Source(Struct, frozen=True):
    """What a fork takes from a run. It is a copy, as that run may go on."""

    id: str
    setup: Setup
    header: Header
    definitions: dict[str, Definition]
    records: dict[str, NodeRecord]  # as they start in the fork
    revisions: list[Revision]
    kept: dict[str, ReusableResult]
    standing: tuple[str, ...]


def _mending(record: NodeRecord) -> NodeRecord:
    """A repair that never passed is left behind."""
    proven = record.author != "model" or record.state == "verified" or record.kept is not None
    record = record if proven else record.without_repair()
    return NodeRecord(
        action=record.action, author=record.author, ordered=record.ordered, planned=record.planned, hints=record.hints
    )


def _standing(run: Run) -> tuple[str, ...]:
    """The effects that may stand, in words.

    A live run may yet send any of its effects. One that was restored, or that reuses an id, has no record of all that
    were sent, however it ends.
    """
    own = [id for id in run.effects if effects.stands(run, id)]
    if run.header.status not in ENDED or run.header.doubted or run.header.id_reused:
        own += effects.outside_nodes(run)
    return tuple(dict.fromkeys([*(f'"{id}" of run {run.id}' for id in own), *run.setup.standing]))


def source_of(run: Run) -> Source:
    ids = run.in_order(run.nodes)
    return Source(
        run.id,
        run.setup,
        run.header,
        {id: run.definitions[id] for id in ids},
        {id: _mending(run.nodes[id]) for id in ids},
        list(run.revisions.values()),
        {id: kept for id in ids if (kept := controls.reusable(run, id))},
        _standing(run),
    )


def with_given_params(source: Source, task: Task) -> Task:
    """The task, with the values that the old run was given as its defaults. An edited default is not overridden."""
    schemas: Json = source.setup.task.get("params", {})
    given = {
        name: task.params[name] | {"default": value}
        for name, value in source.setup.params.items()
        if name in task.params and ("default" not in task.params[name] or schemas[name].get("default") != value)
    }
    return task.model_copy(update={"params": task.params | given})


def as_mended(source: Source, id: str, setup: Setup, now: float) -> Run:
    """The old plan, with who wrote each part of it. Budgets, churn and the quarantine ledger start afresh."""
    run = Run(id, setup, Header(now, source.header.size, revision=source.header.revision))
    run.emit(events.RunSubmitted(setup))
    for node, definition in source.definitions.items():
        run.definitions.put(node, definition)
        run.nodes.put(node, source.records[node])
    for revision in source.revisions:
        run.revisions.put(str(revision.number), revision)
    actions = {node: (record.author, record.action) for node, record in source.records.items() if record.action}
    run.emit(events.PlanInherited(source.definitions, actions))
    unlock(run, list(run.nodes))
    return run


def _expand_as_before(source: Source, run: Run) -> None:
    """Copies must be in the plan to hold a result. Those whose item comes out otherwise are replaced later."""
    items: dict[str, list[object]] = {}
    for definition in source.definitions.values():
        for copy in (source.definitions[need] for need in definition.needs):
            if copy.copy_of and source.definitions[copy.copy_of] is definition:
                items.setdefault(copy.copy_of, []).append(copy.given["item"])
    for loop, before in items.items():
        if loop in run.nodes and isinstance(run.planned(loop).for_each, str) and not for_each.copies(run, loop):
            for_each.expand(run, loop, for_each.draft(run, loop, before))


def offer_results(source: Source, run: Run) -> None:
    """Give the fork's nodes their old results, but for the one that is to be redone."""
    redone = run.setup.redone
    _expand_as_before(source, run)
    if redone is not None and redone not in run.nodes:
        raise Refused(f"The plan has no node {quoted(redone)}.{suggestion(redone, run.nodes)}")
    # Any command may read any parameter, and `private` and `sealed` decide what some of them see.
    alike = run.setup.params == source.setup.params and all(
        run.setup.task.get(key) == source.setup.task.get(key) for key in ("private", "sealed")
    )
    for id, kept in source.kept.items() if alike else ():
        if id not in run.nodes or (redone and redone in (id, run.definitions[id].copy_of, run.definitions[id].serves)):
            continue
        was_models = author_of(source.definitions[id], source.records[id]) == "model"
        if was_models == (run.author(id) == "model"):
            node_transitions.offer_result(run, id, kept)
