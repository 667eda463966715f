import pytest

from benchmarks.outside import Counter
from benchmarks.rig import WorkerProcess
from tests.engine.conftest import engine, engines  # noqa: F401


@pytest.fixture
def counter():
    with Counter() as counter:
        yield counter


@pytest.fixture
def spawn(bwrap):
    """A function that starts a worker process for an engine. Whatever is left of them is killed after the test."""
    workers = []

    def start(engine, fault="", **changes):  # noqa: F811
        settings = engine.settings.model_copy(update={"tools": ["tests.durability.tools"]} | changes)
        workers.append(WorkerProcess(settings, bwrap, engine.folder / f"worker-{len(workers)}", fault))
        return workers[-1]

    yield start
    for worker in workers:
        worker.kill()
