"""Commands from a shell with other settings, while the runs of the first shell are live."""

import json
import signal
import sys
from functools import partial
from pathlib import Path

import pytest

from benchmarks.outside import Counter
from replan.stack.service import wait_until
from tests.cli.conftest import Shell

SECRET = "a-secret-of-the-first-shell"
QUICK = {"id": "quick", "run": "true"}
TOOL = "from replan import tool\n\n@tool(effect='none')\ndef {}() -> None: ...\n"


@pytest.fixture(scope="module")
def replan(tmp_path_factory):
    shell = Shell(tmp_path_factory.mktemp("shells") / "home", REPLAN_DRAIN_SECONDS="0.1")
    yield shell
    shell("down")


@pytest.fixture
def counter():
    with Counter() as counter:
        yield counter
        counter.times["go"].append(0)


def begin_effect(replan, task_file, counter, id):
    """Start a run whose effect goes on until the test says "go"."""
    node = counter.node("send", "began", f"{counter.wait_for('go')}; {counter.add('ended')}", effect="irreversible")
    replan("run", task_file(node), "--id", id, "--detach")
    assert wait_until(lambda: counter["began"], 60)


def test_other_settings_reach_the_worker_once_its_effect_has_ended(replan, task_file, counter, read_until):
    begin_effect(replan, task_file, counter, "first")
    old, other = replan.worker(), {"REPLAN_SECRET_NEW": "a-secret-of-the-second-shell"}
    task = task_file({"id": "use", "secrets": ["NEW"], "run": 'test -n "$NEW"'})

    heed = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)  # a background job inherits SIGINT as ignored
    impatient = replan.start("run", task, env=other, preexec_fn=heed)
    read_until(impatient.stderr, '"send" of run first')
    impatient.send_signal(signal.SIGINT)
    replan.finish(impatient, 130)

    patient = replan.start("run", task, env=other)
    read_until(patient.stderr, '"send" of run first')
    assert replan.worker() == old
    counter.times["go"].append(0)
    replan.finish(patient)
    assert replan.json("watch", "first")["status"] == "accepted"
    assert (counter["began"], counter["ended"]) == (1, 1)


def test_down_waits_for_an_effect_unless_it_is_told_to_stop_now(replan, task_file, counter, read_until):
    begin_effect(replan, task_file, counter, "second")
    waiting = replan.start("down")
    read_until(waiting.stderr, "replan down --now")
    assert replan.json("show", "second")["nodes"][0]["state"] == "executing"
    replan("down", "--now")
    replan.finish(waiting)
    replan("up")
    assert replan.json("watch", "second", status=3)["escalations"][0]["reason"] == "outcome_unknown"


def test_a_live_run_keeps_its_secret_and_tools_until_it_ends(replan, task_file, tmp_path):
    for folder, module, tool in [("one", "ours", "ping"), ("two", "ours", "pong"), ("three", "theirs", "ping")]:
        (tmp_path / folder).mkdir()
        (tmp_path / folder / f"{module}.py").write_text(TOOL.format(tool))
    first = {"REPLAN_SECRET_TOKEN": SECRET, "REPLAN_SECRET_UNUSED": "needed-by-no-run", "REPLAN_TOOLS": "ours"}
    nodes = [
        {"id": "gate", "wait": {"event": "go"}},
        {"id": "secret", "needs": "gate", "secrets": ["TOKEN"], "run": 'test -n "$TOKEN"'},
        {"id": "tool", "needs": "gate", "tool": "ping"},
    ]
    replan("run", task_file(*nodes), "--id", "live", "--detach", env=first, cwd=tmp_path / "one")

    # A module that would take the place of the run's is refused. One that clashes with it leaves the worker as it was.
    assert "run live" in replan("up", env={"REPLAN_TOOLS": "ours"}, cwd=tmp_path / "two", status=2).stderr
    assert "Two tools" in replan("up", env={"REPLAN_TOOLS": "theirs"}, cwd=tmp_path / "three", status=1).stderr

    said = replan("run", task_file(QUICK)).stderr
    assert "keeps REPLAN_SECRET_TOKEN" in said and "Changed: REPLAN_SECRET_UNUSED" in said
    worker = replan.worker()
    replan("send", "live", "go")
    assert (replan.json("watch", "live")["status"], replan.worker()) == ("accepted", worker)
    assert [path for path in replan.home.iterdir() if path.is_file() and SECRET.encode() in path.read_bytes()] == []
    assert "Changed: REPLAN_SECRET_TOKEN, REPLAN_TOOLS" in replan("up").stderr


def test_a_live_run_keeps_its_mcp_server_and_the_secret_that_the_server_is_given(replan, task_file, tmp_path):
    script = Path(__file__).parents[1] / "tools" / "mcp_server.py"
    server = {"command": sys.executable, "args": [str(script)], "env": {"KEY": "${KEY}"}}
    (tmp_path / "ours.json").write_text(json.dumps({"mcpServers": {"test": server}}))
    (tmp_path / "theirs.json").write_text(json.dumps({"mcpServers": {}}))
    greet = {"id": "greet", "needs": "gate", "tool": "test.greet", "with": {"name": "you"}}
    first = {"REPLAN_MCP": str(tmp_path / "ours.json"), "REPLAN_SECRET_KEY": SECRET}
    replan("run", task_file({"id": "gate", "wait": {"event": "go"}}, greet), "--id", "served", "--detach", env=first)
    worker = replan.worker()
    assert 'MCP server "test"' in replan("up", env={"REPLAN_MCP": str(tmp_path / "theirs.json")}, status=2).stderr
    said = replan("up").stderr
    assert "keeps REPLAN_MCP" in said and "keeps REPLAN_SECRET_KEY" in said and replan.worker() == worker
