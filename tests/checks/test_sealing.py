"""Sealed files, through the whole engine."""

import pytest

from replan.plans.errors import Refused
from replan.plans.loading import parse
from tests.harness import escalation, repair

FILES = {"tests/held/answer": "forty-two", "tests/open": "x"}
ABSENT = "test ! -e tests/held"


async def test_only_a_sealed_check_sees_them_and_they_come_through_unchanged(engine):
    engine.model.script({"reason": "A look.", "probe": "grep -r . tests"}, repair(f"{ABSENT}; echo 1 > done"))
    ensures = [{"run": "test -e done; grep forty tests/held/answer", "sealed": True}, {"run": ABSENT}]
    plan = [
        {"id": "clear", "run": f"{ABSENT}; cp -r tests copy; rm -r tests"},
        {"id": "mend", "needs": "clear", "run": "true", "ensures": ensures},
    ]
    summary = await engine.run({"nodes": plan, "sealed": "tests/held/", "invariants": {"run": ABSENT}}, FILES)
    assert summary["status"] == "accepted"
    assert await engine.files(summary) == {"tests/held/answer": "forty-two", "copy/open": "x", "done": "1\n"}
    assert "forty" not in "".join(engine.model.prompts)
    await engine.client.apply(summary["id"])
    assert [path.name for path in (engine.workspace / "tests").rglob("*")] == ["held", "answer"]


@pytest.mark.parametrize("command", ["printf forty-two > tests/answer", "rm -r tests; touch tests"])
async def test_not_even_the_author_writes_one(engine, command):
    task = {"nodes": [{"id": "a", "run": command}], "sealed": "answer", "repair": False}
    assert "sealed" in escalation(await engine.run(task, {"tests/answer": "forty-two"}))["message"]


async def test_hiding_follows_a_tree_as_it_changes(bench):
    hider, first = bench.checker.hider, await bench.tree({"a.key": "1", "b": "2"})
    second = await bench.tree({"a.key": None, "in/c.key": "3"}, first)

    async def files(tree):
        return [path async for path, entry in bench.trees.walk(await tree) if entry.kind == "file"]

    for tree in (first, second, first):
        assert await files(hider.without("run", tree, ["*.key"])) == ["workspace/b"]
    assert await files(hider.restored("run", second, ["*.key"], first)) == ["workspace/a.key", "workspace/b"]


def task(node, **keys):
    return parse({"goal": "g", "sealed": "held/", "private": "*.env", "nodes": [{"id": "a", **node}], **keys})


def test_a_check_of_a_sealed_file_is_sealed():
    checks = [{"cases": "held/{item}.jsonl", "function": "{item}:f"}, {"pytest": "held"}, {"pytest": "."}]
    (node,) = task({"generate": "{item}.py", "for_each": ["x"], "ensures": checks}).nodes
    assert [check.sealed for check in node.ensures] == [True, True, False]


@pytest.mark.parametrize(
    ("node", "keys", "words"),
    [
        ({"generate": "a.py", "ensures": {"file": "a.py"}}, {}, "no strong check"),
        ({"generate": "a.py", "context": "held/x"}, {}, "is sealed"),
        ({"generate": "a.py", "context": "{item}", "for_each": ["a.env"]}, {}, "is private"),
        ({"generate": "a.py", "outputs": {"n": "integer"}}, {}, "declares outputs"),
        ({"generate": "a.py", "effect": "irreversible"}, {}, "outside effect"),
        ({"generate": "j.py", "ensures": {"judge": "j.py", "function": "a:f"}}, {}, "the file that judges it"),
        ({"ensures": {"judge": "j.py", "function": "f"}}, {}, "module:name"),
        ({"run": "true"}, {"include": ".git"}, "history"),
    ],
)
def test_a_task_that_would_leak_or_go_unjudged_is_refused(node, keys, words):
    with pytest.raises(Refused, match=words):
        task(node, **keys)
