"""The command that prints a shell's completion script."""

from typing import Annotated, Literal

from cyclopts import Parameter

from replan.cli.main import application


def completion(shell: Annotated[Literal["bash", "zsh", "fish"], Parameter(help="The shell to write for.")], /) -> None:
    print(application().generate_completion(shell=shell))
