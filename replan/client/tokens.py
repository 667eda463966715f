"""Who may use the console and the HTTP API."""

import hashlib
import re
import secrets
from datetime import timedelta
from typing import Literal, get_args

from replan.client.base import Base
from replan.client.types.administration import Role, Token
from replan.plans.errors import Refused
from replan.runtime.identity import user_name
from replan.storage import tokens
from replan.storage.database import Database

ROLES: tuple[Role, ...] = get_args(Role)
"""Each may do all that those before it may."""

LINK_LASTS = timedelta(minutes=5)
LOGIN_LASTS = timedelta(hours=12)
_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.@+-]{0,63}")


def _hashed(kind: Literal["token", "link", "login"], secret: str) -> str:
    """Secrets are 256 random bits, so a slow hash would add nothing. `kind` keeps one from passing for another."""
    return hashlib.sha256(f"{kind}:{secret}".encode(errors="backslashreplace")).hexdigest()


class Tokens(Base):
    async def add_token(self, name: str, role: Role = "viewer") -> str:
        """Make a token and give its secret, which cannot be had again."""
        if not _NAME.fullmatch(name):
            raise Refused(f"{name[:80]!r} cannot be a token's name. Use up to 64 letters, digits and _ . @ + -")
        if role not in ROLES:
            raise Refused(f"{role!r} is not a role. Choose from {', '.join(ROLES)}.")
        secret = f"replan_{secrets.token_urlsafe(32)}"
        if not await tokens.add(self.store.database, name, role, _hashed("token", secret)):
            raise Refused(f'A token is named "{name}" already. Choose another name, or `replan token rm {name}`.')
        return secret

    async def tokens(self) -> list[Token]:
        """Every token, by name."""
        return list(map(Token, await tokens.every(self.store.database)))

    async def remove_token(self, name: str) -> None:
        """Revoke a token, and end the logins that were made with it."""
        if not _NAME.fullmatch(name) or not await tokens.remove(self.store.database, name):
            raise Refused(f"No token is named {name[:80]!r}. `replan token ls` lists them.")

    async def login_link(self, console: str) -> str:
        """A link that logs one browser in to the console at this URL, as an operator with this user's name."""
        code = secrets.token_urlsafe(32)
        await tokens.add_link(self.store.database, user_name(), "operator", _hashed("link", code), LINK_LASTS)
        return f"{console}/login/{code}"


class Logins:
    """The console's side: it turns a secret into a name and a role, or None."""

    def __init__(self, database: Database) -> None:
        self._database = database

    async def of_token(self, token: str) -> tuple[str, str] | None:
        return await tokens.holder(self._database, _hashed("token", token))

    async def of_cookie(self, cookie: str) -> tuple[str, str] | None:
        return await tokens.logged_in(self._database, _hashed("login", cookie))

    async def begin(self, kind: Literal["token", "link"], secret: str) -> str | None:
        """The cookie of a new login."""
        cookie, enter = secrets.token_urlsafe(32), tokens.log_in if kind == "token" else tokens.use_link
        await enter(self._database, _hashed(kind, secret), _hashed("login", cookie), LOGIN_LASTS)
        return cookie if await self.of_cookie(cookie) else None

    async def end(self, cookie: str) -> None:
        await tokens.log_out(self._database, _hashed("login", cookie))
