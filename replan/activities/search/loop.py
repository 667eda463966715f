"""The loop that every strategy shares: ask, buy, gate, until a candidate is certified or a rule says stop.

Calls run side by side on the model's queue. All else is done one thing at a time, and is committed before the next.
"""

import asyncio

from replan.activities.search import gates, rankers
from replan.activities.search.call_client import PAUSED, Bought, buy
from replan.activities.search.log import Halted, Log, at_ceiling
from replan.activities.search.subjects import Subject
from replan.activities.step import EndingRule
from replan.plans.core.model_calls import candidate_key
from replan.plans.execution import searches
from replan.plans.execution.searches import CERTIFIED, Stop
from replan.search.candidates import Selection, having, winner
from replan.search.ranking import best_first
from replan.search.stopping import stop

_EXHAUSTED = Stop("exhausted", "It had nothing more to try.")
_NO_GAIN = Stop("no_gain", "Its latest candidates were no better than those before.")


class Loop:
    def __init__(self, log: Log, subject: Subject) -> None:
        self._log, self._subject, self._step, self._strategy = log, subject, log.step, log.strategy
        self._rankers = rankers.Rankers(log, subject.name)
        self._calls: dict[int, asyncio.Task[Bought]] = {}
        self._held: Stop | None = None  # why nothing more can be bought; what is paid for is still checked

    async def run(self) -> EndingRule:
        log, claim, most = self._log, self._step.work.claim, self._strategy.max_time
        try:
            async with asyncio.timeout(None if most is None else most - log.elapsed) as limit:
                end = await self._search()
        except Halted as halted:
            end = halted.stop
        except TimeoutError:
            if not limit.expired():
                raise
            end = at_ceiling("max_time")
        finally:
            await self._stop_waiting()
        if end is PAUSED:
            return lambda run: searches.suspend(run, claim)
        if end.reason == CERTIFIED and (won := winner(log.history)) and (delta := log.records[won.number].delta):
            return await self._subject.won(await log.text(won.number), delta)
        stopped = [each for each in best_first(log.history) if log.records[each.number].why]
        best = log.records[stopped[0].number] if stopped else None
        return lambda run: searches.failed(run, claim, end, best)

    async def _stop_waiting(self) -> None:
        """The calls themselves go on, for a step that resumes, unless the search's end gives them up."""
        for call in self._calls.values():
            call.cancel()
        await asyncio.gather(*self._calls.values(), return_exceptions=True)

    async def _search(self) -> Stop:
        log = self._log
        while not (reason := stop(log.history, self._strategy, log.elapsed)):
            selection = self._selection()
            if selection.prune:
                for number in selection.prune:
                    log.change(number, status="ranking", why="the rankers rated it too low")
                await log.commit(*selection.prune)
            elif selection.check:
                self._show(f"Checking candidate {selection.check[0]}")
                await gates.advance(log, self._subject, selection.check[0])
            else:
                await self._ask()
                if not self._calls:
                    return self._held or _EXHAUSTED
                await self._take_replies()
        return _NO_GAIN if reason == "no_gain" else at_ceiling(reason)

    def _selection(self) -> Selection:
        history = self._log.history
        waiting = best_first(having(history, "ready", "passed"))
        selection = self._strategy.select(history)
        if not set(selection.check + selection.prune) <= {each.number for each in waiting}:
            raise Halted(Stop("strategy", "Its strategy chose a candidate that was not waiting to be checked."))
        if not (selection.check or selection.prune or self._calls) and self._held and self._held is not PAUSED:
            return Selection(check=tuple(each.number for each in waiting))  # the rest of their wave will not come
        return selection

    async def _ask(self) -> None:
        log, claim = self._log, self._step.work.claim
        asks = [] if self._held else self._strategy.ask(log.history)
        unbought = [each.number for each in having(log.history, "pending") if each.number not in self._calls]
        if self._held or not (asks or unbought):
            return
        if lack := await self._step.commit(lambda run: searches.hindrance(run, claim)):
            raise Halted(lack)
        await log.add(asks)
        for each in having(log.history, "pending"):
            if each.number not in self._calls:
                request = await self._subject.request(each.ask, await log.parents(each.ask))
                key = candidate_key(log.search.id, each.number)
                self._calls[each.number] = asyncio.create_task(buy(self._step, key, request, "tokens"))

    async def _take_replies(self) -> None:
        """Put those that have come through the cheap gates and the rankers, as one commit."""
        self._show("")  # each call reports for itself
        await asyncio.wait(self._calls.values(), return_when=asyncio.FIRST_COMPLETED)
        if self._strategy.is_ranked:  # none is checked before the others have come, and verifiers like a batch
            await asyncio.wait(self._calls.values())
        done = [number for number, call in self._calls.items() if call.done()]
        arrived = []
        for number in done:
            try:
                bought = self._calls.pop(number).result()
            except Halted as halted:
                self._held = self._held or halted.stop
            else:
                await gates.admit(self._log, self._subject, number, bought)
                arrived.append(number)
        await self._rankers.rank(arrived)
        await self._log.commit(*arrived)

    def _show(self, text: str) -> None:
        self._step.report.update(text=text and f'{text} of "{self._step.work.node.id}"', fraction=None)
