"""Every change that a rule can make to a run's header, by name. Nothing else writes it."""

from typing import Any

from msgspec.structs import replace

from replan.plans.state import events
from replan.plans.state.lifecycle import RUN, RunMove, RunStatus
from replan.plans.state.records import Amounts
from replan.plans.state.run import Run

_MOVE_TO: dict[RunStatus, RunMove] = {target: move for moves in RUN.moves.values() for move, target in moves.items()}


def _change(run: Run, **fields: Any) -> None:
    run.header = replace(run.header, **fields)


def set_status(run: Run, status: RunStatus) -> None:
    _change(run, status=RUN.after(run.header.status, _MOVE_TO[status]))


def set_paused(run: Run, paused: bool) -> None:
    _change(run, paused=paused)


def doom(run: Run, why: str) -> None:
    """The run is to fail once nothing else can move. The first cause is kept."""
    _change(run, doomed=run.header.doomed or why)


def begin_ending(run: Run, status: RunStatus, reason: str | None = None) -> None:
    """Say how the run ends once its effects are at rest. The first end is kept."""
    _change(run, ending=run.header.ending or status, reason=run.header.reason or reason)


def new_ticket(run: Run) -> int:
    _change(run, issued=run.header.issued + 1)
    return run.header.issued


def set_size(run: Run, size: int) -> None:
    _change(run, size=size)


def revise(run: Run, churn: int) -> None:
    """Begin the plan's next revision."""
    _change(run, revision=run.header.revision + 1, churned=run.header.churned + churn)


def set_spent(run: Run, spent: Amounts) -> None:
    _change(run, spent=spent)


def set_granted(run: Run, granted: Amounts) -> None:
    _change(run, granted=granted)


def know_of_restore(run: Run, restored_at: float) -> None:
    _change(run, restored_at=restored_at)


def doubt(run: Run, base: int) -> None:
    """The run may have gone further than its records say. Its tickets count on from `base`."""
    _change(run, doubted=True, base=base, issued=base, in_flight_at_restore=tuple(run.in_flight))
    run.emit(events.TrailDoubted())


def forget_landed_effects(run: Run) -> list[str]:
    """Give the effects that were in flight at the restore and no longer are, once."""
    landed = [id for id in run.header.in_flight_at_restore if id not in run.in_flight]
    if landed:
        _change(run, in_flight_at_restore=tuple(id for id in run.header.in_flight_at_restore if id in run.in_flight))
    return landed


def mark_id_reused(run: Run) -> None:
    _change(run, id_reused=True)
    run.emit(events.RunIdReused())
