import gc
import json

import pytest

from replan.plans.errors import Refused
from replan.plans.loading import load
from tests.plans.driver import node


def test_a_large_task_is_read_with_hardly_a_collection():
    data = json.dumps({"goal": "Many", "nodes": [node(f"n{number}") for number in range(5000)]}).encode()
    thresholds, before = gc.get_threshold(), sum(each["collections"] for each in gc.get_stats())
    gc.set_threshold(700)
    try:
        load(data, "task")
    finally:
        gc.set_threshold(*thresholds)
    assert sum(each["collections"] for each in gc.get_stats()) - before < 10


@pytest.mark.parametrize("enabled", [True, False])
def test_a_refusal_leaves_the_collector_as_it_was(enabled):
    (gc.enable if enabled else gc.disable)()
    try:
        with pytest.raises(Refused):
            load(b"goal: [", "task")
        assert gc.isenabled() == enabled
    finally:
        gc.enable()
