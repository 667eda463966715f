import mmap
import os
import shutil
import uuid

import pytest

from replan.plans.errors import Refused
from replan.storage.schema import blobs as stored
from replan.workspace import content, known_files
from replan.workspace import snapshot as snapshots
from replan.workspace.snapshot import snapshot
from tests.workspace.folders import make


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """One that counts as large, and whose files count as old."""
    monkeypatch.setattr(known_files, "_FEW_FILES", 0)
    monkeypatch.setattr(known_files, "SETTLED_NS", -(10**9))
    monkeypatch.setattr(known_files, "trusted_devices", lambda: {tmp_path.stat().st_dev})
    folder = make(tmp_path / "w", {"a": uuid.uuid4().hex, "d/b": "open-sesame"})
    later = make(tmp_path, {"later": ""}) / "later"
    while later.stat().st_ctime_ns <= (folder / "d/b").stat().st_ctime_ns:  # the tick that SETTLED_NS waits out
        later.touch()
    return folder


@pytest.fixture
def reads(trees, folder, monkeypatch):
    """Takes a snapshot, checks it against one that remembers nothing, and counts the files read or searched."""
    count, cut, holds = [], content._cut, snapshots.holds
    monkeypatch.setattr(content, "_cut", lambda *given: count.append(1) or cut(*given))
    monkeypatch.setattr(snapshots, "holds", lambda *given: count.append(1) or holds(*given))

    async def reads(**options):
        count.clear()
        tree, made = await snapshot(trees, folder, **options), len(count)
        assert await trees.read(tree, "workspace/a") == (folder / "a").read_bytes()
        assert tree == await snapshot(trees, folder, remember=False)
        return made

    return reads


def rewrite(file):
    """Keeping its size, its inode and its time."""
    status = file.stat()
    file.write_bytes(b"x" * status.st_size)
    os.utime(file, ns=(status.st_atime_ns, status.st_mtime_ns))


def swap(file):
    shutil.copy2(file, file.with_name("copy"))
    rewrite(file.with_name("copy"))
    file.with_name("copy").replace(file)


@pytest.mark.parametrize("change", [rewrite, swap, lambda file: file.chmod(0o700)])
async def test_only_a_changed_file_is_read_again(folder, reads, change):
    assert [await reads(), await reads()] == [2, 0]
    change(folder / "a")
    assert [await reads(), await reads()] == [1, 0]


@pytest.mark.parametrize(("name", "value"), [("SETTLED_NS", 3600 * 10**9), ("trusted_devices", set)])
async def test_a_new_file_or_one_on_an_untrusted_file_system_is_always_read(reads, monkeypatch, name, value):
    monkeypatch.setattr(known_files, name, value)
    assert [await reads(), await reads()] == [2, 2]


async def test_a_write_through_a_mapping_is_seen(folder, reads):
    with (folder / "a").open("r+b") as file:
        mapped = mmap.mmap(file.fileno(), 0)
    with mapped:
        mapped[:1] = b"y"
        await reads()
        mapped[:1] = b"z"  # the page is dirty already, so no time changes
    assert await reads() == 1


async def test_content_that_the_database_lacks_is_sent_again(trees, blobs, folder, reads):
    entry = await trees.lookup(await snapshot(trees, folder), "workspace/a")
    await blobs._database.rows(stored.delete().where(stored.c.digest.in_(entry.content)))
    assert await reads() == 1


async def test_files_are_searched_again_only_for_other_secrets(trees, folder, reads):
    assert [await reads(forbidden=[b"hunter2"]), await reads(forbidden=[b"hunter2"])] == [4, 0]
    with pytest.raises(Refused, match="d/b' holds"):
        await snapshot(trees, folder, forbidden=[b"open-sesame"])
    with pytest.raises(Refused, match="/a' holds"):
        await snapshot(trees, make(folder, {"a": "hunter2"}), forbidden=[b"hunter2"])
    (folder / "a").unlink()
    (folder / "d").rename(folder / "hunter2")
    with pytest.raises(Refused, match="holds"):
        await snapshot(trees, folder, forbidden=[b"hunter2"])


async def test_a_damaged_or_unwritable_record_is_done_without(trees, reads):
    await reads()
    [record] = (trees.cache / "folders").iterdir()
    record.write_bytes(record.read_bytes()[:-1] + b"x")
    assert await reads() == 2
    shutil.rmtree(record.parent)
    record.parent.touch()
    assert [await reads(), await reads()] == [2, 2]
