"""The workloads' step, as Replan's tools."""

from benchmarks import workloads
from replan import ToolContext, tool


@tool(quick=True)
async def quick(context: ToolContext, seconds: float = 0) -> None:
    await workloads.work(context.node, seconds)


@tool(effect="none")
async def ordinary(context: ToolContext, seconds: float = 0) -> None:
    await workloads.work(context.node, seconds)


@tool(quick=True)
async def tally() -> dict[str, dict[str, int]]:
    return {"counts": await workloads.tally()}
