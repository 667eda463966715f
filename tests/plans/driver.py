"""A run that a test moves by hand, one commit at a time."""

import json

from replan.common.files import Tree
from replan.common.text import digest
from replan.plans.execution import attempts, lanes
from replan.plans.operator import decisions
from replan.plans.recovery import dialogue, tiers
from replan.plans.spec.task import Task
from replan.plans.state.records import Delta, Failure
from tests.plans.simulation.tasks import submit

STRONG = [{"run": "judge"}]
CALL = {"tokens": 10, "usd": 0.01}


def node(id, *needs, **keys):
    return {"id": id, "needs": list(needs), "run": f"make {id}", **keys}


class Driver:
    def __init__(self, *nodes, **settings):
        self.run = submit(Task.model_validate({"goal": "Get there", "nodes": nodes, "accept": STRONG} | settings))
        self.jobs = {}
        self.commit(lambda run: None)

    def commit(self, rule, *arguments):
        result = rule(self.run, *arguments)
        lanes.settle(self.run)
        self.run.mark_committed()
        return result

    def job(self, id):
        """Take a node's assignment. It is the test's to finish."""
        if id not in self.jobs:
            taken = self.commit(lanes.take, self.run.nodes[id].ticket, "worker")
            self.jobs |= {job.claim.node: job for job in taken}
        return self.jobs.pop(id)

    def _started(self, id):
        job = self.job(id)
        if not job.started:
            self.commit(attempts.begin, job.claim, job.sources[0])
        return job

    def passes(self, *ids, writes=None, outputs=None, changes=True):
        for id in ids:
            job = self._started(id)
            name = digest([job.sources, id])
            tree = Tree(name, name) if changes else job.sources[0]
            self.commit(attempts.passed, job.claim, Delta(tree, outputs or job.outputs or {}, writes or {}))

    def fails(self, id, kind="postcondition", *, was_false=True):
        """`was_false`: whether a strong check of the node's is false on its view."""
        job = self._started(id) if kind == "postcondition" else self.job(id)
        failure = Failure(kind, "It exited 1.", action=job.node.action if kind == "postcondition" else None)
        self.commit(attempts.fail, job.claim, failure, job.sources[0])
        if self.run.nodes[id].step == "diagnose":
            self.commit(tiers.diagnosed, self.job(id).claim, None, was_false)

    def asks(self, id):
        claim = self.job(id).claim
        assert self.commit(dialogue.reserve, claim, CALL)
        return claim

    def answers(self, claim, **reply):
        """Returns why the reply was refused, if the model is told."""
        self.commit(dialogue.answered, claim, json.dumps(reply), False, CALL)
        mending = claim.node in self.run.nodes and self.run.nodes[claim.node].mending
        return mending.refusals[-1] if mending and mending.refusals else None

    def replies(self, id, **reply):
        return self.answers(self.asks(id), **reply)

    def decides(self, id, decision, argument=None):
        self.commit(decisions.resolve, self.run.nodes[id].escalation, decision, argument)

    def escalation(self, id):
        return self.run.escalations[self.run.nodes[id].escalation]

    def states(self, *ids):
        return [self.run.nodes[id].state for id in ids]

    def needs(self, id):
        return set(self.run.definitions[id].needs)

    def spent(self, name):
        return self.run.header.spent.get(name, 0)
