"""The embedded PostgreSQL server. It listens only on a Unix socket, in a folder that only its owner can enter."""

import contextlib
import hashlib
import os
import re
import shutil
import signal
import socket
import stat
import subprocess
from pathlib import Path

from replan.plans.errors import ReplanError
from replan.stack.programs import Programs
from replan.stack.service import Process, Service

_SOCKET = ".s.PGSQL.5432"
_ENVIRONMENT = {"PATH": os.defpath, "LC_ALL": "C"}  # none of the user's PG* variables, and none of their secrets
_OPTIONS = ["listen_addresses=", "port=5432", "fsync=on", "synchronous_commit=on", "max_connections=300"]
_OPTIONS += ["default_toast_compression=lz4"]  # several times as fast as the default, on large commits and files


class Postgres(Service):
    def __init__(self, folder: Path, programs: Programs) -> None:
        super().__init__("postgres", folder)
        self._programs = programs
        self._data = folder / "postgres"
        self._sockets = _socket_folder(folder)

    @property
    def url(self) -> str:
        return self.url_of("postgres")

    def url_of(self, database: str) -> str:
        return f"postgresql://replan@/{database}?host={self._sockets}&port=5432"

    def start(self) -> None:
        if self.process() and not (self._sockets / _SOCKET).exists() and self.record().get("ready"):
            self.stop()  # something swept the socket away, and only a new server makes another
        if self.process() is None:
            server = self._programs.postgres
            self._end_leftovers()
            self._make_socket_folder()
            self._remove_stale_locks()
            if not self._data.exists():
                self._create(server.with_name("initdb"))
            options = [f"--{option}" for option in (*_OPTIONS, f"unix_socket_directories={self._sockets}")]
            self.spawn([*_not_as_root(), server, "-D", self._data.name, *options], _ENVIRONMENT)
        self.await_ready(self._accepts_connections)

    def stop(self) -> None:
        self.end(signal.SIGINT, 60)
        self._end_leftovers()
        with contextlib.suppress(OSError):
            self._sockets.rmdir()

    def _create(self, initdb: Path) -> None:
        draft = self._data.with_suffix(".new")
        shutil.rmtree(draft, ignore_errors=True)
        options = ["--username=replan", "--auth-local=trust", "--auth-host=reject", "--encoding=UTF8", "--locale=C"]
        done = subprocess.run(
            [*_not_as_root(), str(initdb), "-D", draft.name, *options],
            cwd=self.folder,
            env=_ENVIRONMENT,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
        )
        if done.returncode:
            raise ReplanError(f"The database could not be created in {self._data}:\n{done.stderr.strip()}")
        draft.rename(self._data)

    def _accepts_connections(self) -> bool:
        """The server writes its state on the eighth line of its pid file, where `pg_ctl` also reads it."""
        try:
            return (self._data / "postmaster.pid").read_bytes().split()[-1:] == [b"ready"]
        except FileNotFoundError:
            return False

    def _end_leftovers(self) -> None:
        """A killed server's children can live on, and write. Each has its own session, but works in our data."""
        data = os.path.realpath(self._data)
        for pid in filter(str.isdigit, os.listdir("/proc")):
            with contextlib.suppress(OSError):
                if os.readlink(f"/proc/{pid}/cwd") == data and Path(f"/proc/{pid}/comm").read_bytes() == b"postgres\n":
                    Process.of(int(pid)).end(signal.SIGQUIT, 0.5)

    def _make_socket_folder(self) -> None:
        with contextlib.suppress(FileExistsError):
            self._sockets.mkdir(mode=0o700)
        found = self._sockets.lstat()
        if not stat.S_ISDIR(found.st_mode) or found.st_uid != os.geteuid() or found.st_mode & 0o077:
            raise ReplanError(
                f"{self._sockets} is to hold the database's socket, but is not a folder that only you can enter. "
                "Remove it, or choose another REPLAN_HOME."
            )

    def _remove_stale_locks(self) -> None:
        """Postgres takes any process with the old pid, even a zombie, for a running server."""
        with socket.socket(socket.AF_UNIX) as probe:
            if probe.connect_ex(str(self._sockets / _SOCKET)) == 0:
                raise ReplanError(
                    f"A database that this machine or container did not start is using {self._data}. "
                    "Run `replan down` where it was started, or choose another REPLAN_HOME."
                )
        (self._data / "postmaster.pid").unlink(missing_ok=True)
        (self._sockets / f"{_SOCKET}.lock").unlink(missing_ok=True)


def _socket_folder(folder: Path) -> Path:
    """A socket's path must be short, and this one also stands in a URL and in a comma-separated option."""
    real = os.path.realpath(folder)
    if re.fullmatch(r"[\w./-]{1,80}", real, re.ASCII):
        return Path(real, "socket")
    return Path(f"/tmp/replan-{os.geteuid()}-{hashlib.sha256(os.fsencode(real)).hexdigest()[:16]}")


def _not_as_root() -> list[str]:
    """Postgres refuses root. In a user namespace it sees another id, and can still enter root's folders."""
    if os.geteuid():
        return []
    unshare = shutil.which("unshare")
    if unshare is None:
        raise ReplanError("Starting the database as root needs `unshare`. Install util-linux, or use another user.")
    return [unshare, "--user", "--map-user=65534", "--map-group=65534"]
