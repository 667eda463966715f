"""A real verifier behind a real search. Only the model that writes the candidates is scripted."""

import asyncio
from contextlib import asynccontextmanager

import pytest
import torch
from temporalio.exceptions import ApplicationError

from replan.activities.search.verifier_activity import Scoring
from replan.cli.commands.verifier import ledger_examples
from replan.verifiers.service import Service
from replan.verifiers.verifier import Request, Verifier
from replan.worker.verifiers import serve_verifiers
from tests.engine.conftest import engine, engines  # noqa: F401
from tests.searching.helpers import FILES, fates, file, in_turn, search, source, task
from tests.verifiers.tiny import model_over, tiny

GOAL, RIGHT, OVERFIT = "Double a number", "x * 2  # w1", "4  # w2"


@asynccontextmanager
async def serving(settings, verifiers):
    stop, ready = asyncio.Event(), asyncio.Event()
    async with asyncio.TaskGroup() as group:
        group.create_task(serve_verifiers(settings, verifiers, stop, ready.set))
        await ready.wait()
        yield
        stop.set()


def opposites():
    """Two verifiers whose heads are each other's negative, and their scores for the two candidates."""
    networks = [tiny(), tiny()]
    with torch.no_grad():
        networks[1].score.weight.neg_()
    verifiers = [Verifier([model_over(network)]) for network in networks]
    scored = [(each, each.score([Request(GOAL, [source(RIGHT), source(OVERFIT)])])[0].scores) for each in verifiers]
    return dict(zip(("wise", "fooled"), sorted(scored, key=lambda pair: pair[1][1] - pair[1][0]), strict=True))


async def test_a_verifier_orders_the_checks_and_accepts_nothing(engine):  # noqa: F811
    both = opposites()
    async with serving(engine.settings, {name: verifier for name, (verifier, _) in both.items()}):
        for name, overfit in (("wise", "cancelled"), ("fooled", "sealed")):
            engine.model.script(file(RIGHT), file(OVERFIT))
            summary = await engine.run(task(in_turn(2, ranker=f"verifier:{name}")), FILES)
            assert fates(summary) == ["certified", overfit]
            assert [each["score"] for each in search(summary)["candidates"]] == pytest.approx(both[name][1], abs=1e-3)
            assert summary["spent"]["verifier_tokens"] > 0
            assert (await engine.files(summary))["work.py"] == source(RIGHT)

        engine.model.script(file(OVERFIT))
        assert (await engine.run(task(in_turn(1, ranker="verifier:fooled")), FILES))["status"] == "waiting"

    examples = await ledger_examples(engine.client, 10)
    labelled = sorted((each.prompt, each.candidate, each.label) for each in examples)
    assert labelled == [(GOAL, source(OVERFIT), False), (GOAL, source(RIGHT), True)]


async def test_an_unknown_name_or_a_bad_request_is_not_tried_again(blobs):
    scoring = Scoring(blobs, Service({"mine": Verifier([model_over(tiny())])}))
    good = {"verifier": None, "blob": await blobs.store(b'{"prompt": "w1", "candidates": ["w2"]}'), "max_tokens": 1}
    assert await scoring.score(good) == {"scores": [None], "steps": None, "tokens": 0}
    for change in ({"verifier": "other"}, {"max_tokens": -1}, {"blob": await blobs.store(b"[]")}):
        with pytest.raises(ApplicationError) as raised:
            await scoring.score(good | change)
        assert raised.value.non_retryable
