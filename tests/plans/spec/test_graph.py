import subprocess
import sys
import time

import pytest

from replan.plans.errors import Refused
from replan.plans.loading import parse
from replan.plans.spec import graph

NEEDS = {"d": ["c", "a"], "a": [], "b": ["a"], "c": ["b"], "e": []}
TASK = """\
goal: g
nodes:
  - {id: a, run: x, outputs: {n: integer}}
  - {id: b, needs: a, inputs: {n: a.n}, generate: b.py, ensures: {run: y}}
"""


def imports_networkx(code):
    done = subprocess.run(
        [sys.executable, "-c", f"import sys\n{code}\nprint('networkx' in sys.modules)"],
        capture_output=True,
        text=True,
        check=True,
    )
    return done.stdout.split()[-1] == "True"


def test_checking_and_submitting_a_plan_that_is_in_order_does_not_import_networkx(tmp_path):
    (path := tmp_path / "task.yaml").write_text(TASK)
    code = f"""
import replan.services.submissions
from replan.cli.main import main
from replan.plans.execution import lanes, submission
from replan.plans.loading import load

lanes.settle(submission.unstarted_run(load({TASK.encode()!r}, "task")))
sys.argv = ["replan", "check", {str(path)!r}]
try:
    main()
except SystemExit as stop:
    assert not stop.code
"""
    assert not imports_networkx(code)


def test_a_plan_that_is_out_of_order_is_sorted_by_networkx():
    task = {"goal": "g", "nodes": [{"id": "b", "needs": "a"}, {"id": "a"}]}
    assert imports_networkx(f"from replan.plans.loading import parse; parse({task})")


def test_orders_and_ancestors():
    assert graph.in_layers(NEEDS) == ["a", "e", "b", "c", "d"]
    assert graph.parents_first({"e": [], "d": ["b", "a"], "a": [], "b": []}) == ["e", "b", "a", "d"]
    assert graph.ancestors(NEEDS, ["c", "e"]) == {"a", "b"}


def test_a_cycle_behind_a_long_chain_is_found_in_one_search():
    chain = [{"id": f"n{at}", "needs": [f"n{at + 1}"]} for at in range(5000)]
    nodes = [*chain, {"id": "n5000"}, {"id": "x", "needs": "y"}, {"id": "y", "needs": "x"}]
    graph.in_layers({})  # the import is not timed
    began = time.process_time()
    with pytest.raises(Refused, match="x -> y -> x"):
        parse({"goal": "g", "nodes": nodes})
    assert time.process_time() - began < 5  # a search from each node takes a minute
