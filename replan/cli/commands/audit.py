"""Commands that read and check a run's trail."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

from cyclopts import App, Parameter

from replan.cli.connection import connected
from replan.cli.display import words
from replan.cli.display.output import Line, report, write, write_json
from replan.cli.options import AsJson, RunId
from replan.client.types.audits import Audit, AuditDecision, AuditDelta, FileHistory, Recheck, Verification
from replan.plans.state.records import Json
from replan.runtime.settings import load_settings

audit = App(name="audit")

_STYLES = {"ok": "green", "passed": "green", "bad": "red", "failed": "red", "unchecked": "yellow", "not_run": "dim"}
_AUTHORS = {"user": "the task's author", "model": "the model", "operator": "an operator"}


def _result(result: str) -> tuple[str, str]:
    return f"{result.replace('_', ' '):<10}", _STYLES[result]


def _decision(decision: AuditDecision) -> str:
    why = f": {words.flat(decision.why)}" if decision.why else ""
    return f"{decision.decision} by {decision.by}{why}"


def _delta(delta: AuditDelta, did: str = "") -> Iterator[Line]:
    where = f"event {delta.seq}, {words.moment(delta.at)}"
    if delta.how == "reused":
        where += ", reused"
    if not delta.stands:
        where += ", no longer stands"
    yield [(delta.node, "bold"), did, (f"  {where}", "dim")]
    if delta.action:
        yield [f"  action    {words.flat(words.action(delta.action))}"]
    yield [f"  author    {_AUTHORS[delta.author]}"]
    if delta.level == "override":
        yield ["  evidence  ", ("none: an operator overrode it, and its checks were not run", "yellow")]
    elif not delta.checks:
        yield ["  evidence  none: it has no check"]
    for check in delta.checks:
        yield [f"  {check.level:<10}{words.flat(check.check)}", (f"  {(check.digest or '')[:12]}", "dim")]
    if delta.decided:
        yield [f"  decision  {_decision(delta.decided)}"]
    before, after = (delta.view or delta.tree).digest[:12], delta.tree.digest[:12]
    yield [(f"  tree      {before} -> {after}", "dim")]


def _shown(shown: Audit) -> Iterator[Line]:
    signed, by = shown.signed, f", submitted by {shown.submitted_by}" if shown.submitted_by else ""
    yield [(f"Run {shown.id}", "bold"), f" is {shown.status}{by}: {words.flat(shown.goal or '')}"]
    for delta in shown.deltas:
        yield from ([], *_delta(delta))
    yield []
    for each in shown.decisions:
        yield [f"Event {each.seq}, {each.node or 'the run'}: {_decision(each)}"]
    how = f"signed up to event {signed.get('seq')}" if signed else "not signed"
    yield [f"{words.count(shown.events, 'event')}, {how}. Check them with: replan audit verify {shown.id}"]


def _answer(as_json: bool, value: Json, lines: Iterator[Line]) -> int:
    if as_json:
        write_json(value)
    else:
        write(lines)
    return 0 if value.get("ok", True) else 1


@audit.command
async def show(run: RunId, /, *, json: AsJson = False) -> int:
    """List each verified delta with its author, action, checks and digests."""
    async with connected() as client:
        shown = await client.audit_show(run)
    return _answer(json, shown, _shown(shown))


def _verified(found: Verification) -> Iterator[Line]:
    for part in found.parts:
        yield [_result(part.result), f"{part.name:<10} {part.detail}"]
    trail = f"The trail of run {found.id} ({found.status})"
    unchecked = ", ".join(part.name for part in found.parts if part.result == "unchecked")
    if found.ok and unchecked:
        yield [(f"{trail} is only partly checked. No fault was found, but not checked: {unchecked}.", "bold yellow")]
    elif found.ok and not found.complete:
        yield [(f"{trail} verifies up to event {found.events}. It does not show how the run ends.", "bold yellow")]
    elif found.ok:
        yield [(f"{trail} verifies.", "bold")]
    else:
        first = f" The first event in doubt is {found.first_bad}." if found.first_bad else ""
        yield [(f"The trail of run {found.id} does not verify.{first}", "bold red")]


@audit.command
async def verify(
    run: Annotated[str, Parameter(help="A run's id, or an exported file.")],
    /,
    *,
    key: Annotated[list[Path] | None, Parameter(help="Trust only the public keys in this PEM file.")] = None,
    json: AsJson = False,
) -> int:
    """Check a trail. A file needs no server. Exits 1 if it is bad."""
    if "/" in run or os.path.isfile(run):
        from replan.audit.exports import verify_file
        from replan.runtime.signing import trusted_keys

        found = Verification(await verify_file(Path(run), trusted_keys(load_settings(), key or ())))
    else:
        async with connected() as client:
            found = await client.audit_verify(run, keys=key or ())
    return _answer(json, found, _verified(found))


@audit.command
async def export(
    run: RunId,
    file: Annotated[Path, Parameter(help="A file that does not exist yet.")],
    /,
    *,
    private: Annotated[bool, Parameter(help="Export even a trail that may quote private files.")] = False,
    json: AsJson = False,
) -> None:
    """Write the signed trail to one file, which verifies offline."""
    async with connected() as client:
        done = await client.audit_export(run, file, private=private)
    check = words.command("audit", "verify", str(file), "--key", "KEY.pem")
    report(json, done, f"Wrote the trail of run {done.id} to {file}. Check it with: {check}")


def _rechecked(found: Recheck) -> Iterator[Line]:
    for problem in found.problems:
        yield [_result("bad"), problem]
    results: list[str] = []
    for node in found.nodes:
        if node.view != "same":
            yield [_result("failed"), f"{node.node}: the deltas before it do not make the view that it ran on."]
        for check in node.checks:
            results.append(check.result)
            yield [_result(check.result), f"{node.node}: {words.flat(check.check)}. {check.detail}"]
    counts = ", ".join(f"{results.count(each)} {each.replace('_', ' ')}" for each in ("passed", "failed", "not_run"))
    done = f"Rebuilt {words.count(len(found.nodes), 'view')}. Checks: {counts}."
    yield [("The trail is bad, so nothing was run." if found.problems else done, "bold")]


@audit.command
async def recheck(run: RunId, /, *, json: AsJson = False) -> int:
    """Rebuild each view from the deltas, and run the effect-free checks again. Exits 1 if one fails."""
    async with connected() as client:
        found = await client.audit_recheck(run)
    return _answer(json, found, _rechecked(found))


@audit.command
def key() -> None:
    """Print the public key that this machine's workers sign with."""
    from replan.runtime.signing import public_pem

    print(public_pem(load_settings()), end="")


def _why(found: FileHistory) -> Iterator[Line]:
    if not found.writers:
        yield [f"No verified node wrote {found.path}. It is as it was submitted."]
    for index, writer in enumerate(found.writers):
        superseded = "" if writer.in_result else " (not as the result has it)"
        if index:
            yield []
        yield from _delta(writer, f" {writer.change} {found.path}{superseded}")


async def why(
    run: RunId, path: Annotated[str, Parameter(help="A path in the workspace.")], /, *, json: AsJson = False
) -> int:
    async with connected() as client:
        found = await client.why(run, path)
    return _answer(json, found, _why(found))
