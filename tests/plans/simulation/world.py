"""One run, with its workers, operator and clock, all moved by one seed."""

import random
from collections import Counter

from replan.plans.core.claims import Stale
from replan.plans.errors import Refused
from replan.plans.execution import lanes, waits
from replan.plans.state.lifecycle import ENDED
from replan.reports import summary
from tests.plans.simulation import people
from tests.plans.simulation.judge import Judge
from tests.plans.simulation.rows import indexes, rebuilt, rows
from tests.plans.simulation.tasks import pick, random_task, submit
from tests.plans.simulation.workers import Lane

MAX_MOVES = 3000
PATIENCE = 15
"""How many escalations the operator answers before leaving the run to wait."""


class World:
    def __init__(self, seed):
        self.rng = rng = random.Random(seed)
        self.task = random_task(rng)
        self.trouble, self.sharing = rng.choice([0.03, 0.15, 0.3, 0.45]), rng.choice([0, 0.1, 0.6])
        self.meddling, self.deaths = rng.choice([0, 0.15, 0.5]), rng.choice([0, 0.3, 0.3, 3])
        self.has_model = rng.random() < 0.95
        self.reached, self.trail = Counter(), []
        self.lanes, self.holders = [], {}
        self.answers = self.workers = 0
        self.run = submit(self.task)
        self.judge = Judge(self.task, self.run, self.reached)
        self._keep(lambda: None)

    def commit(self, rule, told=lambda: None):
        """As storage does it. Now and then the database fails, and the rule is applied a second time."""
        run = self.run
        if self.rng.random() < 0.05:
            before = rows(run), indexes(run)
            try:
                rule(run)
                lanes.settle(run)
            finally:
                run.roll_back()
                assert (rows(run), indexes(run)) == before, "a rollback left something behind"
        try:
            result = rule(run)
        except (Refused, Stale):
            assert not run.changed, "a rule changed the run before it refused"
            raise
        self._keep(told)
        return result

    def _keep(self, told):
        lanes.settle(self.run)
        assert self.run.events or not self.run.changed, "a change left no event"
        told()
        self.before_commit()
        self.judge.look(self.run)
        self.trail += self.run.events
        self.run.mark_committed()
        self.alarm = lanes.wake_at(self.run)
        if self.rng.random() < 0.04:
            self._reload()

    def before_commit(self):
        """For a test that stores the commits."""

    def _reload(self):
        copy = rebuilt(self.run, self.rng)
        assert indexes(copy) == indexes(self.run), "the indexes have drifted from the rows"
        assert summary.summarize(copy) == summary.summarize(self.run)
        self.run = self.judge.run = copy

    def request(self, rule, told=lambda: None):
        try:
            self.commit(rule, told)
        except Refused:
            self.reached["refused request"] += 1

    def play(self):
        """Until the run has ended, or waits for an operator who has left."""
        for _ in range(MAX_MOVES):
            self.lanes = [lane for lane in self.lanes if lane.jobs]
            moves = self._moves()
            self.run.now += 0.125 * bool(moves)  # so a commit may come after a timer is due, and before it fires
            if not moves:
                break
            if self.run.header.status not in ENDED and self.rng.random() < self.meddling / 8:
                self.meddling *= 0.8
                people.steer(self)
            else:
                pick(self.rng, moves)(self)
        else:
            raise AssertionError("the run goes on for ever")
        self._reload()
        self.judge.at_rest()
        return self

    def _unclaimed(self):
        busy = {lane.ticket for lane in self.lanes if not lane.believed_dead}
        return sorted(self.run.tickets.keys() - busy)

    def _moves(self):
        run, live = self.run, self.run.header.status not in ENDED
        weights = {
            World._work: 10 * bool(self.lanes),
            World._take: 8 * bool(self._unclaimed()),
            World._lose_worker: self.deaths * any(not lane.believed_dead for lane in self.lanes),
            World._wake: 0.5 * (live and self.alarm is not None),
            World._answer: 2 * (bool(run.open) and self.answers < PATIENCE),
            people.send: bool(run.listeners),
            people.resume: live and run.header.paused and not run.header.ending,
        }
        return {move: weight for move, weight in weights.items() if weight}

    def _work(self):
        self.rng.choice(self.lanes).advance()

    def _answer(self):
        self.answers += 1
        people.answer(self)

    def _wake(self):
        self.run.now = max(self.run.now, self.alarm)
        self.commit(waits.tick)

    def _lose_worker(self):
        lane = self.rng.choice([lane for lane in self.lanes if not lane.believed_dead])
        lane.believed_dead = True
        self.deaths *= 0.9
        if self.rng.random() < 0.6:
            lane.jobs.clear()
        if lane.ticket in self.run.tickets:
            self.holders[lane.ticket] = lane
            self._take(lane.ticket)

    def _take(self, ticket=None):
        ticket = ticket or self.rng.choice(self._unclaimed())
        lanes.queue_of(self.run, ticket), lanes.label(self.run, ticket)
        self.workers += 1
        lane, over = Lane(self, ticket, f"worker {self.workers}"), self.rng.random() < 0.5
        taken = self.commit(lambda run: lanes.take(run, ticket, lane.worker))
        if isinstance(holder := taken, lanes.Holder):
            assert self.holders.pop(ticket, None), "a lane ended, and left a node claimed"
            taken = self.commit(lambda run: lanes.take(run, ticket, lane.worker, holder, over))
        assert taken or ticket not in self.run.tickets, "a ticket was taken, and gave no work"
        lane.start(taken)
        self.lanes.append(lane)
