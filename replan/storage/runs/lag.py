"""Letting the rows of quick nodes and their attempts lag behind the log, for under a second, while their lane runs.

Such a node changes twice within milliseconds, and each write of its row would cost more than the node itself. So those
commits go to the log alone, and `runs.nodes_seq` says from where. The next other commit writes the rows that lag.
"""

from replan.plans.state import events
from replan.plans.state.run import Lag, Run

SECONDS = 0.5
_VERDICTS = (events.NodeVerified, events.NodeFailed)


def is_allowed(run: Run) -> bool:
    """Whether the commit that a run awaits may leave its nodes' rows as they are."""
    if run.header.status != "running" or run.definitions.before or (run.lag and run.now - run.lag.since >= SECONDS):
        return False
    lane_goes_on = False
    for id in run.nodes.before:
        record = run.nodes[id]
        if not record.quick:
            return False
        if record.state == "executing" and record.worker:
            lane_goes_on = True
    return lane_goes_on


def verdicts(run: Run) -> list[events.NodeVerified | events.NodeFailed]:
    """Those of the commit that a run awaits."""
    return [event for event in run.typed_events if isinstance(event, _VERDICTS)]


def note_commit(run: Run) -> None:
    """Remember which rows lag, now that the commit that a run awaits is stored."""
    if not is_allowed(run):
        run.lag = None
        return
    run.lag = run.lag or Lag(run.committed.seq, run.now, set(), [])
    run.lag.nodes.update(run.nodes.before)
    run.lag.verdicts.extend(verdicts(run))


def end(run: Run) -> None:
    """A rule that has the rows written, if they lag and nothing else has happened."""
    if run.lag and run.now - run.lag.since >= SECONDS:
        run.emit(events.RecordsChanged())
