"""Which nodes may share a lane."""

import pytest

from replan.plans.core.cascade import is_quick
from replan.plans.execution.submission import unstarted_run
from replan.plans.loading import parse


@pytest.mark.parametrize(
    ("check", "quick"),
    [
        ({"file": "a.py", "contains": "x"}, True),
        ({"operator": "Is it right?"}, True),
        ({"run": "true"}, False),
        ({"pytest": "tests"}, False),
        ({"cases": "cases.jsonl", "function": "a:f"}, False),
        ({"judge": "judge.py", "function": "a:f"}, False),
    ],
)
def test_a_node_is_quick_only_if_its_checks_need_no_sandbox(check, quick):
    node = {"id": "a", "write": "a.py", "text": "x", "ensures": check}
    run = unstarted_run(parse({"goal": "A test", "nodes": [node], "accept": check}))
    assert [is_quick(run, id) for id in ("a", "accept")] == [quick, quick]
