import pytest

from replan import Refused
from tests.harness import attempts, escalation, nodes, states


async def test_outputs_params_and_files_reach_the_nodes_below(engine):
    summary = await engine.run(
        """
        params: {unit: {type: string, default: cents}}
        invariants: [{file: orders.csv}]
        nodes:
          - {id: clean, run: grep -v none orders.csv > clean.csv}
          - id: total
            needs: clean
            requires: [{file: clean.csv}]
            run: echo "{\\"sum\\":$(paste -sd+ clean.csv | xargs -I{} bash -c 'echo $(({}))')}" > "$REPLAN_OUTPUT"
            outputs: {sum: {type: integer}}
          - {id: title, write: title.txt, text: Revenue}
          - id: report
            needs: [total, title]
            inputs: {sum: total.sum}
            run: echo "$(cat title.txt) $INPUT_SUM $PARAM_UNIT" > report.txt
        accept: [{file: report.txt, contains: Revenue 5}]
        """,
        {"orders.csv": "2\nnone\n3\n"},
    )
    assert summary["status"] == "accepted"
    assert nodes(summary)["total"]["outputs"] == {"sum": 5}
    assert attempts(summary) == {"clean": 1, "total": 1, "title": 1, "report": 1, "accept": 0}
    assert (await engine.files(summary))["report.txt"] == "Revenue 5 cents\n"
    assert [path.name for path in engine.workspace.iterdir()] == ["orders.csv"]
    assert engine.model.requests == []


async def test_a_failure_holds_only_its_own_branch(engine):
    summary = await engine.run("""
        repair: false
        nodes:
          - {id: bad, run: echo broken >&2; exit 3}
          - {id: below, needs: bad, run: 'true'}
          - {id: other, run: echo ok > ok.txt}
    """)
    assert summary["status"] == "waiting"
    assert states(summary) == {"bad": "failed", "below": "invalidated", "other": "verified", "accept": "invalidated"}
    assert escalation(summary)["reason"] == "not_repairable"
    assert "status 3" in escalation(summary)["message"]
    assert (await engine.client.logs(summary["id"], "bad"))[0]["text"] == "broken\n"
    with pytest.raises(Refused, match="not accepted"):
        await engine.client.diff(summary["id"])
    assert await engine.files(summary, partial=True) == {"ok.txt": "ok\n"}


async def test_a_repair_that_passes_the_authors_check_is_accepted(engine):
    engine.model.script(
        {"reason": "no folder", "action": {"run": "mkdir -p out"}},
        {"reason": "copy too", "action": {"run": "mkdir -p out && cp a.txt out/a.txt"}},
    )
    summary = await engine.run(
        "nodes: [{id: copy, run: cp a.txt out/a.txt, ensures: [{run: cmp a.txt out/a.txt}]}]", {"a.txt": "a"}
    )
    assert summary["status"] == "accepted"
    assert (summary["revision"], summary["spent"]["repairs"], attempts(summary)["copy"]) == (1, 2, 3)
    assert summary["model_written"] == ["copy"]
    assert summary["spent"]["input_tokens"] + summary["spent"]["output_tokens"] == engine.model.tokens
    assert "No such file" in engine.model.prompts[0]


async def test_an_action_that_an_operator_gives_to_accept_is_held_to_the_invariants(engine):
    task = "{repair: false, invariants: {file: a}, nodes: [{id: nothing, run: 'true'}], accept: {file: b}}"
    summary = await engine.resolve(await engine.run(task, {"a": ""}), "action", {"run": "mv a b"})
    assert summary["status"] == "waiting"
    assert (await engine.resolve(summary, "action", {"run": "cp a b"}))["status"] == "accepted"
