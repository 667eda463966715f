"""Replays recorded histories on today's workflow. As a program, it takes their files and prints each one's name."""

import asyncio
import sys
from pathlib import Path

from temporalio.client import WorkflowHistory
from temporalio.worker import Replayer, UnsandboxedWorkflowRunner

from replan.workflows.run_task import RunTask


async def replay(name, text):
    replayer = Replayer(workflows=[RunTask], workflow_runner=UnsandboxedWorkflowRunner())
    await replayer.replay_workflow(WorkflowHistory.from_json(name, text))


async def main(paths):
    for path in paths:
        await replay(path.stem, path.read_text())
        print(path.stem)


if __name__ == "__main__":
    asyncio.run(main(map(Path, sys.argv[1:])))
