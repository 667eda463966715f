"""A task is refused at submission if it names a tool or a strategy that no worker offers any more."""

import pytest
import sqlalchemy as sa

from replan import Refused
from tests.storage.trails import sql

MODULES = ["benchmarks.outside", "tests.searching.strategies"]
WITH_TOOL = {"nodes": [{"id": "a", "tool": "nothing"}]}
WITH_STRATEGY = {
    "nodes": [{"id": "a", "goal": "Write", "generate": "a.txt", "search": "polite", "ensures": {"run": "grep a a.txt"}}]
}


async def restart(engine, **settings):
    await engine.stop()
    await engine.start(model="none", model_url=None, **settings)


async def assert_refused(engine):
    with pytest.raises(Refused, match='"nothing", which no worker has registered'):
        await engine.submit(WITH_TOOL)
    with pytest.raises(Refused, match="has a search that cannot run"):
        await engine.submit(WITH_STRATEGY)


async def pass_a_month(engine):
    await sql(engine.client.store.database, "UPDATE workers SET seen_at = seen_at - interval '30 days'")


async def test_a_worker_that_comes_back_without_them_takes_them_away(engines):
    await restart(engines, tools=MODULES)
    await restart(engines)
    await assert_refused(engines)


@pytest.mark.parametrize("elsewhere", ["home", "queues"])
async def test_those_of_another_worker_stay_while_it_is_down_but_not_for_ever(engines, tmp_path, elsewhere):
    other = {"home": tmp_path / "other"} if elsewhere == "home" else {"queues": ["office"]}
    await restart(engines, tools=MODULES, **other)
    await restart(engines)
    assert await engines.submit(WITH_TOOL) and await engines.submit(WITH_STRATEGY)
    await pass_a_month(engines)
    await restart(engines)
    await assert_refused(engines)


async def test_those_that_an_earlier_release_registered_stay_for_a_while_too(engines):
    await restart(engines, tools=MODULES)
    await engines.stop()
    await engines.client.store.database.rows(sa.text("DELETE FROM workers"))  # it did not say whose they were
    await restart(engines)
    assert await engines.submit(WITH_TOOL)
    await pass_a_month(engines)
    await restart(engines)
    await assert_refused(engines)
