import json

import msgspec
import pytest

from replan.audit.ledgers import Ledgers
from replan.plans.state.attestation import RUN
from tests.audit.superuser import bad, tamper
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


def test_spend_that_was_reset_shows_even_after_the_run_has_built_on_it():
    ledgers = Ledgers()
    for seq, before, after in [(1, {}, {"spent": {"usd": 4}}), (2, {}, {"spent": {"usd": 1}})]:
        ledgers.take({"seq": seq, "kind": "model.asked", "node": "a", "accounts": {RUN: [before, after]}})
    assert ledgers.account(RUN, {"spent": {"usd": 1}}) == ("The run's spend", 2)


def test_no_random_run_differs_from_its_own_trail():
    for seed in range(150):
        world, ledgers = World(seed).play(), Ledgers()
        for event in world.trail:
            ledgers.take(json.loads(event.body))
        assert ledgers.account(RUN, msgspec.to_builtins(world.run.header)) is None, seed
        for id, record in msgspec.to_builtins(dict(world.run.nodes)).items():
            assert (ledgers.account(id, record), ledgers.action(id, record)) == (None, None), seed
