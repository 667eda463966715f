"""A whole engine for one test: its own database and task queue, a real worker, and a scripted model."""

import asyncio
import uuid
from contextlib import asynccontextmanager

import yaml

from replan import Client, Settings
from replan.worker.worker import serve
from tests.scripted import ScriptedModel


def nodes(summary):
    return {node["id"]: node for node in summary["nodes"]}


def states(summary):
    return {node["id"]: node["state"] for node in summary["nodes"]}


def attempts(summary):
    return {node["id"]: node["attempts"] for node in summary["nodes"]}


def escalation(summary):
    """The one that is open."""
    (found,) = [each for each in summary["escalations"] if each["open"]]
    return found


async def eventually(condition, seconds=60):
    """Wait until an async function gives something true, and give that."""
    async with asyncio.timeout(seconds):
        while not (value := await condition()):
            await asyncio.sleep(0.03)
    return value


class Engine:
    def __init__(self, settings, client, model, bwrap, folder):
        self.settings, self.client, self.model, self.folder = settings, client, model, folder
        self.workspace = folder / "workspace"
        self._bwrap, self._workers = bwrap, []

    @classmethod
    @asynccontextmanager
    async def open(cls, database_url, temporal_address, bwrap, folder):
        with ScriptedModel() as model:
            settings = Settings(
                home=folder / "home",
                database_url=database_url,
                temporal_address=temporal_address,
                task_queue=f"test-{uuid.uuid4().hex}",
                model="scripted",
                model_url=model.url,
                drain_seconds=0,
            )
            async with await Client.connect(settings, worker=False) as client:
                engine = cls(settings, client, model, bwrap, folder)
                try:
                    yield engine
                finally:
                    await engine.stop()

    async def start(self, **changes):
        """Start a worker in this process. Only one may run here at a time, as a worker is known by its process."""
        stop, ready = asyncio.Event(), asyncio.Event()
        worker = asyncio.create_task(serve(self.settings.model_copy(update=changes), self._bwrap, stop, ready.set))
        worker.add_done_callback(lambda _: ready.set())
        self._workers.append((stop, worker))
        await ready.wait()
        if worker.done():
            worker.result()

    async def stop(self):
        while self._workers:
            stop, worker = self._workers.pop()
            stop.set()
            await worker

    def task(self, text, files=None):
        """A task file, with a workspace if there are files. The goal may be left out."""
        task = {"goal": "A test"} | (yaml.safe_load(text) if isinstance(text, str) else text)
        if files is not None:
            task["workspace"] = "workspace"
            self.workspace.mkdir(exist_ok=True)
            for name, content in files.items():
                (self.workspace / name).parent.mkdir(parents=True, exist_ok=True)
                (self.workspace / name).write_text(content)
        path = self.folder / "task.yaml"
        path.write_text(yaml.safe_dump(task))
        return path

    async def submit(self, text, files=None, **options):
        return await self.client.submit(self.task(text, files), **options)

    async def run(self, text, files=None, **options):
        return await self.client.run(self.task(text, files), **options)

    async def resolve(self, summary, decision, argument=None):
        """Answer the open escalation, and wait for the run to come to rest again."""
        return await self.client.wait(await self.client.resolve(escalation(summary)["id"], decision, argument))

    async def until(self, run, node, state):
        async def reached():
            return states(await self.client.show(run)).get(node) == state

        await eventually(reached)

    async def files(self, summary, **options):
        folder = self.folder / f"export-{uuid.uuid4().hex}"
        await self.client.export(summary["id"], folder, **options)
        return {str(path.relative_to(folder)): path.read_text() for path in folder.rglob("*") if path.is_file()}

    async def reused(self, summary):
        """The nodes that were verified again without running."""
        return {event["node"] for event in await self.client.events(summary["id"]) if event.get("how") == "reused"}


def repair(command):
    return {"reason": "A scripted repair.", "action": {"run": command}}


def bridge(*nodes, replaces=(), **commands):
    """A scripted bridge. A node is a dict, or a keyword with its id and command."""
    listed = [*nodes, *({"id": id, "run": command} for id, command in commands.items())]
    return {"reason": "A scripted bridge.", "nodes": listed, "replaces": list(replaces)}
