"""A run as storage sees it, and the checks that what is in memory is no more than that."""

import msgspec

from replan.plans.state.run import Run

_GROUPS = ("children", "loops", "bridges", "due", "tickets", "listeners")
_SETS = ("running", "timers", "revoked", "in_flight", "to_undo", "undoing", "open", "halts", "failed_undos")


def rows(run):
    return run.header, run.seq, run.head, {name: dict(table) for name, table in run.tables.items()}


def _groups(index):
    return {key: set(names) for key, names in index.items() if names}


def indexes(run):
    return {
        **{name: _groups(getattr(run, name)) for name in _GROUPS},
        **{name: set(getattr(run, name)) for name in _SETS},
        "writers": {path: _groups(layers) for path, layers in run.writers.items() if layers},
        "parents": {id: (run.unmet[id], run.blocked[id]) for id in run.nodes},
    }


def rebuilt(run, rng):
    """What another worker would load: the rows, through JSON, in any order."""
    copy = Run(run.id, run.setup, run.header, run.seq, run.head)
    copy.now = run.now
    stored = [(name, key) for name, table in run.tables.items() for key in sorted(table)]
    rng.shuffle(stored)
    for name, key in stored:
        table = copy.tables[name]
        table.load(key, msgspec.json.decode(msgspec.json.encode(run.tables[name][key]), type=table.kind))
    return copy
