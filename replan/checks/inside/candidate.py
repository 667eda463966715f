"""The candidate's side: import a function, and call it when asked. Nothing here knows what the answers should be.

Every reply is a list that starts with `ready`, `returned`, `raised`, or `broken` if there can be no answer.
"""

from __future__ import annotations

import importlib
import os
import sys
from collections.abc import Callable, Iterator
from operator import attrgetter

from .plain import NotPlain, dumps, loads, print_trace, send, take_channel


def _answer(function: Callable[..., object], arguments: list[object], keywords: dict[str, object], echo: bool) -> bytes:
    try:
        value = function(*arguments, **keywords)
        try:
            return dumps(["returned", value, arguments if echo else None])
        except NotPlain:  # it may be the arguments that no longer are
            if not echo or isinstance(value, Iterator):
                raise
            return dumps(["returned", value, None])
    except NotPlain as error:
        return dumps(["broken", f"it returned {error}"])
    except Exception as error:
        print_trace(error, os.getcwd())
        return dumps(["raised", error, None])


def main() -> None:
    descriptor = take_channel()
    calls, replies = os.fdopen(descriptor, "rb"), os.fdopen(os.dup(descriptor), "wb")
    module, _, name = sys.argv.pop().partition(":")
    sys.path[:0] = [os.getcwd(), os.path.abspath("src")]
    try:
        function = attrgetter(name)(importlib.import_module(module))
    except Exception as error:
        print_trace(error, os.getcwd())
        send(replies, ["broken", f"it could not be imported: {type(error).__name__}: {error}"])
    else:
        send(replies, ["ready"])
        for line in calls:
            replies.write(_answer(function, *loads(line)))
            replies.flush()
    os._exit(0)  # a thread that the candidate left must not keep the sandbox alive
