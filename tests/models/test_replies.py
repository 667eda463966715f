import copy
import json
import random

import pytest

from replan.common.text import is_storable
from replan.plans.errors import Refused
from replan.plans.recovery.replies import Bridge, GiveUp, Probe, Repair, parse_reply

REPAIR = {"reason": "why", "action": {"run": "echo '```{' </think>"}}
NODE = {"id": "lib", "run": "make lib"}


def parse(reply, want="repair"):
    return parse_reply(reply if isinstance(reply, str) else json.dumps(reply), cut_off=False, want=want)


@pytest.mark.parametrize(
    "form",
    ["%s", " \n%s\n", "```json\n%s\n```", "Here:\n```\n%s\n```\nGood luck.", '<think>{"a": 1}?</think>\n%s'],
)
def test_a_reply_is_found_inside_fences_and_after_thinking(form):
    assert parse(form % json.dumps(REPAIR)) == Repair("why", REPAIR["action"])


def test_the_empty_keys_of_a_strict_mode_are_ignored():
    unused = {"reason": "r", "probe": None, "give_up": False}
    action = {"run": "ls", "write": "", "text": "", "tool": None, "with": {}}
    assert parse(unused | {"action": action}) == Repair("r", {"run": "ls"})
    assert parse(unused | {"action": {"run": ""}, "probe": "ls"}) == Probe("r", "ls")
    assert parse(unused | {"nodes": [], "replaces": None, "give_up": True}, "plan") == GiveUp("r")
    node = NODE | {"needs": None, "inputs": {"n": None}, "ensures": [{"file": "a", "run": None}]}
    bridge = parse(unused | {"nodes": [node]}, "bridge")
    assert [each.plain() for each in bridge.nodes] == [NODE | {"ensures": [{"file": "a"}]}]


@pytest.mark.parametrize(("in_order", "needs"), [(True, [[], ["a"], ["a", "b"]]), (False, [[], [], ["a"]])])
def test_nodes_in_order_each_need_the_one_before(in_order, needs):
    nodes = [NODE | {"id": "a"}, NODE | {"id": "b"}, NODE | {"id": "c", "needs": ["a"]}]
    assert [node.needs for node in parse({"in_order": in_order, "nodes": nodes}, "plan").nodes] == needs


def test_an_empty_file_can_be_written():
    assert parse({"action": {"write": "a", "text": ""}}).action == {"write": "a", "text": ""}


def test_a_node_with_the_network_has_no_outside_effect():
    assert parse({"nodes": [NODE | {"network": True}]}, "bridge").nodes[0].effect == "none"


def test_a_cut_off_reply_is_refused_even_if_it_parses():
    with pytest.raises(Refused, match="cut off"):
        parse_reply(json.dumps(REPAIR), cut_off=True, want="repair")


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        (" \n", "empty"),
        ("<think>Let me see", "inside <think>"),
        ("Run mkdir.", "not valid JSON"),
        pytest.param("[" * 100_000, "not valid JSON", id="deep"),
        ("[1]", "must be a JSON object"),
        ('{"probe": "a"} {"probe": "b"}', "goes on after"),
        ('```\n{"probe": "a"}\n```\n```\n{"probe": "b"}\n```', "goes on after"),
        ({"reason": "r"}, 'exactly one of "action"'),
        ({"action": {"run": "ls"}, "give_up": True}, 'exactly one of "action"'),
        ({"give_up": "no"}, 'exactly one of "action"'),
        ({"command": "ls"}, 'the key "command"'),
        ({"nodes": [NODE]}, 'the key "nodes"'),
        ({"action": {"run": "ls", "ensures": [{"exit": [1]}]}}, 'the key "ensures"'),
        ({"action": {"write": "a"}}, '"write" and "text"'),
        ({"action": {"write": "../a", "text": "x"}}, "leaves the workspace"),
        ({"action": {"run": "a\x00"}}, "NUL"),
        ({"probe": "\ud800"}, "surrogate"),
        ('{"action": {"tool": "t", "with": {"n": NaN}}}', "not a number"),
    ],
)
def test_a_refusal_names_the_real_cause(reply, cause):
    with pytest.raises(Refused, match=cause):
        parse(reply)


@pytest.mark.parametrize(
    ("nodes", "cause"),
    [
        ([{"id": "a", "goal": "no action"}], 'exactly one of: "run"'),
        ([{"run": "ls"}], "id"),
        ([NODE | {"effect": "irreversible"}], '"effect" can only be "none"'),
        ([NODE | {"ensures": [{"operator": "Fine?"}]}], 'the key "operator"'),
        ([NODE | {"ensures": {"operator": "Fine?"}}], 'the key "operator"'),
        ([NODE] * 51, "the most is 50"),
        *(
            ([NODE | {key: "1"}], f'the key "{key}"')
            for key in ("approve", "wait", "for_each", "env", "queue", "optional", "unattended", "repair", "with_")
        ),
    ],
)
def test_a_model_cannot_write_what_only_an_author_may(nodes, cause):
    with pytest.raises(Refused, match=cause):
        parse({"nodes": nodes}, "bridge")


def test_mutated_replies_raise_nothing_but_refused():
    rng = random.Random(7)
    odd = [None, True, False, 0, -1, 1e308, 10**30, "", " ", "a", "\x00", "\udc80", [], [[]], [1], {}, {"$ref": 1}]
    checks = [{"file": "a", "schema": {"type": "object"}}, {"exit": [0]}, {"tool": "t", "with": {"a": 1}}]
    rich = NODE | {"needs": ["b"], "ensures": checks, "inputs": {"n": "b.n"}, "outputs": {"n": {"type": "integer"}}}
    seeds = [(REPAIR, "repair"), ({"nodes": [rich], "replaces": ["x"]}, "bridge"), ({"probe": "ls"}, "plan")]

    def mutate(value):
        if not isinstance(value, dict | list) or not value or rng.random() < 0.15:
            return copy.deepcopy(rng.choice(odd))
        key = rng.choice(list(value) if isinstance(value, dict) else range(len(value)))
        value[key] = mutate(value[key])
        return value

    outcomes = set()
    for _ in range(3000):
        reply, want = rng.choice(seeds)
        text = json.dumps(mutate(copy.deepcopy(reply)), ensure_ascii=rng.random() < 0.5)
        if rng.random() < 0.3:
            at = rng.randrange(len(text))
            text = text[:at] + rng.choice(["", '"', "\\", "{", "```", "<think>", "\n"]) + text[at + rng.randrange(3) :]
        try:
            outcomes.add(type(parse(text, want)))
        except Refused as refusal:
            assert is_storable(str(refusal))
            outcomes.add(Refused)
    assert outcomes >= {Repair, Bridge, Probe, Refused}
