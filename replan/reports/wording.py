"""Values, nodes and events in the words that the command line and the console share."""

import json
from collections.abc import Iterator
from datetime import datetime
from typing import Any, TypeVar

from replan.common.text import count, some
from replan.plans.spec.task import ACCEPT
from replan.plans.state.records import Json

AnyCandidate = TypeVar("AnyCandidate", bound=Json)

SEARCH_METERS = (("verifier_tokens", "verifier token"), ("sandbox_runs", "sandbox run"), ("sealed_runs", "sealed run"))
# In the order in which they matter, when not every node can be shown.
MARKS = {
    "failed": "✗",
    "executing": "▶",
    "ready": "○",
    "skipped": "-",
    "invalidated": "!",
    "pending": "·",
    "verified": "✓",
}
_DOING = {
    "diagnose": "Looking into the failure.",
    "ask": "Asking the model.",
    "probe": "Running the model's probe.",
    "reconcile": "Finding out whether its effect happened.",
    "undo": "Undoing its effect.",
}


def duration(seconds: float) -> str:
    if seconds < 60:
        return f"{max(seconds, 0):.1f}s"
    minutes, hours = int(seconds // 60), int(seconds // 3600)
    if hours >= 24:
        return f"{hours // 24}d{hours % 24:02}h"
    return f"{hours}h{minutes % 60:02}m" if hours else f"{minutes}m{int(seconds % 60):02}s"


def as_json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)


def action(given: dict[str, Any] | None) -> str:
    match given:
        case None:
            return "no action"
        case {"run": str(script)}:
            return f"run: {script}"
        case {"generate": str(path)}:
            return f"generate: {path}"
        case {"write": str(path)}:
            return f"write: {path}\n{given.get('text', '')}"
    return as_json(given)


def spend(spent: dict[str, Any]) -> str:
    counted = [count(spent[name], name[:-1]) for name in ("repairs", "replans", "probes") if spent[name]]
    if not spent["model_calls"] and not spent["lost_tokens"]:
        return ", ".join([*counted, "no model calls"])
    tokens = f"{spent['input_tokens']:,} tokens in, {spent['output_tokens']:,} out"
    lost = [f"up to {spent['lost_tokens']:,} more in lost calls"] if spent["lost_tokens"] else []
    searched = [count(spent[name], noun) for name, noun in SEARCH_METERS if spent.get(name)]
    calls = count(spent["model_calls"], "model call")
    return ", ".join([*counted, calls, tokens, *lost, *searched, price(spent["usd"])])


def price(usd: float | None) -> str:
    if usd is None:
        return "price unknown"
    return f"${usd:.4f}" if 0 < usd < 0.1 else f"${usd:.2f}"


def moment(at: float) -> str:
    return datetime.fromtimestamp(at).strftime("%Y-%m-%d %H:%M:%S")


def remark_on(node: Json) -> str:
    """What a node of a summary does, waits for or is for."""
    if why := _DOING.get(node.get("doing", "")) or " ".join(filter(None, (node.get("failure"), node.get("note")))):
        return why
    if node["state"] == "pending" and node["needs"]:
        return f"after {some(node['needs'], 4)}"
    if node["state"] == "invalidated":
        return "Held back by a node above it."
    return "The task's own checks." if node["id"] == ACCEPT else str(node.get("goal", ""))


def fate(candidate: Json) -> str:
    if candidate["duplicate_of"] is not None:
        return f"duplicate of {candidate['duplicate_of']}"
    return f"stopped at {candidate['gate']}" if candidate["gate"] else str(candidate["status"])


def cost_of(cost: Json) -> str:
    parts = [f"{cost['input_tokens']:,} in, {cost['output_tokens']:,} out"]
    parts += [count(cost[name], noun) for name, noun in SEARCH_METERS if cost.get(name)]
    return ", ".join(parts + ([price(cost["usd"])] if cost["usd"] else []))


def family_order(candidates: list[AnyCandidate]) -> Iterator[tuple[AnyCandidate, int]]:
    """Each candidate of one search after its first parent, with its depth."""
    children: dict[int | None, list[AnyCandidate]] = {}
    for candidate in reversed(candidates):
        children.setdefault(next(iter(candidate["parents"]), None), []).append(candidate)
    stack = [(root, 0) for root in children.get(None, ())]
    while stack:
        candidate, depth = stack.pop()
        yield candidate, depth
        stack += [(child, depth + 1) for child in children.get(candidate["number"], ())]


def happening(event: Json) -> str | None:
    """An event in a few words, unless it is bookkeeping."""
    match event["kind"].split(".", 1):
        case ["node", "started"]:
            return "started" + (f", attempt {event['attempt']}" if event["attempt"] > 1 else "")
        case ["node", "verified"]:
            return "verified" + (f" ({event['how']})" if "how" in event else "")
        case ["node", "failed"]:
            return f"failed: {event['failure']['summary']}"
        case ["node", "skipped"]:
            return f"skipped: {event['why']}"
        case ["node", "fault"]:
            return f"fault: {event['message']}"
        case ["node", "waiting"]:
            return f'waits for "{event["event"]}"' if "event" in event else f"waits until {moment(event['until'])}"
        case ["node", "probed"]:
            return f"the model probed: {event['command']}"
        case ["node", "repaired"]:
            return f"repaired by the model: {event['reason']}"
        case ["model", "asked"]:
            return f"asking the model for a {event['want']}"
        case ["model", "gave_up"]:
            return f"the model gave up: {event['reason']}"
        case ["reply", "refused"]:
            return f"the model's reply was refused: {event['why']}"
        case ["search", "started"]:
            return f"searching for a {event['want']} ({event['strategy']})"
        case ["search", "candidate"] if "why" in event:
            return f"candidate {event['number']} stopped at {event['status']}: {event['why']}"
        case ["search", "noted"]:
            return str(event["note"])
        case ["search", "stopped"]:
            return f"search stopped after {count(event['candidates'], 'candidate')}: {event['reason']}"
        case ["plan", "revised"]:
            return f"revision {event['revision']['number']} adds {some(event['revision']['added'])}"
        case ["plan", "expanded"]:
            return f"expanded to {count(event['copies'], 'node')}"
        case ["worker", "lost"]:
            return "its worker was lost"
        case ["escalation", "opened"]:
            return f"escalation {event['escalation']} opened ({event['reason']})"
        case ["escalation", "closed"]:
            return f"escalation {event['escalation']} closed: {event['outcome']}"
        case ["event", "received"]:
            return f'received "{event["event"]}"'
        case ["operator", did]:
            return f"{did} by {event.get('by', 'an operator')}"
        case ["effect", status]:
            return f"effect {status}"
    return None
