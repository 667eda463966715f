"""Two nodes, neither below the other, may not leave one path different. That is what makes a join well defined."""

from collections.abc import Iterable

from replan.plans.files import FOLDER, WORKSPACE, Change
from replan.plans.run import Run
from replan.plans.text import storable

_GONE = "gone"


def writes_of(changes: Iterable[Change]) -> dict[str, str]:
    """What a delta leaves at each path. Writing in a folder counts as leaving that folder in place."""
    writes: dict[str, str] = {}
    for change in changes:
        path = storable(change.path)
        writes[path] = change.after or _GONE
        while change.after and "/" in (path := path.rpartition("/")[0]) and path not in writes:
            writes[path] = FOLDER
    return writes


def conflict(run: Run, id: str, writes: dict[str, str]) -> str | None:
    rivals: dict[str, str] = {}
    for path, fingerprint in writes.items():
        for other, nodes in run.writers.get(path, {}).items():
            if other != fingerprint:
                rivals |= dict.fromkeys(nodes, path)
    ancestors = run.ancestors(id)
    while rivals and (ancestor := next(ancestors, None)):
        rivals.pop(ancestor, None)
    if not rivals:
        return None
    rival, path = min(rivals.items())
    return (
        f'"{id}" and "{rival}" both change {path.removeprefix(WORKSPACE + "/")}, and neither comes after the other. '
        "Make one need the other, or have them write different files."
    )
