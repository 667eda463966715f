import random

import pytest

from replan.workspace import patch as patches
from replan.workspace.patch import patch
from tests.workspace.folders import FOLDER, git, make, random_files, read, tree_of


async def patch_between(trees, tmp_path, old, new):
    return await patch(trees, await tree_of(trees, tmp_path, old), await tree_of(trees, tmp_path, new))


async def applied_by_git(trees, tmp_path, old, new):
    text = await patch_between(trees, tmp_path, old, new)
    folder = make(tmp_path / "user", old)
    git(folder, "init", "-q", "--template=")
    git(folder, "apply", stdin=text)
    assert read(folder, folders=False) == read(make(tmp_path / "wanted", new), folders=False)
    return text.decode()


@pytest.mark.parametrize("seed", range(15))
async def test_git_turns_any_folder_into_any_other(trees, tmp_path, seed):
    dice = random.Random(seed)
    # Git knows nothing of empty folders.
    old, new = ({name: what for name, what in random_files(dice).items() if what is not FOLDER} for _ in "ab")
    await applied_by_git(trees, tmp_path, old, new)


async def test_git_takes_random_edits_of_text(trees, tmp_path):
    dice, old, new = random.Random(0), {}, {}
    for name in map(str, range(60)):
        kinds = dice.choice([2, 30, 10_000])
        lines = [f"{dice.randrange(kinds)}\n" for _ in range(dice.choice([1, 20, 700]))]
        old[name] = "".join(lines)[: dice.choice([None, -1])]
        for _ in range(4):
            at = dice.randrange(len(lines) + 1)
            lines[at : at + dice.randrange(3)] = dice.sample(lines, min(len(lines), dice.randrange(3)))
        new[name] = "".join(lines)[: dice.choice([None, -1])]
    await applied_by_git(trees, tmp_path, old, new)


async def test_two_edits_of_a_long_file_make_a_short_patch(trees, tmp_path):
    old = "".join(f"row {number}\n" for number in range(50_000))
    new = old.replace("row 10\n", "ten\n").replace("row 49990\n", "")
    text = await applied_by_git(trees, tmp_path, {"rows": old}, {"rows": new})
    assert "--- a/rows\n+++ b/rows\n@@ -8,7 +8,7 @@\n row 7\n row 8\n row 9\n-row 10\n+ten\n" in text
    assert len(text) < 500


async def test_a_very_large_file_is_only_named(trees, tmp_path, monkeypatch):
    monkeypatch.setattr(patches, "LARGEST", 3)
    text = await patch_between(trees, tmp_path, {}, {"big": "1234"})
    assert text.endswith(b"Binary files /dev/null and b/big differ\n")


async def test_no_change_is_an_empty_patch(trees, tmp_path):
    assert await patch_between(trees, tmp_path, {"a": "1"}, {"a": "1", ".git/HEAD": ""}) == b""


async def test_small_files_are_read_together_and_batching_changes_nothing(trees, blobs, tmp_path, monkeypatch):
    old, new = ({f"f{n}": f"{n} {word}\n" for n in range(100)} for word in ("old", "new"))
    before, after = await tree_of(trees, tmp_path, old), await tree_of(trees, tmp_path, new)
    trips, get = [], blobs.get
    monkeypatch.setattr(blobs, "get", lambda digests: trips.append(digests) or get(digests))
    whole = await patch(trees, before, after)
    assert whole.count(b" new\n") == 100 and len(trips) < 10
    monkeypatch.setattr(patches, "BATCH_BYTES", 50)
    assert await patch(trees, before, after) == whole
