"""The client: the one door that the command line and any program use."""

import asyncio
from collections.abc import Mapping
from contextlib import AsyncExitStack
from typing import Any, Literal, Self

from replan.client.audits import Audits
from replan.client.controls import Controls
from replan.client.details import Details
from replan.client.queries import Queries
from replan.client.replays import Replays
from replan.client.retention import Retention
from replan.client.submissions import Submissions
from replan.client.tasks import TaskSource
from replan.client.tokens import Tokens
from replan.client.types.runs import Summary
from replan.plans.errors import Refused
from replan.runtime.settings import Settings, load_settings
from replan.services.store import Store
from replan.stack import programs
from replan.stack.stack import Stack
from replan.stack.system import require_supported

Worker = bool | Literal["here"]


class Client(Submissions, Queries, Details, Audits, Controls, Retention, Replays, Tokens):
    """A run or an escalation may be named by any unique prefix of its id. Bad input raises `Refused`."""

    def __init__(self, store: Store) -> None:
        super().__init__(store)
        self._closing = AsyncExitStack()
        self._closing.push_async_callback(store.close)

    @classmethod
    async def connect(cls, settings: Settings | None = None, *, worker: Worker = True) -> Self:
        """Connect, starting whatever part of the embedded stack is not running.

        With `worker=False` no worker is started, and a running one is left as it is whatever the settings say.
        With `worker="here"` one runs in this event loop until the client is closed.
        """
        if worker not in (True, False, "here"):
            raise Refused(f'`worker` is {worker!r}. Give True, False or "here".')
        settings = settings or load_settings()
        if worker == "here" or not settings.is_cluster:
            require_supported()
        stack = Stack(settings)
        try:
            settings = await asyncio.to_thread(stack.up, worker is True)
        finally:
            stack.give_up()  # a thread cannot be cancelled, and Python would wait for it after Ctrl-C
        client = cls(await Store.open(settings))
        if worker == "here":
            from replan.worker.guest import working

            try:
                bwrap = await asyncio.to_thread(programs.bwrap, settings)
                await client._closing.enter_async_context(working(client.store, await client.temporal(), bwrap))
            except BaseException:
                await client.close()
                raise
        return client

    async def run(self, task: TaskSource, *, id: str | None = None, params: Mapping[str, Any] | None = None) -> Summary:
        """Submit a task, and give its summary once the run has ended or waits for an operator."""
        return await self._at_rest(await self.submit(task, id=id, params=params))

    async def close(self) -> None:
        """Disconnect. Runs go on without it, as long as there is a worker."""
        await self._closing.aclose()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *error: object) -> None:
        await self.close()
