from pathlib import Path
from urllib.parse import parse_qs, urlsplit

import asyncpg
import pytest

from tests.harness import escalation, states

RUNBOOK = Path(__file__).parents[2] / "examples" / "runbook"


@pytest.fixture
async def shop(engines, new_database, programs):
    url = new_database()
    [sockets] = parse_qs(urlsplit(url).query)["host"]
    await engines.start(secrets={"SHOP_URL": url}, sandbox_paths=[programs.postgres.parents[1], Path(sockets)])
    connection = await asyncpg.connect(url, statement_cache_size=0)
    await connection.execute((RUNBOOK / "shop.sql").read_text())
    yield connection
    await connection.close()


async def products(shop):
    return [dict(row) for row in await shop.fetch("SELECT * FROM products ORDER BY id")]


async def up_to_the_approval(engine, shop):
    before = await products(shop)
    summary = await engine.client.run(RUNBOOK / "task.yaml")
    assert (summary["status"], escalation(summary)["reason"]) == ("waiting", "approval")
    assert await products(shop) == before
    return summary


async def test_an_approved_migration_that_passes_its_check_stands(engines, shop):
    summary = await engines.resolve(await up_to_the_approval(engines, shop), "approve")
    assert summary["status"] == "accepted"
    assert [row["cents"] for row in await products(shop)] == [450, 2999, 700]
    assert "Kettle\t29.99" in (await engines.files(summary))["backup.sql"]


async def test_a_migration_that_fails_its_check_is_undone(engines, shop):
    await shop.execute("INSERT INTO products VALUES (4, 'Sugar lump', '0.995')")
    before = await products(shop)
    summary = await engines.resolve(await up_to_the_approval(engines, shop), "approve")
    assert (summary["status"], states(summary)["check"]) == ("failed", "failed")
    assert "is now 4249 cents" in (await engines.client.logs(summary["id"], "check"))[0]["text"]
    assert await products(shop) == before


async def test_nothing_is_migrated_once_the_backup_is_out_of_date(engines, shop):
    summary = await up_to_the_approval(engines, shop)
    await shop.execute("INSERT INTO products VALUES (4, 'Spoon', '1')")
    before = await products(shop)
    assert (await engines.resolve(summary, "approve"))["status"] == "failed"
    assert await products(shop) == before
