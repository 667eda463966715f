import random

import pytest

from replan.checks.hidden_files import Hider
from replan.workspace.entries import Entry

PATTERNS = ["held/", "!held/a", "*.key"]


@pytest.mark.parametrize("seed", range(3))
async def test_what_a_hider_remembers_never_changes_what_it_gives(trees, seed):
    dice, hider = random.Random(seed), Hider(trees)
    files = [await trees.store_bytes(text) for text in (b"1", b"2")]
    start = {f"workspace/held/{name}": files[0] for name in "abcdefgh"} | {"workspace/b/x.key": files[0]}
    seen = [await trees.edit(await trees.empty(), start)]
    for _ in range(40):
        tree, path = dice.choice(seen[-3:]), dice.choice(["a", "a", "b", "c", "held/a", "a/a", "b/a", "a/x.key"])
        parent = await trees.lookup(tree, f"workspace/{path}".rpartition("/")[0])
        if parent is None or parent.kind == "folder":
            edit = {f"workspace/{path}": dice.choice([*files, None, Entry("folder", 0o750)])}
            seen.append(await trees.edit(tree, edit, by_model=dice.random() < 0.5))
        given, anew = [await each.without("run", seen[-1], PATTERNS) for each in (hider, Hider(trees))]
        assert [each async for each in trees.differences(given, anew)] == []
        assert not [path async for path, _ in trees.walk(given) if "held" in path or ".key" in path]


async def test_the_hidden_files_are_not_taken_out_anew_for_each_node(trees, monkeypatch):
    file, hider, sizes, edit = await trees.store_bytes(b"1"), Hider(trees), [], trees.edit
    tree = await edit(await trees.empty(), {f"workspace/{number}.key": file for number in range(50)})
    monkeypatch.setattr(trees, "edit", lambda tree, edits: sizes.append(len(edits)) or edit(tree, edits))
    for name in "abc":
        tree = await edit(tree, {f"workspace/{name}": file})
        await hider.without("run", tree, PATTERNS)
    assert sizes == [50, 1, 1]
