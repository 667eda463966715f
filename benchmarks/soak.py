"""Mixed runs on two workers with separate disks, while workers, Postgres and Temporal are killed with SIGKILL.

A counter outside Replan judges. The model is scripted. The seed fixes the runs and the victims, but not the timing.
"""

import argparse
import asyncio
import collections
import json
import random
import sys
import time
from contextlib import ExitStack, suppress
from functools import partial

from benchmarks import rig
from benchmarks.outside import Counter, honest_answer
from benchmarks.soak_runs import KINDS, MENDED, Model, case, judge
from replan import Client
from replan.activities.store import Store
from replan.plans.decisions import AlreadyClosed
from replan.plans.records import ENDED
from replan.storage import queries
from tests.scripted import ScriptedModel

FAULTS = (
    "lost",
    "stuck",
    "repeated_effects",
    "verified_reruns",
    "forgotten_budgets",
    "forgotten_quarantines",
    "broken_trails",
)
_until = partial(rig.until, seconds=None)  # the soak as a whole has a limit
_VICTIMS = ("worker", "postgres", "worker", "temporal", "worker")
_IN_FLIGHT = 60
_STUCK_SECONDS = 120  # with no run ending


class Soak:
    def __init__(self, servers, client, workers, counter, chance):
        self._servers, self._client, self._workers = servers, client, workers
        self._counter, self._chance = counter, chance
        self.live, self.submitted = set(), 0
        self.kills, self.answers = collections.Counter(), collections.Counter()

    async def drive(self, cases, kills):
        victims = [_VICTIMS[index % len(_VICTIMS)] for index in range(kills)]
        self._chance.shuffle(victims)
        with suppress(TimeoutError):
            async with asyncio.timeout(None) as patience, asyncio.TaskGroup() as group:
                operator = group.create_task(self._operate(group, patience))
                await asyncio.gather(self._submit(cases, kills), self._kill(victims, len(cases)))
                await _until(lambda: not self.live)
                operator.cancel()

    async def _submit(self, cases, kills):
        """Runs wait for the kills that are due before them, so that every kill falls on work in flight."""
        for number, each in enumerate(cases):
            due = number * kills // len(cases)
            await _until(lambda due=due: len(self.live) < _IN_FLIGHT and self.kills.total() >= due)
            await self._client.submit(each.task, id=each.id)
            self.live.add(each.id)
            self.submitted += 1

    async def _kill(self, victims, runs):
        for index, victim in enumerate(victims):
            await _until(lambda index=index: self.submitted >= (index + 0.5) * runs / len(victims))
            await asyncio.sleep(self._chance.uniform(0, 0.5))
            worker = await self._chance.choice(self._workers).ready()
            if victim == "worker":
                worker.kill()
                worker.start()
            else:
                server = getattr(self._servers, victim)
                await asyncio.to_thread(rig.crash, server)
                await asyncio.to_thread(server.start)
            self.kills[victim] += 1
            print(f"killed {victim}: {self.submitted} runs submitted, {len(self.live)} in flight", file=sys.stderr)

    async def _operate(self, group, patience):
        answered, loop = set(), asyncio.get_running_loop()
        patience.reschedule(loop.time() + _STUCK_SECONDS)
        while True:
            for escalation in await self._client.inbox():
                if escalation["id"] not in answered:
                    answered.add(escalation["id"])
                    group.create_task(self._answer(escalation))
            for id, (_, status) in (await queries.positions(self._client.store.database, set(self.live))).items():
                if status in ENDED:
                    self.live.remove(id)
                    patience.reschedule(loop.time() + _STUCK_SECONDS)
            await asyncio.sleep(0.2)

    async def _answer(self, escalation):
        decision, argument = honest_answer(self._counter, escalation), None
        if decision is None:  # the model has not mended it, or its replies were lost with their workers
            is_bridge = escalation["run"].endswith("bridge")
            decision, argument = ("grant", {"replans": 1}) if is_bridge else ("action", MENDED)
        self.answers[f"{escalation['reason']}: {decision}"] += 1
        with suppress(AlreadyClosed):  # an answer that was committed just as Postgres died
            await self._client.resolve(escalation["id"], decision, argument, by="soak")


async def soak(runs, kills, seed):
    chance, began = random.Random(seed), time.monotonic()
    with ExitStack() as stack:
        servers, counter, server = map(stack.enter_context, (rig.servers(), Counter(), ScriptedModel()))
        kinds = [KINDS[number % len(KINDS)] for number in range(runs)]
        chance.shuffle(kinds)
        cases = [case(number, kind, counter) for number, kind in enumerate(kinds)]
        model = server.answer = Model(cases, counter)
        settings = servers.settings(model="scripted", model_url=server.url)
        async with Client(await Store.open(settings, patience=_STUCK_SECONDS)) as client:
            workers = [servers.worker(settings, servers.folder / name) for name in ("a", "b")]
            await asyncio.gather(*(worker.ready() for worker in workers))
            trial = Soak(servers, client, workers, counter, chance)
            await trial.drive(cases, kills)
            stored = await queries.positions(client.store.database, [each.id for each in cases])
            found = collections.Counter(stuck=runs - trial.submitted)
            for each in cases[: trial.submitted]:
                broken = await judge(client, each, counter, model) if each.id in stored else ["lost"]
                found.update(broken)
                if broken:
                    shown = json.dumps(await client.show(each.id)) if each.id in stored else ""
                    print(each.id, *broken, shown, file=sys.stderr)
    facts = {"killed": dict(trial.kills), "answers": dict(trial.answers), "model": "scripted", "seed": seed}
    totals = {"runs": runs, "kills": trial.kills.total()} | {name: found[name] for name in FAULTS}
    return totals | facts | {"seconds": round(time.monotonic() - began)}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    for name, default in (("runs", 1000), ("kills", 50), ("seed", 1)):
        parser.add_argument(f"--{name}", type=int, default=default)
    rig.log_only("error")
    result = asyncio.run(soak(**vars(parser.parse_args())))
    print(json.dumps(result))
    sys.exit(any(result[name] for name in FAULTS))


if __name__ == "__main__":
    main()
