"""Text between backtick fences, going to a model and coming back."""

import re

from msgspec import Struct

_OPENING = re.compile(r"^ {0,3}(`{3,})([^`\n]*)\n", re.MULTILINE)


class Block(Struct, frozen=True):
    label: str
    text: str
    closed: bool
    fence: str
    start: int  # of its opening fence, in the reply
    end: int  # of its closing fence, or of the reply


def fence_for(*texts: str, least: int = 3) -> str:
    """A fence that none of the texts can close."""
    return "`" * max([least, *(len(run) + 1 for text in texts for run in re.findall("`+", text))])


def fenced(text: str) -> str:
    fence = fence_for(text)
    return f"{fence}\n{text}\n{fence}"


def blocks_in(reply: str) -> list[Block]:
    """Models nest fences of one length, so a fence with a label opens an inner block, which a bare one closes."""
    blocks, position = [], 0
    while opening := _OPENING.search(reply, position):
        fences = re.compile(rf"^{opening[1]}`*([^`\n]*)$", re.MULTILINE)
        depth, end, position = 1, len(reply), len(reply)
        for fence in fences.finditer(reply, opening.end()):
            depth += 1 if fence[1].strip() else -1
            if not depth:
                end, position = fence.span()
                break
        label, text = opening[2].strip().lower(), reply[opening.end() : end]
        blocks.append(Block(label, text, closed=not depth, fence=opening[1], start=opening.start(), end=position))
    return blocks
