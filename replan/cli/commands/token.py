"""Commands for the tokens that open the console and the HTTP API."""

from datetime import datetime
from typing import Annotated

from cyclopts import App, Parameter

from replan.cli.connection import connected
from replan.cli.display.output import report, say
from replan.cli.options import AsJson
from replan.client.types.administration import Role

token = App(name="token")
Name = Annotated[str, Parameter(help="The token's name, which the trail records as who acted.")]


@token.command
async def add(
    name: Name,
    *,
    role: Annotated[Role, Parameter(help="What it may do: viewer by default.")] = "viewer",
    json: AsJson = False,
) -> None:
    """Make a token, and print it."""
    async with connected() as client:
        secret = await client.add_token(name, role)
    report(json, {"name": name, "role": role, "token": secret}, secret)
    say(f'"{name}" has the role {role}. Keep the token now: only its hash is stored.')


@token.command
async def ls(*, json: AsJson = False) -> None:
    """List the tokens."""
    async with connected() as client:
        tokens = await client.tokens()
    width = max((len(each.name) for each in tokens), default=0)
    lines = [
        f"{each.name:<{width}}  {each.role:<9}  made {datetime.fromtimestamp(each.created_at):%Y-%m-%d %H:%M}"
        for each in tokens
    ]
    report(json, tokens, *lines or ["There is no token. `replan token add NAME` makes one."])


@token.command
async def rm(name: Name, *, json: AsJson = False) -> None:
    """Revoke a token, and end its logins."""
    async with connected() as client:
        await client.remove_token(name)
    report(json, {"name": name}, f'"{name}" is revoked, and its logins have ended.')
