import hashlib
import json

import pytest

from replan import Client, Refused
from replan.activities.notary import Notary, snapshot_of
from replan.runtime.signing import public_pem
from replan.storage.runs.loader import catch_up
from replan.storage.schema import blobs
from tests.audit.superuser import OF_RUNS, bad, keep_copy, put_back, results, rewrite, tamper
from tests.harness import escalation, eventually
from tests.storage.trails import sql

TASK = """
nodes:
  - {id: one, run: "echo first $RANDOM | tee one.txt", ensures: [{file: one.txt, contains: first}]}
  - {id: two, needs: one, write: two.txt, text: second}
"""
ASK = "nodes: [{id: one, write: one.txt, text: first}, {id: ask, needs: one, approve: 'Go on?'}]"
ALL_OK = dict.fromkeys(["chain", "signature", "temporal", "content", "rows"], "ok")
EVENT = "run_id = :run AND seq"
TABLES = [*OF_RUNS, blobs]


@pytest.fixture
async def accepted(engine):
    run = (await engine.run(TASK, {"given.txt": "given"}))["id"]
    assert results(await engine.client.audit_verify(run)) == ALL_OK  # at once, with no wait for the signature
    await (await engine.client.temporal()).get_workflow_handle(run).result()
    await engine.stop()
    await tamper(engine.client, "UPDATE runs SET updated_at = now() - interval '1 day'")
    return run


async def test_each_kind_of_tampering_is_caught_and_placed(engine, accepted):
    client = engine.client
    events = await client.events(accepted)
    one, two, accept = (event for event in events if event["kind"] == "node.verified")
    last, chunk = len(events), hashlib.sha256(b"second").hexdigest()
    rewrite_records = "UPDATE commits SET records = {0} WHERE ({0})::jsonb <> records::jsonb".format
    cut = [
        f"DELETE FROM events WHERE {EVENT} > 3",
        "DELETE FROM heads",
        f"UPDATE runs SET seq = 3, head = (SELECT hash FROM events WHERE {EVENT} = 3)",
    ]
    moves = [f"UPDATE events SET seq = {to} WHERE {EVENT} = {at}" for at, to in [(3, 99), (4, 3), (99, 4)]]
    tree = "(SELECT data #> '{delta,tree}' FROM nodes WHERE id = 'one')"
    swap = f"jsonb_set(records::jsonb, '{{nodes,accept,delta,tree}}', {tree}, false)"
    disown = """jsonb_set(records::jsonb, '{definitions,two,author}', '"model"')"""
    ends = [event["seq"] for event in events if "commit" in event]

    def commit_of(event):
        return next(seq for seq in ends if seq >= event["seq"])

    [(two_as_stored,)] = await sql(client.store.database, "SELECT data::text FROM nodes WHERE id = 'two'")
    two_as_stored = json.loads(two_as_stored)

    def added(**records):
        return f"INSERT INTO commits VALUES (:run, 99, 1, '{json.dumps(records)}', 2)"

    cases = {
        "edit": ([f"UPDATE events SET body = replace(body, 'user', 'model') WHERE {EVENT} = 3"], "chain", 3),
        "delete": ([f"DELETE FROM events WHERE {EVENT} = 3"], "chain", 3),
        "reorder": (moves, "chain", 3),
        "refile": ([f"UPDATE events SET node = 'other' WHERE {EVENT} = 4"], "chain", 4),
        "cut off": ([f"DELETE FROM events WHERE {EVENT} = {last}"], "signature", last),
        "cut off, with its signature": (cut, "temporal", 4),
        "unsign": (["DELETE FROM heads"], "signature", 1),
        "forge a signature": (["UPDATE heads SET signed = replace(signed, 'accepted', 'failed')"], "signature", None),
        "spoil a signature": (["UPDATE heads SET signed = '['"], "signature", None),
        "swap a file": ([f"UPDATE blobs SET content = 'other' WHERE digest = '{chunk}'"], "content", two["seq"]),
        "lose a log": ([f"DELETE FROM blobs WHERE digest = '{one['log']}'"], "content", one["seq"]),
        "swap a tree": ([f"UPDATE blobs SET content = '' WHERE digest = '{two['tree'][0]}'"], "content", two["seq"]),
        "swap the result": ([rewrite_records(swap)], "rows", commit_of(accept)),
        "drop the evidence": (
            [rewrite_records("records::jsonb #- '{nodes,one,delta,evidence}'")],
            "rows",
            commit_of(one),
        ),
        "disown a node": ([rewrite_records(disown)], "rows", ends[0]),
        "redirect apply": (["""UPDATE tasks SET setup = setup || '{"folder": "/elsewhere"}'"""], "rows", 1),
        "edit the task": (["UPDATE tasks SET task = replace(task, 'second', 'third')"], "rows", 1),
        "change a command": ([rewrite_records("replace(records, 'tee one.txt', 'cat')")], "rows", ends[0]),
        "cut an edge": ([rewrite_records("""replace(records, '"needs":["one"]', '"needs":[]')""")], "rows", ends[0]),
        "add a version of a node": ([added(definitions={"two": {"position": 2, "spec": {}}})], "rows", 99),
        "add an effect": ([added(effects={"one": {"status": "done"}})], "rows", 99),
        "add to the quarantine": ([added(quarantine={"mark": {"node": "one"}})], "rows", 99),
        "add a repair": ([added(nodes={"two": two_as_stored | {"action": {"run": "true"}}})], "rows", 99),
        "add spend": (["""UPDATE runs SET data = data || '{"spent": {"usd": 1}}'"""], "rows", None),
        "change the status": (["UPDATE runs SET status = 'failed'"], "rows", last),
    }
    await keep_copy(client, TABLES)
    for name, (statements, part, event) in cases.items():
        await tamper(client, *statements, run=accepted)
        report = await client.audit_verify(accepted)
        assert (part in bad(report), report["first_bad"]) == (True, event), (name, report)
        await put_back(client, TABLES)
    assert results(await client.audit_verify(accepted)) == ALL_OK


async def test_a_whole_chain_that_is_rewritten_is_caught_and_never_signed(engine, accepted):
    client = engine.client
    await rewrite(client, accepted, lambda body: body.replace("tee one.txt", "cat > one.txt"))
    report = await client.audit_verify(accepted)
    assert (results(report)["chain"], bad(report)) == ("ok", {"signature", "temporal"})

    # Then the signature goes, and a worker that never saw the run is led to look at it.
    temporal = await client.temporal()
    first = (await temporal.get_workflow_handle(accepted).describe()).run_id
    await tamper(client, "DELETE FROM heads", "UPDATE runs SET updated_at = now()")
    await engine.start()
    await (await client._delivery()).revive(accepted)
    await temporal.get_workflow_handle(accepted).result()
    assert (await temporal.get_workflow_handle(accepted).describe()).run_id != first
    await tamper(client, "UPDATE runs SET updated_at = now() - interval '1 day'")
    assert await sql(client.store.database, "TABLE heads") == []
    assert bad(await client.audit_verify(accepted)) == {"signature", "temporal"}


@pytest.mark.parametrize("fresh_worker", [False, True])
async def test_a_run_that_is_rewritten_while_it_waits_is_not_signed_again(engine, fresh_worker):
    client = engine.client
    waiting = await engine.run(ASK)
    run = waiting["id"]
    assert not bad(await client.audit_verify(run))
    await eventually(lambda: held_at(client, run))
    if fresh_worker:
        await engine.stop()
    await rewrite(client, run, lambda body: body.replace('"text":"first"', '"text":"other"'))
    await tamper(client, "DELETE FROM heads")
    if fresh_worker:
        await engine.start()
    async with await Client.connect(engine.settings, worker=False) as other:
        await other.resolve(escalation(waiting)["id"], "approve")
    await (await client.temporal()).get_workflow_handle(run).result()
    await tamper(client, "UPDATE runs SET updated_at = now() - interval '1 day'")
    assert await sql(client.store.database, "TABLE heads") == []
    assert bad(await client.audit_verify(run)) == {"signature", "temporal"}


async def held_at(client, run):
    described = await (await client.temporal()).get_workflow_handle(run).describe()
    return (await described.memo()).get("replan.head")


async def test_only_trusted_keys_count(engine, accepted, tmp_path):
    client, theirs, both = engine.client, tmp_path / "theirs.pem", tmp_path / "both.pem"
    theirs.write_text(public_pem(engine.settings.model_copy(update={"home": tmp_path / "o", "database_url": None})))
    both.write_text(theirs.read_text() + await client.audit_key())
    assert bad(await client.audit_verify(accepted, keys=[theirs])) == {"signature"}
    assert not bad(await client.audit_verify(accepted, keys=[both]))
    assert (engine.settings.home / "signing.key").stat().st_mode & 0o777 == 0o600
    with pytest.raises(Refused, match="holds no Ed25519 public key"):
        await client.audit_verify(accepted, keys=[engine.settings.home / "signing.key"])

    await client.prune(older_than=0)
    assert await sql(client.store.database, "TABLE heads") == []


async def test_with_no_head_in_temporal_the_last_signature_holds_the_trail_and_else_verify_says_so(engine):
    client = engine.client
    run = (await engine.run(ASK))["id"]
    await client.audit_verify(run)
    await engine.stop()
    await rewrite(client, run, lambda body: body.replace('"text":"first"', '"text":"other"'))

    async def vouched():
        seen = snapshot_of(await catch_up(client.store.database.rows, run, None))
        return await Notary(client.store).vouch(seen, None)

    assert await vouched() is None
    await tamper(client, "DELETE FROM heads")
    assert await vouched()
    signature = (await client.audit_verify(run))["parts"][1]
    assert (signature["result"], "nothing vouches" in signature["detail"]) == ("unchecked", True)
