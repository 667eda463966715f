import asyncio
import datetime
import os
import random
import subprocess
import sys
import threading

import pytest

from replan.plans.errors import Fault, NotSent
from replan.tools.outcomes import Outcome

KINDS = pytest.mark.parametrize("start", ["@tool\ndef", "@tool\nasync def", "@tool(quick=True)\nasync def"])
ASYNC = pytest.mark.parametrize("start", ["@tool\nasync def", "@tool(quick=True)\nasync def"])


async def test_arguments_are_converted_and_results_made_plain(load, context):
    toolbox, module = await load("""
        class Order(pydantic.BaseModel):
            day: datetime.date
        @dataclasses.dataclass
        class Receipt:
            order: Order
            pair: tuple
        seen = []
        @tool
        def place(order: Order, model_config: int, _path: pathlib.Path = pathlib.Path("a")):
            seen.append(order.day)
            return Receipt(order, (model_config, _path))
    """)
    outcome = await toolbox.call("place", {"order": {"day": "2026-03-01"}, "model_config": "4"}, context, timeout=5)
    assert outcome == Outcome({"order": {"day": "2026-03-01"}, "pair": [4, "a"]})
    assert module.seen == [datetime.date(2026, 3, 1)]


async def test_any_json_value_comes_back_as_it_went(load, context):
    toolbox, _ = await load("@tool\ndef echo(value: typing.Any): return value")
    rng = random.Random(1)

    def value(depth):
        if depth and rng.random() < 0.6:
            items = [value(depth - 1) for _ in range(rng.randrange(4))]
            return rng.choice([items, {f"k{n}é": item for n, item in enumerate(items)}])
        return rng.choice([None, True, False, 0, 2**70, -rng.random(), 1.0, "", "007", chr(rng.randrange(1, 0xD000))])

    values = [value(4) for _ in range(200)]
    outcomes = await asyncio.gather(*(toolbox.call("echo", {"value": v}, context, timeout=20) for v in values))
    assert repr(outcomes) == repr([Outcome(v) for v in values])


async def test_a_tool_gets_its_own_copy_of_arguments_and_context(load, context):
    toolbox, _ = await load("""
        @tool
        def spoil(items: typing.Any, c: ToolContext | None = None):
            items.append(1)
            c.params["to"].append("b")
            return [c.run, c.node, c.key, c.inputs, c.secrets["TOKEN"], c.outputs, repr(c)]
    """)
    arguments = {"items": []}
    *given, shown = (await toolbox.call("spoil", arguments, context, timeout=5)).value
    assert given == ["r1", "send", "key-1", {"n": 1}, "hunter2hunter2", {"id": 7}]
    assert "hunter2" not in shown
    assert (arguments, context.params) == ({"items": []}, {"to": ["a"]})


@pytest.mark.parametrize("arguments", [{}, {"n": "private"}, {"n": 1.5}, {"n": 1, "c": {"run": "private"}}])
async def test_bad_arguments_never_reach_the_tool(load, context, arguments):
    toolbox, module = await load("calls = []\n@tool\ndef f(n: int, c: ToolContext): calls.append(n)")
    outcome = await toolbox.call("f", arguments, context, timeout=5)
    assert outcome.error == 'the tool "f" was given arguments that it does not take'
    assert "validation error" in outcome.log and "private" not in outcome.log
    assert module.calls == []


@KINDS
@pytest.mark.parametrize(
    "error", ["ValueError", "SystemExit", "KeyboardInterrupt", "TimeoutError", "asyncio.CancelledError"]
)
async def test_an_exception_is_an_error_that_quotes_no_data(load, context, start, error):
    toolbox, _ = await load(f"{start} f(): raise {error}('private' + chr(0))")
    outcome = await toolbox.call("f", {}, context, timeout=5)
    assert outcome.error == f'the tool "f" raised {error.removeprefix("asyncio.")}'
    assert "Traceback" in outcome.log and "private\\x00" in outcome.log


async def test_stop_iteration_does_not_hang_a_blocking_call(load, context):
    toolbox, _ = await load("@tool\ndef f(): next(iter([]))")
    assert (await toolbox.call("f", {}, context, timeout=5)).error == 'the tool "f" raised StopIteration'


@ASYNC
async def test_a_failed_task_group_is_not_taken_for_a_cancellation(load, context, start):
    toolbox, _ = await load(
        f"async def bad(): 1 / 0\n{start} f():\n async with asyncio.TaskGroup() as group: group.create_task(bad())"
    )
    outcome = await asyncio.create_task(toolbox.call("f", {}, context, timeout=5))
    assert outcome.error == 'the tool "f" raised ExceptionGroup'


@pytest.mark.parametrize(
    "result", ["object()", "[float('nan')]", "Score(x=float('inf'))", "'a\\0'", "'\\ud800'", "b'\\xff'", "loop"]
)
async def test_a_result_that_is_not_json_is_an_error(load, context, result):
    toolbox, _ = await load(f"""
        class Score(pydantic.BaseModel):
            x: float
        loop = []
        loop.append(loop)
        @tool
        def f(): return {result}
    """)
    outcome = await toolbox.call("f", {}, context, timeout=5)
    assert (outcome.value, outcome.error) == (None, 'the tool "f" returned a result that is not JSON')


async def test_a_check_must_return_a_bool(load, context):
    toolbox, _ = await load("@tool(check=True)\ndef f(x: typing.Any): return x")
    for value in (True, False):
        assert await toolbox.call("f", {"x": value}, context, timeout=5) == Outcome(value)
    for value in ("false", 1, None):
        assert "neither true nor false" in (await toolbox.call("f", {"x": value}, context, timeout=5)).error


@KINDS
async def test_faults_are_raised(load, context, start):
    toolbox, _ = await load(f"{start} f(): raise Fault('busy', retry_after=3)")
    with pytest.raises(Fault, match="busy") as raised:
        await toolbox.call("f", {}, context, timeout=5)
    assert raised.value.retry_after == 3
    with pytest.raises(NotSent, match='does not have the tool "g"') as raised:
        await toolbox.call("g", {}, context, timeout=5)
    assert not raised.value.curable


async def test_an_async_function_under_a_plain_decorator_is_awaited(load, context):
    toolbox, _ = await load("async def f(n: int): return n\ntool(functools.wraps(f)(lambda **given: f(**given)))")
    assert await toolbox.call("f", {"n": 3}, context, timeout=5) == Outcome(3)


@ASYNC
@pytest.mark.parametrize("then", ["raise", "return 1"])
async def test_an_async_tool_has_ended_when_it_times_out(load, context, start, then):
    toolbox, module = await load(
        f"ended = []\n{start} f():\n try: await asyncio.sleep(60)\n"
        f" except BaseException:\n  await asyncio.sleep(0.01); ended.append(1); {then}"
    )
    outcome = await toolbox.call("f", {}, context, timeout=0.05)
    assert (outcome.value, outcome.error) == (None, 'the tool "f" timed out after 0.05 s')
    assert module.ended and toolbox.ends_with_call("f")


@pytest.mark.parametrize(("options", "then"), [("", "raise"), ("", "return 1"), ("(quick=True)", "raise")])
async def test_cancelling_an_async_tool_cancels_the_call(load, context, options, then):
    toolbox, module = await load(
        f"began = asyncio.Event()\n@tool{options}\nasync def f():\n"
        f" try: began.set(); await asyncio.sleep(60)\n except BaseException: {then}"
    )
    call = asyncio.create_task(toolbox.call("f", {}, context, timeout=60))
    await module.began.wait()
    call.cancel()
    await asyncio.wait([call], timeout=5)
    assert call.cancelled()


async def test_many_blocked_tools_starve_neither_the_loop_nor_other_tools(load, context):
    toolbox, module = await load("""
        gate = threading.Event()
        @tool
        def wait(): return gate.wait(30)
        @tool
        def other(): return 1
    """)
    calls = [asyncio.create_task(toolbox.call("wait", {}, context, timeout=30)) for _ in range(100)]
    await asyncio.sleep(0.01)
    assert await toolbox.call("other", {}, context, timeout=5) == Outcome(1)
    assert not any(call.done() for call in calls)
    module.gate.set()
    assert await asyncio.gather(*calls) == [Outcome(True)] * 100


async def test_a_cancelled_blocking_tool_goes_no_further(load, context):
    toolbox, module = await load("""
        began, gate, ended, acted = threading.Event(), threading.Event(), threading.Event(), []
        @tool
        def f():
            try:
                began.set()
                gate.wait(30)
                acted.append(1)
            finally:
                ended.set()
    """)
    call = asyncio.create_task(toolbox.call("f", {}, context, timeout=30))
    await asyncio.to_thread(module.began.wait, 5)
    await asyncio.sleep(0.05)
    call.cancel()
    await asyncio.wait([call], timeout=5)
    assert call.cancelled() and not toolbox.ends_with_call("f")
    module.gate.set()
    assert module.ended.wait(5) and module.acted == []


async def test_a_time_out_never_reaches_another_call(load, context):
    toolbox, _ = await load("@tool\ndef nap(seconds: float): time.sleep(seconds); return seconds")
    rng = random.Random(2)
    for _ in range(200):
        seconds = rng.uniform(0, 0.002)
        raced = await toolbox.call("nap", {"seconds": seconds}, context, timeout=0.001)
        assert raced.value == seconds or "timed out" in raced.error
        assert await toolbox.call("nap", {"seconds": 0}, context, timeout=5) == Outcome(0)


async def test_threads_are_reused_and_end_on_close(load, context):
    toolbox, _ = await load("@tool(quick=True)\ndef f(): return threading.get_ident()")
    (ident,) = {(await toolbox.call("f", {}, context, timeout=5)).value for _ in range(20)}
    (thread,) = [thread for thread in threading.enumerate() if thread.ident == ident]
    await toolbox.close()
    thread.join(5)
    assert not thread.is_alive()


def test_a_hung_tool_does_not_keep_the_process_alive(write_module, tmp_path):
    name = write_module("@tool\ndef hang(): time.sleep(600)")
    script = f"""
import asyncio
from replan.tools.toolbox import Settings, Toolbox, ToolContext
async def main():
    toolbox = await Toolbox.open(Settings(tools=["{name}"]))
    print((await toolbox.call("hang", {{}}, ToolContext("r", "n", "k"), timeout=0.1)).error)
    await toolbox.close()
asyncio.run(main())
"""
    env = {**os.environ, "PYTHONPATH": str(tmp_path)}
    done = subprocess.run([sys.executable, "-c", script], env=env, capture_output=True, text=True, timeout=30)
    assert (done.returncode, done.stdout, done.stderr) == (0, 'the tool "hang" timed out after 0.1 s\n', "")
