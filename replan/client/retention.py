"""Pruning what is old."""

import re

from replan.client.schedules import Schedules
from replan.client.types.administration import Pruned
from replan.plans.errors import Refused
from replan.plans.spec.fields import MAX_DURATION
from replan.storage import retention
from replan.workspace.listings import references

_STORED_TASK = re.compile(rb'"stored"\s*:\s*"([0-9a-f]{64})"')  # the argument of a schedule's workflow


def _read_page(content: bytes) -> tuple[list[str], list[str]]:
    try:
        return references(content)
    except (ValueError, RecursionError):  # it is damaged, so nothing can be reached through it
        return [], []


class Retention(Schedules):
    async def prune(self, *, older_than: float, dry_run: bool = False) -> Pruned:
        """Delete the runs that ended more than `older_than` seconds ago, and all that only they needed."""
        if not 0 <= older_than <= MAX_DURATION:
            raise Refused(f"Cannot prune what is older than {older_than} seconds. Give from zero to ten years.")
        scheduled = [
            digest.decode()
            async for found in self._described()
            for payload in found.raw_description.schedule.action.start_workflow.input.payloads
            for digest in _STORED_TASK.findall(payload.data)
        ]
        return Pruned(await retention.prune(self.store.database, older_than, scheduled, _read_page, dry_run=dry_run))
