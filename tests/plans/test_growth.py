"""The work of the rules grows no faster than the plan. It is counted in lines run, which a busy machine cannot sway."""

import sys

import pytest

from replan.plans.core import cascade
from replan.plans.execution import interruptions, lanes, waits
from replan.plans.operator import controls
from replan.reports import summary
from tests.plans.driver import STRONG, Driver, node

PLENTY = {"tokens": 10**9, "usd": 10**6}


def ids(size):
    return [f"n{number}" for number in range(size)]


def chain(size, **keys):
    return [node(id, *[f"n{number - 1}"][:number], **keys) for number, id in enumerate(ids(size))]


def fan(size, **keys):
    return [node(id, **keys) for id in ids(size)]


def finish(plan):
    plan.passes("accept")
    assert summary.summarize(plan.run)["status"] == "accepted"


def a_fan_that_writes_in_one_folder(size):
    plan = Driver(*fan(size), concurrency=8)
    for id in ids(size):
        plan.passes(id, writes={"workspace/out": "folder", f"workspace/out/{id}": id})
    finish(plan)


def a_chain_that_rewrites_one_file(size):
    plan = Driver(*chain(size))
    for id in ids(size):
        plan.passes(id, writes={"workspace/each": id, "workspace/once": str(id == "n0")})
    finish(plan)


def a_chain_that_is_bridged_and_revoked(size):
    plan = Driver(*chain(size))
    plan.fails("n0")
    plan.replies("n0", nodes=[node("x")])
    plan.passes("x", *ids(size))
    plan.commit(controls.revoke, "x")
    plan.passes("x", *ids(size))
    finish(plan)


def mend_each(plan, reply):
    """Every node of the author's fails once."""
    while plan.run.tickets:
        id = next(iter(next(reversed(plan.run.tickets.values()))))
        if plan.run.nodes[id].step == "ask":
            plan.replies(id, **reply(id))
        elif id.startswith("n") and id != "n" and not plan.run.nodes[id].failures:
            plan.fails(id)
        else:
            plan.passes(id)
    assert plan.run.header.status == "accepted"


def copies_that_are_each_repaired(size):
    plan = Driver(node("n", for_each=list(range(size)), ensures=STRONG), budget=PLENTY, concurrency=1)
    mend_each(plan, lambda id: {"action": {"run": "fix"}})


def a_fan_of_goals_that_are_each_planned(size):
    plan = Driver(*fan(size, run=None, ensures=STRONG), budget=PLENTY, concurrency=1)
    mend_each(plan, lambda id: {"nodes": [node(f"to-{id}")]})


def a_fan_of_timers(size):
    plan = Driver(*({"id": id, "wait": number + 1} for number, id in enumerate(ids(size))))
    while plan.run.tickets:
        plan.commit(lanes.take, next(iter(plan.run.tickets)), "worker")
    for id in ids(size):
        plan.run.now = lanes.wake_at(plan.run)
        plan.commit(waits.tick)
        plan.passes(id)
    finish(plan)


def a_chain_of_effects_that_is_undone(size):
    plan = Driver(*chain(size, effect="undoable", undo={"run": "take back"}), on_failure="undo")
    plan.passes(*ids(size))
    plan.commit(controls.cancel)
    for id in reversed(ids(size)):
        claim = plan.job(id).claim
        plan.commit(interruptions.begin_undo, claim)
        plan.commit(interruptions.undone, claim, None, None)
    assert plan.run.header.status == "cancelled"


def a_chain_of_optional_nodes_that_all_fail(size):
    plan = Driver(*chain(size, optional=True), budget={"replans": 0})
    for id in ids(size):
        plan.fails(id)
    finish(plan)


def optional_nodes_fail(size, *last):
    plan = Driver(*chain(size, optional=True), *last, accept=[], budget={"replans": 0})
    for id in ids(size):
        plan.fails(id)
    plan.passes(*(each["id"] for each in last))
    finish(plan)


def optional_nodes_that_fail_with_no_strong_check_below(size):
    optional_nodes_fail(size)


def optional_nodes_that_fail_with_a_strong_check_far_below(size):
    optional_nodes_fail(size, node("check", f"n{size - 1}", ensures=STRONG))


def optional_nodes_that_fail_below_a_wide_join(size):
    wide = [f"w{number}" for number in range(20)]
    first, *rest = chain(size, optional=True)
    plan = Driver(*map(node, wide), first | {"needs": wide}, *rest, budget={"replans": 0})
    plan.passes(*wide)
    for id in ids(size):
        plan.fails(id)
    assert cascade.parents(plan.run, "accept") == wide
    finish(plan)


def a_chain_of_goals_that_are_each_planned(size):
    plan = Driver(*chain(size, run=None, ensures=STRONG), budget=PLENTY)
    mend_each(plan, lambda id: {"nodes": [node(f"to-{id}")]})


def a_chain_that_edits_the_files_of_its_first_node(size):
    plan = Driver(*chain(size))
    plan.passes("n0", writes={f"workspace/{id}": "first" for id in ids(size)})
    for id in ids(size)[1:]:
        plan.passes(id, writes={f"workspace/{id}": "second"})
    finish(plan)


def a_fan_that_edits_the_files_of_an_earlier_fan(size):
    editors = [node(f"edit-{id}", "join") for id in ids(size)]
    plan = Driver(*fan(size), node("join", *ids(size)), *editors, concurrency=1)
    for id in ids(size):
        plan.passes(id, writes={f"workspace/{id}": "first"})
    plan.passes("join")
    for id in ids(size):
        plan.passes(f"edit-{id}", writes={f"workspace/{id}": "second"})
    finish(plan)


def a_chain_that_takes_an_output_of_its_first_node(size):
    plan = Driver(node("n0", outputs={"x": {"type": "integer"}}), *chain(size, inputs={"x": "n0.x"})[1:])
    plan.passes("n0", outputs={"x": 1})
    plan.passes(*ids(size)[1:])
    finish(plan)


def lines_run(scenario, size):
    count, earlier = 0, sys.gettrace()

    def trace(frame, event, _):
        nonlocal count
        count += 1
        return trace if "plans" in frame.f_code.co_filename else None

    sys.settrace(trace)
    try:
        scenario(size)
    finally:
        sys.settrace(earlier)
    return count


SCENARIOS = [
    a_fan_that_writes_in_one_folder,
    a_chain_that_rewrites_one_file,
    a_chain_that_is_bridged_and_revoked,
    copies_that_are_each_repaired,
    a_fan_of_goals_that_are_each_planned,
    a_fan_of_timers,
    a_chain_of_effects_that_is_undone,
    a_chain_of_optional_nodes_that_all_fail,
    optional_nodes_that_fail_with_no_strong_check_below,
    optional_nodes_that_fail_with_a_strong_check_far_below,
    optional_nodes_that_fail_below_a_wide_join,
    a_chain_of_goals_that_are_each_planned,
    a_chain_that_edits_the_files_of_its_first_node,
    a_fan_that_edits_the_files_of_an_earlier_fan,
    a_chain_that_takes_an_output_of_its_first_node,
]


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_four_times_the_nodes_take_about_four_times_the_work(scenario):
    scenario(2)  # whatever is done once, on first use
    assert lines_run(scenario, 400) < 4.2 * lines_run(scenario, 100)
