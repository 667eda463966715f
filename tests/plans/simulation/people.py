"""An operator who answers and steers at random."""

from replan.plans.execution import waits
from replan.plans.operator import controls, decisions
from tests.plans.simulation.tasks import pick

_RARE = {"cancel": 0.04, "undo": 0.15, "reject": 0.15, "skip": 0.4}
_GRANT = {"repairs": 1, "replans": 2, "tokens": 300, "usd": 0.06, "time": 40, "churn": 1}


def answer(world):
    rng, run = world.rng, world.run
    name = rng.choice(sorted(run.open))
    escalation = run.escalations[name]
    weights = {decision: _RARE.get(decision, 1) for decision in escalation.decisions}
    if "reject" in weights and run.planned(escalation.node).optional:  # the run goes on, so there is more to see
        weights["reject"] = 1
    if escalation.node == "judge" and "skip" in weights:
        weights["skip"] = 3
    if escalation.reason == "approval" and "done" in weights:
        weights["done"] = 2
    decision = pick(rng, weights)
    argument = None
    match decision:
        case "action":
            argument = rng.choice([{"run": f"by hand {rng.randint(0, 3)}"}, {"tool": rng.choice(["quick", "deploy"])}])
        case "hint":
            argument = "Try the other way."
        case "grant":
            argument = {name: amount for name, amount in _GRANT.items() if rng.random() < 0.6}
        case "done":
            argument = {"value": 1, "items": [1]} if run.node(escalation.node).outputs else {}
    world.request(
        lambda run: decisions.resolve(run, name, decision, argument, by="ann"),
        lambda: world.judge.decided(escalation, decision, argument),
    )


def send(world):
    name = world.rng.choice(["paid", "shipped"])
    world.request(lambda run: waits.send(run, name, {}))


def resume(world):
    world.request(lambda run: controls.pause(run, False))


def steer(world):
    rng, run = world.rng, world.run
    match pick(rng, {"revoke": 6, "pause": 2, "send": 1, "cancel": 0.5}):
        case "revoke":
            id = rng.choice(run.in_order(id for id in run.nodes if run.nodes[id].state == "verified") or ["nothing"])
            action = {"run": "by hand"} if rng.random() < 0.2 else None
            world.request(lambda run: controls.revoke(run, id, action), lambda: world.judge.revoked(id))
        case "pause":
            world.request(lambda run: controls.pause(run, True))
        case "send":
            send(world)
        case "cancel":
            world.request(controls.cancel)
