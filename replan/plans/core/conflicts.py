"""Two nodes, neither below the other, may not leave one path different. That is what makes a join well defined.

So the writers of a path lie in layers. Those of one layer left the same content, and each comes after all of the layer
beneath. A new writer is compared with one layer only, however often the path has been rewritten.
"""

from collections.abc import Iterable

from replan.common.files import FOLDER, GONE, WORKSPACE, Change
from replan.common.text import storable
from replan.plans.state.run import Run

_FEW = 4


def writes_of(changes: Iterable[Change]) -> dict[str, str]:
    """What a delta leaves at each path. Writing in a folder counts as leaving that folder in place."""
    writes: dict[str, str] = {}
    for change in changes:
        path = storable(change.path)
        writes[path] = change.after or GONE
        while change.after and "/" in (path := path.rpartition("/")[0]) and path not in writes:
            writes[path] = FOLDER
    return writes


def _top(run: Run, path: str) -> tuple[int, str | None]:
    """How many layers a path has, and what the last one left there."""
    layers = run.writers.get(path)
    if not layers:
        return 0, None
    delta = run.nodes[next(iter(layers[len(layers)]))].delta
    assert delta
    return len(layers), delta.writes[path]


def layers_under(run: Run, writes: dict[str, str]) -> dict[str, int]:
    """How many layers each of these writes would lie on, where that is any."""
    layers = {}
    for path, content in writes.items():
        count, last = _top(run, path)
        under = count - 1 if last == content else count  # the same content joins the top layer
        if under:
            layers[path] = under
    return layers


def conflict(run: Run, id: str, layers: dict[str, int]) -> str | None:
    """Why a node cannot go on these layers. It must come after all who wrote each, or after one who has done so."""
    owed = {path: len(run.writers[path][under]) for path, under in layers.items()}
    if max(owed.values()) <= _FEW:
        writers = {writer for path, under in layers.items() for writer in run.writers[path][under]}
        if len(writers) <= _FEW and all(run.is_below(id, writer) for writer in writers):
            return None  # with no walk over all that lies between
    seen: set[str] = set()
    ancestors = run.ancestors(id)
    while owed and (ancestor := next(ancestors, None)):
        seen.add(ancestor)
        record = run.nodes[ancestor]
        for path in owed.keys() & record.delta.writes.keys() if record.delta else ():
            layer = record.layers.get(path, 0) + 1
            if layer == layers[path]:
                owed[path] -= 1
            if layer > layers[path] or not owed[path]:
                del owed[path]
    if not owed:
        return None
    path = min(owed)
    rival = min(node for node in run.writers[path][layers[path]] if node not in seen)
    return (
        f'"{id}" and "{rival}" both change {path.removeprefix(WORKSPACE + "/")}, and neither comes after the other. '
        "Make one need the other, or have them write different files."
    )
