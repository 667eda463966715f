import random

import pytest

from replan.plans.errors import Refused
from replan.plans.loading import validate
from replan.plans.spec.node_rules import check_id, order
from replan.plans.spec.task import Task

GIVER = {"id": "v1.2", "run": "x", "outputs": {"cents": "integer"}}


def check(*nodes, **keys):
    validate(Task.model_validate({"goal": "g", "nodes": list(nodes), **keys}))


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"id": "v1.2"}, "two nodes have the id"),
        ({"id": "accept"}, "reserved"),
        ({"needs": "a"}, "a -> a"),
        ({"inputs": {"n": "v1.2.cents"}}, "does not come after"),
        ({"inputs": {"n": "v1.3.cents"}}, 'Did you mean "v1.2"'),
        ({"needs": "v1.2", "inputs": {"n": "v1.2.cent"}}, 'Did you mean "cents"'),
        ({"needs": "v1.2", "for_each": "v1.2.cents"}, "not a list"),
        ({"needs": "v1.2", "for_each": [1], "inputs": {"Item": "v1.2.cents"}}, "which for_each sets"),
        ({"for_each": ["../x"], "write": "{item}", "text": ""}, "leaves the workspace"),
        ({"for_each": [0] * 50_000}, "50,000 nodes"),
        ({"run": "x", "requires": {"exit": 0}}, "exit check in requires"),
        ({"ensures": {"exit": 0}}, "exit check in ensures"),
        ({"effect": "irreversible"}, "only a run or tool"),
        ({"approve": "q", "timeout": 5}, "Use expires"),
        ({"wait": 5, "outputs": {"n": {}}}, "does not give"),
        ({"env": {"K": "x"}, "secrets": "K"}, "both env and secrets"),
    ],
)
def test_a_plan_that_cannot_run_is_refused(keys, words):
    with pytest.raises(Refused, match=words):
        check(GIVER, {"id": "a", **keys})


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"workspace": None}, "no workspace"),
        ({"accept": {"file": "a"}}, "strong check"),
        ({"invariants": {"operator": "q"}}, "operator check in invariants"),
        ({"params": {"n": {"type": "integer", "default": "x"}}}, 'default of "n"'),
    ],
)
def test_a_task_with_no_nodes_needs_a_workspace_and_sound_checks(keys, words):
    sound = {"workspace": ".", "accept": {"run": "x"}}
    check(**sound)
    with pytest.raises(Refused, match=words):
        check(**{**sound, **keys})


def test_the_outputs_of_a_for_each_node_are_lists():
    check({**GIVER, "for_each": [1]}, {"id": "a", "needs": "v1.2", "for_each": "v1.2.cents"})


def test_ids_may_be_in_any_script_but_not_look_like_copies_or_options():
    for id in ("2", "चरण-१", "构建", "a.b_c:d"):
        check_id(id)
    for id in ("", "a[0]", "a b", "a\n", "-a", "invariants", "a" * 129):
        with pytest.raises(Refused):
            check_id(id)


def test_order_ignores_outside_ids_and_shortens_a_long_cycle():
    assert order({"c": ["b", "gone"], "b": ["a"], "a": []}) == ["a", "b", "c"]
    with pytest.raises(Refused, match=r"\(4990 more\)"):
        order({str(n): [str((n + 1) % 5000)] for n in range(5000)})


def test_an_input_is_taken_exactly_when_it_comes_from_an_ancestor():
    for seed in range(200):
        chance, nodes, ancestors = random.Random(seed), [], []
        for n in range(10):
            needs = chance.sample(range(n), min(n, chance.randint(0, 2)))
            ancestors.append(set(needs).union(*(ancestors[need] for need in needs)))
            inputs = {f"from{each}": f"{each}.cents" for each in ancestors[n] if chance.random() < 0.5}
            nodes.append({**GIVER, "id": n, "needs": needs, "inputs": inputs})
        check(*chance.sample(nodes, 10))
        taker = chance.randrange(10)
        nodes[taker]["inputs"]["x"] = f"{chance.choice(sorted(set(range(10)) - ancestors[taker]))}.cents"
        with pytest.raises(Refused, match="does not come after"):
            check(*nodes)


@pytest.mark.timeout(60)  # a walk up the chain from each node would take many minutes
def test_the_longest_chain_with_far_inputs_is_checked_in_one_pass():
    chain = ({**GIVER, "id": n, "needs": n - 1, "inputs": {"x": f"{n // 2}.cents"}} for n in range(1, 49_999))
    with pytest.raises(Refused, match=r'^task: node "last" takes "1.cents", but'):
        check({**GIVER, "id": 0}, *chain, {"id": "last", "needs": 0, "inputs": {"x": "1.cents"}})
