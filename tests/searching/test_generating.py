"""`generate` nodes through the whole engine, with a scripted model."""

import asyncio

import pytest
import yaml

from replan import Refused
from replan.cli.commands.demo import DEMOS
from replan.cli.commands.tasks import check
from replan.cli.display import summary as shown
from replan.search.registry import BUILT_IN
from tests.harness import attempts, escalation, eventually, nodes, repair
from tests.scripted import CutOff, Held, HttpError
from tests.searching.helpers import (
    BROKEN,
    CHEAP,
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
)


async def test_an_easy_step_costs_one_model_call_and_is_the_models_work(engine):
    engine.model.script(RIGHT)
    summary = await engine.run(task(), FILES)
    assert summary["status"] == "accepted"
    assert len(engine.model.requests) == summary["spent"]["model_calls"] == 1
    assert counted(summary) == engine.model.tokens
    assert [summary["spent"][name] for name in ("sandbox_runs", "sealed_runs", "usd")] == [2, 1, None]
    assert (search(summary)["strategy"], search(summary)["stopped"]) == ("adaptive", "certified")
    assert (summary["model_written"], attempts(summary)["work"]) == (["work"], 1)
    assert (await engine.files(summary))["work.py"] == source("x * 2")
    (verified,) = [e for e in await engine.client.events(summary["id"], node="work") if e["kind"] == "node.verified"]
    assert [verdict.get("level", "visible") for verdict in verified["evidence"]] == ["visible", "sealed"]


async def test_every_strategy_gets_from_a_wrong_candidate_to_a_right_one(engine):
    engine.model.answer = lambda prompt: RIGHT
    for name in BUILT_IN:
        engine.model.script(*[WRONG] * (name != "single"))
        summary = await engine.run(task({"strategy": name, "max_open": 1, "max_candidates": 6}, node=CHEAP), FILES)
        assert (name, summary["status"], fates(summary).count("certified")) == (name, "accepted", 1)
        assert (await engine.files(summary))["work.py"] == source("x * 2")


async def test_a_beam_joins_the_steps_of_a_file(engine):
    engine.model.script(CutOff("```python\ndef double(x):\n    ret"), "```python\n    return x * 2\n```")
    summary = await engine.run(task({"strategy": "beam", "width": 1, "branch": 1, "step_tokens": 8}, node=CHEAP), FILES)
    assert (fates(summary), search(summary)["candidates"][1]["mode"]) == (["partial", "certified"], "extend")
    assert (await engine.files(summary))["work.py"] == source("x * 2")


async def test_the_demo_accepts_only_what_its_sealed_cases_do(engine):
    buggy = (DEMOS / "fix" / "intervals.py").read_text()
    right = buggy.replace("start <", "start <=").replace("= end", "= max(end, merged[-1][1])")
    overfit = right.replace("    return merged", "    return merged[:2]")
    replies = iter([buggy.replace("start <", "start <="), overfit])
    engine.model.answer = lambda prompt: f"```python\n{next(replies, right)}```"
    summary = await engine.client.run(DEMOS / "fix" / "task.yaml")
    first, second, *_ = search(summary, "mend")["candidates"]
    assert (round(first["visible"], 2), second["mode"], second["gate"]) == (0.67, "feedback", "sealed")
    assert (await engine.files(summary))["intervals.py"] == right


async def test_a_revoke_searches_again_for_that_node_and_reuses_those_below(engine):
    engine.model.answer = lambda prompt: RIGHT
    each = {"id": "each", "needs": "work", "for_each": ["a", "b"], "generate": "{item}.py"}
    each |= {"ensures": {"file": "{item}.py", "contains": "x * 2"}}
    plan = task(node=CHEAP)
    plan["nodes"] += [each, {"id": "hold", "needs": "each", "approve": "Go on?"}]
    run = (await engine.run(plan, FILES))["id"]
    await engine.client.revoke(run, "work")
    summary = await engine.resolve(await engine.client.wait(run), "approve")
    assert (len(engine.model.requests), attempts(summary)["work"]) == (4, 2)
    assert await engine.reused(summary) == {"each[0]", "each[1]"}
    assert "generate" not in await engine.client.recipe(run)
    replay = await engine.resolve(await engine.client.wait(await engine.client.verify_recipe(run)), "approve")
    assert (await engine.files(replay), len(engine.model.requests)) == (await engine.files(summary), 4)


async def test_each_gate_stops_its_own_and_a_duplicate_is_checked_once(engine):
    peeking = "```python\nimport sys\ndef double(x):\n    return sys._getframe(1).f_locals\n```"
    again = WRONG.replace("return x", "return (x)  # the same")
    engine.model.script(CutOff(RIGHT), "No block.", BROKEN, peeking, WRONG, again, OVERFIT, RIGHT)
    summary = await engine.run(task(in_turn(8)), FILES)
    assert fates(summary) == ["cut_off", "empty", "syntax", "guard", "visible", "duplicate", "sealed", "certified"]
    assert [each["cost"]["sandbox_runs"] for each in search(summary)["candidates"]] == [0, 0, 0, 0, 1, 0, 2, 2]
    assert 1 < search(summary)["effective_candidates"] < 6
    assert all("n" not in request for request in engine.model.requests)  # so a server that ignores it changes nothing

    candidates = await engine.client.candidates(summary["id"], "work")
    assert (candidates[6]["text"], candidates[6]["gate"]) == (source("4"), "sealed")
    assert "Double a number" in candidates[6]["prompt"]["user"]
    titles = [entry["title"] for entry in await engine.client.logs(summary["id"], "work")]
    assert "candidate 5 stopped at duplicate: it is the same as candidate 4" in titles


async def test_feedback_has_a_visible_checks_output_and_never_a_sealed_ones(engine):
    engine.model.script(WRONG, OVERFIT, file("x + 2"), RIGHT)
    summary = await engine.run(task("feedback"), FILES)
    assert fates(summary) == ["visible", "sealed", "sealed", "certified"]
    assert "double(2) is not 4" in engine.model.prompts[1]
    assert not any(word in prompt for prompt in engine.model.prompts for word in ("sealed-words", "double(7)"))
    lines = ["".join(part if isinstance(part, str) else part[0] for part in line) for line in shown.describe(summary)]
    assert any(line.startswith("      1 feedback of 0: stopped at sealed (") for line in lines)


async def test_a_check_that_could_read_private_files_gives_no_feedback(engine):
    engine.model.script(WRONG, RIGHT)
    summary = await engine.run(task("feedback", private=["visible.sh"]), FILES)
    assert fates(summary) == ["visible", "certified"]
    assert "double(2) is not 4" not in engine.model.prompts[1]


async def test_the_first_certified_candidate_cancels_its_siblings(engine):
    first, siblings = Held(RIGHT), [Held(WRONG), Held(WRONG)]
    engine.model.script(first, *siblings)
    run = await engine.submit(task({"strategy": "best_of_n", "n": 3}), FILES)
    await asyncio.to_thread(siblings[-1].arrived.wait, 30)
    first.release.set()
    summary = await engine.client.wait(run)
    assert sorted(fates(summary)) == ["cancelled", "cancelled", "certified"]
    assert summary["spent"]["model_calls"] == 1
    assert summary["spent"]["lost_tokens"] > 0  # they were sent, so they may be billed


async def test_a_rate_limit_is_waited_out_and_spends_nothing(engine):
    engine.model.script(WRONG, HttpError(429, headers={"Retry-After": "0.3"}), RIGHT)
    summary = await engine.run(task(in_turn(2)), FILES)
    assert (fates(summary), attempts(summary)["work"]) == (["visible", "certified"], 1)
    assert (counted(summary), summary["spent"]["lost_tokens"]) == (engine.model.tokens, 0)
    (fault,) = [event for event in await engine.client.events(summary["id"]) if event["kind"] == "node.fault"]
    assert "rate-limited" in fault["message"]


async def test_a_paused_search_buys_nothing_more_until_it_is_resumed(engine):
    held = Held(WRONG)
    engine.model.script(held, RIGHT)
    run = await engine.submit(task(in_turn(2)), FILES)
    await asyncio.to_thread(held.arrived.wait, 30)

    async def reported():
        return (await anext(engine.client.follow(run))).reports

    assert [report["text"] for report in await eventually(reported)] == ["Asking the model (scripted)"]
    await engine.client.pause(run)
    held.release.set()
    await engine.until(run, "work", "ready")
    assert len(engine.model.requests) == 1
    await engine.client.resume(run)
    assert fates(await engine.client.wait(run)) == ["visible", "certified"]


async def test_a_search_that_fails_goes_on_to_a_repair(engine):
    engine.model.script(WRONG, repair(f"printf '{source('x + x')}' > work.py"))
    one = {"strategy": "single"}
    summary = await engine.run(task(one, budget={"repairs": 1}), FILES)
    assert (summary["status"], summary["spent"]["repairs"]) == ("accepted", 1)
    assert summary["quarantine"][0]["action"] == {"generate": "work.py"}


async def test_with_no_model_it_escalates_and_a_retry_with_one_goes_on(engines):
    await engines.start(model="none", model_url=None)
    summary = await engines.run(task(), FILES)
    assert escalation(summary)["reason"] == "not_repairable"
    assert "REPLAN_MODEL=none" in escalation(summary)["message"]
    await engines.stop()
    await engines.start()
    engines.model.script(RIGHT)
    assert (await engines.resolve(summary, "retry"))["status"] == "accepted"


async def test_a_missing_context_file_is_named_before_any_call(engine):
    summary = await engine.run(task(node={"context": ["nowhere.py"]}), FILES)
    assert "nowhere.py" in nodes(summary)["work"]["failure"]
    assert not engine.model.requests


async def test_a_fork_reuses_the_file_unless_the_goal_has_changed_and_a_recipe_writes_it(engine):
    engine.model.script(RIGHT, file("x + x"))
    first = await engine.run(task(), FILES)
    fork = await engine.client.wait(await engine.client.fork(first["id"]))
    assert ("work" in await engine.reused(fork), len(engine.model.requests)) == (True, 1)
    (node,) = yaml.safe_load(await engine.client.recipe(fork["id"]))["nodes"]
    assert (node["write"], node["text"], "generate" in node) == ("work.py", source("x * 2"), False)

    edited = engine.task(task(node={"goal": "Add a number to itself"}), FILES)
    other = await engine.client.wait(await engine.client.fork(first["id"], task=edited))
    assert (await engine.files(other))["work.py"] == source("x + x")


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ("best_of_m", 'Did you mean "best_of_n"'),
        ({"strategy": "best_of_n", "n": 0}, 'for "n"'),
        ({"ranker": "oracle"}, 'no ranker "oracle"'),
    ],
)
async def test_a_bad_search_is_refused_at_submission_and_by_check(engines, given, words):
    with pytest.raises(Refused, match=words):
        await engines.submit(task(given), FILES)
    with pytest.raises(Refused, match=words):
        check(engines.task(task(given)))


async def test_a_users_own_strategy_is_known_once_a_worker_has_it(engines):
    await engines.start(tools=["tests.searching.strategies"])
    with pytest.raises(Refused, match='no option "wrod"'):
        await engines.submit(task({"strategy": "polite", "wrod": "Pray"}), FILES)
    engines.model.script(RIGHT)
    assert (await engines.run(task({"strategy": "polite", "word": "Pray"}), FILES))["status"] == "accepted"
    assert "Pray, be careful." in engines.model.prompts[0]
