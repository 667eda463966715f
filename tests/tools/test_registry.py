import subprocess
import sys

import pytest

from replan.plans.core.tool_binding import bind
from replan.plans.errors import Refused
from replan.plans.spec.nodes import Node


@pytest.mark.parametrize(
    ("options", "effect"),
    [
        ("", "irreversible"),
        ("()", "irreversible"),
        ("(queue='gpu')", "irreversible"),
        ("(quick=True)", "none"),
        ("(check=True)", "none"),
        ("(effect='none')", "none"),
        ("(effect='undoable')", "undoable"),
    ],
)
async def test_an_action_is_irreversible_until_it_says_otherwise(load, options, effect):
    toolbox, module = await load(f"@tool{options}\ndef double(n: int): return 2 * n")
    assert toolbox.catalog["double"].effect == effect
    assert module.double(4) == 8


async def test_a_node_is_bound_to_the_schema_undo_and_queue(load):
    toolbox, _ = await load('''
        @tool(name="db.drop")
        def drop(table: str, rows: int = 0): ...
        @tool(undo=drop, queue="db")
        def create(table: "str", context: "ToolContext", rows: int = pydantic.Field(0, ge=0)) -> "OnlyForMypy":
            """Make a table."""
    ''')
    spec = toolbox.catalog["create"]
    assert (list(spec.parameters["properties"]), spec.parameters["required"]) == (["table", "rows"], ["table"])
    assert spec.description == "Make a table."
    node = bind(Node.model_validate({"id": "a", "tool": "create", "with": {"table": "t"}}), toolbox.catalog)
    assert (node.effect, node.undo.tool, node.queue) == ("undoable", "db.drop", "db")
    with pytest.raises(Refused, match="minimum"):
        bind(Node.model_validate({"id": "a", "tool": "create", "with": {"table": "t", "rows": -1}}), toolbox.catalog)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("@tool\ndef f(x): ...", r'main.py:4: the tool "f" has no type for its parameter "x"'),
        ("@tool\ndef f(*x: int): ...", r"takes \*x"),
        ("@tool\ndef f(**x: int): ...", r"takes \*\*x"),
        ("@tool\ndef f(x: int, /): ...", "by position only"),
        ("@tool\ndef f(): yield", "is a generator"),
        ("@tool\ndef f(x: threading.Thread): ...", "no JSON Schema.*Thread"),
        ("@tool\ndef f(x: 'Missing'): ...", "no JSON Schema.*Missing"),
        ("@tool('send')\ndef f(): ...", "options by name"),
        ("@tool(name='a b')\ndef f(): ...", "needs a name"),
        ("@tool(queue='')\ndef f(): ...", "for its queue"),
        ("@tool(effect='safe')\ndef f(): ...", "effect='safe'"),
        ("@tool(quick=True, effect='irreversible')\ndef f(): ...", "cannot be quick"),
        ("@tool(check=True, effect='undoable')\ndef f(): ...", "is a check"),
        ("def u(): ...\n@tool(undo=u)\ndef f(): ...", "undo that is not an action"),
        ("@tool(check=True)\ndef u(): ...\n@tool(undo=u)\ndef f(): ...", "undo that is not an action"),
        ("@tool\ndef u(): ...\n@tool(undo=u, effect='none')\ndef f(): ...", "has an undo, yet"),
        ("@tool\ndef u(): ...\n@tool(undo=u)\ndef f(x: int): ...", 'does not take "x"'),
        ("@tool\ndef u(x: int): ...\n@tool(undo=u)\ndef f(x: int = 1): ...", 'also needs "x"'),
        ("@tool\ndef f(): ...\n@tool\ndef f(): ...", r'Two tools are named "f".*main.py:4.*main.py:6'),
        ("import not_installed", r"import failed at .*main.py:4 with ModuleNotFoundError.*not_installed"),
        ("def f(:", "SyntaxError.*line 4"),
        ("sys.exit(3)", "SystemExit"),
    ],
)
async def test_a_mistake_is_refused_with_its_place_and_cause(load, source, message):
    with pytest.raises(Refused, match=message):
        await load(source)


async def test_only_the_named_modules_offer_tools(write_module, open_toolbox):
    other = write_module("@tool\ndef a(): ...\n@tool(undo=a)\ndef b(): ...\n@tool\ndef hidden(): ...", "other")
    write_module("@tool\ndef inner(): ...", "package/part")
    package = write_module(f"from . import part\nfrom {other} import b", "package/__init__")
    assert set((await open_toolbox(tools=[package, f"{package}.part"])).catalog) == {"a", "b", "inner"}
    assert (await open_toolbox()).catalog == {}


def test_slow_libraries_are_loaded_only_when_needed():
    script = """
import sys, replan.tools.registry
assert not {"pydantic", "asyncio"} & set(sys.modules)
import asyncio, replan.tools.toolbox as t
asyncio.run(t.Toolbox.open(t.Settings()))
assert "mcp" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], check=True)
