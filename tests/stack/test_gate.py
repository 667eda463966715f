import asyncio
import os
import socket
import subprocess
from contextlib import nullcontext
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest

from replan import Settings
from replan.plans.errors import ReplanError
from replan.runtime.temporal import connect
from replan.stack.programs import Programs
from replan.stack.temporal import Temporal
from tests.engine.conftest import engine, engines  # noqa: F401

# HTTP/2's greeting. A server that is reached answers with a frame of settings; the gate hangs up, perhaps mid-write.
KNOCK = r"""trap "" PIPE; exec 3<>/dev/tcp/127.0.0.1/%s; printf 'PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n' >&3 || :
{ head -c 9 <&3 || :; } | wc -c"""


def knock(address, **options):
    command = ["bash", "-c", KNOCK % address.rpartition(":")[2]]
    return subprocess.run(command, capture_output=True, text=True, cwd="/", **options).stdout.strip()


async def test_a_sandboxed_command_with_the_network_does_not_reach_the_embedded_temporal(engine):  # noqa: F811
    address = engine.settings.temporal_address
    command = f"({KNOCK % address.rpartition(':')[2]}) > heard.txt"
    summary = await engine.run({"nodes": [{"id": "knock", "run": command, "network": True, "effect": "none"}]})
    assert await engine.files(summary) == {"heard.txt": "0\n"}
    assert await asyncio.to_thread(knock, address) == "9"


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can be another user")
def test_another_user_does_not_reach_the_embedded_temporal(temporal_address):
    assert (knock(temporal_address, user=65534), knock(temporal_address)) == ("0", "9")


async def test_the_gate_is_the_only_port_and_the_server_ends_with_it(tmp_path):
    server = Temporal(tmp_path, Programs(Settings().cache))
    await asyncio.to_thread(server.start)
    try:
        gate = psutil.Process(server.process().pid)
        processes = [gate, *gate.children(recursive=True)]
        listening = [each for one in processes for each in one.net_connections() if each.status == "LISTEN"]
        assert [f"{each.laddr.ip}:{each.laddr.port}" for each in listening] == [server.address]

        client = await connect(Settings(home=tmp_path, temporal_address=server.address))
        assert (await client.count_workflows()).count == 0
        tunnels = [each for each in gate.net_connections("unix") if Path(each.laddr).suffix == ".sock"]
        assert len(tunnels) == 2  # the listener, and that client
        with socket.socket(socket.AF_INET6) as mapped:  # as Java's client connects
            mapped.connect(("::ffff:127.0.0.1", listening[0].laddr.port))
            assert mapped.recv(9)

        gate.kill()
        await asyncio.to_thread(server.start)
        assert not any(each.is_running() and each.status() != "zombie" for each in processes)
        assert knock(server.address) == "9"
    finally:
        await asyncio.to_thread(server.stop)


@pytest.mark.parametrize("deaths", [2, 3])
def test_a_server_that_dies_as_it_starts_gets_three_tries(tmp_path, deaths):
    real, tries, program = Programs(Settings().cache), tmp_path / "tries", tmp_path / "temporal"
    program.write_text(
        f"""#!/bin/sh
        if [ "$1" = server ]; then
            echo >> {tries}
            [ "$(wc -l < {tries})" -gt {deaths} ] || {{ echo address already in use; exit 1; }}
        fi
        exec {real.temporal} "$@"
        """
    )
    program.chmod(0o755)
    server = Temporal(tmp_path, SimpleNamespace(bwrap=real.bwrap, temporal=program))
    refusal = pytest.raises(ReplanError, match=r"(?s)stopped as it started.*address already in use")
    try:
        with refusal if deaths == 3 else nullcontext():
            server.start()
        assert (tries.read_text().count("\n"), bool(server.process())) == (3, deaths < 3)
    finally:
        server.stop()
