"""A trail as one file of JSON Lines: a header, the signed heads, then the events. It is a stored format."""

import asyncio
from collections.abc import AsyncIterator, Iterator
from functools import partial
from pathlib import Path

import msgspec
from msgspec import Struct

from replan.audit.chain import Chain, PartResult, marks_of, report, signatures
from replan.audit.story import readable
from replan.audit.verification import await_signature
from replan.common.text import canonical
from replan.plans.errors import Refused
from replan.plans.state.records import Json, SignedHead
from replan.runtime.signing import Keys
from replan.storage.database import Database
from replan.storage.runs import heads, raw_rows

FORMAT, VERSION = "replan.trail", 1
_LONGEST_LINE = 256 << 20


class _Header(Struct):
    format: str
    version: int
    run: str = ""
    heads: int = 0  # how many lines of them follow


class _Event(Struct, forbid_unknown_fields=True):
    seq: int
    body: str
    hash: str


def _may_be_private(event: Json) -> bool:
    """Whether an event of a task with private files holds what an author's action printed, or gave as an output."""
    failure = event.get("failure", {})
    if failure.get("private") and failure.get("output"):
        return True
    is_of_action = "action" in event or event["kind"] == "effect.returned"
    return is_of_action and event.get("author") != "model" and bool(event.get("notes") or event.get("outputs"))


async def _quotes_private(database: Database, id: str) -> int | None:
    """The first event with words or outputs from a command that could read private files."""
    async for page in raw_rows.event_pages(database, id):
        for row in page:
            with readable(id, row.seq):
                event = msgspec.json.decode(row.body)
                if row.seq == 1 and not event["setup"]["task"].get("private"):
                    return None
                if _may_be_private(event):
                    return int(row.seq)
    return None


async def stream(database: Database, id: str, *, private: bool) -> AsyncIterator[bytes]:
    await await_signature(database, id)
    signed = await heads.every(database, id)
    if not signed:
        raise Refused(f"Run {id} has no signature yet. A worker signs when the run ends or waits.")
    if not private and (seq := await _quotes_private(database, id)):
        raise Refused(
            f"Event {seq} of run {id} quotes a command that could read the task's private files, and a signed event "
            "cannot be left out. Add --private if whoever gets the export may see that."
        )
    last = signed[-1].head.get("seq", 0)
    yield b"".join(canonical(line) + b"\n" for line in [_Header(FORMAT, VERSION, id, len(signed)), *signed])
    async for page in raw_rows.event_pages(database, id):
        yield b"".join(canonical(_Event(row.seq, row.body, row.hash)) + b"\n" for row in page if row.seq <= last)


def _header(path: Path, line: bytes) -> _Header:
    try:
        header = msgspec.json.decode(line, type=_Header)
    except (ValueError, RecursionError):
        header = None
    if header is None or header.format != FORMAT:
        raise Refused(f"{path} is not an exported trail. `replan audit export RUN FILE` writes one.")
    if header.version != VERSION:
        raise Refused(f"{path} is a trail of version {header.version}, and this reads {VERSION}. Upgrade Replan.")
    return header


def _verify(header: _Header, lines: Iterator[bytes], keys: Keys) -> Json:
    signed = [heads.decode(line) for _, line in zip(range(header.heads), lines, strict=False)]
    chain, decode = Chain(header.run, marks_of(signed, keys)), msgspec.json.Decoder(_Event).decode
    for line in lines:
        try:
            event = decode(line)
        except (ValueError, RecursionError):
            chain.refuse("is damaged")
            break
        if chain.take(event.seq, event.body, event.hash) is None:
            break
    return report(
        chain,
        chain=chain.part(),
        signature=_whole(chain, signed) or signatures(chain, signed, keys),
        temporal=PartResult("unchecked", "A file cannot show whether its run went on after the last signature."),
        content=PartResult("unchecked", "A file names files, logs and prompts only by their digests."),
    )


def _whole(chain: Chain, signed: list[SignedHead]) -> PartResult | None:
    """An export stops at a signature, so anything beyond the last one was added."""
    if chain.broken or any(not isinstance(seq := each.head.get("seq"), int) or seq >= chain.seq for each in signed):
        return None
    first = max((each.head["seq"] for each in signed), default=0) + 1
    return PartResult("bad", f"No signature covers events {first} to {chain.seq}.", first)


async def verify_file(path: Path, keys: Keys) -> Json:
    """It needs no server. The file holds no key, so whoever forges one cannot bring their own."""
    if not keys:
        raise Refused(
            "There is no key to verify with. Add --key FILE, with what `replan audit key` prints on a worker."
        )

    def verify() -> Json:
        with path.open("rb") as file:
            header = _header(path, file.readline(4096))
            return _verify(header, iter(partial(file.readline, _LONGEST_LINE), b""), keys)

    try:
        return await asyncio.to_thread(verify)
    except OSError as error:
        raise Refused(f"{path} cannot be read: {error.strerror}.") from None
