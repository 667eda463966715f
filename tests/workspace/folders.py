"""Real folders for the tests of snapshots, apply, patches and git."""

import os
import shutil
import subprocess
from pathlib import Path
from typing import NamedTuple

from replan.workspace.listings import references
from replan.workspace.snapshot import snapshot

FOLDER = object()
NAMES = ["a", "b", "c d", "é", 'q"\\', "new\nline", "tab\t", "-x", os.fsdecode(b"\xff")]
CONTENTS = [b"", b"one\n", b"one\ntwo", b"one\r\ntwo\r\n", b"a\rb\n", b"\0\1\2" * 40, b"\xff\n", b"--- x\n\n\n"]


class Link(NamedTuple):
    target: str


class Script(NamedTuple):
    content: bytes


def make(folder, files):
    folder.mkdir(parents=True, exist_ok=True)
    for name, what in files.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if what is FOLDER:
            path.mkdir(exist_ok=True)
        elif isinstance(what, Link):
            path.symlink_to(what.target)
        else:
            path.write_bytes(what.content if isinstance(what, Script) else os.fsencode(what))
            path.chmod(0o755 if isinstance(what, Script) else 0o644)
    return folder


def read(folder, *, folders=True):
    found = {}
    for at, inner, files in os.walk(folder):
        inner[:] = [name for name in inner if name != ".git"]
        for path in (Path(at, name) for name in inner + files):
            name = str(path.relative_to(folder))
            if path.is_symlink():
                found[name] = Link(os.readlink(path))
            elif path.is_file():
                found[name] = ("x" if path.stat().st_mode & 0o100 else "-", path.read_bytes())
            elif folders:
                found[name] = FOLDER
    return found


def random_files(random, depth=2):
    files = {}
    for name in random.sample(NAMES, 5):
        content = random.choice(CONTENTS)
        link = Link(random.choice([*NAMES[NAMES.index(name) + 1 :], "nowhere"]))  # no loops, which `git apply` refuses
        files[name] = random.choice([content, content, Script(content), link, FOLDER, FOLDER])
        if files[name] is FOLDER and depth and random.random() < 0.7:
            files |= {f"{name}/{path}": what for path, what in random_files(random, depth - 1).items()}
    return files


async def tree_of(trees, tmp_path, files):
    folder = make(tmp_path / "made", files)
    tree = await snapshot(trees, folder, ["*"])
    shutil.rmtree(folder)
    return tree


def git(folder, *arguments, stdin=b""):
    environment = {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1"}
    command = ["git", "-c", "user.name=Test", "-c", "user.email=test@localhost", *arguments]
    done = subprocess.run(command, cwd=folder, env=environment, input=stdin, capture_output=True)
    assert done.returncode == 0, done.stderr
    return os.fsdecode(done.stdout).removesuffix("\n")


def commit_all(folder):
    git(folder, "init", "-q", "-b", "main")
    git(folder, "add", "-A")
    git(folder, "commit", "-q", "--allow-empty", "-m", "A commit")
    return git(folder, "rev-parse", "HEAD")


async def reachable(blobs, trees):
    """Every blob that these trees need."""
    ahead, found = {tree.address for tree in trees}, set()
    while ahead:
        named = [references(content) for content in (await blobs.get(ahead)).values()]
        found |= ahead | {chunk for _, chunks in named for chunk in chunks}
        ahead = {page for pages, _ in named for page in pages} - found
    return found
