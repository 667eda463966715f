"""Named points at which a test can kill or freeze a worker, to show that a crash just there does no harm.

`REPLAN_FAULT=commit.after:3` sends SIGKILL at the third passing of that point; `commit.after:3:STOP` sends SIGSTOP.
"""

import os
import signal
from typing import Literal

Point = Literal[
    "commit.before",
    "commit.after",
    "action.before",
    "action.after",
    "check.before",
    "check.after",
    "effect.before",
    "effect.after",
    "undo.before",
    "undo.after",
    "model.before",
    "model.after",
    "signal.before",
    "signal.after",
]

_point, _left, _signal = "", 0, ""


def arm(fault: str) -> None:
    global _point, _left, _signal
    _point, count, _signal, *_ = [*fault.split(":"), "", ""]
    _left = int(count or 1)


def fault_point(point: Point) -> None:
    global _left
    if point == _point:
        _left -= 1
        if _left == 0:
            os.kill(os.getpid(), signal.Signals[f"SIG{_signal or 'KILL'}"])
