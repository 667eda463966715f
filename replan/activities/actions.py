"""Carrying out an action on a view: a command, a file to write or a tool."""

from collections.abc import Callable
from typing import assert_never

from msgspec import Struct
from msgspec.structs import replace

from replan.activities.live_log import live_log
from replan.activities.rewrites import rewrite
from replan.activities.step import Step
from replan.checks.context import CheckContext, Finding
from replan.checks.hidden_files import fits
from replan.checks.static_screen import screen
from replan.common.files import WORKSPACE, Change, Tree
from replan.common.text import canonical
from replan.plans.core.conflicts import writes_of
from replan.plans.errors import Refused
from replan.plans.spec.actions import (
    Action,
    ApproveAction,
    GenerateAction,
    Goal,
    RunAction,
    ToolAction,
    WaitAction,
    WriteAction,
)
from replan.plans.spec.fields import quoted
from replan.plans.spec.nodes import Node
from replan.plans.spec.task import Allow
from replan.plans.spec.values import OutputsTooLarge, check_outputs, parse_outputs
from replan.plans.state.records import Delta, EffectRecord, Json

_NOTES = 1000


class Acted(Struct, frozen=True):
    finding: Finding
    delta: Delta  # means nothing if the finding has a problem
    forbidden: bool = False  # the problem is that a model may not leave such a delta
    names_files: bool = False  # the problem may name a file that the action wrote


def _tool_outputs(node: Node, value: object) -> Json:
    """Only what the node declares is kept. A single output may be returned bare."""
    if not node.outputs:
        return {}
    if len(node.outputs) == 1 and not (isinstance(value, dict) and node.outputs.keys() <= value.keys()):
        value = dict.fromkeys(node.outputs, value)
    if isinstance(value, dict):
        value = {name: item for name, item in value.items() if name in node.outputs}
    return check_outputs(node, value)


async def _write(step: Step, view: Tree, path: str, text: str) -> Delta:
    """Write a file. A person's text is written exactly, and a model's in the form of the file that it replaces."""
    trees, target = step.resources.store.trees, f"{WORKSPACE}/{path}"
    if step.work.author != "model":
        return Delta(await trees.write(view, target, text.encode(), by_model=False))
    file = await rewrite(step, view, path, text)
    tree = await trees.write(view, target, file.data, by_model=True)
    if file.data == text.encode():
        return Delta(tree)
    return Delta(tree, written=file.text, encoding=file.encoding)


async def _write_file(step: Step, action: WriteAction, context: CheckContext) -> Acted:
    try:
        return Acted(Finding(), await _write(step, context.tree, action.write, action.text))
    except Refused as refusal:
        return Acted(Finding(str(refusal)), Delta(context.tree))


async def _run_command(step: Step, node: Node, action: RunAction, context: CheckContext) -> Acted:
    runner, granted = step.resources.runner, _granted(step, node)
    with live_log(step) as on_output:
        finding, result = await runner.command(
            context,
            action.run,
            secrets=granted.secrets,
            exits=next((check.exit for check in node.ensures if check.exit), (0,)),
            network=granted.network,
            capture=True,
            by_model=step.work.author == "model",
            on_output=on_output,
        )
    delta = Delta(result.tree, log=finding.log, notes=runner.excerpt(result.stderr, _NOTES))
    if result.refused:
        return Acted(finding, delta, names_files=True)
    return await _with_outputs(step, Acted(finding, delta), lambda: parse_outputs(node, result.output), result.log)


async def _call_tool(step: Step, node: Node, action: ToolAction, context: CheckContext) -> Acted:
    finding, value = await step.resources.runner.tool(context, action.tool, action.with_, _granted(step, node).secrets)
    return await _with_outputs(
        step, Acted(finding, Delta(context.tree, log=finding.log)), lambda: _tool_outputs(node, value)
    )


def _granted(step: Step, node: Node) -> Node | Allow:
    """What says which secrets and network an action gets."""
    return step.work.task.allow if step.work.author == "model" else node


async def _with_outputs(step: Step, acted: Acted, read: Callable[[], Json], printed: bytes = b"") -> Acted:
    """Add the outputs of an action that went well. `read` gives them, or raises Refused."""
    runner, finding, delta = step.resources.runner, acted.finding, acted.delta
    if finding.problem:
        return acted
    try:
        outputs = read()
    except OutputsTooLarge as refusal:
        return Acted(replace(finding, problem=str(refusal).removesuffix(".")), delta)
    except Refused as refusal:  # it may quote an output, so it goes into the log, and not into the summary
        log = b"%b\n%b\n" % (printed.rstrip(), str(refusal).encode(errors="backslashreplace"))
        return Acted(await runner.finding("its outputs are not as declared", log.lstrip(b"\n")), delta)
    if not outputs:
        return acted
    if runner.mask.found(canonical(outputs)):
        finding = replace(finding, problem="it left a secret in its outputs")
    return Acted(finding, replace(delta, outputs=outputs))


def _hand_on_outputs(step: Step, node: Node, context: CheckContext) -> Acted:
    """Finish a node that does nothing itself. Its outputs came from a bridge, its copies, or the end of its wait."""
    delta = Delta(context.tree, step.work.outputs or {})
    if owed := [name for name in node.outputs if name not in delta.outputs]:
        return Acted(Finding(f'nothing gives its output "{owed[0]}" yet'), delta)
    return Acted(Finding(), delta)


async def _perform(step: Step, node: Node, context: CheckContext) -> Acted:
    action = node.typed_action
    match action:
        case ToolAction():
            return await _call_tool(step, node, action, context)
        case RunAction():
            return await _run_command(step, node, action, context)
        case WriteAction():
            return await _write_file(step, action, context)
        case ApproveAction() | WaitAction() | Goal():
            return _hand_on_outputs(step, node, context)
        case GenerateAction():
            raise ValueError("A search performs `generate`, and acts with each candidate as a `write`.")
        case _:
            assert_never(action)


async def send_undo(step: Step, undo: Action, effect: EffectRecord, context: CheckContext) -> Finding:
    """Carry out the undo of a node's effect. What it does to files is dropped."""
    runner, node, action = step.resources.runner, step.work.node, undo.typed_action
    if isinstance(action, ToolAction):
        inputs = effect.inputs | effect.outputs  # an undo may have a parameter for what the action returned
        return (await runner.tool(replace(context, inputs=inputs), action.tool, action.with_, node.secrets))[0]
    assert action.command, "an undo is a tool or a command"
    return (await runner.command(context, action.command, secrets=node.secrets, network=node.network))[0]


def _unsealing(sealed: list[str], changes: list[Change]) -> str | None:
    for change in changes:
        if fits(sealed, change.path, folder=change.kind != "file"):
            return f"it wrote {quoted(change.path.partition('/')[2])}, which is sealed, and which no action may write"
    return None


def _overwriting(step: Step, made: list[Change], real: list[Change]) -> str | None:
    """Why a model's delta may not be laid over the files that it could not see. `real` is what that would change."""
    assert step.work.permissions and step.work.mending
    own = {change.path for change in made}
    if any(change.path not in own for change in real):  # their names are hidden too
        return "it replaced a folder that holds files which a model may not see"
    return step.work.permissions.refuse(real, step.work.mending, programs=step.resources.programs)


async def _context_of_action(step: Step, node: Node, context: CheckContext) -> CheckContext:
    """The context less what the action may not see."""
    if step.work.author == "model":
        return replace(context, tree=await step.seen_by("model", context.tree), inputs=step.inputs_for("model"))
    if not (step.work.task.sealed or step.work.task.private):
        return context
    hide = step.without_sealed if node.sees_private else step.without_private
    return replace(context, tree=await hide(context.tree))


async def act(step: Step, node: Node, context: CheckContext) -> Acted:
    """Run a node's action on its view. What a model wrote is then held to what it may change."""
    work, trees, view = step.work, step.resources.store.trees, context.tree
    context = await _context_of_action(step, node, context)
    acted, seen = await _perform(step, node, context), context.tree
    if acted.finding.problem:
        return acted
    if acted.delta.tree == seen:
        return acted if seen is view else replace(acted, delta=replace(acted.delta, tree=view))
    changes = await trees.diff(seen, acted.delta.tree)
    if work.author == "model":
        assert work.permissions and work.mending
        refusal = work.permissions.refuse(changes, work.mending, programs=step.resources.programs)
        if refusal := refusal or await screen(trees, seen, acted.delta.tree, changes):
            return replace(acted, finding=replace(acted.finding, problem=refusal), forbidden=True)
    tree, refusal = view, _unsealing(work.task.sealed, changes)
    if not refusal:
        tree = await trees.rebase(seen, acted.delta.tree, view)
    if not refusal and seen is not view:  # a file may have taken the place of a hidden one, or of its folder
        made, changes = changes, await trees.diff(view, tree)
        refusal = _unsealing(work.task.sealed, changes) and "it replaced a folder that holds sealed files"
        if not refusal and work.author == "model":
            refusal = _overwriting(step, made, changes)
    if refusal:
        return replace(acted, finding=replace(acted.finding, problem=refusal), forbidden=True, names_files=True)
    return replace(acted, delta=replace(acted.delta, tree=tree, writes=writes_of(changes)))
