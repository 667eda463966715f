"""What a worker does with an assignment. Each job is a generator, which yields wherever others may get in between."""

from contextlib import suppress

from msgspec.structs import replace

from replan.common.files import Tree
from replan.common.text import digest
from replan.plans.core.claims import Stale
from replan.plans.errors import Fault, Refused
from replan.plans.execution import attempts, interruptions, lanes, rehearsals, searches
from replan.plans.recovery import dialogue, tiers
from replan.plans.recovery.replies import Bridge, Repair, parse_reply
from replan.plans.state.records import Delta, Failure
from tests.plans.simulation import model

MOST = {"tokens": 100, "usd": 0.02}
NOTHING_FOUND = searches.Stop("exhausted", "It found nothing.")


class Lane:
    """One worker's hold on one ticket. A worker that is believed dead may still go on."""

    def __init__(self, world, ticket, worker):
        self.world, self.rng, self.ticket, self.worker = world, world.rng, ticket, worker
        self.jobs = {}
        self.believed_dead = False

    def start(self, assignments):
        for job in assignments:
            if job.started:
                self.world.judge.started(job, job.started)
            self.jobs[job.claim] = getattr(self, f"_{job.record.step}")(job)

    def advance(self):
        claim = self.rng.choice(list(self.jobs))
        job = self.jobs.pop(claim)
        try:
            if self.rng.random() < self.world.trouble / 5:
                return self._interrupt(claim)
            next(job)
            self.jobs[claim] = job
        except Stale:
            self.world.reached["stale claim"] += 1
            self.world.commit(lambda run: interruptions.let_go(run, claim, over=True))
        except StopIteration:
            pass

    def _interrupt(self, claim):
        over, error = self.rng.random() < 0.5, Fault("The machinery broke.", curable=self.rng.random() < 0.7)
        if self.rng.random() < 0.3:
            self.world.commit(lambda run: interruptions.let_go(run, claim, over=over))
        else:
            self._write(claim, lambda run: interruptions.fault(run, claim, error, patience=3))

    def _write(self, claim, rule, told=lambda: None):
        """Commit under a claim. The judge is `told` what the worker knows as soon as the commit has gone through."""

        def committed():
            assert not self.believed_dead, f"a worker wrote for {claim.node} after it was taken over"
            self.world.judge.wrote(claim)
            told()

        return self.world.commit(rule, committed)

    def _goes_wrong(self, times=1):
        return self.rng.random() < self.world.trouble * times

    def _finish(self, job, verdict, told=lambda: None):
        def rule(run):
            verdict(run)
            return lanes.absorb(run, job.claim, self.worker) if job.record.quick else []

        self.start(self._write(job.claim, rule, told))

    def _fail(self, job, kind, view):
        failure = Failure(kind, "A check was false.", action=job.node.action if kind == "postcondition" else None)
        self._finish(job, lambda run: attempts.fail(run, job.claim, failure, view))

    def _run(self, job):
        view = job.sources[0] if len(job.sources) == 1 else _tree(sorted(tree.digest for tree in job.sources))
        started = job.started
        if not started:
            self.world.judge.checks_run(job, job.node.requires)
            if any(not check.operator for check in job.node.requires) and self._goes_wrong():
                return self._fail(job, "precondition", view)
            started = self._write(job.claim, lambda run: attempts.begin(run, job.claim, view))
            if not started:
                return None
            self.world.judge.started(job, started)
            yield
        if started == "reuse":
            delta = job.record.kept.delta
        elif job.node.generate and not job.record.delta:
            return (yield from self._generate(job, view))
        elif job.claim.node == "invariants" and self._goes_wrong(0.5):
            return self._fail(job, "invariant", view)
        elif self._misses(job):
            return self._fail(job, "postcondition", view)
        else:
            delta = job.record.delta or self._delta(job, view)
        return self._finish(
            job,
            lambda run: attempts.passed(run, job.claim, delta),
            lambda: self.world.judge.passed(job, delta, reused=started == "reuse"),
        )

    def _search(self, job, want):
        """Begin one. Gives why it ends with no candidate, if it does."""
        self._write(job.claim, lambda run: searches.begin(run, job.claim, want, "best_of_n", {}))
        yield
        if not self.world.has_model:
            return searches.Stop("no_model", "No model is set.")
        if self._goes_wrong():
            return self.rng.choice([NOTHING_FOUND, NOTHING_FOUND, searches.Stop("budget", "It is spent.")])
        return None

    def _generate(self, job, view):
        if stop := (yield from self._search(job, "file")):
            return self._write(job.claim, lambda run: searches.failed(run, job.claim, stop, None))
        self.world.judge.candidate_tried(job, [job.node.model_copy(update={"requires": []})])
        delta = replace(self._delta(job, view), written="text")
        return self._write(
            job.claim, lambda run: searches.wrote(run, job.claim, delta), lambda: self.world.judge.passed(job, delta)
        )

    def _rehearsed(self, job):
        """The first of a few replies that may be tried, with what trying it would run."""
        run = self.world.run
        for _ in range(3):
            with suppress(Refused):
                text = model.reply(self.rng, job.brief, run.in_order(run.nodes))
                reply = parse_reply(text, cut_off=False, want=job.brief.want)
                if isinstance(reply, Repair | Bridge):
                    return reply, [part.node for part in rehearsals.rehearsal(run, job.claim, reply).parts]
        return None, []

    def _search_for_a_mend(self, job):
        stop = yield from self._search(job, job.record.mending.want)
        reply, nodes = self._rehearsed(job)
        if stop or not reply:
            return self._write(job.claim, lambda run: searches.failed(run, job.claim, stop or NOTHING_FOUND, None))
        self.world.judge.candidate_tried(job, nodes)
        yield from range(self.rng.randint(1, 4))
        return self._write(job.claim, lambda run: searches.mended(run, job.claim, reply, sealed=False))

    def _misses(self, job):
        node, invariants = job.node, job.task.invariants if job.claim.node == "accept" else []
        self.world.judge.checks_run(job, [*invariants, *node.ensures], after_action=True)
        if node.id == "judge":
            return self.rng.random() < 0.6
        if node.kind is not None:
            return self._goes_wrong(1.5 if job.author == "model" else 1)
        if job.outputs.keys() != node.outputs.keys():
            return True
        return bool(node.ensures) and self._goes_wrong(3 if job.sources == [self.world.run.setup.tree] else 1)

    def _delta(self, job, view):
        if job.node.kind in (None, "approve", "wait"):
            return Delta(view, job.outputs)
        version = self.rng.choice([0, 0, 0, 1])
        made = {"value": version, "items": self.rng.choice([[], [version], [0, version], [0, 1, 2]])}
        writes = {"workspace/shared": str(self.rng.randint(0, 2))} if self.rng.random() < self.world.sharing else {}
        tree = view if self.rng.random() < 0.2 else _tree([view.digest, job.node.action, version])
        return Delta(tree, {name: made[name] for name in job.node.outputs}, writes)

    def _diagnose(self, job):
        self.world.judge.checks_run(job, [*job.task.invariants, *job.node.ensures])
        yield
        broken = Failure("invariant", "It is false.") if job.task.invariants and self._goes_wrong(0.5) else None
        was_false = self.rng.random() < 0.7
        self._write(
            job.claim,
            lambda run: tiers.diagnosed(run, job.claim, broken, was_false),
            lambda: self.world.judge.diagnosed(job, was_false and not broken),
        )

    def _ask(self, job):
        if job.mending.search:
            yield from self._search_for_a_mend(job)
        elif not self.world.has_model:
            self._write(job.claim, lambda run: dialogue.no_model(run, job.claim))
        elif self._write(job.claim, lambda run: dialogue.reserve(run, job.claim, MOST)):
            share = self.rng.choice([0.25, 0.5, 1])
            used = {name: amount * share for name, amount in MOST.items()}
            self.world.judge.spend(**used)
            text = model.reply(self.rng, job.brief, self.world.run.in_order(self.world.run.nodes))
            cut_off = self.rng.random() < 0.02
            yield from range(self.rng.randint(1, 4))
            self._write(job.claim, lambda run: dialogue.answered(run, job.claim, text, cut_off, used))

    def _probe(self, job):
        yield
        self._write(
            job.claim,
            lambda run: dialogue.probed(run, job.claim, "What it saw.", None),
            lambda: self.world.judge.spend(probes=1),
        )

    def _reconcile(self, job):
        yield
        delta = Delta(job.effect.view) if not job.node.outputs and self.rng.random() < 0.4 else None
        self._write(
            job.claim,
            lambda run: interruptions.reconciled(run, job.claim, delta),
            lambda: delta and self.world.judge.passed(job, delta),
        )

    def _undo(self, job):
        self._write(job.claim, lambda run: interruptions.begin_undo(run, job.claim))
        self.world.judge.undo_started(job)
        yield
        failure = Failure("postcondition", "It exited 1.") if self._goes_wrong() else None
        self._write(
            job.claim,
            lambda run: interruptions.undone(run, job.claim, failure, None),
            lambda: failure or self.world.judge.undone(job.claim.node),
        )


def _tree(content):
    return Tree(name := digest(content)[:12], name)
