"""The embedded console. Its port is open at once, and it loads the application only when someone first connects."""

import os
import signal
import socket
import sys
from contextlib import closing
from pathlib import Path

from replan.runtime.console import URL_FILE
from replan.runtime.settings import Settings
from replan.stack.service import HOST, Service
from replan.stack.worker import environment

_WHEN_ASKED = "import select; select.select([{}], [], []); from replan.cli.main import main; main()"


class Console(Service):
    def __init__(self, folder: Path) -> None:
        super().__init__("console", folder)

    @property
    def url(self) -> str:
        return f"http://{HOST}:{self.record()['port']}"

    def start(self, settings: Settings, given: object = None) -> None:
        """`given` stands for the settings and the code. A console that was given others is replaced."""
        if given is not None and given != self.record().get("given"):
            self.stop()
        if self.process():
            return
        with self.listen() as listener:
            descriptor = listener.fileno()
            command = [sys.executable, "-P", "-c", _WHEN_ASKED.format(descriptor), "console", "--serve"]
            variables = environment(settings) | {"REPLAN_LISTEN_FD": str(descriptor)}
            self.spawn(command, variables, keep=[descriptor], port=listener.getsockname()[1], given=given)
        (self.folder / URL_FILE).write_text(self.url)

    def stop(self) -> None:
        (self.folder / URL_FILE).unlink(missing_ok=True)
        self.end(signal.SIGTERM, 5)

    def answers(self) -> bool:
        from http.client import HTTPConnection

        try:
            with closing(HTTPConnection(HOST, self.record()["port"], timeout=5)) as connection:
                connection.request("GET", "/login")
                return connection.getresponse().status == 200
        except OSError:
            return False


def inherited_listener() -> socket.socket | None:
    """In the console's own process, the socket that it was started with."""
    descriptor = os.environ.pop("REPLAN_LISTEN_FD", None)
    return socket.socket(fileno=int(descriptor)) if descriptor else None
