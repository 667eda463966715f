"""Inputs of any size, in the shapes that could make time or memory grow faster than they do."""

import json
import signal
import time
import tracemalloc
from contextlib import contextmanager, suppress
from functools import partial

from replan.models.fences import blocks_in
from replan.plans.errors import Refused
from replan.plans.loading import load
from replan.plans.recovery.replies import parse_reply

MOST = 9
"""How many times as much an input four times as long may cost. A square would give 16."""
_MEASURABLE, _LONG = 0.05, 100_000  # seconds, and characters


def _task(text):
    return load(text.encode(), "t")


def _node(**keys):
    return json.dumps({"goal": "g", "nodes": [{"id": "a", **keys}]})


def _plan(nodes, **keys):
    return json.dumps({"goal": "g", "nodes": nodes, **keys})


def _names(n):
    return [f"name{index}" for index in range(n)]


def _writers(n):
    return [{"id": name, "write": name, "text": ""} for name in _names(n)]


_reply = partial(parse_reply, cut_off=False, want="bridge")
_TASKS = {
    "nodes": lambda n: _plan([{"id": f"n{i}", "needs": [f"n{i - 1}"][:i]} for i in range(n)]),
    "a long cycle": lambda n: _plan([{"id": f"n{i}", "needs": [f"n{(i + 1) % n}"]} for i in range(n)]),
    "unknown needs": lambda n: _plan([{"id": name, "needs": [name + "x"]} for name in _names(n)]),
    "unknown keys": lambda n: _node(**dict.fromkeys(_names(n), 1)),
    "secrets and env": lambda n: _node(secrets=_names(n), env={f"_{name}": "" for name in _names(n)}),
    "items and checks": lambda n: _node(for_each=_names(n // 8), ensures=[{"file": "{item}"}] * (n // 8)),
    "items and context": lambda n: _node(for_each=_names(n), generate="f", context=_names(n)),
    "patterns and writers": lambda n: _plan(_writers(n // 2), sealed=[f"{name}.key" for name in _names(n // 2)]),
    "stars in a pattern": lambda n: _plan([{"id": "a", "write": "a" * 60, "text": ""}], sealed="*a" * n + "b"),
    "dots in a pattern": lambda n: _plan([{"id": "a"}], private="./" * 5 * n + "a" + "/." * 5 * n),
    "required names": lambda n: _node(outputs={"a": {"required": _names(n)}}),
    "repeated objects": lambda n: _node(outputs={"a": {"required": [{"a": i} for i in range(n // 2)]}}),
    "an enum": lambda n: _node(outputs={"a": {"enum": [{"a": i} for i in range(n)]}}),
    "a duration": lambda n: _node(timeout="1s" * 5 * n + "!"),
    "a number": lambda n: "goal: g\nconcurrency: " + "1" * 20 * n + "x",
    "merges": lambda n: f"a: &a {json.dumps(dict.fromkeys(_names(20), 1))}\nb: {{<<: [{'*a, ' * n}]}}",
    "spaces before a slip": lambda n: "goal: g\n" + " -" * 10 * n + " a: b: c",
    "blank lines": lambda n: "goal: g\n" + " \n" * 10 * n + "]",
}
_REPLIES = {
    "backticks": lambda n: "`" * 20 * n,
    "fences and spaces": lambda n: "```" + "a" * 10 * n + " " * 10 * n,
    "thoughts": lambda n: "<think>" * 5 * n,
    "needs": lambda n: json.dumps({"nodes": [{"id": "a", "run": "a", "needs": _names(n)}]}),
    "checks": lambda n: json.dumps({"nodes": [{"id": "a", "run": "a", "ensures": [{"file": ".."}] * n}]}),
}
_FILES = {
    "one long fence": lambda n: "`" * 20 * n,
    "a long fence that closes": lambda n: ("`" * 20 * n + "\n") * 2,
    "a fence before backticks": lambda n: "```\n" + "`" * 20 * n + "a`",
    "many blocks": lambda n: "```\na\n```\n" * n,
    "open blocks": lambda n: "```a\n" * 5 * n,
}
SHAPES = {
    f"{kind}: {name}": (make, read)
    for kind, read, makers in (("task", _task, _TASKS), ("reply", _reply, _REPLIES), ("file", blocks_in, _FILES))
    for name, make in makers.items()
}


@contextmanager
def limited(seconds):
    """Raises TimeoutError after this much CPU time, so that a busy machine makes no difference."""

    def stop(*_):
        raise TimeoutError(f"it took more than {seconds} s")

    before = signal.signal(signal.SIGPROF, stop)
    signal.setitimer(signal.ITIMER_PROF, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
        signal.signal(signal.SIGPROF, before)


def _seconds(read, text):
    began = time.process_time()
    with limited(20), suppress(Refused):
        read(text)
    return time.process_time() - began


def _peak(read, text):
    tracemalloc.start()
    try:
        _seconds(read, text)
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def _grown(make, read):
    """The input is doubled until its time can be measured, and then compared with one four times as long."""
    _seconds(read, make(16))  # what is imported on first use is no part of the cost
    size = 64
    while (seconds := _seconds(read, make(size))) < _MEASURABLE and len(make(size)) < _LONG:
        size *= 2
    yield "time", _seconds(read, make(4 * size)) / max(seconds, _MEASURABLE)
    yield "memory", _peak(read, make(size + 4)) / max(_peak(read, make(size // 4 + 1)), 100_000)


def faults():
    for name, (make, read) in SHAPES.items():
        try:
            for what, times in _grown(make, read):
                if times > MOST:
                    yield f"{name}: {what} grows {times:.0f} times when the input grows 4 times"
        except TimeoutError as error:
            yield f"{name}: {error}"
