import json
import random
import subprocess
import sys
from pathlib import Path

import jsonschema
import pytest
import yaml

from replan.plans.errors import Refused
from replan.plans.loading import json_schema, load, parse
from replan.plans.spec.task import Task

CLEAN = """\
goal: Отчёт 收入 😀
workspace: .
params:
  day: {type: string, format: date, default: "2027-01-02"}
writable: [src/**]
nodes:
  - id: clean
    run: |
      python3 clean.py "my orders.csv"
      echo done
    timeout: 1h30m
    outputs:
      rows: {type: array, items: {type: integer}}
    ensures:
      - file: my orders.csv
        min_bytes: 1
  - id: each
    needs: [clean]
    for_each: clean.rows
    run: echo "$INPUT_ITEM"  # a comment
  - id: pause
    wait: {event: go}
accept:
  - run: python3 check.py
"""


def loaded(text):
    return load(text.encode(), "t.yaml")


def node(keys):
    return loaded(f"goal: g\nnodes:\n  - {keys}\n").nodes[0]


def refusal(data):
    with pytest.raises(Refused) as caught:
        load(data if isinstance(data, bytes) else data.encode(), "t.yaml")
    return str(caught.value)


@pytest.mark.parametrize(
    "data",
    [
        *(CLEAN.encode(encoding) for encoding in ("utf-8-sig", "utf-16", "utf-16-be", "utf-32")),
        CLEAN.replace("\n", "\r\n").encode(),
        f"%YAML 1.2\n---\n{CLEAN}...\n".encode(),
        CLEAN.replace("[clean]", "clean").replace("1h30m", "5400").replace("  - run: py", "  run: py").encode(),
        json.dumps(yaml.safe_load(CLEAN)).encode(),
        json.dumps(yaml.safe_load(CLEAN), indent="\t", ensure_ascii=False).encode("utf-8-sig"),
    ],
    ids=range(9),
)
def test_a_task_is_the_same_however_it_was_saved(data):
    assert load(data, "t") == loaded(CLEAN) == parse(yaml.safe_load(CLEAN))


def test_scalars_keep_the_typed_text_where_text_is_wanted():
    got = node("{id: no, run: True, goal: 007, env: {V: 1.10, N: null, E: , T: 1:30}, ensures: {file: 1e3}}")
    assert (got.id, got.run, got.goal, got.ensures[0].file) == ("no", "True", "007", "1e3")
    assert got.env == {"V": "1.10", "N": "null", "E": "", "T": "1:30"}
    assert loaded("goal: g\nnodes: [{id: 02}, {id: 2, needs: 02}]").nodes[1].needs == ["02"]


def test_other_scalars_follow_the_core_schema_of_yaml_1_2():
    got = node("{id: a, tool: t, with: {v: [no, 010, 0o10, 0x10, 1e3, 1_0, ~, TRUE, 2027-01-02, '1', !!str 1]}}")
    assert got.with_["v"] == ["no", 10, 8, 16, 1000.0, "1_0", None, True, "2027-01-02", "1", "1"]


def test_items_of_for_each_are_never_respelled():
    assert node("{id: a, for_each: [3.9, 3.10, 7, 007]}").for_each == [3.9, "3.10", 7, "007"]


def test_anchors_and_merges_work():
    first, second = loaded("goal: g\nnodes:\n- &a {id: a, run: x, retries: 2}\n- {id: b, <<: *a, retries: 1}").nodes
    assert (first.retries, second.id, second.run, second.retries) == (2, "b", "x", 1)


def test_a_blank_writable_allows_nothing_rather_than_everything():
    assert loaded("goal: g\nworkspace: .\nwritable:\naccept: {run: x}").writable == []


def test_json_strings_arrive_unchanged():
    text = "a\u2028 b\x85\x7f\\ud83d\\ude00😀\t/"
    for escaped in (True, False):
        task = {"goal": "g", "nodes": [{"id": "a", "write": "f", "text": text}]}
        assert loaded(json.dumps(task, ensure_ascii=escaped)).nodes[0].text == text


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n}: &a{n} [*a{n - 1}, *a{n - 1}, *a{n - 1}]\n" for n in range(1, 40))
PLAN = "goal: g\nnodes:\n  - id: total\n"


@pytest.mark.parametrize(
    ("data", "line", "words"),
    [
        ("", 1, "is empty"),
        ("# nothing\n---\n", 1, "is empty"),
        ("just words", 1, "the task must be a mapping"),
        ("nodes: [{id: a}]", 1, '"goal" is missing'),
        (PLAN + "\trun: x", 4, "tab"),
        (PLAN + "    run: x\n    run: y", 5, '"run" is repeated from line 4'),
        (PLAN + "    ensure: []", 4, 'node "total" has the unknown key "ensure". Did you mean "ensures"?'),
        (PLAN + "    depends_on: []", 4, 'Did you mean "needs"?'),
        (PLAN + "    with_: {}", 4, "unknown key"),
        (PLAN + "    ensures:\n      - file: a\n        contain: b", 6, 'Did you mean "contains"?'),
        (PLAN + "    ensures:\n      - make test", 5, 'write run: "make test"'),
        (PLAN + "    context: a.py", 4, "only generate"),
        (PLAN + "    ensures: {cases: a.jsonl}", 4, "Add function"),
        (PLAN + "budget: {sealed_runs: -1}", 4, "at least 0"),
        (PLAN + "    run:", 4, "is empty"),
        (PLAN + "    wait:", 4, "must be a duration"),
        (PLAN + "    run: ! grep x y", 4, "in quotes"),
        (PLAN + "    run: [ -f x ]", 4, "in quotes"),
        (PLAN + "    run: echo a: b", 4, "in quotes"),
        (PLAN + '    run: "a\\0"', 4, "NUL"),
        (PLAN + '    run: "\\ud800"', 4, "surrogate"),
        (PLAN + "    run: a\0", 4, "U+0000"),
        (PLAN + "    for_each: [{a: .nan}]", 4, "NaN"),
        (PLAN + "  - id: b\n    needs:\n      - totl", 6, 'which is not in the plan. Did you mean "total"?'),
        (PLAN + "    needs: b\n  - {id: b, needs: total}", 4, "total -> b -> total"),
        (PLAN + "---\ngoal: h", 5, "second document"),
        (PLAN + "    env: &e {A: *e}", 4, "alias of nothing"),
        (PLAN.encode() + "    goal: café".encode("cp1252"), 4, "Save it as UTF-8"),
        (BOMB, 13, "aliases expand"),
        (f"```yaml\n{PLAN}```", 1, "Markdown fence"),
        ("goal:\xa0g\nnodes: []", 1, "no-break"),
        ('{\n// why\n"goal": "g"}', 2, "starts with #"),
        ("- " * 100, 1, "nested more than 64"),
        (PLAN + "    outputs: {n: {$id: []}}", 4, "not a valid JSON Schema"),
        ("goal: " + "[" * 1_000_000, 1, "nested more than 64"),
        ("goal: g\nnodes:\n" + "- {}\n" * 50_001, 50_003, "50,000 nodes"),
    ],
    ids=lambda value: value[-30:] if isinstance(value, str) else "",
)
def test_a_refusal_names_the_line_and_the_cause(data, line, words):
    message = refusal(data)
    assert message.startswith(f"t.yaml:{line}: ")
    assert words in message.splitlines()[0]


def test_both_doors_refuse_what_is_past_a_limit():
    assert "16 MB" in refusal(b"#" * (16 * 2**20 + 1))
    endless = []
    endless.append(endless)
    for nodes, words in [
        ([{}] * 50_001, "50,000 nodes"),
        ([{"id": "a", "goal": "x" * 2**24}], "16 MB"),
        ([{"id": "a", "for_each": endless}], "nested"),
    ]:
        with pytest.raises(Refused, match=words):
            parse({"goal": "g", "nodes": nodes})


def test_both_doors_give_the_same_words():
    task = {"goal": "g", "nodes": [{"id": 2, "run": True, "retrys": 1}]}
    with pytest.raises(Refused) as caught:
        parse(task, "t.yaml:1")
    assert str(caught.value) == refusal(json.dumps(task))


def test_many_problems_are_cut_short_and_cannot_steer_a_terminal():
    message = refusal("goal: g\n" + "".join(f'"\\e[2J\\n{n}": 1\n' for n in range(100)))
    assert len(message.splitlines()) == 11
    assert "\x1b" not in message


def test_the_editors_schema_takes_short_forms_and_refuses_typos():
    validator = jsonschema.Draft202012Validator(json_schema())
    validator.check_schema(validator.schema)
    validator.validate(yaml.safe_load(CLEAN))
    short = {"id": 2, "run": True, "needs": "a", "ensures": {"exit": 1}, "env": {"V": 1.1}, "outputs": {"n": "integer"}}
    validator.validate({"goal": "g", "private": "a", "nodes": [short, {"id": "a", "wait": "5m"}]})
    for wrong in ({"rn": "x"}, {"timeout": "soon"}, {"retries": -1}):
        assert not validator.is_valid({"goal": "g", "nodes": [{"id": "a", **wrong}]})


def test_a_simple_task_loads_no_slow_library():
    code = (
        "import sys; from replan.plans.loading import load;"
        "load(b'{goal: g, nodes: [{id: a, outputs: {n: integer}}]}', 't');"
        "assert not {'jsonschema', 'networkx'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


SPLINTERS = [
    *(bytes([byte]) for byte in b"\t\n\0\xff:-[]{}#!&*|>'\"?%,\\ "),
    *(b"&a ", b"*a", b"<<: ", b"null", b".nan", b"1e999", b"---\n", b"../", b"9" * 5000, b"$ref: ", b"\xe2\x80\xa8"),
]
ODD_VALUES = [None, True, -1, 1.5, 10**400, float("nan"), "", "\0", "\ud800", "..", "!", "a.b", "[", "{item}", [], {}]


def test_no_damaged_file_does_worse_than_be_refused():
    accepted = 0
    for seed in range(2500):
        chance, data = random.Random(seed), bytearray(CLEAN.encode())
        for _ in range(chance.randint(1, 3)):
            at = chance.randrange(len(data))
            data[at : at + chance.choice((0, 0, 1, 8))] = chance.choice(SPLINTERS)
        try:
            task = load(bytes(data), "t")
        except Refused as error:
            assert all(line.startswith(("t:", "There are more")) for line in str(error).splitlines()), seed
        else:
            accepted += 1
            assert parse(task.plain()) == task, seed
    assert accepted > 100


def test_no_value_under_any_key_does_worse_than_be_refused():
    definitions = json_schema()["$defs"].values()
    keys = [*Task.model_fields, *(key for model in definitions for key in model["properties"]), "$ref", "$id", "type"]

    def mappings(value):
        if isinstance(value, dict):
            yield value
        for child in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
            yield from mappings(child)

    clean, accepted = json.dumps(yaml.safe_load(CLEAN)), 0
    for seed in range(4000):
        chance, value = random.Random(seed), json.loads(clean)
        target, odd = chance.choice(list(mappings(value))), chance.choice(ODD_VALUES)
        key = chance.choice(chance.choice([keys, list(target), ODD_VALUES[:-2]]))
        target[key] = chance.choice([odd, [odd], {chance.choice(keys): odd}])
        try:
            task = parse(value)
        except Refused as error:
            assert str(error).encode().startswith(b"task: "), seed
        else:
            accepted += 1
            assert loaded(json.dumps(task.plain())) == task, seed
    assert accepted > 100


@pytest.mark.parametrize("page", ["task-file.md", "permissions.md"])
def test_the_example_in_the_docs_loads(page):
    text = (Path(__file__).parents[3] / "docs" / page).read_text()
    assert loaded(text.split("```yaml")[1].split("```")[0]).nodes
