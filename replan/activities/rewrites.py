"""What a model is shown of a file, and the rules that keep a file whole when a model writes over it.

Each refusal is worded for the model, which gets it back.
"""

import asyncio
import re
from collections import Counter

from replan.activities.credentials import workspace_mask
from replan.activities.step import Step
from replan.common.files import WORKSPACE, Tree
from replan.models.file_text import FileText, text_of
from replan.models.prompts import MAX_EXCERPTS
from replan.plans.errors import Refused
from replan.plans.recovery.replies import Bridge, Repair
from replan.plans.spec.actions import Action, WriteAction
from replan.plans.spec.fields import quoted
from replan.runtime.masking import MASKED, Mask

_MOST_BYTES = 4 << 20
_CUT_MARK = re.compile(r"\[\.\.\. (?:\d+ characters left out \.\.\.|from line \d+)\]")


def shown_text(content: bytes, *masks: Mask, whole: bool) -> str | None:
    """A file's text for a prompt, with secrets masked. Gives None for a binary file."""
    for mask in masks:  # before decoding too, as a Latin-1 file may hold a secret in UTF-8
        content = mask.bytes(content)
    if (file := text_of(content, whole=whole)) is None:
        return None
    text = file.plain
    for mask in masks:
        text = mask.text(text)
    return text


async def file_to_rewrite(step: Step, view: Tree, path: str) -> FileText:
    """Read the file that a model is to write over. It is empty if there is none."""
    content = await step.resources.store.trees.read(view, f"{WORKSPACE}/{path}", _MOST_BYTES + 1) or b""
    if len(content) > _MOST_BYTES:
        raise Refused(f"{quoted(path)} is too long for a model to rewrite. Change it with a command.")
    if (file := text_of(content)) is None:
        raise Refused(f"{quoted(path)} is not text, so a model cannot rewrite it. Change it with a command.")
    return file


async def rewrite(step: Step, view: Tree, path: str, text: str) -> FileText:
    """Give the file that results when a model writes `text` at `path`. Raises Refused if it would be damaged."""
    old = await file_to_rewrite(step, view, path)
    try:
        if MASKED in text:
            masks = step.resources.store.mask, await workspace_mask(step, view)
            if shown_text(old.data, *masks, whole=True) != old.plain:
                refuse_masks(old.plain, text)
        return await asyncio.to_thread(old.rewritten, text)
    except Refused as refusal:
        raise Refused(f"{quoted(path)} cannot be written: {refusal}.") from None


def refuse_masks(real: str, text: str) -> None:
    """Refuse a text with a mask in a line that `real` lacks. The model was shown `real` with its secrets masked."""
    if any(MASKED in line for line in _lines(text).keys() - _lines(real).keys()):
        raise Refused(
            f"the text has {MASKED}, which only hides a secret from you. "
            "Read the secret from a variable, or change the file with a command"
        )


async def check_writes(step: Step, view: Tree, proposal: Repair | Bridge, prompt: str) -> None:
    """Raise Refused if a `write` in a repair or a bridge would damage a file. `prompt` is what the model was shown."""
    actions = proposal.nodes if isinstance(proposal, Bridge) else [Action.model_validate(proposal.action)]
    for action in (each.typed_action for each in actions):
        if not isinstance(action, WriteAction):
            continue
        seen = await step.seen_by("model", view)
        await rewrite(step, seen, action.write, action.text)
        old = await file_to_rewrite(step, seen, action.write)
        if _is_from_excerpt(action.write, old.plain, action.text, prompt):
            raise Refused(
                f"You were shown only part of {quoted(action.write)}, and your text would drop the rest. "
                "Change it with a command, such as sed -i."
            )


def _is_from_excerpt(path: str, old: str, new: str, prompt: str) -> bool:
    """Whether `new` has the mark of a cut, or lacks most of the lines of `old` that the prompt did not show."""
    if any(mark in prompt and mark not in old for mark in set(_CUT_MARK.findall(new))):
        return True
    lines = _lines(old)
    unseen = lines - _lines(prompt)
    if unseen == lines and f"\n{path}:\n" not in prompt and len(old) <= MAX_EXCERPTS:
        return False  # the model replaces a short file that it has not looked at
    dropped = unseen & (lines - _lines(new))
    return dropped.total() * 2 > unseen.total()


def _lines(text: str) -> Counter[str]:
    return Counter(line.strip() for line in text.split("\n") if line.strip())
