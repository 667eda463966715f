"""A scripted model that answers at random: well, badly, and with what it has said before."""

import json

from tests.plans.simulation.tasks import OUTPUTS, pick, sometimes

_JUNK = ["", "Sure! Here is the plan.", '{"nodes": 3}', '{"action": {"run": "a", "tool": "b"}}', "[]"]


def reply(rng, brief, plan):
    """`plan` is every id in the run, which lets it name nodes that it was never shown."""
    match pick(rng, {"proposal": 16, "probe": 2, "junk": 1.5, "give_up": 1.5}):
        case "junk":
            return rng.choice(_JUNK)
        case "probe":
            return json.dumps({"probe": f"look {rng.randint(0, 3)}"})
        case "give_up":
            return json.dumps({"reason": "No idea.", "give_up": True})
    return json.dumps({"action": _action(rng, brief)} if brief.want == "repair" else _bridge(rng, brief, plan))


def _action(rng, brief):
    tried = [tried.action for tried in brief.tried if tried.action]
    match pick(rng, {"run": 10, "repeat": 2 * bool(tried), "write": 1, "tool": 1}):
        case "repeat":
            return rng.choice(tried)
        case "write":
            return {"write": "fix", "text": str(rng.randint(0, 9))}
        case "tool":
            return {"tool": rng.choice(["quick", "quick", "deploy", "unknown"])}
    return {"run": f"fix {rng.randint(0, 20)}"}


def _bridge(rng, brief, plan):
    replaces = [id for id in brief.replaceable if rng.random() < 0.4]
    if rng.random() < 0.25:
        replaces.append(rng.choice(plan))
    nodes = []
    for _ in range(rng.choice([1, 1, 1, 2, 2, 3, 6])):
        id = f"m{rng.randint(0, 40) if nodes or rng.random() < 0.7 else 0}"  # models have favourite names
        id = rng.choice(replaces) if replaces and rng.random() < 0.1 else id
        needs = [node["id"] for node in nodes if rng.random() < 0.6] + [rng.choice(plan)] * (rng.random() < 0.04)
        givers = [node["id"] for node in nodes if "outputs" in node] + [node.id for node in brief.frontier]
        contract = sometimes(
            rng,
            outputs=(0.2, OUTPUTS),
            ensures=(0.3, [rng.choice([{"run": "own check"}, {"exit": 0}])]),
            requires=(0.1, [{"file": "fix"}]),
            inputs=(0.08, {"taken": f"{rng.choice(givers or plan)}.value"}),
        )
        nodes.append({"id": id, "needs": needs, **_action(rng, brief), **contract})
    return {"reason": "This should do.", "nodes": nodes, "replaces": replaces}
