"""Repairs and bridges that are searched for: each is tried on throwaway layers, and only the winner is charged."""

from tests.harness import attempts, bridge, escalation, repair
from tests.searching.helpers import CHECKS, FILES, fates, in_turn, search, source


def writing(body):
    return f"printf '{source(body)}' > work.py"


async def test_only_the_winning_repair_is_charged(engine):
    engine.model.script(
        repair("exit  1"),
        repair("echo true > visible.sh"),
        repair(writing("x")),
        repair(f"  {writing('x')}"),
        repair(writing("4")),
        repair(writing("x * 2")),
    )
    node = {"id": "work", "run": "exit 1", "ensures": CHECKS, "search": in_turn(6)}
    summary = await engine.run({"nodes": [node], "sealed": ["hidden/"]}, FILES)
    assert fates(summary) == ["guard", "permission", "visible", "duplicate", "sealed", "certified"]
    assert (summary["status"], attempts(summary)["work"]) == ("accepted", 2)
    assert [summary["spent"][name] for name in ("repairs", "replans", "sealed_runs")] == [1, 0, 2]
    assert not any("sealed-words" in prompt for prompt in engine.model.prompts)


async def test_a_plan_is_tried_with_its_outputs_before_it_is_spliced_in(engine):
    def plan(number):
        count = {"id": "count", "run": f"echo '{{\"n\": {number}}}' > $REPLAN_OUTPUT", "outputs": {"n": "integer"}}
        note = {"id": "note", "needs": ["count"], "inputs": {"n": "count.n"}, "run": "echo $INPUT_N > n.txt"}
        return bridge(count, note)

    engine.model.script(bridge({"id": "a", "needs": ["a"], "run": "true"}), plan(2), plan(3))
    node = {"id": "work", "outputs": {"n": "integer"}, "ensures": {"run": "grep 3 n.txt"}, "search": in_turn(3)}
    summary = await engine.run({"nodes": [node]})
    assert (search(summary)["want"], fates(summary)) == ("bridge", ["guard", "visible", "certified"])
    assert (summary["status"], summary["revision"]) == ("accepted", 2)


async def test_trying_bridges_never_runs_the_outside_effect_that_they_lead_to(engine):
    engine.model.script(bridge(make="touch other"), bridge(make="echo ready > key"))
    node = {"id": "work", "run": "true", "effect": "irreversible", "search": in_turn(2)}
    summary = await engine.run({"nodes": [node | {"requires": {"file": "key", "contains": "ready"}}]})
    assert (fates(summary), summary["spent"]["replans"]) == (["visible", "certified"], 1)
    assert summary["spent"]["sandbox_runs"] == 2  # the two bridges' commands, and not the node's
    assert (escalation(summary)["reason"], summary["effects"]) == ("approval", [])


async def test_searches_that_find_nothing_go_from_tier_to_tier(engine):
    node = {"id": "work", "run": "exit 1", "ensures": {"file": "a", "contains": "b"}, "search": in_turn(2)}
    summary = await engine.run({"nodes": [node]})
    assert (escalation(summary)["reason"], len(engine.model.requests)) == ("gave_up", 4)
    assert len({each["search"] for each in await engine.client.candidates(summary["id"], "work")}) == 2
    assert (summary["spent"]["repairs"], summary["spent"]["replans"]) == (0, 0)
