import pytest

from replan.plans.core import budgets
from replan.plans.execution import lanes
from replan.reports.recipes import recipe_of
from tests.plans.driver import STRONG, Driver, node

ONLINE = {"network": True, "effect": "none"}


def after_a_repair(keys, **settings):
    driver = Driver(node("a", ensures=STRONG), node("b", "a", **keys), **settings)
    driver.fails("a")
    driver.replies("a", action={"run": "other"})
    driver.passes("a")
    return driver


def is_asked(driver):
    driver.jobs |= {job.claim.node: job for job in driver.commit(lanes.take, driver.run.nodes["b"].ticket, "worker")}
    return driver.run.nodes["b"].escalation is not None


@pytest.mark.parametrize(
    "keys, settings, asked",
    [
        (ONLINE | {"secrets": ["KEY"]}, {}, True),
        (ONLINE, {"private": ["data/"]}, True),
        (ONLINE, {}, False),
        ({"secrets": ["KEY"]}, {"private": ["data/"]}, False),
        (ONLINE | {"secrets": ["KEY"]}, {"allow": {"secrets": ["KEY"]}}, False),
        (ONLINE | {"sees_private": False}, {"private": ["data/"]}, False),
        (ONLINE | {"secrets": ["KEY"], "unattended": True}, {}, False),
    ],
)
def test_a_command_that_could_send_something_away_waits_below_a_models_work_and_in_its_recipe(keys, settings, asked):
    driver = after_a_repair(keys, **settings)
    assert is_asked(driver) == asked
    if asked:
        assert list(driver.escalation("b").proof["model_written"]) == ["a"]
        driver.decides("b", "approve")
    driver.passes("b", "accept")
    assert driver.run.header.status == "accepted"
    assert any("requires" in entry.node for entry in recipe_of(driver.run).entries) == asked


def test_an_approval_comes_before_the_checks_that_have_the_network():
    check = {"run": "look", "network": True, "secrets": ["KEY"]}
    assert is_asked(after_a_repair({"effect": "irreversible", "requires": [check]}))


def test_it_does_not_wait_below_the_authors_own_work():
    driver = Driver(node("a"), node("b", "a", secrets=["KEY"], **ONLINE))
    driver.passes("a")
    assert not is_asked(driver)


def test_a_nodes_budget_binds_the_bridges_that_replace_it():
    driver = Driver(node("a", replaceable=True, budget={"tokens": 100, "replans": 2}), budget={"repairs": 0})
    for failed, new, left in [("a", "x", 90), ("x", "y", 80)]:
        driver.fails(failed)
        assert driver.replies(failed, nodes=[node(new), node(f"{new}2", new)], replaces=[failed]) is None
        assert [budgets.left(driver.run, id, "tokens") for id in (new, f"{new}2")] == [left, left]
    driver.fails("y")
    assert driver.escalation("y").reason == "budget"
