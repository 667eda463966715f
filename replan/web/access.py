"""Who is asking, what they may do, and what they may see."""

import hmac
import sys
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Annotated, cast

from fastapi import Depends, HTTPException, Request
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer
from starlette.datastructures import FormData

from replan.client.client import Client
from replan.client.tokens import ROLES, Logins
from replan.client.types.administration import Role
from replan.common.text import digest

READS = ("GET", "HEAD")

_bearer = HTTPBearer(auto_error=False, scheme_name="token", description="From `replan token add NAME --role ROLE`.")


@dataclass(frozen=True)
class User:
    name: str
    role: Role
    csrf: str = ""  # what a browser's writes must carry; a bearer token needs none

    def can(self, role: Role) -> bool:
        return ROLES.index(self.role) >= ROLES.index(role)

    @property
    def sees_sealed(self) -> bool:
        """Whether this user may read sealed checks. Pass it as `sealed` to each client method that takes that."""
        return self.can("operator")


async def engine(request: Request) -> Client:
    return cast(Client, request.app.state.client)


def logins(request: Request) -> Logins:
    return Logins(request.app.state.client.store.database)


def cookie_name(request: Request) -> str:
    """Browsers share cookies between the ports of a host, and two consoles there must not log each other out."""
    home = request.app.state.client.store.settings.home
    return f"replan-{digest([str(home), request.url.port])[:12]}"


async def form_of(request: Request) -> FormData:
    """One field may be a whole task. The guard has limited the request's size."""
    return await request.form(max_part_size=sys.maxsize)


async def _check_csrf(request: Request, user: User) -> None:
    given = request.headers.get("x-csrf-token") or (await form_of(request)).get("csrf")
    if not isinstance(given, str) or not hmac.compare_digest(given.encode(errors="replace"), user.csrf.encode()):
        raise HTTPException(403, "The form is not from this login, so nothing was changed. Reload the page.")


async def _user(request: Request, bearer: Annotated[HTTPAuthorizationCredentials | None, Depends(_bearer)]) -> User:
    cookie = "" if bearer else request.cookies.get(cookie_name(request), "")
    found = await (logins(request).of_token(bearer.credentials) if bearer else logins(request).of_cookie(cookie))
    if found is None:
        problem = "That token is unknown, or was revoked." if bearer else "Send `Authorization: Bearer TOKEN`."
        raise HTTPException(401, f"{problem} `replan token add` makes a token.", {"WWW-Authenticate": "Bearer"})
    csrf = "" if bearer else hmac.new(cookie.encode(), b"csrf", "sha256").hexdigest()
    user = request.state.user = User(found[0], cast(Role, found[1]), csrf)
    if not bearer and request.method not in READS:
        await _check_csrf(request, user)
    return user


def _at_least(role: Role) -> Callable[[User], Awaitable[User]]:
    async def allowed(user: Annotated[User, Depends(_user)]) -> User:
        if not user.can(role):
            raise HTTPException(403, f'That takes the role "{role}", and {user.name} has the role "{user.role}".')
        return user

    return allowed


Engine = Annotated[Client, Depends(engine)]
Viewer = Annotated[User, Depends(_at_least("viewer"))]
Submitter = Annotated[User, Depends(_at_least("submitter"))]
Operator = Annotated[User, Depends(_at_least("operator"))]


def role_of(endpoint: Callable[..., object]) -> Role:
    """The least role that a route's function asks of its `user`."""
    return ROLES[(Viewer, Submitter, Operator).index(endpoint.__annotations__["user"])]
