"""Plans that need no mending, or cannot have any."""

import json

from tests.harness import attempts, escalation, nodes, states


def failures(summary):
    return {node["id"]: node["failure"] for node in summary["nodes"] if "failure" in node}


async def test_a_node_starts_when_its_own_parents_are_done_and_sees_no_other_branch(engine, gate):
    chain = [{"id": "a", "run": "touch a"}, {"id": "b", "needs": "a", "run": "touch b"}]
    slow = gate.node("slow", run=f"{gate.wait('slow')}; ls > slow")
    join = {"id": "join", "needs": ["slow", "b"], "run": "ls > all"}
    run = await engine.submit({"nodes": [slow, *chain, join]})
    await engine.until(run, "b", "verified")
    await engine.until(run, "slow", "executing")
    gate.open("slow")
    files = await engine.files(await engine.client.wait(run))
    assert (files["slow"].split(), files["all"].split()) == (["slow"], ["a", "all", "b", "slow"])


async def test_a_chain_of_quick_nodes_shares_a_lane(engine):
    chain = [{"id": f"n{i}", "needs": [f"n{i - 1}"] * bool(i), "write": "last", "text": str(i)} for i in range(60)]
    summary = await engine.run({"nodes": chain})
    assert await engine.files(summary) == {"last": "59"}
    history = await (await engine.client.temporal()).get_workflow_handle(summary["id"]).fetch_history()
    assert sum(event.HasField("activity_task_scheduled_event_attributes") for event in history.events) < 10


async def test_concurrency_is_the_most_nodes_at_once(engine, gate):
    run = await engine.submit({"concurrency": 2, "nodes": [gate.node(id) for id in "abcd"]})
    await gate.reached("a", "b")
    assert list(states(await engine.client.show(run)).values())[:4] == ["executing", "executing", "ready", "ready"]
    gate.open(*"abcd")
    assert (await engine.client.wait(run))["status"] == "accepted"
    running = 0
    for event in await engine.client.events(run):
        running += {"node.started": 1, "node.verified": -1}.get(event["kind"], 0)
        assert running <= 2


async def test_unordered_nodes_conflict_unless_they_leave_the_same_content(engine):
    summary = await engine.run(
        """
        repair: false
        nodes:
          - {id: one, run: echo 1 > clash; echo same > same}
          - {id: two, write: clash, text: '2'}
          - {id: twin, run: echo same > same}
          - {id: add, run: touch old/new}
          - {id: remove, run: rm -r old}
        """,
        {"old/file": ""},
    )
    clash, folder = sorted(failures(summary).values(), key=lambda text: "clash" not in text)
    assert all(word in clash for word in ('"one"', '"two"', "clash"))
    assert all(word in folder for word in ('"add"', '"remove"', "old"))
    assert states(summary)["twin"] == "verified"


async def test_each_option_of_a_file_check_passes_and_fails(engine):
    empty = "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855"
    pairs = [
        ({"file": "a.json"}, {"file": "nowhere"}),
        ({"file": "nowhere", "absent": True}, {"file": "a.json", "absent": True}),
        ({"file": "a.json", "min_bytes": 3}, {"file": "a.json", "min_bytes": 4}),
        ({"file": "a.json", "contains": "1]"}, {"file": "a.json", "contains": "2"}),
        ({"file": "empty", "sha256": empty}, {"file": "a.json", "sha256": empty}),
        ({"file": "a.json", "schema": "array"}, {"file": "a.json", "schema": "object"}),
        ({"file": "in/file", "contains": "x"}, {"file": "in", "contains": "x"}),
        ({"file": "link", "contains": "1"}, {"file": "dangling"}),
    ]
    plan = [{"id": "links", "run": "ln -s a.json link; ln -s gone dangling"}] + [
        {"id": f"{fate}{index}", "needs": "links", "ensures": check}
        for index, pair in enumerate(pairs)
        for fate, check in zip(("verified", "failed"), pair, strict=True)
    ]
    summary = await engine.run({"repair": False, "nodes": plan}, {"a.json": "[1]", "empty": "", "in/file": "x"})
    assert [states(summary)[node["id"]] for node in plan[1:]] == ["verified", "failed"] * len(pairs)


async def test_exit_checks_decide_and_warnings_and_checks_leave_nothing(engine):
    summary = await engine.run("""
        repair: false
        nodes:
          - {id: fine, run: echo careful >&2; touch kept; exit 1, ensures: [{exit: [0, 1]}, {run: touch litter}]}
          - {id: wrong, run: touch dropped, ensures: {exit: 2}}
          - {id: slow, run: sleep 60, timeout: 100ms}
          - {id: gated, run: touch never, requires: {file: missing}}
          - {id: mistyped, run: 'echo "{\\"n\\": true}" > "$REPLAN_OUTPUT"', outputs: {n: integer}}
          - {id: judged, run: echo from the action, ensures: {run: echo from the check; false}}
    """)
    assert set(failures(summary)) == {"wrong", "slow", "gated", "mistyped", "judged"}
    assert (nodes(summary)["fine"]["warnings"], attempts(summary)["gated"]) == ("careful\n", 0)
    assert await engine.files(summary, partial=True) == {"kept": ""}
    logs = await engine.client.logs(summary["id"], "judged")
    assert [log["text"] for log in logs] == ["from the action\n", "from the check\n"]


async def test_a_false_invariant_halts_the_run_before_any_token_is_spent(engine):
    plan = """
        invariants: {file: keep}
        nodes:
          - {id: wreck, run: rm -f keep}
          - {id: next, needs: wreck, run: '%s', repair: true}
    """
    for command, files, node in [("true", None, "invariants"), ("false", {"keep": ""}, "next"), ("true", {}, "accept")]:
        summary = await engine.run(plan % command, files)
        assert (escalation(summary)["reason"], escalation(summary)["node"]) == ("invariant", node)
        assert attempts(summary)["wreck"] == (node != "invariants")
    assert engine.model.requests == []


async def test_a_run_whose_checks_already_hold_says_that_nothing_was_done(engine):
    summary = await engine.run("accept: {file: a, contains: x}", {"a": "x"})
    assert (summary["status"], engine.model.requests) == ("accepted", [])
    assert "Nothing was done" in summary["reason"]
    assert await engine.client.diff(summary["id"]) == b""


async def test_retries_run_the_same_action_again_and_no_more_often(engine, gate):
    gate.open("never")
    flaky = gate.node("flaky", run=f'test "$({gate.wait("flaky")})" = passed', retries=2, timeout=60)
    never = gate.node("never", run=f"{gate.wait('never')}; false", retries=1)
    gate.body = "not yet"
    gate.open("flaky")
    run = await engine.submit({"repair": False, "nodes": [flaky, never]})
    await gate.reached("flaky")
    gate.body = "passed"
    summary = await engine.client.wait(run)
    assert (states(summary)["flaky"], states(summary)["never"]) == ("verified", "failed")
    assert (gate.arrivals.count("flaky"), gate.arrivals.count("never")) == (2, 2)


async def test_for_each_gathers_outputs_in_order_and_takes_an_empty_list(engine):
    summary = await engine.run("""
        nodes:
          - id: list
            run: echo '{"some":["a b", "$(false)"], "none":[]}' > "$REPLAN_OUTPUT"
            outputs: {some: array, none: array}
          - &each
            id: some
            needs: list
            for_each: list.some
            run: touch "$INPUT_ITEM"; echo "{\\"n\\":${#INPUT_ITEM}}" > "$REPLAN_OUTPUT"
            outputs: {n: integer}
            ensures: {file: '{item}'}
          - {<<: *each, id: none, for_each: list.none}
    """)
    assert [nodes(summary)[id]["outputs"] for id in ("some", "none")] == [{"n": [3, 8]}, {"n": []}]
    assert (set(await engine.files(summary)), summary["churn"]) == ({"a b", "$(false)"}, 0)


async def test_an_optional_node_is_skipped_with_those_that_take_its_outputs(engine):
    summary = await engine.run("""
        nodes:
          - {id: first, write: first, text: ''}
          - {id: extra, needs: first, optional: true, run: touch extra; false, outputs: {n: integer}}
          - {id: takes, needs: extra, inputs: {n: extra.n}, run: touch takes}
          - {id: after, needs: extra, run: cp first after}
    """)
    assert (summary["status"], summary["skipped"]) == ("accepted", ["extra", "takes"])
    assert set(await engine.files(summary)) == {"first", "after"}


async def test_large_output_nul_and_invalid_utf8_end_well_and_stay_out_of_the_history(engine):
    flood = "head -c 5000000 /dev/zero | tr '\\0' x"
    odd = "printf 'a\\0b\\xff\\xed\\xa0\\x80'"
    plan = [
        {"id": "loud", "run": f"{flood}; {flood} >&2"},
        {"id": "odd", "run": f"{odd}; {odd} >&2; touch $'name\\xff'"},
        {"id": "bad", "needs": "odd", "run": f"{flood} >&2; {odd} >&2; false"},
        {"id": "nul", "run": """printf %s '{"s": "\\u0000\\ud800"}' > "$REPLAN_OUTPUT" """, "outputs": {"s": "string"}},
    ]
    engine.model.answer = lambda prompt: json.dumps({"reason": "\0\ud800", "give_up": True})
    summary = await engine.run({"nodes": plan, "accept": {"run": "true"}})
    assert set(failures(summary)) == {"bad", "nul"}
    assert {each["reason"] for each in summary["escalations"]} == {"gave_up"}
    assert len((await engine.client.logs(summary["id"], "loud"))[0]["text"]) == 10_000_000
    assert (await engine.client.logs(summary["id"], "odd"))[0]["text"].startswith("a\0b\\xff")
    assert set(await engine.files(summary, partial=True)) == {"name\udcff"}
    assert max(map(len, engine.model.prompts)) < 6000
    history = await (await engine.client.temporal()).get_workflow_handle(summary["id"]).fetch_history()
    assert sum(event.ByteSize() for event in history.events) < 100_000
