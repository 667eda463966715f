import sys
import textwrap
import uuid

import pytest

from replan.runtime.settings import Settings
from replan.tools.registry import ToolContext
from replan.tools.toolbox import Toolbox

IMPORTS = """\
import asyncio, dataclasses, datetime, functools, pathlib, sys, threading, time, typing, pydantic
from replan.plans.errors import Fault
from replan.tools.registry import ToolContext, tool
"""


@pytest.fixture
def context():
    return ToolContext("r1", "send", "key-1", {"to": ["a"]}, {"n": 1}, {"TOKEN": "hunter2hunter2"}, {"id": 7})


@pytest.fixture
def write_module(tmp_path, monkeypatch):
    """A function that writes an importable module and gives its name."""
    prefix = f"tools_{uuid.uuid4().hex}"

    def write(source, name="main"):
        file = tmp_path / f"{prefix}_{name}.py"
        file.parent.mkdir(exist_ok=True)
        file.write_text(IMPORTS + textwrap.dedent(source))
        monkeypatch.syspath_prepend(tmp_path)
        return f"{prefix}_{name.partition('/')[0]}"

    yield write
    for name in [name for name in sys.modules if name.startswith(prefix)]:
        del sys.modules[name]


@pytest.fixture
async def open_toolbox():
    opened = []

    async def open_(**settings):
        opened.append(await Toolbox.open(Settings(**settings)))
        return opened[-1]

    yield open_
    for toolbox in opened:
        await toolbox.close()


@pytest.fixture
def load(write_module, open_toolbox):
    """A function from source to its toolbox and its module."""

    async def load_(source):
        name = write_module(source)
        return await open_toolbox(tools=[name]), sys.modules[name]

    return load_
