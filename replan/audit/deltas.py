"""What a trail says of each verified delta, and of who wrote a file."""

import posixpath
from collections.abc import AsyncIterator, Mapping

import msgspec

from replan.audit.story import TrailState, readable
from replan.common.files import WORKSPACE, Tree
from replan.common.text import storable
from replan.plans.errors import Refused
from replan.plans.state.records import Json, StoredEvent
from replan.plans.state.run import Run
from replan.reports.redaction import Redactor
from replan.workspace.entries import Entry, alike
from replan.workspace.trees import Trees

_STRENGTH = ("static", "visible", "sealed", "judged", "operator")


def _check(verdict: Json) -> Json:
    return {
        "check": verdict["check"],
        "level": verdict.get("level", "visible"),
        "sealed": verdict.get("sealed", False),
        "digest": verdict.get("digest"),
        "files": verdict.get("files"),
    }


def _delta(event: Json, decided: Json | None) -> Json:
    overridden = event.get("how") == "override"
    checks = [] if overridden else [_check(verdict) for verdict in event.get("evidence", ())]
    level = max((check["level"] for check in checks), key=_STRENGTH.index, default="none")
    return {
        **{key: event.get(key) for key in ("seq", "at", "node", "attempt", "author", "action", "how")},
        "level": "override" if overridden else level,
        "checks": checks,
        "decided": decided,
        **{key: dict(zip(("address", "digest"), event[key], strict=True)) for key in ("view", "tree") if key in event},
        "outputs": event.get("outputs", {}),
    }


async def told(id: str, trail: AsyncIterator[StoredEvent], redactor: Redactor | None) -> Json:
    """The shape of `Client.audit_show`, but for its signature. A `redactor` takes the sealed checks out."""
    story, deltas, decisions, last = TrailState(), [], [], dict[str, Json]()
    async for stored in trail:
        with readable(id, stored.seq):
            event = msgspec.json.decode(stored.body)
            story.take(event)
        kind, node = event["kind"], event["node"]
        if kind == "node.verified":
            deltas.append(_delta(redactor.event(event) if redactor else event, last.pop(node, None)))
        elif "by" in event:
            decision = event.get("decision") or kind.removeprefix("operator.")
            last[node] = {key: event.get(key) for key in ("seq", "at", "node", "by", "why")} | {"decision": decision}
            decisions.append(last[node])
    for delta in deltas:
        delta["stands"] = delta["node"] in story.verified and story.verified[delta["node"]].seq == delta["seq"]
    return {
        "id": id,
        "goal": story.setup.get("task", {}).get("goal"),
        "status": story.status,
        "submitted_by": story.setup.get("submitted_by"),
        "task": story.setup.get("digest"),
        "events": story.seq,
        "deltas": deltas,
        "decisions": decisions,
    }


def path_in_tree(path: str) -> str:
    plain = posixpath.normpath(path)
    if plain.partition("/")[0] in ("", ".", ".."):
        raise Refused(f"{path!r} is not a path inside the workspace. Write it as `replan diff` does, as in src/a.py.")
    return f"{WORKSPACE}/{plain}"


def _change(before: Entry | None, after: Entry | None) -> str:
    return "created" if before is None else "deleted" if after is None else "changed"


def bystanders(run: Run, path: str) -> dict[str, str]:
    """The nodes whose records show that they left a path alone, each with the address of the tree that it made."""
    name, made = storable(path), ((id, record.delta) for id, record in run.nodes.items())
    return {id: delta.tree.address for id, delta in made if delta and name not in delta.writes}


async def writers(
    trees: Trees, deltas: list[Json], path: str, result: Entry | None, cleared: Mapping[str, str]
) -> list[Json]:
    """The deltas that stand and that wrote a path, oldest first. `cleared` are its `bystanders`."""
    found = []
    for delta in deltas:
        if cleared.get(delta["node"]) == delta["tree"]["address"]:
            continue
        if delta["stands"] and delta.get("view", delta["tree"]) != delta["tree"]:
            before, after = [await trees.lookup(Tree(**delta[key]), path) for key in ("view", "tree")]
            if not alike(before, after):
                found.append(delta | {"change": _change(before, after), "in_result": alike(after, result)})
    return found
