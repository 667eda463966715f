"""The promises, held against books of the judge's own: what workers did, and what the operator said.

It reads the plan's rows, as anyone who watched the database could, but calls no rule and no index of the engine's.
"""

import json
from collections import Counter

from msgspec.structs import replace

from replan.plans.spec.nodes import Node
from replan.plans.spec.task import ACCEPT, INVARIANTS
from replan.plans.state.lifecycle import ENDED

_ACTION = ("run", "write", "text", "tool", "with", "approve", "wait", "generate")
_CONTRACT = ("requires", "ensures", "outputs", "effect", "undo")


def _ancestry(needs):
    found = {}

    def above(id):
        if id not in found:
            found[id] = None
            found[id] = {name for need in needs[id] for name in (need, *above(need))}
        assert found[id] is not None, "the plan has a cycle"
        return found[id]

    return {id: above(id) for id in needs}


class Judge:
    def __init__(self, task, run, reached):
        self.task, self.run, self.reached = task, run, reached
        self.authored = {node.id: node for node in [*task.nodes, Node(id=ACCEPT, ensures=task.accept)]}
        self.plan, self.above = {}, {}
        self.checked = {}  # node to the delta that a worker, or an operator, has vouched for
        self.verified = set()
        self.unpinned = set()  # a strong check was seen false on its view
        self.claims, self.voided = {}, set()
        self.spent, self.granted, self.repairs = Counter(), Counter(), Counter()
        self.goals = {node.id for node in task.nodes if node.kind is None} | (set() if task.nodes else {ACCEPT})
        self.planned = set()
        self.standing = {}  # node to the assignment that dispatched its effect, the latest last
        self.may_repeat, self.approved, self.left = set(), set(), set()
        self.owed_since = {}  # effects that are to be undone, and the commit that called for it
        self.keys = set()  # of effects that have been undone
        self.read = set()  # model-written nodes that the operator has read and approved
        self.unchecked = set()  # effects that the operator said were done, so that their checks did not run
        self.refused = set()  # their approval was rejected, or expired
        self.cleared = set()  # approved since a model last wrote anything that they would run
        self.checked_so_far = {}  # of a generated file that waits for its last checks

    def _original(self, id):
        """The task file's node, for that node and for its copies."""
        return self.authored.get(id.partition("[")[0]) if self.plan[id].author == "user" else None

    def _state(self, id):
        return self.run.nodes[id].state

    # What workers report.

    def wrote(self, claim):
        assert claim not in self.voided, f"{claim} wrote after a revoke"

    def started(self, job, how):
        id, header = job.claim.node, self.run.header
        self.claims[id] = job.claim
        assert id not in self.verified, f"{id} ran again, although it is verified"
        gate = {INVARIANTS} if self.task.invariants and id != INVARIANTS else set()
        for ancestor in self.above[id] | gate:
            assert ancestor in self.verified or self._state(ancestor) == "skipped", f"{id} started before {ancestor}"
        self._sees_its_ancestors_alone(id, job.sources)
        halted = any(escalation.open and escalation.halts for escalation in self.run.escalations.values())
        assert not (header.paused or header.ending or halted), f"{id} started in a run that was stopped"
        if how == "reuse":
            self.reached["reuse"] += 1
            assert not job.node.outside and job.node.kind not in ("approve", "wait")
        elif job.node.outside:
            self._dispatched(id, job)
        original = self._original(id)
        if id in self.unchecked:
            assert job.node.kind is None, f"{id} was sent, although the operator said that it was done"
        elif original and (id != original.id or original.for_each is None):
            self._holds_to(original, job)

    def _sees_its_ancestors_alone(self, id, sources):
        trees = {name: self.checked[name][0].tree for name in self.above[id] & self.verified}
        nearest = {tree for name, tree in trees.items() if not any(name in self.above[other] for other in trees)}
        assert nearest <= set(sources) <= (set(trees.values()) or {self.run.setup.tree}), f"{id} has the wrong view"

    def _holds_to(self, original, job):
        id = job.claim.node
        assert job.node.requires == original.requires, f"{id} lost a check"
        assert job.node.ensures == original.ensures or job.node.generate, f"{id} lost a check"  # see `passed`
        if job.node.action != original.action and job.author != "operator":
            assert self._may_rewrite(id, original), f"{id} is pinned, and was rewritten"

    def _may_rewrite(self, id, original):
        if original.outside or original.tool == "deploy" or original.kind in ("approve", "wait"):
            return False
        consent = self.task.repair if original.repair is None else original.repair
        found_false = id in self.unpinned and any(check.run for check in original.ensures)
        return consent or (consent is None and (found_false or original.kind is None))

    def _dispatched(self, id, job):
        if (earlier := self.standing.pop(id, None)) and earlier.inputs.get("item") == job.inputs.get("item"):
            assert job.node.idempotent or id in self.may_repeat, f"the effect of {id} was repeated on a guess"
            assert job.key == earlier.key, f"the key of {id} changed with no undo"
            self.reached["repeated effect"] += 1
        assert job.key not in self.keys, f"the key of {id} outlived its undo"
        if "model" in [job.author, *(self.checked[name][1] for name in self.above[id] & self.verified)]:
            assert job.node.unattended or id in self.approved, f"the effect of {id} followed a model's work unasked"
        for name in self.above[id]:
            assert not self._is_withheld(name), f"the effect of {id} ran past the approval of {name}"
        self.may_repeat.discard(id)
        self.left.discard(id)
        self.standing[id] = job

    def _is_withheld(self, id):
        node = self._original(id)
        asks = node and (node.approve or any(check.operator for check in [*node.requires, *node.ensures]))
        return self._state(id) == "skipped" and (asks or id in self.refused)

    def _is_current(self, job):
        record = self.run.nodes.get(job.claim.node)
        return record and (record.ticket, record.since) == (job.claim.ticket, job.claim.since)

    def checks_run(self, job, checks, *, after_action=False):
        """No check with the network and a secret sees a model's work unless the operator has agreed."""
        id = job.claim.node
        if not (self._is_current(job) and any(check.secrets for check in checks)) or job.node.unattended:
            return
        authors = [self.checked[name][1] for name in self.above[id] & self.verified]
        if "model" in authors or (after_action and job.author == "model"):
            assert id in self.cleared, f"a check of {id} could send its secret away, and nobody was asked"
            self.reached["approved check"] += 1

    def candidate_tried(self, job, nodes):
        self.reached[f"searched {job.record.step}"] += 1
        for node in nodes:
            assert not node.outside, f"a search tried the effect of {node.id}"
            exposed = any(check.secrets for check in [*node.requires, *node.ensures])
            assert not exposed or job.node.unattended, f"a search gave a candidate the secret of {node.id}"

    def passed(self, job, delta, *, reused=False):
        id, checks = job.claim.node, job.node.ensures
        if job.node.generate and not reused:
            if job.record.delta:
                checks = [*self.checked_so_far[id], *checks]
            else:
                self.checked_so_far[id] = checks
                self.cleared.discard(id)
            if any(check not in checks for check in self._original(id).ensures):
                return
        if id in self.unchecked:
            self.checked[id] = self.run.nodes[id].delta, "operator"
            self._found_done(id, job)
        else:
            self.checked[id] = delta, job.author

    def _found_done(self, id, job):
        """It stands as any other effect does. One that already stood keeps its place."""
        if id not in self.standing or self.standing[id].inputs.get("item") != job.inputs.get("item"):
            self.standing.pop(id, None)
            self.standing[id] = replace(job, node=self.run.node(id))

    def diagnosed(self, job, was_false):
        if was_false:
            self.unpinned.add(job.claim.node)

    def undo_started(self, job):
        id, order = job.claim.node, list(self.standing)
        assert id in self.standing, f"{id} was undone, with nothing to undo"
        for later in order[order.index(id) + 1 :]:
            called_for = self.owed_since.get(later, float("inf")) <= self.owed_since[id]
            below = id in self.above.get(later, ()) and self.standing[later].node.effect == "undoable"
            assert later in self.left or not (called_for or below), f"{id} was undone before {later}"
        self.reached["undo of several"] += len(self.owed_since) > 1

    def undone(self, id):
        self.keys.add(self.standing.pop(id).key)

    def spend(self, **amounts):
        self.spent.update(amounts)
        for name in amounts:
            limit = getattr(self.task.budget, name) + self.granted[name]
            assert self.spent[name] <= limit + 1e-9, f"the budget of {name} is overspent"

    # What the operator says.

    def decided(self, escalation, decision, argument):
        id = escalation.node
        self.reached[f"decision {decision}"] += 1
        if escalation.reason == "approval" and decision in ("reject", "skip"):
            self.refused.add(id)
        if decision == "approve" and escalation.proposal:
            self.read.update(self.run.revisions[str(self.run.header.revision)].added)
        elif decision == "approve" and "No strong check has seen" in escalation.message:
            self.read.update(escalation.proof["model_written"])
            self.reached["unseen work"] += 1
        if decision == "grant":
            self.granted.update(argument)
        elif escalation.reason == "undo_failed":
            if decision == "done":
                self.undone(id)
            elif decision == "skip":
                self.left.add(id)
        elif decision == "done":
            self.unchecked.add(id)
            if escalation.reason == "approval":
                self.reached["effect found done"] += 1
            else:
                self.checked[id] = self.run.nodes[id].delta, "operator"
        elif decision in ("retry", "action", "not-done", "approve") and not escalation.proposal:
            self.approved.add(id)
            if escalation.reason in ("approval", "effect_failed", "outcome_unknown"):
                self.cleared.add(id)
            if escalation.reason in ("effect_failed", "outcome_unknown") or "Repeat it?" in escalation.message:
                self.may_repeat.add(id)
            if decision == "not-done":
                del self.standing[id]

    def revoked(self, id):
        copies = [name for name, definition in self.plan.items() if definition.copy_of == id]
        for name in [id, *copies, *(name for name in self.plan if id in self.above[name])]:
            self._forget(name)
            self.refused.discard(name)
            if name in self.claims:
                self.voided.add(self.claims[name])

    def _forget(self, id):
        self.verified.discard(id)
        for book in (self.approved, self.cleared, self.unchecked):
            book.discard(id)
        self.checked.pop(id, None)

    # What the rows say.

    def look(self, run):
        """After every commit."""
        if run.definitions.before:
            self._plan_changed(dict(run.definitions))
        for event in run.events:
            self._read(event.kind, event.node, json.loads(event.body))
        for id in run.nodes.before.keys() & run.nodes.keys():
            self._node_changed(id)
        for id in run.effects.before:
            if id in run.effects and run.effects[id].undo_due:
                self.owed_since.setdefault(id, run.seq)
            else:
                self.owed_since.pop(id, None)
        if self.task.concurrency:
            at_work = [id for id, record in run.nodes.items() if record.state == "executing" and record.worker]
            assert len(at_work) <= self.task.concurrency

    def _plan_changed(self, plan):
        old, old_above = self.plan, self.above
        self.plan, self.above = plan, _ancestry({id: definition.needs for id, definition in plan.items()})
        kept = {id for id in old if id in plan and plan[id].position == old[id].position}
        for id in old.keys() - kept:
            original = self.authored.get(id) if old[id].author == "user" else None
            assert not original or original.replaceable, f"{id} is the author's, and was removed"
            checks = [*original.requires, *original.ensures] if original else []
            assert not any(check.operator for check in checks), f"the approval of {id} was removed"
            assert id not in self.verified or old[id].serves not in kept, f"{id} is verified, and was removed"
            self._forget(id)
            self.repairs.pop(id, None)
            for book in (self.planned, self.refused):
                book.discard(id)
            self.reached[f"removed {'copy' if old[id].copy_of else old[id].author + ' node'}"] += 1
        for id in kept:
            assert old_above[id] & kept <= self.above[id], f"{id} lost an ancestor"
            before, after = old[id].spec, plan[id].spec
            assert all(before.get(key) == after.get(key) for key in _CONTRACT), f"{id} lost part of its contract"
            if any(before.get(key) != after.get(key) for key in _ACTION):
                self.reached["emptied node"] += 1
                assert self._may_rewrite(id, self._original(id)), f"{id} is pinned, and lost its action"
        assert self.above[ACCEPT] == plan.keys() - {ACCEPT, INVARIANTS}, "a node does not lead to accept"

    def _read(self, kind, id, facts):
        self.reached[kind] += 1
        match kind:
            case "node.repaired":
                self.cleared.discard(id)
                self.repairs[id] += 1
                own = self.plan[id].spec.get("budget", {}).get("repairs", self.task.budget.repairs)
                assert self.repairs[id] <= own + self.granted["repairs"], f"{id} was repaired too often"
            case "plan.revised":
                free = id.partition("[")[0] in self.goals and id not in self.planned
                self.planned.add(id)
                self.cleared.discard(id)
                self.spend(replans=not free)
            case "escalation.opened":
                self.reached[f"escalation {facts['reason']}"] += 1
            case "escalation.closed" if facts["outcome"] == "expired":
                self.refused.add(id)
            case "plan.expanded" if facts["copies"] == 0:
                self.reached["empty for_each"] += 1
            case "node.skipped" if "was not given" in facts["why"]:
                self.reached["stopped effect"] += 1
            case "node.failed":
                self.unchecked.discard(id)  # its files may conflict, whatever the operator said
                self.reached[f"failure {facts['failure']['kind']}"] += 1
                self.reached["conflict"] += "both change" in facts["failure"]["summary"]
            case "reply.refused":
                self.reached["stale bridge"] += "stale" in facts
                self.reached["quarantined reply"] += "is quarantined" in facts["why"]

    def _node_changed(self, id):
        state = self._state(id)
        if state == "skipped":
            assert id not in (ACCEPT, INVARIANTS)
            assert id not in self.verified or self.plan[id].author == "model", f"{id} is verified, and was skipped"
            self._forget(id)
        elif state == "verified" and id not in self.verified:
            assert id in self.checked, f"{id} is verified, and nobody checked it"
            self._agrees_with_the_others(id)
            self.verified.add(id)
        assert (state == "verified") == (id in self.verified), f"{id} was verified, and is {state} with no revoke"

    def _agrees_with_the_others(self, id):
        for path, content in self.checked[id][0].writes.items():
            for other in self.verified - self.above[id]:
                assert self.checked[other][0].writes.get(path, content) == content, f"{id} conflicts with {other}"

    def _needs_no_judge(self, id):
        """The author has said `repair: true` for it, or the operator has read it. The first excuses no `generate`."""
        if id in self.read or "generate" in self.plan[id].spec:
            return id in self.read
        served = self.plan[id].serves or id
        node = self._original(served) if served in self.plan else None
        return self.task.repair if node is None or node.repair is None else node.repair

    def _model_work_was_judged(self):
        ran = {id: self._original(id) for id in self.verified - self.unchecked if "for_each" not in self.plan[id].spec}
        judges = [id for id, node in ran.items() if node and any(c.strong for c in [*node.requires, *node.ensures])]
        for id, node in ran.items():
            if self.checked[id][1] == "model" and not self._needs_no_judge(id):
                by_itself = node and any(check.strong for check in node.ensures)
                assert by_itself or any(id in self.above[judge] for judge in judges), f"nothing judged {id}"
                self.reached["judged work"] += 1
                self.reached["judged file"] += "generate" in self.plan[id].spec

    def at_rest(self):
        """When nothing more can happen without an operator."""
        run, status = self.run, self.run.header.status
        waiting = [escalation for escalation in run.escalations.values() if escalation.open]
        self.reached[f"rests {status}"] += 1
        assert status in (*ENDED, "waiting") and bool(waiting) == (status == "waiting"), f"stuck while {status}"
        assert abs(run.header.spent.get("reserved_tokens", 0)) < 1e-9, "a reservation was never settled"
        assert run.header.spent.get("tokens", 0) >= self.spent["tokens"], "tokens were spent off the books"
        if status in ENDED:
            assert not any(record.step or record.until or record.state == "executing" for record in run.nodes.values())
        if status == "accepted":
            assert all(id in self.verified or self._state(id) == "skipped" for id in self.plan)
            self._model_work_was_judged()
        elif status in ENDED and self.task.on_failure == "undo":
            forgotten = [id for id, job in self.standing.items() if job.node.effect == "undoable"]
            assert not forgotten or self.reached["effect.left"], f"{forgotten} were never undone"
