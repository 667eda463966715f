"""The `replan` command. A command's module is imported only when it is called, so that each pays for itself alone."""

import gc
import io
import os
import sys
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from cyclopts import App

# Heading, then `module:name` in this package of a function, or of a cyclopts App that holds a group of commands.
COMMANDS = {
    "Run": {
        "demo:demo": "Run a packaged example that the model has to mend.",
        "starter:init": "Write a starter task, and a schema for editors.",
        "runs:run": "Submit a task and follow it.",
        "tasks:check": "Validate a task, with no server.",
        "tasks:schema": "Print the task file's JSON Schema.",
        "replays:fork": "Start a new run from an old one, reusing what still holds.",
        "schedules:schedule": "Add, list, run and remove schedules.",
        "evaluation:eval": "Compare search strategies on a suite of tasks.",
        "runs:store": "Keep a task, and print a reference for any Temporal client.",
    },
    "Look": {
        "queries:ls": "List the latest runs.",
        "queries:show": "Show a run's plan, changes, spend and open escalations.",
        "runs:watch": "Follow a run until it ends or needs an operator.",
        "queries:logs": "Print what a node's attempts, checks and model calls wrote.",
    },
    "Take the result": {
        "results:diff": "Print what a run changed, as a patch.",
        "results:apply": "Put a run's changes into your folder, or on a git branch.",
        "results:export": "Write a run's workspace into a new folder.",
        "replays:recipe": "Print the mended plan as a task file that needs no model.",
    },
    "The trail": {
        "audit:audit": "Show, verify, export and recheck a run's trail.",
        "audit:why": "Say which node wrote a file, and on what evidence.",
    },
    "Steer": {
        "console:console": "Open the web console, with a one-time link.",
        "queries:inbox": "List what waits for an operator, with the proof.",
        "controls:resolve": "Answer an escalation.",
        "controls:pause": "Let executing nodes finish, and start no other.",
        "controls:resume": "Let a paused run go on.",
        "controls:cancel": "Stop a run for good.",
        "controls:revoke": "Take back a verified node and all below it, to run again.",
        "controls:send": "Deliver an outside event to a run.",
    },
    "The stack": {
        "stack:up": "Start whatever part of the stack is not running.",
        "stack:down": "Stop the stack. Its data stays.",
        "stack:status": "Say which parts of the stack are running.",
        "doctor:doctor": "Check this machine and the settings, and say what to mend.",
        "stack:worker": "Run a worker in the foreground.",
        "temporal:temporal": "Run the Temporal CLI against the embedded server.",
        "verifier:verifier": "Train a ranker of candidates.",
        "token:token": "Add, list and revoke tokens for the console and the HTTP API.",
        "retention:prune": "Delete old runs, and all that only they needed.",
        "completion:completion": "Print the completion script for bash, zsh or fish.",
    },
}
_ON_ANY_SYSTEM = ("check", "schema", "init")

FAILED, REFUSED, INTERRUPTED, PIPE_CLOSED = 1, 2, 130, 141


def _version() -> str:
    from importlib.metadata import version

    return version("replan")


def application() -> "App":
    from cyclopts import App, Group, Parameter

    app = App(
        name="replan",
        help="Run long plans that mend themselves, under your checks. Start with: replan demo",
        help_format="plaintext",
        version=_version,
        default_parameter=Parameter(negative=(), show_default=False),
        suppress_keyboard_interrupt=False,
    )
    app["--help"].group = app["--version"].group = Group("Options", sort_key=len(COMMANDS))
    for position, (heading, commands) in enumerate(COMMANDS.items()):
        group = Group(heading, sort_key=position)
        for place, (path, text) in enumerate(commands.items()):
            app.command(f"replan.cli.commands.{path}", help=text, group=group, sort_key=place)
    return app


def _command_named(app: "App") -> list[str]:
    """The command's name, if one is given. Left to refuse a wrong one, cyclopts would import them all."""
    from replan.plans.errors import Refused

    named = [word for word in sys.argv[1:] if word not in (*app.help_flags, *app.version_flags)][:1]
    if named and named[0] not in app:
        from difflib import get_close_matches

        hint = "".join(f' Did you mean "{name}"?' for name in get_close_matches(named[0][:100], list(app), 1))
        raise Refused(f'There is no command "{named[0][:100]}".{hint} `replan --help` lists them.')
    return named


def _dispatch() -> int:
    from cyclopts import CycloptsError

    from replan.plans.errors import Refused
    from replan.stack.system import require_supported

    app = application()
    named = _command_named(app)
    if named and named[0] not in _ON_ANY_SYSTEM:
        require_supported()  # before the command's module is imported, which another system may not be able to do
    try:
        app.parse_commands(named)  # which imports it
        gc.freeze()
        gc.enable()
        return app(exit_on_error=False, print_error=False, result_action="return_value") or 0
    except CycloptsError as error:
        raise Refused(f"{error}\nAdd --help to see how it is used.") from None


def _exit_status() -> int:
    from replan.plans.errors import Refused, ReplanError

    try:
        return _dispatch()
    except ReplanError as error:
        from replan.cli.display.output import say

        say(str(error))
        return REFUSED if isinstance(error, Refused) else FAILED
    except KeyboardInterrupt:
        return INTERRUPTED


def main() -> None:
    gc.disable()  # until the command is imported: imports make many objects and little garbage
    gc.set_threshold(50_000)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        status = _exit_status()
        sys.stdout.flush()
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or Python complains as it flushes at exit
        status = PIPE_CLOSED
    gc.freeze()  # or Python looks through every object once more as it exits
    sys.exit(status)


if __name__ == "__main__":
    main()
