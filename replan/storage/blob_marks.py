"""Finding the blobs that are still needed. The marks are kept in a temporary table, not in memory."""

from collections.abc import Callable, Collection, Iterable, Sequence
from typing import Any, Literal

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import ARRAY, JSONB, JSONPATH, insert
from sqlalchemy.schema import CreateIndex, CreateTable

from replan.plans.state import events as event_types
from replan.plans.state.records import Failure, NodeRecord, Setup
from replan.plans.state.references import EACH, Reference, references_of
from replan.storage.database import Query
from replan.storage.runs import record_rows
from replan.storage.schema import Name, blobs, escalations, events, nodes, stored_tasks, tasks

ReadPage = Callable[[bytes], tuple[list[str], list[str]]]
"""Gives the pages and the chunks that a page of a tree refers to."""

BLOBS_AT_ONCE = 1000
_BYTES_AT_ONCE = 16 << 20
_REMEMBERED = 200_000
_WORKSPACE_OF_STORED_TASK = Reference(("workspace", "tree", 0), is_tree=True)
_LOGS_OF_PROOF = [Reference(("proof", "tried", EACH, *each.path), each.is_tree) for each in references_of(Failure)]

marks = sa.Table(
    "marks",
    sa.MetaData(),
    sa.Column("digest", Name, primary_key=True),
    sa.Column("unread", sa.Boolean),  # NULL for a blob that refers to nothing
    sa.Index("marks_unread", "digest", postgresql_where=sa.text("unread")),
    prefixes=["TEMPORARY"],
)


def among(column: sa.ColumnElement[Any], values: Collection[str]) -> sa.ColumnElement[bool]:
    return column == sa.any_(sa.literal(list(values), ARRAY(sa.Text)))


def _json_path(reference: Reference) -> str:
    steps = (f"[{step}]" if step == EACH or isinstance(step, int) else f'."{step}"' for step in reference.path)
    return "$" + "".join(steps)


def _named_by(records: sa.Select[Any], references: Sequence[Reference]) -> sa.Select[Any, Any]:
    """The digests that some records name, each with whether it is a tree. `records` gives one column of jsonb."""
    record = records.offset(sa.literal_column("0")).subquery().c[0]  # so that each is parsed once, not for each path
    places = sa.values(sa.column("path", sa.Text), sa.column("is_tree", sa.Boolean), literal_binds=True)
    rows = places.data([(_json_path(each), each.is_tree) for each in references]).alias()
    found = sa.func.jsonb_path_query(record, sa.cast(rows.c.path, JSONPATH))
    digest = found.op("#>>")(sa.literal_column("'{}'"))
    return sa.select(digest.label("digest"), rows.c.is_tree).select_from(record.table.join(rows, sa.true()))


def _roots(without_runs: Collection[str], without_tasks: Collection[str]) -> Iterable[sa.Select[Any, Any]]:
    """A query for each place that declares references."""

    def kept(column: sa.Column[Any]) -> sa.Select[Any]:
        return sa.select(sa.cast(column, JSONB)).where(~among(column.table.c.run_id, without_runs))

    places = [(tasks.c.setup, Setup), (nodes.c.record, NodeRecord)]
    for column, record in [*places, *((each.table.c.record, each.record) for each in record_rows.TABLES.values())]:
        if references := references_of(record):
            yield _named_by(kept(column), references)
    yield _named_by(kept(escalations.c.data), _LOGS_OF_PROOF)
    # One pass over the events, with the paths of all kinds: no key is a reference in one kind and text in another.
    of_kind = {kind: references_of(event) for kind, event in event_types.KINDS.items() if references_of(event)}
    paths = list(dict.fromkeys(reference for each in of_kind.values() for reference in each))
    yield _named_by(kept(events.c.body).where(among(events.c.kind, of_kind)), paths)

    is_kept = ~among(stored_tasks.c.digest, without_tasks)
    yield sa.select(stored_tasks.c.digest, sa.false()).where(is_kept)
    content = sa.cast(sa.func.convert_from(blobs.c.content, "UTF8"), JSONB)
    stored = sa.select(content).join_from(stored_tasks, blobs, blobs.c.digest == stored_tasks.c.digest)
    yield _named_by(stored.where(is_kept), [_WORKSPACE_OF_STORED_TASK])


async def mark_roots(query: Query, without_runs: Collection[str], without_tasks: Collection[str]) -> None:
    """In one statement, and so from one snapshot: a reference that moves between tables is seen in one of them."""
    await query(CreateTable(marks))
    for index in marks.indexes:
        await query(CreateIndex(index))
    named = sa.union_all(*_roots(without_runs, without_tasks)).subquery()
    unread = sa.func.nullif(sa.func.bool_or(named.c.is_tree), sa.false())
    rows = sa.select(named.c.digest, unread).where(named.c.digest.is_not(None)).group_by(named.c.digest)
    await query(insert(marks).from_select(list(marks.c), rows))


def _mark(digests: Collection[str], unread: Literal[True] | None) -> sa.Executable:
    """A mark on a blob that does not exist does no harm, and costs less than looking for the blob."""
    each = sa.func.unnest(sa.literal(sorted(digests), ARRAY(sa.Text)))
    put = insert(marks).from_select(list(marks.c), sa.select(each, sa.literal(unread, sa.Boolean)))
    if unread is None:
        return put.on_conflict_do_nothing()
    # The same bytes can be both a file's chunk and a page of a tree.
    return put.on_conflict_do_update(index_elements=["digest"], set_={"unread": True}, where=marks.c.unread.is_(None))


def _within_a_batch(sizes: Sequence[tuple[str, int | None]]) -> list[str]:
    batch, total = [], 0
    for digest, size in sizes:
        batch.append(digest)
        total += size or 0
        if total >= _BYTES_AT_ONCE:
            break
    return batch


def _news(digests: set[str], marked: set[str]) -> set[str]:
    """Versions of a page name much the same blobs. Remembering the latest marks spares Postgres most repeats."""
    if len(marked) > _REMEMBERED:
        marked.clear()
    new = digests - marked
    marked |= new
    return new


async def mark_trees(query: Query, read_page: ReadPage) -> None:
    """Mark all that the marked trees hold."""
    size = sa.select(sa.func.octet_length(blobs.c.content)).where(blobs.c.digest == marks.c.digest).scalar_subquery()
    unread = sa.select(marks.c.digest, size).where(marks.c.unread).order_by(marks.c.digest).limit(BLOBS_AT_ONCE)
    marked_pages, marked_chunks = set[str](), set[str]()
    while batch := _within_a_batch(await query(unread)):
        pages, chunks = set[str](), set[str]()
        for (content,) in await query(sa.select(blobs.c.content).where(among(blobs.c.digest, batch))):
            more, leaves = read_page(content)
            pages.update(more)
            chunks.update(leaves)
        await query(marks.update().where(among(marks.c.digest, batch)).values(unread=False))
        await query(_mark(_news(pages, marked_pages), True))
        await query(_mark(_news(chunks, marked_chunks), None))
