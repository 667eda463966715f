"""The soak's own tool."""

import uuid

from benchmarks.outside import ask
from replan import tool


@tool(effect="none")
def crunch(port: int, name: str) -> None:
    """Hold the interpreter's lock for several seconds, in one C call. The counter is told of its start and its end."""
    call = f"{name}/{uuid.uuid4().hex}"
    ask(port, f"add {call}")
    sum(range(600_000_000))
    ask(port, f"add {call}")
