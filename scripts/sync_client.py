"""The source of replan/client/sync.py, which gives `SyncClient` each public method of `Client`.

A loop could add the methods at import, but type checkers and editors would not see them. So they are written out.
"""

import inspect
from pathlib import Path

from replan.client.client import Client

MODULE = Path(__file__).parents[1] / "replan" / "client" / "sync.py"
HEAD = '''\
"""The client for code that is not async. `make docs` writes this file from the methods of `Client`: do not edit it."""

from replan.client.blocking import ClientThread, blocking, blocking_iterator
from replan.client.client import Client


class SyncClient(ClientThread):
    """`Client`, run on a thread of its own. It may be shared between threads. One left open is closed at exit."""

'''
# `ClientThread` connects and closes by itself, and the client that `temporal` gives is of use only in async code.
LEFT_OUT = ("connect", "close", "temporal")


def methods():
    """The names of the methods that both clients have."""
    return [name for name in dir(Client) if not name.startswith("_") and name not in LEFT_OUT]


def line(name):
    wrapper = "blocking_iterator" if inspect.isasyncgenfunction(getattr(Client, name)) else "blocking"
    return f"    {name} = {wrapper}(Client.{name})\n"


def source():
    return HEAD + "".join(map(line, methods()))
