import pytest

from replan.storage.database import Database
from tests.engine.conftest import engine, engines

__all__ = ["database", "engine", "engines"]


@pytest.fixture
async def database(database_url):
    database = await Database.open(database_url)
    yield database
    await database.close()
