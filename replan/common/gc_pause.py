"""Keeping Python's collector of cycles out of work that makes many objects and no garbage for it."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def uncollected() -> Iterator[None]:
    """On a large plan, the collector would take half of the time. What it wraps must not wait for anything."""
    if not gc.isenabled():  # the program's own choice, or another thread is in here
        yield
        return
    gc.disable()
    try:
        yield
    finally:
        gc.enable()
