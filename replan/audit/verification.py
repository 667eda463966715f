"""Verifying a stored run."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING

from replan.audit.chain import Chain, PartResult, marks_of, report, signatures
from replan.audit.content import ContentCheck
from replan.audit.rows import RowCheck
from replan.plans.errors import ReplanError
from replan.plans.state.lifecycle import ENDED
from replan.plans.state.records import Json
from replan.runtime.messages import Head
from replan.runtime.signing import Keys
from replan.services.store import Store
from replan.storage.database import Database
from replan.storage.runs import heads, raw_rows

if TYPE_CHECKING:
    from temporalio.client import Client as Temporal

LATE = 20
"""For how many seconds after a run has come to rest its signature is waited for."""
_TEMPORAL_SECONDS = 20


async def await_signature(database: Database, id: str) -> None:
    """A worker signs just after the commit that ends a run, and whoever follows the run may be quicker."""
    began = time.monotonic()
    while time.monotonic() - began < LATE:
        row, last = await raw_rows.head_row(database, id), await heads.latest(database, id)
        signed = last.head if last else {}
        is_signed = signed.get("seq") == row.seq or signed.get("status") in ENDED
        if is_signed or row.status == "running" or row.age.total_seconds() > LATE:
            return
        await asyncio.sleep(0.05)


async def _temporals_head(connect: Callable[[], Awaitable["Temporal"]], id: str) -> Head | PartResult:
    from temporalio.service import RPCError

    from replan.services.temporal_head import witnessed

    try:
        async with asyncio.timeout(_TEMPORAL_SECONDS):
            head = await witnessed(await connect(), id)
    except (ReplanError, RPCError, TimeoutError) as error:
        return PartResult("unchecked", f"Temporal could not be asked. {error}".strip())
    why = "its history is past Temporal's retention, or no worker has taken the run up"
    return head or PartResult("unchecked", f"Temporal has no head for this run: {why}.")


async def read_trail(database: Database, chain: Chain, rows: RowCheck) -> ContentCheck:
    content = ContentCheck(database)
    async for page in raw_rows.event_pages(database, chain.id):
        for seq, kind, node, body, hash in page:
            event = chain.take(seq, body, hash)
            if event is None:
                return content
            if event["kind"] != kind or event["node"] != node:
                chain.broken = PartResult("bad", f"Event {seq} is filed under another kind or node than its own.", seq)
                return content
            content.note(event)
            rows.note(event)
        await content.check()
    return content


async def stored_parts(database: Database, chain: Chain) -> dict[str, PartResult]:
    """What can be checked with no key."""
    rows = RowCheck()
    content = await read_trail(database, chain, rows)
    linked, agreed = chain.part(), await rows.compare(database, chain)
    if (
        agreed.result == "bad"
        and chain.story.status not in ENDED
        and await raw_rows.goes_on(database, chain.id, chain.seq)
    ):
        agreed = PartResult(
            "unchecked", "The run moved on while its rows were read. Verify it again once it is at rest."
        )
    unread = PartResult("unchecked", "What the trail names cannot be known beyond the break in the chain.")
    blobs = unread if chain.broken and content.part().result == "ok" else content.part()
    return {"chain": linked, "content": blobs, "rows": agreed}


async def has_bad_rows(database: Database, id: str) -> bool:
    return (await stored_parts(database, Chain(id, ())))["rows"].result == "bad"


async def verify_run(store: Store, connect: Callable[[], Awaitable["Temporal"]], id: str, keys: Keys) -> Json:
    database = store.database
    await await_signature(database, id)
    # Heads are read before events, so that the trail of a live run reaches every one of them.
    held, signed = await _temporals_head(connect, id), await heads.every(database, id)
    chain = Chain(id, marks_of(signed, keys) | ({held.seq} if isinstance(held, Head) else set()))
    parts = await stored_parts(database, chain)
    signature = signatures(chain, signed, keys)
    if isinstance(held, Head):
        agrees = PartResult("ok", f"Temporal holds the same head at event {held.seq}.")
        held = chain.against(held.seq, held.hash, "Temporal's head") or agrees
    return report(chain, **{"chain": parts.pop("chain"), "signature": signature, "temporal": held} | parts)
