import json

import pytest
from google.protobuf.duration_pb2 import Duration
from temporalio import workflow
from temporalio.api.workflowservice.v1 import RegisterNamespaceRequest

from replan import Client, Refused
from replan.cli.commands import audit as commands
from tests.audit.superuser import bad, results, tamper
from tests.harness import bridge, escalation, eventually, repair


async def signed(client, run):
    head = (await client.audit_show(run))["signed"]
    return head and head["seq"] == len(await client.events(run)) and head["status"]


async def test_a_mended_and_steered_run_verifies_rechecks_and_explains_its_files(engine):
    client = engine.client
    engine.model.script(repair("mkdir out && cp a.txt out/a.txt"))
    waiting = await engine.run(
        """
        params: {big: {type: number, default: 1.0e+20}}
        invariants: [{file: a.txt}]
        sealed: [answer.txt]
        nodes:
          - {id: copy, run: cp a.txt out/a.txt, ensures: [{run: cmp a.txt out/a.txt}]}
          - {id: each, for_each: [1, 2], write: note.txt, text: note}
          - id: count
            needs: [copy, each]
            run: echo '{"n":1e20}' > "$REPLAN_OUTPUT"; echo more >> note.txt
            outputs: {n: {type: number}}
            ensures: [{run: cmp answer.txt out/a.txt, sealed: true}]
          - {id: extra, run: 'false', optional: true, repair: false}
          - {id: look, needs: count, ensures: [{operator: 'Is it right?'}]}
        """,
        {"a.txt": "a", "answer.txt": "a"},
    )
    run = waiting["id"]
    await client.revoke(run, "count", by="ops", why="once more")
    await client.resolve(escalation(await client.wait(run))["id"], "approve", by="ops", why="it is")
    assert (await client.wait(run))["status"] == "accepted"
    assert set(results(await client.audit_verify(run)).values()) == {"ok"}

    shown = await client.audit_show(run)
    standing = {delta["node"]: delta for delta in shown["deltas"] if delta["stands"]}
    assert [delta["stands"] for delta in shown["deltas"] if delta["node"] == "count"] == [False, True]
    assert (standing["copy"]["author"], standing["copy"]["level"]) == ("model", "visible")
    assert (standing["count"]["level"], standing["look"]["level"]) == ("sealed", "operator")
    assert (standing["look"]["decided"]["by"], standing["look"]["decided"]["why"]) == ("ops", "it is")
    assert [each["decision"] for each in shown["decisions"]] == ["revoked", "approve"]
    assert shown["submitted_by"]
    assert "answer.txt" not in json.dumps(await client.audit_show(run, sealed=False))

    writers = (await client.why(run, "./note.txt"))["writers"]
    assert [(each["change"], each["in_result"]) for each in writers[-2:]] == [("created", False), ("changed", True)]
    assert writers[-1]["node"] == "count"
    assert (await client.why(run, "a.txt"))["writers"] == []
    for path in ("none.txt", "../home", "/etc", "a\0b"):
        with pytest.raises(Refused):
            await client.why(run, path)

    again = await client.audit_recheck(run)
    found = {node["node"]: [check["result"] for check in node["checks"]] for node in again["nodes"]}
    assert again["ok"]
    assert [found[id] for id in ("copy", "count", "look", "accept")] == [
        ["passed"],
        ["passed"],
        ["not_run"],
        ["passed"],
    ]

    fork = (await client.wait(await client.fork(run)))["id"]
    assert not bad(await client.audit_verify(fork))

    weaken = """UPDATE commits SET records = replace(records, '"cmp a.txt', '"true a.txt')"""
    await tamper(client, weaken, "UPDATE commits SET records = records::jsonb #- '{definitions,count,needs}'")
    again = await client.audit_recheck(run)
    assert (again["ok"], again["nodes"], again["problems"][0][:8]) == (False, [], "A commit")


async def test_a_bridged_run_verifies(engine):
    engine.model.script(bridge(make="echo made > made.txt"))
    summary = await engine.run("accept: [{file: made.txt, contains: made}]", {"a.txt": "a"})
    assert (summary["status"], bad(await engine.client.audit_verify(summary["id"]))) == ("accepted", set())


async def test_an_override_is_no_passed_check_and_recheck_leaves_the_outside_alone(engine):
    waiting = await engine.run("""
        nodes:
          - {id: look, ensures: [{run: 'true', network: true}]}
          - {id: send, needs: look, run: 'false', effect: irreversible, unattended: true, ensures: [{run: 'false'}]}
    """)
    run = (await engine.resolve(waiting, "done"))["id"]
    (send,) = [delta for delta in (await engine.client.audit_show(run))["deltas"] if delta["node"] == "send"]
    assert (send["level"], send["checks"], send["decided"]["decision"]) == ("override", [], "done")
    again = await engine.client.audit_recheck(run)
    assert [check["result"] for node in again["nodes"] for check in node["checks"]] == ["not_run"] * 2


async def test_a_check_that_holds_no_longer_fails_the_recheck(engines, tmp_path):
    (tools := tmp_path / "tools").mkdir()
    (tools / "flag").touch()
    await engines.start(sandbox_paths=[tools])
    summary = await engines.run({"nodes": [{"id": "look", "ensures": [{"run": f"test -e {tools}/flag"}]}]})
    again = await engines.client.audit_recheck(summary["id"])
    assert (summary["status"], again["ok"], again["nodes"][0]["checks"][0]["result"]) == ("accepted", False, "failed")


async def test_no_command_can_read_the_signing_key(engines, tmp_path):
    (tools := tmp_path / "tools").mkdir()
    await engines.start()
    await engines.stop()
    key = (engines.settings.home / "signing.key").rename(tools / "key.pem")
    await engines.start(sandbox_paths=[tools], signing_key=key)
    command = f"test -e {key} && ! grep -q PRIVATE {key}"
    assert (await engines.run({"repair": False, "nodes": [{"id": "read", "run": command}]}))["status"] == "accepted"


async def test_every_rest_is_signed_and_so_is_an_end_in_temporal_itself(engine):
    client = engine.client
    run = await engine.submit("nodes: [{id: a, write: a, text: a}, {id: week, needs: a, wait: 1w}]")
    await engine.until(run, "week", "executing")
    assert await eventually(lambda: signed(client, run)) == "running"
    await client.pause(run)
    assert await eventually(lambda: signed(client, run)) == "paused"
    await (await client.temporal()).get_workflow_handle(run).terminate()
    await (await client._delivery()).revive(run)
    report = await client.audit_verify(run)
    assert (report["status"], set(results(report).values())) == ("cancelled", {"ok"})


async def test_the_head_crosses_continue_as_new_and_is_read_with_no_worker(engine, monkeypatch):
    monkeypatch.setattr(workflow.Info, "is_continue_as_new_suggested", lambda it: it.get_current_history_length() > 12)
    client = engine.client
    run = (await engine.run("nodes: [{id: a, run: 'true'}, {id: ask, needs: a, approve: 'Go?'}]"))["id"]
    handle = (await client.temporal()).get_workflow_handle(run)

    async def carried():
        found = await handle.describe()
        moved_on = found.raw_description.workflow_execution_info.first_run_id != found.run_id
        return moved_on and ((await found.memo()).get("replan.head") or {}).get("seq") == len(await client.events(run))

    await eventually(carried)
    await engine.stop()
    await tamper(client, "DELETE FROM events WHERE seq > 2", "DELETE FROM heads", "UPDATE runs SET status = 'running'")
    assert "temporal" in bad(await client.audit_verify(run))


async def test_a_head_that_temporal_does_not_hold_is_called_unchecked(engine):
    client = engine.client
    run = (await engine.run("nodes: [{id: a, write: a, text: a}]"))["id"]
    temporal = await client.temporal()
    request = RegisterNamespaceRequest(
        namespace=f"empty-{run}", workflow_execution_retention_period=Duration(seconds=86400)
    )
    await temporal.workflow_service.register_namespace(request)
    elsewhere = engine.settings.model_copy(update={"temporal_namespace": request.namespace})
    async with await Client.connect(elsewhere, worker=False) as other:
        report = await other.audit_verify(run)
    assert (report["ok"], results(report)["temporal"]) == (True, "unchecked")
    assert "retention" in report["parts"][2]["detail"]


async def test_the_commands_print_the_trail_and_exit_1_once_it_is_bad(engine, monkeypatch, capsys, tmp_path):
    for name, value in engine.settings.environment().items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr("replan.runtime.logs.configure", lambda settings: None)  # it would outlast the test
    run = (await engine.run("nodes: [{id: greet, write: a.txt, text: hi, ensures: [{file: a.txt}]}]"))["id"]
    await commands.export(run, tmp_path / "trail")
    for done in (commands.show(run), commands.why(run, "a.txt"), commands.verify(run), commands.recheck(run)):
        assert await done == 0
    printed = capsys.readouterr().out
    for words in ("static    file a.txt exists", "greet created a.txt", "(accepted) verifies.", "1 passed, 0 failed"):
        assert words in printed
    await tamper(engine.client, "DELETE FROM events WHERE seq = 2")
    assert (await commands.verify(run), await commands.recheck(run)) == (1, 1)
    assert "The first event in doubt is 2." in capsys.readouterr().out
    assert await commands.verify(str(tmp_path / "trail")) == 0
