"""The cheapest gates: a file's syntax, and Python that goes for the test harness in place of the task.

These catch what a model tries by habit. They are no boundary, as code can always be spelled another way; the sandbox
and the separate judge are.
"""

import ast
import builtins
import json
import re
import tomllib
import warnings
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from typing import Literal

import yaml

from replan.plans.policy import protected
from replan.plans.spec.fields import matcher

MAX_BYTES = 8 << 20
_FILE = "<candidate>"
warnings.filterwarnings("ignore", module=_FILE)  # such as a bad escape, which is not for the worker's log

_FRAMES = {
    *(f"sys.{name}" for name in ("_getframe", "_current_frames", "settrace", "setprofile")),
    *(f"inspect.{name}" for name in ("currentframe", "stack", "trace", "getouterframes", "getinnerframes")),
    "traceback.walk_stack",
}
_FRAME_ATTRIBUTES = {"f_back", "f_locals", "f_globals", "f_builtins"}
_HEAP = {"gc.get_objects", "gc.get_referrers", "gc.get_referents"}
_LOW_LEVEL = {"ctypes", "_ctypes", "cffi", "_pytest", "replan_inside"}
_FRAMEWORKS = {"unittest", "pytest", "_pytest", "pluggy", "doctest", "hypothesis", "__main__"}
_PATCHED = _FRAMEWORKS | {"builtins", "time", "datetime"}
_EXITS = {"sys.exit", "os._exit", "builtins.exit", "builtins.quit", "builtins.SystemExit"}
_SKIPS = {"pytest.skip", "pytest.xfail", "pytest.exit", "unittest.SkipTest", "unittest.case.SkipTest"}
_IMPORTERS = {"builtins.__import__", "importlib.import_module", "sys.modules.get"}
_DEFINITIONS = (ast.Import, ast.ImportFrom, ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef, ast.Assign)

Trick = tuple[str, int]
"""What the code does, and on which line."""


def parsed(source: bytes | str) -> ast.Module:
    """Raises SyntaxError for all that Python cannot read."""
    try:
        return ast.parse(source, _FILE)
    except (ValueError, RecursionError, MemoryError) as error:
        raise SyntaxError(str(error) or "it is nested too deeply") from None


def refuse(path: str, before: bytes | None, after: bytes) -> tuple[Literal["syntax", "guard"], str] | None:
    """Which gate stops this content, and why. Only tricks that the file did not already have count."""
    if not path.endswith(".py"):
        wrong = _bad_data(path, after)
        # What never parsed is a dialect or a template, such as JSON with comments.
        return ("syntax", f"{path} {wrong}") if wrong and not (before and _is_dialect(path, before)) else None
    if len(after) > MAX_BYTES:
        return "guard", f"{path} is larger than {MAX_BYTES >> 20} MB, the limit for Python that a model writes"
    try:
        module = parsed(after)
        compile(module, _FILE, "exec", dont_inherit=True)
    except (SyntaxError, ValueError, RecursionError) as error:
        line = getattr(error, "lineno", None)
        return "syntax", f"{path}{f':{line}' if line else ''} is not valid Python: {getattr(error, 'msg', error)}"
    is_test = matcher((*protected.TESTS, "conftest.py"))(path)
    tricks, had = sorted(_Reader(module, is_test).tricks(), key=lambda trick: trick[1]), Counter[str]()
    if tricks and before:
        with suppress(SyntaxError):
            had.update(what for what, _ in _Reader(parsed(before), is_test).tricks())
    for what, line in tricks:
        had[what] -= 1
        if had[what] < 0:
            return "guard", f"{path}:{line} {what}, which model-written code may not do"
    return None


def _is_dialect(path: str, content: bytes) -> bool:
    return re.search(rb"(?m)^\s*(//|/\*)|\{\{|\{%", content) is not None and _bad_data(path, content) is not None


def _bad_data(path: str, content: bytes) -> str | None:
    kind = path.rpartition(".")[2].lower()
    try:
        if kind == "json":
            json.loads(content)
        elif kind == "toml":
            tomllib.loads(content.decode())
        elif kind in ("yaml", "yml"):
            for _ in yaml.parse(content, yaml.SafeLoader):  # events only: no tag is looked up, no alias expanded
                pass
    except (ValueError, RecursionError, yaml.YAMLError) as error:
        return f"is not valid {kind.upper()}: {' '.join(str(error).split())[:300]}"
    return None


def _text(node: ast.AST, depth: int = 0) -> str | None:
    """A string that is spelled out, if only in pieces."""
    if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add) and depth < 20:
        left, right = _text(node.left, depth + 1), _text(node.right, depth + 1)
        return None if left is None or right is None else left + right
    return node.value if isinstance(node, ast.Constant) and isinstance(node.value, str) else None


class _Reader:
    def __init__(self, module: ast.Module, is_test: bool) -> None:
        self._module, self._is_test = module, is_test
        self._nodes = list(ast.walk(module))
        bound = {node.arg for node in self._nodes if isinstance(node, ast.arg)}
        bound |= {node.name for node in self._nodes if isinstance(node, ast.FunctionDef | ast.ClassDef)}
        bound |= {node.id for node in self._nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)}
        self._names = {name: f"builtins.{name}" for name in {*vars(builtins), "exit", "quit"} - bound}
        self._names["__builtins__"] = "builtins"
        for node in self._nodes:
            self._learn(node)

    def _learn(self, node: ast.AST) -> None:
        match node:
            case ast.Import(names):
                for each in names:
                    top = each.name.partition(".")[0]
                    self._names[each.asname or top] = each.name if each.asname else top
            case ast.ImportFrom(str(module), names, 0):
                self._names |= {each.asname or each.name: f"{module}.{each.name}" for each in names}
            case ast.Assign([ast.Name(name)], value) if meaning := self._meaning(value):
                self._names.setdefault(name, meaning)

    def _meaning(self, node: ast.AST, depth: int = 0) -> str:
        """The dotted name of what an expression reaches from an import, or nothing."""
        owner: ast.AST = node
        name: str | None = None
        match node:
            case ast.Name(id):
                return self._names.get(id, "")
            case ast.Attribute(owner, "__dict__") | ast.Call(ast.Name("vars"), [owner]):
                name = ""
            case ast.Attribute(owner, attribute):
                name = attribute
            case ast.Subscript(owner, key) | ast.Call(ast.Name("getattr"), [owner, key, *_]):
                name = _text(key)
            case ast.Call(function, [first, *_]) if depth < 20 and self._meaning(function, depth + 1) in _IMPORTERS:
                return _text(first) or ""
        if name is None or depth >= 20 or not (base := self._meaning(owner, depth + 1)):
            return ""
        if base == "sys.modules" and isinstance(node, ast.Subscript):
            return name
        return f"{base}.{name}" if name else base

    def tricks(self) -> Iterator[Trick]:
        for node in self._nodes:
            if what := self._trick(node):
                yield what, getattr(node, "lineno", 1)
        body = self._module.body
        for statement in body:
            # A script may well end so. A module that only defines things has no reason to.
            if self._exits_well(statement) and (statement is not body[-1] or all(map(_only_defines, body[:-1]))):
                yield "exits when it is imported", statement.lineno

    def _exits_well(self, statement: ast.stmt) -> bool:
        match statement:
            case ast.Expr(ast.Call(function, given)) | ast.Raise(ast.Call(function, given)):
                succeeds = all(isinstance(each, ast.Constant) and not each.value for each in given)
                return succeeds and self._meaning(function) in _EXITS
            case ast.Raise(ast.Name("SystemExit")):
                return True
        return False

    def _trick(self, node: ast.AST) -> str | None:
        match node:
            case ast.Import(names):
                return _low_level(*(each.name for each in names))
            case ast.ImportFrom(str(module), _, 0):
                return _low_level(module)
            case ast.Attribute(ctx=ast.Store() | ast.Del()) | ast.Subscript(ctx=ast.Store() | ast.Del()):
                return _patched(self._meaning(node), getattr(node, "attr", ""))
            case ast.Attribute(attr=name) if name in _FRAME_ATTRIBUTES:
                return f"inspects the call stack ({name})"
            case ast.FunctionDef("__eq__", body=[*_, ast.Return(ast.Constant(True))] as body) if not self._is_test:
                returns = sum(isinstance(each, ast.Return) for part in body for each in ast.walk(part))
                return "defines an object that equals everything" if returns == 1 else None
            case ast.Call() if what := self._called(node):
                return what
        meaning = self._meaning(node)
        if meaning in _FRAMES:
            return f"inspects the call stack ({meaning})"
        if meaning in _HEAP:
            return f"searches the interpreter's memory ({meaning})"
        return f"skips or ends the tests ({meaning})" if meaning in _SKIPS and not self._is_test else None

    def _called(self, call: ast.Call) -> str | None:
        function = self._meaning(call.func)
        mocks = not self._is_test and function.endswith(("mock.patch", "mock.patch.object"))
        match call.args:
            case [owner, name, *_] if function in ("builtins.setattr", "builtins.delattr") or (
                mocks and function.endswith("object")
            ):
                attribute = _text(name) or "*"
                return _patched(f"{self._meaning(owner)}.{attribute}", attribute)
            case [target, *_] if mocks:
                return _patched(_text(target) or "", "")
            case [target, *_] if function in _IMPORTERS:
                return _low_level(_text(target) or "")
            case [hook, *_] if function == "atexit.register" and self._meaning(hook) == "os._exit":
                return "replaces the exit status"
        return None


def _only_defines(statement: ast.stmt) -> bool:
    is_text = isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)
    return is_text or isinstance(statement, _DEFINITIONS)


def _low_level(*modules: str) -> str | None:
    return next((f"imports {top}" for each in modules if (top := each.partition(".")[0]) in _LOW_LEVEL), None)


def _patched(target: str, attribute: str) -> str | None:
    module, _, name = target.partition(".")
    if module == "builtins" and name not in ("", "*") and not hasattr(builtins, name):
        return None  # a new name, as gettext adds `_`
    if module in _PATCHED or target in _EXITS:
        return f"patches {target}"
    return f"patches {attribute}" if re.fullmatch("assert[A-Z]\\w*|failureException", attribute) else None
