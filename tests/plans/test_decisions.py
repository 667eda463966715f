import pytest

from replan.plans.errors import Refused
from replan.plans.operator import decisions
from tests.plans.driver import Driver, node


def escalated():
    plan = Driver(node("a"), budget={"replans": 0})
    plan.fails("a")
    return plan


@pytest.mark.parametrize(
    ("decision", "argument", "why"),
    [
        ("done", None, "does not apply"),
        ("grant", None, "Say what to grant"),
        ("grant", {"wishes": 3}, "cannot be granted"),
        ("grant", {"replans": -1}, "above 0"),
        ("grant", {"usd": float("nan")}, "above 0"),
        ("hint", " ", "needs its text"),
        ("action", {}, "does nothing"),
        ("action", {"approve": "Fine?"}, "not an action"),
        ("action", "make", "not an action"),
        ("action", {"tool": "deploy"}, "outside effect"),
    ],
)
def test_a_bad_answer_is_refused_and_changes_nothing(decision, argument, why):
    plan = escalated()
    with pytest.raises(Refused, match=why):
        plan.decides("a", decision, argument)
    assert not plan.run.changed


def test_a_second_answer_is_not_used():
    plan = escalated()
    name = plan.run.nodes["a"].escalation
    plan.decides("a", "retry")
    with pytest.raises(decisions.AlreadyClosed):
        plan.commit(decisions.resolve, name, "skip")
    assert plan.states("a") == ["ready"]
