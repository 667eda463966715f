"""Looking over the servers and the workers, as they are. None is started, and the schema is not touched."""

import time
from datetime import timedelta

import asyncpg
from temporalio.api.workflowservice.v1 import DescribeNamespaceRequest
from temporalio.client import Client
from temporalio.service import RPCError

from replan.common.text import count
from replan.plans.errors import ReplanError
from replan.plans.execution.lanes import MODELS
from replan.runtime.masking import without_password
from replan.runtime.messages import CONTROL, NODES, task_queue
from replan.runtime.settings import Settings
from replan.runtime.temporal import connect, pollers
from replan.stack.findings import Diagnosis
from replan.stack.stack import Stack

_PATIENCE = timedelta(seconds=10)
_POLL_SECONDS = 90  # an idle worker asks again every minute, and Temporal remembers one that has gone for five


def _stopped(name: str) -> Diagnosis:
    return Diagnosis(name, "note", "Not running.", "`replan up` starts it, as does any command that needs it.")


async def postgres(settings: Settings) -> Diagnosis:
    url = Stack(settings).running_servers().database_url
    if url is None:
        return _stopped("postgres")
    try:
        connection = await asyncpg.connect(url, timeout=_PATIENCE.seconds)
    except (OSError, ValueError, asyncpg.PostgresError, asyncpg.InterfaceError) as error:
        found = f"{without_password(url)} cannot be used: {str(error) or 'it does not answer'}."
        cure = "Check REPLAN_DATABASE_URL." if settings.database_url else "Run `replan down`, then `replan up`."
        return Diagnosis("postgres", "broken", found, cure)
    version = connection.get_server_version().major
    await connection.close()
    return Diagnosis("postgres", "ok", f"PostgreSQL {version} answers at {without_password(url)}")


async def temporal(settings: Settings) -> Diagnosis:
    running = Stack(settings).running_servers()
    if running.temporal_address is None:
        return _stopped("temporal")
    namespace = running.temporal_namespace
    service = (await connect(running)).workflow_service
    try:
        await service.describe_namespace(DescribeNamespaceRequest(namespace=namespace), timeout=_PATIENCE)
    except RPCError as error:
        found = f'The namespace "{namespace}" at {running.temporal_address} cannot be used: {error}'
        cure = "Create it, or check REPLAN_TEMPORAL_NAMESPACE." if settings.temporal_address else "Run `replan up`."
        return Diagnosis("temporal", "broken", found, cure)
    return Diagnosis("temporal", "ok", f'It answers at {running.temporal_address}, in the namespace "{namespace}".')


async def _serving(client: Client, queue: str) -> int:
    try:
        found = await pollers(client, queue, _PATIENCE)
    except RPCError as error:
        raise ReplanError(f'Temporal does not say who serves "{queue}": {error}. Check its permissions.') from None
    return sum(time.time() - poller.last_access_time.seconds < _POLL_SECONDS for poller in found)


async def workers(settings: Settings) -> Diagnosis:
    stack = Stack(settings)
    running = stack.running_servers()
    if running.temporal_address is None or not (stack.is_cluster or stack.status()["worker"]):
        return _stopped("workers")
    client = await connect(running)
    queues = dict.fromkeys([NODES, CONTROL, MODELS, *settings.queues])
    served = {queue: await _serving(client, task_queue(settings.task_queue, queue)) for queue in queues}
    if idle := [queue for queue in queues if not served[queue]]:
        needed = ",".join(dict.fromkeys(NODES if queue == CONTROL else queue for queue in idle))
        cure = f"Run `replan worker` with REPLAN_QUEUES={needed}."
        return Diagnosis("workers", "broken", f"No worker serves these queues: {', '.join(idle)}.", cure)
    each = ", ".join(f"{queue} has {count(number, 'worker')}" for queue, number in served.items())
    return Diagnosis("workers", "ok", f"Every queue is served: {each}.")
