"""What one command may use, and the watch on the totals that the kernel limits only with cgroups."""

import asyncio
import os
import re
import resource
import time
from contextlib import suppress
from pathlib import Path

from msgspec import Struct

MB, GB = 10**6, 10**9
_PERIOD = 0.1
_SLACK = 2  # the kernel's limits are backstops: the watch should act first, since it can say why


class Limits(Struct, frozen=True):
    memory: int = 4 * GB  # all its processes together
    processes: int = 1024  # threads count too
    disk: int = 10 * GB  # all it writes, /tmp included
    output: int = 200 * MB  # stdout and stderr together
    delta: int = 2 * GB  # what may be captured
    delta_paths: int = 200_000


def amount(size: int) -> str:
    return f"{size / GB:g} GB" if size >= GB else f"{size / MB:g} MB"


def ulimit(limits: Limits) -> str:
    """The line of bash that sets the kernel's limits. The address space is left alone: Node aborts under a limit."""
    wanted = [
        ("c", resource.RLIMIT_CORE, 0, 1024),
        ("d", resource.RLIMIT_DATA, limits.memory * _SLACK, 1024),
        ("f", resource.RLIMIT_FSIZE, limits.disk * _SLACK, 1024),
        ("u", resource.RLIMIT_NPROC, limits.processes * _SLACK, 1),
    ]
    words = ["ulimit"]
    for flag, kind, value, unit in wanted:
        ceiling = resource.getrlimit(kind)[1]
        words.append(f"-{flag} {(value if ceiling == resource.RLIM_INFINITY else min(value, ceiling)) // unit}")
    return " ".join(words)


def disk_use(folder: Path) -> int:
    total, ahead = 0, [str(folder)]
    while ahead:
        with suppress(OSError), os.scandir(ahead.pop()) as items:  # the command is changing them meanwhile
            for item in items:
                with suppress(OSError):
                    total += max(item.stat(follow_symlinks=False).st_blocks, 1) * 512
                    if item.is_dir(follow_symlinks=False):
                        ahead.append(item.path)
    return total


def _total(processes: list[Path], file: str, fields: bytes) -> int:
    total = 0
    for process in processes:
        with suppress(OSError):
            total += sum(map(int, re.findall(rb"^(?:%b):\s+(\d+)" % fields, (process / file).read_bytes(), re.M)))
    return total


def _crowding(limits: Limits, init: int) -> str | None:
    proc = Path(f"/proc/{init}/root/proc")
    try:
        if proc.stat().st_dev == os.stat("/proc").st_dev:
            return None  # still being set up, so these are the host's processes
        processes = [path for path in proc.iterdir() if path.name.isdigit()]
    except OSError:
        return None
    if len(processes) > limits.processes or _total(processes, "status", b"Threads") > limits.processes:
        return f"it ran more than {limits.processes} processes and threads"
    # The quick figure counts pages shared by forks several times, so the slow one must agree.
    measures = ("status", b"RssAnon|RssShmem"), ("smaps_rollup", b"Pss_Anon|Pss_Shmem")
    if all(_total(processes, *measure) * 1024 > limits.memory for measure in measures):
        return f"it used more than {amount(limits.memory)} of memory"
    return None


async def watch_processes(limits: Limits, init: asyncio.Future[int]) -> str:
    """Return once the processes under `init` pass a limit, and say which."""
    pid = await asyncio.shield(init)
    while True:
        await asyncio.sleep(_PERIOD)
        if reason := await asyncio.to_thread(_crowding, limits, pid):
            return reason


def overflow(limits: Limits, written: int) -> str | None:
    return f"it wrote more than {amount(limits.disk)} to disk" if written > limits.disk else None


async def watch_disk(limits: Limits, folder: Path, allowance: int) -> str:
    pause = _PERIOD
    while True:
        await asyncio.sleep(pause)
        began = time.monotonic()
        if reason := overflow(limits, await asyncio.to_thread(disk_use, folder) - allowance):
            return reason
        pause = max(_PERIOD, 10 * (time.monotonic() - began))  # many files must not make the watch a load itself
