"""The outside world for crash tests: a counter on loopback that knows nothing of Replan's tables, and its tools."""

import socket
import socketserver
import threading
import time
import uuid
from collections import defaultdict

import psutil

from replan import tool


class Counter:
    """Takes one line a connection: `add NAME` notes the time under that name, and `has NAME` only asks."""

    def __init__(self):
        self.times = defaultdict(list)

    def __enter__(self):
        self._server = _Server(("127.0.0.1", 0), _Handler)
        self._server.times = self.times
        self.port = self._server.server_address[1]
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *error):
        self._server.shutdown()
        self._server.server_close()

    def __getitem__(self, name):
        return len(self.times.get(name, ()))

    def _command(self, line):
        return f'exec 3<>/dev/tcp/127.0.0.1/{self.port}; echo "{line}" >&3; read -r -u 3 count; [ "$count" -gt 0 ]'

    def add(self, name):
        """A command that is counted."""
        return self._command(f"add {name}")

    def has(self, name):
        """A check on the outside world."""
        return {"run": self._command(f"has {name}"), "network": True}

    def wait_for(self, name):
        """A command that ends once something has been counted under that name."""
        return f"until {{ {self._command(f'has {name}')}; }}; do sleep 0.1; done"

    def node(self, id, name, then="true", **keys):
        """A node that is counted each time it starts."""
        return {"id": id, "run": f"{self.add(name)}; {then}", "network": True, "effect": "none"} | keys

    def undoable(self, id, name, then="true", **keys):
        return self.node(id, name, then, effect="undoable", undo={"run": self.add(f"{name}/undo")}) | keys


class _Server(socketserver.TCPServer):
    request_queue_size = 256


class _Handler(socketserver.StreamRequestHandler):
    def handle(self):
        verb, _, name = self.rfile.readline().decode().strip().partition(" ")
        if verb == "add":
            self.server.times[name].append(time.time())
        self.wfile.write(b"%d\n" % len(self.server.times.get(name, ())))

    def finish(self):
        """The caller may have been killed, so nothing is flushed."""


class Sleeper:
    """A command that leaves a detached grandchild, which can be found from outside by its name."""

    def __init__(self):
        self._name = f"sleeper-{uuid.uuid4().hex}"
        self.command = f"(setsid bash -c 'exec -a {self._name} sleep 600' &); sleep 600"

    def alive(self):
        return any((process.info["cmdline"] or [""])[0] == self._name for process in psutil.process_iter(["cmdline"]))


def ask(port, line):
    with socket.create_connection(("127.0.0.1", port)) as connection:
        connection.sendall(f"{line}\n".encode())
        return int(connection.recv(100))


@tool
def count(port: int, name: str) -> int:
    return ask(port, f"add {name}")


@tool(check=True)
def counted(port: int, name: str) -> bool:
    return ask(port, f"has {name}") > 0


@tool(effect="none")
async def nothing() -> None:
    """Not quick, so each node that calls it is an activity of its own."""


def honest_answer(counter, escalation):
    """What an operator says who looks at the outside world first. Effects are counted as RUN/NODE."""
    name = f"{escalation['run']}/{escalation['node']}"
    match escalation["reason"]:
        case "outcome_unknown":
            return "done" if counter[name] else "not-done"
        case "effect_failed":
            return "done" if counter[name] else "retry"
        case "undo_failed":
            return "done" if counter[f"{name}/undo"] else "retry"
        case "approval":
            return "reject" if escalation["node"] == "veto" else "approve"
        case "fault":
            return "retry"
    return None
