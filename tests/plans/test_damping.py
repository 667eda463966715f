from replan.plans.core import budgets
from replan.plans.execution import attempts, lanes, waits
from replan.plans.recovery import dialogue
from tests.plans.driver import CALL, STRONG, Driver, node


def test_a_repair_that_repeats_a_failed_action_is_refused_whatever_its_spacing():
    plan = Driver(node("a", ensures=STRONG))
    plan.fails("a")
    assert "quarantined" in plan.replies("a", action={"run": "make    a\n"})
    assert plan.spent("repairs") == 0


def test_a_bridge_may_not_start_with_the_failed_action_under_a_new_id():
    plan = Driver(node("a"))
    plan.fails("a")
    assert "quarantined" in plan.replies("a", nodes=[node("x", run="make a")])


def test_the_same_command_runs_again_once_a_bridge_has_changed_its_view():
    plan = Driver(node("a"))
    plan.fails("a")
    plan.replies("a", nodes=[node("x")])
    plan.passes("x", "a", "accept")
    assert (plan.run.header.status, plan.run.nodes["a"].attempts) == ("accepted", 2)


def test_the_same_command_is_not_dispatched_after_a_bridge_that_changed_nothing():
    plan = Driver(node("a"))
    plan.fails("a")
    plan.replies("a", nodes=[node("x")])
    plan.passes("x", changes=False)
    assert plan.commit(lanes.take, plan.run.nodes["a"].ticket, "worker") == []
    assert (plan.run.nodes["a"].failures[-1].kind, plan.run.nodes["a"].attempts) == ("quarantined", 1)


def test_a_failed_precondition_quarantines_nothing_and_goes_straight_to_a_bridge():
    plan = Driver(node("a", requires=[{"file": "in"}], ensures=STRONG))
    plan.fails("a", "precondition")
    assert not plan.run.quarantine
    assert plan.job("a").brief.want == "bridge"


def test_a_node_whose_checks_held_before_it_ran_is_not_repaired():
    plan = Driver(node("a", ensures=STRONG))
    plan.fails("a", was_false=False)
    brief = plan.job("a").brief
    assert (brief.want, brief.replaceable) == ("bridge", [])


def test_a_repair_gets_none_of_the_authors_network_and_secrets():
    author = node("a", ensures=STRONG, network=True, effect="none", secrets=["KEY", "OPEN"])
    plan = Driver(author, allow={"secrets": ["OPEN"]})
    plan.fails("a")
    plan.replies("a", action={"run": "fix"})
    repaired = plan.job("a").node
    assert (repaired.run, repaired.network, repaired.secrets) == ("fix", False, ["OPEN"])


def test_with_no_replans_left_only_local_repair_remains_until_a_grant():
    plan = Driver(node("a", ensures=STRONG), budget={"replans": 0, "repairs": 1})
    plan.fails("a")
    plan.replies("a", action={"run": "fix"})
    plan.fails("a")
    assert plan.escalation("a").reason == "budget"
    plan.decides("a", "grant", {"replans": 1})
    assert plan.job("a").brief.want == "bridge"


def test_the_first_plan_for_a_goal_costs_no_replan_and_no_churn():
    plan = Driver(budget={"replans": 0})
    plan.fails("accept")
    plan.replies("accept", nodes=[node(f"x{number}") for number in range(12)])
    assert (len(plan.run.nodes), plan.spent("replans"), budgets.churn(plan.run)) == (13, 0, 0)


def test_churn_of_two_is_allowed_and_more_asks_an_operator():
    plan = Driver(node("a"))
    plan.fails("a")
    plan.replies("a", nodes=[node(f"x{number}") for number in range(8)])
    assert budgets.churn(plan.run) == 2
    plan.fails("x0")
    plan.replies("x0", give_up=True)
    plan.replies("x0", nodes=[node("y")])
    assert (plan.escalation("x0").reason, "y" in plan.run.nodes) == ("churn", False)


def test_a_call_waits_while_another_holds_the_tokens_that_it_needs():
    plan = Driver(node("a"), node("b"), budget={"tokens": 15})
    plan.fails("a")
    plan.fails("b")
    plan.asks("a")
    assert not plan.commit(dialogue.reserve, plan.job("b").claim, CALL)
    assert (plan.spent("tokens"), plan.run.nodes["b"].escalation) == (10, None)


def test_the_time_budget_ends_a_wait_for_an_event():
    plan = Driver({"id": "a", "wait": {"event": "paid"}}, budget={"time": 60}, on_escalation="fail")
    plan.commit(lanes.take, plan.run.nodes["a"].ticket, "worker")
    plan.run.now = lanes.wake_at(plan.run)
    plan.commit(waits.tick)
    assert plan.run.header.status == "failed"


def test_nothing_starts_after_the_deadline_even_before_its_timer_fires():
    plan = Driver(node("a", effect="irreversible"), budget={"time": 60})
    job = plan.job("a")
    plan.run.now += 61
    assert plan.commit(attempts.begin, job.claim, job.sources[0]) is None
    assert (plan.run.header.status, dict(plan.run.effects)) == ("waiting", {})
