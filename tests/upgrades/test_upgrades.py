import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from temporalio.workflow import NondeterminismError

from replan import Settings
from replan.audit import exports
from replan.runtime import signing
from tests.audit.superuser import results
from tests.harness import Engine, attempts, escalation, nodes
from tests.storage.trails import assert_chained, sql
from tests.upgrades import declared, varied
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
async def test_a_stored_database_opens_and_its_runs_finish(dump, opened):
    async with opened(dump) as engine:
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


@pytest.fixture
async def opened(database_url, programs, temporal_address, bwrap, tmp_path):
    """Loads a dump, changes it by these statements, and opens it."""
    psql = [programs.postgres.with_name("psql"), "-Xq", "--single-transaction", "-v", "ON_ERROR_STOP=1", database_url]

    def load(dump, *statements):
        subprocess.run([*psql, "-f", dump], check=True, env={}, stdout=subprocess.DEVNULL)
        for statement in statements:
            subprocess.run([*psql, "-c", statement], check=True, env={})
        return Engine.open(database_url, temporal_address, bwrap, tmp_path)

    return load


@pytest.mark.parametrize("dump", sorted(HERE.glob("format-*/varied.sql")), ids=lambda path: path.parent.name)
async def test_every_kind_of_record_opens_as_its_release_showed_it_and_verifies(dump, opened):
    async with opened(dump) as engine:
        client = engine.client
        await client.prune(older_than=10 * 365 * 86400)
        for id, expected in json.loads(dump.with_suffix(".answers").read_text()).items():
            assert json.loads(json.dumps(await varied.answers_about(client, id))) == expected
            parts = results(await client.audit_verify(id, keys=[dump.with_suffix(".pem")]))
            del parts["temporal"]  # which may know this id from another format's dump
            assert parts == dict.fromkeys(["chain", "signature", "content", "rows"], "ok")
            spent = expected["show"]["spent"]
            charged = spent["input_tokens"] + spent["output_tokens"] + spent["lost_tokens"]
            tokens = "SELECT coalesce(sum(tokens), 0) FROM model_calls WHERE run_id = :id"
            assert await sql(client.store.database, tokens, id=id) == [(charged,)]
        assert list((await client.show("mended"))["nodes"][0]["outputs"]["all"][0].items()) == [("z", 1e20), ("a", "é")]
        released_views = """SELECT id, state, data -> 'attempts', parent FROM nodes JOIN edges USING (run_id)
            WHERE run_id = 'mended' AND node = id AND data @> '{"tainted": true}' AND id = 'accept'"""
        assert await sql(client.store.database, released_views) == [("accept", "verified", None, "new")]
        await engine.start()
        summary = await engine.resolve(await client.show("listening"), "approve")
        assert (summary["status"], nodes(summary)["hear"]["outputs"]) == ("accepted", {"a": 2, "b": 1})
        assert results(await client.audit_verify("listening"))["rows"] == "ok"


@pytest.mark.parametrize("export", sorted(HERE.glob("format-*/varied.jsonl")), ids=lambda path: path.parent.name)
async def test_a_stored_export_verifies(export):
    report = await exports.verify_file(export, signing.trusted_keys(Settings(), [export.with_suffix(".pem")]))
    assert (report["ok"], results(report)["chain"], results(report)["signature"]) == (True, "ok", "ok")


@pytest.mark.parametrize(
    ("old", "new"),
    [('"output":"said', '"output":"forged'), ('"state":"verified","attempts":1', '"state":"verified","attempts":7')],
)
async def test_a_forged_record_of_format_1_does_not_verify(opened, old, new):
    forge = f"UPDATE commits SET records = replace(records, '{old}', '{new}')"
    async with opened(HERE / "format-1-varied" / "varied.sql", forge) as engine:
        assert (
            results(await engine.client.audit_verify("undone" if "attempts" in old else "lost-call"))["rows"] == "bad"
        )


async def test_rows_that_the_first_schema_let_in_do_not_keep_the_rest_from_opening(opened):
    junk = "INSERT INTO commits VALUES ('no such run', 1, 1, 'not json'), ('fork', 999, 1, 'not json')"
    async with opened(HERE / "format-1-varied" / "varied.sql", junk) as engine:
        found = [results(await engine.client.audit_verify(id))["rows"] for id in ("mended", "fork")]
        assert found == ["ok", "bad"]


@pytest.mark.parametrize("file", sorted(HERE.glob("format-*/declared.keys")), ids=lambda path: path.parent.name)
def test_every_key_that_a_release_declared_is_kept_and_a_new_one_has_a_default(file):
    released, today = dict(line.split(" ", 1) for line in file.read_text().splitlines()), declared.keys()
    assert {path: today.get(path) for path in released} == released
    owners = {path.rpartition(".")[0] for path in released}
    added = (path for path in today.keys() - released.keys() if path.rpartition(".")[0] in owners)
    assert [path for path in added if today[path] == declared.REQUIRED] == []
