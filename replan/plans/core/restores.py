"""Holding a run that was restored from a backup. It may have gone further than its rows say.

The run goes on, but an operator is asked before each outside effect and each undo (see `effects`). Its workflow may
be the one that saw it go further. That workflow ignores a ticket whose number it has started before, and a report from
an earlier position than it has seen. So the run counts both again from a `base` that is above all that came before.
"""

from msgspec.structs import replace

from replan.plans.core import effects, escalations
from replan.plans.state import node_transitions, run_transitions
from replan.plans.state.lifecycle import ENDED
from replan.plans.state.run import Run

_MICROSECONDS = 1_000_000


def notice(run: Run, restored_at: float) -> None:
    """Hold a live run, unless it has been held or submitted since the database's latest restore.

    A ticket that a worker has taken stays as it is: after a fail-over that lost nothing, that worker is still at it.
    """
    if run.header.restored_at == restored_at or run.header.status in ENDED:
        return
    run_transitions.know_of_restore(run, restored_at)
    _hold(run)
    for ticket, ids in list(run.tickets.items()):
        if not any(run.nodes[id].worker for id in ids):
            _issue_again(run, ticket)


def doubt(run: Run, dispatched: int) -> None:
    """Hold a run whose trail does not continue the one that was seen before: it was restored or rewritten.

    `dispatched` is the highest ticket that the workflow has started.
    """
    if run.header.status in ENDED:
        return
    if not run.header.doubted or dispatched > run.header.issued:
        _hold(run, dispatched)
    for ticket in [ticket for ticket in run.tickets if ticket <= run.header.base]:
        _issue_again(run, ticket)  # the activity that had it may have ended in the part that is lost


def _hold(run: Run, dispatched: int = 0) -> None:
    """Take back every approval of an effect or an undo, and ask the open questions about them again."""
    base = max(int(run.now * _MICROSECONDS), dispatched, run.header.issued)  # no restore turns the clock back
    run_transitions.doubt(run, base)
    for id in [id for id, record in run.nodes.items() if record.approved and run.node(id).outside]:
        node_transitions.set_approved(run, id, False)
    for id in [id for id, effect in run.effects.items() if effect.undo_asked]:
        run.effects.put(id, replace(run.effects[id], undo_asked=False))
    for name in list(run.open):
        _ask_again(run, name)


def _ask_again(run: Run, name: str) -> None:
    """If an answer would send an effect, ask in a way that tells of the restore. It may have been answered before."""
    old, id = run.escalations[name], run.escalations[name].node
    if id is None or not run.node(id).outside:
        return
    if old.reason in ("effect_failed", "undo_failed"):
        escalations.close(run, name, "restored")
        warning = f"{effects.RESTORED} It may have been tried again since."
        escalations.ask(run, id, old.reason, f"{old.message.removesuffix(f' {warning}')} {warning}")
    elif old.reason == "approval" and run.nodes[id].state == "ready" and not (old.proposal or old.resume):
        escalations.close(run, name, "restored")
        node_transitions.assign(run, id, "run")


def _issue_again(run: Run, ticket: int) -> None:
    new = run_transitions.new_ticket(run)
    for id in list(run.tickets[ticket]):
        node_transitions.give_ticket(run, id, new)
