"""Telling when two candidates are the same but for their spelling."""

import ast
import builtins
import hashlib
from contextlib import suppress

from replan.checks.guards import parsed

_Function = ast.FunctionDef | ast.AsyncFunctionDef
_READS_NAMES = {"locals", "vars", "eval", "exec", "dir"}


def canonical_form(path: str, text: str) -> str:
    """A digest. Python's leaves out comments, layout, docstrings and local names; any other's, line ends' style."""
    form = text.replace("\r\n", "\n").rstrip("\n")
    if path.endswith(".py"):
        with suppress(SyntaxError, RecursionError, ValueError):
            form = _python(parsed(text))
    return hashlib.sha256(form.encode(errors="backslashreplace")).hexdigest()


def _python(module: ast.Module) -> str:
    for node in ast.walk(module):
        if isinstance(node, ast.Module | ast.ClassDef | _Function):
            docstring = ast.get_docstring(node)
            if docstring is not None and ">>>" not in docstring:  # a doctest is code
                del node.body[0]
    parts = [each for top in module.body for each in (top.body if isinstance(top, ast.ClassDef) else [top])]
    shared = {*vars(builtins), *(name for part in parts for name in _shared(part))}
    shared |= {top.name for top in module.body if isinstance(top, ast.ClassDef)}
    for part in parts:
        if isinstance(part, _Function):
            _rename_locals(part, shared)
    return ast.dump(module)


def _shared(statement: ast.stmt) -> set[str]:
    if isinstance(statement, _Function):
        return {statement.name}
    return _spelled_elsewhere(statement) | {node.id for node in ast.walk(statement) if isinstance(node, ast.Name)}


def _spelled_elsewhere(tree: ast.AST) -> set[str]:
    """Names that are bound other than by assignment. Parameters are among them, as a caller may name those."""
    names: set[str] = set()
    for node in ast.walk(tree):
        if isinstance(node, ast.Global | ast.Nonlocal):
            names.update(node.names)
        for field in ("arg", "name", "asname", "rest") if not isinstance(node, ast.keyword) else ():
            if isinstance(name := getattr(node, field, None), str):
                names.add(name.partition(".")[0])
    return names


def _rename_locals(function: _Function, shared: set[str]) -> None:
    nodes = list(ast.walk(function))
    names = [node for node in nodes if isinstance(node, ast.Name)]
    if any(isinstance(node, ast.ClassDef) for node in nodes) or any(name.id in _READS_NAMES for name in names):
        return
    kept = _spelled_elsewhere(function)
    stored = (name.id for name in names if isinstance(name.ctx, ast.Store))
    local = dict.fromkeys(id for id in stored if id not in kept and id not in shared)
    numbers = {id: str(number) for number, id in enumerate(local)}
    for name in names:
        name.id = numbers.get(name.id, name.id)
