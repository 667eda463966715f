import json
import sys
from pathlib import Path

import pytest

from benchmarks.rig import chain, until
from tests.durability.helpers import TOOLS, call, kinds, status
from tests.harness import attempts, escalation, nodes, states

VETO = {"id": "veto", "approve": "Keep it?"}


@pytest.fixture
async def engine(engines):
    await engines.start(tools=TOOLS)
    return engines


def order(counter, suffix):
    return sorted((name for name in counter.times if name.endswith(suffix)), key=counter.times.get)


async def test_a_tool_that_blocks_past_the_heartbeat_timeout_runs_once_in_one_activity(engine, counter):
    node = {"id": "slow", **call("block", counter, seconds=4), "ensures": call("counted", counter, name="blocked")}
    summary = await engine.run(chain(node))
    assert (summary["status"], counter["blocked"]) == ("accepted", 1)
    history = await (await engine.client.temporal()).get_workflow_handle(summary["id"]).fetch_history()
    assert max(event.activity_task_started_event_attributes.attempt for event in history.events) == 1


async def test_an_mcp_tool_is_irreversible_and_its_failure_asks_no_model(engines, tmp_path):
    server = {"command": sys.executable, "args": [str(Path(__file__).parents[1] / "tools" / "mcp_server.py")]}
    (tmp_path / "mcp.json").write_text(json.dumps({"mcpServers": {"test": server}}))
    await engines.start(mcp=tmp_path / "mcp.json")
    greet = {"id": "greet", "tool": "test.greet", "with": {"name": "you"}, "outputs": {"text": "string"}}
    summary = await engines.run(chain(greet, {"id": "fail", "tool": "test.fail"}))
    assert nodes(summary)["greet"]["outputs"] == {"text": "hello you"}
    assert [(each["effect"], each["status"]) for each in summary["effects"]] == [
        ("irreversible", "done"),
        ("irreversible", "failed"),
    ]
    assert (escalation(summary)["reason"], engines.model.requests) == ("effect_failed", [])


async def test_a_failed_effect_runs_again_only_on_an_operators_word_and_with_the_same_key(engine, counter):
    send = counter.node("send", "$REPLAN_IDEMPOTENCY_KEY", "exit 1", effect="irreversible")
    summary = await engine.run(chain(send))
    (key,) = counter.times
    assert (escalation(summary)["reason"], counter[key], engine.model.requests) == ("effect_failed", 1, [])
    summary = await engine.resolve(summary, "retry")
    assert (list(counter.times), counter[key]) == ([key], 2)
    assert (await engine.resolve(summary, "done"))["status"] == "accepted"
    assert counter[key] == 2


@pytest.mark.parametrize(("decision", "times"), [("done", 1), ("not-done", 2)])
async def test_an_effect_whose_answer_was_lost_is_asked_about(engine, counter, decision, times):
    summary = await engine.run(chain({"id": "send", **call("cut_off", counter, name="sent"), "timeout": 1}))
    assert (escalation(summary)["reason"], counter["sent"]) == ("outcome_unknown", 1)
    assert (await engine.resolve(summary, decision))["status"] == "accepted"
    assert counter["sent"] == times
    assert decision == "done" or counter.times["sent"][1] - counter.times["sent"][0] > 1  # the first was surely over


async def test_a_lost_answer_needs_no_operator_if_a_check_turned_true_or_it_is_idempotent(engine, counter):
    def send(name, **keys):
        return {"id": name, **call("cut_off", counter, name=name), **keys}

    summary = await engine.run(
        chain(
            send("checked", ensures=call("counted", counter, name="checked")),
            send("safe", idempotent=True),
            send("blind", ensures=call("counted", counter, name="checked")),  # true beforehand, so it shows nothing
        )
    )
    assert (escalation(summary)["node"], escalation(summary)["reason"]) == ("blind", "outcome_unknown")
    assert (counter["checked"], counter["safe"], counter["blind"]) == (1, 2, 1)
    assert len([name for name in counter.times if name.startswith("safe key")]) == 1


async def test_an_effect_that_was_never_sent_is_tried_again_with_no_second_approval(engine, counter):
    send = {"id": "send", **call("unreachable_at_first", counter), "requires": {"operator": "Send it?"}}
    summary = await engine.resolve(await engine.run(chain(send)), "approve")
    assert (summary["status"], len(summary["escalations"])) == ("accepted", 1)
    assert (counter["tried"], counter["sent"]) == (3, 1)


async def test_an_effect_whose_sandbox_never_started_is_a_fault_and_does_not_stand(engines, counter, bwrap, tmp_path):
    wrapper, broken = tmp_path / "bwrap", tmp_path / "broken"
    wrapper.write_text(f'#!/bin/sh\n[ -e {broken} ] && exit 1\nexec {bwrap} "$@"\n')
    wrapper.chmod(0o755)
    engines._bwrap = wrapper
    await engines.start()
    broken.touch()
    run = await engines.submit(chain(counter.node("send", "sent", effect="irreversible")))
    while "node.fault" not in await kinds(engines, run):
        pass
    broken.unlink()
    summary = await engines.client.wait(run)
    assert (summary["status"], summary["escalations"], counter["sent"]) == ("accepted", [], 1)


@pytest.mark.parametrize(("curable", "verdict"), [(True, True), (False, True), (True, False)])
async def test_a_fault_in_a_check_after_an_effect_keeps_its_files_and_outputs(engine, counter, curable, verdict):
    then = """echo 7 > receipt.txt; echo '{"id": 7}' > "$REPLAN_OUTPUT" """
    check = call("flaky", counter, curable=curable, verdict=verdict)
    send = counter.node("send", "sent", then, effect="irreversible", outputs={"id": "integer"}, ensures=check)
    summary = await engine.run(chain(send, {"id": "use", "run": "grep 7 receipt.txt"}))
    if not (curable and verdict):
        assert escalation(summary)["reason"] == ("effect_failed" if curable else "fault")
        summary = await engine.resolve(summary, "done" if curable else "retry")
    assert (summary["status"], nodes(summary)["send"]["outputs"], counter["sent"]) == ("accepted", {"id": 7}, 1)


async def test_a_failed_run_undoes_in_reverse_and_an_undo_sees_its_nodes_files(engine, counter):
    first = counter.undoable("a", "a", "echo a > receipt", undo={"run": counter.add("$(cat receipt)/undo")})
    mail, failing = counter.node("mail", "mail", effect="irreversible"), counter.undoable("c", "c", "exit 1")
    task = chain(first, counter.undoable("b", "b"), mail, failing, on_failure="undo", on_escalation="fail")
    summary = await engine.run(task)
    assert (summary["status"], order(counter, "/undo")) == ("failed", ["c/undo", "b/undo", "a/undo"])
    assert {len(times) for times in counter.times.values()} == {1}
    assert [effect["node"] for effect in summary["effects"]] == ["mail"]


async def test_a_revoke_undoes_what_is_below_and_runs_it_again_with_a_new_key(engine, counter):
    book = {"id": "book", **call("book", counter, ticket=5)}
    summary = await engine.run(chain({"id": "top", "run": "true"}, book, counter.undoable("b", "b"), dict(VETO)))
    await engine.client.revoke(summary["id"], "top")
    assert (await engine.resolve(await engine.client.wait(summary["id"]), "approve"))["status"] == "accepted"
    assert counter.times["b/undo"] < counter.times["released 5"] < counter.times["booked 5"][1:]
    assert (counter["b"], len([name for name in counter.times if name.startswith("key")])) == (2, 2)


@pytest.mark.parametrize(("decision", "standing"), [("done", []), ("skip", ["b"])])
async def test_nothing_is_undone_beneath_an_undo_that_failed(engine, counter, decision, standing):
    stuck = counter.undoable("b", "b", undo={"run": f"{counter.add('b/undo')}; exit 1"})
    summary = await engine.resolve(await engine.run(chain(counter.undoable("a", "a"), stuck, dict(VETO))), "undo")
    summary = await engine.resolve(summary, "retry")
    assert (escalation(summary)["reason"], counter["b/undo"], counter["a/undo"]) == ("undo_failed", 2, 0)
    summary = await engine.resolve(summary, decision)
    assert (summary["status"], counter["a/undo"]) == ("failed", 1)
    assert [effect["node"] for effect in summary["effects"]] == standing


async def test_a_cancel_stops_an_effect_in_flight_and_then_undoes_it(engine, counter):
    run = await engine.submit(chain(counter.undoable("a", "a", "sleep 600"), on_failure="undo"))
    await until(lambda: counter["a"])
    await engine.client.cancel(run)
    assert (await status(engine, run, "cancelled"))["effects"] == []
    assert (counter["a"], counter["a/undo"]) == (1, 1)


async def test_an_effect_below_a_models_work_waits_for_approval_unless_it_is_unattended(engine, counter):
    engine.model.script({"reason": "Write it.", "action": {"run": "echo good > out.txt"}})
    summary = await engine.run(
        chain(
            {"id": "make", "run": "false", "ensures": {"file": "out.txt", "contains": "good"}},
            counter.node("log", "log", effect="irreversible", unattended=True),
            counter.node("ship", "ship", effect="irreversible", requires=counter.has("log")),
        )
    )
    assert (escalation(summary)["reason"], counter["log"], counter["ship"]) == ("approval", 1, 0)
    del counter.times["log"]  # what it requires stops being true while it waits
    summary = await engine.resolve(summary, "approve")
    assert (states(summary)["ship"], attempts(summary)["ship"], counter["ship"]) == ("failed", 0, 0)
