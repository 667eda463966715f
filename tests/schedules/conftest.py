import uuid

import pytest

from tests.engine.conftest import engine, engines

__all__ = ["engine", "engines"]


@pytest.fixture
async def name(engines):
    """A name for a schedule. The test's schedules are removed afterwards, as the server is shared."""
    yield f"nightly-{uuid.uuid4().hex[:8]}"
    for schedule in await engines.client.schedules():
        await engines.client.unschedule(schedule["name"])
