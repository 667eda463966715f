"""The tools that one worker has."""

import asyncio
import traceback
from collections.abc import Iterable
from contextlib import AsyncExitStack
from typing import Any, Protocol, Self

from replan.common.text import storable
from replan.plans.errors import Fault, NotSent, Refused
from replan.plans.spec.fields import json_value, quoted
from replan.plans.state.records import Json, ToolSpec
from replan.runtime.settings import Settings
from replan.tools.functions import FunctionTool, load
from replan.tools.outcomes import Failed, Outcome
from replan.tools.registry import ToolContext
from replan.tools.threads import Threads

_LATE_SECONDS = 0.5


class Tool(Protocol):
    spec: ToolSpec
    where: str
    ends_with_call: bool

    async def call(self, arguments: Json, context: ToolContext, deadline: float) -> Any:
        """The toolbox cancels the call at `deadline`, which is by the event loop's clock."""


class Toolbox:
    def __init__(self, tools: Iterable[Tool], resources: AsyncExitStack) -> None:
        self._tools: dict[str, Tool] = {}
        for tool in tools:
            if (other := self._tools.setdefault(tool.spec.name, tool)) is not tool:
                raise Refused(
                    f"Two tools are named {quoted(tool.spec.name)}: one from {other.where}, and one from {tool.where}. "
                    "Rename one, as with @tool(name=...)."
                )
        self.catalog: dict[str, ToolSpec] = {name: tool.spec for name, tool in self._tools.items()}
        self._functions = {tool for tool in self._tools.values() if isinstance(tool, FunctionTool)}
        self._resources = resources.pop_all()

    @classmethod
    async def open(cls, settings: Settings) -> Self:
        """Raises Refused for a mistake in a module or in the MCP file, and Fault for a server that is out of reach."""
        async with AsyncExitStack() as resources:
            threads = Threads()
            resources.callback(threads.close)
            tools: list[Tool] = [*load(settings.tools, threads)]
            if settings.mcp:
                from replan.tools.remote import discover  # the mcp package is slow to load

                tools += await discover(settings.mcp, settings, resources)
            return cls(tools, resources)

    async def close(self) -> None:
        await self._resources.aclose()

    def ends_with_call(self, name: str) -> bool:
        """Whether the tool has surely stopped once `call` has returned or been cancelled.

        A coroutine has. A thread may be inside a system call, and a server may ignore a cancellation.
        """
        return name not in self._tools or self._tools[name].ends_with_call

    def dies_with_worker(self, name: str) -> bool:
        """Whether the tool runs in the worker's own process, and not in a server."""
        return name in self._tools and self._tools[name] in self._functions

    async def call(self, name: str, arguments: Json, context: ToolContext, *, timeout: float) -> Outcome:
        """Call a tool, once. Its failure is an Outcome with an error; the machinery's is a Fault."""
        if (tool := self._tools.get(name)) is None:
            raise NotSent(
                f"This worker does not have the tool {quoted(name)}. "
                "Give every worker on the node's queue the same REPLAN_TOOLS and REPLAN_MCP.",
                curable=False,
            )
        task = asyncio.current_task()
        assert task
        cancels = task.cancelling()
        deadline = task.get_loop().time() + timeout
        timer = asyncio.timeout(None)
        alarm = task.get_loop().call_at(deadline, _expire, timer, deadline)
        # Before Python 3.13, a failed TaskGroup leaves its task marked as cancelled, and a quick tool shares ours.
        mark_is_true = not tool.spec.quick
        try:
            async with timer:
                value = await tool.call(arguments, context, deadline)
            outcome = _result(tool.spec, value)
        except (Fault, GeneratorExit):
            raise
        except Failed as failed:
            outcome = _failure(name, failed.what, failed.log)
        except BaseException as error:  # even SystemExit, which is the tool's affair and not the worker's
            outcome = _failure(name, f"raised {type(error).__name__}", traceback.format_exc())
            if isinstance(error, asyncio.CancelledError):
                mark_is_true = True
        finally:
            alarm.cancel()
        # Ask the task and the timer, not the exception: a tool may swallow a cancellation, or raise its own.
        if mark_is_true and task.cancelling() > cancels:
            raise asyncio.CancelledError
        return _failure(name, f"timed out after {timeout:g} s", outcome.log) if timer.expired() else outcome


def _expire(timer: asyncio.Timeout, deadline: float) -> None:
    """End a call at its deadline. If the worker was too busy to notice, an answer that is waiting is read first."""
    now = asyncio.get_running_loop().time()
    timer.reschedule(now + _LATE_SECONDS if now > deadline + _LATE_SECONDS else now)


def _result(spec: ToolSpec, value: object) -> Outcome:
    if spec.check and not isinstance(value, bool):
        raise Failed("is a check, but returned neither true nor false", f"It returned a {type(value).__name__}.")
    try:
        return Outcome(None if value is None else json_value(value))
    except ValueError as error:
        raise Failed("returned a result that is not JSON", f"The result {error}") from None


def _failure(name: str, what: str, log: str) -> Outcome:
    return Outcome(None, f'the tool "{name}" {what}', storable(log))
