"""The arguments and files with which bubblewrap starts one command."""

import os
import re
import shlex
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path

from replan.plans.errors import Refused
from replan.plans.files import WORKSPACE
from replan.sandbox import seccomp
from replan.sandbox.entries import MOUNT
from replan.sandbox.host import INPUT, OUTPUT, RUN, SYSTEM_PATH, USER, Host
from replan.sandbox.limits import Limits, ulimit

_PRELUDE, _COMMAND = f"{RUN}/prelude", f"{RUN}/command"
_ISOLATION = (
    *("--unshare-all", "--unshare-user", "--disable-userns", "--cap-drop", "ALL", "--die-with-parent", "--clearenv"),
    *("--uid", str(USER), "--gid", str(USER), "--hostname", "replan"),
)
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


class Launch:
    """`files` are in memory only, and stay open until `stack` closes."""

    def __init__(self, stack: ExitStack, host: Host, limits: Limits) -> None:
        self._stack, self._host, self._limits = stack, host, limits
        self.files: list[int] = []

    def _file(self, data: bytes) -> str:
        file = self._stack.enter_context(os.fdopen(os.memfd_create("replan"), "w+b"))
        file.write(data)
        file.seek(0)
        self.files.append(file.fileno())
        return str(file.fileno())

    def arguments(
        self, folder: Path, view: list[str], command: str, env: Mapping[str, str], inputs: bytes, network: bool
    ) -> list[str]:
        """`view` mounts the view, and `folder` holds the run's own `tmp` and `out`."""
        given = {
            _PRELUDE: _prelude({**self._host.variables(network), **env}, self._limits),
            _COMMAND: _encode(command, "the command"),
            INPUT: inputs,
        }
        return [
            *_ISOLATION,
            *(["--share-net"] if network else []),
            *("--seccomp", self._file(seccomp.program())),
            *self._host.root,
            *("--proc", "/proc", "--dev", "/dev", "--size", str(self._limits.memory // 4), "--tmpfs", "/dev/shm"),
            *("--bind", str(folder / "tmp"), "/tmp"),
            *self._host.mounts(network),
            *("--tmpfs", RUN, "--bind", str(folder / "out"), os.path.dirname(OUTPUT)),
            *(word for path, data in given.items() for word in ("--file", self._file(data), path)),
            *("--remount-ro", RUN, "--remount-ro", "/proc", "--remount-ro", "/dev"),
            *view,
            *("--chdir", f"{MOUNT}/{WORKSPACE}", "--setenv", "PATH", SYSTEM_PATH, "--setenv", "BASH_ENV", _PRELUDE),
            # Not --new-session, which would take the init out of the guard's process group.
            *("setsid", "bash", "-e", "-o", "pipefail", _COMMAND),
        ]
