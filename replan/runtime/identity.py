"""Naming the user, and a worker, so that another on the same machine can tell for certain that it has died."""

import getpass
import os
import socket
from contextlib import suppress
from pathlib import Path


def user_name() -> str:
    """A container may run as an id that has no account."""
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # the first before Python 3.13
        return f"uid-{os.getuid()}"


def _machine() -> str:
    boot = Path("/proc/sys/kernel/random/boot_id").read_text()[:8]
    return f"{socket.gethostname()}:{boot}-{os.stat('/proc/self/ns/pid').st_ino:x}"


def process_name(pid: int) -> str | None:
    """The name of a process on this machine, or None if it has ended."""
    with suppress(FileNotFoundError, ProcessLookupError):
        state, *fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
        if state != "Z":
            return f"{_machine()}:{pid}:{fields[18]}"  # the start time tells a reused pid apart
    return None


def this_process() -> str:
    name = process_name(os.getpid())
    assert name
    return name


def has_died(name: str) -> bool:
    """False for a process on another machine, of which nothing is certain."""
    machine, pid, _ = name.rsplit(":", 2)
    if machine != _machine():
        return False
    try:
        os.kill(int(pid), 0)
    except ProcessLookupError:
        return True
    except PermissionError:  # another user's, which /proc may hide
        return False
    return process_name(int(pid)) != name
