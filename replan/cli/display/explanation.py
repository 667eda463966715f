"""What `check --explain` prints."""

from collections.abc import Iterator, Sequence

from replan.cli.display import words
from replan.cli.display.output import Line
from replan.reports.explanations import Explanation

_REACHES = {
    "repair": ("repair", "green"),
    "bridge": ("bridge", "green"),
    "proposal": ("only a proposal", "yellow"),
    "none": ("no mending", "red"),
}
_LEGEND = (
    "A repair rewrites a failed node's action, and a bridge adds nodes before it. "
    "A proposal is a bridge that waits for an operator.\n"
    "A model may also create files. It never touches private or sealed ones, nor tests, CI settings and what checks "
    "run unless `writable` or a check names the exact file."
)


def _node(found: Explanation) -> Iterator[Line]:
    yield []
    otherwise = [", or else ", _REACHES[found.otherwise]] if found.otherwise else []
    yield [(found.id, "bold"), ": ", _REACHES[found.mending], *otherwise]  # type: ignore[list-item]
    for sentence in (found.why, *found.caveats):
        yield from words.prose(sentence, "  ")
    if found.advice:
        yield from words.prose(f"To allow more: {found.advice}", "  ", "cyan")
    if found.may_change or found.mending != "none":
        yield from words.prose(f"May change: {', '.join(found.may_change) or 'no existing file'}", "  ")


def _files(title: str, patterns: Sequence[str]) -> list[Line]:
    return words.section(title, words.prose(", ".join(patterns), "  "))


def describe(explained: Sequence[Explanation], scripts: Sequence[str], possible_scripts: Sequence[str]) -> list[Line]:
    return [
        *(line for found in explained for line in _node(found)),
        *_files("Protected, because a check runs or reads them:", scripts),
        *_files("Protected if they exist, because a check might run them:", possible_scripts),
        [],
        *words.prose(_LEGEND, "", "dim"),
    ]
