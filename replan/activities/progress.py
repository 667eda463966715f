"""What an activity tells the workflow about a run."""

import time
from collections.abc import Callable

from cachetools import LRUCache
from temporalio import activity

from replan.activities.notary import Notary, RunSnapshot, snapshot_of
from replan.common.text import canonical
from replan.plans.core import restores
from replan.plans.execution import lanes
from replan.plans.state.lifecycle import ENDED
from replan.plans.state.records import Json
from replan.plans.state.run import Run
from replan.reports.summary import summarize
from replan.runtime import telemetry
from replan.runtime.messages import NODES, Head, Progress
from replan.services.store import Store

_MAX_RESULT = 1 << 20
_REMEMBERED_RUNS = 10_000


def _result(run: Run) -> Json:
    """The summary, less its longest lists where Temporal would not take it whole."""
    summary = summarize(run, nodes=len(run.nodes) < 10_000)
    for key in ("nodes", "quarantine", "escalations", "revisions", "model_written", "skipped", "effects", "goal"):
        if len(canonical(summary)) <= _MAX_RESULT:
            break
        summary.pop(key, None)
    return summary


class Reporter:
    def __init__(self, store: Store) -> None:
        self._journal, self._notary = store.journal, Notary(store)
        # For each run, the highest ticket that a reply of this worker has covered.
        self._reported: LRUCache[str, int] = LRUCache(_REMEMBERED_RUNS)

    async def progress(self, id: str, rule: Callable[[Run], object], after: int | None, head: Head | None) -> Progress:
        """Commit a rule, and give the tickets above `after`, or with None those that this worker has not yet given."""

        def look(run: Run) -> tuple[Progress, RunSnapshot]:
            return self._describe(run, after), snapshot_of(run)

        began = time.time()
        progress, seen = await self._journal.apply_then(id, rule, look)
        vouched = await self._notary.vouch(seen, head)
        if vouched is None:  # before the workflow hears of any more work
            self._reported.pop(id, None)
            progress, seen = await self._journal.apply_then(id, lambda run: restores.doubt(run, after or 0), look)
        progress.vouched, progress.rests = vouched, seen.rests
        if telemetry.exporters and after is not None:  # a lane has a span of its own
            name, parent = activity.info().activity_type, telemetry.parent_of(id, seen.setup)
            with telemetry.span(name, {"replan.run": id, "replan.status": seen.status}, parent=parent, began=began):
                pass  # only now is the run's trace known
        return progress

    def _describe(self, run: Run, after: int | None) -> Progress:
        issued, reported = run.header.issued, self._reported.pop(run.id, 0)
        since = min(reported, issued) if after is None else after
        position = run.header.base + run.seq  # the workflow takes the highest for the latest, also after a restore
        if run.header.status in ENDED:
            return Progress(position, run.head, since, issued, [], summary=_result(run))
        self._reported[run.id] = issued
        new = [(t, lanes.queue_of(run, t) or NODES, lanes.label(run, t)) for t in sorted(run.tickets) if t > since]
        return Progress(position, run.head, since, issued, new, lanes.wake_at(run), quick=lanes.is_all_quick(run))
