"""The Pareto plot, as SVG: accepted accuracy against tokens per accepted task."""

import html
import math
from itertools import pairwise
from typing import NamedTuple

from replan.common.text import printable
from replan.evaluation.figures import Figures, Report
from replan.evaluation.table import at_least, heading

_WIDTH, _HEIGHT = 760, 470
_LEFT, _RIGHT, _TOP, _BOTTOM = 70, 730, 50, 385
_LETTER, _LINE = 7.8, 17  # the room that a letter of a label takes
_STYLE = """
.pareto text{font:13px "DejaVu Sans",system-ui,sans-serif;fill:#1f2328}.pareto .faint{fill:#59636e;font-size:12px}
.pareto .paper{fill:#fff}.pareto .grid{stroke:#e1e4e8}.pareto .range,.pareto .leader{stroke:#818b98}
.pareto .front{fill:none;stroke:#0969da;stroke-width:1.5;stroke-dasharray:5 4}
.pareto .best{fill:#0969da}.pareto .beaten{fill:#fff;stroke:#bc4c00;stroke-width:2}
@media (prefers-color-scheme:dark){
.pareto text{fill:#e6edf3}.pareto .faint{fill:#9ea7b3}.pareto .paper{fill:#0d1117}.pareto .grid{stroke:#2a313c}
.pareto .front{stroke:#58a6ff}.pareto .best{fill:#58a6ff}.pareto .beaten{fill:#0d1117;stroke:#f0883e}}
"""


class Box(NamedTuple):
    left: float
    top: float
    right: float
    bottom: float

    def overlap(self, other: "Box") -> float:
        across = min(self.right, other.right) - max(self.left, other.left)
        return max(across, 0) * max(min(self.bottom, other.bottom) - max(self.top, other.top), 0)


def escaped(text: str) -> str:
    return html.escape(printable(text))


def _short(text: str, most: int) -> str:
    return text if len(text) <= most else text[: most - 1] + "…"


def _text(x: float, y: float, text: str, anchor: str = "start", more: str = "") -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}" {more}>{escaped(text)}</text>'


def _line(kind: str, x1: float, y1: float, x2: float, y2: float) -> str:
    return f'<line class="{kind}" x1="{x1:.1f}" y1="{y1:.1f}" x2="{x2:.1f}" y2="{y2:.1f}"/>'


def _y(rate: float) -> float:
    return _BOTTOM - rate * (_BOTTOM - _TOP)


def _ticks(most: float) -> list[int]:
    """Round numbers from 0, with room to spare beyond `most`."""
    reach = max(most * 1.15, 10)
    power = 10 ** math.floor(math.log10(reach / 6))
    step = next(power * factor for factor in (1, 2, 5, 10) if power * factor * 6 >= reach)
    return [step * index for index in range(math.ceil(reach / step) + 1)]


def _axes(ticks: list[int]) -> list[str]:
    parts = []
    for rate in (0, 0.2, 0.4, 0.6, 0.8, 1):
        parts.append(_line("grid", _LEFT, _y(rate), _RIGHT, _y(rate)))
        parts.append(_text(_LEFT - 8, _y(rate) + 4, f"{rate:.0%}", "end", 'class="faint"'))
    for tick in ticks:
        x = _LEFT + tick / ticks[-1] * (_RIGHT - _LEFT)
        parts += [_line("grid", x, _TOP, x, _BOTTOM), _text(x, _BOTTOM + 20, f"{tick:,}", "middle", 'class="faint"')]
    parts.append(_text((_LEFT + _RIGHT) / 2, _BOTTOM + 42, "Tokens per accepted task", "middle"))
    return [*parts, _text(-(_TOP + _BOTTOM) / 2, 20, "Accepted accuracy", "middle", 'transform="rotate(-90)"')]


def place(x: float, y: float, width: float, taken: list[Box]) -> Box:
    """The nearest spot for a point's label that covers least of what is drawn."""
    spots = [
        Box(left, top, left + width, top + _LINE)
        for step in sorted(range(-12, 13), key=abs)
        for top in [y + (step - 0.5) * _LINE]
        for gap in (12, 36, 72)
        for left in (x + gap, x - gap - width)
        if left >= _LEFT and left + width <= _WIDTH and _TOP - _LINE <= top <= _BOTTOM - _LINE / 2
    ]
    return min(spots, key=lambda spot: sum(map(spot.overlap, taken)))


def _marks(points: list[tuple[float, float, Figures]]) -> list[str]:
    front = sorted((x, y) for x, y, each in points if each.on_frontier)
    lines = [f'<polyline class="front" points="{" ".join(f"{x:.1f},{y:.1f}" for x, y in front)}"/>']
    taken = [Box(x - 8, y - 8, x + 8, y + 8) for x, y, _ in points]
    for x, _, each in points:
        low, high = map(_y, each.accepted_accuracy.interval)
        lines += [_line("range", x, low, x, high), *(_line("range", x - 4, end, x + 4, end) for end in (low, high))]
        taken.append(Box(x - 4, high, x + 4, low))
    for (x1, y1), (x2, y2) in pairwise(front):
        along = ((x1 + (x2 - x1) * step / 40, y1 + (y2 - y1) * step / 40) for step in range(40))
        taken += [Box(x - 1, y - 1, x + 1, y + 1) for x, y in along]
    above = []
    for x, y, each in points:
        label = _short(each.strategy, 32) + (" (≥)" if at_least(each) else "")
        taken.append(box := place(x, y, len(label) * _LETTER, taken))
        edge, anchor = (box.left, "start") if box.left > x else (box.right, "end")
        middle = box.top + _LINE / 2
        if math.dist((x, y), (edge, middle)) > 14:
            lines.append(_line("leader", x, y, edge + math.copysign(3, x - edge), middle))
        above.append(f'<circle class="{"best" if each.on_frontier else "beaten"}" cx="{x:.1f}" cy="{y:.1f}" r="5.5"/>')
        above.append(_text(edge, middle + 4.5, label, anchor))
    return lines + above


def plot(report: Report) -> str:
    shown = [(each.tokens_per_accepted, each) for each in report.strategies if each.tokens_per_accepted is not None]
    ticks = _ticks(max((cost for cost, _ in shown), default=0))
    points = [
        (_LEFT + cost / ticks[-1] * (_RIGHT - _LEFT), _y(each.accepted_accuracy.rate or 0), each)
        for cost, each in shown
    ]
    keys = ["Filled: on the Pareto frontier. Bars: 95% intervals."]
    if any(at_least(each) for _, each in shown):
        keys[0] += " (≥): its cost is a lower bound."
    if missing := ", ".join(each.strategy for each in report.strategies if each.tokens_per_accepted is None):
        keys.append(f"Not shown, as nothing was accepted: {missing}")
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" class="pareto" viewBox="0 0 {_WIDTH} {_HEIGHT}" '
        f'width="{_WIDTH}" height="{_HEIGHT}" role="img">',
        f"<title>Accepted accuracy against tokens per accepted task</title><style>{_STYLE}</style>",
        f'<rect class="paper" width="{_WIDTH}" height="{_HEIGHT}"/>',
        _text(_LEFT, 24, _short(heading(report), 85)),
        *_axes(ticks),
        *_marks(points),
        *(_text(_LEFT, _BOTTOM + 63 + 16 * at, _short(key, 95), more='class="faint"') for at, key in enumerate(keys)),
    ]
    return "\n".join([*parts, "</svg>\n"])
