"""A worker that is told to stop lets its outside effects end, unless it is told to stop at once."""

import asyncio
import signal

from benchmarks.rig import chain, until
from replan import Client
from tests.durability.helpers import status
from tests.harness import escalation, states


def held(counter, name):
    """A command that is counted when it starts and when it ends, which is once the test says "go"."""
    return f"{counter.add(name)}; {counter.wait_for('go')}; {counter.add(f'{name} ended')}"


def effect(counter):
    return {"id": "send", "run": held(counter, "send"), "network": True, "effect": "irreversible"}


async def test_a_drain_waits_for_an_effect_and_an_undo_but_starts_nothing_after_them(engines, spawn, counter):
    worker = await spawn(engines, drain_seconds=0.1).ready()
    sending = await engines.submit(chain(effect(counter), counter.node("next", "next", effect="irreversible")))
    booked = counter.undoable("book", "book", "exit 1", undo={"run": held(counter, "undo")})
    undoing = await engines.submit(chain(booked, on_failure="undo", on_escalation="fail"))
    await until(lambda: counter["send"] and counter["undo"])
    worker.signal(signal.SIGTERM)
    await asyncio.sleep(0.5)
    worker.signal(signal.SIGTERM)  # as a supervisor or a wrapper may repeat it
    await asyncio.sleep(0.5)
    counter.times["go"].append(0)
    assert await worker.ended() == 0
    assert (counter["send ended"], counter["undo ended"], counter["next"]) == (1, 1, 0)
    await engines.start()
    assert (await engines.client.wait(sending))["status"] == "accepted"
    assert (await status(engines, undoing, "failed"))["effects"] == []


async def test_ctrl_c_during_a_drain_stops_an_effect_at_once(engines, spawn, counter):
    worker = await spawn(engines, drain_seconds=600).ready()
    run = await engines.submit(chain(effect(counter)))
    await until(lambda: counter["send"])
    worker.signal(signal.SIGINT)
    await until(lambda: "draining" in worker.log)
    worker.signal(signal.SIGINT)
    assert await asyncio.wait_for(worker.ended(), 30) == 0
    await engines.start()
    assert escalation(await engines.client.wait(run))["reason"] == "outcome_unknown"


async def test_closing_a_client_waits_for_the_effect_of_its_own_worker(engines, counter):
    client = await Client.connect(engines.settings.model_copy(update={"drain_seconds": 0.1}), worker="here")
    run = await engines.submit(chain(effect(counter)))
    await until(lambda: counter["send"])
    asyncio.get_running_loop().call_later(1, counter.times["go"].append, 0)
    await client.close()
    assert states(await engines.client.show(run))["send"] == "verified"
