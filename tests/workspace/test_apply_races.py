"""Whatever happens while `apply` or `export` is at work, no edit is lost and nothing is left half done."""

import contextlib
import errno
import itertools
import multiprocessing
import os
import random
import shutil
import signal
import sys

import pytest

from replan.plans.errors import Refused, ReplanError
from replan.workspace.apply.application import apply, export
from replan.workspace.snapshot import snapshot
from tests.workspace.folders import FOLDER, Link, make, read, tree_of

BEFORE = {"a": "1", "gone": "1", "old/a": "1", "src/a": "1", "swap": "1", "flat/a": "1", "link": Link("a"), "z": "1"}
AFTER = {"a": "2", "src/a": "1", "src/b": "2", "swap/a": "2", "flat": "2", "link": Link("z"), "new/a": "2", "z": "2"}
MINE = "the user's own work"


@pytest.fixture
async def run(trees, tmp_path):
    """The arguments of `apply`, with the folder as the run found it."""
    before, after = await tree_of(trees, tmp_path, BEFORE), await tree_of(trees, tmp_path, AFTER)
    return trees, before, after, make(tmp_path / "user", BEFORE)


@contextlib.contextmanager
def once(condition, action, calls_later=0):
    """Do something between two calls of Python's, some calls after a condition has come true."""
    waiting, done = itertools.count(), []

    def look(frame, event, argument):
        if event in ("call", "c_call") and (done or condition()):
            done[:] = [False]
            if next(waiting) == calls_later:
                sys.setprofile(None)
                done[:] = [True]
                action()

    sys.setprofile(look)
    try:
        yield done
    finally:
        sys.setprofile(None)


def is_replaced(path):
    """A condition that comes true when another file, or none, is at the path."""
    place, inode = str(path), path.lstat().st_ino
    return lambda: not os.path.lexists(place) or os.lstat(place).st_ino != inode


def write(path):
    path.write_text(MINE)


def save_by_rename(path):
    path.with_name("draft").write_text(MINE)
    path.with_name("draft").replace(path)


def make_folder(path):
    path.unlink(missing_ok=True)
    make(path, {"mine": MINE})


def holders(folder):
    return [path for path, what in read(folder).items() if what == ("-", MINE.encode())]


@pytest.mark.parametrize("edit", [write, save_by_rename, make_folder, os.unlink])
async def test_an_edit_to_the_last_file_while_the_first_is_applied_is_kept(run, tmp_path, edit):
    edit(make(tmp_path / "wanted", BEFORE) / "z")
    with once(is_replaced(run[3] / "a"), lambda: edit(run[3] / "z")), pytest.raises(Refused, match=r"Nothing.*'z'"):
        await apply(*run)
    assert read(run[3]) == read(tmp_path / "wanted")


async def test_the_last_of_3000_files_is_kept(trees, tmp_path):
    old, new = ({f"{number:04}": text for number in range(3000)} for text in "12")
    before, after = await tree_of(trees, tmp_path, old), await tree_of(trees, tmp_path, new)
    folder = make(tmp_path / "user", old)
    calls, has_begun = itertools.count(), is_replaced(folder / "0000")
    edit = once(lambda: next(calls) % 1000 == 0 and has_begun(), lambda: write(folder / "2999"))
    with edit, pytest.raises(Refused, match="'2999'"):
        await apply(trees, before, after, folder)
    assert {path.name: path.read_text() for path in folder.iterdir()} == old | {"2999": MINE}


@pytest.fixture(params=["with renameat2", "without renameat2"])
def file_system(request, monkeypatch):
    """Network file systems refuse every flag of renameat2."""

    def refuse(*arguments):
        raise OSError(errno.EINVAL, "Invalid argument")

    if request.param == "without renameat2":
        monkeypatch.setattr("replan.workspace.apply.renames._renameat2", refuse)


async def test_an_edit_of_any_kind_at_any_moment_is_kept(run, tmp_path, file_system):
    folder, wanted, refused = run[3], read(make(tmp_path / "wanted", AFTER)), 0
    paths = ["a", "z", "gone", "old/a", "old/mine", "src/b", "swap", "flat/a", "flat/mine", "new"]
    for seed in range(40):
        dice, edited = random.Random(seed), []
        path, edit = dice.choice(paths), dice.choice([write, save_by_rename, make_folder])

        def meddle(path=path, edit=edit, edited=edited):
            with contextlib.suppress(OSError):  # the user's program may find the path gone, or of another kind
                edit(folder / path)
                edited.append(path)

        shutil.rmtree(folder)
        make(folder, BEFORE)
        original = read(folder)
        with once(is_replaced(folder / "old/a"), meddle, dice.randrange(dice.choice([100, 1500]))):
            try:
                await apply(*run)
                expected = wanted
            except Refused:
                expected, refused = original, refused + 1
        found, top = read(folder), path.partition("/")[0]
        assert not edited or holders(folder), (seed, path, edit)
        others = (name for name in {*found, *expected} if not name.startswith((top, "draft")))
        assert [name for name in others if found.get(name) != expected.get(name)] == [], (seed, path, edit)
    assert refused > 5


@pytest.mark.parametrize(("name", "has_leases"), [("z", True), ("gone", True), ("z", False)])
async def test_a_file_that_is_open_for_writing_is_not_taken_from_its_writer(run, monkeypatch, name, has_leases):
    if not has_leases:
        monkeypatch.setattr("replan.workspace.apply.user_folder.trusted_devices", set)
    with (run[3] / name).open("w+") as writer:
        writer.write("1")
        writer.flush()
        with pytest.raises(Refused, match=f"open for writing.*'{name}'"):
            await apply(*run)
        writer.write(" and more")
    assert (run[3] / name).read_text() == "1 and more"
    assert (run[3] / "a").read_text() == "1"


async def test_a_write_to_a_file_that_has_just_been_replaced_is_kept(run, tmp_path):
    """As by a program that opened the file at the last moment."""
    os.link(run[3] / "a", tmp_path / "handle")
    with once(is_replaced(run[3] / "a"), lambda: write(tmp_path / "handle")), pytest.raises(Refused, match="'a'"):
        await apply(*run)
    assert read(run[3]) == read(make(tmp_path / "wanted", BEFORE | {"a": MINE}))


async def test_going_back_keeps_an_edit_to_a_file_that_was_already_applied(run, tmp_path):
    def edit_both():
        write(run[3] / "a")
        write(run[3] / "z")

    with once(is_replaced(run[3] / "link"), edit_both), pytest.raises(Refused, match=r"'z'.*not put back.*'a'"):
        await apply(*run)
    assert read(run[3]) == read(make(tmp_path / "wanted", BEFORE | {"a": MINE, "z": MINE}))


async def test_edits_to_both_versions_of_a_file_are_both_kept(run, tmp_path):
    def edit_both():
        write(tmp_path / "handle")
        (run[3] / "a").write_text("3")

    os.link(run[3] / "a", tmp_path / "handle")
    with once(is_replaced(run[3] / "a"), edit_both), pytest.raises(Refused, match=r"'a\.replan-kept'"):
        await apply(*run)
    assert read(run[3]) == read(make(tmp_path / "wanted", BEFORE | {"a": "3", "a.replan-kept": MINE}))


@pytest.mark.parametrize("calls_later", range(0, 1500, 100))
async def test_a_file_made_from_inside_a_folder_that_the_run_removes_is_kept(run, calls_later):
    inside, made = os.open(run[3] / "old", os.O_RDONLY), []

    def create():
        with contextlib.suppress(FileNotFoundError):  # once the folder is gone, the program is told so
            with open(os.open("mine", os.O_WRONLY | os.O_CREAT, 0o644, dir_fd=inside), "w") as file:
                file.write(MINE)
            made.append("mine")

    with once(is_replaced(run[3] / "z"), create, calls_later):
        try:
            await apply(*run)
        except ReplanError as error:
            assert made and "'old" in str(error)
        else:
            assert not made
    os.close(inside)
    assert len(holders(run[3])) == len(made)


def deliver_until_signal(url, cache, before, after, folder, number, moment):
    """In a process of its own: apply or export, and get a signal at some moment."""
    import asyncio

    from replan.storage.blobs import Blobs
    from replan.storage.database import Database
    from replan.workspace.trees import Trees

    def send():
        if (folder.parent / "handle").exists():
            write(folder.parent / "handle")
            (folder.parent / "handle").unlink()
        os.kill(os.getpid(), number)

    async def deliver():
        trees = Trees(Blobs(await Database.open(url)), cache)
        if moment == "export":
            with once(lambda: any(path.is_file() for path in folder.rglob("a")), send):
                await export(trees, after, folder)
        else:
            condition = is_replaced(folder / "a") if moment == "renaming" else (folder / ".replan-staging").exists
            with once(condition, send):
                await apply(trees, before, after, folder)

    for each in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(each, signal.SIG_DFL)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        asyncio.run(deliver())
    except KeyboardInterrupt:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        os.kill(os.getpid(), signal.SIGINT)


@pytest.fixture
def interrupt(run, shared_database_url, tmp_path):
    def start(number, moment, folder=run[3]):
        arguments = (shared_database_url, tmp_path / "cache", run[1], run[2], folder, number, moment)
        process = multiprocessing.get_context("fork").Process(target=deliver_until_signal, args=arguments)
        process.start()
        process.join()
        assert process.exitcode == -number

    return start


@pytest.mark.parametrize("moment", ["gathering", "renaming"])
@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP, signal.SIGINT])
async def test_a_signal_leaves_the_folder_as_it_was(run, interrupt, number, moment):
    original = read(run[3])
    interrupt(number, moment)
    assert read(run[3]) == original


async def test_the_next_apply_finishes_one_that_was_killed(run, interrupt, tmp_path):
    interrupt(signal.SIGKILL, "renaming")
    assert not [path async for path, _ in run[0].walk(await snapshot(run[0], tmp_path, ["*"])) if "staging" in path]
    await apply(*run)
    assert read(run[3]) == read(make(tmp_path / "wanted", AFTER))


async def test_the_next_apply_gives_back_an_edit_that_a_killed_one_had_displaced(run, interrupt, tmp_path):
    os.link(run[3] / "a", tmp_path / "handle")
    interrupt(signal.SIGKILL, "renaming")
    with pytest.raises(Refused, match="'a'"):
        await apply(*run)
    assert holders(run[3]) == ["a"]
    assert not (run[3] / ".replan-staging").exists()


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT, signal.SIGKILL])
async def test_an_interrupted_export_can_be_made_again(run, interrupt, tmp_path, number):
    interrupt(number, "export", tmp_path / "out")
    assert number == signal.SIGKILL or not (tmp_path / "out").exists()
    await export(run[0], run[2], tmp_path / "out")
    assert read(tmp_path / "out") == read(make(tmp_path / "wanted", AFTER))


@pytest.mark.parametrize("renames", range(0, 12, 4))
async def test_an_error_leaves_the_folder_as_it_was(run, monkeypatch, renames):
    from replan.workspace.apply import renames as module

    original, count, rename = read(run[3]), itertools.count(), module._renameat2

    def failing(source, target, flags):
        if source.parent != target.parent and next(count) == renames:
            raise OSError(errno.ENOSPC, "No space left")
        return rename(source, target, flags)

    monkeypatch.setattr(module, "_renameat2", failing)
    with pytest.raises(ReplanError, match=r"No space left.*apply again"):
        await apply(*run)
    assert read(run[3]) == original


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a file away")
async def test_root_keeps_each_owner_and_gives_new_files_to_the_folders(run, tmp_path):
    def owners(folder):
        return {name: ((folder / name).lstat().st_uid, (folder / name).lstat().st_gid) for name in read(folder)}

    for path in (run[3], *run[3].rglob("*")):
        os.lchown(path, *{"z": (7, 8), "src": (5, 6)}.get(path.name, (3, 4)))
    await apply(*run)
    special = {"z": (7, 8), "src": (5, 6), "src/b": (5, 6)}
    assert owners(run[3]) == dict.fromkeys(read(run[3]), (3, 4)) | special

    os.chown(make(tmp_path / "theirs", {"other": FOLDER}), 3, 4)
    await export(run[0], run[2], tmp_path / "theirs/deep/out")
    assert {owner for name, owner in owners(tmp_path / "theirs").items() if name != "other"} == {(3, 4)}
