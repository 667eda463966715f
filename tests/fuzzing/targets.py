"""What must hold for any input. Each target gives whether it was accepted, and raises if something is wrong."""

import json
import random
from functools import partial

from replan.common.text import is_storable, printable
from replan.models.calls import Reply, Usage
from replan.models.candidate_requests import file_in
from replan.models.fences import blocks_in, fenced
from replan.plans.errors import Refused
from replan.plans.loading import load, parse
from replan.plans.recovery import dialogue
from replan.plans.recovery.replies import parse_reply
from replan.plans.spec.node_rules import order
from replan.plans.spec.values import bind_params
from replan.search.candidates import Ask
from tests.fuzzing import inputs
from tests.plans.driver import CALL, STRONG, Driver, node
from tests.plans.simulation import rows

_NUMBER = {"n": {"type": "integer"}}


def _is_sensible(message):
    return 10 < len(message) < 10_000 and is_storable(message) and "Traceback" not in message


def task(data):
    try:
        loaded = load(data, "t")
    except Refused as refusal:
        message = str(refusal)
        assert _is_sensible(message) and message == printable(message), message
        assert all(line.startswith(("t:", "There are more")) for line in message.split("\n")), message
        return False
    # A stored task is read again by every worker, and a recipe is a file once more.
    assert parse(loaded.plain()) == loaded == load(json.dumps(loaded.plain()).encode(), "t")
    for typed in ("7", "[1]", "1e999"):
        try:
            bind_params(loaded, dict.fromkeys(loaded.params, typed), text=True)
        except Refused as refusal:
            assert _is_sensible(str(refusal)), refusal
    return True


def reply(text, want):
    """The reply is parsed and then acted on, in a run in which "b" has failed."""
    try:
        parse_reply(text, cut_off=False, want=want)
    except Refused as refusal:
        assert _is_sensible(str(refusal)), refusal
        return False
    plan = Driver(
        node("a", outputs=_NUMBER),
        node("b", "a", ensures=STRONG, outputs=_NUMBER, inputs={"n": "a.n"}),
        node("c", "b", replaceable=True, outputs=_NUMBER),
        node("d", "c", inputs={"n": "c.n", "m": "b.n"}),
        allow={"tools": ["quick", "deploy"]},
        budget={"repairs": int(want == "repair")},
    )
    plan.passes("a", outputs={"n": 1})
    plan.fails("b")
    run, claim = plan.run, plan.asks("b")
    before = dict(run.definitions)
    plan.commit(dialogue.answered, claim, text, False, CALL)
    mending = run.nodes["b"].mending
    if mending and mending.refusals:
        assert _is_sensible(mending.refusals[-1]), mending.refusals
        assert dict(run.definitions) == before
        return False
    needs = {id: definition.needs for id, definition in run.definitions.items()}
    assert {need for each in needs.values() for need in each} <= set(order(needs))
    assert run.planned("b").ensures[0].run == "judge" and run.is_below("d", "b")
    assert all(is_storable(run.node(id).plain()) for id in run.nodes)
    assert rows.indexes(rows.rebuilt(run, random.Random(0))) == rows.indexes(run)
    return True


def file(text):
    assert [(block.text, block.closed) for block in blocks_in(fenced(text))] == [(text + "\n", True)]
    try:
        assert file_in(Reply(text, False, Usage(0, 0, None)), Ask(), path="a.py").strip()
    except Refused as refusal:
        assert _is_sensible(str(refusal)), refusal
        return False
    return True


TARGETS = {  # how an input is made, and what takes it
    "task": (inputs.task, task),
    "repair": (partial(inputs.reply, sound=inputs.REPAIRS), partial(reply, want="repair")),
    "bridge": (partial(inputs.reply, sound=inputs.BRIDGES), partial(reply, want="bridge")),
    "file": (lambda chance: inputs.garbled(chance, chance.choice(inputs.WRAPPINGS) % "def f():\n    pass"), file),
}
