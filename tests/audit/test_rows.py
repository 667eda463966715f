import json

import msgspec
import pytest
import sqlalchemy as sa

from replan.audit import tables
from replan.audit.commit_log import Digests
from replan.audit.differences import Differs
from replan.audit.node_history import NodeHistory
from replan.common.text import canonical
from replan.plans.state.attestation import RUN
from replan.storage.runs import changes, commit_statement, lag, raw_rows
from replan.storage.runs.loader import catch_up
from tests.audit.superuser import OF_RUNS, bad, keep_copy, put_back, tamper
from tests.harness import repair
from tests.plans.simulation.world import World

MENDED = """
nodes:
  - {id: make, run: exit 1, ensures: [{file: a.txt, contains: made}]}
  - {id: send, needs: make, run: 'true', effect: irreversible, unattended: true}
  - {id: ask, needs: send, approve: 'Go on?'}
"""


@pytest.mark.parametrize(
    "old, new",
    [
        ("echo made", "echo other"),  # the repair
        ('"repairs":1', '"repairs":0'),
        ('"status":"done"', '"status":"undone"'),
        ('"quarantine":', '"other":'),
    ],
)
async def test_a_change_to_a_repair_the_spend_an_effect_or_the_quarantine_shows(engine, old, new):
    engine.model.script(repair("echo made > a.txt"))
    run = (await engine.run(MENDED))["id"]
    report = await engine.client.audit_verify(run)
    assert (report["ok"], report["complete"]) == (True, False)
    await tamper(engine.client, "UPDATE commits SET records = replace(records, :old, :new)", old=old, new=new)
    assert bad(await engine.client.audit_verify(run)) == {"rows"}


FORGERIES = {
    "a failure's output": """UPDATE nodes SET record = replace(record::text, 'said', 'forged')::json""",
    "a node's attempts": """UPDATE nodes SET record = replace(record::text, '2,"since"', '1,"since"')::json""",
    "both, in the log too": """WITH done AS (UPDATE commits SET records = replace(records, 'said', 'forged'))
        UPDATE nodes SET record = replace(record::text, 'said', 'forged')::json""",
    "a command": """UPDATE nodes SET definition = replace(definition::text, 'exit 1', 'exit 0')::json""",
    "when it was submitted": "UPDATE runs SET created_at = created_at - interval '1 second'",
    "when it last moved": "UPDATE runs SET last_event_at = last_event_at + interval '1 second'",
    "that its rows may lag": "UPDATE runs SET nodes_seq = seq",
    "its churn": """UPDATE runs SET data = data || '{"churned": 3}'""",
    "a commit's revision": "UPDATE commits SET revision = 2",
    "a lost commit": "DELETE FROM commits WHERE seq = (SELECT max(seq) FROM commits)",
    "an escalation's proof": """UPDATE escalations SET data = jsonb_set(data, '{proof,spent}', '{}')""",
    "an edge": "INSERT INTO edges SELECT id, 'accept', 'make' FROM runs",
    "a message": """INSERT INTO messages SELECT id, 'go', '{"payloads": []}' FROM runs""",
    **{f"the rows of {table}": f"DELETE FROM {table}" for table in ("edges", "attempts", "effects", "model_calls")},
    "a column of nodes": "UPDATE nodes SET state = 'failed' WHERE id = 'send'",
    "a column of attempts": "UPDATE attempts SET summary = 'fine'",
    "a column of effects": "UPDATE effects SET status = 'undone'",
    "a column of quarantine": "UPDATE quarantine SET node = 'other'",
    "a column of model_calls": "UPDATE model_calls SET tokens = 0",
}


async def test_whatever_a_page_or_a_query_shows_is_covered(engine):
    engine.model.script(repair("echo made > a.txt"))
    client, run = engine.client, (await engine.run(MENDED.replace("exit 1", "echo said; exit 1")))["id"]
    assert not bad(await client.audit_verify(run))
    await engine.stop()
    await keep_copy(client, OF_RUNS)
    await tamper(client, "ALTER TABLE runs DROP CONSTRAINT runs_nodes_exact_at_rest")
    for name, statement in FORGERIES.items():
        await tamper(client, statement)
        assert bad(await client.audit_verify(run)) == {"rows"}, name
        await put_back(client, OF_RUNS)
    assert not bad(await client.audit_verify(run))


def test_spend_that_was_reset_shows_even_after_the_run_has_built_on_it():
    history = NodeHistory()
    for seq, before, after in [(1, {}, {"spent": {"usd": 4}}), (2, {}, {"spent": {"usd": 1}})]:
        history.take({"seq": seq, "kind": "model.asked", "node": "a", "accounts": {RUN: [before, after]}})
    with pytest.raises(Differs, match=r"The run's spend .* event 2"):
        history.check_account(RUN, {"spent": {"usd": 1}})


def as_json(value):
    return json.loads(canonical(value))


class StoredWorld(World):
    """Keeps each commit as storage would be given it."""

    def __init__(self, seed):
        self.commits = []
        super().__init__(seed)

    def before_commit(self):
        if self.run.changed:
            self.commits.append(
                changes.of(self.run, task=None if self.commits else "{}", lags=lag.is_allowed(self.run))
            )
            lag.note_commit(self.run)

    def _reload(self):
        lagging = self.run.lag  # which the real loader reads from the log
        super()._reload()
        self.run.lag = lagging


async def test_the_rows_of_a_random_run_load_as_it_was_and_agree_with_its_trail(database):
    for seed in range(60):
        world = StoredWorld(seed).play()
        async with database.transaction() as query:
            await query(sa.text("SET LOCAL replan.retention = 'on'"))
            await query(sa.text("DELETE FROM events"))
            await query(sa.text("DELETE FROM runs"))
        for commit in world.commits:
            statement, parameters = commit_statement.statement([commit], again=False)
            assert await database.rows(statement, **parameters), seed
        loaded = await catch_up(database.rows, world.run.id, None)
        assert as_json([loaded.header, loaded.tables]) == as_json([world.run.header, world.run.tables]), seed

        digests, told, history = Digests(), tables.EventRows(), NodeHistory()
        for event in (json.loads(each.body) for each in world.trail):
            for reader in (digests, told, history):
                reader.take(event)
        await tables.compare(database, loaded.id, digests.check(await raw_rows.commit_rows(database, loaded.id)), told)
        history.check_account(RUN, msgspec.to_builtins(loaded.header))
        for id, record in as_json(loaded.nodes).items():
            history.check_node(id, record)
