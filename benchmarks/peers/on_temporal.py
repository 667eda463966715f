"""The least that a run on Temporal can cost: a workflow that does nothing, started eagerly by its own worker."""

import uuid

from temporalio import workflow
from temporalio.client import Client
from temporalio.worker import UnsandboxedWorkflowRunner, Worker

from benchmarks import workloads


@workflow.defn
class Nothing:
    @workflow.run
    async def run(self):
        pass


async def empty_workflows(address, workload):
    client = await Client.connect(address)

    async def run():
        await client.execute_workflow(Nothing.run, id=uuid.uuid4().hex, task_queue="bare", request_eager_start=True)
        await workloads.work("the workflow")

    async with Worker(client, task_queue="bare", workflows=[Nothing], workflow_runner=UnsandboxedWorkflowRunner()):
        return await workloads.median_seconds(workload._replace(steps=[workloads.Step()]), run)
