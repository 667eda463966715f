"""Tools that act on the outside counter, and that misbehave on request."""

import time

from benchmarks.outside import ask, count, counted, nothing  # noqa: F401
from replan import Fault, ToolContext, tool
from replan.plans.errors import NotSent


@tool
def release(port: int, ticket: int) -> None:
    ask(port, f"add released {ticket}")


@tool(undo=release)
def book(port: int, ticket: int, context: ToolContext) -> int:
    ask(port, f"add key {context.key}")
    return ask(port, f"add booked {ticket}")


@tool
def block(port: int, seconds: float) -> None:
    ask(port, "add blocked")
    time.sleep(seconds)


@tool
def unreachable_at_first(port: int) -> None:
    if ask(port, "add tried") < 3:
        raise NotSent("No connection.")
    ask(port, "add sent")


@tool
def cut_off(port: int, name: str, context: ToolContext) -> None:
    """The first call takes effect, but its answer is lost."""
    ask(port, f"add {name} key {context.key}")
    if ask(port, f"add {name}") == 1:
        raise Fault("The connection broke.")


@tool(check=True)
def flaky(port: int, curable: bool = True, verdict: bool = True) -> bool:
    """Cannot be run the first time that it is asked after the effect."""
    if ask(port, "has sent") and ask(port, "add asked") == 1:
        raise Fault("The service is down.", curable=curable)
    return verdict


@tool(effect="none")
def blurt(context: ToolContext) -> None:
    raise ValueError(f"the token is {context.secrets['TOKEN']}")
