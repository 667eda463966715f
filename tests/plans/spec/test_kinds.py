import os
import subprocess
import sys
from pathlib import Path

import pytest
from pydantic import ValidationError

import replan
from replan.common.text import digest
from replan.plans.execution.submission import task_digest
from replan.plans.policy.signatures import signature
from replan.plans.spec.actions import ACTION_KINDS, ActionKind, Goal, NodeAction, RunAction, WriteAction
from replan.plans.spec.checks import CHECK_KINDS, Check, CheckKind, FileCheck
from replan.plans.spec.nodes import Node
from replan.plans.spec.task import Task

CHECKS = [
    {"exit": [0, 1]},
    {"file": "./a", "min_bytes": 1, "contains": "b", "sha256": "A" * 64, "schema": "object"},
    {"run": "sh  check.sh", "network": True, "secrets": "KEY", "timeout": "5m"},
    {"pytest": "tests::test_a"},
    {"function": "m:f", "cases": "hidden/cases.jsonl"},
    {"judge": "judge.py", "function": "m.py:f"},
    {"tool": "holds", "with": {"b": 1, "a": None}},
    {"operator": "Fine?"},
]
NODES = [
    {"id": "run", "run": "make  all", "ensures": CHECKS},
    {"id": "write", "write": "a", "text": ""},
    {"id": "generate", "goal": "Write it", "generate": "b.py", "context": "a", "search": "adaptive"},
    {"id": "tool", "tool": "create", "with": {"table": "t"}, "undo": {"tool": "drop"}},
    {"id": "approve", "approve": "Go?"},
    {"id": "timer", "wait": "1m"},
    {"id": "event", "wait": {"event": "e"}, "outputs": {"n": "integer"}},
    {"id": "goal", "needs": "run", "requires": {"file": "a", "absent": True}},
]


def test_every_kind_is_stored_and_digested_as_in_the_first_release():
    task = Task.model_validate({"goal": "g", "sealed": "hidden/", "nodes": NODES})
    assert task_digest(task.plain(), {}) == "c7e5727891009c3f9e143dbe8125bfe34dd9866fd77cf5fe115cc3398d07dd67"
    signatures = [signature(node, inputs={}, view="v", effects=0) for node in task.nodes]
    assert digest(signatures) == "763d3eec247597aff1fb5cbc4621c305e8d022fa1e09dec003804f57fbad7fed"


@pytest.mark.parametrize(("base", "kind"), [(CheckKind, CHECK_KINDS["exit"]), (ActionKind, Goal)])
def test_a_kind_that_leaves_out_any_property_cannot_be_made(base, kind):
    stated = {name: vars(kind)[name] for name in base.__abstractmethods__}
    type(base)("Whole", (base,), stated)()
    for forgotten in stated:
        rest = {name: value for name, value in stated.items() if name != forgotten}
        with pytest.raises(TypeError, match=forgotten):
            type(base)("Forgetful", (base,), rest)()


@pytest.mark.parametrize(
    ("model", "kinds", "shared"), [(Check, CHECK_KINDS, {"timeout", "sealed"}), (NodeAction, ACTION_KINDS, {"search"})]
)
def test_every_key_of_the_task_file_belongs_to_a_kind(model, kinds, shared):
    assert model.model_fields.keys() - shared == {key for kind in kinds.values() for key in kind.__struct_fields__}


def test_a_kind_has_its_own_keys_and_no_others():
    typed = Check(file="./a", contains="b").typed
    assert (type(typed), typed.file, typed.contains) == (FileCheck, "a", "b")
    assert not hasattr(typed, "run")


def test_a_copy_of_a_node_has_its_own_action():
    node = Node(id="a", run="make")
    assert node.typed_action == RunAction("make")
    assert node.model_copy(update={"run": "other"}).typed_action == RunAction("other")
    assert node.with_action({"write": "f", "text": ""}).typed_action == WriteAction("f", "")
    assert node.with_action(None).typed_action == Goal()
    assert node == node.model_copy() == Node(**dict(node))


def test_an_undo_cannot_be_an_action_that_only_nodes_have():
    with pytest.raises(ValidationError, match="approve"):
        Node(id="a", run="x", effect="undoable", undo={"approve": "Fine?"})


def test_the_constructors_pass_strict_type_checking(tmp_path):
    (tmp_path / "program.py").write_text(
        "from replan.plans.spec.checks import Check\n"
        "from replan.plans.spec.nodes import Node\n"
        "from replan.plans.spec.task import Task\n"
        "node = Node(id='x', run='make', ensures=[Check(run='make test')])\n"
        "task = Task(goal='g', nodes=[node, Node(id='y', approve='Go?')], accept=[Check(file='a', contains='b')])\n"
        "read: list[str | None] = [task.accept[0].file, task.nodes[0].run]\n"
        "Node(run='make')  # type: ignore[call-arg]\n"
    )
    command = [sys.executable, "-m", "mypy", "--strict", "--follow-imports=silent", "program.py"]
    env = os.environ | {"MYPYPATH": str(Path(replan.__file__).parent.parent)}
    done = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout
