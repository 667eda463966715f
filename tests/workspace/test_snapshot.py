import hashlib
import os
import random
from pathlib import Path

import pytest

from replan.plans.errors import Refused
from replan.workspace import snapshot as snapshots
from replan.workspace.apply.application import export
from replan.workspace.content import CHUNK
from replan.workspace.folders import inside
from replan.workspace.snapshot import snapshot
from tests.workspace.folders import FOLDER, Link, git, make, random_files, read


async def paths(trees, *arguments, folders=False, **options):
    tree = await snapshot(trees, *arguments, **options)
    found = [(path.removeprefix("workspace/"), entry) async for path, entry in trees.walk(tree)]
    return {path for path, entry in found if folders or entry.kind != "folder"}


async def test_a_folder_comes_back_with_its_names_links_modes_and_times(trees, tmp_path):
    folder = make(tmp_path / "in", {**random_files(random.Random(1)), "empty": FOLDER, "old": "x", "out": Link("/")})
    os.utime(folder / "old", ns=(5, 1_000_000_123))
    (folder / "old").chmod(0o640)
    (folder / "empty").chmod(0o750)
    await export(trees, await snapshot(trees, folder), tmp_path / "out")
    assert read(tmp_path / "out") == read(folder)
    for name in ("old", "empty", "out"):
        was, now = os.lstat(folder / name), os.lstat(tmp_path / "out" / name)
        assert (now.st_mode, now.st_mtime_ns) == (was.st_mode, was.st_mtime_ns)


async def test_no_folder_is_an_empty_workspace_and_a_missing_one_is_refused(trees, tmp_path):
    assert await paths(trees, None, folders=True) == set()
    with pytest.raises(Refused, match=r"nowhere.*not a folder"):
        await snapshot(trees, tmp_path / "nowhere")


async def test_it_leaves_out_exactly_what_git_ignores(trees, tmp_path):
    patterns = ["a", "b/", "/a", "*.log", "*", "*/", "a/*", "a/**", "**/b", "a/**/x.log", "b/a/", "[ab]", "x.*", "?"]
    patterns += ["/*", "a/**/", "**/a/*", "# a", "a\\", "[", "b  ", "*/a", "**/"]
    for seed in range(40):
        dice = random.Random(seed)
        files = {f"{at}{name}": "" for at in ("", "a/", "a/a/", "a/b/", "b/", "b/a/") for name in ("x.log", "y")}
        files |= {"b/b": "", "a/b/a": ""}
        for at in ("", "a/", "b/a/"):
            lines = [dice.choice(["", "!"]) + pattern for pattern in dice.sample(patterns, 3)]
            files[f"{at}.gitignore"] = dice.choice(["\n", "\r\n"]).join(lines)
        folder = make(tmp_path / str(seed), files)
        git(folder, "init", "-q", "--template=")
        kept = set(git(folder, "ls-files", "-z", "--others", "--exclude-standard").split("\0")) - {""}
        assert await paths(trees, folder) == kept, {name: text for name, text in files.items() if text}


async def test_the_rules_of_the_repository_around_it_count_unless_they_ignore_the_folder(trees, tmp_path):
    files = {".git": FOLDER, ".gitignore": ".env\nbuild\n", "app/.env": "", "app/a": "", "build/.env": ""}
    repository = make(tmp_path / "r", files)
    assert await paths(trees, repository / "app") == {"a"}
    assert await paths(trees, repository / "build") == {".env"}


@pytest.mark.parametrize(
    ("include", "more"),
    [
        ([], set()),
        (["build/deep/k.csv"], {"build", "build/deep", "build/deep/k.csv"}),
        (["*.csv"], {"build", "build/deep", "build/deep/k.csv"}),
        (["build", "!*.csv"], {"build", "build/deep", "build/o"}),
        ([".git"], {".git", ".git/g.csv"}),
    ],
)
async def test_include_brings_back_only_what_it_names(trees, tmp_path, include, more):
    folder = make(tmp_path / "w", {".gitignore": "build", ".git/g.csv": "", "build/o": "", "build/deep/k.csv": ""})
    assert await paths(trees, folder, include, folders=True) == {".gitignore", *more}


async def test_skipped_folders_and_pipes_stay_out_whatever_include_says(trees, tmp_path):
    folder = make(tmp_path / "w", {"a": "", "state/key": ""})
    os.mkfifo(folder / "pipe")
    (tmp_path / "alias").symlink_to(folder / "state")
    assert await paths(trees, folder, ["*"], skip=[tmp_path / "alias"], folders=True) == {"a"}


async def test_a_workspace_over_a_limit_is_refused_before_anything_is_stored(trees, blobs, tmp_path, monkeypatch):
    content = os.fsencode(tmp_path)
    folder = make(tmp_path / "w", {"a": content, "b": "", "huge": ""})
    os.truncate(folder / "huge", 2_000_000_001)
    with pytest.raises(Refused, match="limit of 2 GB, reached at 'huge'"):
        await snapshot(trees, folder)
    os.truncate(folder / "huge", 0)
    monkeypatch.setattr(snapshots, "MAX_FILES", 2)
    with pytest.raises(Refused, match="limit of 2 files"):
        await snapshot(trees, folder)
    assert await blobs.missing([hashlib.sha256(content).hexdigest()])


@pytest.mark.parametrize("what", [b"x" * (CHUNK - 4) + b"open-sesame", Link("open-sesame")], ids=["file", "link"])
async def test_a_secret_is_refused_by_its_file_and_not_shown(trees, tmp_path, what):
    with pytest.raises(Refused, match="/keys' holds") as refusal:
        await snapshot(trees, make(tmp_path / "w", {"keys": what}), forbidden=[b"open-sesame"])
    assert "sesame" not in str(refusal.value)


def test_only_folders_really_inside_the_roots_are_allowed(tmp_path):
    make(tmp_path, {"root/w": FOLDER, "root-2": FOLDER, "root/out": Link("../root-2"), "alias": Link("root")})
    assert inside(tmp_path / "alias/w", [tmp_path / "alias"]) == tmp_path / "root/w"
    for folder in (tmp_path / "root-2", tmp_path / "root/out", tmp_path / "root/..", Path("w"), Path("/\0")):
        with pytest.raises(Refused, match="not inside REPLAN_WORKSPACE_ROOTS"):
            inside(folder, [tmp_path / "root"])
    with pytest.raises(Refused, match="set REPLAN_WORKSPACE_ROOTS"):
        inside(tmp_path, [])
