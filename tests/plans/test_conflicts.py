import random

from replan.common.files import FOLDER, Change
from replan.plans.core.conflicts import writes_of
from tests.plans.driver import Driver, node


def test_the_second_of_two_unordered_writers_fails_with_both_names_and_the_path():
    plan = Driver(node("a"), node("b"))
    plan.passes("a", writes={"workspace/out.txt": "1"})
    plan.passes("b", writes={"workspace/out.txt": "2"})
    assert plan.states("a", "b") == ["verified", "failed"]
    assert '"b" and "a" both change out.txt' in plan.run.nodes["b"].failures[-1].summary


def test_removing_a_folder_conflicts_with_writing_in_it():
    plan = Driver(node("a"), node("b"))
    plan.passes("a", writes=writes_of([Change("workspace/out/deep/x", None, "1", "file")]))
    plan.passes("b", writes=writes_of([Change("workspace/out", FOLDER, None, "folder")]))
    assert plan.states("b") == ["failed"]


def test_writers_conflict_exactly_when_they_differ_and_neither_comes_after_the_other():
    outcomes = set()
    for seed in range(200):
        rng, above, nodes = random.Random(seed), {}, []
        for id in "abcdefghij":
            needs = rng.sample(list(above), min(len(above), rng.randint(1, 4)))
            above[id] = {*needs, *(name for need in needs for name in above[need])}
            nodes.append(node(id, *needs))
        plan, left = Driver(*nodes, repair=False), {}
        for id in above:
            writes = {path: rng.choice("112") for path in "xy" if rng.random() < 0.6}
            rivals = [left[other] for other in left.keys() - above[id]]
            clash = any(rival.get(path, content) != content for rival in rivals for path, content in writes.items())
            plan.passes(id, writes=writes)
            assert plan.states(id) == ["failed" if clash else "verified"], seed
            outcomes.add(clash)
            if clash:
                plan.decides(id, "skip")
            else:
                left[id] = writes
    assert outcomes == {True, False}
