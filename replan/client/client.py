"""The client: the one door that the command line and any program use."""

import asyncio
from collections.abc import Mapping
from typing import Any, Self

from replan.activities.store import Store
from replan.client.auditing import Auditing
from replan.client.inspecting import Inspecting
from replan.client.looking import Looking
from replan.client.replaying import Replaying
from replan.client.retention import Retention
from replan.client.steering import Steering
from replan.client.submitting import Submitting
from replan.client.tasks import TaskSource
from replan.client.tokens import Tokens
from replan.plans.records import Json
from replan.runtime.settings import Settings, load_settings
from replan.stack.stack import Stack


class Client(Submitting, Looking, Inspecting, Auditing, Steering, Retention, Replaying, Tokens):
    """A run or an escalation may be named by any unique prefix of its id. Bad input raises `Refused`."""

    @classmethod
    async def connect(cls, settings: Settings | None = None, *, worker: bool = True) -> Self:
        """Connect, starting whatever part of the embedded stack is not running.

        With `worker=False` no worker is started, and a running one is left as it is whatever the settings say.
        """
        return cls(await Store.open(await asyncio.to_thread(Stack(settings or load_settings()).up, worker)))

    async def run(self, task: TaskSource, *, id: str | None = None, params: Mapping[str, Any] | None = None) -> Json:
        """Submit a task, and give its summary once the run has ended or waits for an operator."""
        return await self._at_rest(await self.submit(task, id=id, params=params))

    async def close(self) -> None:
        """Runs go on without it."""
        await self.store.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *error: object) -> None:
        await self.close()
