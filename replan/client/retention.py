"""Pruning what is old."""

from replan.client.schedules import Schedules
from replan.client.types.administration import Pruned
from replan.plans.errors import Refused
from replan.plans.spec.fields import MAX_DURATION
from replan.storage import retention
from replan.workspace.listings import references


def _references(content: bytes) -> tuple[list[str], list[str]]:
    """What a blob refers to: blobs that may refer to more, and files' chunks, which never do."""
    try:
        return references(content)
    except (ValueError, RecursionError):  # no part of a tree, but a log, a reply or a stored task
        return retention.digests_in(content), []


class Retention(Schedules):
    async def prune(self, *, older_than: float, dry_run: bool = False) -> Pruned:
        """Delete the runs that ended more than `older_than` seconds ago, and all that only they needed."""
        if not 0 <= older_than <= MAX_DURATION:
            raise Refused(f"Cannot prune what is older than {older_than} seconds. Give from zero to ten years.")
        scheduled = [
            digest
            async for found in self._described()
            for payload in found.raw_description.schedule.action.start_workflow.input.payloads
            for digest in retention.digests_in(payload.data)
        ]
        return Pruned(await retention.prune(self.store.database, older_than, scheduled, _references, dry_run=dry_run))
