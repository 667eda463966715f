"""A git repository as a workspace, and a result as a new branch."""

import asyncio
import contextlib
import os
import re
import signal
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from urllib.parse import unquote

from replan.common.files import Tree
from replan.common.text import is_storable, printable, trim
from replan.plans.errors import Refused, ReplanError
from replan.workspace.entries import Entry
from replan.workspace.folders import inside
from replan.workspace.result_changes import git_changes, name_some, write_out
from replan.workspace.snapshot import check_size, snapshot
from replan.workspace.trees import Trees

_SECONDS = 1800
_CONFIGURATION = [f"core.hooksPath={os.devnull}", "core.fsmonitor=false", "core.splitIndex=false", "gc.auto=0"]
_NO_PROMPTS = {"GIT_TERMINAL_PROMPT": "0", "GIT_ASKPASS": "", "SSH_ASKPASS_REQUIRE": "never", "GCM_INTERACTIVE": "0"}

# A hook that runs Replan passes these on, and they would send git to the hook's own repository.
_OF_A_REPOSITORY = re.compile(r"GIT_(DIR|COMMON_DIR|WORK_TREE|INDEX_FILE|OBJECT_DIRECTORY|NAMESPACE|PREFIX)")
_REMOTE = re.compile(r"(https?|ssh|git)://[^-/].*|(\w[\w.-]*@)?\w[\w.-]*:(?!:|//).*")
_REF = re.compile(r"[^-+\s:^~*?\[\\][^\s:^~*?\[\\]*")
_USER_INFO = re.compile(r"(?<=://)[^/\s]*@")


class _Failed(Refused):
    """Git exited with an error."""


class _Git:
    def __init__(self, folder: Path, doing: str, environment: Mapping[str, str] | None = None) -> None:
        self._folder = folder
        self._doing = doing
        inherited = {name: value for name, value in os.environ.items() if not _OF_A_REPOSITORY.fullmatch(name)}
        self._environment = {**inherited, **_NO_PROMPTS, **(environment or {})}

    async def __call__(self, *arguments: str, stdin: bytes = b"") -> str:
        pipe = asyncio.subprocess.PIPE
        options = [word for setting in _CONFIGURATION for word in ("-c", setting)]
        try:
            process = await asyncio.create_subprocess_exec(
                *["git", "-C", str(self._folder), *options, *arguments],
                env=self._environment,
                stdin=pipe,
                stdout=pipe,
                stderr=pipe,
                start_new_session=True,  # no terminal for ssh to ask on, and one group to end
            )
        except FileNotFoundError:
            raise ReplanError(f"{self._doing}: git is not installed. Install it and try again.") from None
        try:
            out, errors = await asyncio.wait_for(process.communicate(stdin), _SECONDS)
        except TimeoutError:
            raise Refused(f"{self._doing}: git did not finish within {_SECONDS // 60} minutes.") from None
        finally:
            if process.returncode is None:
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
                await process.wait()
        if process.returncode:
            said = trim(printable(errors.decode(errors="replace").strip()), 1500)
            raise _Failed(_USER_INFO.sub("", f"{self._doing}: {said}"))
        return os.fsdecode(out).removesuffix("\n")

    async def maybe(self, *arguments: str) -> str | None:
        with contextlib.suppress(_Failed):
            return await self(*arguments)
        return None


async def fetch(
    trees: Trees,
    url: str,
    ref: str | None,
    include: Sequence[str] = (),
    *,
    roots: Sequence[Path] | None,
    forbidden: Sequence[bytes] = (),
) -> tuple[Tree, str]:
    """The tree and the commit. `roots` is None for a caller who may read this machine's disk anyway."""
    ref, shown = ref or "HEAD", _USER_INFO.sub("", url)
    if not (is_storable(ref) and _REF.fullmatch(ref)):
        raise Refused(f"The workspace's ref {ref!r} is not the name of a branch, a tag or a commit.")
    source, protocols = await _source(url, shown, roots)
    with tempfile.TemporaryDirectory(prefix="replan-git-") as scratch:
        git = _Git(Path(scratch), f"{ref!r} cannot be fetched from {shown!r}", {"GIT_ALLOW_PROTOCOL": protocols})
        await git("init", "--quiet", "--template=")
        commit = await _download(git, source, ref)
        _check_listing(shown, await git("ls-tree", "-r", "-l", "-z", commit))
        await git("-c", "core.autocrlf=false", "checkout", "--quiet", "--detach", commit)
        Path(scratch, ".git", "FETCH_HEAD").unlink()  # it holds the URL, and `include` may name .git
        try:
            return await snapshot(trees, Path(scratch), include, forbidden=forbidden, remember=False), commit
        except Refused as error:
            raise Refused(str(error).replace(os.path.realpath(scratch), shown)) from None


def is_remote(url: str) -> bool:
    """Whether fetching it uses the network, and with it this machine's git credentials."""
    return is_storable(url) and bool(_REMOTE.fullmatch(url))


async def _source(url: str, shown: str, roots: Sequence[Path] | None) -> tuple[str, str]:
    """What to give git as the repository, and the only transports that it may then use."""
    if is_remote(url):
        return url, "https:http:ssh:git"
    path = unquote(url.removeprefix("file://")) if url.startswith("file://") else url
    if not (path and is_storable(path)) or re.match(r"-|[^/]*:", path):
        raise Refused(f"{shown!r} is not a git URL that can be used. Give an https, ssh, git or file URL, or a path.")
    if roots is None:
        return os.path.abspath(path), "file"
    # Left alone, git would also try PATH.git, and follow a `.git` file to anywhere.
    folder = inside(Path(path), roots)
    git = _Git(folder, f"{shown!r} is not a repository", {"GIT_CEILING_DIRECTORIES": str(folder.parent)})
    inside(folder / await git("rev-parse", "--git-common-dir"), roots)
    return str(inside(folder / await git("rev-parse", "--git-dir"), roots)), "file"


async def _download(git: _Git, source: str, ref: str) -> str:
    options = ["--quiet", "--no-tags", "--no-recurse-submodules"]
    try:
        await git("fetch", *options, "--depth=1", "--", source, ref)
        return await git("rev-parse", "--verify", "FETCH_HEAD^{commit}")
    except _Failed:
        if not re.fullmatch(r"[0-9a-f]{4,64}", ref):
            raise
    # A shortened id means nothing to the server, and some servers give no commit by its id at all.
    await git("fetch", *options, "--", source, "+refs/heads/*:refs/fetched/*", "+refs/tags/*:refs/tags/*")
    return await git("rev-parse", "--verify", f"{ref}^{{commit}}")


def _check_listing(shown: str, listing: str) -> None:
    """Before the checkout, since a small pack can hold a vast tree."""
    total = 0
    for count, line in enumerate(listing.split("\0")[:-1], 1):
        facts, _, path = line.partition("\t")
        size = facts.split()[-1]
        total += int(size) if size.isdigit() else 0
        check_size(shown, count, total, path)


async def commit_branch(trees: Trees, before: Tree, after: Tree, repo_folder: Path, branch: str, message: str) -> str:
    """Commit the result on HEAD as a new branch, and give the commit. The work tree and index are not touched."""
    doing = f"The branch {branch!r} cannot be made in {str(repo_folder)!r}"
    git, name = _Git(repo_folder, doing), f"refs/heads/{branch}"
    git_dir, prefix = await git("rev-parse", "--absolute-git-dir"), await git("rev-parse", "--show-prefix")
    if not is_storable(branch) or await git.maybe("check-ref-format", "--branch", branch) != branch:
        raise Refused(f"{doing}: git does not allow that name. Choose another.")
    if await git.maybe("show-ref", "--verify", name) is not None:
        raise Refused(f"{doing}: it exists already. Choose another name.")
    head = await git.maybe("rev-parse", "--verify", "HEAD^{commit}")
    if head is None:
        raise Refused(f"{doing}: the repository has no commit yet. Commit the workspace first.")
    touched = [(prefix + path, old, new) for path, old, new in await git_changes(trees, before, after)]
    with tempfile.TemporaryDirectory(prefix="replan-git-") as scratch:
        work = Path(scratch, "work")
        work.mkdir()
        apart = _Git(work, doing, {"GIT_DIR": git_dir, "GIT_WORK_TREE": ".", "GIT_INDEX_FILE": f"{scratch}/index"})
        await _stage(trees, apart, work, head, {path: old for path, old, _ in touched})
        if differing := await apart("diff-index", "--cached", "--name-only", "-z", head):
            raise Refused(
                f"{doing}: HEAD does not have what the run started from at {name_some(differing.split(chr(0))[:-1])}. "
                "Check out a commit that has, or apply without --branch."
            )
        await _stage(trees, apart, work, head, {path: new for path, _, new in touched})
        tree = await apart("write-tree")
    nameless = await git.maybe("var", "GIT_COMMITTER_IDENT") is None
    identity = ["-c", "user.name=Replan", "-c", "user.email=replan@localhost"] if nameless else []
    commit = await git(*identity, "commit-tree", tree, "-p", head, stdin=f"{printable(message).strip()}\n".encode())
    await git("update-ref", name, commit, "")  # the empty value says that it must not exist
    return commit


async def _stage(trees: Trees, git: _Git, work: Path, head: str, files: Mapping[str, Entry | None]) -> None:
    """Make a private index of HEAD with these files. They go in from disk, so that git's own filters apply."""
    work.rename(tempfile.mkdtemp(dir=work.parent))
    work.mkdir()
    present = {path: entry for path, entry in files.items() if entry}
    for path in present:
        (work / path).parent.mkdir(parents=True, exist_ok=True)
    await write_out(trees, [(work / path, entry) for path, entry in present.items()])
    await git("read-tree", head)
    for option, paths in (("--force-remove", files.keys() - present.keys()), ("--add", present.keys())):
        listing = b"".join(os.fsencode(path) + b"\0" for path in paths)
        await git("update-index", option, "-z", "--stdin", stdin=listing)
