"""Awkward files come through every way of handing a result over."""

import os
import random
import stat

import pytest

from replan.workspace.apply.application import apply, export
from replan.workspace.content import CHUNK
from replan.workspace.git import commit_branch
from replan.workspace.snapshot import snapshot
from tests.workspace.folders import FOLDER, NAMES, Link, Script, commit_all, git, make, read

ODD = [*NAMES, "--help", " lead", "trail ", "日本語", "עברית", "e\u0301", ":(glob)*", "a\\b", "n" * 255, "語" * 85]
AWKWARD = {
    **{f"files/{name}": name for name in ODD},
    **{f"folders/{name}/{name}": Script(os.fsencode(name)) for name in ODD},
    **{f"links/{name}": Link(name + "?") for name in ODD},
    "/".join(["d" * 250] * 11): "deep",
    "absolute": Link("/nowhere/at/all"),
    "to-folder": Link("files"),
    "loop": Link("loop"),
    "empty/inner": FOLDER,
    "locked/inner/file": "kept",
    "chunks": random.Random(0).randbytes(2 * CHUNK + 1),
    "repeats": bytes(2 * CHUNK),
}
MODES = {"locked/inner/file": 0o444, "locked/inner": 0o555, "locked": 0o500, "chunks": 0o400}


def modes(folder):
    return {name: stat.S_IMODE(os.lstat(folder / name).st_mode) for name in read(folder)}


@pytest.fixture
async def run(trees, tmp_path):
    """The trees before and after, the user's repository, and the folder that is wanted."""
    user, wanted = make(tmp_path / "user", {"chunks": "small", "empty": "a file"}), make(tmp_path / "wanted", AWKWARD)
    commit_all(user)
    for name, mode in MODES.items():
        (wanted / name).chmod(mode)
    return await snapshot(trees, user), await snapshot(trees, wanted), user, wanted


async def test_they_are_applied_and_taken_away_again(trees, run):
    before, after, user, wanted = run
    original = read(user)
    await apply(trees, before, after, user)
    assert (read(user), modes(user)) == (read(wanted), modes(wanted))
    await apply(trees, after, before, user)
    assert read(user) == original


async def test_they_are_exported(trees, run, tmp_path):
    _, after, _, wanted = run
    await export(trees, after, tmp_path / "out")
    assert (read(tmp_path / "out"), modes(tmp_path / "out")) == (read(wanted), modes(wanted))


async def test_a_branch_holds_all_of_them_that_git_can(trees, run):
    before, after, user, wanted = run
    await commit_branch(trees, before, after, user, "odd", "Add them")
    git(user, "checkout", "-q", "odd")
    assert read(user, folders=False) == read(wanted, folders=False)
