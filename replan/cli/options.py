"""The arguments that several commands share."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from replan.plans.errors import Refused

AsJson = Annotated[bool, Parameter(name="--json", help="Print only JSON on stdout.")]
RunId = Annotated[str, Parameter(help="The run's id, or a unique start of it.")]
NodeId = Annotated[str, Parameter(help="The node's id.")]
TaskFile = Annotated[Path, Parameter(help="The task file, in YAML or JSON.")]
NewId = Annotated[str | None, Parameter(help="The new run's id. The same id again attaches to that run.")]
Detach = Annotated[bool, Parameter(help="Print the run's id and return at once.")]
Why = Annotated[str | None, Parameter(help="Your reason, for the trail.")]
Partial = Annotated[bool, Parameter(help="Give the verified part of a run that is not accepted.")]
Params = Annotated[list[str] | None, Parameter(help="NAME=VALUE for one of the task's parameters. Repeat it for more.")]


def params_of(typed: list[str] | None) -> dict[str, str]:
    params: dict[str, str] = {}
    for pair in typed or ():
        name, sign, value = pair.partition("=")
        if not name or not sign:
            raise Refused(f"--param {pair}: write it as --param NAME=VALUE.")
        if name in params:
            raise Refused(f"--param {name} is given twice. Keep one.")
        params[name] = value
    return params
