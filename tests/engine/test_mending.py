"""Repairs, bridges and plans from a goal, and what a model's work may do."""

import asyncio
import shutil

import pytest

from tests.harness import attempts, bridge, escalation, eventually, nodes, repair, states
from tests.scripted import GIVE_UP, Held


def probe(command):
    return {"reason": "A look.", "probe": command}


async def said(engine, summary, kind, key):
    return [event[key] for event in await engine.client.events(summary["id"]) if event["kind"] == kind]


@pytest.mark.skipif(not shutil.which("cc"), reason="needs a C compiler")
async def test_a_bridge_builds_a_missing_library_and_nothing_verified_runs_again(engine, gate):
    compile_ = {"id": "crc", "run": "cc -c vendor/crc.c -o crc.o"}
    engine.model.script(bridge(compile_, {"id": "lib", "needs": ["crc"], "run": "ar rcs libcrc.a crc.o"}))
    plan = [
        {"id": "compile", "run": "cc -c main.c"},
        {"id": "link", "needs": "compile", "run": "cc main.o -L. -lcrc -o app"},
        {"id": "try", "needs": "link", "run": "./app > out", "ensures": {"file": "out", "contains": "42"}},
        gate.node("docs"),
    ]
    main = '#include <stdio.h>\nint crc(void);\nint main(void) { printf("%d", crc()); }'
    run = await engine.submit({"nodes": plan}, {"main.c": main, "vendor/crc.c": "int crc(void) { return 42; }"})
    await engine.until(run, "try", "verified")
    gate.open("docs")
    summary = await engine.client.wait(run)
    assert (summary["status"], summary["revision"], summary["model_written"]) == ("accepted", 2, ["crc", "lib"])
    assert attempts(summary) == {"compile": 1, "crc": 1, "lib": 1, "link": 2, "try": 1, "docs": 1, "accept": 0}
    assert summary["revisions"][0]["changed"] == {"link": "now needs lib"}
    assert (summary["spent"]["replans"], len(summary["quarantine"])) == (1, 1)
    assert "-lcrc" in engine.model.prompts[0]
    assert "vendor/crc.c" in engine.model.prompts[0]


async def test_the_first_plan_for_a_goal_is_free_and_a_failed_accept_is_not(engine):
    engine.model.script(bridge(first="echo wrong > out"), bridge(second="sort in > out"))
    summary = await engine.run("accept: {run: sort in | cmp - out}", {"in": "b\na\n"})
    assert (summary["status"], summary["spent"]["replans"], summary["revision"]) == ("accepted", 1, 3)
    engine.model.script(bridge(goal="echo x > a"), bridge(rest="cp a b"))
    summary = await engine.run("{nodes: [{id: sub, ensures: {file: a, contains: x}}], accept: {run: cmp a b}}")
    assert (summary["status"], summary["spent"]["replans"]) == ("accepted", 1)
    assert summary["model_written"] == ["goal", "rest"]


async def test_a_pinned_node_is_neither_rewritten_nor_replaced(engine):
    engine.model.script(repair("true"), bridge(nothing="true", replaces=["tests"]))
    summary = await engine.run("nodes: [{id: tests, run: 'false', ensures: {run: 'true'}}]")
    assert (escalation(summary)["reason"], summary["revision"], attempts(summary)["tests"]) == ("gave_up", 1, 1)
    assert "pinned" in escalation(summary)["message"]
    assert "must stay" in engine.model.prompts[2]


async def test_a_models_action_is_judged_by_the_files_that_it_leaves(engine):
    done = "echo ok > out"
    cheats = ["echo true > check.sh", "echo x >> data", "rm tests/a.py", "touch conftest.py", "ln -s key leak"]
    engine.model.script(*(repair(f"{done}; {cheat}") for cheat in cheats), repair(f"{done}; echo new > src/a"))
    files = {"check.sh": "grep -q ok out", "data": "", "tests/a.py": "", "src/a": "", "key": ""}
    summary = await engine.run(
        """
        writable: [src/, tests/]
        private: key
        budget: {repairs: 6}
        nodes: [{id: make, run: 'false', ensures: {run: bash check.sh}}]
        """,
        files,
    )
    assert await engine.files(summary) == files | {"src/a": "new\n", "out": "ok\n"}
    refusals = [failure["summary"] for failure in await said(engine, summary, "node.failed", "failure")][1:]
    names = ["check.sh", "data", "tests/a.py", "conftest.py", "leak"]
    assert all(f'"{name}"' in why for name, why in zip(names, refusals, strict=True))


async def test_with_no_writable_a_model_may_change_existing_files_only_in_a_task_with_no_nodes(engine):
    engine.model.script(repair("echo new > data"))
    summary = await engine.run("nodes: [{id: a, run: 'false', ensures: {run: grep new data}}]", {"data": "old"})
    assert summary["status"] == "waiting"
    assert "not writable" in escalation(summary)["message"]
    engine.model.script(bridge(edit="echo new > data"))
    assert (await engine.run("accept: {run: grep new data}", {"data": "old"}))["status"] == "accepted"


async def test_private_files_reach_no_prompt_probe_or_action_of_a_model(engine):
    peek = "grep -r . . || true"
    spy = {"id": "spy", "run": f"{peek}; echo ok > out", "ensures": [{"run": f"{peek}; false"}]}
    engine.model.script(probe(peek), repair(f"echo $((6*7))th; {peek}"), GIVE_UP, bridge(spy))
    summary = await engine.run(
        """
        private: [vault/]
        nodes: [{id: use, run: cat vault/*; false, ensures: {run: cat vault/*; grep ok out}}]
        """,
        {"vault/hidden-name": "hidden-content", "open": "open-content"},
    )
    assert summary["status"] == "waiting"
    prompts = "".join(engine.model.prompts)
    assert "open-content" in prompts
    assert "42th" in engine.model.prompts[2]
    assert "hidden-" not in prompts
    assert "hidden-content" in (await engine.client.logs(summary["id"], "use"))[0]["text"]


async def test_a_model_sees_what_both_the_action_and_the_check_printed(engine):
    await engine.run("nodes: [{id: a, run: echo $((6*7))th, ensures: {run: echo $((7*7))th; false}}]")
    assert "42th" in engine.model.prompts[0]
    assert "49th" in engine.model.prompts[0]


async def test_a_probe_changes_nothing_and_has_a_budget(engine):
    engine.model.script(probe("touch litter; rev in"), probe("ls"), repair("cp in out"))
    summary = await engine.run(
        "{budget: {probes: 1}, nodes: [{id: a, run: 'false', ensures: {run: cmp in out}}]}", {"in": "stressed\n"}
    )
    assert (set(await engine.files(summary)), summary["spent"]["probes"]) == ({"in", "out"}, 1)
    assert "desserts" in engine.model.prompts[1]
    assert "No probes are left" in engine.model.prompts[2]


async def test_giving_up_on_a_repair_moves_to_a_bridge_and_then_to_an_operator_with_proof(engine):
    summary = await engine.run("""
        nodes: [{id: a, write: a, text: ''}, {id: b, needs: a, run: exit 7, ensures: {file: b, contains: x}}]
    """)
    [item] = await engine.client.inbox()
    assert (item["reason"], item["run"], summary["spent"]["model_calls"]) == ("gave_up", summary["id"], 2)
    assert [link["node"] for link in item["proof"]["verified"]] == ["a"]
    assert item["proof"]["tried"][0]["action"] == {"run": "exit 7"}
    assert summary["spent"]["repairs"] == summary["spent"]["replans"] == 0


async def test_with_no_model_a_failure_says_so(engines):
    await engines.start(model="none", model_url=None)
    summary = await engines.run("nodes: [{id: a, run: 'false', repair: true}]")
    assert "REPLAN_MODEL=none" in escalation(summary)["message"]


async def test_two_failures_share_a_descendant_and_a_stale_splice_costs_nothing(engine):
    left = Held(bridge(fix="touch l", replaces=["old"]))
    right = Held(bridge(other="touch r", replaces=["old"]))
    replies = {"left": [left], "right": [right, bridge(other="touch r")]}
    engine.model.answer = lambda prompt: replies["left" if "Failed step left" in prompt else "right"].pop(0)
    run = await engine.submit("""
        budget: {replans: 2}
        nodes:
          - {id: left, run: cat l}
          - {id: right, run: cat r}
          - {id: old, needs: [left, right], run: touch old, replaceable: true}
          - {id: join, needs: old, run: cat l r}
        accept: {run: cat l r}
    """)
    for held in (left, right):
        assert await asyncio.to_thread(held.arrived.wait, 60)
    assert states(await engine.client.show(run))["join"] == "invalidated"
    left.release.set()
    await engine.until(run, "left", "verified")
    assert states(await engine.client.show(run))["join"] == "invalidated"
    right.release.set()
    summary = await engine.client.wait(run)
    assert (summary["status"], summary["spent"]["replans"], attempts(summary)["join"]) == ("accepted", 2, 1)
    assert await said(engine, summary, "reply.refused", "stale") == [True]
    assert set(await engine.files(summary)) == {"l", "r"}


async def test_inputs_from_two_parents_arrive_after_one_is_replaced(engine):
    engine.model.script(GIVE_UP, bridge(new="""echo '{"n": 2}' > "$REPLAN_OUTPUT" """, replaces=["b"]))
    summary = await engine.run("""
        nodes:
          - {id: a, run: 'echo "{\\"n\\": 1}" > "$REPLAN_OUTPUT"', outputs: {n: integer}}
          - {id: b, run: 'false', outputs: {n: integer}, replaceable: true, repair: true}
          - id: both
            needs: [a, b]
            inputs: {a: a.n, b: b.n}
            run: echo $INPUT_A $INPUT_B > out
            ensures: {file: out, contains: 1 2}
    """)
    assert (summary["status"], "b" in nodes(summary)) == ("accepted", False)


@pytest.mark.parametrize("allowed", [True, False])
async def test_a_bridge_installs_into_the_prefix_only_where_the_network_is_allowed(engine, gate, allowed):
    gate.body = "#!/bin/sh\necho installed"
    gate.open("get")
    tool = '"$REPLAN_PREFIX/bin/frobnicate"'
    engine.model.script(bridge(get=f'mkdir -p "$REPLAN_PREFIX/bin"; ({gate.wait("get")}) > {tool}; chmod +x {tool}'))
    plan = [{"id": "use", "run": "frobnicate > out"}]
    accept = {"file": "out", "contains": "installed"}
    summary = await engine.run({"allow": {"network": allowed}, "nodes": plan, "accept": accept})
    assert (summary["status"], gate.arrivals) == (("accepted", ["get"]) if allowed else ("waiting", []))
    assert await engine.files(summary, partial=True) == ({"out": "installed\n"} if allowed else {})


async def test_the_verified_part_has_a_bridge_only_once_its_node_has_passed(engine, gate):
    engine.model.script(bridge(fix="touch fix"))
    plan = [
        {"id": "a", "write": "a", "text": ""},
        gate.node("b", needs="a", run=f"cat fix; {gate.wait('b')}"),
        {"id": "c", "needs": "b", "run": "touch c; false", "repair": False},
    ]
    run = await engine.submit({"nodes": plan, "accept": {"run": "true"}})
    await gate.reached("b")
    assert set(await engine.files({"id": run}, partial=True)) == {"a"}
    gate.open("b")
    await eventually(engine.client.inbox)
    assert set(await engine.files({"id": run}, partial=True)) == {"a", "fix"}
    assert b"b/fix" in await engine.client.diff(run, partial=True)


@pytest.mark.parametrize("private", [[], ["vault"]])
async def test_the_log_says_which_output_is_not_as_declared_and_a_prompt_only_if_nothing_is_private(engine, private):
    engine.model.script(GIVE_UP)
    count = {"id": "count", "run": "echo counting; cat vault > $REPLAN_OUTPUT", "outputs": {"rows": "integer"}}
    task = {"private": private, "nodes": [count], "repair": True, "budget": {"replans": 0}}
    summary = await engine.run(task, {"vault": '{"rows": "hidden-content"}'})
    why = """the output "rows" does not fit its schema: 'hidden-content' is not of type 'integer'."""
    assert (await engine.client.logs(summary["id"], "count"))[0]["text"] == f"counting\n{why}\n"
    [prompt] = engine.model.prompts
    assert "not as declared" in prompt
    assert "hidden-content" not in prompt if private else why in prompt
