import pytest

from replan.plans.errors import Refused
from replan.plans.spec.nodes import Node
from replan.plans.spec.schemas import mismatch
from replan.plans.spec.task import Task
from replan.plans.spec.values import bind_params, check_outputs, for_item, parse_outputs, variables

PARAMS = {
    "code": "string",
    "n": {"type": "integer", "default": 1},
    "dry": {"type": "boolean", "default": False},
    "size": {"enum": [1, 2], "default": 1},
    "day": {"type": "string", "format": "date", "default": "2027-01-02"},
}
TASK = Task(goal="g", params=PARAMS)
NODE = Node(id="a", run="x", outputs={"n": "integer", "any": {}})


def test_typed_parameters_are_read_by_their_schema():
    bound = bind_params(TASK, {"code": "1.10", "dry": "True", "size": "2"}, text=True)
    assert bound == {"code": "1.10", "n": 1, "dry": True, "size": 2, "day": "2027-01-02"}
    with pytest.raises(Refused, match="not of type 'integer'"):
        bind_params(TASK, {"code": "x", "n": "2"}, text=False)


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ({}, "--param code=VALUE"),
        ({"cod": "x"}, 'Did you mean "code"'),
        ({"code": "x", "n": "1.5"}, "integer"),
        ({"code": "x", "n": "NaN"}, "NaN"),
        ({"code": "x", "day": "01/02/2027"}, "not a 'date'"),
        ({"code": "\udcff"}, "surrogate"),
        ({"code": "x" * 2**17}, "128 KB"),
    ],
)
def test_a_bad_parameter_is_refused(given, words):
    with pytest.raises(Refused, match=words):
        bind_params(TASK, given, text=True)


def test_outputs_are_what_the_command_wrote():
    assert parse_outputs(NODE, b'{"n": 1, "any": [null]}\n') == {"n": 1, "any": [None]}
    assert parse_outputs(Node(id="a"), None) == {}


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (None, "nothing was written"),
        (b"\xff{", "not JSON"),
        (b"[]", "one JSON object"),
        (b'{"n": 1}', '"any" is missing'),
        (b'{"n": 1, "any": 1, "more": 1}', "not declared"),
        (b'{"n": true, "any": 1}', "not of type 'integer'"),
        (b'{"n": 1, "any": NaN}', "NaN"),
        (b'{"n": 1, "any": "\\u0000"}', "NUL"),
        (b'{"n": 1, "any": {"\\ud800": 1}}', "surrogate"),
        (b"[" * 100_000, "nested"),
        (b" " * 2**20 + b"{}", "1 MB"),
    ],
    ids=range(11),
)
def test_bad_outputs_are_refused(data, words):
    with pytest.raises(Refused, match=words):
        parse_outputs(NODE, data)


def test_a_tools_outputs_have_the_same_limits():
    for value, words in (("x" * 2**20, "1 MB"), (b"x", "not a JSON value")):
        with pytest.raises(Refused, match=words):
            check_outputs(NODE, {"n": 1, "any": value})


def test_a_mismatch_is_short_and_says_where():
    why = mismatch({"items": {"type": "integer"}}, [1, "x" * 10_000])
    assert why.endswith("is not of type 'integer' (at $[1])")
    assert len(why) < 400
    assert "never ends" in mismatch({"$ref": "#"}, 1)


def test_variables_hold_strings_as_they_are_and_leave_out_what_cannot_be_passed():
    values = {"a": "x y", "b": [1, "é"], "c": None, "long": "é" * 2**16}
    assert variables("INPUT", values) == {"INPUT_A": "x y", "INPUT_B": '[1,"é"]', "INPUT_C": "null"}
    assert len(variables("INPUT", {f"v{n}": "x" * 100_000 for n in range(30)})) == 5


def test_a_copy_has_the_item_in_its_paths_and_goal_but_not_in_its_commands():
    node = Node(id="a", goal="Port {item}", for_each="b.c", run="cat {item}", ensures={"file": "out/{item}.py"})
    copy = for_item(node, 3, "$(x) y")
    assert copy == Node.model_validate(copy.plain())
    assert copy.plain() == {
        "id": "a[3]",
        "goal": "Port $(x) y",
        "run": "cat {item}",
        "ensures": [{"file": "out/$(x) y.py"}],
    }
    with pytest.raises(Refused, match="leaves the workspace"):
        for_item(node, 0, "../../x")
