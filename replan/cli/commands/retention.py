"""The command that deletes old runs."""

from typing import Annotated

from cyclopts import Parameter
from rich.filesize import decimal

from replan.cli.connection import connected
from replan.cli.display import words
from replan.cli.display.output import report
from replan.cli.options import AsJson
from replan.plans.errors import Refused
from replan.plans.spec.fields import quoted, seconds_in


def _seconds(age: str) -> float:
    try:
        return 0 if age in ("0", "0s") else seconds_in(age)
    except ValueError:
        raise Refused(f"--older-than {quoted(age)} is not an age. Write, say, 12h or 30d, up to ten years.") from None


async def prune(
    *,
    older_than: Annotated[str, Parameter(help="How long ago a run must have ended, as in 30d.")],
    dry_run: Annotated[bool, Parameter(help="Say what would go, and delete nothing.")] = False,
    json: AsJson = False,
) -> None:
    seconds = _seconds(older_than)
    async with connected() as client:
        gone = await client.prune(older_than=seconds, dry_run=dry_run)
    deleted = {"run": gone.runs, "stored task": gone.stored_tasks, "blob": gone.blobs}
    counts = ", ".join(words.count(number, noun) for noun, number in deleted.items())
    sentences = [f"{'Would delete' if dry_run else 'Deleted'} {counts} ({decimal(gone.bytes)})."]
    if gone.spared_bytes:
        sentences.append(f"Another {decimal(gone.spared_bytes)} was written too lately, and waits for a later prune.")
    report(json, gone, *sentences)
