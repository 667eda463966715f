"""Random tasks. Every one of them is valid."""

from replan.common.files import Tree
from replan.plans.errors import Refused
from replan.plans.execution import submission
from replan.plans.loading import validate
from replan.plans.spec.task import Task
from replan.plans.state.records import Setup, ToolSpec

WORKSPACE = Tree("submitted", "submitted")
TOOLS = {
    "quick": ToolSpec("quick", {}, quick=True),
    "deploy": ToolSpec("deploy", {}, effect="undoable", undo="quick"),
}
OUTPUTS = {"value": {"type": "integer"}, "items": {"type": "array"}}
_ACTIONS = {"run": 10, "write": 3, "tool": 1, "goal": 1.5, "effect": 5, "approve": 0.7, "timer": 0.5, "event": 0.5}
_ACTIONS |= {"generate": 2.5, "optional approval": 1}
EXPOSED = {"run": "post it", "network": True, "secrets": ["KEY"]}


def submit(task, now=1000.0, id="run"):
    setup = Setup(task.model_copy(update={"nodes": []}).plain(), "digest", WORKSPACE, tools=TOOLS)
    return submission.create(id, task, setup, TOOLS, now)


def pick(rng, weights):
    return rng.choices(list(weights), list(weights.values()))[0]


def sometimes(rng, **options):
    """Each option is (chance, value)."""
    return {key: value for key, (chance, value) in options.items() if rng.random() < chance}


def random_task(rng):
    """Tasks are drawn until one is not refused for a file that nothing would judge."""
    while True:
        task = _drawn_task(rng)
        try:
            validate(task)
            return task
        except Refused as refusal:
            assert all("has a model write a file" in line for line in str(refusal).splitlines()), refusal


def _drawn_task(rng):
    nodes, above = {}, {}
    for number in range(rng.choice([0, *range(2, 11)])):
        id, needs = f"n{number}", rng.sample(list(nodes), min(len(nodes), rng.choice([0, 1, 1, 1, 2, 3])))
        above[id] = sorted({*needs, *(name for need in needs for name in above[need])})
        givers = [name for name in above[id] if "outputs" in nodes[name]]
        nodes[id] = {"id": id, "needs": needs, **_action(rng, id), **_contract(rng, id, givers)}
    accept = [{"run": "judge all"}] * (not nodes or rng.random() < 0.6) + [{"operator": "Good?"}] * (rng.random() < 0.1)
    accept += [EXPOSED] * (rng.random() < 0.05)
    budget = sometimes(
        rng,
        repairs=(0.3, rng.randint(0, 3)),
        replans=(0.7, rng.randint(0, 8)),
        probes=(0.3, 1),
        tokens=(0.25, rng.randint(100, 900)),
        usd=(0.1, 0.05),
        time=(0.15, rng.randint(5, 100)),
    )
    settings = sometimes(
        rng,
        invariants=(0.25, [rng.choice([{"run": "still sound"}] * 3 + [EXPOSED])]),
        concurrency=(0.25, rng.randint(1, 3)),
        on_escalation=(0.2, "fail"),
        on_failure=(0.5, "undo"),
        repair=(0.15, rng.random() < 0.7),
    )
    task = {"goal": "Get there", "workspace": ".", "nodes": list(nodes.values()), "accept": accept, "budget": budget}
    task |= settings | {"allow": {"tools": list(TOOLS)}}
    match pick(rng, {"as drawn": 0.84, "one judge": 0.04, "goals side by side": 0.12}):
        case "one judge":  # which an operator may skip
            judge = {"id": "judge", "needs": ["file"], "run": "look", "ensures": [{"run": "judge"}], "repair": False}
            task |= {"nodes": [*task["nodes"][:2], {"id": "file", "generate": "file.py"}, judge], "accept": []}
        case "goals side by side":  # whose bridges get in each other's way
            goals = [{"id": f"goal{number}", "ensures": [{"run": f"reached {number}"}]} for number in range(5)]
            task |= {"nodes": [*task["nodes"][:2], *goals]}
    return Task.model_validate(task)


def _action(rng, id):
    mending = sometimes(rng, replaceable=(0.3, True), repair=(0.15, rng.random() < 0.7), retries=(0.15, 1))
    mending |= sometimes(rng, search=(0.2, "best_of_n"))
    outputs, expiry = sometimes(rng, outputs=(0.4, OUTPUTS)), sometimes(rng, expires=(0.4, rng.randint(1, 30)))
    match pick(rng, _ACTIONS):
        case "run":
            return {"run": f"make {id}", **outputs, **mending}
        case "write":
            return {"write": id, "text": "text", **mending}
        case "generate":
            return {"generate": f"{id}.py", **mending}
        case "tool":
            return {"tool": "quick", **outputs, **mending}
        case "goal":
            return outputs | mending
        case "effect":
            undoable = {"run": f"deploy {id}", "effect": "undoable", "undo": {"run": "take back"}}
            kind = rng.choice([undoable, undoable, {"tool": "deploy"}, {"run": f"mail {id}", "effect": "irreversible"}])
            repeatable = {"idempotent": True, "retries": rng.randint(0, 1)} if rng.random() < 0.3 else {}
            return kind | outputs | repeatable | expiry | sometimes(rng, unattended=(0.3, True)) | {"timeout": 20}
        case "approve":
            return {"approve": "Go on?", **expiry}
        case "optional approval":
            return {"approve": "Go on?", "optional": True, **expiry}
        case "timer":
            return {"wait": rng.randint(1, 30)}
        case _:
            return {"wait": {"event": rng.choice(["paid", "shipped"])}, **expiry}


def _contract(rng, id, givers):
    def checks(chance):
        kinds = {"run": f"judge {id}"}, {"file": id}, {"operator": "Sure?"}, EXPOSED
        return [
            check for check, odds in zip(kinds, (chance, 0.1, 0.04, chance / 5), strict=True) if rng.random() < odds
        ]

    contract = {"requires": checks(0.15), "ensures": checks(0.6)} | sometimes(
        rng,
        optional=(0.15, True),
        for_each=(0.08, list(range(rng.randint(0, 3)))),
        budget=(0.1, {"repairs": 1, "replans": 1, "tokens": 400}),
    )
    if givers:
        giver = rng.choice(givers)
        contract |= sometimes(rng, inputs=(0.5, {"given": f"{giver}.value"}), for_each=(0.2, f"{giver}.items"))
    return contract
