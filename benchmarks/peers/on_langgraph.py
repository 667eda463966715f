"""The workloads on LangGraph with its Postgres saver, in each form that could be its fastest.

`durability="sync"` is the mode in which a step's result is stored before the next starts. Compiling is not timed.
"""

import asyncio
import sys
import uuid
from concurrent.futures import ThreadPoolExecutor
from typing import Annotated, TypedDict

import uvloop
from langgraph.checkpoint.postgres import PostgresSaver
from langgraph.checkpoint.postgres.aio import AsyncPostgresSaver
from langgraph.graph import END, START, StateGraph
from langgraph.types import Send
from psycopg.rows import dict_row
from psycopg_pool import AsyncConnectionPool, ConnectionPool

from benchmarks import workloads

_POOL = {"min_size": 10, "open": False, "kwargs": {"autocommit": True, "prepare_threshold": 0, "row_factory": dict_row}}
pool, async_pool = ConnectionPool(sys.argv[1], **_POOL), AsyncConnectionPool(sys.argv[1], **_POOL)


class State(TypedDict):
    last: Annotated[int, lambda _, new: new]


def _node(blocking, position=None, seconds=0):
    """With no position, it is the step after the one that the state names."""

    def blocking_node(state):
        workloads.work_blocking(at := state["last"] + 1 if position is None else position, seconds)
        return {"last": at}

    async def node(state):
        await workloads.work(at := state["last"] + 1 if position is None else position, seconds)
        return {"last": at}

    return blocking_node if blocking else node


def static(steps, blocking, positions=None):
    graph = StateGraph(State)
    for position in positions or range(len(steps)):
        needs = [f"n{need}" for need in steps[position].needs] or [START]
        graph.add_node(f"n{position}", _node(blocking, position, steps[position].seconds))
        graph.add_edge(needs if len(needs) > 1 else needs[0], f"n{position}")
    return graph


def loop(steps, blocking):
    def onward(state):
        return "next" if state["last"] < len(steps) - 1 else END

    async def async_onward(state):
        return onward(state)

    graph = StateGraph(State).add_node("first", _node(blocking, 0)).add_node("next", _node(blocking))
    graph.add_edge(START, "first").add_edge("first", "next")
    return graph.add_conditional_edges("next", onward if blocking else async_onward)


def send(steps, blocking):
    graph = StateGraph(State).add_node("first", _node(blocking, 0)).add_node("leaf", _node(blocking))
    graph.add_node("final", _node(blocking, len(steps) - 1)).add_edge(START, "first").add_edge("leaf", "final")
    return graph.add_conditional_edges("first", lambda _: [Send("leaf", {"last": n}) for n in range(len(steps) - 2)])


def subgraphs(steps, blocking):
    graph = StateGraph(State)
    for start in range(0, len(steps), 10):
        graph.add_node(f"c{start}", static(steps, blocking, range(start, start + 10)).compile())
        graph.add_edge(START, f"c{start}")
    return graph


def _form(shape, blocking):
    def form(steps):
        compiled = shape(steps, blocking).compile()

        async def run():
            # A saver has one lock for all its I/O, so each run gets its own.
            graph = compiled.copy({"checkpointer": PostgresSaver(pool) if blocking else AsyncPostgresSaver(async_pool)})
            config = {"configurable": {"thread_id": uuid.uuid4().hex}, "recursion_limit": 10_000}
            if blocking:
                await asyncio.to_thread(graph.invoke, {"last": 0}, config | {"max_concurrency": 32}, durability="sync")
            else:
                await graph.ainvoke({"last": 0}, config, durability="sync")

        return run

    form.__name__ = f"{shape.__name__}_{'blocking' if blocking else 'async'}"
    return form


async def main():
    asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(100))
    shapes = {"chain": loop, "fan_out": send, "uneven": subgraphs}
    forms = {name: [_form(shapes.get(name, static), way) for way in (False, True)] for name in workloads.WORKLOADS}
    with pool:
        async with async_pool:
            PostgresSaver(pool).setup()
            await workloads.report_forms(forms)


if __name__ == "__main__":
    uvloop.run(main())
