"""Holding the rows that `show`, `diff` and `apply` read to what the trail says."""

import hashlib
from typing import Any

import msgspec

from replan.audit.chain import Chain, PartResult
from replan.audit.story import MALFORMED, TrailState, as_jsonb, essence
from replan.common.text import canonical
from replan.plans.state.attestation import RUN
from replan.plans.state.lifecycle import ENDED
from replan.plans.state.records import Json
from replan.storage.database import Database
from replan.storage.runs import raw_rows
from replan.storage.runs.loader import Records

_decode = msgspec.json.Decoder(dict).decode


class _Differs(Exception):
    def __init__(self, what: str, event: int | None = None) -> None:
        where = f"event {event}" if event else "the trail"
        self.part = PartResult("bad", f"{what} in the database does not agree with {where}.", event)


def _check_run(row: Any, chain: Chain) -> None:
    story, header = chain.story, _decode(row.data)
    if row.seq > chain.seq:
        raise _Differs(f"The run's last event, {row.seq},")
    if (row.seq, row.head, header["created_at"]) != (chain.seq, chain.head, story.created_at):
        raise _Differs("The run's head")
    reason = header.get("reason") if story.status in ENDED else story.reason
    if (row.status, header.get("status", "running"), reason) != (story.status, story.status, story.reason):
        raise _Differs("The run's status", story.status_at)
    if difference := story.ledgers.account(RUN, header):
        raise _Differs(*difference)


async def _check_task(database: Database, chain: Chain) -> None:
    setup, rows = chain.story.setup, await raw_rows.task_rows(database, chain.id)
    if not rows or (rows[0].goal, as_jsonb(_decode(rows[0].setup))) != (setup["task"]["goal"], as_jsonb(setup)):
        raise _Differs("The run's goal, settings or submitted workspace", 1)
    submitted = canonical([msgspec.Raw(rows[0].task), setup.get("params", {})])
    if hashlib.sha256(submitted).hexdigest() != setup["digest"]:
        raise _Differs("The task", 1)


def _check_node(id: str, record: Json, definition: Json, story: TrailState) -> None:
    state, verified = record.get("state"), story.verified.get(id)
    if (state == "verified", state == "skipped") != (verified is not None, id in story.skipped):
        raise _Differs(f'The state of "{id}"', verified.seq if verified else story.skipped.get(id))
    if verified and essence(record.get("view"), record.get("delta", {})) != verified.essence:
        raise _Differs(f'The result of "{id}"', verified.seq)
    planner, generates = definition.get("author", "user"), "generate" in definition["spec"]
    author = record.get("author") or ("model" if generates else planner)
    if (planner == "model") != (id in story.model_written) or (verified and author != verified.author):
        raise _Differs(f'The author of "{id}"', verified.seq if verified else None)
    if difference := story.ledgers.account(id, record) or story.ledgers.action(id, record):
        raise _Differs(*difference)


def _check_nodes(records: Records, story: TrailState) -> None:
    lacking = {*story.verified, *story.skipped}
    for id, record in records["nodes"].items():
        _check_node(id, _decode(record), _decode(records["definitions"][id]), story)
        lacking.discard(id)
    if lacking:
        raise _Differs(f'The lack of "{min(lacking)}"')


async def _check_escalations(database: Database, chain: Chain) -> None:
    told = dict(chain.story.escalations)
    async for page in raw_rows.escalation_pages(database, chain.id):
        for id, data, is_open in page:
            (seq, facts), record = told.pop(id, (None, {})), _decode(data)
            same = as_jsonb({key: record.get(key) for key in facts}) == as_jsonb(facts)
            if not (facts and same and is_open == record.get("open", True) == (facts["outcome"] is None)):
                raise _Differs(f"Escalation {id}", seq)
    for id, (seq, _) in told.items():
        raise _Differs(f"The lack of escalation {id}", seq)


def _check_revisions(records: Records, story: TrailState) -> None:
    stored = {id: _decode(record) for id, record in records.get("revisions", {}).items()}
    for id, (seq, revision) in story.revisions.items():
        if stored.pop(id, None) != revision:
            raise _Differs(f"Revision {id}", seq)
    if stored and not story.setup.get("forked_from"):  # a fork's first revisions are in its source's trail
        raise _Differs(f"Revision {min(stored)}")


async def compare(database: Database, chain: Chain) -> PartResult:
    if chain.broken:
        return PartResult("unchecked", "The rows cannot be compared with a broken chain.")
    try:
        _check_run(await raw_rows.head_row(database, chain.id), chain)
        await _check_task(database, chain)
        commits = await raw_rows.commit_rows(database, chain.id)
        records = raw_rows.records(commits)
        _check_nodes(records, chain.story)
        await _check_escalations(database, chain)
        _check_revisions(records, chain.story)
        for difference in chain.story.ledgers.commits(commits):
            raise _Differs(*difference)
    except _Differs as differs:
        return differs.part
    except MALFORMED:
        return PartResult("bad", "A row of the run is not one that this version of Replan can read.")
    return PartResult(
        "ok", "The task, plan, status, results, spend, effects and escalations are as the trail has them."
    )
