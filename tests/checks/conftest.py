import pytest

from tests.checks.bench import opened
from tests.engine.conftest import engine, engines

__all__ = ["engine", "engines"]


@pytest.fixture
async def bench(blobs, bwrap, tmp_path):
    async with opened(blobs, bwrap, tmp_path) as bench:
        yield bench
