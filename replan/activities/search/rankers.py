"""The rankers that cost something: the model as a judge, and learned verifiers. They score, and never accept.

The visible checks and the model's own log-probability rank too, but come with the candidate.
"""

import asyncio
import math
from collections.abc import Sequence

import msgspec
from temporalio.client import WorkflowFailureError
from temporalio.service import RPCError

from replan.activities.search import call_client
from replan.activities.search.call_client import PAUSED
from replan.activities.search.log import Halted, Log
from replan.common.text import canonical, storable, trim
from replan.models import candidate_requests
from replan.plans.core.model_calls import judging_key
from replan.plans.errors import Refused
from replan.plans.execution import searches
from replan.search.ranking import Ranker, Score, combined
from replan.search.stopping import remaining
from replan.services.strategies import JUDGE, VERIFIER

_READINGS = 16
"""Tokens reserved for each byte that a verifier is sent. Several models, or one for each step, may read it again."""


class _Scores(msgspec.Struct):
    scores: list[float | None]
    steps: list[list[float] | None] | None = None
    tokens: int = 0


def _share(value: float) -> float:
    return min(max(value, 0.0), 1.0) if math.isfinite(value) else 0.0


class _Judge:
    """It is made for one batch, as each of its calls has its candidate's key."""

    def __init__(self, log: Log, name: str, numbers: list[int]) -> None:
        self._log, self._name, self._numbers = log, name, numbers

    async def rank(self, goal: str, texts: Sequence[str]) -> Sequence[Score | None]:
        calls = [asyncio.create_task(self._score(goal, *pair)) for pair in zip(self._numbers, texts, strict=True)]
        try:
            return await asyncio.gather(*calls)
        finally:
            for call in calls:
                call.cancel()

    async def _score(self, goal: str, number: int, text: str) -> Score | None:
        log = self._log
        try:
            request = candidate_requests.request_to_judge(task_goal="", node_goal=goal, path=self._name, text=text)
            bought = await call_client.buy(log.step, judging_key(log.search.id, number), request, "verifier_tokens")
        except Refused as refusal:
            await _unranked(log, str(refusal))
            return None
        except Halted as halted:
            if halted.stop is PAUSED:
                raise
            await _unranked(log, "The model cannot be paid to judge them.")
            return None
        _charge(log, number, int(bought.spent.get("verifier_tokens", 0)), bought.spent.get("usd", 0))
        value = candidate_requests.score_in(bought.reply)
        return None if value is None else Score(value)


class _Verifier:
    def __init__(self, log: Log, name: str | None, numbers: list[int], silent: set[str | None]) -> None:
        """`silent` has the verifiers that have failed this search once. They are not waited for again."""
        self._log, self._name, self._numbers, self._silent = log, name, numbers, silent

    async def rank(self, goal: str, texts: Sequence[str]) -> Sequence[Score | None]:
        answer = None if self._name in self._silent else await self._ask(goal, texts)
        if answer is None:
            return [None] * len(texts)
        share, more = divmod(answer.tokens, len(texts))
        for index, number in enumerate(self._numbers):
            _charge(self._log, number, share + 1 if index < more else share)
        steps = [tuple(map(_share, each or ())) for each in answer.steps or [None] * len(texts)]
        pairs = zip(answer.scores, steps, strict=True)
        return [None if value is None else Score(_share(value), each) for value, each in pairs]

    async def _ask(self, goal: str, texts: Sequence[str]) -> _Scores | None:
        log, step, claim = self._log, self._log.step, self._log.step.work.claim
        own = remaining(log.history, log.strategy).get("max_verifier_tokens", math.inf)
        wanted = int(min(own, _READINGS * sum(len((goal + text).encode()) for text in texts)))
        if not (most := await step.commit(lambda run: searches.reserve_scoring(run, claim, self._name, wanted))):
            await _unranked(log, "The verifier_tokens are spent.")
            return None
        answer = None
        try:
            answer = await self._answer(goal, texts, most)
        except (RPCError, WorkflowFailureError, msgspec.ValidationError, Refused) as error:
            self._silent.add(self._name)
            await _unranked(log, f"No verifier answered: {_root(error)}")
        tokens = answer.tokens if answer else 0
        await step.commit(lambda run: searches.scored(run, claim, tokens))
        return answer

    async def _answer(self, goal: str, texts: Sequence[str], most: int) -> _Scores:
        step = self._log.step
        if not await call_client.has_verifiers(step):
            raise Refused("no worker serves their queue. `replan worker --verifiers` starts one.")
        blob = await step.resources.store.blobs.store(canonical({"prompt": goal, "candidates": texts}))
        given = await call_client.score(step, {"verifier": self._name, "blob": blob, "max_tokens": most})
        answer = msgspec.convert(given, _Scores)
        if {len(answer.scores), len(answer.steps or texts)} != {len(texts)} or answer.tokens < 0:
            raise Refused("its answer does not have one score for each candidate.")
        return answer


def _root(error: BaseException) -> BaseException:
    return _root(error.__cause__) if error.__cause__ else error


def _charge(log: Log, number: int, tokens: int, usd: float = 0) -> None:
    entry = log.history[number]
    priced = None if entry.usd is None else entry.usd + usd
    log.change(number, verifier_tokens=entry.verifier_tokens + tokens, usd=priced)


async def _unranked(log: Log, why: str) -> None:
    await log.note(trim(storable(log.step.resources.store.mask.text(f"Candidates went unranked. {why}")), 600))


class Rankers:
    def __init__(self, log: Log, name: str) -> None:
        """`name` is of what the candidates are."""
        self._log, self._name = log, name
        self._silent: set[str | None] = set()

    def _each(self, numbers: list[int]) -> list[Ranker]:
        rankers: list[Ranker] = []
        for kind, _, name in (ranker.partition(":") for ranker in dict.fromkeys(self._log.strategy.rankers)):
            if kind == JUDGE:
                rankers.append(_Judge(self._log, self._name, numbers))
            elif kind == VERIFIER:
                rankers.append(_Verifier(self._log, name or None, numbers, self._silent))
        return rankers

    async def rank(self, arrived: list[int]) -> None:
        """Score those that are through the cheap gates. The scores are committed with them."""
        log, work = self._log, self._log.step.work
        numbers = [number for number in arrived if log.history[number].status in ("ready", "partial")]
        if not numbers or not (rankers := self._each(numbers)):
            return
        texts = [await log.text(number) for number in numbers]
        opinions = [await ranker.rank(work.node.goal or work.task.goal, texts) for ranker in rankers]
        for number, *scores in zip(numbers, *opinions, strict=True):
            if score := combined(scores):
                log.change(number, score=score.value, steps=score.steps)
