"""Holding all of a run's rows to its trail: first the log of commits, and then the tables that pages read."""

import hashlib
from typing import Any

import msgspec

from replan.audit import tables
from replan.audit.chain import Chain, PartResult
from replan.audit.commit_log import Digests, Log
from replan.audit.differences import Differs
from replan.audit.story import MALFORMED, TrailState, as_jsonb, essence
from replan.common.text import canonical
from replan.plans.spec.actions import ACTIONS_BY_MODEL
from replan.plans.state.attestation import HEADER, RUN, logged
from replan.plans.state.lifecycle import ENDED
from replan.plans.state.records import Header, Json
from replan.storage.database import Database
from replan.storage.runs import raw_rows
from replan.storage.runs.loader import Records

_UNREADABLE = PartResult("bad", "A row of the run is not one that this version of Replan can read.")
_decode = msgspec.json.Decoder(dict).decode


def _check_run(row: Any, chain: Chain, log: Log) -> None:
    story, header = chain.story, _decode(row.data)
    if row.seq > chain.seq:
        raise Differs(f"The run's last event, {row.seq},")
    if (row.seq, row.head, header["created_at"]) != (chain.seq, chain.head, story.created_at):
        raise Differs("The run's head")
    reason = header.get("reason") if story.status in ENDED else story.reason
    if (row.status, header.get("status", "running"), reason) != (story.status, story.status, story.reason):
        raise Differs("The run's status", story.status_at)
    if not (
        tables.is_same_time(row.created_at, story.created_at)
        and tables.is_same_time(row.last_event_at, story.last_event_at)
    ):
        raise Differs("The time of the run's first or last event")
    story.history.check_account(RUN, header)
    text = log.of(HEADER).get(RUN)  # format 1 did not log the header
    if text and logged(msgspec.convert(header, Header)) != msgspec.json.decode(text, type=Header):
        raise Differs("The run's header", log.written_at[HEADER, RUN])


async def _check_task(database: Database, chain: Chain) -> None:
    setup, rows = chain.story.setup, await raw_rows.task_rows(database, chain.id)
    if not rows or (rows[0].goal, as_jsonb(_decode(rows[0].setup))) != (setup["task"]["goal"], as_jsonb(setup)):
        raise Differs("The run's goal, settings or submitted workspace", 1)
    submitted = canonical([msgspec.Raw(rows[0].task), setup.get("params", {})])
    if hashlib.sha256(submitted).hexdigest() != setup["digest"]:
        raise Differs("The task", 1)


def _check_node(id: str, record: Json, definition: Json, story: TrailState) -> None:
    state, verified = record.get("state"), story.verified.get(id)
    if (state == "verified", state == "skipped") != (verified is not None, id in story.skipped):
        raise Differs(f'The state of "{id}"', verified.seq if verified else story.skipped.get(id))
    if verified and essence(record.get("view"), record.get("delta", {})) != verified.essence:
        raise Differs(f'The result of "{id}"', verified.seq)
    planner, generates = definition.get("author", "user"), not ACTIONS_BY_MODEL.isdisjoint(definition["spec"])
    author = record.get("author") or ("model" if generates else planner)
    if (planner == "model") != (id in story.model_written) or (verified and author != verified.author):
        raise Differs(f'The author of "{id}"', verified.seq if verified else None)
    story.history.check_node(id, record)


def _check_nodes(records: Records, story: TrailState) -> None:
    lacking = {*story.verified, *story.skipped}
    for id, record in records["nodes"].items():
        _check_node(id, _decode(record), _decode(records["definitions"][id]), story)
        lacking.discard(id)
    if lacking:
        raise Differs(f'The lack of "{min(lacking)}"')


async def _check_escalations(database: Database, chain: Chain, log: Log) -> None:
    told = dict(chain.story.escalations)
    async for page in raw_rows.escalation_pages(database, chain.id):
        for id, data, is_open in page:
            (seq, facts), record = told.pop(id, (None, {})), _decode(data)
            same = as_jsonb({key: record.get(key) for key in facts}) == as_jsonb(facts)
            if text := log.of("escalations").get(id):
                same = same and as_jsonb(_decode(text)) == as_jsonb(record)
            if not (facts and same and is_open == record.get("open", True) == (facts["outcome"] is None)):
                raise Differs(f"Escalation {id}", seq)
    for id, (seq, _) in told.items():
        raise Differs(f"The lack of escalation {id}", seq)


def _check_revisions(records: Records, story: TrailState) -> None:
    stored = {id: _decode(record) for id, record in records.get("revisions", {}).items()}
    for id, (seq, revision) in story.revisions.items():
        if stored.pop(id, None) != revision:
            raise Differs(f"Revision {id}", seq)
    if stored and not story.setup.get("forked_from"):  # a fork's first revisions are in its source's trail
        raise Differs(f"Revision {min(stored)}")


class RowCheck:
    """Takes a trail's events as they are read, and then compares the rows."""

    def __init__(self) -> None:
        self._digests, self._event_rows = Digests(), tables.EventRows()
        self._is_readable = True

    def note(self, event: Json) -> None:
        try:
            self._digests.take(event)
            self._event_rows.take(event)
        except MALFORMED:
            self._is_readable = False

    async def compare(self, database: Database, chain: Chain) -> PartResult:
        if chain.broken:
            return PartResult("unchecked", "The rows cannot be compared with a broken chain.")
        if not self._is_readable:
            return _UNREADABLE
        try:
            row = await raw_rows.head_row(database, chain.id)
            commits = await raw_rows.commit_rows(database, chain.id)
            log = self._digests.check(commits)
            _check_run(row, chain, log)
            await _check_task(database, chain)
            _check_nodes(log.records, chain.story)
            await _check_escalations(database, chain, log)
            _check_revisions(log.records, chain.story)
            if row.nodes_seq is not None:
                if chain.story.status != "running":
                    raise Differs("The position of the nodes' rows")
                log.take_nodes_back_to(row.nodes_seq, commits)
                self._event_rows.take_attempts_back_to(row.nodes_seq)
            await tables.compare(database, chain.id, log, self._event_rows)
        except Differs as differs:
            return PartResult("bad", str(differs), differs.event)
        except MALFORMED:
            return _UNREADABLE
        return PartResult("ok", "Every commit, and every row of the run's task and plan, is as the trail has it.")
