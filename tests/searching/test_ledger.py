"""The rules for a search's calls, under any order of sending, answering, failing and crashing."""

from random import Random

import pytest

from replan.plans.core import model_calls
from replan.plans.errors import Fault
from replan.plans.execution import interruptions, searches
from replan.plans.operator import controls
from replan.plans.state.records import CandidateRecord, ModelCall
from tests.plans.driver import Driver
from tests.plans.simulation.rows import rebuilt, rows

CEILING, WRITTEN, CALLS = 1000, 300, 12


class Shop:
    """A search with some candidates, and a server that bills for what it is sent."""

    def __init__(self, rng):
        self.rng, self.driver = rng, Driver({"id": "a", "generate": "a.py"}, budget={"tokens": CEILING})
        self.sent, self.billed = {}, 0
        self.take_up()
        for number in range(CALLS):
            self.driver.commit(searches.record, self.claim, CandidateRecord("a", self.search.id, {"number": number}), 0)
        self.orders = []

    def take_up(self):
        self.claim = self.driver.job("a").claim
        self.search, _ = self.driver.commit(searches.begin, self.claim, "file", "any", {"output_tokens": WRITTEN})

    def order(self):
        key = model_calls.candidate_key(self.search.id, self.rng.randrange(CALLS))
        self.orders.append(self.driver.commit(searches.order, self.claim, key, ModelCall("a", "request")))

    def send(self):
        order, most = self.rng.choice(self.orders), self.rng.randint(50, 200)
        was_answered = self.driver.run.calls[order.key].reply
        if self.driver.commit(model_calls.send, order, "w", {"tokens": most, "usd": 0, "output_tokens": most // 3}):
            assert order not in self.sent
            assert not was_answered
            self.sent[order] = self.rng.randint(1, most)
            self.billed += self.sent[order]

    def answer(self):
        if (order := self.rng.choice(self.orders)) in self.sent:
            used = {"tokens": self.sent[order], "usd": 0, "output_tokens": self.sent[order] // 3}
            self.driver.commit(model_calls.answered, order, "reply", used)

    def fail(self):
        self.driver.commit(model_calls.failed, self.rng.choice(self.orders), Fault("It hung up."))

    def crash(self):
        self.driver.commit(lambda run: interruptions.let_go(run, self.claim, over=True))
        before = self.search.id
        self.take_up()
        assert self.search.id == before


@pytest.mark.parametrize("seed", range(30))
def test_no_try_is_sent_twice_and_the_ledger_covers_the_bill_within_the_ceilings(seed):
    rng = Random(seed)
    shop = Shop(rng)
    run = shop.driver.run
    shop.order()
    for move in rng.choices([shop.order, shop.send, shop.answer, shop.fail, shop.crash], [4, 6, 4, 1, 1], k=120):
        move()
        assert shop.billed <= shop.driver.spent("tokens") <= CEILING
        assert sum((call.most | call.spent).get("output_tokens", 0) for call in run.calls.values()) <= WRITTEN
    assert shop.sent
    assert rows(rebuilt(run, rng)) == rows(run)
    assert run.nodes["a"].attempts == 1
    shop.driver.commit(controls.cancel)
    assert (shop.driver.spent("reserved_tokens"), run.nodes["a"].reserved) == (0, {})
    assert shop.driver.spent("tokens") == sum(call.spent.get("tokens", 0) for call in run.calls.values())
