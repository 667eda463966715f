import pytest

from replan.plans.errors import Refused
from replan.plans.execution import waits
from replan.plans.operator import controls
from replan.reports.summary import summarize
from tests.plans.driver import STRONG, Driver, node


@pytest.mark.parametrize("idempotent", [False, True])
def test_an_item_that_moves_in_its_list_does_not_get_its_effect_twice_unasked(idempotent):
    lister = node("list", outputs={"to": {"type": "array"}})
    plan = Driver(lister, node("send", "list", for_each="list.to", effect="irreversible", idempotent=idempotent))
    plan.passes("list", outputs={"to": ["a", "b"]})
    plan.passes("send[0]", "send[1]")
    plan.commit(controls.revoke, "list")
    plan.passes("list", outputs={"to": ["z", "a", "b"]})
    plan.passes("send[0]")
    for id in ("send[1]", "send[2]"):
        job = plan._started(id)
        assert not job.started and "same item" in plan.escalation(id).message
    assert len(summarize(plan.run)["effects"]) == 3


def test_a_failed_repair_falls_back_to_the_operators_action_and_not_to_the_revoked_one():
    plan = Driver(node("a", ensures=STRONG), budget={"repairs": 1})
    plan.passes("a")
    plan.commit(controls.revoke, "a", {"run": "the operator's"})
    plan.fails("a")
    plan.replies("a", action={"run": "the model's"})
    plan.fails("a")
    assert (plan.run.node("a").run, plan.run.author("a")) == ("the operator's", "operator")


def test_revoking_a_goal_names_the_nodes_that_did_its_work():
    plan = Driver({"id": "goal", "ensures": STRONG})
    plan.fails("goal")
    plan.replies("goal", nodes=[node("work")])
    plan.passes("work", "goal")
    with pytest.raises(Refused, match="done by work"):
        plan.commit(controls.revoke, "goal")


def test_a_sign_off_expires():
    plan = Driver(node("a", ensures=[{"operator": "Good?"}], expires=60))
    plan.passes("a")
    plan.run.now += 61
    plan.commit(waits.tick)
    assert plan.run.header.status == "failed"
