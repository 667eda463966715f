import asyncio
import signal
import time
from typing import get_args

import psutil
import pytest

from benchmarks import soak, soak_runs
from benchmarks.outside import Sleeper, honest_answer
from benchmarks.rig import chain, trail_verifies, until
from replan.client.tasks import read_task
from replan.runtime.faults import Point
from replan.services import submissions
from tests.durability.helpers import TOOLS, kinds
from tests.harness import Engine, attempts, escalation
from tests.storage.trails import sql

# Every point once; then the second effect, the check after the first, and commits from all over the run.
FAULTS = [*get_args(Point), "effect.before:2", "effect.after:2", "check.before:4"]
FAULTS += [f"commit.{('before', 'after')[count % 2]}:{count}" for count in (5, 12, 15, 18)]


def everything(id, counter):
    return chain(
        counter.node("first", f"{id}/first"),
        {"id": "make", "run": "false", "ensures": {"file": "out.txt", "contains": "good"}},
        counter.undoable("one", f"{id}/one", unattended=True, ensures=counter.has(f"{id}/one")),
        counter.undoable("two", f"{id}/two", unattended=True),
        {"id": "veto", "approve": "Keep them?"},
        on_failure="undo",
    )


async def operate(engine, id, counter):
    while (summary := await engine.client.wait(id))["status"] == "waiting":
        question = escalation(summary)
        await engine.client.resolve(question["id"], honest_answer(counter, question | {"run": id}))
    return summary


async def survive(fault, engine, spawn, counter):
    id, store = fault, engine.client.store
    engine.model.answer = lambda prompt: {"reason": "Write it.", "action": {"run": "echo good > out.txt"}}
    # Stored long ago but not delivered, as by a client that died, so that the worker has to tell Temporal.
    task, _ = read_task(everything(id, counter))
    await submissions.submit(store, id, task, {}, await submissions.take_in(store, task, base=None, roots=None))
    await sql(store.database, "UPDATE outbox SET created_at = now() - interval '1 minute'")
    victim = spawn(engine, fault)
    operator = asyncio.create_task(operate(engine, id, counter))
    await until(lambda: operator.done() or not victim.process.is_alive())
    assert victim.process.exitcode == -signal.SIGKILL, f"{fault} was not reached:\n{victim.log}"
    await engine.start()
    summary = await operator
    times = {name: counter.times[f"{id}/{name}"] for name in ("first", "one", "two", "two/undo", "one/undo")}
    first, *effects = times.values()
    assert (summary["status"], summary["effects"]) == ("failed", []), fault
    assert [len(each) for each in effects] == [1] * 4, fault
    assert [first[-1:], *effects] == sorted([first[-1:], *effects]), fault
    assert len(first) <= 2 and engine.model.tokens <= soak_runs.tokens_charged(summary), fault
    assert await trail_verifies(engine.client, id)
    return [each["reason"] for each in summary["escalations"][:2] if each["reason"] != "approval"]


@pytest.mark.timeout(600)
async def test_a_worker_may_be_killed_at_every_fault_point(
    new_database, temporal_address, bwrap, tmp_path, spawn, counter
):
    room = asyncio.Semaphore(7)

    async def trial(index, fault):
        async with (
            room,
            asyncio.timeout(300),
            Engine.open(new_database(), temporal_address, bwrap, tmp_path / str(index)) as engine,
        ):
            return await survive(fault, engine, spawn, counter)

    async with asyncio.TaskGroup() as group:
        trials = {fault: group.create_task(trial(index, fault)) for index, fault in enumerate(FAULTS)}
    asked = {fault: task.result() for fault, task in trials.items()}
    for fault in ("effect.before", "effect.before:2", "effect.after:2"):
        assert asked[fault] == ["outcome_unknown"]
    assert asked["undo.before"] == asked["undo.after"] == ["undo_failed"]
    assert asked["effect.after"] == asked["check.before:4"] == asked["model.after"] == asked["action.after"] == []


async def freeze(engine, spawn, fault, task):
    frozen = spawn(engine, f"{fault}:1:STOP")
    await frozen.ready()
    run = await engine.submit(task)
    await until(lambda: psutil.Process(frozen.process.pid).status() == psutil.STATUS_STOPPED)
    await engine.start()
    return frozen, run, await engine.client.wait(run)


async def thaw(frozen):
    """A worker drains once it has dealt with all that it was doing."""
    frozen.signal(signal.SIGCONT)
    await asyncio.sleep(1)
    frozen.signal(signal.SIGTERM)
    assert await frozen.ended() == 0


async def test_a_frozen_worker_writes_nothing_for_a_node_that_was_taken_over(engines, spawn):
    task = chain({"id": "stamp", "run": "date +%N > stamp"}, {"id": "ask", "approve": "Go on?"})
    frozen, run, summary = await freeze(engines, spawn, "action.after", task)
    before = await kinds(engines, run)
    await thaw(frozen)
    assert (await kinds(engines, run), attempts(summary)["stamp"]) == (before, 2)
    assert (await engines.resolve(summary, "approve"))["status"] == "accepted"


async def test_a_worker_frozen_after_an_intent_does_not_dispatch_once_it_was_taken_over(engines, spawn, counter):
    task = chain(counter.node("send", "sent", effect="irreversible"))
    frozen, _, summary = await freeze(engines, spawn, "effect.before", task)
    assert escalation(summary)["reason"] == "outcome_unknown"
    await thaw(frozen)
    assert counter["sent"] == 0


async def test_a_drain_finishes_a_short_node_and_gives_back_a_long_one(engines, spawn, counter):
    worker = await spawn(engines, drain_seconds=3).ready()
    waiting = counter.wait_for("go")
    short = counter.node("short", "short", f"{counter.wait_for('term')}; sleep 0.5")
    run = await engines.submit({"nodes": [short | {"effect": "irreversible"}, counter.node("long", "long", waiting)]})
    await until(lambda: counter["short"] and counter["long"])
    worker.signal(signal.SIGTERM)
    counter.times["term"].append(0)
    assert await worker.ended() == 0
    counter.times["go"].append(0)
    await engines.start()
    summary = await engines.client.wait(run)
    assert (summary["status"], counter["short"], counter["long"]) == ("accepted", 1, 2)
    assert "worker.lost" not in await kinds(engines, run)


async def test_a_cancel_a_timeout_and_a_killed_worker_leave_no_process_or_scratch_folder(engines, spawn):
    worker = await spawn(engines).ready()

    def scratch():
        return list(worker.home.glob("scratch/*/run*"))

    for how in ("cancel", "timeout", "kill"):
        sleeper = Sleeper()
        node = {"id": "sleep", "run": sleeper.command, "repair": False, "timeout": 2 if how == "timeout" else 600}
        run = await engines.submit(chain(node))
        await until(sleeper.alive)
        assert scratch()
        if how == "kill":
            worker.kill()
            await until(lambda sleeper=sleeper: not sleeper.alive())
            worker.start()  # which sweeps what the dead one left
        if how != "timeout":
            await engines.client.cancel(run)
        await until(lambda sleeper=sleeper: not sleeper.alive() and not scratch())


@pytest.mark.timeout(400)
async def test_a_short_soak_breaks_no_promise():
    result = await soak.soak(runs=28, kills=5, seed=1)
    assert result["killed"] == {"worker": 3, "postgres": 1, "temporal": 1}
    assert {name: result[name] for name in soak.FAULTS} == dict.fromkeys(soak.FAULTS, 0)


async def test_the_soaks_judge_notices_what_the_tables_do_not_show(engines, counter):
    await engines.start(tools=TOOLS)
    case = soak_runs.case(0, "effect", counter)
    model = soak_runs.Model([case], counter)
    await engines.client.run(case.task, id=case.id)
    assert await soak_runs.judge(engines.client, case, counter, model) == []
    counter.times[f"{case.id}/first"].append(time.time())
    counter.times[f"{case.id}/send"] *= 2
    del counter.times[f"{case.id}/call"]
    model.tokens[case.id] += 1
    found = await soak_runs.judge(engines.client, case, counter, model)
    assert found == ["repeated_effects", "verified_reruns", "lost", "forgotten_budgets"]
