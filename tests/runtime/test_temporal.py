import asyncio
import contextlib
import socket
import ssl
import subprocess

import pytest

from replan.plans.errors import Refused, ReplanError
from replan.runtime.settings import Settings
from replan.runtime.temporal import connect


async def test_it_connects_to_the_namespace(temporal_address):
    client = await connect(Settings(temporal_address=temporal_address))
    assert (await client.count_workflows("WorkflowType = 'None'")).count == 0


async def test_a_server_that_is_down_is_named():
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{held.getsockname()[1]}"
        with pytest.raises(ReplanError, match=f"Temporal at {address} cannot be reached"):
            await connect(Settings(temporal_address=address))


async def test_an_api_key_is_not_sent_in_the_clear_unless_asked(temporal_address):
    with pytest.raises(ReplanError, match="cannot be reached"):
        await connect(Settings(temporal_address=temporal_address, temporal_api_key="key-for-a-test"))
    await connect(Settings(temporal_address=temporal_address, temporal_api_key="key-for-a-test", temporal_tls=False))


async def test_a_missing_certificate_is_refused_by_its_setting(temporal_address, tmp_path):
    with pytest.raises(Refused, match="REPLAN_TEMPORAL_CA"):
        await connect(Settings(temporal_address=temporal_address, temporal_ca=tmp_path / "ca.pem"))


async def relay(reader, writer):
    with contextlib.suppress(OSError), contextlib.closing(writer):
        while data := await reader.read(65536):
            writer.write(data)


async def test_mutual_tls_needs_both_the_authority_and_the_clients_certificate(temporal_address, programs, tmp_path):
    cert, key = tmp_path / "cert.pem", tmp_path / "key.pem"
    request = "req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    request += " -addext basicConstraints=CA:FALSE -out cert.pem -keyout key.pem"
    subprocess.run([programs.postgres.with_name("openssl"), *request.split()], cwd=tmp_path, check=True)
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=cert)
    context.load_cert_chain(cert, key)
    context.verify_mode = ssl.CERT_REQUIRED
    context.set_alpn_protocols(["h2"])

    async def forward(reader, writer):
        inner_reader, inner_writer = await asyncio.open_connection(*temporal_address.split(":"))
        await asyncio.gather(relay(reader, inner_writer), relay(inner_reader, writer))

    with contextlib.closing(await asyncio.start_server(forward, "127.0.0.1", 0, ssl=context)) as proxy:
        address = f"127.0.0.1:{proxy.sockets[0].getsockname()[1]}"
        trust, identity = {"temporal_ca": cert}, {"temporal_cert": cert, "temporal_key": key}
        client = await connect(Settings(temporal_address=address, **trust, **identity))
        assert (await client.count_workflows("WorkflowType = 'None'")).count == 0
        for half in (trust, identity):
            with pytest.raises(ReplanError, match="cannot be reached"):
                await connect(Settings(temporal_address=address, **half))
