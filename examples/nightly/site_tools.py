"""The place where reports are published: the folder `published`, beside this file."""

from pathlib import Path

from replan import ToolContext, tool

SITE = Path(__file__).with_name("published")


@tool
def publish(text: str, context: ToolContext) -> None:
    """A day that has a report already is an error."""
    SITE.mkdir(exist_ok=True)
    with (SITE / f"{context.params['day']}.txt").open("x") as page:
        page.write(text)
