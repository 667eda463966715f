import pytest
from pydantic import ValidationError

from replan.plans.spec.checks import Check
from replan.plans.spec.nodes import Node
from replan.plans.spec.problems import explain
from replan.plans.spec.task import Task


def node(**keys):
    return Node.model_validate({"id": "a", **keys})


@pytest.mark.parametrize(
    ("typed", "seconds"), [("90s", 90), ("1h30m", 5400), ("1h 30m", 5400), ("2d", 172800), ("250ms", 0.25), ("5", 5)]
)
def test_durations_are_stored_as_seconds(typed, seconds):
    assert node(wait=typed).wait == seconds


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        *(({"timeout": value}, "timeout") for value in ("1h30", "5M", "-1s", 0, True, float("nan"), float("inf"))),
        *(({"write": path, "text": ""}, "leaves the workspace") for path in ("/etc/x", "../x", "a/../../x", "~/x")),
        ({"run": "x", "approve": "y"}, "two actions"),
        ({"write": "x"}, "write and text"),
        ({"with": {"a": 1}}, "no tool"),
        ({"run": 1.10}, "in quotes"),
        ({"run": "\ud800"}, "surrogate"),
        ({"retries": True}, "number"),
        ({"ensures": {}}, "checks nothing"),
        ({"ensures": {"file": "a", "run": "b"}}, "both file and run"),
        ({"ensures": {"run": "a", "contains": "b"}}, "only a file check"),
        ({"ensures": {"file": "a", "absent": True, "min_bytes": 0}}, "both absent and min_bytes"),
        ({"ensures": {"file": "a", "contains": ""}}, "is empty"),
        ({"ensures": {"file": "a", "sha256": "abc"}}, "64 hexadecimal"),
        ({"outputs": {"n": {"type": "int"}}}, 'Did you mean "integer"'),
        ({"outputs": {"n": {"items": {"minimun": 1}}}}, 'Did you mean "minimum"'),
        ({"outputs": {"n": {"pattern": "("}}}, "not a valid JSON Schema"),
        ({"outputs": {"n": {"items": {"$ref": "other.json"}}}}, "Nothing is fetched"),
        ({"outputs": {"n": {}, "N": {}}}, "upper case"),
        ({"inputs": {"a-b": "x.y"}}, "not a valid name"),
        ({"inputs": {"a": "x"}}, "ancestor's output"),
        ({"env": {"REPLAN_OUTPUT": "x"}}, "reserved"),
        ({"secrets": "PARAM_X"}, "reserved"),
        ({"run": "x", "network": True}, "no effect"),
        ({"run": "x", "effect": "undoable"}, "no undo"),
        ({"run": "x", "undo": {"run": "y"}}, "goes with effect: undoable"),
        ({"run": "x", "effect": "undoable", "undo": {}}, "undo with no action"),
        ({"run": "x", "effect": "irreversible", "retries": 1}, "idempotent"),
        ({"run": "x", "effect": "irreversible", "repair": True}, "never rewrites"),
        ({"approve": "x", "replaceable": True}, "never rewrites"),
    ],
)
def test_a_node_that_breaks_a_rule_is_refused_in_plain_words(keys, words):
    with pytest.raises(ValidationError) as caught:
        node(**keys)
    assert words in explain(caught.value)


@pytest.mark.parametrize(
    "keys",
    [
        {"id": "a[3]", "write": "x", "text": ""},
        {"id": "accept", "ensures": [{"file": "a", "schema": {}}, {"tool": "t", "with": {"a": None}}]},
        {"tool": "t", "with": {"a": [1]}, "undo": {"tool": "u"}, "budget": {"usd": 0.0}},
        {"wait": {"event": "e"}, "for_each": [], "repair": False},
        {"outputs": {"n": {"$ref": "#/$defs/n", "$defs": {"n": {"type": "integer"}}}}},
    ],
)
def test_a_node_is_written_back_as_it_was_given(keys):
    given = node(**keys)
    assert given.plain() == {"id": "a", **keys}
    assert Node.model_validate(given.plain()) == Node.model_validate(given.model_dump()) == given


def test_paths_and_patterns_are_put_in_the_form_that_matches():
    assert Check(file="./a//b/../c d/").file == "a/c d"
    assert Task(goal="g", private=["./keys", "#a", "a//b", "!./b"]).private == ["/keys", "\\#a", "a/b", "!/b"]


def test_an_action_is_swapped_whole_and_the_contract_stays():
    before = node(tool="t", **{"with": {"a": 1}}, ensures={"run": "check"})
    after = before.with_action({"write": "./f", "text": "x"})
    assert (before.kind, before.action) == ("tool", {"tool": "t", "with": {"a": 1}})
    assert (after.kind, after.action, after.ensures) == ("write", {"write": "f", "text": "x"}, before.ensures)
    assert after.with_action(None).plain() == {"id": "a", "ensures": [{"run": "check"}]}
    assert after.with_action(None).action is None
    assert after.with_action({"wait": "1m"}).action == {"wait": 60}
    with pytest.raises(ValidationError, match="ensures"):
        before.with_action({"run": "x", "ensures": []})


@pytest.mark.parametrize(
    ("keys", "strong", "outside", "words"),
    [
        ({"exit": [0, 1]}, False, False, "the action exits 0 or 1"),
        ({"file": "a"}, False, False, "file a exists"),
        ({"file": "a", "absent": True}, False, False, "file a is absent"),
        ({"file": "a", "min_bytes": 2}, False, False, "file a has at least 2 bytes"),
        ({"file": "a", "contains": "b"}, True, False, 'file a contains "b"'),
        ({"run": "x"}, True, False, "`x` exits 0"),
        ({"run": "x", "network": True}, True, True, "`x` exits 0"),
        ({"tool": "t"}, True, True, "tool t holds"),
        ({"operator": "Fine?"}, True, False, "an operator confirms: Fine?"),
    ],
)
def test_a_check_knows_its_strength_and_its_reach(keys, strong, outside, words):
    check = Check.model_validate(keys)
    assert (check.kind, check.strong, check.typed.outside) == (next(iter(keys)), strong, outside)
    assert check.describe() == words
