import random

import pytest

from replan.plans.core import judgement
from replan.plans.execution import submission
from replan.plans.recovery import eligibility, tiers
from replan.plans.spec.task import Task
from replan.plans.state import node_transitions
from replan.plans.state.records import Failure
from replan.reports import explanations
from tests.plans.driver import STRONG, node


def task(*nodes, **keys):
    return Task.model_validate({"goal": "Get there", "nodes": nodes} | keys)


def explained(*nodes, **keys):
    return {found.id: found for found in explanations.explain(task(*nodes, **keys))}


def random_task(chance):
    def maybe(share, **keys):
        return keys if chance.random() < share else {}

    nodes = []
    for number in range(chance.randint(1, 7)):
        needs = [each["id"] for each in nodes if chance.random() < 0.4]
        keys = maybe(0.25, ensures=STRONG) | maybe(0.15, requires=STRONG) | maybe(0.25, optional=True)
        keys |= maybe(0.2, repair=chance.random() < 0.5) | maybe(0.1, budget={"repairs": 0})
        keys |= maybe(0.1, run=None) | maybe(0.1, for_each=["x", "y"])
        keys |= maybe(0.3, inputs={"given": f"{needs[0]}.made"}) if needs else {}
        nodes.append(node(f"n{number}", *needs, outputs={"made": "string"}, **keys))
    keys = maybe(0.2, accept=STRONG) | maybe(0.15, on_escalation="fail") | maybe(0.15, budget={"replans": 0})
    return task(*nodes, **keys)


def what_recovery_does(given, id, *, check_was_false):
    run = submission.unstarted_run(given)
    if run.nodes[id].state == "pending":
        node_transitions.unlock(run, id, quick=False, tainted=False, effects=0)
    node_transitions.fail(run, id)
    pinned = eligibility.pinned_on_its_face(run, id)
    node_transitions.add_failure(run, id, Failure("postcondition", "It exited 1."))
    node_transitions.set_pinned(run, id, not check_was_false if pinned is None else pinned)
    is_judged = eligibility.may_run_unattended(run, id)
    tiers.recover(run, id)
    if run.nodes[id].step != "ask":
        return "none"
    return run.nodes[id].mending.want if is_judged else "proposal"


def test_every_answer_is_what_recovery_does_with_that_failure():
    seen = set()
    for seed in range(150):
        given = random_task(random.Random(seed))
        for found in explanations.explain(given):
            done = [what_recovery_does(given, found.id, check_was_false=was) for was in (True, False)]
            assert done == [found.mending, found.otherwise or found.mending], (seed, found)
            seen.add(tuple(done))
    assert len(seen) == 6  # each of the four, and a repair that may turn out as a bridge or as nothing


def test_with_no_strong_check_it_says_what_to_add_and_adding_it_works():
    found = explained(node("a", ensures=[{"file": "out"}]))["a"]
    assert found.mending == "proposal"
    assert "`repair: true`" in found.advice and "strong check" in found.advice
    assert explained(node("a", repair=True))["a"].mending == "repair"
    assert explained(node("a"), accept=STRONG)["a"].mending == "bridge"


def test_it_admits_that_a_repair_turns_on_the_starting_view():
    found = explained(node("a", ensures=STRONG))["a"]
    assert (found.mending, found.otherwise) == ("repair", "bridge")
    assert "false on its starting view" in found.why


def test_the_files_are_the_writable_ones_and_those_that_its_checks_name_but_no_private_one():
    checks = [{"file": "out.csv", "contains": "x"}, {"file": "keys/a"}]
    found = explained(node("a", ensures=checks), node("b", repair=False), writable=["src/"], private=["keys/"])
    assert (found["a"].may_change, found["b"].may_change) == (("src/", "out.csv"), ())
    assert explained(accept=STRONG)["accept"].may_change == ("**",)


@pytest.mark.parametrize("keys", [{"effect": "irreversible"}, {"run": None, "approve": "Go?"}])
def test_an_effect_or_an_approval_is_mended_only_for_a_false_precondition(keys):
    assert explained(node("a", **keys), accept=STRONG)["a"].mending == "none"
    assert explained(node("a", requires=STRONG, **keys))["a"].mending == "bridge"


def test_a_tool_whose_effect_only_a_worker_knows_is_said_to_be_so():
    found = explained(node("a", run=None, tool="post", ensures=[{"tool": "is_up", "with": {"port": 1}}]))["a"]
    assert "registered with an outside effect" in found.caveats[0]


def test_a_list_that_is_not_known_yet_is_explained_by_one_copy_and_judges_nothing_above_it():
    loop = node("each", "list", for_each="list.names", ensures=[{"file": "{item}.txt", "contains": "x"}])
    found = explained(node("list", outputs={"names": "array"}), loop)
    assert (found["each[*]"].mending, found["each[*]"].may_change) == ("repair", ("{item}.txt",))
    assert found["list"].mending == "proposal"
    assert "may never run" in found["list"].caveats[0]


@pytest.mark.parametrize("last", [{}, {"ensures": STRONG}])
def test_a_long_chain_is_not_walked_for_each_node(monkeypatch, last):
    looks, real = [], judgement.has_strong_check
    monkeypatch.setattr(judgement, "has_strong_check", lambda run, id: looks.append(id) or real(run, id))
    explained(node("n0"), *(node(f"n{n}", f"n{n - 1}") for n in range(1, 300)), node("z", "n299", **last))
    assert len(looks) < 1500  # a few passes; a walk for each node would take 45,000
