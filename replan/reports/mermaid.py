"""A run's plan as a Mermaid flowchart. Ids and goals stay text, whatever they hold."""

import re

from replan.common.text import flat, printable
from replan.plans.state.records import Json

_STROKES = {
    "verified": "#2e7d32",
    "executing": "#0277bd",
    "failed": "#c62828",
    "invalidated": "#b26a00",
    "skipped": "#b26a00",
}
_LONGEST_GOAL = 80
# A label is read as Mermaid, then as Markdown, then as HTML. Only what all three take for text is left as it is.
_SYNTAX = re.compile(
    r"""
    (?<=direction)\ # even inside quotes, `direction TB` is a statement
    | ^\ | \ $
    | (?! (?<=[^\W_])[-_/](?=[^\W_]) | (?<=[^\W\d_])\.(?:\ |$) ) [^\w\ ,]
    | (?<![^\W_])_ | _(?![^\W_])
    """,
    re.VERBOSE,
)


def _text(text: str) -> str:
    return _SYNTAX.sub(lambda match: f"#{ord(match[0])};", printable(text))


def _box(key: str, node: Json) -> str:
    state = node["state"] + (f", by the {node['author']}" if node["author"] != "user" else "")
    lines = [node["id"], flat(node.get("goal", ""), _LONGEST_GOAL), state]
    style = f":::{node['state']}" if node["state"] in _STROKES else ""
    return f'{key}["{"<br>".join(_text(line) for line in lines if line)}"]{style}'


def flowchart(summary: Json) -> str:
    """Boxes are named by their place, as an id may be one of Mermaid's own words."""
    nodes = summary["nodes"]
    keys = {node["id"]: f"n{place}" for place, node in enumerate(nodes)}
    states = {node["state"] for node in nodes}
    lines = [_box(keys[node["id"]], node) for node in nodes]
    lines += [f"{keys[need]} --> {keys[node['id']]}" for node in nodes for need in node["needs"] if need in keys]
    lines += [f"classDef {state} stroke:{_STROKES[state]},stroke-width:2px" for state in _STROKES if state in states]
    return "\n    ".join(["flowchart TD", *lines])
