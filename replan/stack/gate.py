"""The way in to the embedded Temporal, which has no authentication of its own.

The server runs in a network namespace, where nothing can reach any of its ports. This program listens outside, and
carries the connections that it admits. It runs as a script, twice: outside, and inside as the server's parent, where it
makes the sockets that can reach the server. It imports only the standard library, so that it starts at once.
"""

import os
import signal
import socket
import struct
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

PORT = 7233  # inside
_Address = tuple[str, int]


def _socket_of(client: _Address, server: _Address) -> tuple[int, str] | None:
    """The user and the inode of a client's end of a connection."""

    def spelled(address: _Address) -> str:
        return f"{struct.unpack('=I', socket.inet_aton(address[0]))[0]:08X}:{address[1]:04X}"

    ends = spelled(client), spelled(server)
    for table in ("tcp", "tcp6") * 3:  # a listing can skip a row while others come and go
        with suppress(FileNotFoundError), open(f"/proc/net/{table}") as rows:
            for row in map(str.split, rows):
                # One that its owner has closed has no inode, and is listed as root's.
                if row[1].endswith(ends[0]) and row[2].endswith(ends[1]) and row[9] != "0":
                    return int(row[7]), row[9]
    return None


def _is_held_outside_a_sandbox(inode: str) -> bool:
    """Every sandbox has a user namespace of its own. A socket whose holder cannot be found does not pass."""
    ours = os.readlink("/proc/self/ns/user")
    for pid in sorted(filter(str.isdigit, os.listdir("/proc")), key=int, reverse=True):
        with suppress(OSError):
            for descriptor in os.listdir(f"/proc/{pid}/fd") if os.readlink(f"/proc/{pid}/ns/user") == ours else ():
                with suppress(OSError):
                    if os.readlink(f"/proc/{pid}/fd/{descriptor}") == f"socket:[{inode}]":
                        return True
    return False


def _is_the_owners(client: socket.socket) -> bool:
    user, inode = _socket_of(client.getpeername(), client.getsockname()) or (None, "")
    if _is_held_outside_a_sandbox(inode) if user == os.geteuid() else user == 0:
        client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        return True
    if user is not None:
        print(f"Refused a connection of user {user}. Only this home's owner, outside any sandbox, may connect.")
    return False


def _is_a_tunnel(client: socket.socket) -> bool:
    """Only the home's owner can reach the Unix socket. Temporal's SDK speaks to one as to an HTTP proxy."""
    with client.makefile("rb", buffering=0) as request:
        while request.readline().strip():
            pass
    client.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
    return True


def _in_thread(work: Callable[..., object], *arguments: object) -> threading.Thread:
    thread = threading.Thread(target=work, args=arguments, daemon=True)
    thread.start()
    return thread


def _pump(source: socket.socket, sink: socket.socket) -> None:
    with suppress(OSError):
        while data := source.recv(1 << 16):
            sink.sendall(data)
    with suppress(OSError):
        sink.shutdown(socket.SHUT_RDWR)


class _Gate:
    def __init__(self, channel: socket.socket) -> None:
        self._channel, self._turn = channel, threading.Lock()

    def open(self, port: socket.socket, tunnel: socket.socket) -> None:
        while True:
            with suppress(OSError), self._connect():
                break
            time.sleep(0.01)
        _in_thread(self._serve, tunnel, _is_a_tunnel)
        self._serve(port, _is_the_owners)

    def _connect(self) -> socket.socket:
        with self._turn:
            self._channel.sendall(b"?")
            descriptors = socket.recv_fds(self._channel, 1, 1)[1]
        if not descriptors:
            raise ConnectionError("The server is not listening.")
        return socket.socket(fileno=descriptors[0])

    def _serve(self, listener: socket.socket, admits: Callable[[socket.socket], bool]) -> None:
        while True:
            try:
                _in_thread(self._carry, listener.accept()[0], admits)
            except (OSError, RuntimeError):  # out of descriptors or threads, for now
                time.sleep(0.1)

    def _carry(self, client: socket.socket, admits: Callable[[socket.socket], bool]) -> None:
        with client, suppress(OSError):
            if admits(client):
                with self._connect() as server:
                    back = _in_thread(_pump, server, client)
                    _pump(client, server)
                    back.join()


def outside(listener: str, path: str, bwrap: str, *server: str) -> None:
    """Ends with the server, and the server with it."""
    port, tunnel = socket.socket(fileno=int(listener)), socket.socket(socket.AF_UNIX)
    Path(path).unlink(missing_ok=True)
    tunnel.bind(path)
    tunnel.listen()
    (channel, theirs), (ended, alive) = socket.socketpair(), os.pipe()
    apart = ["--dev-bind", "/", "/", "--unshare-user", "--unshare-net", "--unshare-pid", "--proc", "/proc"]
    script = [sys.executable, "-IS", __file__, "inside", str(theirs.fileno())]
    child = subprocess.Popen([bwrap, *apart, "--die-with-parent", *script, *server], pass_fds=[theirs.fileno(), alive])
    theirs.close()
    os.close(alive)
    signal.signal(signal.SIGTERM, lambda *_: child.kill())  # its database survives a kill
    _in_thread(_Gate(channel).open, port, tunnel)
    os.read(ended, 1)  # which returns once no process inside is left to write to the database
    Path(path).unlink(missing_ok=True)


def inside(channel: str, *server: str) -> None:
    def hand_out(outward: socket.socket) -> None:
        while outward.recv(1):
            try:
                with socket.create_connection(("127.0.0.1", PORT)) as connection:
                    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    socket.send_fds(outward, [b"!"], [connection.fileno()])
            except OSError:
                outward.sendall(b"-")

    _in_thread(hand_out, socket.socket(fileno=int(channel)))
    subprocess.run(server, close_fds=False)


if __name__ == "__main__":
    (inside if sys.argv[1] == "inside" else outside)(*sys.argv[2:])
