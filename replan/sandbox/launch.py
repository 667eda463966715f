"""The arguments and files with which bubblewrap starts one command."""

import os
import re
import shlex
import socket
import stat
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from replan.common.files import WORKSPACE
from replan.plans.errors import Refused
from replan.sandbox import seccomp
from replan.sandbox.host import INPUT, OUTPUT, RUN, SYSTEM_PATH, USER, Host
from replan.sandbox.limits import Limits, ulimit
from replan.workspace.entries import MOUNT

_PRELUDE, _COMMAND = f"{RUN}/prelude", f"{RUN}/command"
_ISOLATION = (
    *("--unshare-all", "--unshare-user", "--disable-userns", "--cap-drop", "ALL", "--die-with-parent", "--clearenv"),
    *("--uid", str(USER), "--gid", str(USER), "--hostname", "replan"),
)
_DEVICES = {"null": (1, 3), "zero": (1, 5), "full": (1, 7), "random": (1, 8), "urandom": (1, 9), "tty": (5, 0)}
_MAX_VARIABLE, _MAX_ENVIRONMENT = 128 * 1024 - 1, 1_000_000  # past these, the kernel would start no program


def _encode(text: str, what: str) -> bytes:
    if re.search("[\x00\ud800-\udc7f\udd00-\udfff]", text):
        raise Refused(f"{what} holds NUL or a lone surrogate, which a shell cannot take")
    return text.encode(errors="surrogateescape")


def _prelude(variables: Mapping[str, str], limits: Limits) -> bytes:
    """What bash reads first. Values come this way so that they are in no process's arguments.

    One that is too large for the environment stays a variable of the shell, where "$NAME" still gives it.
    """
    lines, room = [b"unset BASH_ENV", ulimit(limits).encode()], _MAX_ENVIRONMENT
    for name, value in sorted(variables.items(), key=lambda item: (item[0] != "PATH", len(item[1]))):
        if not (name.isascii() and name.isidentifier()):
            raise Refused(f"{name!r} cannot be the name of a variable")
        size = len(name) + 1 + len(_encode(value, f"${name}"))
        room -= size
        export = "export " if size <= _MAX_VARIABLE and room >= 0 else "export -n "
        lines.append(_encode(f"{export}{name}={shlex.quote(value)}", name))
    return b"\n".join(lines)


def _own_devices(folder: Path) -> list[Path]:
    """Root owns the host's device nodes, so its commands could chmod them through a bind. They get their own."""
    if os.geteuid() != 0 or os.statvfs(folder).f_flag & os.ST_NODEV:
        return []
    with suppress(PermissionError):  # root of a user namespace, who owns none of the host's either
        for name, number in _DEVICES.items():
            os.mknod(folder / name, stat.S_IFCHR | 0o600, os.makedev(*number))
            os.chmod(folder / name, 0o666)
    return [folder / name for name in _DEVICES if (folder / name).exists()]


class Launch:
    """`folder` holds the run's own `tmp` and `out`. `files` are in memory only, and stay open until `close`."""

    def __init__(self, host: Host, limits: Limits, folder: Path, channel: socket.socket | None = None) -> None:
        self._host, self._limits, self._folder = host, limits, folder
        self._devices = _own_devices(folder)
        self._channel = channel
        self.files: list[BinaryIO] = []
        self.arguments: list[str] = []

    def _file(self, data: bytes) -> str:
        file = os.fdopen(os.memfd_create("replan"), "w+b")
        self.files.append(file)
        file.write(data)
        file.seek(0)
        return str(file.fileno())

    def stdin(self) -> socket.socket | BinaryIO:
        """For the caller to close once it is handed over, so that a channel ends when the sandbox does."""
        return self._channel or (self._devices[0] if self._devices else Path(os.devnull)).open("rb")

    def close(self) -> None:
        for file in self.files:
            file.close()

    def prepare(
        self,
        view: list[str],
        command: str,
        env: Mapping[str, str],
        inputs: bytes,
        network: bool,
        files: Mapping[str, bytes],
    ) -> None:
        """`view` is the arguments that mount the view."""
        given = {
            **files,
            _PRELUDE: _prelude({**self._host.variables(network), **env}, self._limits),
            _COMMAND: _encode(command, "the command"),
            INPUT: inputs,
        }
        self.arguments = [
            *_ISOLATION,
            *(["--share-net"] if network else []),
            *("--seccomp", self._file(seccomp.program())),
            *self._host.root,
            *("--proc", "/proc", "--dev", "/dev", "--size", str(self._limits.memory // 4), "--tmpfs", "/dev/shm"),
            *(word for node in self._devices for word in ("--dev-bind", str(node), f"/dev/{node.name}")),
            *("--bind", str(self._folder / "tmp"), "/tmp"),
            *self._host.mounts(network),
            *("--tmpfs", RUN, "--bind", str(self._folder / "out"), os.path.dirname(OUTPUT)),
            *(word for path, data in given.items() for word in ("--file", self._file(data), path)),
            *("--remount-ro", RUN, "--remount-ro", "/proc", "--remount-ro", "/dev"),
            *view,
            *("--chdir", f"{MOUNT}/{WORKSPACE}", "--setenv", "PATH", SYSTEM_PATH, "--setenv", "BASH_ENV", _PRELUDE),
            # Not --new-session, which would take the init out of the guard's process group.
            *("setsid", "bash", "-e", "-o", "pipefail", _COMMAND),
        ]
