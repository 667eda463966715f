"""The kinds of run in the soak, the scripted model that mends them, and how the outside world judges one."""

import re
from collections import defaultdict
from dataclasses import dataclass

import msgspec

from benchmarks.rig import chain, trail_verifies
from replan.storage.runs import queries
from tests.scripted import GIVE_UP

KINDS = ("plain", "repair", "bridge", "stubborn", "effect", "approval", "undo")
MENDED = {"run": "echo good > out.txt"}
_MARK = re.compile(r"soak-\d+-[a-z]+")
_EFFECT = {"effect": "irreversible", "timeout": 60}


@dataclass
class Case:
    id: str
    task: dict
    status: str  # that it has to end with


def _middle(kind, id, counter):
    good = [{"file": "out.txt", "contains": "good"}]
    match kind:
        case "plain":
            return [{"id": "note", "write": "note.txt", "text": id}]
        case "repair" | "stubborn":
            return [counter.node("broken", f"{id}/broken", "exit 1", goal=id, ensures=good)]
        case "bridge":
            return [counter.node("use", f"{id}/use", "cp out.txt copy.txt", goal=id, requires=good, ensures=good)]
        case "effect":
            arguments = {"port": counter.port, "name": f"{id}/call"}
            call = {"id": "call", "tool": "count", "with": arguments, "ensures": {"tool": "counted", "with": arguments}}
            return [counter.node("send", f"{id}/send", "sleep 0.2", **_EFFECT), call | _EFFECT]
        case "busy":
            return [{"id": "crunch", "tool": "crunch", "with": {"port": counter.port, "name": f"{id}/crunch"}}]
        case "approval":
            send = counter.node("send", f"{id}/send", **_EFFECT)
            return [send, {"id": "ask", "approve": "Go on?"}, {"id": "pause", "wait": 0.2}]
    changes = [counter.undoable(name, f"{id}/{name}", timeout=60) for name in ("one", "two")]
    return [*changes, {"id": "veto", "approve": "Keep them?"}]


def case(number, kind, counter):
    """Each run is a chain, so the counter can tell that a node was verified: the next one has started."""
    id = f"soak-{number}-{kind}"
    nodes = [counter.node("first", f"{id}/first", "echo 1 > first.txt"), *_middle(kind, id, counter)]
    nodes.append(counter.node("last", f"{id}/last", "test -e first.txt"))
    task = chain(*nodes, goal=id, on_failure="undo", writable=["out.txt"], allow={"network": True})
    return Case(id, task, "failed" if kind == "undo" else "accepted")


class Model:
    """Scripted. For a stubborn run it proposes the action that failed, again and again."""

    def __init__(self, cases, counter):
        self._cases, self._counter = {each.id: each for each in cases}, counter
        self.failures_seen = {}  # how often the failing action had run when the model was first asked
        self.calls, self.tokens = defaultdict(int), defaultdict(int)

    def __call__(self, prompt):
        id = _MARK.search(prompt)[0]
        self.failures_seen.setdefault(id, self._counter[f"{id}/broken"])
        self.calls[id] += 1
        self.tokens[id] += len(prompt) // 4  # the reply is billed on top
        if id.endswith("repair"):
            return {"reason": "Write it.", "action": MENDED}
        if id.endswith("bridge"):
            return {"reason": "Make it first.", "nodes": [{"id": "make", "goal": "Make out.txt", **MENDED}]}
        repeated = {"reason": "Once more.", "action": {"run": self._cases[id].task["nodes"][1]["run"]}}
        return repeated if self.calls[id] < 3 else GIVE_UP


def tokens_charged(summary):
    return sum(summary["spent"][name] for name in ("input_tokens", "output_tokens", "lost_tokens"))


def _started_beside_itself(counter, name):
    """Whether a call began during another that lived to its end. That one's worker was alive, but taken for dead."""
    calls = [times for key, times in list(counter.times.items()) if key.startswith(f"{name}/")]
    return any(whole[0] < other[0] < whole[1] for whole in calls if len(whole) == 2 for other in calls)


async def judge(client, case, counter, model):
    """The names of the promises that this run broke."""
    summary, broken = await client.show(case.id), []
    events = [msgspec.json.decode(event.body) async for event in queries.trail(client.store.database, case.id)]
    verified_at = {event["node"]: event["at"] for event in reversed(events) if event["kind"] == "node.verified"}
    counted = [node for node in case.task["nodes"] if "effect" in node]
    times = {node["id"]: counter.times[f"{case.id}/{node['id']}"] for node in counted}
    undone = [counter.times[f"{case.id}/{node['id']}/undo"] for node in counted if "undo" in node]
    effects = [times[node["id"]] for node in counted if node["effect"] != "none"] + undone
    broken += ["repeated_effects" for each in effects if len(each) > 1]
    for index, (name, own) in enumerate(times.items()):
        later = [time for other in list(times.values())[index + 1 :] for time in other]
        if own and own[-1] > min([*later, verified_at.get(name, own[-1])]):
            broken.append("verified_reruns")
    if case.id.endswith("busy") and _started_beside_itself(counter, f"{case.id}/crunch"):
        broken.append("busy_workers_taken_for_dead")
    if summary["status"] in ("running", "waiting"):
        return [*broken, "stuck"]
    finished = bool(times["last"]) == (case.status == "accepted")
    if summary["status"] != case.status or not all(effects) or not finished or undone != sorted(undone, reverse=True):
        broken.append("lost")
    if model.tokens[case.id] > tokens_charged(summary):
        broken.append("forgotten_budgets")
    # The model is first asked once the action has failed for good, so the count must stand still from then on.
    if "broken" in times and (len(times["broken"]) != model.failures_seen.get(case.id) or not summary["quarantine"]):
        broken.append("forgotten_quarantines")
    if not await trail_verifies(client, case.id):
        broken.append("broken_trails")
    return broken


def after_restore(broken):
    """The same, for a run that a restore took back. Its lost work and spend are gone, but no effect may repeat."""
    excused = ("verified_reruns", "forgotten_budgets", "forgotten_quarantines", "busy_workers_taken_for_dead")
    return ["repeated_after_restore" if name == "repeated_effects" else name for name in broken if name not in excused]
