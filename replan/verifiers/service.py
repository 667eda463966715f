"""Batching across callers: the requests that arrive while the device is busy go through it together next."""

import asyncio
from collections import deque
from dataclasses import dataclass

from replan.verifiers.specs import VerifierError
from replan.verifiers.verifier import Answer, Request, Verifier

_ROUND = 2_000_000
"""Characters in one round, which bounds how long its first request waits for its last."""


@dataclass(eq=False)
class _Waiting:
    verifier: Verifier
    request: Request
    answer: asyncio.Future[Answer]


class Service:
    def __init__(self, verifiers: dict[str, Verifier]) -> None:
        self._verifiers = verifiers
        self._waiting: deque[_Waiting] = deque()
        self._working: asyncio.Task[None] | None = None

    async def score(self, name: str | None, request: Request) -> Answer:
        """With no name, the last verifier answers: an ensemble is defined after its members."""
        verifier = self._verifiers.get(list(self._verifiers)[-1] if name is None else name)
        if verifier is None:
            raise VerifierError(f"There is no verifier {name!r}. REPLAN_VERIFIERS has {', '.join(self._verifiers)}.")
        waiting = _Waiting(verifier, request, asyncio.get_running_loop().create_future())
        self._waiting.append(waiting)
        if self._working is None or self._working.done():
            self._working = asyncio.create_task(self._work())
        return await waiting.answer

    def _next_round(self) -> list[_Waiting]:
        """The oldest request, and later ones for the same verifier."""
        chosen, size, verifier = [], 0, self._waiting[0].verifier
        for _ in range(len(self._waiting)):
            each = self._waiting.popleft()
            if each.verifier is not verifier or size >= _ROUND:
                self._waiting.append(each)
            elif not each.answer.done():
                chosen.append(each)
                size += sum(len(each.request.prompt) + len(text) for text in each.request.candidates)
        return chosen

    async def _serve(self, chosen: list[_Waiting]) -> None:
        try:
            answers = await asyncio.to_thread(chosen[0].verifier.score, [each.request for each in chosen])
        except Exception as error:
            if len(chosen) > 1:  # one request must not fail those that happened to go with it
                for each in chosen:
                    await self._serve([each])
            elif not chosen[0].answer.done():
                chosen[0].answer.set_exception(error)
            return
        for each, answer in zip(chosen, answers, strict=True):
            if not each.answer.done():
                each.answer.set_result(answer)

    async def _work(self) -> None:
        while self._waiting:
            if chosen := self._next_round():
                await self._serve(chosen)
