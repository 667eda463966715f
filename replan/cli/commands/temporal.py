"""The Temporal CLI that the stack has downloaded, which is on nobody's PATH."""

import os
from typing import Annotated

from cyclopts import App, Parameter

from replan.cli.display.output import say
from replan.plans.errors import Refused
from replan.runtime.settings import load_settings
from replan.stack.programs import Programs
from replan.stack.stack import Stack

temporal = App(name="temporal", help_flags=[], version_flags=[])  # those are Temporal's too


@temporal.default
def hand_over(*arguments: Annotated[str, Parameter(allow_leading_hyphen=True)]) -> None:
    settings = load_settings()
    if settings.temporal_address:
        raise Refused(
            "This command is for the embedded Temporal, and REPLAN_TEMPORAL_ADDRESS names another. "
            "Use your own `temporal`, with that server's address and credentials."
        )
    stack = Stack(settings, say)
    address = stack.servers().temporal_address
    if not stack.status()["worker"]:
        say("No worker is running, so no run can move. `replan up` starts one.")
    program = Programs(settings.cache, say).temporal
    # A profile or a key that the user keeps for another server has no part here.
    environment = {name: value for name, value in os.environ.items() if not name.startswith("TEMPORAL_")}
    environment |= {
        "TEMPORAL_ADDRESS": str(address),
        "TEMPORAL_NAMESPACE": settings.temporal_namespace,
        "TEMPORAL_CONFIG_FILE": os.devnull,
    }
    os.execve(program, ["temporal", *arguments], environment)
