"""The judge's side: run the author's `check(candidate)` on a proxy. No code of the candidate's is in this sandbox."""

import hashlib
import json
import linecache
import os
import socket
import sys
import types
from pathlib import Path
from typing import Any, NoReturn

from .plain import MAX_BYTES, NotPlain, dumps, loads, print_trace, shown, shown_call, take_channel


class Proxy:
    """Stands for the function. The caller's arguments never change, so a candidate cannot empty the question."""

    def __init__(self, name: str, patience: float) -> None:
        self.__name__ = name
        self.arguments: list[Any] | None = None  # as the last call left them
        self.last = ""
        self._socket = socket.socket(fileno=take_channel())
        self._replies = self._socket.makefile("rb")
        self._patience = patience
        self._transcript = hashlib.sha256()

    def start(self, patience: float) -> None:
        self._exchange(b"", patience)

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        self.last = shown_call(self.__name__, arguments, keywords)
        try:
            call = dumps([list(arguments), keywords, True])
        except NotPlain as error:
            self.conclude(f"the judge passed {error}", mine=True)
        match self._exchange(call, self._patience):
            case ["returned", value, list() | None as after]:
                self.arguments = after
                self.last += f" returned {shown(value)}"
                return value
            case ["raised", Exception() as raised, _]:
                self.last += f" raised {type(raised).__name__}"
                raise raised
        return self.conclude("it sent something that is not an answer")

    def _exchange(self, call: bytes, patience: float) -> Any:
        try:
            self._socket.settimeout(patience)
            if call:
                self._socket.sendall(call)
            line = self._replies.readline(MAX_BYTES)
        except TimeoutError:
            self.conclude(f"it gave no answer in {patience:g} s")
        except OSError:
            line = b""
        if not line:
            self.conclude("it exited without an answer")
        self._transcript.update(line)
        try:
            reply = loads(line)
        except NotPlain as error:
            self.conclude(f"it sent {error}")
        match reply:
            case ["broken", str(why)]:
                self.conclude(why[:1000] or "it broke off")
        return reply

    def conclude(self, why: str | None, *, mine: bool = False) -> NoReturn:
        """End at once, so that no `except` in the judge can take a broken candidate for a proper error."""
        if why:
            print(f"{why[0].upper()}{why[1:]}." + (f"\nThe last call: {self.last}" if self.last else ""), flush=True)
        verdict = {"passed": why is None, "mine": mine, "behaviour": self._transcript.hexdigest()}
        Path(os.environ["REPLAN_OUTPUT"]).write_text(json.dumps(verdict))
        os._exit(0)


def _load(path: str, source: bytes) -> Any:
    if b"hypothesis" in source:
        from hypothesis import HealthCheck, settings

        # The same verdict every time, however busy the machine is.
        slow = [HealthCheck.too_slow]
        settings.register_profile("replan", deadline=None, database=None, derandomize=True, suppress_health_check=slow)
        settings.load_profile("replan")
    module = sys.modules["replan_judge"] = types.ModuleType("replan_judge")
    module.__file__ = path
    linecache.cache[path] = (len(source), None, source.decode(errors="replace").splitlines(keepends=True), path)
    sys.path += [os.path.dirname(path), os.getcwd()]
    exec(compile(source, path, "exec"), module.__dict__)
    return module.check


def main() -> None:
    name, file, patience, start = sys.argv[1:]
    path, proxy = os.path.abspath(file), Proxy(name, float(patience))
    try:
        check = _load(path, Path(__file__).with_name("judge.source").read_bytes())
    except BaseException as error:
        print_trace(error, path)
        proxy.conclude(f"{file} could not be loaded, or has no check(candidate)", mine=True)
    proxy.start(float(start))
    try:
        result = check(proxy)
    except BaseException as error:
        print_trace(error, path)
        proxy.conclude("the judge refused it")
    if not proxy.last:
        proxy.conclude("check(candidate) never called the candidate", mine=True)
    proxy.conclude("check(candidate) returned False" if result is False else None)
