import pytest

from tests.audit.superuser import tamper

TASK = "nodes: [{id: a, run: 'true'}, {id: ask, needs: a, approve: Go on}]"
DAMAGE = {
    "a record": 'UPDATE nodes SET record = \'{"attempts": "many"}\'',
    "a node": 'UPDATE nodes SET definition = \'{"position": 1, "spec": {}, "copy_of": "nowhere"}\'',
    "the header": "UPDATE runs SET data = '[]'",
    "the task": "UPDATE tasks SET setup = jsonb_set(setup, '{task}', '{}')",
    "an escalation": "UPDATE escalations SET data = '{}'",
}


@pytest.mark.parametrize("statement", DAMAGE.values(), ids=DAMAGE)
async def test_rows_that_are_too_damaged_to_read_do_not_verify(engine, console, statement):
    run = (await engine.run(TASK))["id"]
    assert (await engine.client.audit_verify(run))["ok"]
    await engine.stop()
    await tamper(engine.client, statement)
    engine.client.store.journal._runs.clear()  # as in a console that has not read the run before
    for path in (f"/runs/{run}", f"/runs/{run}/audit", f"/api/runs/{run}"):
        answer = await console.operator.get(path)
        assert (answer.status_code, "does not verify" in answer.text) == (409, True), path
    for path in ("/", "/runs", f"/runs/{run}/audit/verify"):
        assert (await console.operator.get(path, follow_redirects=True)).status_code == 200, path
