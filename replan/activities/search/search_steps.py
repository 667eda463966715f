"""The steps that search: for a `generate` node's file, and for a repair or a bridge where the node asks for that."""

from msgspec.structs import replace

from replan.activities.search.log import Log
from replan.activities.search.loop import Loop
from replan.activities.search.subjects import File, Mend, Subject
from replan.activities.step import EndingRule, Step
from replan.checks.context import Finding
from replan.common.files import Tree
from replan.plans.errors import Fault, Refused
from replan.plans.execution import attempts
from replan.plans.spec.actions import Search
from replan.plans.state.records import Verdict
from replan.services import strategies


async def _search(step: Step, search: Search, subject: Subject) -> EndingRule:
    try:
        strategy = strategies.build(search, step.resources.strategies)
    except Refused as refusal:
        raise Fault(f"This worker cannot run its search. {refusal}", curable=False) from None
    strategy = replace(strategy, seed=strategy.seed + step.work.record.retried)  # or a retry would buy the same again
    return await Loop(await Log.open(step, subject.want, search.strategy, strategy), subject).run()


async def generate(step: Step, view: Tree, evidence: list[Verdict]) -> EndingRule:
    """The action of a node that has started, and whose preconditions hold."""
    file = File(step, view, evidence)
    try:
        await file.load()
    except Refused as refusal:
        failure = step.failure("precondition", Finding(str(refusal)), "model")
        return lambda run: attempts.fail(run, step.work.claim, failure, view)
    return await _search(step, step.work.node.search or Search(), file)


async def mend(step: Step) -> EndingRule:
    assert step.work.mending and step.work.mending.search
    return await _search(step, step.work.mending.search, Mend(step))
