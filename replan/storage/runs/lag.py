"""Letting the rows of quick nodes lag behind the log of commits, for under a second, while their lane runs.

Such a node changes twice within milliseconds, and each write of its row would cost more than the node itself. So those
commits go to the log alone, and `runs.nodes_seq` says from where. The next other commit writes the rows that lag.
"""

from replan.plans.state import events
from replan.plans.state.run import Lag, Run

SECONDS = 0.5


def is_allowed(run: Run) -> bool:
    """Whether the commit that a run awaits may leave its nodes' rows as they are."""
    if run.header.status != "running" or run.definitions.before or (run.lag and run.now - run.lag.since >= SECONDS):
        return False
    changed = [run.nodes[id] for id in run.nodes.before]
    lane_goes_on = any(record.state == "executing" and record.worker for record in changed)
    return lane_goes_on and all(record.quick for record in changed)


def note_commit(run: Run) -> None:
    """Remember which rows lag, now that the commit that a run awaits is stored."""
    if not is_allowed(run):
        run.lag = None
    elif run.lag:
        run.lag.nodes.update(run.nodes.before)
    else:
        run.lag = Lag(run.committed.seq, run.now, set(run.nodes.before))


def end(run: Run) -> None:
    """A rule that has the rows written, if they lag and nothing else has happened."""
    if run.lag and run.now - run.lag.since >= SECONDS:
        run.emit(events.RecordsChanged())
