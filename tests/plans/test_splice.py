import pytest

from tests.plans.driver import STRONG, Driver, node

NUMBER = {"n": {"type": "integer"}}


def failed_at_b(*nodes, **settings):
    plan = Driver(node("a"), *nodes, **settings)
    plan.passes("a")
    plan.fails("b")
    return plan


def test_a_bridge_goes_between_the_verified_frontier_and_the_failed_node():
    plan = failed_at_b(node("b", "a"), node("c", "b"), node("other"))
    assert plan.states("b", "c", "other") == ["failed", "invalidated", "ready"]
    assert plan.replies("b", nodes=[node("x"), node("y", "x")]) is None
    assert [plan.needs(id) for id in "xyb"] == [{"a"}, {"x"}, {"y"}]
    assert plan.states("a", "x", "b", "c") == ["verified", "ready", "pending", "pending"]
    assert (plan.run.header.revision, plan.spent("replans")) == (2, 1)


@pytest.mark.parametrize(
    ("reply", "why"),
    [
        ({"nodes": [node("x")], "replaces": ["b"]}, "must stay"),
        ({"nodes": [node("x")], "replaces": ["c"]}, "must stay"),
        ({"nodes": [node("x")], "replaces": ["accept"]}, "must stay"),
        ({"nodes": [node("x")], "replaces": ["a"]}, "neither the failed node nor below"),
        ({"nodes": [node("x", "y"), node("y", "x")]}, "cycle"),
        ({"nodes": [node("x", "c")]}, "not one of the new nodes"),
        ({"nodes": [node("a")]}, "is taken"),
        ({"nodes": [node("x", network=True)]}, "network is not allowed"),
        ({"nodes": [node("x", secrets=["KEY"])]}, "not allowed"),
        ({"nodes": [{"id": "x", "tool": "deploy"}]}, "not allowed"),
        ({"nodes": [node("x", inputs={"n": "a.n"})]}, "not an output"),
        ({"nodes": [node("x", requires=[{"exit": 0}])]}, "exit check"),
        ({"nodes": [{"id": "x", "write": "f", "text": "t", "outputs": NUMBER}]}, "declares outputs"),
    ],
)
def test_a_bad_bridge_is_refused_with_its_reason_and_costs_no_replan(reply, why):
    plan = failed_at_b(node("b", "a"), node("c", "b"))
    assert why in plan.replies("b", **reply)
    assert (plan.run.header.revision, plan.spent("replans"), len(plan.run.nodes)) == (1, 0, 4)


def test_the_third_refusal_escalates():
    plan = failed_at_b(node("b", "a"))
    for _ in range(3):
        plan.replies("b", nodes=[node("a")])
    assert plan.escalation("b").reason == "gave_up"


def test_an_unpinned_node_loses_its_action_and_keeps_its_checks_and_outputs():
    plan = failed_at_b(node("b", "a", ensures=STRONG, outputs=NUMBER), budget={"repairs": 0})
    assert "a write gives none" in plan.replies("b", nodes=[{"id": "x", "write": "f", "text": "t"}], replaces=["b"])
    plan.replies("b", nodes=[node("x")], replaces=["b"])
    plan.passes("x", outputs={"n": 7})
    job = plan.job("b")
    assert (job.node.action, job.node.ensures[0].run, job.outputs) == (None, "judge", {"n": 7})


def test_a_kept_node_keeps_its_ancestors_and_takes_its_inputs_from_the_bridge():
    gone = node("c", "b", "side", replaceable=True, outputs=NUMBER)
    plan = failed_at_b(node("b", "a"), node("side"), gone, node("d", "c", inputs={"n": "c.n"}))
    plan.replies("b", nodes=[node("x")], replaces=["c"])
    assert "c" not in plan.run.nodes
    assert plan.needs("d") == {"b", "side", "x"}
    assert plan.run.node("d").inputs == {"n": "x.n"}


def test_repair_false_keeps_a_replaceable_node_in_the_plan():
    plan = failed_at_b(node("b", "a"), node("c", "b", replaceable=True, repair=False))
    assert "must stay" in plan.replies("b", nodes=[node("x")], replaces=["c"])


def test_a_bridge_to_a_copy_replaces_nothing_beyond_it():
    plan = Driver(node("each", for_each=[1, 2]), node("after", "each", replaceable=True))
    plan.fails("each[0]")
    assert "must stay" in plan.replies("each[0]", nodes=[node("x")], replaces=["after"])


@pytest.mark.parametrize(
    "below",
    [
        [],
        [node("c", "b", ensures=STRONG, optional=True)],
        [node("c", "b", ensures=STRONG, for_each=[])],
        [node("may", optional=True, outputs=NUMBER), node("c", "b", "may", ensures=STRONG, inputs={"n": "may.n"})],
    ],
)
def test_a_bridge_that_no_check_is_sure_to_judge_is_only_a_proposal(below):
    plan = failed_at_b(node("b", "a"), *below, accept=[])
    plan.replies("b", nodes=[node("x")])
    assert "x" not in plan.run.nodes
    plan.decides("b", "approve")
    assert plan.states("x") == ["ready"]


def test_a_bridge_may_not_remove_the_only_check_on_another_branchs_bridge_unasked():
    judge = node("judge", "a", "b", ensures=STRONG, replaceable=True)
    plan = Driver(node("a"), node("b"), judge, node("c", "b", ensures=STRONG), accept=[])
    plan.fails("a")
    plan.replies("a", nodes=[node("x")])
    plan.fails("b")
    plan.replies("b", nodes=[node("y")], replaces=["judge"])
    assert plan.escalation("b").proposal["replaces"] == ["judge"]


def test_a_stale_bridge_costs_no_replan_and_no_refusal_but_only_once():
    plan = Driver(node("a"), node("b"), node("c", "a", "b", replaceable=True))
    plan.fails("a")
    plan.fails("b")
    slow = plan.asks("b")
    plan.replies("a", nodes=[node("x")], replaces=["c"])
    assert plan.answers(slow, nodes=[node("y")], replaces=["c"]) is None
    assert (plan.spent("replans"), plan.run.nodes["b"].step) == (1, "ask")
    assert "neither the failed node nor below" in plan.replies("b", nodes=[node("y")], replaces=["c"])


def test_a_splice_elsewhere_does_not_excuse_a_bad_bridge():
    plan = Driver(node("a"), node("b"))
    plan.fails("a")
    plan.fails("b")
    slow = plan.asks("b")
    plan.replies("a", nodes=[node("x")])
    assert "cycle" in plan.answers(slow, nodes=[node("y", "y")])


def test_a_second_bridge_to_a_node_may_choose_the_id_of_the_first():
    plan = Driver(node("a"))
    for number, id in enumerate(("x", "x-2")):
        plan.fails("a")
        assert plan.replies("a", nodes=[node("x", run=f"mend {number}")]) is None
        plan.passes(id, writes={f"workspace/{id}": "1"})
    assert plan.needs("x-2") == {"x"}


def test_bridges_in_two_branches_may_choose_the_same_ids():
    plan = Driver(node("a"), node("b"))
    for id in "ab":
        plan.fails(id)
        assert plan.replies(id, nodes=[node("x", run=f"mend {id}"), node("y", "x")]) is None
    assert [plan.needs(id) for id in ("a", "b", "y-2")] == [{"y"}, {"y-2"}, {"x-2"}]
