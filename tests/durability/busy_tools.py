"""Tools that keep the worker's Python interpreter from doing anything else."""

import ctypes
import fcntl
import time

from benchmarks.outside import ask
from replan import tool


@tool(effect="none")
def hold_the_interpreter(port: int, lock: str) -> None:
    """Wait for a file's lock in one C call that keeps the interpreter's lock, as a long regular expression does."""
    ask(port, "add busy")
    with open(lock) as file:
        ctypes.PyDLL(None).flock(file.fileno(), fcntl.LOCK_EX)


@tool(effect="none")
async def block_the_loop(port: int, lock: str) -> None:
    ask(port, "add busy")
    with open(lock) as file:
        fcntl.flock(file, fcntl.LOCK_EX)


@tool
def send(port: int) -> None:
    ask(port, "add sent")
    while not ask(port, "has answered"):
        time.sleep(0.02)
