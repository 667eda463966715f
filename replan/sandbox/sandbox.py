"""Running a command in isolation, on a throwaway layer over a view."""

import asyncio
import os
import socket
import stat
from collections.abc import AsyncIterator, Callable, Collection, Mapping, Sequence
from contextlib import asynccontextmanager, closing, suppress
from pathlib import Path

import structlog
from msgspec import Struct

from replan.common.files import Tree
from replan.plans.errors import Fault, Refused
from replan.sandbox.capture import Marks, captured, survey
from replan.sandbox.checkout import Checkout
from replan.sandbox.disk import Disk
from replan.sandbox.host import OUTPUT, Host
from replan.sandbox.launch import Launch
from replan.sandbox.limits import Limits, disk_use, overflow
from replan.sandbox.process import NeverStarted, Process, SandboxFault, Unmounts
from replan.sandbox.scratch import Scratch, in_thread, remove
from replan.sandbox.views import Views
from replan.workspace.content import is_full_disk
from replan.workspace.entries import MOUNT
from replan.workspace.trees import Trees

MAX_OUTPUT = 1 << 20
_OUTPUT = f"out/{os.path.basename(OUTPUT)}"
_DEFAULT_LIMITS = Limits()
_SLIGHT = 1 << 20
_NAMESPACES = ("user", "mnt", "pid", "net", "ipc")
CURE = (
    "It needs bash, setsid, bubblewrap 0.11 and unprivileged user namespaces. On Ubuntu 24.04 or later, give {bwrap} "
    "an AppArmor profile that allows `userns`. Elsewhere, set the sysctl user.max_user_namespaces above 0. "
    "In Docker, pass --security-opt with each of seccomp=unconfined, apparmor=unconfined and systempaths=unconfined."
)

log = structlog.get_logger()


class Result(Struct, frozen=True):
    exit: int | None  # None if a limit stopped it
    stopped: str | None  # which limit, or why its delta cannot be kept, as a clause: "it printed more than 200 MB"
    log: bytes  # stdout and stderr, as they arrived
    stderr: bytes  # a short tail
    output: bytes | None  # from $REPLAN_OUTPUT; longer than MAX_OUTPUT if it was cut
    tree: Tree
    seconds: float
    refused: bool = False  # `stopped` is about its delta, and may name a file that it wrote


class _Stage(Struct):
    """A view made ready for one run."""

    folder: Path
    mount: list[str]
    marks: Marks | None = None  # for a plain copy
    size: int = 0
    slight: bool = False  # so little is left in it that its removal can wait


def _make_folders(folder: Path, output: bytes | None) -> None:
    for name in ("", "view", "work", "tmp", "out"):
        (folder / name).mkdir()
    if output is not None:
        (folder / _OUTPUT).write_bytes(output)


def _read_output(folder: Path) -> bytes | None:
    path = folder / _OUTPUT
    path.parent.chmod(0o700)
    with suppress(FileNotFoundError):
        if stat.S_ISREG(path.lstat().st_mode):
            path.chmod(0o600)
            with path.open("rb") as file:
                return file.read(MAX_OUTPUT + 1)
    return None


class Sandbox:
    def __init__(
        self,
        trees: Trees,
        *,
        bwrap: Path,
        scratch: Path,
        paths: Sequence[Path] = (),
        hide: Sequence[Path] = (),
        limits: Limits = _DEFAULT_LIMITS,
        overlay: bool = True,
    ) -> None:
        self.overlay = overlay  # if not, or if the self-test finds that they do not work, each run gets a copy
        self._trees, self._bwrap, self._limits = trees, bwrap, limits
        self._parent, self._paths, self._hide = scratch, paths, [*hide, scratch]
        self._opened = False

    async def self_test(self) -> None:
        """Sweep what dead workers left, and prove that commands run and are isolated. Call it before `run`."""
        await self.close()
        try:
            await in_thread(self._open)
            if self.overlay and (problem := await self._probe()):
                log.info("overlays do not work here, so views are copied", reason=problem)
                self.overlay = False
            if not self.overlay and (problem := await self._probe()):
                cure = CURE.format(bwrap=self._bwrap)
                raise Fault(f"The sandbox does not work here, so no command will run. {problem}\n{cure}", curable=False)
        except BaseException:
            await self.close()
            raise

    def _open(self) -> None:
        self._scratch = Scratch(self._parent)
        self._unmounts = Unmounts()
        self._opened = True
        self._host = Host(self._scratch.fresh("root"), self._paths, self._hide)
        self._views = Views(self._trees, self._scratch)

    async def _probe(self) -> str | None:
        """What is wrong, if anything."""
        trees = self._trees
        file, empty = await trees.store_bytes(b"x"), await trees.empty()
        base = await trees.edit(empty, {"workspace/old/a": file, "workspace/hidden": file})
        view = await trees.edit(base, {"workspace/hidden": None})
        checks = [f'[ "$(readlink /proc/self/ns/{n})" != "{os.readlink(f"/proc/self/ns/{n}")}" ]' for n in _NAMESPACES]
        checks += ["grep -q '^CapEff:\\s*0*$' /proc/self/status", "grep -q '^Seccomp:\\s*2' /proc/self/status"]
        checks += ["[ ! -w /usr ]", "[ ! -w /etc ]", '[ ! -e "$CANARY" ]', "[ ! -e hidden ]"]
        script = "\n".join(["trap 'echo \"Failed: $BASH_COMMAND\"' ERR", *checks, "rm -r old; mkdir old; : > old/b"])
        env = {"CANARY": str(self._scratch.path)}
        try:
            await self.run(base, "", env={}, timeout=60)  # so that the view needs a layer
            result = await self.run(view, script, env=env, timeout=60, capture=True)
        except SandboxFault as fault:
            return str(fault)
        if result.exit != 0 or result.stopped:
            return result.stopped or result.log.decode(errors="replace").strip() or f"Exit status {result.exit}."
        changed = [change.path for change in await trees.diff(view, result.tree)]
        return None if changed == ["workspace/old/a", "workspace/old/b"] else "Changes are not captured."

    async def close(self) -> None:
        """Remove all its files. No run may be in progress."""
        if self._opened:
            self._opened = False
            await in_thread(self._close)

    def _close(self) -> None:
        self._unmounts.close()
        self._scratch.close()

    async def run(
        self,
        view: Tree,
        command: str,
        *,
        env: Mapping[str, str],
        timeout: float,
        network: bool = False,
        inputs: bytes = b"{}",
        output: bytes | None = None,
        capture: bool = False,
        exits: Collection[int] = (0,),
        by_model: bool = False,
        forbidden: Sequence[bytes] = (),
        on_output: Callable[[bytes], None] | None = None,
        files: Mapping[str, bytes] | None = None,
        channel: socket.socket | None = None,
        stop: asyncio.Event | None = None,
    ) -> Result:
        """Run with bash. With `capture`, and a status in `exits`, the result's tree has the command's changes.

        Changes that hold a `forbidden` value are never uploaded. The log and the output are not masked.
        `files` appear read-only at their paths, under /run/replan. A `channel` becomes the standard input, and is
        closed here. Setting `stop` ends the command as a limit would. A full disk raises `Fault`.
        """
        if not self._opened:
            raise Fault("The sandbox is closed, or has not passed its self-test.")
        secrets = [secret for secret in forbidden if secret]
        disk = Disk(self._parent)
        process = Process(self._limits, timeout, on_output, self._unmounts, disk)
        tree, written, refused = view, None, False
        try:
            async with self._stage(view, output) as stage:
                with closing(Launch(self._host, self._limits, stage.folder, channel)) as launch:
                    launch.prepare(stage.mount, command, env, inputs, network, files or {})
                    await process.run(self._bwrap, launch, stage.folder, stage.size, stop)
                if process.exit is not None:
                    written = await in_thread(self._collect, process, stage)
                has_ended = process.exit is not None or process.timed_out  # and was not stopped by another limit
                if has_ended and disk.is_to_blame(failed=process.exit not in exits):
                    raise disk.fault(started=True)
                if capture and process.exit in exits:
                    changed = stage.folder / "view"
                    tree = await captured(self._trees, view, changed, stage.marks, self._limits, secrets, by_model)
        except Refused as refusal:
            process.stopped, refused = str(refusal), True
        except OSError as error:
            if is_full_disk(error):
                raise disk.fault(started=process.spawned) from error
            kind = SandboxFault if process.spawned else NeverStarted
            raise kind(f"The sandbox could not run a command in {self._parent}: {error}") from error
        printed, stderr = process.log.kept(secrets), process.stderr.kept(secrets)
        return Result(process.exit, process.stopped, printed, stderr, written, tree, process.seconds, refused)

    def _collect(self, process: Process, stage: _Stage) -> bytes | None:
        """The output. A command that was too quick for the watch is held to the disk limit all the same."""
        used = disk_use(stage.folder)
        stage.slight = used < _SLIGHT
        if reason := overflow(self._limits, used - stage.size):
            process.exit, process.stopped = None, reason
            return None
        return _read_output(stage.folder)

    @asynccontextmanager
    async def _stage(self, view: Tree, output: bytes | None) -> AsyncIterator[_Stage]:
        folder = self._scratch.fresh("run")
        top, stage = folder / "view", None
        try:
            await in_thread(_make_folders, folder, output)
            if self.overlay:
                async with self._views.lowers(view) as lowers:
                    sources = [word for lower in lowers for word in ("--overlay-src", str(lower))]
                    stage = _Stage(folder, [*sources, "--overlay", str(top), str(folder / "work"), MOUNT])
                    yield stage
            else:
                await Checkout(self._trees, top).move(None, view)
                size = await asyncio.to_thread(disk_use, top)
                yield _Stage(folder, ["--bind", str(top), MOUNT], await in_thread(survey, top), size)
        except BaseException:
            stage = None  # it may have been refused for holding a secret
            raise
        finally:
            if not (stage and stage.slight and self._scratch.discard(folder)):
                await in_thread(remove, folder)
