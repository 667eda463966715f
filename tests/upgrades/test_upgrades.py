import os
import subprocess
import sys
from pathlib import Path

import pytest
from temporalio.workflow import NondeterminismError

from tests.audit.superuser import results
from tests.harness import Engine, attempts, escalation
from tests.storage.trails import assert_chained
from tests.upgrades.record import REPAIR
from tests.upgrades.replay import replay

HERE = Path(__file__).parent
HISTORIES = sorted(HERE.glob("format-*/*.json"))


@pytest.mark.parametrize("seed", ["0", "1", "1881"])
def test_recorded_histories_replay_whatever_the_hash_seed(seed):
    command = [sys.executable, "-m", "tests.upgrades.replay", *HISTORIES]
    env = os.environ | {"PYTHONHASHSEED": seed}
    done = subprocess.run(command, cwd=HERE.parents[1], env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert {"parallel", "repair-and-escalation", "timer", "cancel", "temporal-door"} <= set(done.stdout.split())


async def test_a_history_that_the_workflow_would_not_make_fails_to_replay():
    text = (HERE / "format-1" / "parallel.json").read_text()
    with pytest.raises(NondeterminismError):
        await replay("parallel", text.replace('{"name":"lane"}', '{"name":"sync"}', 1))


@pytest.mark.parametrize("dump", sorted(HERE.glob("format-*/database.sql")), ids=lambda path: path.parent.name)
async def test_a_stored_database_opens_and_its_runs_finish(
    dump, database_url, programs, temporal_address, bwrap, tmp_path
):
    psql = [programs.postgres.with_name("psql"), "-Xq", "--single-transaction", "-v", "ON_ERROR_STOP=1"]
    subprocess.run([*psql, database_url, "-f", dump], check=True, env={})
    async with Engine.open(database_url, temporal_address, bwrap, tmp_path) as engine:
        client = engine.client
        before = {id: await engine.files({"id": id}, partial=True) for id in ("waiting", "mid-repair")}
        assert (await client.show("mid-repair"))["status"] == "running"
        engine.model.script(REPAIR)
        await engine.start()
        await client.resolve(escalation(await client.show("waiting"))["id"], "approve")
        for id, files in before.items():
            summary = await client.wait(id)
            assert (summary["status"], attempts(summary)["make"]) == ("accepted", 1)
            assert await engine.files(summary) == files | {"out/a.txt": files["a.txt"]}
            kinds = [event["kind"] for event in await client.events(id)]
            assert kinds.count("trail.doubted") == 1, "a loaded dump is a restore"
            await assert_chained(client.store.database, id)
            assert results(await client.audit_verify(id))["rows"] == "ok"
