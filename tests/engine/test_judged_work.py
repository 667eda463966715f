"""A run is never accepted with model-written work that no strong check has seen."""

import pytest

from replan import Refused
from tests.harness import bridge, escalation, repair, states

WRITE = {"id": "write", "goal": "Say hello", "generate": "hello.txt"}
JUDGE = {"id": "judge", "needs": ["write"], "ensures": [{"file": "hello.txt", "contains": "hello"}]}
LIST = {"id": "list", "run": "echo '{\"all\": []}' > $REPLAN_OUTPUT", "outputs": {"all": "array"}}
MAYBE = {"id": "maybe", "run": "false", "optional": True, "repair": False, "outputs": {"n": "integer"}}
ASK = {"id": "ask", "approve": "Publish?", "optional": True}

UNSURE = {
    "it takes an optional node's output": [MAYBE, JUDGE | {"needs": ["write", "maybe"], "inputs": {"n": "maybe.n"}}],
    "its list is empty": [JUDGE | {"for_each": []}],
    "its list may be empty": [LIST, JUDGE | {"needs": ["write", "list"], "for_each": "list.all"}],
    "its items are optional": [JUDGE | {"for_each": [1], "optional": True}],
    "it is an effect below an optional approval": [
        ASK,
        JUDGE | {"needs": ["write", "ask"], "run": "true", "effect": "irreversible"},
    ],
}


@pytest.mark.parametrize("why", UNSURE)
async def test_a_generated_file_is_refused_if_its_only_check_might_not_run(engines, why):
    with pytest.raises(Refused, match=r'task\.yaml:\d+: node "write" has a model write a file'):
        await engines.submit({"nodes": [WRITE, *UNSURE[why]]})


@pytest.mark.parametrize(
    "others",
    [
        [WRITE, JUDGE | {"for_each": [1]}],
        [MAYBE, WRITE | {"needs": ["maybe"], "inputs": {"n": "maybe.n"}}, JUDGE | {"inputs": {"n": "maybe.n"}}],
        [LIST, WRITE | {"needs": ["list"], "for_each": "list.all", "ensures": JUDGE["ensures"]}],
    ],
    ids=["a list with an item", "both are skipped together", "each copy has the check"],
)
async def test_a_check_that_runs_whenever_the_file_is_written_is_enough(engine, others):
    engine.model.script("```\nhello\n```")
    assert (await engine.run({"nodes": others}))["status"] == "accepted"


@pytest.mark.parametrize("decision, status", [("approve", "accepted"), ("reject", "failed")])
async def test_an_operator_who_skips_the_only_check_must_read_the_work(engine, decision, status):
    engine.model.script("```\ngoodbye\n```")
    summary = await engine.run({"nodes": [WRITE, JUDGE | {"repair": False}]})
    summary = await engine.resolve(summary, "skip")
    assert (summary["status"], escalation(summary)["node"]) == ("waiting", "accept")
    [asked] = await engine.client.inbox()
    assert asked["proof"]["model_written"] == {"write": {"write": "hello.txt", "text": "goodbye\n"}}
    assert (await engine.resolve(summary, decision))["status"] == status


async def test_an_effect_that_an_operator_calls_done_has_judged_nothing(engine):
    engine.model.script("```\ngoodbye\n```")
    ship = JUDGE | {"run": "true", "effect": "irreversible", "unattended": True}
    summary = await engine.resolve(await engine.run({"nodes": [WRITE, ship]}), "done")
    assert (summary["status"], states(summary)["judge"]) == ("waiting", "verified")
    assert "No strong check has seen" in escalation(summary)["message"]


async def test_a_bridge_may_give_an_integer_where_null_would_also_do(engine):
    command = "echo '{\"n\": 1}' > $REPLAN_OUTPUT"
    engine.model.script(bridge({"id": "count", "run": command, "outputs": {"n": {"type": "integer"}}}))
    goal = {"id": "goal", "outputs": {"n": {"type": ["integer", "null"]}}}
    summary = await engine.run({"nodes": [goal], "accept": [{"run": "true"}]})
    assert (summary["status"], summary["spent"]["model_calls"]) == ("accepted", 1)


async def test_a_script_that_a_parameter_names_is_protected(engine):
    engine.model.script(repair("echo pass > verify.py"))
    task = {
        "params": {"script": {"type": "string", "default": "verify.py"}},
        "writable": ["*.py"],
        "nodes": [{"id": "a", "run": "false", "ensures": {"run": 'python3 "$PARAM_SCRIPT"'}}],
    }
    summary = await engine.run(task, {"verify.py": "raise SystemExit(1)\n"})
    assert summary["status"] == "waiting"
    assert "is run or read by a check's command" in "".join(engine.model.prompts)
