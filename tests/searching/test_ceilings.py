"""What a search may spend, and what a crash does to it. Every figure here is of the scripted model."""

import asyncio

from replan.runtime.settings import Settings
from tests.harness import attempts, escalation, repair
from tests.scripted import Held
from tests.searching.helpers import (
    CHEAP,
    CHECKS,
    FILES,
    OVERFIT,
    RIGHT,
    WRONG,
    counted,
    fates,
    file,
    in_turn,
    search,
    source,
    task,
    wrong_ones,
)

PRICES = Settings(model_prices="1000,1000").model_prices


async def test_a_spent_budget_escalates_and_a_grant_lets_the_same_search_go_on(engine):
    for name, most, bought in (("sealed_runs", 1, 1), ("sandbox_runs", 3, 2), ("tokens", 100, 0)):
        engine.model.requests.clear()
        engine.model.script(OVERFIT, RIGHT)
        summary = await engine.run(task(in_turn(4), budget={name: most, "repairs": 2}), FILES)
        assert (escalation(summary)["reason"], len(engine.model.requests)) == ("budget", bought)
        assert f"grant {name}=" in escalation(summary)["message"]
        assert not summary["quarantine"]
        summary = await engine.resolve(summary, "grant", {name: 50_000})
        assert (fates(summary), attempts(summary)["work"]) == (["sealed", "certified"], 1)
        assert len(engine.model.requests) == 2


async def test_a_searchs_own_ceilings_hold_with_calls_side_by_side(engines):
    await engines.start(model_prices=PRICES, model_max_tokens=256)
    engines.model.answer = wrong_ones()

    async def stopped_by(option, most, node=CHEAP):
        summary = await engines.run(task({"strategy": "best_of_n", "n": 100, option: most}, node=node), FILES)
        assert search(summary)["stopped"] == option
        return summary

    assert 0 < (await stopped_by("max_tokens", 30))["spent"]["output_tokens"] <= 30
    assert 0 < (await stopped_by("max_usd", 1.3))["spent"]["usd"] <= 1.3
    assert len(fates(await stopped_by("max_candidates", 3))) == 3
    summary = await engines.run(task(in_turn(9, max_sandbox_runs=2)), FILES)
    assert (search(summary)["stopped"], summary["spent"]["sandbox_runs"]) == ("max_sandbox_runs", 2)
    summary = await engines.run(task(in_turn(9, gain_window=2), node=CHEAP), FILES)
    assert (search(summary)["stopped"], len(fates(summary))) == ("no_gain", 3)
    summary = await engines.run(task(node=CHEAP, budget={"usd": 0.5}), FILES)
    assert "grant usd=" in escalation(summary)["message"]
    engines.model.answer = lambda prompt: Held(RIGHT)
    assert set(fates(await stopped_by("max_time", 0.5))) == {"cancelled"}


async def test_sealed_runs_bound_ordinary_repairs_too(engine):
    engine.model.script(*(repair(f"printf '{source(body)}' > work.py") for body in ("4", "x * 2")))
    node = {"id": "work", "run": "true", "ensures": CHECKS}
    summary = await engine.run({"nodes": [node], "sealed": ["hidden/"], "budget": {"sealed_runs": 1}}, FILES)
    assert ("grant sealed_runs=" in escalation(summary)["message"], len(engine.model.requests)) == (True, 1)
    assert (await engine.resolve(summary, "grant", {"sealed_runs": 1}))["status"] == "accepted"


async def test_a_killed_worker_resumes_the_search_and_buys_no_stored_reply_again(engines, spawn):
    engines.model.script(WRONG, OVERFIT, file("x + 1"), RIGHT)
    doomed = spawn(engines, "check.before:4")  # the third reply is stored, and has not been checked
    await doomed.ready()
    run = await engines.submit(task(in_turn(4)), FILES)
    await doomed.ended()
    assert len(engines.model.requests) == 3
    await engines.start()
    summary = await engines.client.wait(run)
    assert (fates(summary), attempts(summary)["work"]) == (["visible", "sealed", "visible", "certified"], 1)
    assert len(engines.model.requests) == 4
    assert (counted(summary), summary["spent"]["lost_tokens"]) == (engines.model.tokens, 0)


async def test_a_call_in_flight_outlives_the_worker_that_ordered_it(engines, spawn):
    held = Held(RIGHT)
    engines.model.script(held)
    await engines.start(queues=["models"])
    doomed = await spawn(engines, queues=["nodes"], model="none", model_url=None).ready()
    run = await engines.submit(task(node=CHEAP), FILES)
    await asyncio.to_thread(held.arrived.wait, 30)
    doomed.kill()
    held.release.set()
    doomed.start()
    summary = await engines.client.wait(run)
    assert (summary["status"], len(engines.model.requests), summary["spent"]["lost_tokens"]) == ("accepted", 1, 0)


async def test_parallel_sampling_and_a_crash_near_the_token_ceiling_stay_under_it(engines, spawn):
    ceiling, answer, held = 4500, wrong_ones(), [Held(WRONG), Held(WRONG)]
    engines.model.script(file(1), file(2), *held).answer = answer
    doomed = spawn(engines, model_max_tokens=256)
    await doomed.ready()
    sampling = {"strategy": "best_of_n", "n": 200, "max_open": 2}
    run = await engines.submit(task(sampling, node=CHEAP, budget={"tokens": ceiling}), FILES)
    await asyncio.to_thread(held[1].arrived.wait, 30)
    doomed.kill()
    before = engines.model.tokens
    for each in held:
        each.release.set()
    while engines.model.tokens == before:
        await asyncio.sleep(0.01)
    await asyncio.sleep(0.1)
    unheard = engines.model.tokens - before

    await engines.start(model_max_tokens=256)
    summary = await engines.client.wait(run)
    lost = summary["spent"]["lost_tokens"]
    assert escalation(summary)["reason"] == "budget"
    assert counted(summary) == engines.model.tokens - unheard
    assert 0 < unheard <= lost
    assert ceiling - 1300 < counted(summary) + lost <= ceiling
