"""Commands for the embedded stack."""

from typing import Annotated

from cyclopts import Parameter

from replan.cli.display.output import report, say
from replan.cli.options import AsJson
from replan.runtime.settings import load_settings
from replan.stack import programs
from replan.stack.stack import Stack


def _describe(part: dict[str, object] | None) -> str:
    if part is None:
        return "not running"
    where = part.get("address") or part.get("url") or ""
    return (f"running, pid {part['pid']}  {where}" if part.get("pid") else str(where)).strip()


def status(*, json: AsJson = False) -> None:
    settings = load_settings()
    parts = Stack(settings).status()
    lines = [f"{name:<9} {_describe(part)}" for name, part in parts.items()]
    report(json, parts, *lines, f"{'home':<9} {settings.home}")


def up(*, json: AsJson = False) -> None:
    Stack(load_settings(), say).up(beside_cluster=True)
    status(json=json)


def down(
    *,
    now: Annotated[bool, Parameter(help="Stop running steps at once, even outside effects.")] = False,
    json: AsJson = False,
) -> None:
    Stack(load_settings(), say).down(now=now)
    if json:
        status(json=True)
    else:
        print("The stack is stopped. Unfinished runs go on after `replan up`.")


def worker(*, verifiers: Annotated[bool, Parameter(help="Serve only the learned verifiers.")] = False) -> None:
    if verifiers:
        from replan.cli.commands import verifier

        verifier.serve()
        return
    from replan.worker.process import run_worker

    settings = load_settings()
    run_worker(Stack(settings, say).servers(), programs.bwrap(settings))
