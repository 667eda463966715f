import random
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from replan.plans.errors import Refused
from replan.workspace import snapshot as snapshots
from replan.workspace.git import commit_branch, fetch
from replan.workspace.snapshot import snapshot
from tests.workspace.folders import commit_all, git, make, random_files, read, tree_of


@pytest.fixture
def repository(tmp_path):
    folder = make(tmp_path / "roots" / "my repo", {"a": "1", "app/b": "1"})
    commit_all(folder)
    return folder


async def test_a_branch_a_tag_or_a_commit_is_fetched(trees, repository):
    first = git(repository, "rev-parse", "HEAD")
    git(repository, "tag", "-a", "-m", "One", "v1")
    second = commit_all(make(repository, {"a": "2"}))
    for ref, wanted in {"main": second, None: second, "v1": first, first: first, first[:9]: first}.items():
        tree, commit = await fetch(trees, repository.as_uri(), ref, [], roots=[repository.parent])
        assert (commit, await trees.read(tree, "workspace/a")) == (wanted, b"1" if wanted == first else b"2")
        assert await trees.lookup(tree, "workspace/.git") is None
    with pytest.raises(Refused, match="'nope' cannot be fetched"):
        await fetch(trees, str(repository), "nope", [], roots=None)


async def test_a_remote_submitter_reaches_no_repository_outside_the_roots(trees, repository, tmp_path):
    root = make(tmp_path / "allowed", {"pointer/.git": f"gitdir: {repository}/.git"})
    (root / "link").symlink_to(repository)
    git(tmp_path, "clone", "-q", "--bare", str(repository), "allowed.git")
    for url in (repository, repository.as_uri(), root / "link", root / "pointer", f"file://{root}/%2e%2e/allowed.git"):
        with pytest.raises(Refused, match="REPLAN_WORKSPACE_ROOTS"):
            await fetch(trees, str(url), "main", [], roots=[root])
    with pytest.raises(Refused, match="not a repository"):
        await fetch(trees, str(root), "main", [], roots=[root])


async def test_a_url_or_ref_is_never_an_option_or_a_command(trees, repository, tmp_path):
    touch = f"touch {tmp_path}/ran"
    for url, ref in [
        (f"--upload-pack={touch}", "main"),
        (f"ext::{touch}", "main"),
        (str(repository), f"--upload-pack={touch}"),
        (str(repository), "main:refs/heads/x"),
        ("a\0b", "main"),
    ]:
        with pytest.raises(Refused, match=r"not a git URL|not the name of a branch"):
            await fetch(trees, url, ref, [], roots=None)
    assert not (tmp_path / "ran").exists()


async def test_a_server_that_wants_a_password_is_refused_with_no_prompt_and_no_token_shown(trees):
    class Locked(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(401)
            self.send_header("WWW-Authenticate", 'Basic realm="test"')
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Locked) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        with pytest.raises(Refused, match="cannot be fetched") as refusal:
            await fetch(trees, f"http://a-token@127.0.0.1:{server.server_port}/r.git", "main", [], roots=[])
        server.shutdown()
    assert "a-token" not in str(refusal.value)


async def test_limits_and_secrets_hold_for_a_repository(trees, repository, monkeypatch):
    commit_all(make(repository, {"keys": "open-sesame"}))
    with pytest.raises(Refused, match="my repo/keys' holds"):
        await fetch(trees, str(repository), "main", [], roots=None, forbidden=[b"open-sesame"])
    monkeypatch.setattr(snapshots, "MAX_FILES", 2)
    with pytest.raises(Refused, match="limit of 2 files"):
        await fetch(trees, str(repository), "main", [], roots=None)


@pytest.mark.parametrize("seed", range(5))
async def test_a_branch_holds_the_result_and_the_work_tree_and_index_stay(trees, tmp_path, seed):
    dice = random.Random(seed)
    old, new = random_files(dice), random_files(dice)
    repository = make(tmp_path / "r", {"top": "1"})
    app = make(repository / "my app", old)
    head = commit_all(repository)
    git(make(repository, {"top": "staged"}), "add", "top")
    as_left = read(repository), (repository / ".git/index").read_bytes()
    before, after = await snapshot(trees, app), await tree_of(trees, tmp_path, new)
    commit = await commit_branch(trees, before, after, app, "fix/it", "--Mend it")
    assert (read(repository), (repository / ".git/index").read_bytes()) == as_left
    assert git(repository, "log", "-1", "--format=%H %P %s", "fix/it") == f"{commit} {head} --Mend it"
    git(tmp_path, "clone", "-q", "-b", "fix/it", "r", "clone")
    make(make(tmp_path / "wanted", {"top": "1"}) / "my app", new)
    assert read(tmp_path / "clone", folders=False) == read(tmp_path / "wanted", folders=False)


async def test_line_ends_are_converted_as_the_repository_asks(trees, tmp_path):
    files = {".gitattributes": "* text eol=crlf", "app/a": "1\r\n"}
    commit_all(repository := make(tmp_path / "r", files))
    before, after = await snapshot(trees, repository / "app"), await tree_of(trees, tmp_path, {"a": "2\r\n"})
    await commit_branch(trees, before, after, repository / "app", "fix", "Mend it")
    assert git(repository, "cat-file", "blob", "fix:app/a") == "2"


@pytest.mark.parametrize(
    ("branch", "since", "why"),
    [
        ("main", {}, "exists already"),
        ("-f", {}, "does not allow"),
        ("a..b", {}, "does not allow"),
        ("fix", {"a": "3"}, "started from at 'a'"),
        ("fix", {"new": "3"}, "started from at 'new'"),
        ("fix", {"new/inner": "3"}, "new"),
    ],
)
async def test_no_branch_is_made_over_other_work(trees, repository, tmp_path, branch, since, why):
    before = await snapshot(trees, repository)
    after = await tree_of(trees, tmp_path, {"a": "2", "app/b": "1", "new": "2"})
    head = commit_all(make(repository, since))
    with pytest.raises(Refused, match=why):
        await commit_branch(trees, before, after, repository, branch, "Mend it")
    assert git(repository, "show-ref") == f"{head} refs/heads/main"
