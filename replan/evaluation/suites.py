"""HumanEval- and MBPP-style records, as workspaces and tasks."""

import ast
import gzip
import zlib
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from replan.plans.errors import Refused
from replan.plans.loading import parse
from replan.plans.spec.checks import Check
from replan.plans.spec.task import Task

SOLUTION, VISIBLE, HELD_OUT = "solution.py", "visible_judge.py", "held_out_judge.py"

_ADAPTER = """

_tests = check


def check(candidate):
    globals()[{name!r}] = candidate  # tests may call it by its own name
    _tests(candidate)
"""


class _Record(Struct):
    task_id: str | int
    prompt: str
    entry_point: str
    canonical_solution: str
    test: str


class Problem(Struct, frozen=True):
    id: str
    prompt: str  # the start of the solution's file: imports, helpers, the function's signature and docstring
    function: str
    reference: str  # a whole file that solves it
    visible: str  # a judge with the tests up to their first assertion
    held_out: str  # a judge with all the tests

    def files(self, *, held_out: bool = True) -> dict[str, str]:
        """The workspace. The function's body is empty."""
        return {SOLUTION: self.prompt, VISIBLE: self.visible} | ({HELD_OUT: self.held_out} if held_out else {})

    def check(self, judge: str) -> Check:
        return Check(judge=judge, function=f"{SOLUTION}:{self.function}")

    def task(self, workspace: Path, *, held_out: bool = True, search: Any = None, **keys: Any) -> Task:
        """Writes the workspace. Without `held_out` the run never meets those tests, which can then grade its result."""
        workspace.mkdir(parents=True, exist_ok=True)
        for name, text in self.files(held_out=held_out).items():
            (workspace / name).write_text(text, encoding="utf-8")
        sealed = [HELD_OUT] if held_out else []
        goal = f"Complete the function {self.function} in {SOLUTION}, as its docstring says."
        node = {"id": "solve", "goal": goal, "generate": SOLUTION, "context": VISIBLE, "search": search}
        node["ensures"] = [self.check(judge).plain() for judge in (VISIBLE, *sealed)]
        return parse({"goal": goal, "workspace": str(workspace), "sealed": sealed, "nodes": [node], **keys}, self.id)


def problems(path: Path) -> list[Problem]:
    """From JSON Lines, gzipped or not, with task_id, prompt, entry_point, canonical_solution and test."""
    try:
        with (gzip.open if path.suffix == ".gz" else open)(path, "rb") as file:
            lines = file.readlines()
    except (OSError, EOFError, zlib.error) as error:
        raise Refused(f"{path} cannot be read: {error}. Name a JSON Lines file of problems.") from None
    found = []
    for number, line in enumerate(lines, 1):
        try:
            if line.strip():
                found.append(_problem(msgspec.json.decode(line, type=_Record)))
        except (ValueError, SyntaxError, msgspec.DecodeError) as error:
            raise Refused(f"{path}:{number}: this is not a problem in HumanEval's format: {error}.") from None
    return found


def _problem(record: _Record) -> Problem:
    name, prompt, start = record.entry_point.strip(), record.prompt, ast.parse(record.prompt)
    function = _function(start, name)
    reference = _whole(prompt, function, record.canonical_solution)
    helpers = ast.unparse(ast.Module([each for each in start.body if each is not function], []))
    used = {node.id for node in ast.walk(ast.parse(record.test)) if isinstance(node, ast.Name)}
    if not used & {name, "candidate"} and (tested := _tested(ast.parse(reference), used)):
        # Some of MBPP's records put the docstring on the reference's first helper, and name that.
        tested.body = function.body[:1]
        name, prompt = tested.name, f"{helpers}\n{ast.unparse(tested)}\n".lstrip()
    imports = "import math\n" if "math" in used else ""  # MBPP's tests take it for granted

    def judge(tests: str) -> str:
        return f"{imports}{helpers}\n\n\n{tests.strip()}\n{_ADAPTER.format(name=name)}".lstrip()

    visible = judge(_first_assertion(record.test, name))
    return Problem(str(record.task_id), prompt, name, reference, visible, judge(record.test))


def _tested(reference: ast.Module, used: set[str]) -> ast.FunctionDef | None:
    return next((each for each in reference.body if isinstance(each, ast.FunctionDef) and each.name in used), None)


def _function(module: ast.Module, name: str) -> ast.FunctionDef:
    for each in reversed(module.body):
        if isinstance(each, ast.FunctionDef) and each.name == name:
            return each
    raise ValueError(f"it does not define {name}")


def _whole(prompt: str, function: ast.FunctionDef, body: str) -> str:
    """MBPP's bodies are indented otherwise than the docstrings above them, which must then go."""
    with suppress(SyntaxError):
        ast.parse(prompt + body)
        return prompt + body
    return "".join(prompt.splitlines(keepends=True)[: function.body[0].lineno - 1]) + body


def _first_assertion(tests: str, name: str) -> str:
    """The tests, cut after the first statement that both asserts and has the function called by then."""
    module, names = ast.parse(tests), {"candidate", name}
    check, calls, kept = _function(module, "check"), False, []
    for statement in check.body:
        nodes = list(ast.walk(statement))
        calls |= any(isinstance(node, ast.Name) and node.id in names for node in nodes)
        kept.append(statement)
        if calls and any(isinstance(node, ast.Assert) for node in nodes):
            break
    check.body = kept
    return ast.unparse(module)
