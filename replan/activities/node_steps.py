"""The steps that run something on a node's view: an attempt, a diagnosis, a look at an interrupted effect, an undo."""

import time
from collections.abc import Awaitable, Callable
from functools import partial
from typing import TypeVar

from msgspec.structs import replace

from replan.activities.actions import Acted, act, send_undo
from replan.activities.search import search_steps
from replan.activities.step import EndingRule, Step
from replan.checks.checker import by_machine
from replan.checks.context import CheckContext, Finding
from replan.common.files import Tree
from replan.common.text import trim
from replan.plans.core.claims import check as check_claim
from replan.plans.core.conflicts import writes_of
from replan.plans.errors import NotSent
from replan.plans.execution import attempts, interruptions
from replan.plans.recovery import tiers
from replan.plans.spec.checks import Check
from replan.plans.spec.nodes import Node
from replan.plans.spec.task import ACCEPT
from replan.plans.state.records import Delta, Failure, Verdict
from replan.runtime.faults import fault_point

_ACTION_EXCERPT = 440
"""Beside a check's output. It fits in what a prompt keeps of the start of a long excerpt."""

T = TypeVar("T")

_STALL = 1.0
"""Seconds after an intent. A worker that stood still for longer may have been taken for dead."""


async def _checked(
    step: Step, checks: list[Check], tree: Tree, evidence: list[Verdict], delta: Delta | None = None
) -> Finding | None:
    """The first of a node's own checks that fails."""
    if not checks:
        return None
    context = await step.context_for(step.work.checks_by, tree, delta.outputs if delta else None)
    fault_point("check.before")
    finding = await step.resources.checker.first_failure(checks, context, evidence)
    fault_point("check.after")
    return finding


async def _broken_invariant(step: Step, view: Tree, evidence: list[Verdict]) -> Failure | None:
    context = replace(step.context(view), inputs={}, timeout=Node(id=ACCEPT).timeout)
    finding = await step.resources.checker.first_failure(step.work.task.invariants, context, evidence)
    return step.failure("invariant", finding, "user") if finding else None


async def _false_outside(step: Step, view: Tree) -> tuple[int, ...]:
    """Which checks on the outside world are false before an effect. Only these can later show that it happened."""
    node = step.work.node
    if not node.outside or node.idempotent or node.outputs:
        return ()
    false = []
    for index, check in enumerate(node.ensures):
        if check.typed.outside and await _checked(step, [check], view, []):
            false.append(index)
    return tuple(false)


async def _reused(step: Step, view: Tree) -> Delta:
    kept, trees = step.work.record.kept, step.resources.store.trees
    assert kept
    tree = await trees.rebase(kept.view, kept.delta.tree, view)
    return replace(kept.delta, tree=tree, writes=writes_of(await trees.diff(view, tree)))


async def _dispatch(
    step: Step, context: CheckContext, intended: float, send: Callable[[CheckContext], Awaitable[T]]
) -> T:
    """Send an effect or an undo. Its time runs from its intent, so that others can tell when it is surely over."""
    work = step.work
    if time.time() - intended > _STALL:
        await step.commit(lambda run: check_claim(run, work.claim))
    try:
        if (left := context.timeout - (time.time() - intended)) <= 0:
            raise NotSent("The worker stood still for longer than the node's timeout before it could dispatch.")
        return await send(replace(context, timeout=left))
    except NotSent:
        await step.commit(lambda run: interruptions.not_sent(run, work.claim, work.effect, work.record.approved))
        raise


async def _effect(step: Step, context: CheckContext, intended: float) -> Acted:
    work = step.work
    fault_point("effect.before")
    acted = await _dispatch(step, context, intended, partial(act, step, work.node))
    fault_point("effect.after")
    if not acted.finding.problem and by_machine(work.node.ensures):
        await step.commit(lambda run: interruptions.returned(run, work.claim, acted.delta))
    return acted


def _failed_check(step: Step, check: Finding, action: Finding) -> Failure:
    """Both logs are kept. The excerpt has both outputs too, unless a model may see only one of them."""
    work = step.work
    failure = replace(step.failure("postcondition", check, work.checks_by, work.node.action), action_log=action.log)
    private = step.is_private(step.actor)
    if not action.output or (private and not failure.private):
        return failure
    if not check.output or (failure.private and not private):
        return replace(failure, output=action.output, private=private)
    printed = trim(action.output.strip(), _ACTION_EXCERPT)
    return replace(failure, output=f"The action printed:\n{printed}\nThe check printed:\n{check.output}")


async def _check_approved_file(step: Step, view: Tree, delta: Delta) -> EndingRule:
    """Run those checks of a `generate` node that have waited for an operator to read its file."""
    work, evidence = step.work, list(delta.evidence)
    if finding := await _checked(step, work.node.ensures, delta.tree, evidence, delta):
        failure = step.failure("postcondition", finding, work.checks_by, work.node.action)
        return lambda run: attempts.fail(run, work.claim, failure, view)
    return lambda run: attempts.passed(run, work.claim, replace(delta, evidence=tuple(evidence)))


async def attempt(step: Step) -> EndingRule | None:
    work, evidence = step.work, list[Verdict]()
    node, claim, started = work.node, work.claim, work.started
    view = work.sources[0] if len(work.sources) == 1 else await step.resources.store.trees.join(work.sources)
    context = step.context(view)

    def failed(failure: Failure) -> EndingRule:
        return lambda run: attempts.fail(run, claim, failure, view)

    if not started:
        if finding := await _checked(step, node.requires, view, evidence):
            return failed(step.failure("precondition", finding, work.checks_by))
        watched = await _false_outside(step, view)
        step.resources.runner.secrets(node.secrets if work.author != "model" else ())  # found missing before any intent
        intended = time.time()
        started = await step.commit(lambda run: attempts.begin(run, claim, view, watched))
        if not started:
            return None
    if started == "reuse":
        kept = await _reused(step, view)
        return lambda run: attempts.passed(run, claim, kept, "reused")
    if node.id == ACCEPT and (broken := await _broken_invariant(step, view, evidence)):
        return failed(broken)

    if node.typed_action.model_writes_files:
        if work.record.delta:
            return await _check_approved_file(step, view, work.record.delta)
        return await search_steps.generate(step, view, evidence)
    if node.outside:
        acted = await _effect(step, context, intended)
    else:
        fault_point("action.before")
        acted = await act(step, node, context)
        fault_point("action.after")
    if acted.finding.problem:
        failure = step.failure("postcondition", acted.finding, step.actor, node.action)
        return failed(failure.with_private_cause() if failure.private and acted.names_files else failure)
    if finding := await _checked(step, node.ensures, acted.delta.tree, evidence, acted.delta):
        return failed(_failed_check(step, finding, acted.finding))
    # An operator may have given `accept` an action, and the invariants must hold after that too.
    if (
        node.id == ACCEPT
        and acted.delta.tree != view
        and (broken := await _broken_invariant(step, acted.delta.tree, evidence))
    ):
        return failed(replace(broken, kind="postcondition", action=node.action))
    delta = replace(acted.delta, evidence=tuple(evidence)) if evidence else acted.delta
    return lambda run: attempts.passed(run, claim, delta)


async def diagnose(step: Step) -> EndingRule:
    """Before any token is spent: do the invariants hold on this view, and was a strong check false on it?"""
    work, view = step.work, step.work.record.view
    assert view
    broken = await _broken_invariant(step, view, [])
    strong = [check for check in work.node.ensures if check.strong]
    false = not broken and await _checked(step, strong, view, []) is not None
    return lambda run: tiers.diagnosed(run, work.claim, broken, false)


async def _check_again(step: Step, result: Delta) -> EndingRule:
    work, evidence = step.work, list[Verdict]()
    if finding := await _checked(step, work.node.ensures, result.tree, evidence, result):
        failure = step.failure("postcondition", finding, work.checks_by, work.node.action)
        return lambda run: interruptions.refuted(run, work.claim, failure)
    return lambda run: attempts.passed(run, work.claim, replace(result, evidence=tuple(evidence)))


async def reconcile(step: Step) -> EndingRule:
    """An interrupted effect has happened if a check that was false is now true, and nothing else is owed."""
    work, effect, evidence = step.work, step.work.effect, list[Verdict]()
    assert effect
    if effect.result:
        return await _check_again(step, effect.result)
    only_outside = all(check.typed.outside for check in by_machine(work.node.ensures))
    shown = effect.watched and only_outside and not await _checked(step, work.node.ensures, effect.view, evidence)
    delta = Delta(effect.view, evidence=tuple(evidence)) if shown else None
    return lambda run: interruptions.reconciled(run, work.claim, delta)


async def undo(step: Step) -> EndingRule:
    """Run a node's `undo` on its result, or on its view if it has none. What it does to files is dropped."""
    work, effect, runner = step.work, step.work.effect, step.resources.runner
    node, action = work.node, work.node.undo
    assert effect and action
    tree = await step.without_sealed(effect.result.tree if effect.result else effect.view)
    context, intended = step.context(tree, effect.outputs), time.time()
    runner.secrets(node.secrets)
    await step.commit(lambda run: interruptions.begin_undo(run, work.claim))
    fault_point("undo.before")
    finding = await _dispatch(step, context, intended, partial(send_undo, step, action, effect))
    fault_point("undo.after")
    failure = step.failure("postcondition", finding, "user", action.action) if finding.problem else None
    return lambda run: interruptions.undone(run, work.claim, failure, finding.log)
