"""Real servers for the tests. Each pytest process starts its own on first need, and stops them at the end."""

import os
import subprocess
import uuid

import pytest

from replan.runtime.settings import Settings
from replan.stack.postgres import Postgres
from replan.stack.programs import Programs
from replan.stack.temporal import Temporal


def clear_settings(patch):
    for name in [name for name in os.environ if name.startswith(("REPLAN_", "OTEL_"))]:
        patch.delenv(name)
    patch.setenv("REPLAN_SETTINGS", os.devnull)


@pytest.fixture(scope="session", autouse=True)
def no_settings_of_the_user():
    """For the whole session, so that it also covers fixtures that outlast a test."""
    with pytest.MonkeyPatch.context() as patch:
        clear_settings(patch)
        yield


@pytest.fixture(autouse=True)
def no_settings_of_another_test(monkeypatch):
    clear_settings(monkeypatch)


@pytest.fixture(scope="session")
def programs():
    """Has the paths `.postgres`, `.temporal` and `.bwrap`."""
    return Programs(Settings().cache)


@pytest.fixture(scope="session")
def bwrap(programs):
    return programs.bwrap


@pytest.fixture(scope="session")
def postgres(programs, tmp_path_factory):
    server = Postgres(tmp_path_factory.mktemp("postgres"), programs)
    try:
        server.start()
        yield server
    finally:
        server.stop()


@pytest.fixture(scope="session")
def new_database(programs, postgres):
    """A function that creates an empty database and gives its URL."""

    def create():
        name = f"test_{uuid.uuid4().hex}"
        psql = programs.postgres.with_name("psql")
        subprocess.run([psql, "-Xq", postgres.url, "-c", f"CREATE DATABASE {name}"], check=True, env={})
        return postgres.url_of(name)

    return create


@pytest.fixture
def database_url(new_database):
    return new_database()


@pytest.fixture(scope="session")
def shared_database_url(new_database):
    return new_database()


@pytest.fixture(scope="session")
def temporal_address(programs, tmp_path_factory):
    server = Temporal(tmp_path_factory.mktemp("temporal"), programs)
    try:
        server.start()
        yield server.address
    finally:
        server.stop()


@pytest.fixture
async def blobs(shared_database_url):
    # Imported here, as SQLAlchemy is slow to load and many tests do without it.
    from replan.storage.blobs import Blobs
    from replan.storage.database import Database

    database = await Database.open(shared_database_url)
    yield Blobs(database)
    await database.close()


@pytest.fixture
def trees(blobs, tmp_path_factory):
    from replan.workspace.trees import Trees

    return Trees(blobs, tmp_path_factory.mktemp("chunks"))
