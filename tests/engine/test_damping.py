"""Budgets, the quarantine ledger and a model's faults: recovery always ends."""

from itertools import count, cycle

from replan.runtime.settings import Prices
from tests.harness import attempts, bridge, escalation, repair
from tests.scripted import CutOff, HttpError

PINNED = {"nodes": [{"id": "use", "run": "cat made"}], "accept": {"run": "cat made"}}
REPAIRABLE = {"nodes": [{"id": "make", "run": "false", "ensures": {"run": "cat made"}}]}


async def test_a_locked_graph_still_takes_repairs_and_a_grant_unlocks_it(engine):
    engine.model.script(repair("touch made"), bridge(fix="touch other"))
    plan = [*REPAIRABLE["nodes"], {"id": "use", "needs": "make", "run": "cat other"}]
    summary = await engine.run({"budget": {"replans": 0}, "nodes": plan, "accept": {"run": "true"}})
    assert (escalation(summary)["reason"], escalation(summary)["node"]) == ("budget", "use")
    assert (summary["revision"], summary["spent"]["repairs"], len(engine.model.requests)) == (1, 1, 1)
    assert (await engine.resolve(summary, "grant", "replans=1"))["status"] == "accepted"


async def test_a_model_that_never_helps_is_stopped_by_the_replans(engine):
    numbers = count()
    engine.model.answer = lambda prompt: bridge({"id": f"n{(n := next(numbers))}", "write": f"f{n}", "text": ""})
    summary = await engine.run(PINNED)
    assert (escalation(summary)["reason"], summary["spent"]["replans"], attempts(summary)["use"]) == ("budget", 3, 4)


async def test_a_bridge_that_churns_too_much_waits_for_an_operator(engine):
    engine.model.script(bridge(*({"id": f"n{n}", "write": "made", "text": ""} for n in range(9))))
    summary = await engine.run(PINNED)
    assert (escalation(summary)["reason"], summary["revision"]) == ("churn", 1)
    summary = await engine.resolve(summary, "approve")
    assert (summary["status"], summary["churn"]) == ("accepted", 2.25)


async def test_two_failing_actions_in_turn_are_refused_before_dispatch_across_a_restart(engine):
    spaces, commands = count(1), cycle(["exit%s3", "exit%s4"])
    engine.model.answer = lambda prompt: repair(next(commands) % (" " * next(spaces)))
    summary = await engine.run(REPAIRABLE | {"budget": {"repairs": 9, "replans": 0}})
    assert (attempts(summary)["make"], len(summary["quarantine"]), len(summary["escalations"])) == (3, 3, 1)
    assert "quarantined" in engine.model.prompts[-1]
    await engine.stop()
    await engine.start()
    summary = await engine.resolve(summary, "hint", "Try harder.")
    assert (summary["status"], attempts(summary)["make"]) == ("waiting", 3)


async def test_a_failed_bridge_under_a_new_id_or_one_that_changes_nothing_runs_nothing_again(engine):
    engine.model.script(bridge(a="exit 3"), bridge(b="exit   3", replaces=["a"]), bridge(c="true", replaces=["a"]))
    summary = await engine.run(PINNED | {"budget": {"repairs": 0}})
    assert attempts(summary) == {"c": 1, "use": 1, "accept": 0}
    assert "quarantined" in engine.model.prompts[2]
    assert "Nothing has changed" in escalation(summary)["message"]


async def test_no_call_is_made_that_could_pass_the_token_ceiling(engine):
    numbers = count()
    engine.model.answer = lambda prompt: repair(f"echo {next(numbers)}; false")
    plan = [REPAIRABLE["nodes"][0] | {"id": id} for id in "ab"]
    summary = await engine.run({"nodes": plan, "budget": {"tokens": 4500, "repairs": 99}})
    assert [each["reason"] for each in summary["escalations"]] == ["budget", "budget"]
    assert 0 < summary["spent"]["input_tokens"] + summary["spent"]["output_tokens"] == engine.model.tokens <= 4500


async def test_the_dollar_ceiling_holds_until_more_is_granted(engines):
    await engines.start(model_prices=Prices(1000, 1000))
    engines.model.script(repair("touch made"))
    summary = await engines.run(REPAIRABLE | {"budget": {"usd": 0.5}})
    assert (escalation(summary)["reason"], engines.model.requests) == ("budget", [])
    summary = await engines.resolve(summary, "grant", "usd=10")
    assert (summary["status"], summary["spent"]["usd"]) == ("accepted", engines.model.tokens / 1000)


async def test_the_time_ceiling_halts_the_run_until_more_is_granted(engine, gate):
    summary = await engine.run({"budget": {"time": "500ms"}, "nodes": [gate.node("slow")]})
    assert (escalation(summary)["reason"], escalation(summary)["node"]) == ("budget", None)
    gate.open("slow")
    assert (await engine.resolve(summary, "grant", "time=10m"))["status"] == "accepted"


async def test_a_rate_limit_is_waited_out_and_an_exhausted_quota_escalates(engine):
    limited = HttpError(429, "Slow down.", {"Retry-After": "1"})
    engine.model.script(limited, HttpError(429, "No quota.", code="insufficient_quota"), repair("touch made"))
    summary = await engine.run(REPAIRABLE)
    first, second = [event for event in await engine.client.events(summary["id"]) if event["kind"] == "node.fault"]
    assert second["at"] - first["at"] >= 1
    assert "Slow down" in first["message"]
    assert (escalation(summary)["reason"], len(engine.model.requests)) == ("fault", 2)
    assert summary["spent"]["repairs"] == summary["spent"]["lost_tokens"] == 0
    assert (await engine.resolve(summary, "retry"))["status"] == "accepted"


async def test_a_bad_reply_gets_its_real_cause_back_and_nothing_of_it_runs(engine):
    good = {"id": "good", "run": "touch made"}
    cyclic = bridge(good, {"id": "x", "needs": ["y"], "run": "true"}, {"id": "y", "needs": ["x"], "run": "true"})
    dangling = bridge(good, {"id": "x", "needs": ["ghost"], "run": "true"})
    fenced = '```json\n{"reason": "r", "nodes": [{"id": "good", "run": "touch made"}]}\n```'
    engine.model.script(CutOff(), "", cyclic, dangling, fenced)
    summary = await engine.run(PINNED)
    assert (summary["revision"], len(engine.model.requests)) == (1, 3)
    assert "cut off" in engine.model.prompts[1]
    assert "was empty" in engine.model.prompts[2]
    assert "cycle" in escalation(summary)["message"]
    assert (await engine.resolve(summary, "hint", "Make the file."))["status"] == "accepted"
    assert '"ghost"' in engine.model.prompts[4]
