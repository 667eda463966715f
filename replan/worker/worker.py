"""A worker: its equipment, one Temporal worker for each queue that it serves, and a graceful end."""

import asyncio
import os
import socket
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager, closing
from datetime import timedelta
from importlib.metadata import version
from pathlib import Path
from typing import Any

import structlog
from temporalio.client import Client
from temporalio.worker import UnsandboxedWorkflowRunner, Worker

from replan.activities.activities import BEAT, Activities
from replan.activities.step import WorkerResources
from replan.checks.checker import Checker
from replan.checks.runner import Runner
from replan.models.gateway import Gateway
from replan.plans.execution.lanes import MODELS
from replan.runtime.companion import Companion
from replan.runtime.identity import this_process
from replan.runtime.messages import CONTROL, NODES, task_queue
from replan.runtime.settings import Settings
from replan.runtime.temporal import connect
from replan.sandbox.host import system_programs
from replan.sandbox.sandbox import Sandbox
from replan.services import strategies
from replan.services.store import Store
from replan.storage.offers import RENEW_SECONDS, Offer
from replan.storage.workers import alive_statement
from replan.tools.toolbox import Toolbox
from replan.worker.janitor import keep_house
from replan.workflows.run_task import OneArgument, RunTask
from replan.workflows.search_errands import BuyReply, ScoreCandidates

log = structlog.get_logger()

PATIENCE = 24 * 3600  # a result in hand is worth keeping through a long outage


def _slots(settings: Settings, queue: str) -> int:
    defaults = {NODES: max(8, 2 * (os.cpu_count() or 1)), CONTROL: 100}
    if queue == MODELS and settings.has_local_model:
        defaults[MODELS] = 1  # it answers one call at a time
    return settings.slots.get(queue, defaults.get(queue, 4))


def _temporal_worker(settings: Settings, temporal: Client, activities: Activities, queue: str) -> Worker:
    served: list[Callable[..., Any]] = [activities.lane]
    if queue == NODES:
        served.append(activities.begin)
    if queue == MODELS:
        served.append(activities.call)
    if queue == CONTROL:
        served = [activities.open, activities.sync, activities.abandon]
    return Worker(
        temporal,
        task_queue=task_queue(settings.task_queue, queue),
        build_id=f"replan-{version('replan')}",  # the default reads every imported module
        activities=served,
        workflows=[RunTask, BuyReply, ScoreCandidates] if queue == NODES else [],
        # The workflow imports only its messages, and recorded histories are replayed in the tests.
        workflow_runner=UnsandboxedWorkflowRunner(),
        interceptors=[OneArgument()],
        max_concurrent_activities=_slots(settings, queue),
        max_task_queue_activities_per_second=settings.rates.get(queue),
        disable_eager_activity_execution=queue in settings.rates,  # an eager activity is not counted against the rate
        max_heartbeat_throttle_interval=timedelta(seconds=BEAT),
        sticky_queue_schedule_to_start_timeout=timedelta(seconds=1),
        graceful_shutdown_timeout=timedelta(seconds=settings.drain_seconds),
    )


@asynccontextmanager
async def _resources(store: Store, bwrap: Path, temporal: Client) -> AsyncIterator[WorkerResources]:
    settings = store.settings
    async with AsyncExitStack() as stack:
        paths = settings.sandbox_paths
        sandbox = Sandbox(
            store.trees, bwrap=bwrap, scratch=settings.home / "scratch", paths=paths, hide=settings.hidden
        )
        await sandbox.self_test()
        stack.push_async_callback(sandbox.close)
        toolbox = await Toolbox.open(settings)
        stack.push_async_callback(toolbox.close)
        kinds = strategies.of_modules(settings.tools)
        gateway = Gateway(settings)
        stack.push_async_callback(gateway.close)
        runner = Runner(sandbox, toolbox, store.blobs, store.mask, settings.secrets)
        yield WorkerResources(
            store, runner, Checker(runner, store.trees), gateway, system_programs(paths), temporal, kinds
        )


def _offer(resources: WorkerResources) -> Offer:
    """The worker's tools and strategies. The next one on this host with the same home and queues takes its place."""
    settings = resources.store.settings
    place = f"{socket.gethostname()}:{settings.home.resolve()}:{settings.task_queue}:{sorted(settings.queues)}"
    return Offer(this_process(), place, resources.runner.toolbox.catalog, strategies.published(resources.strategies))


async def _keep_offering(store: Store, offer: Offer) -> None:
    while True:
        await asyncio.sleep(RENEW_SECONDS)
        try:
            await offer.publish(store.database, renewal=True)
        except Exception as error:
            log.warning("this worker could not renew its tools", error=str(error))


async def serve(
    settings: Settings,
    bwrap: Path,
    stop: asyncio.Event,
    on_ready: Callable[[], object] = lambda: None,
    *,
    hurry: asyncio.Event | None = None,
) -> None:
    """Work until `stop` is set, then drain. Setting `hurry` cuts the drain short, even for an outside effect."""
    temporal, store = await connect(settings), await Store.open(settings, patience=PATIENCE)
    try:
        await serve_with(store, temporal, bwrap, stop, hurry or asyncio.Event(), on_ready)
    finally:
        await store.close()


async def serve_with(
    store: Store,
    temporal: Client,
    bwrap: Path,
    stop: asyncio.Event,
    hurry: asyncio.Event,
    on_ready: Callable[[], object],
) -> None:
    """`serve`, on connections that a client in this process may share."""
    settings = store.settings
    assert settings.database_url
    async with AsyncExitStack() as stack:
        resources = await stack.enter_async_context(_resources(store, bwrap, temporal))
        companion = stack.enter_context(closing(Companion(settings.database_url, alive_statement(), this_process())))
        offer = _offer(resources)
        await offer.publish(store.database)
        queues = dict.fromkeys([*settings.queues, *([CONTROL] if NODES in settings.queues else [])])
        slots = {task_queue(settings.task_queue, queue): _slots(settings, queue) for queue in queues}
        activities = Activities(resources, temporal, slots, companion)
        workers = [_temporal_worker(settings, temporal, activities, queue) for queue in queues]
        async with asyncio.TaskGroup() as group:
            for worker in workers:
                group.create_task(worker.run())
            watch = group.create_task(activities.keep_watch())
            house = group.create_task(keep_house(resources.store, temporal, activities.delivery))
            offering = group.create_task(_keep_offering(store, offer))
            log.info("worker is ready", queues=list(queues), model=settings.model)
            on_ready()
            await stop.wait()
            log.info("worker is draining")
            house.cancel()
            offering.cancel()
            draining = activities.drain(settings.drain_seconds, hurry)
            await asyncio.gather(draining, *(worker.shutdown() for worker in workers))
            await activities.drain(0, hurry)  # whatever was started by a poll that was already on its way
            watch.cancel()
