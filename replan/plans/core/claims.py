"""Who may write for a node.

Work gets a ticket when it is dispatched, and a worker takes the ticket. A worker that takes it over from a dead one
raises its `take`. A lane may come back to a node after a revoke, so a claim also has its place in the trail.
A claim is good only while all three numbers are the node's, so a stale worker never writes.
"""

from msgspec import Struct

from replan.plans.core import escalations, model_calls
from replan.plans.state import node_transitions
from replan.plans.state.run import Run


class Claim(Struct, frozen=True, gc=False):
    node: str
    ticket: int
    take: int
    since: int = 0


class Stale(Exception):
    """The node was taken over, revoked or cancelled."""


def holds(run: Run, claim: Claim, *, even_void: bool = False) -> bool:
    record = run.nodes.get(claim.node)
    if record is None or (record.ticket, record.take, record.since) != (claim.ticket, claim.take, claim.since):
        return False
    return even_void or not record.void


def check(run: Run, claim: Claim) -> str:
    if not holds(run, claim):
        raise Stale(claim)
    return claim.node


def withdraw(run: Run, id: str, why: str) -> None:
    """Take away whatever a node is doing or waiting for. An effect in flight keeps its ticket until it has stopped."""
    record = run.nodes[id]
    if record.escalation:
        escalations.close(run, record.escalation, why)
    model_calls.drop_all(run, id)
    if record.step or record.until or record.event or record.mending:
        node_transitions.stop(run, id)
    node_transitions.requeue(run, id)
