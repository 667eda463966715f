"""Finding the file in a model's reply. A reply that can be read in two ways is refused, in words for the model."""

import re
from contextlib import suppress

from replan.models.fences import Block, blocks_in, fence_for
from replan.plans.errors import Refused
from replan.plans.recovery.replies import MAX_THOUGHTS, THOUGHT_END, THOUGHT_START

_FENCE = "```"
_TAG = re.compile(f"(?P<fence>^{_FENCE})|(?P<start>{THOUGHT_START.pattern})|{THOUGHT_END.pattern}", re.MULTILINE)
_TILDE_FENCE = re.compile(r"^ {0,3}~~~", re.MULTILINE)
_IN_TILDES = re.compile(r"(?P<fence>~{3,}+)[^\n]*\n(?P<text>.*\n)(?P=fence)", re.DOTALL)
_DOCUMENTS = (".md", ".markdown", ".mdx", ".qmd", ".rmd", "readme")  # files that are prose with blocks in it
_DOCUMENT_LABELS = ("md", "markdown", "mdx", "qmd", "rmd")


def file_text_in(reply: str, *, cut_off: bool, path: str = "") -> str:
    """Give the text of the file that follows any thought. Of a reply that was cut off, give its whole lines so far.

    A file may hold `</think>` too, so each place where the answer may start is tried. They must all give one file.
    """
    starts = _answer_starts(reply)
    if not starts:
        raise Refused("The reply ended inside <think>, with no fenced block after it. Think less, and give the file.")
    files: dict[str, int] = {}  # each reading, and where its answer starts
    for start in starts[:MAX_THOUGHTS]:
        with suppress(Refused):
            files.setdefault(_fenced_text(reply[start:], cut_off, path), start)
            blocks = blocks_in(reply[start:])
            if len(blocks) == 1 and blocks[0].closed:
                break  # every later tag is inside this block
    if not files:
        return _fenced_text(reply[starts[0] :], cut_off, path)  # it raises the reason
    file, start = files.popitem()
    earlier = starts[: starts.index(start)]
    if files or any(_may_be_one_file(reply[at:start], reply[start:]) for at in earlier):
        raise _unclear(reply)
    return file


def _answer_starts(reply: str) -> list[int]:
    """The start of the reply, and the place after each `</think>` that does not close a `<think>` in a block.

    Some chat templates open the thought themselves, so that the reply only closes it.
    """
    starts = [] if THOUGHT_START.match(reply.lstrip()) else [0]
    after_fence, depth = False, 0
    for tag in _TAG.finditer(reply):
        if tag["fence"]:
            after_fence, depth = True, 0
        elif tag["start"]:
            if after_fence:
                depth += 1
        elif depth:
            depth -= 1
        else:
            starts.append(tag.end())
    return starts


def _may_be_one_file(thought: str, answer: str) -> bool:
    """Whether what looks like a labelled draft may be the start of the file, with inner blocks that all close."""
    drafts = blocks_in(thought)
    if not drafts or not drafts[0].label:
        return False
    labels = _labels((thought + answer)[drafts[0].start :], drafts[0].fence)
    inside = False
    for label in labels[1:-1]:
        inside = not inside or bool(label)  # only a bare fence closes a block
    return not inside and drafts[0].fence == blocks_in(answer)[0].fence


def _may_be_part_of_the_file(block: Block, around: str, path: str) -> bool:
    """Whether a block and the words around it may all be the file, which the model has left with no fence."""
    if _TILDE_FENCE.search(around):
        return True
    return bool(around.strip()) and path.lower().endswith(_DOCUMENTS) and block.label not in _DOCUMENT_LABELS


def _fenced_text(answer: str, cut_off: bool, path: str) -> str:
    if not cut_off and (whole := _IN_TILDES.fullmatch(answer.strip())) and whole["fence"] not in whole["text"]:
        return whole["text"]
    blocks = blocks_in(answer)
    if not blocks:
        raise Refused("The reply has no fenced block. Put the whole file in one.")
    block = blocks[0]
    before, after = answer[: block.start], answer[block.end :]
    if not cut_off and not before.strip():
        rest, _, last_line = answer.rstrip().rpartition("\n")
        text = f"{rest}\n".lstrip().partition("\n")[2]
        if last_line == block.fence and rest.strip() and not _is_several_blocks(text, block.fence):
            return text
    if _FENCE in before or _FENCE in after or THOUGHT_END.search(after) or (cut_off and block.closed):
        raise _unclear(answer)
    if _may_be_part_of_the_file(block, before + after, path):
        raise _unclear(answer)
    if cut_off:
        return block.text[: block.text.rfind("\n") + 1]
    if block.closed:
        return block.text
    # A small model may put the closing fence on the file's last line, or make it too short.
    text, fence, rest = block.text.partition(_FENCE)
    if not fence:
        raise Refused("The reply's block has no closing fence, so the file may not be whole. End it with one.")
    if rest.lstrip("`").strip():
        raise _unclear(answer)
    return text.rstrip(" ") if text.rstrip(" ").endswith("\n") else text + "\n"


def _is_several_blocks(text: str, fence: str) -> bool:
    """Whether the fences between a reply's first and last one close a block and open a labelled one, in turn."""
    labels = _labels(text, fence)
    return len(labels) % 2 == 0 and not any(labels[::2]) and any(labels[1::2])


def _labels(text: str, fence: str) -> list[str]:
    """What follows this fence on each line that starts with it."""
    return [label.strip() for label in re.findall(rf"^{fence}([^`\n]*)$", text, re.MULTILINE)]


def _unclear(reply: str) -> Refused:
    return Refused(
        "It is not clear where the file starts and ends. Reply with one block and nothing else, "
        f"and fence it with {fence_for(reply)[:20]}."
    )
