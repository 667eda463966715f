"""What a restored run does. Each test loads a dump, and a counter outside Replan says what was really sent."""

import asyncio

from benchmarks.rig import chain, until
from replan.storage.runs import queries
from tests.harness import Engine, escalation
from tests.restores.backups import EFFECT, asked, dump, ended, gate, load, sending, without_history

RESTORED = "restored or rewritten"


async def test_nothing_is_sent_again_unasked_when_temporal_has_no_history(
    engine, counter, programs, new_database, bwrap, tmp_path
):
    client, finish = engine.client, counter.wait_for("finish")
    await engine.submit(sending(counter, "later", gate()), id="later")
    await engine.submit(sending(counter, "in-flight", then=finish, idempotent=True), id="in-flight")
    signed = await engine.run(sending(counter, "approved", requires=[{"operator": "Sure?"}]), id="approved")
    await client.pause("approved")
    await client.resolve(escalation(signed)["id"], "approve")
    await engine.submit(chain(counter.undoable("one", "undo"), gate(), on_failure="undo"), id="undo")
    slow_undo = {"undo": {"run": f"{counter.add('undoing/undo')}; {finish}"}, "idempotent": True}
    await engine.submit(chain(counter.undoable("one", "undoing", **slow_undo), gate(), on_failure="undo"), id="undoing")
    for run in ("later", "undo", "undoing"):
        await engine.until(run, "gate", "executing")
    await client.cancel("undoing")
    await until(lambda: counter["in-flight"] and counter["undoing/undo"])
    backup = await dump(programs, engine.settings.database_url, tmp_path / "backup")

    counter.times["finish"].append(0)
    await client.send("later", "go")
    await client.resume("approved")
    await client.cancel("undo")
    for run in ("later", "in-flight", "approved", "undo", "undoing"):
        await ended(engine, run)
    await engine.stop()
    names = ("later", "in-flight", "approved", "undo/undo", "undoing/undo")
    assert [counter[name] for name in names] == [1] * 5

    await load(programs, url := new_database(), backup)
    async with without_history(programs, url, bwrap, tmp_path / "restored") as restored:
        await restored.client.send("later", "go")
        await restored.client.resume("approved")
        await restored.client.cancel("undo")
        runs = ("later", "in-flight", "approved", "undo", "undoing")
        questions = {run: await asked(restored, run, RESTORED) for run in runs}
        assert [counter[name] for name in names] == [1] * 5

        answers = {"later": "approve", "in-flight": "reject", "approved": "cancel", "undo": "retry", "undoing": "done"}
        for run, answer in answers.items():
            await restored.client.resolve(questions[run]["id"], answer)
        statuses = [await ended(restored, run) for run in runs]
        assert statuses == ["accepted", "failed", "cancelled", "cancelled", "cancelled"]
        assert [counter[name] for name in names] == [2, 1, 1, 2, 1]


async def test_a_worker_that_stays_up_holds_the_run_after_each_restore(engine, counter, programs, tmp_path):
    url = engine.settings.database_url
    task = sending(counter, "send", requires=[{"operator": "Sure?"}])
    task["nodes"].append({"id": "more", "needs": ["send"], "approve": "More?"})
    before = await engine.run(task, id="stays-up")
    backup = await dump(programs, url, tmp_path / "first")
    await engine.resolve(before, "approve")
    assert counter["send"] == 1

    await load(programs, url, backup)
    question = await asked(engine, "stays-up", RESTORED)  # with no command, in place of the one that it had
    await engine.client.pause("stays-up")
    await engine.client.resolve(question["id"], "approve")
    backup = await dump(programs, url, tmp_path / "second")
    await engine.client.resume("stays-up")
    await asked(engine, "stays-up", "More?")
    assert counter["send"] == 2

    await load(programs, url, backup, "--single-transaction")
    await engine.client.resume("stays-up")
    await asked(engine, "stays-up", RESTORED)
    assert counter["send"] == 2


async def test_a_run_whose_workflow_went_further_goes_on_by_itself(engine, counter, programs, tmp_path):
    work = [counter.node(f"n{number}", "work") for number in range(3)]
    first = counter.node("first", "first", counter.wait_for("finish"))
    task = chain(first, {"id": "rest", "wait": 0.5}, *work, counter.node("send", "send", **EFFECT), gate())
    await engine.submit(task, id="goes-on")
    await until(lambda: counter["first"])
    backup = await dump(programs, engine.settings.database_url, tmp_path / "backup")
    counter.times["finish"].append(0)
    await engine.until("goes-on", "gate", "executing")

    await load(programs, engine.settings.database_url, backup)
    await asked(engine, "goes-on", RESTORED)
    assert (counter["work"], counter["send"]) == (6, 1)


async def test_an_effect_in_flight_is_not_interrupted_by_a_restore_that_lost_nothing(
    engine, counter, programs, tmp_path
):
    task = sending(counter, "second", counter.node("first", "first", counter.wait_for("finish"), **EFFECT))
    await engine.submit(task, id="lost-nothing")
    await until(lambda: counter["first"])
    url = engine.settings.database_url
    await load(programs, url, await dump(programs, url, tmp_path / "backup"), "--single-transaction")
    await engine.client.pause("lost-nothing")
    await engine.client.resume("lost-nothing")
    await asyncio.sleep(1.5)  # in which a worker would stop a step that had lost its claim
    counter.times["finish"].append(0)
    assert (await asked(engine, "lost-nothing", RESTORED))["node"] == "send"
    assert (counter["first"], counter["second"]) == (1, 0)


async def test_a_fork_of_a_restored_run_asks_although_the_run_was_cancelled(
    engine, counter, programs, new_database, temporal_address, bwrap, tmp_path
):
    run = await engine.submit(sending(counter, "send", gate()))
    await engine.until(run, "gate", "executing")
    backup = await dump(programs, engine.settings.database_url, tmp_path / "backup")
    await engine.client.send(run, "go")
    await ended(engine, run)
    await engine.stop()

    await load(programs, url := new_database(), backup)
    async with Engine.open(url, temporal_address, bwrap, tmp_path) as restored:
        await restored.client.cancel(run)
        await restored.start()
        for _ in ("a fork", "a fork of the fork"):
            run = await restored.client.fork(run)
            await restored.client.send(run, "go")
            await asked(restored, run, "earlier effects may still stand")
            await restored.client.cancel(run)
        assert counter["send"] == 1
        assert await queries.live_runs(restored.client.store.database) == []
