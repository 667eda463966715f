"""What a run has made so far."""

from replan.common.files import Tree
from replan.plans.spec.task import ACCEPT
from replan.plans.state.run import Run


def verified_part(run: Run) -> list[Tree]:
    """The trees whose join is the result. A bridge is in it only through a verified node of the author's below it."""

    def counts(id: str) -> bool:
        return run.nodes[id].state == "verified" and run.definitions[id].author != "model"

    kept = [ACCEPT] if counts(ACCEPT) else [id for id in run.nodes if counts(id)]
    last = [id for id in kept if not any(counts(child) for child in run.children[id])]
    return [delta.tree for id in run.in_order(last) if (delta := run.nodes[id].delta)] or [run.setup.tree]
