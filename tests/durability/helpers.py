from tests.harness import eventually

TOOLS = ["tests.durability.tools"]


def call(name, counter, /, **arguments):
    """The keys of a node or a check that calls a tool on the counter."""
    return {"tool": name, "with": {"port": counter.port} | arguments}


async def status(engine, run, wanted):
    """The summary, once the run has that status."""

    async def reached():
        summary = await engine.client.show(run)
        return summary if summary["status"] == wanted else None

    return await eventually(reached)


async def kinds(engine, run):
    return [event["kind"] for event in await engine.client.events(run)]
