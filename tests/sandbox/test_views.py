import asyncio
import hashlib
import random

import pytest

from replan.sandbox import views
from replan.workspace.entries import Entry
from tests.sandbox.commands import opened, until

SHOW = r"find . -mindepth 1 -printf '%P %y %m %T@ %l\n'; find . -type f -size +0 -exec grep -H '' {} +"


@pytest.fixture(params=["overlay", "copy"])
async def shell(request, blobs, bwrap, tmp_path):
    async with opened(blobs, bwrap, tmp_path, overlay=request.param == "overlay") as shell:
        assert shell.sandbox.overlay == (request.param == "overlay")
        yield shell


@pytest.fixture
async def pooled(blobs, bwrap, tmp_path):
    async with opened(blobs, bwrap, tmp_path) as shell:
        yield shell


async def test_every_kind_of_change_is_captured(shell):
    base = await shell.step("mkdir -p d/e remade; echo 1 | tee d/e/f remade/old mode piped same > edited")
    after = await shell.step(
        r"""rm -r d remade piped; mkdir remade empty; echo 2 | tee remade/new $'\xff' ~/h $REPLAN_PREFIX/p > edited
        chmod +x mode; touch same; ln -s /etc/passwd link; mkfifo piped; echo x > ../stray
        mkdir -p __pycache__ .pytest_cache ~/.cache; touch __pycache__/a .pytest_cache/a ~/.cache/a""",
        base,
    )
    files = ["workspace/" + name for name in ("edited", "mode", "remade/new", "\udcff")] + ["home/h", "prefix/p"]
    gone = ["workspace/" + name for name in ("d", "d/e", "d/e/f", "piped", "remade/old")]
    others = {"workspace/empty": "folder", "workspace/link": "link"}
    assert await shell.changed(base, after) == dict.fromkeys(files, "file") | dict.fromkeys(gone) | others


async def test_what_its_owner_may_not_read_is_captured_and_restored(shell):
    tree = await shell.step("mkdir d; echo x > d/f; ln d/f d/g; chmod 000 d/f d")
    tree = await shell.step("chmod 700 d; echo y > d/h; chmod 500 d", tree)
    assert await shell.say("stat -c %a d d/f d/g; chmod 400 d/g; cat d/g d/h", tree) == "500\n0\n0\nx\ny\n"


async def test_a_top_folder_that_is_removed_is_only_emptied(shell):
    base = await shell.step("touch a ~/b")
    tree = await shell.step("cd /; rm -r /replan/workspace ~; ln -s /etc ~", base)
    assert tree.digest == shell.empty.digest


async def test_a_failed_command_or_a_check_changes_nothing(shell, blobs):
    assert (await shell.run("echo never uploaded > a; exit 3", capture=True)).tree == shell.empty
    assert (await shell.run("echo never uploaded > a")).tree == shell.empty
    assert await blobs.missing([hashlib.sha256(b"never uploaded\n").hexdigest()])
    assert await shell.say("ls") == ""
    assert (await shell.run("touch a; exit 3", capture=True, exits=[3])).tree != shell.empty


@pytest.mark.parametrize(
    ("command", "reason"),
    [
        ('head -c 3999998 /dev/zero > a; echo "$KEY" >> a', "a secret in 'workspace/a'"),
        ('touch "x$KEY"', "a secret in 'workspace/x***'"),
        ('ln -s "$KEY" a', "a secret in 'workspace/a'"),
        ("truncate -s 3G a", "too large"),
        ("mkdir -p $(printf 'deeper/%.0s' {1..1200})", "too long"),
    ],
)
async def test_a_delta_that_cannot_be_kept_is_not_uploaded(pooled, blobs, command, reason):
    options = {"env": {"KEY": "hunter2"}, "forbidden": [b"", b"hunter2"], "capture": True}
    result = await pooled.run(f"echo beside it > b; {command}", **options)
    assert reason in result.stopped
    assert result.tree == pooled.empty
    assert await blobs.missing([hashlib.sha256(b"beside it\n").hexdigest()])
    await until(lambda: not list(pooled.scratch.glob("*/run-*")), 60)


async def test_make_knows_what_an_earlier_node_built(shell):
    tree = await shell.step(r"printf 'out: in\n\tcp in out\n' > Makefile; touch -d yesterday in")
    tree = await shell.step("make", tree)
    assert "up to date" in await shell.say("make", tree)
    assert "cp in out" in await shell.say("make", await shell.step("touch -d tomorrow in", tree))


@pytest.mark.parametrize("seed", range(2))
async def test_a_later_run_sees_just_what_a_random_command_left(shell, seed):
    rng, seen = random.Random(seed), [(shell.empty, [])]
    verbs = ["mkdir -p {0}"] * 3 + ["echo {2} > {0}", "rm -r {0}", "rm -r {0}; mkdir {0}", "rm -r {0}; touch {0}"]
    verbs += ["mv -T {0} {1}", "chmod 750 {0}", "rm -r {0}; ln -sT nowhere/{2} {0}"]
    for _ in range(20):
        view, expected = rng.choice(seen[-4:] + seen[1:2])
        paths = ["/".join(rng.choices("ab", k=rng.randint(1, 3))) for _ in range(16)]
        work = "; ".join(rng.choice(verbs).format(*paths[at : at + 2], rng.random()) for at in range(0, 16, 2))
        result = await shell.run(f"{SHOW}; echo ---; set +e; ({work}) 2>/dev/null; {SHOW}; true", view, capture=True)
        before, after = (sorted(part.splitlines()) for part in result.log.decode().split("---\n"))
        assert before == expected
        seen.append((result.tree, after))


async def workspace(shell, name, files):
    entry = await shell.trees.store_bytes(name.encode())
    return await shell.trees.edit(shell.empty, {f"workspace/{number}": entry for number in range(files)})


async def test_runs_at_once_see_their_own_views_and_share_a_base_for_each_workspace(pooled):
    async def chain(tree, workspace_name, branch):
        for _ in range(4):
            tree = await pooled.step(f"echo -n {branch} >> log", tree)
        assert await pooled.say("cat 7 log", tree) == workspace_name + branch * 4

    bases = {name: await workspace(pooled, name, 100) for name in ("one", "two")}
    await asyncio.gather(*(chain(tree, name, branch) for name, tree in bases.items() for branch in "abc"))
    assert len(list(pooled.scratch.glob("*/*/workspace/7"))) == 2
    assert len(list(pooled.scratch.glob("*/layer-*/workspace/log"))) <= 6


async def test_a_workspace_that_is_nearly_another_shares_its_base_and_shows_only_its_own_files(pooled):
    old, new = await pooled.trees.store_bytes(b"old"), await pooled.trees.store_bytes(b"new")
    files = {f"workspace/{number}": old for number in range(200)}
    first = await pooled.trees.edit(pooled.empty, files | {"workspace/gone/a": old})
    second = await pooled.trees.edit(pooled.empty, files | {"workspace/1": new})
    for tree, expected in [(first, "oldoldold"), (second, "oldnew")] * 2:
        assert await pooled.say("cat 0 1 gone/a 2>/dev/null || true", tree) == expected
    assert len(list(pooled.scratch.glob("*/*/workspace/7"))) == 1
    assert await pooled.say("cat 7", await workspace(pooled, "unlike", 200)) == "unlike"
    assert len(list(pooled.scratch.glob("*/base-*/workspace/7"))) == 2


async def test_a_chain_writes_each_file_to_disk_once(pooled):
    tree = await pooled.step("echo 1 > first", await workspace(pooled, "chain", 50))
    tree = await pooled.step("echo 2 > second", tree)
    [first] = pooled.scratch.glob("*/*/workspace/first")
    written = first.stat().st_ctime_ns
    for number in range(5):
        tree = await pooled.step(f"echo > n{number}", tree)
    assert list(pooled.scratch.glob("*/*/workspace/first")) == [first]
    assert first.stat().st_ctime_ns == written


async def test_the_pool_is_bounded(pooled, monkeypatch):
    monkeypatch.setattr(views, "MAX_IDLE", 3)
    for name in "abcda":
        assert await pooled.say("cat 0 new", await pooled.step("touch new", await workspace(pooled, name, 1))) == name
    assert len([*pooled.scratch.glob("*/base-*"), *pooled.scratch.glob("*/layer-*")]) <= 3


async def test_a_link_in_a_view_is_never_followed_on_the_host(shell, tmp_path):
    outside = tmp_path / "outside"
    outside.mkdir()
    (outside / "f").write_text("mine")
    base = await workspace(shell, "links", 1)
    folder = await shell.trees.write(base, "workspace/d/f", b"theirs", by_model=False)
    link = await shell.trees.edit(folder, {"workspace/d": Entry("link", target=str(outside))})
    for view, expected in [(base, ""), (folder, "theirs"), (link, ""), (folder, "theirs"), (link, ""), (base, "")]:
        assert await shell.say("cat d/f 2>/dev/null || true", view) == expected
    assert (outside / "f").read_text() == "mine"


async def test_a_cancelled_checkout_does_not_spoil_the_next(pooled):
    base = await workspace(pooled, "cancelled", 300)
    view = await pooled.trees.edit(base, {f"workspace/{number}": None for number in range(100)})
    for delay in (0.002, 0.01, 0.02, 0.04):
        for tree in (base, view):
            task = asyncio.create_task(pooled.run("sleep 60", tree))
            await asyncio.sleep(delay)
            task.cancel()
            with pytest.raises(asyncio.CancelledError):
                await task
    assert [await pooled.say("ls | wc -l", tree) for tree in (base, view)] == ["300\n", "200\n"]
    await until(lambda: not list(pooled.scratch.glob("*/run-*")), 60)
