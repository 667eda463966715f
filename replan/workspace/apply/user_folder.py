"""The user's folder as it is now: what is at each path, who owns it, and whether a program is writing it."""

import contextlib
import errno
import fcntl
import hashlib
import os
import signal
import stat
from functools import cached_property
from pathlib import Path

import psutil

from replan.workspace.content import CHUNK
from replan.workspace.entries import Entry
from replan.workspace.known_files import trusted_devices


class UserFolder:
    """Paths are relative to the folder. Nothing is seen through a link."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def status(self, path: str) -> os.stat_result | None:
        if not self.has_parent(path):
            return None
        try:
            return os.lstat(f"{self._folder}/{path}")
        except (FileNotFoundError, NotADirectoryError):
            return None

    def has_parent(self, path: str) -> bool:
        parent = path.rpartition("/")[0]
        return not parent or self.is_folder(parent)

    def is_folder(self, path: str) -> bool:
        found = self.status(path)
        return found is not None and stat.S_ISDIR(found.st_mode)

    def has(self, path: str, entry: Entry | None) -> bool:
        """Whether a path has the entry's kind, mode and content. None stands for nothing."""
        found = self.status(path)
        if found is None or entry is None:
            return found is None and entry is None
        if entry.kind == "link":
            return stat.S_ISLNK(found.st_mode) and os.readlink(self._folder / path) == entry.target
        if found.st_mode & 0o777 != entry.mode:
            return False
        if entry.kind == "folder":
            return stat.S_ISDIR(found.st_mode)
        if not stat.S_ISREG(found.st_mode) or found.st_size != entry.size:
            return False
        with (self._folder / path).open("rb") as file:
            digests = (hashlib.sha256(file.read(CHUNK)).hexdigest() for _ in entry.content)
            return tuple(digests) == entry.content and not file.read(1)

    def has_only(self, path: str, entry: Entry | None) -> bool:
        """Whether deleting a path would lose nothing but the entry: no edit, no child, and no write yet to come."""
        try:
            if entry and entry.kind == "folder":
                return self.is_folder(path) and not os.listdir(self._folder / path)
            return not self.has_writer(path) and self.has(path, entry)
        except OSError:  # it cannot be read, or is changing at this moment
            return False

    def has_writer(self, path: str) -> bool:
        """Whether a program has a file open for writing."""
        found = self.status(path)
        if found is None or not stat.S_ISREG(found.st_mode):
            return False
        try:
            _take_lease(self._folder / path)
        except OSError as error:
            if error.errno == errno.EAGAIN and found.st_dev in trusted_devices():
                return True
            # Only a file's owner gets a lease, and a network file system may refuse one for reasons of its own.
            return os.path.realpath(self._folder / path) in self._being_written
        return False

    @cached_property
    def _being_written(self) -> set[str]:
        """The files that the processes in sight had open for writing, when this was first asked."""
        files = (file for process in psutil.process_iter(["open_files"]) for file in process.info["open_files"] or ())
        return {file.path for file in files if file.mode != "r"}


def _take_lease(file: Path) -> None:
    """Take a read lease and give it up. The kernel refuses it with EAGAIN while the file is open for writing."""
    with open(os.open(file, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb", buffering=0) as stream:
        fcntl.fcntl(stream, fcntl.F_SETSIG, signal.SIGURG)  # the default, SIGIO, would end this process
        fcntl.fcntl(stream, fcntl.F_SETLEASE, fcntl.F_RDLCK)


def take_owner(place: Path, like: os.stat_result) -> None:
    """Give a new file the owner and the group of another, as far as this user may."""
    for user in (like.st_uid, -1):
        with contextlib.suppress(OSError):
            os.lchown(place, user, like.st_gid)
            return


def inherit(place: Path, folder: os.stat_result) -> None:
    """Give a new file the owner and the group of its folder, if this is root or the folder is setgid."""
    is_setgid = folder.st_mode & stat.S_ISGID
    if os.geteuid() == 0 or is_setgid:
        take_owner(place, folder)
    if is_setgid and stat.S_ISDIR(mode := place.lstat().st_mode):
        place.chmod(mode | stat.S_ISGID)
