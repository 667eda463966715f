import asyncio
import json
import socket
import subprocess
import sys
from pathlib import Path

import psutil
import pytest
from structlog.testing import capture_logs

from replan.plans.errors import Fault, NotSent, Refused
from replan.tools.outcomes import Outcome

SERVER = str(Path(__file__).with_name("mcp_server.py"))
TOKEN = "s3cret-t0ken-${AS_IT_IS}"


class Stdio:
    def __init__(self):
        self.entry = {"command": sys.executable, "args": [SERVER], "env": {"TOKEN": "is ${TOKEN}"}}

    def start(self):
        """The toolbox starts it."""

    stop = start


class Http:
    def __init__(self, folder):
        self.folder, self.port, self.process = folder, 0, None
        self.start()
        self.entry = {"url": f"http://127.0.0.1:{self.port}/mcp", "headers": {"X-Token": "is ${TOKEN}"}}

    def start(self):
        self.stop()
        with socket.create_server(("127.0.0.1", self.port)) as listener:
            self.port, fd = listener.getsockname()[1], listener.fileno()
            self.process = subprocess.Popen([sys.executable, SERVER, str(fd)], pass_fds=[fd], cwd=self.folder, env={})

    def stop(self):
        if self.process:
            self.process.kill()
            self.process.wait()


@pytest.fixture(params=["stdio", "http"])
def server(request, tmp_path):
    server = Stdio() if request.param == "stdio" else Http(tmp_path)
    yield server
    server.stop()


@pytest.fixture
def connect(tmp_path, open_toolbox):
    async def connect_(entry):
        file = tmp_path / "mcp.json"
        file.write_text(json.dumps({"mcpServers": {"s": entry}}))
        return await open_toolbox(mcp=file, secrets={"TOKEN": TOKEN})

    return connect_


async def test_a_server_offers_tools_on_the_terms_of_the_file(server, connect, context, monkeypatch):
    monkeypatch.setenv("REPLAN_SECRET_OTHER", "not for this server")
    toolbox = await connect(server.entry | {"effects": {"greet": "none"}, "checks": ["even"], "queue": "q"})
    specs = [toolbox.catalog[name] for name in ("s.about", "s.greet", "s.even")]
    assert [(spec.effect, spec.check, spec.queue) for spec in specs] == [
        ("irreversible", False, "q"),  # although the server calls it read-only
        ("none", False, "q"),
        ("none", True, "q"),
    ]
    assert not toolbox.ends_with_call("s.about")

    def call(name, timeout=20, **arguments):
        return toolbox.call(name, arguments, context, timeout=timeout)

    about = (await call("s.about")).value
    assert (about["key"], about["token"], about["leak"]) == ("key-1", f"is {TOKEN}", None)
    assert await toolbox.call("s.greet", {"name": "x"}, context, timeout=20) == Outcome("hello x")
    assert await asyncio.gather(*(call("s.even", n=n) for n in range(8))) == [Outcome(True), Outcome(False)] * 4
    assert "arguments that it does not take" in (await call("s.even", n="two")).error
    failed = await call("s.fail")
    assert failed.error == 'the tool "s.fail" reported an error' and "private detail" in failed.log
    assert (await call("s.hang", timeout=0.7)).error == 'the tool "s.hang" timed out after 0.7 s'
    assert (await call("s.about")).value["pid"] == about["pid"]


async def test_a_dead_server_is_reconnected_and_no_call_is_repeated(server, connect, context, tmp_path):
    toolbox = await connect(server.entry)

    async def pid():
        return (await toolbox.call("s.about", {}, context, timeout=30)).value["pid"]

    with pytest.raises(Fault, match="may or may not have taken effect") as raised:
        await toolbox.call("s.die", {}, context, timeout=30)
    assert not isinstance(raised.value, NotSent)
    server.start()
    (second,) = set(await asyncio.gather(pid(), pid(), pid()))
    psutil.Process(second).kill()  # between calls, which costs no call
    server.start()
    third = await pid()
    assert third != second
    assert (tmp_path / "calls").read_text() == "die\n"
    if isinstance(server, Http):
        server.stop()
        with pytest.raises(NotSent, match='"s" cannot be reached'):
            await pid()
    await toolbox.close()
    assert not psutil.pid_exists(third)


@pytest.mark.parametrize("server", ["http"], indirect=True)
async def test_a_refused_request_does_not_cut_off_a_call_in_flight(server, connect, context, tmp_path):
    toolbox = await connect(server.entry)
    held = asyncio.create_task(toolbox.call("s.hold", {}, context, timeout=30))
    while not (tmp_path / "refuse").exists():
        await asyncio.sleep(0.01)
    assert await toolbox.call("s.greet", {"name": "x"}, context, timeout=20) == Outcome("hello x")
    (tmp_path / "go").touch()
    assert await held == Outcome({"result": True})


async def test_what_a_server_prints_is_masked(connect, context):
    with capture_logs() as logs:
        toolbox = await connect(Stdio().entry)
        await toolbox.call("s.about", {}, context, timeout=20)
        await toolbox.close()
    assert "token is is ***" in [entry.get("line") for entry in logs]


async def test_a_misspelt_tool_is_refused_and_leaves_no_server_running(connect):
    before = set(psutil.Process().children())
    with pytest.raises(Refused, match=r'has no tool "evn"\. Did you mean "even"'):
        await connect(Stdio().entry | {"checks": ["evn"]})
    assert set(psutil.Process().children()) <= before


@pytest.mark.parametrize(
    ("entry", "cause"),
    [
        ({"command": "./missing"}, "FileNotFoundError"),
        ({"command": "false"}, "closed"),
        ({"command": "sh", "args": ["-c", "cat >/dev/null"]}, "did not answer"),
    ],
)
async def test_a_server_that_does_not_start_is_a_fault(connect, monkeypatch, entry, cause):
    monkeypatch.setattr("replan.tools.connection.CONNECT_SECONDS", 0.5)
    with pytest.raises(NotSent, match=f'"s" cannot be reached.*{cause}'):
        await connect(entry)


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ({}, 'either "command" or "url"'),
        ({"command": "false", "headers": {"a": "b"}}, '"headers" with "url"'),
        ({"url": "example"}, "mcpServers.s.url"),
        ({"command": "false", "effect": {}}, "mcpServers.s.effect"),
        ({"command": "false", "effects": {"a": "safe"}}, "mcpServers.s.effects.a.*'irreversible'"),
        ({"command": "false", "effects": {"a": "undoable"}, "checks": ["a"]}, "is a check"),
        ({"command": "false", "env": {"A": "${HOME}"}}, "Set REPLAN_SECRET_HOME"),
    ],
)
async def test_a_mistake_in_the_file_is_refused(connect, entry, message):
    with pytest.raises(Refused, match=message):
        await connect(entry)


async def test_a_file_that_is_missing_or_not_json_is_refused(open_toolbox, tmp_path):
    with pytest.raises(Refused, match="cannot be read"):
        await open_toolbox(mcp=tmp_path / "mcp.json")
    (tmp_path / "mcp.json").write_text("{,")
    with pytest.raises(Refused, match=r"is not JSON.*column 2"):
        await open_toolbox(mcp=tmp_path / "mcp.json")
