"""The stored side of Replan, which workers and clients share."""

import asyncio
from dataclasses import dataclass
from typing import Self

from replan.runtime import telemetry
from replan.runtime.masking import Mask
from replan.runtime.settings import Settings
from replan.storage.blobs import Blobs
from replan.storage.database import Database
from replan.storage.runs.journal import Journal
from replan.storage.runs.status_watcher import StatusWatcher
from replan.workspace.trees import Trees


@dataclass
class Store:
    settings: Settings
    mask: Mask
    database: Database
    blobs: Blobs
    trees: Trees
    journal: Journal
    status_watcher: StatusWatcher

    @classmethod
    async def open(cls, settings: Settings, *, patience: float = 5) -> Self:
        assert settings.database_url
        database = await Database.open(settings.database_url, patience=patience)
        blobs = Blobs(database)
        trees = Trees(blobs, settings.home / "content")
        telemetry.start()
        status_watcher = StatusWatcher(database)
        return cls(
            settings, Mask.of(settings), database, blobs, trees, Journal(database, status_watcher.ended), status_watcher
        )

    async def close(self) -> None:
        await self.status_watcher.close()
        await self.journal.close()
        await self.database.close()
        if exporting := telemetry.stop():
            await asyncio.to_thread(exporting.shut_down)
