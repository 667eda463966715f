"""What a folder's files held when it was last submitted, so that those which have not changed need not be read.

A file counts as unchanged while its device, inode, size, mode and both times are the same. No program can set the
change time, but a write can leave it alone, and so a file is remembered only if, before it is read:

- its file system is a local one that stamps every write, the first through each mapping included;
- its last change is older than the coarsest tick of a file system's clock;
- no process has it open for writing, as one that has mapped it can go on writing unseen.
"""

import fcntl
import hashlib
import os
import re
import signal
import stat
import tempfile
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Self

import msgspec
from msgspec import Struct

from replan.workspace.entries import Entry

SETTLED_NS = 2 * 10**9
_FEW_FILES, _FEW_BYTES = 200, 10_000_000  # a folder below both is as quickly read again
_FOLDERS = 32
_TRUSTED = re.compile(rb"^\d+ \d+ (\d+):(\d+) .* - (?:ext[34]|xfs) ", re.MULTILINE)
_CHECKSUM = hashlib.sha256().digest_size


class Stamp(Struct, frozen=True, array_like=True, gc=False):
    device: int
    inode: int
    mode: int
    size: int
    mtime_ns: int
    ctime_ns: int

    @classmethod
    def of(cls, status: os.stat_result) -> Self:
        return cls(status.st_dev, status.st_ino, status.st_mode, status.st_size, status.st_mtime_ns, status.st_ctime_ns)


_Records = list[tuple[Stamp, tuple[str, ...]]]


def trusted_devices() -> set[int]:
    mounts = _TRUSTED.findall(Path("/proc/self/mountinfo").read_bytes())
    return {os.makedev(int(major), int(minor)) for major, minor in mounts}


def _has_no_writer(path: str, stamp: Stamp) -> bool:
    """The kernel grants a read lease only then, and only to the file's owner. It ends with the descriptor."""
    with suppress(OSError):
        descriptor = os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
        try:
            fcntl.fcntl(descriptor, fcntl.F_SETSIG, signal.SIGURG)  # a writer's arrival would send SIGIO, which kills
            fcntl.fcntl(descriptor, fcntl.F_SETLEASE, fcntl.F_RDLCK)
            return Stamp.of(os.fstat(descriptor)) == stamp
        finally:
            os.close(descriptor)
    return False


def _name(root: Path, forbidden: Sequence[bytes]) -> str:
    """Files were searched only for the secrets of the time, and after a crash may not hold what they did."""
    place = Path("/proc/sys/kernel/random/boot_id").read_bytes() + os.fsencode(root)
    if forbidden:  # slowly, so that the name is of little use for guessing one
        place = hashlib.scrypt(msgspec.msgpack.encode(sorted(forbidden)), salt=place, n=2**14, r=8, p=1)
    return hashlib.sha256(place).hexdigest()


class KnownFiles:
    """Make it before the folder is listed. It is only a cache: whatever goes wrong with it, files are read."""

    def __init__(self, cache: Path | None) -> None:
        self._cache = cache
        self._file: Path | None = None
        self._settled_before = time.time_ns() - SETTLED_NS
        self._content: dict[Stamp, tuple[str, ...]] = {}
        self._watched: set[Stamp] = set()  # any write to these from now on changes the stamp

    def load(self, root: Path, stamps: Mapping[str, Stamp], forbidden: Sequence[bytes]) -> None:
        """Call it before any file is read or searched."""
        files = {path: stamp for path, stamp in stamps.items() if stat.S_ISREG(stamp.mode)}
        if not self._cache or (len(files) < _FEW_FILES and sum(each.size for each in files.values()) < _FEW_BYTES):
            return
        with suppress(OSError):
            devices = trusted_devices()
            self._file = self._cache / "folders" / _name(root, forbidden)
            earlier = _read(self._file)
            for path, stamp in files.items():
                if stamp in earlier:
                    self._content[stamp] = earlier[stamp]
                elif self._is_settled(stamp, devices) and _has_no_writer(f"{root}/{path}", stamp):
                    self._watched.add(stamp)

    def _is_settled(self, stamp: Stamp, devices: set[int]) -> bool:
        return stamp.device in devices and stamp.ctime_ns < self._settled_before and abs(stamp.mtime_ns) < 2**63

    def __contains__(self, stamp: Stamp) -> bool:
        return stamp in self._content

    def entry(self, stamp: Stamp) -> Entry:
        """The database may lack its chunks."""
        return Entry("file", stamp.mode & 0o777, stamp.mtime_ns, stamp.size, self._content[stamp])

    def learn(self, stamp: Stamp, entry: Entry) -> None:
        if stamp in self._watched and (entry.size, entry.mtime_ns) == (stamp.size, stamp.mtime_ns):
            self._content[stamp] = entry.content

    def save(self) -> None:
        if not (self._file and self._watched):
            return
        data, folder = msgspec.msgpack.encode(list(self._content.items())), self._file.parent
        with suppress(OSError):
            for each in (folder.parent, folder):
                each.mkdir(mode=0o700, parents=True, exist_ok=True)
            with tempfile.NamedTemporaryFile(dir=folder, prefix="part-", delete=False) as file:
                file.writelines([hashlib.sha256(data).digest(), data])
            os.replace(file.name, self._file)
            for old in sorted(folder.iterdir(), key=os.path.getmtime)[:-_FOLDERS]:
                old.unlink()


def _read(file: Path) -> dict[Stamp, tuple[str, ...]]:
    with suppress(FileNotFoundError, msgspec.DecodeError):
        data = memoryview(file.read_bytes())
        if hashlib.sha256(data[_CHECKSUM:]).digest() == data[:_CHECKSUM]:
            return dict(msgspec.msgpack.decode(data[_CHECKSUM:], type=_Records))
    return {}
