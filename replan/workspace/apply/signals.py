"""Letting a task clean up before a signal ends its process."""

import asyncio
import contextlib
import signal
import threading
from collections.abc import Iterator


@contextlib.contextmanager
def cancelled_by_signals() -> Iterator[None]:
    """Make SIGTERM and SIGHUP cancel the present task, and end the process once the block is left.

    asyncio already does so for Ctrl-C. A signal that the program handles or ignores itself is left alone, and only
    the main thread can handle signals at all.
    """
    task, loop = asyncio.current_task(), asyncio.get_running_loop()
    assert task
    received: list[int] = []

    def cancel(number: int, frame: object) -> None:
        received.append(number)
        loop.call_soon_threadsafe(task.cancel)

    numbers = []
    if threading.current_thread() is threading.main_thread():
        numbers = [each for each in (signal.SIGTERM, signal.SIGHUP) if signal.getsignal(each) == signal.SIG_DFL]
    for number in numbers:
        signal.signal(number, cancel)
    try:
        yield
    finally:
        for number in numbers:
            signal.signal(number, signal.SIG_DFL)
        if received:
            signal.raise_signal(received[0])
