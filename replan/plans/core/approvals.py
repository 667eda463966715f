"""Approvals that were not given. One that was rejected, expired or skipped stops every outside effect below it."""

from replan.common.graph import derive
from replan.plans.spec.checks import questions_in
from replan.plans.spec.nodes import Node
from replan.plans.state.run import Run


def asks_a_person(node: Node) -> bool:
    """Whether the author has put an approval on a node: it is an `approve` node, or has an `operator` check."""
    return node.typed_action.question is not None or bool(questions_in([*node.requires, *node.ensures]))


def may_ask(node: Node) -> bool:
    """Whether a node could wait for an approval, be it the author's or one that the engine adds."""
    uses_network = node.network or any(check.network for check in [*node.requires, *node.ensures])
    return asks_a_person(node) or node.outside or uses_network


def is_withheld(run: Run, id: str) -> bool:
    """Whether the plan has gone on without a node's approval."""
    record = run.nodes[id]
    return record.state == "skipped" and (record.unapproved or asks_a_person(run.planned(id)))


def withheld_at_or_above(run: Run, id: str) -> str | None:
    """A node whose approval was not given, among a verified or skipped node and its ancestors."""

    def needs(node: str) -> tuple[str, ...]:
        return run.definitions[node].needs

    def first_withheld(node: str) -> str | None:
        if is_withheld(run, node):
            return node
        return next(filter(None, map(run.withheld.get, needs(node))), None)

    return derive(id, needs, first_withheld, run.withheld)


def why_stopped(run: Run, id: str) -> str | None:
    """Why a node whose parents have all settled must be skipped for want of an approval, if it must."""
    if run.is_outside(id):
        for parent in run.definitions[id].needs:
            if withheld := withheld_at_or_above(run, parent):
                return f'It has an outside effect, and the approval of "{withheld}" was not given.'
    return None
