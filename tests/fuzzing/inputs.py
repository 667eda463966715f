"""Sound tasks and replies, and the ways in which they are damaged."""

import copy
import json
from pathlib import Path

import yaml

from replan.plans.loading import json_schema

ROOT = Path(__file__).parents[2]
TASKS = [
    path.read_bytes() for path in sorted([*ROOT.glob("replan/demos/*/task.yaml"), *ROOT.glob("examples/*/*.yaml")])
]
TASKS.append(b"""\
goal: Every kind of key
workspace: .
params: {day: {type: string, format: date, default: today}, n: {type: integer, default: 1, multipleOf: 0.5}}
writable: [src/**, "!src/a.py"]
sealed: hidden/
private: ["*.key"]
budget: {usd: 1.5, time: 1h30m}
nodes:
  - &first
    id: a
    run: echo  # a comment
    outputs: {rows: {type: array, items: {$ref: "#/$defs/row"}, $defs: {row: {type: string, pattern: "^a"}}}}
  - {<<: *first, id: b, needs: a, for_each: a.rows, inputs: {all: a.rows}, env: {V: 1.10}}
  - {id: c, for_each: [x, 2], generate: "{item}.py", ensures: {cases: "{item}.jsonl", function: "{item}:f"}}
  - {id: d, wait: {event: go}, expires: 2d}
  - {id: e, tool: deploy, with: {to: [1]}, effect: undoable, undo: {run: back}}
accept: [{file: a.json, schema: {type: object}}, {pytest: "tests::one", sealed: true}]
""")
TASK_VALUES = [yaml.safe_load(text) for text in TASKS]

_CHECKS = [{"file": "a", "schema": {"type": "object"}}, {"exit": [0]}, {"run": "true", "timeout": "5m"}]
_GIVER = {"id": "x", "run": "make", "ensures": _CHECKS, "inputs": {"m": "a.n"}, "outputs": {"n": {"type": "integer"}}}
_WRITER = {"id": "y", "goal": "g", "needs": ["x"], "write": "f", "text": ""}
BRIDGES = [
    {"reason": "r", "nodes": [_GIVER, _WRITER], "replaces": ["b", "c"]},
    {"nodes": [{"id": "b", "tool": "quick", "with": {}}, _GIVER], "in_order": True, "replaces": ["b"]},
    {"nodes": [_GIVER]},
    {"probe": "ls"},
]
REPAIRS = [
    {"reason": "r", "action": {"run": "make all"}},
    {"action": {"write": "f", "text": "t"}},
    {"action": {"tool": "quick", "with": {"a": 1}}},
    {"reason": "r", "give_up": True},
]
WRAPPINGS = ["%s", "%s", "%s", "```json\n%s\n```", "<think>a</think>\n%s", "Here:\n````python\n%s\n````\n"]

_SCHEMA = json_schema()
KEYS = sorted({key for model in [_SCHEMA, *_SCHEMA["$defs"].values()] for key in model["properties"]})
KEYS += "$ref $id $schema $defs $anchor type default format pattern enum multipleOf allOf not items required".split()  # noqa: SIM905
WORDS = [
    *("", " ", "\0", "\ud800", "\x1b[2J", "a\nb", "\u2028", "é", "x" * 5000, "..", "/", "~/", "!", "#", "[", "[z-a]"),
    *("\\", "(", "*", "{item}", "::", ":", ".", "a", "b", "c", "d", "x", "y", "accept", "invariants", "a[0]"),
    *("a.n", "b.n", "c.n", "x.n", "none", "quick", "deploy", "1h", "today", "date", "regex", "integer", "array"),
    *("#/$defs/row", "http://[", "http://json-schema.org/draft-03/schema#", "http://json-schema.org/draft-04/schema#"),
]
VALUES = [*WORDS, None, True, False, 0, -1, 1.5, 1e-320, 1e308, 10**400, float("nan"), [], {}, [[]], {"$ref": "#"}]
SPLINTERS = [
    *"\t\n\r\0\x85\xa0\ufeff\u2028:-[]{}#!&*|>'\"?%,\\ `@",
    *("&a ", "*a", "&first ", "*first", "<<: ", "? ", "- ", "!!str ", "!<%ff> ", "%YAML 1.3\n", "%TAG ! %e9\n", "|9"),
    *("null", ".nan", "1e999", "0x1F", "9" * 5000, "---\n", "...\n", "\\ud83d", "\\U7fffffff", "\\udc00"),
    *("```", "\n```\n", "\n```a\n", "<think>", "</think>"),
]


def _places(value):
    for key in list(value) if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from _places(value[key])


def reshaped(chance, sound):
    """A copy of a value in which a few parts are replaced, added, removed or repeated."""
    value = copy.deepcopy(sound)
    for _ in range(chance.choice((1, 1, 2, 3))):
        places = list(_places(value)) or [(value, "goal")]
        holder, key = chance.choice(places)
        other, other_key = chance.choice(list(_places(sound)))
        odd = copy.deepcopy(chance.choice([chance.choice(VALUES), chance.choice(WORDS), other[other_key]]))
        odd = chance.choice([odd, odd, odd, [odd], {chance.choice(KEYS): odd}])
        match chance.choice(["replace", "replace", "add", "remove"]), holder:
            case "replace", _:
                holder[key] = odd
            case "add", dict():
                holder[chance.choice(chance.choice([KEYS, KEYS, WORDS]))] = odd
            case "add", list():
                holder.append(copy.deepcopy(holder[key]))
            case _ if holder:
                del holder[key]
    return value


def garbled(chance, text):
    for _ in range(chance.choice((1, 1, 2, 4))):
        at, start = chance.randrange(len(text) + 1), chance.randrange(len(text) + 1)
        put = chance.choice([chance.choice(SPLINTERS), chance.choice(SPLINTERS), "", text[start : start + 30]])
        text = text[:at] + put + text[at + chance.choice((0, 0, 1, 8, 200)) :]
    return text


def task(chance):
    if chance.random() < 0.6:
        text = json.dumps(reshaped(chance, chance.choice([chance.choice(TASK_VALUES), TASK_VALUES[-1]])), default=str)
        return (garbled(chance, text) if chance.random() < 0.1 else text).encode(errors="surrogatepass")
    data = garbled(chance, chance.choice(TASKS).decode()).encode(chance.choice(["utf-8"] * 8 + ["utf-16", "utf-32-be"]))
    return data[: chance.randrange(len(data) + 1)] if chance.random() < 0.1 else data


def reply(chance, sound):
    text = chance.choice(WRAPPINGS) % json.dumps(reshaped(chance, chance.choice(sound)))
    return garbled(chance, text) if chance.random() < 0.2 else text
