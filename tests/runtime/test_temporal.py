import socket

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
