"""Mixed runs on two workers with separate disks, while workers, Postgres and Temporal are killed with SIGKILL.

Half-way, a backup is restored under the running workers. Some runs call a tool that keeps its interpreter busy.
A counter outside Replan judges. The model is scripted. The seed fixes the runs and the victims, but not the timing.
"""

import argparse
import asyncio
import collections
import json
import random
import subprocess
import sys
import time
from contextlib import ExitStack, suppress
from functools import partial

from benchmarks import rig
from benchmarks.outside import Counter, honest_answer
from benchmarks.soak_runs import KINDS, MENDED, Model, after_restore, case, judge
from replan import Client
from replan.plans.operator.decisions import AlreadyClosed
from replan.plans.state.lifecycle import ENDED
from replan.services.store import Store
from replan.storage.runs import queries
from tests.scripted import ScriptedModel

FAULTS = (
    "lost",
    "stuck",
    "repeated_effects",
    "repeated_after_restore",
    "busy_workers_taken_for_dead",
    "verified_reruns",
    "forgotten_budgets",
    "forgotten_quarantines",
    "broken_trails",
)
_until = partial(rig.until, seconds=None)  # the soak as a whole has a limit
_VICTIMS = ("worker", "postgres", "worker", "temporal", "worker")
_IN_FLIGHT = 60
_STUCK_SECONDS = 120  # with no run ending
_LOST_RUNS = 20  # submitted between the backup and its restore, at most
_SETTLING_SECONDS = 2


class Soak:
    def __init__(self, servers, client, workers, counter, chance):
        self._servers, self._client, self._workers = servers, client, workers
        self._counter, self._chance = counter, chance
        self.live, self.submitted = set(), 0
        self.kills, self.answers = collections.Counter(), collections.Counter()
        self.restored = set()  # the runs that were live in the backup, or were submitted after it
        self._servers_up = asyncio.Lock()  # no server is killed during the backup or the restore

    async def drive(self, cases, kills):
        victims = [_VICTIMS[index % len(_VICTIMS)] for index in range(kills)]
        self._chance.shuffle(victims)
        with suppress(TimeoutError):
            async with asyncio.timeout(None) as patience, asyncio.TaskGroup() as group:
                group.create_task(self._kill(victims, len(cases)))
                half = len(cases) // 2
                lost = range(half, half + min(_LOST_RUNS, len(cases) // 4))
                operator = group.create_task(self._operate(patience))
                await self._submit(cases, range(half), kills)
                await self._back_up()
                await self._submit(cases, lost, kills)
                await self._restore([cases[number] for number in lost], operator)
                operator = group.create_task(self._operate(patience))
                await self._submit(cases, range(lost.stop, len(cases)), kills)
                await _until(lambda: self.kills.total() == kills and not self.live)
                operator.cancel()

    async def _submit(self, cases, numbers, kills):
        """Runs wait for the kills that are due before them, so that every kill falls on work in flight."""
        for number in numbers:
            due = number * kills // len(cases)
            await _until(lambda due=due: len(self.live) < _IN_FLIGHT and self.kills.total() >= due)
            await self._client.submit(cases[number].task, id=cases[number].id)
            self.live.add(cases[number].id)
            self.submitted += 1

    async def _postgres(self, program, *arguments):
        command = [self._servers.programs.postgres.with_name(program), "-d", self._servers.postgres.url, *arguments]
        async with self._servers_up:
            await asyncio.to_thread(subprocess.run, command, check=True, env={})

    async def _back_up(self):
        self.restored = set(self.live)
        await self._postgres("pg_dump", "--format=custom", "--file", self._servers.folder / "backup")

    async def _restore(self, lost, operator):
        """Go back to the backup once effects have followed it, and submit the runs that it lacks again."""
        await _until(lambda: any(each.id not in self.live for each in lost) or not lost)
        operator.cancel()
        await asyncio.wait([operator])
        await self._postgres("pg_restore", "--clean", self._servers.folder / "backup")
        for each in lost:
            await self._client.submit(each.task, id=each.id)
        self.restored |= {each.id for each in lost}
        self.live |= self.restored
        print(f"restored the backup: {len(self.restored)} runs were taken back", file=sys.stderr)
        await asyncio.sleep(_SETTLING_SECONDS)  # an operator looks only once what was on its way has arrived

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
                async with self._servers_up:
                    await asyncio.to_thread(rig.crash, server)
                    await asyncio.to_thread(server.start)
            self.kills[victim] += 1
            print(f"killed {victim}: {self.submitted} runs submitted, {len(self.live)} in flight", file=sys.stderr)

    async def _operate(self, patience):
        answered, loop = set(), asyncio.get_running_loop()
        patience.reschedule(loop.time() + _STUCK_SECONDS)
        async with asyncio.TaskGroup() as group:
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
        if decision == "approve" and self._counter[f"{escalation['run']}/{escalation['node']}"]:
            decision = "done"  # it was sent in the part that the restore lost
        if decision is None:  # the model has not mended it, or its replies were lost with their workers
            is_bridge = escalation["run"].endswith("bridge")
            decision, argument = ("grant", {"replans": 1}) if is_bridge else ("action", MENDED)
        self.answers[f"{escalation['reason']}: {decision}"] += 1
        with suppress(AlreadyClosed):  # an answer that was committed just as Postgres died
            await self._client.resolve(escalation["id"], decision, argument, by="soak")


async def soak(runs, kills, seed, busy=0):
    chance, began = random.Random(seed), time.monotonic()
    with ExitStack() as stack:
        servers, counter, server = map(stack.enter_context, (rig.servers(), Counter(), ScriptedModel()))
        kinds = ["busy" if number < busy else KINDS[number % len(KINDS)] for number in range(runs)]
        chance.shuffle(kinds)
        cases = [case(number, kind, counter) for number, kind in enumerate(kinds)]
        model = server.answer = Model(cases, counter)
        tools = ["benchmarks.outside", "benchmarks.soak_tools"]
        settings = servers.settings(model="scripted", model_url=server.url, tools=tools)
        async with Client(await Store.open(settings, patience=_STUCK_SECONDS)) as client:
            workers = [servers.worker(settings, servers.folder / name) for name in ("a", "b")]
            await asyncio.gather(*(worker.ready() for worker in workers))
            trial = Soak(servers, client, workers, counter, chance)
            await trial.drive(cases, kills)
            stored = await queries.positions(client.store.database, [each.id for each in cases])
            found = collections.Counter(stuck=runs - trial.submitted)
            for each in cases[: trial.submitted]:
                broken = await judge(client, each, counter, model) if each.id in stored else ["lost"]
                if each.id in trial.restored:
                    broken = after_restore(broken)
                found.update(broken)
                if broken:
                    shown = json.dumps(await client.show(each.id)) if each.id in stored else ""
                    print(each.id, *broken, shown, file=sys.stderr)
    facts = {"killed": dict(trial.kills), "answers": dict(trial.answers), "model": "scripted", "seed": seed}
    totals = {"runs": runs, "kills": trial.kills.total(), "restored": len(trial.restored), "busy": min(busy, runs)}
    totals |= {name: found[name] for name in FAULTS}
    return totals | facts | {"seconds": round(time.monotonic() - began)}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    for name, default in (("runs", 1000), ("kills", 50), ("busy", 10), ("seed", 1)):
        parser.add_argument(f"--{name}", type=int, default=default)
    rig.log_only("error")
    result = asyncio.run(soak(**vars(parser.parse_args())))
    print(json.dumps(result))
    sys.exit(any(result[name] for name in FAULTS))


if __name__ == "__main__":
    main()
