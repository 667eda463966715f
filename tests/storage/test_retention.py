import asyncio
import gc
import itertools
import random

import msgspec
import pytest
import sqlalchemy as sa

from replan import Node, Refused, Task
from replan.plans.core import escalations
from replan.plans.errors import Fault
from replan.plans.state import events, node_transitions
from replan.plans.state.records import CandidateRecord, Delta, EffectRecord, Failure, ReusableResult, Verdict
from replan.storage import retention, stored_tasks
from replan.storage.runs import queries
from replan.storage.schema import metadata
from replan.workspace.listings import Listings
from replan.workspace.trees import Trees
from tests.harness import eventually
from tests.plans.simulation.tasks import submit
from tests.storage.trails import assert_chained, sql
from tests.workspace.folders import reachable

DAY = 86400


async def age(database, *ids):
    """Make these runs, and every blob and stored task, two days old."""

    async def told():
        return not await sql(database, "SELECT FROM outbox")

    await eventually(told)
    ago = "now() - interval '2 days'"
    await sql(database, f"UPDATE runs SET updated_at = {ago} WHERE id = ANY(:ids)", ids=list(ids))
    await sql(database, f"UPDATE blobs SET used_at = {ago}")
    await sql(database, f"UPDATE stored_tasks SET stored_at = {ago}, held_at = {ago}")


async def digests(database):
    return {digest for (digest,) in await sql(database, "SELECT digest FROM blobs")}


async def size(database, without=()):
    """Of the rows, which unlike the files' does not depend on when Postgres last vacuumed."""
    tables = metadata.tables.keys() - {"workers", *without}  # a worker rewrites its own row meanwhile
    sums = " + ".join(f"(SELECT coalesce(sum(length(t::text)), 0) FROM {name} t)" for name in tables)
    return await database.value(sa.text(f"SELECT {sums}"))


def writes(count):
    chain = [
        {"id": f"n{i}", "write": f"f{i}", "text": f"{i} of {count}", "needs": [f"n{i - 1}"][:i]} for i in range(count)
    ]
    return {"nodes": chain}


async def test_storage_grows_linearly_and_pruning_leaves_live_runs_and_kept_trails_whole(engine):
    client, database = engine.client, engine.client.store.database
    sizes, rows = [0], [0]
    for count in (10, 100, 1000):
        assert (await engine.run(writes(count), id=f"plan-{count}"))["status"] == "accepted"
        sizes.append(await size(database))
        rows.append(await size(database, without=["blobs"]))
    small, medium, large = (after - before for before, after in itertools.pairwise(sizes))
    for smaller, larger in itertools.pairwise(after - before for before, after in itertools.pairwise(rows)):
        assert larger < 11 * smaller
    # Each node adds a file to one folder, and rewrites a page at each level of its trie: a logarithm, not a square.
    assert large / 1000 - medium / 100 < 2 * (medium / 100 - small / 10)
    assert large / 1000 < 3 * small / 10

    task = """nodes:
        - {id: a, run: echo said; echo A > a}
        - {id: ask, needs: a, approve: Go}
        - {id: b, needs: ask, run: cp a b}
    """
    live = await engine.run(task, {"given": "G"})
    trail = await client.events("plan-100")
    await age(database, "plan-10", "plan-1000", live["id"])
    before = await size(database)
    foreseen = await client.prune(older_than=DAY, dry_run=True)
    assert await size(database) == before
    assert await client.prune(older_than=DAY) == foreseen | {"dry_run": False}
    assert foreseen["runs"] == 2 and foreseen["blobs"] > 1000 and foreseen["bytes"] > large / 4
    assert await size(database) < medium + 2 * small
    for table in metadata.tables.values():
        if "run_id" in table.c:
            assert not await database.rows(table.select().where(table.c.run_id == "plan-1000"))

    await engine.stop()
    await engine.start(home=engine.folder / "another")  # with nothing in its caches
    client.store.trees = Trees(client.store.blobs, engine.folder / "cold")
    assert await client.events("plan-100") == trail
    await assert_chained(database, "plan-100")
    assert len(await engine.files({"id": "plan-100"})) == 100
    assert await engine.files(await engine.resolve(live, "approve")) == {"given": "G", "a": "A\n", "b": "A\n"}
    assert (await client.logs(live["id"], "a"))[0]["text"] == "said\n"


async def test_a_pruned_id_and_workspace_can_be_used_again_by_processes_that_remember_them(engine):
    database = engine.client.store.database
    task = "{workspace: workspace, nodes: [{id: a, run: echo %s > a}, {id: b, needs: a, run: cat deep/x a > b}]}"
    await engine.run(task % "old", {"deep/x": "X"}, id="again")
    await (await engine.client.temporal()).get_workflow_handle("again").result()
    await age(database, "again")
    assert (await engine.client.prune(older_than=DAY))["runs"] == 1
    assert await digests(database) == set()
    with pytest.raises(Refused, match="no run"):
        await engine.client.show("again")
    for found in gc.get_objects():
        if type(found) is Listings:  # the worker still has the pruned views on disk, but no longer their pages
            found._cache.clear()
    summary = await engine.run(task % "new", id="again")
    assert summary["status"] == "accepted"
    assert (await engine.files(summary))["b"] == "Xnew\n"


def _free_node(run):
    return next(id for id in run.nodes if not (run.nodes[id].kept or run.nodes[id].delta or id in run.effects))


PLACES = [
    lambda run, delta: node_transitions.hold_result(run, _free_node(run), delta),
    lambda run, delta: node_transitions.offer_result(run, _free_node(run), ReusableResult("", delta.tree, delta)),
    lambda run, delta: run.effects.put(
        _free_node(run), EffectRecord("done", "undoable", 1, 1, "w", delta.tree, result=delta)
    ),
    lambda run, delta: run.candidates.put(delta.tree.address, CandidateRecord("n0", 1, {}, delta=delta)),
    lambda run, delta: run.emit(
        events.NodeVerified("n0", 1, "user", delta.tree, outputs=delta.outputs, evidence=delta.evidence)
    ),
]


@pytest.mark.parametrize("seed", range(4))
async def test_exactly_what_a_kept_row_refers_to_is_kept(engines, seed):
    store, chance = engines.client.store, random.Random(seed)
    trees = [await store.trees.empty()]
    for _ in range(12):
        entry = await store.trees.store_bytes(chance.randbytes(8))
        edits = {
            f"workspace/d{chance.randrange(3)}/f{chance.randrange(90)}": chance.choice([entry, entry, None])
            for _ in range(60)
        }
        trees.append(await store.trees.edit(chance.choice(trees), edits))
    kept = chance.sample(trees, 3)
    # A page of one tree is also a file in another, and a log only looks like a page.
    kept.append(
        await store.trees.write(kept[0], "workspace/page", await store.blobs.load(kept[1].address), by_model=False)
    )
    logs = {await store.blobs.store(content) for content in (b"\x81\xff", b"\x90", b"", b"plain")}
    named_as_text = await store.blobs.store(b"an output has its digest, which is no reference")

    def refer(run):
        for tree, log in zip(kept, logs, strict=True):
            place = chance.choice(PLACES)
            place(run, Delta(tree, {"text": named_as_text}, evidence=(Verdict("a check", True, log=log),)))

    run = submit(Task(goal="g", nodes=[Node(id=f"n{number}", run="true") for number in range(4)]))
    await store.journal.create(run, "{}")
    await store.journal.apply(run.id, refer)
    await sql(store.database, "DELETE FROM outbox")
    await age(store.database)
    assert (await engines.client.prune(older_than=0))["blobs"] > 0
    assert await digests(store.database) == await reachable(store.blobs, kept) | logs


async def test_a_log_that_only_an_escalation_names_is_kept(engines):
    store = engines.client.store
    log = await store.blobs.store(b"why it failed")

    def ask(run):
        tried = [msgspec.to_builtins(Failure("invariant", "It broke.", log=log))]
        escalations.ask(run, "a", "approval", "Go on?", facts={"tried": tried})

    run = submit(Task(goal="g", nodes=[Node(id="a", run="true")]))
    await store.journal.create(run, "{}")
    await store.journal.apply(run.id, ask)
    await age(store.database)
    await engines.client.prune(older_than=0)
    assert log in await digests(store.database)


async def test_a_blob_that_a_writer_uses_between_the_marking_and_the_sweep_is_spared(engines, monkeypatch):
    store, sweep = engines.client.store, retention._sweep
    found, stored, _ = [await store.blobs.store(content) for content in (b"found", b"stored", b"unused")]
    await age(store.database)

    async def after_a_writer(*arguments):
        assert await store.blobs.missing([found]) == set()
        await store.blobs.store(b"stored")
        return await sweep(*arguments)

    monkeypatch.setattr(retention, "_sweep", after_a_writer)
    result = await engines.client.prune(older_than=0)
    assert (result["blobs"], result["bytes"], result["spared_bytes"]) == (1, len("unused"), len("foundstored"))
    assert await digests(store.database) == {found, stored}


async def test_what_a_long_step_has_stored_and_not_yet_committed_is_spared(engine, monkeypatch):
    monkeypatch.setattr(retention, "GRACE", retention.GRACE * 0)
    store = engine.client.store
    earlier = await store.blobs.store(b"from before the step")
    await engine.until(await engine.submit("nodes: [{id: long, run: sleep 60}]"), "long", "executing")
    during = await store.blobs.store(b"made by the step")
    await engine.client.prune(older_than=0)
    assert await store.blobs.load(during)
    with pytest.raises(Fault, match="is missing"):
        await store.blobs.load(earlier)


async def test_a_stored_task_that_a_run_is_being_made_from_is_kept(engine):
    client, database = engine.client, engine.client.store.database
    used, unused = [
        (await client.store_task(engine.task("nodes: [{id: a, run: 'true'}]", {"f": x})))["stored"] for x in "ab"
    ]
    await age(database)
    assert await stored_tasks.hold(database, used)
    result = await client.prune(older_than=0)
    assert (result["stored_tasks"], await stored_tasks.hold(database, unused)) == (1, False)
    temporal, queue = await client.temporal(), engine.settings.task_queue
    assert await engine.files(
        await temporal.execute_workflow("RunTask", {"stored": used}, id=queue, task_queue=queue)
    ) == {"f": "a"}


async def test_a_fork_is_whole_although_a_prune_comes_between_its_reading_and_its_commit(engine, monkeypatch):
    client, submitted_task = engine.client, queries.submitted_task
    source = await engine.run(writes(2), {"given": "G"})
    await age(client.store.database, source["id"])

    async def after_a_prune(*arguments):
        task = await submitted_task(*arguments)
        await client.prune(older_than=0)
        return task

    monkeypatch.setattr(queries, "submitted_task", after_a_prune)
    fork = await client.wait(await client.fork(source["id"]))
    await sql(client.store.database, "UPDATE runs SET held_at = NULL")
    await age(client.store.database, source["id"])
    assert (await client.prune(older_than=DAY))["runs"] == 1
    client.store.trees = Trees(client.store.blobs, engine.folder / "cold")
    assert await engine.files(fork) == {"given": "G", "f0": "0 of 2", "f1": "1 of 2"}


async def test_two_prunes_at_once_delete_each_thing_once(engine):
    ids = [(await engine.run(writes(count)))["id"] for count in (1, 2, 3)]
    database = engine.client.store.database
    await age(database, *ids)
    results = await asyncio.gather(*(engine.client.prune(older_than=DAY) for _ in "ab"))
    assert sum(result["runs"] for result in results) == 3
    assert await digests(database) == set()


async def test_an_age_that_means_nothing_is_refused(engines):
    for seconds in (-1, float("nan"), float("inf")):
        with pytest.raises(Refused, match="from zero to ten years"):
            await engines.client.prune(older_than=seconds)
