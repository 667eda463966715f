"""The trail's events, one line each."""

import time
from collections.abc import Iterable, Iterator

from replan.cli import words
from replan.cli.output import Line
from replan.plans.records import Json

ROUTINE = ("node.started", "node.verified", "model.asked", "node.waiting", "plan.expanded")
"""The kinds that the live plan already shows."""


def _what(event: Json) -> str | None:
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
            return (
                f'waits for "{event["event"]}"' if "event" in event else f"waits until {words.moment(event['until'])}"
            )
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
            return f"search stopped after {words.count(event['candidates'], 'candidate')}: {event['reason']}"
        case ["plan", "revised"]:
            return f"revision {event['revision']['number']} adds {words.some(event['revision']['added'])}"
        case ["plan", "expanded"]:
            return f"expanded to {words.count(event['copies'], 'node')}"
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


def describe(trail: Iterable[Json]) -> Iterator[Line]:
    """Bookkeeping is left out."""
    for event in trail:
        if what := _what(event):
            clock = time.strftime("%H:%M:%S ", time.localtime(event["at"]))
            style = "red" if event["kind"] == "node.failed" else ""
            first, *rest = words.prose(f"{event['node'] or 'run'}: {words.flat(what, 300)}", " " * len(clock), style)
            yield from ([(clock, "dim"), *first[1:]], *rest)
