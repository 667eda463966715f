import pytest

from replan.plans.core import effects
from replan.plans.core.claims import Stale
from replan.plans.execution import attempts, interruptions, lanes
from replan.plans.operator import controls
from replan.plans.state.records import Delta
from tests.plans.driver import Driver, node

UNDOABLE = {"effect": "undoable", "undo": {"run": "take back"}}


def test_a_shared_descendant_is_pending_again_only_when_no_ancestor_is_failed():
    plan = Driver(node("a"), node("b"), node("c", "a", "b"), node("d", "c"), repair=False)
    plan.fails("a")
    plan.fails("b")
    plan.decides("a", "retry")
    assert plan.states("c", "d") == ["invalidated"] * 2
    plan.decides("b", "retry")
    assert plan.states("c", "d") == ["pending"] * 2


def test_a_skipped_node_takes_with_it_only_those_that_take_its_outputs():
    may = node("may", optional=True, outputs={"n": {"type": "integer"}})
    plan = Driver(may, node("takes", "may", inputs={"n": "may.n"}), node("follows", "takes"), repair=False)
    plan.fails("may")
    assert plan.states("may", "takes", "follows") == ["skipped", "skipped", "ready"]


def test_the_bridge_to_a_skipped_node_is_in_no_view():
    plan = Driver(node("may", optional=True), node("after", "may"), budget={"replans": 1})
    plan.fails("may")
    plan.replies("may", nodes=[node("x")])
    plan.passes("x")
    plan.fails("may")
    assert plan.states("x", "may") == ["skipped"] * 2
    assert plan.job("after").sources == [plan.run.setup.tree]


def test_copies_are_skipped_when_their_list_is():
    items = node("list", optional=True, outputs={"items": {"type": "array"}})
    plan = Driver(items, node("each", "list", for_each="list.items"), repair=False)
    plan.passes("list", outputs={"items": [1]})
    plan.commit(controls.revoke, "list")
    plan.fails("list")
    assert plan.states("each[0]", "each") == ["skipped"] * 2


@pytest.mark.parametrize(("changes", "start"), [(True, "reuse"), (False, "act")])
def test_after_a_revoke_a_descendant_is_reused_only_if_its_view_is_as_before(changes, start):
    plan = Driver(node("a"), node("b", "a"), node("other"))
    plan.passes("a", "b", "other")
    plan.commit(controls.revoke, "a")
    assert plan.states("a", "b", "other") == ["ready", "pending", "verified"]
    plan.passes("a", changes=changes)
    assert plan.job("b").started == start


def test_a_revoke_undoes_effects_in_reverse_before_anything_runs_again():
    plan = Driver(node("a", **UNDOABLE), node("b", "a", **UNDOABLE))
    plan.passes("a", "b")
    plan.commit(controls.revoke, "a")
    for id in "ba":
        assert [name for name, record in plan.run.nodes.items() if record.step] == [id]
        claim = plan.job(id).claim
        plan.commit(interruptions.begin_undo, claim)
        plan.commit(interruptions.undone, claim, None, None)
    assert plan.states("a", "b") == ["ready", "pending"]


def test_a_voided_claim_stays_void_when_its_lane_comes_back_to_the_node():
    plan = Driver(*({"id": id, "needs": needs, "write": id, "text": ""} for id, needs in [("a", []), ("b", ["a"])]))

    def finish(run, job):
        attempts.passed(run, job.claim, Delta(job.sources[0]))
        return lanes.absorb(run, job.claim, "worker")

    first = plan.job("a")
    [voided] = plan.commit(finish, first)

    def revoke_and_go_on(run):
        controls.revoke(run, "a")
        effects.advance(run)
        return lanes.absorb(run, first.claim, "worker")

    [again] = plan.commit(revoke_and_go_on)
    [fresh] = plan.commit(finish, again)
    assert (fresh.claim.node, fresh.claim.ticket) == ("b", voided.claim.ticket)
    with pytest.raises(Stale):
        plan.commit(finish, voided)
