import pytest

from tests.engine.gate import Gate
from tests.harness import Engine


@pytest.fixture
async def engines(database_url, temporal_address, bwrap, tmp_path):
    """An engine that has no worker yet: `await engines.start(**settings)` gives it one."""
    async with Engine.open(database_url, temporal_address, bwrap, tmp_path) as engine:
        yield engine


@pytest.fixture
async def engine(engines):
    await engines.start()
    return engines


@pytest.fixture
async def gate():
    async with Gate() as gate:
        yield gate
