"""The start of each of `make fuzz`'s campaigns, and the inputs that have found a fault."""

import json

import pytest

from replan.plans.errors import Refused
from replan.plans.loading import load
from tests.fuzzing import growth
from tests.fuzzing.fuzz import campaign
from tests.fuzzing.targets import TARGETS


@pytest.mark.parametrize("name", TARGETS)
def test_a_damaged_input_is_read_or_refused_with_a_cause(name):
    accepted, faults = campaign(name, range(1000))
    assert faults == []
    assert 20 < accepted < 980


@pytest.mark.parametrize(
    ("shape", "size", "cause"),
    [
        ("task: items and checks", 80_000, None),
        ("task: items and context", 10_000, "no strong check"),
        ("task: stars in a pattern", 30, "more than 8 of"),
    ],
)
def test_a_small_task_that_once_took_many_minutes_is_answered(shape, size, cause):
    make, read = growth.SHAPES[shape]
    with growth.limited(30):
        if cause is None:
            assert read(make(size)).nodes
        else:
            with pytest.raises(Refused, match=cause):
                read(make(size))


def test_a_line_end_in_a_schemas_key_does_not_split_a_problem():
    with pytest.raises(Refused, match="not a valid JSON Schema") as caught:
        load(b'{goal: g, nodes: [{id: a, outputs: {rows: {$defs: {"a\\nb": ["!"]}}}}]}', "t")
    assert "\n" not in str(caught.value)


def test_items_times_paths_have_a_limit():
    node = {"id": "a", "for_each": list(range(1001)), "ensures": [{"file": f"{{item}}/{n}"} for n in range(1000)]}
    with pytest.raises(Refused, match="1,000,000 paths"):
        load(json.dumps({"goal": "g", "nodes": [node]}).encode(), "t")
