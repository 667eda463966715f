import json
import random
import shutil

import pytest

from replan.plans.errors import Refused
from replan.workspace.apply import application as applying
from replan.workspace.apply.application import apply, export
from replan.workspace.snapshot import snapshot
from tests.workspace.folders import FOLDER, Link, make, random_files, read, tree_of

BEFORE = {"edit": "1", "keep": "1", "old/a": "1", "src/a": "1", "swap": "1", "flat/a": "1"}
AFTER = {"edit": "2", "keep": "1", "new": "2", "src/a": "1", "src/b": "2", "swap/a": "2", "flat": Link("src")}


@pytest.fixture
async def run(trees, tmp_path):
    """The arguments of `apply`, with the folder as the run found it."""
    before, after = await tree_of(trees, tmp_path, BEFORE), await tree_of(trees, tmp_path, AFTER)
    return trees, before, after, make(tmp_path / "user", BEFORE)


@pytest.mark.parametrize("seed", range(12))
async def test_any_folder_becomes_any_other_and_a_second_apply_does_nothing(trees, tmp_path, seed):
    dice = random.Random(seed)
    old, new = random_files(dice), random_files(dice)
    before, after = await tree_of(trees, tmp_path, old), await tree_of(trees, tmp_path, new)
    folder = make(tmp_path / "user", old)
    assert await apply(trees, before, after, folder)
    assert read(folder) == read(make(tmp_path / "wanted", new))
    assert await apply(trees, before, after, folder) == []


async def test_the_users_work_on_other_paths_stays(run, tmp_path):
    mine = {"keep": "mine", "src/mine": "mine"}
    changed = await apply(*run[:3], make(run[3], mine))
    assert changed == ["edit", "flat", "flat/a", "new", "old", "old/a", "src/b", "swap", "swap/a"]
    assert read(run[3]) == read(make(tmp_path / "wanted", AFTER | mine))


def swap_in_a_link(folder, name):
    shutil.move(folder / name, folder / "moved")
    (folder / name).symlink_to("moved")


@pytest.mark.parametrize(
    ("path", "meddle"),
    [
        ("edit", lambda folder: make(folder, {"edit": "3"})),
        ("edit", lambda folder: (folder / "edit").unlink()),
        ("edit", lambda folder: (folder / "edit").chmod(0o600)),
        ("edit", lambda folder: swap_in_a_link(folder, "edit")),
        ("new", lambda folder: make(folder, {"new": "3"})),
        ("new", lambda folder: make(folder, {"new": Link("nowhere")})),
        ("old/a", lambda folder: make(folder, {"old/a": "3"})),
        ("old/ignored.log", lambda folder: make(folder, {"old/ignored.log": "3"})),
        ("flat/.git", lambda folder: make(folder, {"flat/.git/HEAD": "3"})),
        ("old", lambda folder: swap_in_a_link(folder, "old")),
        ("src", lambda folder: swap_in_a_link(folder, "src")),
        ("src", lambda folder: shutil.rmtree(folder / "src")),
    ],
)
async def test_nothing_changes_if_the_user_has_touched_a_path_of_the_run(run, path, meddle):
    meddle(run[3])
    as_left = read(run[3])
    with pytest.raises(Refused, match=f"also changes: '{path}'\\."):
        await apply(*run)
    assert read(run[3]) == as_left


async def test_an_edit_made_while_files_are_fetched_is_kept(run, monkeypatch):
    monkeypatch.setattr(applying, "_flush", lambda files: make(run[3], {"edit": "3"}))
    with pytest.raises(Refused, match="'edit'"):
        await apply(*run)
    assert (run[3] / "edit").read_text() == "3"


async def test_a_half_applied_folder_is_finished(run, tmp_path):
    (run[3] / "swap").unlink()
    shutil.rmtree(run[3] / "flat")
    make(run[3], {"edit": "2", ".replan-staging/0": "as a kill leaves it"})
    await apply(*run)
    assert read(run[3]) == read(make(tmp_path / "wanted", AFTER))


async def test_a_staging_folder_that_came_with_a_copy_is_neither_followed_nor_deleted(run):
    move = {"path": "planted", "slot": ".replan-staging/0", "old": {"kind": "file"}, "new": None}
    stored = json.dumps({"inode": 1, "moves": {"moves": [move], "read_only": {}}})
    as_left = read(make(run[3], {".replan-staging/moves.json": stored, ".replan-staging/0": "content"}))
    with pytest.raises(Refused, match="Move it away"):
        await apply(*run)
    assert read(run[3]) == as_left


async def test_only_the_workspace_is_applied_and_never_a_repositorys_own_files(trees, tmp_path):
    before = await trees.empty()
    after = await tree_of(trees, tmp_path, {".git/hooks/x": "", "sub/.GIT/config": "", "a": ""})
    after = await trees.write(after, "home/b", b"", by_model=False)
    folder = make(tmp_path / "user", {".git": FOLDER})
    assert await apply(trees, before, after, folder) == ["a", "sub"]
    assert sorted(str(path.relative_to(folder)) for path in folder.rglob("*")) == [".git", "a", "sub"]


async def test_export_takes_only_a_new_or_empty_folder(run, tmp_path):
    trees, _, after, used = run
    for place in (used, used / "edit"):
        with pytest.raises(Refused, match="in use"):
            await export(trees, after, place)
    await export(trees, after, make(tmp_path / "empty", {}))
    assert read(tmp_path / "empty") == read(make(tmp_path / "wanted", AFTER))


async def test_a_read_only_folder_is_changed_and_stays_read_only(trees, tmp_path):
    folder = make(tmp_path / "user", {"locked/a": "1"})
    (folder / "locked").chmod(0o555)
    before = await snapshot(trees, folder)
    await apply(trees, before, await trees.write(before, "workspace/locked/a", b"2", by_model=False), folder)
    assert ((folder / "locked/a").read_text(), (folder / "locked").stat().st_mode & 0o777) == ("2", 0o555)
