import os
import random

import pytest

from replan.common.files import FOLDER
from replan.plans.errors import Refused
from replan.workspace import content, listings
from replan.workspace.entries import Entry
from replan.workspace.trees import Trees
from tests.workspace.folders import reachable

DIRECTORY = Entry("folder", 0o755)


def file(text, mtime_ns=0):
    """An entry whose content is never read."""
    return Entry("file", 0o644, mtime_ns, 1, (text,))


class Counted:
    """The real store, with a tally of the bytes that pass."""

    def __init__(self, blobs):
        self.blobs, self.sent, self.fetched, self.missing = blobs, 0, 0, blobs.missing

    async def put(self, contents):
        self.sent += sum(map(len, contents.values()))
        await self.blobs.put(contents)

    async def get(self, digests):
        found = await self.blobs.get(digests)
        self.fetched += sum(map(len, found.values()))
        return found


@pytest.fixture
def trees(blobs, tmp_path):
    return Trees(blobs, tmp_path / "cache")


@pytest.fixture
async def empty(trees):
    return await trees.empty()


async def listing(trees, tree):
    return {path: entry async for path, entry in trees.walk(tree)}


async def test_another_process_reads_odd_names_and_large_files(trees, empty, blobs, tmp_path):
    name, data = "workspace/a/" + os.fsdecode(b"\xff\n\xfe"), random.Random(0).randbytes(content.CHUNK + 5)
    tree = await trees.write(empty, name, data, by_model=False)
    tree = await trees.edit(tree, {"workspace/l": Entry("link", target=name.removeprefix("workspace/"))})
    other = Trees(blobs, tmp_path / "other")
    assert await other.read(tree, await other.resolve(tree, "workspace/l")) == data
    assert await other.read(tree, name, 3) == data[:3]
    assert await other.read(tree, "workspace/a") is None
    assert list(await listing(other, tree)) == ["workspace/a", name, "workspace/l"]


async def test_a_damaged_cache_is_not_believed(trees, empty, tmp_path):
    tree = await trees.write(empty, "workspace/a", b"right", by_model=False)
    await trees.read(tree, "workspace/a")
    [cached] = (tmp_path / "cache").iterdir()
    cached.write_bytes(b"ri")
    assert await trees.read(tree, "workspace/a") == b"right"


async def test_the_disk_cache_is_bounded(blobs, tmp_path):
    store = content.Content(blobs, tmp_path, cache_bytes=100_000)
    for number in range(20):
        data = bytes([number]) * 20_000
        assert [batch async for batch in store.batches([await store.store_bytes(data, 0o644)])] == [[data]]
    assert sum(path.stat().st_size for path in tmp_path.iterdir()) <= 100_000


@pytest.mark.parametrize(
    "path",
    [
        "workspace",
        "workspace/d",
        "workspace/l",
        "workspace/l/x",
        "workspace/f/x",
        "workspace/../x",
        "etc/x",
        "workspace//x",
        "workspace/a\0",
        "workspace/\ud800",
        "workspace/" + "x" * 256,
        "workspace" + "/x" * 100,
    ],
    ids=lambda path: ascii(path[:20]),
)
async def test_a_write_to_a_bad_path_is_refused(trees, empty, path):
    there = {"workspace/d": DIRECTORY, "workspace/f": file("f"), "workspace/l": Entry("link", target="d")}
    with pytest.raises(Refused):
        await trees.write(await trees.edit(empty, there), path, b"", by_model=False)


async def test_the_deepest_path_allowed_works_everywhere(trees, empty):
    folder = "workspace" + "/x" * 98
    one, other = [await trees.edit(empty, {f"{folder}/{name}": file(name)}) for name in "ab"]
    joined = await trees.join([one, other])
    assert len(await trees.diff(joined, await trees.edit(joined, {"workspace": None}))) == 100


async def test_a_model_owns_only_what_it_created(trees, empty):
    base = await trees.edit(empty, {"workspace/theirs": await trees.store_bytes(b"1", 0o755)})
    tree = await trees.write(base, "workspace/theirs", b"2", by_model=True)
    tree = await trees.write(tree, "workspace/new/mine", b"2", by_model=True)
    assert (await trees.lookup(tree, "workspace/theirs")).mode == 0o755
    changes = await trees.diff(tree, await trees.edit(tree, {"workspace": None}))
    assert [(c.path, c.by_model, c.after) for c in changes] == [
        ("workspace/new", True, None),
        ("workspace/new/mine", True, None),
        ("workspace/theirs", False, None),
    ]
    assert changes[0].before == FOLDER


@pytest.mark.parametrize(
    ("target", "found"),
    [
        ("d/f", "workspace/d/f"),
        ("/replan/workspace/d/../d/f", "workspace/d/f"),
        ("../home", "home"),
        ("/etc/passwd", None),
        ("../../workspace/d", None),
        ("l", None),
        ("d/f/..", None),
        ("nothing", None),
    ],
)
async def test_links_resolve_only_inside_the_tree(trees, empty, target, found):
    tree = await trees.edit(empty, {"workspace/d/f": file("f"), "workspace/l": Entry("link", target=target)})
    assert await trees.resolve(tree, "workspace/l") == found


async def test_a_touch_is_no_change_and_never_beats_an_edit(trees, empty):
    base = await trees.edit(empty, {"workspace/a": file("old")})
    edited, touched = await trees.edit(base, {"workspace/a": file("new")}), base
    for time in range(1, 4):
        touched = await trees.edit(touched, {"workspace/a": file("old", time)})
    assert touched.digest == base.digest
    assert (await trees.lookup(await trees.join([base, touched]), "workspace/a")).mtime_ns == 3
    assert (await trees.join([touched, edited])).digest == edited.digest
    assert (await trees.rebase(base, touched, edited)).digest == edited.digest


async def test_a_folder_made_again_does_not_get_its_old_files_back_in_a_join(trees, empty):
    base = await trees.edit(empty, {"workspace/d/old": file("old")})
    remade = await trees.edit(await trees.edit(base, {"workspace/d": None}), {"workspace/d/new": file("new")})
    joined = await trees.join([await trees.edit(base, {"workspace/other": file("other")}), remade])
    assert list(await listing(trees, joined)) == ["workspace/d", "workspace/d/new", "workspace/other"]


async def test_a_delta_over_a_view_with_hidden_files_leaves_them_alone(trees, empty):
    full = await trees.edit(empty, {f"workspace/{name}": file(name) for name in ("d/key", "d/open", "e/open")})
    seen = await trees.edit(full, {"workspace/d/key": None})
    assert await trees.lookup(seen, "workspace/d/key") is None
    edits = {"workspace/d": None, "workspace/e": None, "workspace/n": file("n", 7)}
    after = await listing(trees, await trees.rebase(seen, await trees.edit(seen, edits, by_model=True), full))
    assert list(after) == ["workspace/d", "workspace/d/key", "workspace/n"]
    assert (after["workspace/n"].by_model, after["workspace/n"].mtime_ns) == (True, 7)


def replay(deltas):
    state = {}
    for delta in deltas:
        state.update(delta)
    return {path: entry for path, entry in state.items() if entry}


def random_delta(rng, state, taken):
    """Changes, path by path, that are not at, above or beneath any that an unordered node made."""
    new = dict(state)
    for _ in range(rng.randint(1, 8)):
        parent = rng.choice(["workspace"] * 3 + [path for path, entry in new.items() if entry.kind == "folder"])
        path = f"{parent}/{rng.choice('abcdefghijkl')}"
        if any(f"{path}/".startswith(f"{other}/") or other.startswith(f"{path}/") for other in taken):
            continue
        new = {other: entry for other, entry in new.items() if not f"{other}/".startswith(f"{path}/")}
        if entry := rng.choice(
            [None, None, DIRECTORY, file(str(rng.random())), Entry("link", target=str(rng.random()))]
        ):
            new[path] = entry
    return {path: new.get(path) for path in sorted(state | new) if state.get(path) != new.get(path)}


@pytest.mark.parametrize("seed", range(6))
async def test_a_join_equals_replaying_the_deltas_of_all_ancestors(trees, empty, monkeypatch, seed):
    monkeypatch.setattr(listings, "PAGE", 4)  # so that small folders are sharded
    rng, made, deltas, lines = random.Random(seed), [], [], []
    for node in range(25):
        parents = rng.sample(range(max(0, node - 4), node), min(node, rng.randint(1, 3)))
        ancestors = set().union(*(lines[parent] for parent in parents))
        state = replay(deltas[each] for each in sorted(ancestors))
        tops = [made[parent] for parent in parents] or [empty]
        view = await trees.join(tops)
        assert await listing(trees, view) == state
        assert view.digest == (await trees.edit(empty, state)).digest
        assert view == await trees.join([await trees.join(tops[::-1][:2]), tops[0]])
        taken = {path for each in set(range(node)) - ancestors for path in deltas[each]}
        deltas.append(random_delta(rng, state, taken))
        made.append(await trees.edit(view, deltas[-1]))
        lines.append(ancestors | {node})
        changes = {change.path: change.after for change in await trees.diff(view, made[-1])}
        assert changes == {path: entry and entry.fingerprint for path, entry in deltas[-1].items()}


async def test_an_edit_and_a_diff_in_a_large_folder_move_few_bytes(trees, empty, blobs, tmp_path):
    base = await trees.edit(empty, {f"workspace/{number}": file(str(number)) for number in range(10_000)})
    counted = Counted(blobs)
    cold = Trees(counted, tmp_path)
    changes = await cold.diff(base, await cold.edit(base, {"workspace/7": file("changed")}))
    assert [change.path for change in changes] == ["workspace/7"]
    assert 0 < counted.sent < 15_000
    assert 0 < counted.fetched < 15_000


async def test_a_wide_join_keeps_every_parent_and_stores_only_the_result(trees, empty, blobs, tmp_path):
    base = await trees.edit(empty, {f"workspace/{number}": file("base") for number in range(100)})
    parents = [await trees.edit(base, {f"workspace/out{number}": file("out")}) for number in range(300)]
    counted = Counted(blobs)
    assert len(await trees.diff(base, await Trees(counted, tmp_path).join(parents))) == 300
    assert counted.sent < 400 * 200


async def test_files_already_stored_are_not_sent_again(blobs, tmp_path):
    (tmp_path / "a").write_bytes(os.urandom(200_000))
    counted = Counted(blobs)
    first, second = [await Trees(counted, tmp_path).store_files([tmp_path / "a"]) for _ in range(2)]
    assert first == second
    assert counted.sent == 200_000


async def test_the_references_of_pages_are_exactly_what_reading_needs(trees, empty, blobs, tmp_path):
    gone = await trees.store_bytes(b"gone")
    files = {f"workspace/d/{number}": await trees.store_bytes(b"%d" % number) for number in range(50)}
    tree = await trees.edit(await trees.edit(empty, {**files, "workspace/gone": gone}), {"workspace/gone": None})
    kept = await blobs.get(await reachable(blobs, [tree]))
    counted = Counted(blobs)
    cold = Trees(counted, tmp_path / "cold")
    for path in await listing(cold, tree):
        await cold.read(tree, path)
    assert counted.fetched == sum(map(len, kept.values()))
    assert gone.content[0] not in kept
