"""Templates to responses.

A live page asks for itself again and again, naming the version that it shows. It is answered with nothing until that
changes, and then with the whole page, which the browser merges into the one on screen.
"""

import json
import re
from datetime import UTC, datetime
from http import HTTPStatus
from typing import Any
from urllib.parse import urlencode

import jinja2
from fastapi import Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse
from markupsafe import Markup

from replan.client.client import Client
from replan.common import text as texts
from replan.common.text import digest, printable, trim
from replan.plans.state.lifecycle import ENDED
from replan.reports import wording
from replan.web.pages import phrases, shapes

_CODE = re.compile("`([^`\n]+)`")


def _as_text(value: object) -> object:
    """Escaping stops markup. This spells out the characters that would hide or reorder text."""
    return printable(value) if isinstance(value, str) and not isinstance(value, Markup) else value


def prose(text: str) -> Markup:
    """A message, with a capital, and with what stands in backticks set as code."""
    parts = _CODE.split(printable(text[:1].upper() + text[1:] if text.startswith(("it ", "its ", "the ")) else text))
    return Markup().join(Markup("<code>%s</code>") % part if place % 2 else part for place, part in enumerate(parts))


def link(path: str, **query: object) -> str:
    given = urlencode({name: value for name, value in query.items() if value})
    return f"{path}?{given}" if given else path


_templates = jinja2.Environment(
    loader=jinja2.PackageLoader("replan.web"),
    autoescape=True,
    finalize=_as_text,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_templates.globals.update(words=wording, texts=texts, phrases=phrases, shapes=shapes, link=link, ENDED=ENDED)
_templates.filters.update(
    prose=prose,
    trimmed=trim,
    digest=digest,
    compact=json.dumps,
    pretty=lambda value: json.dumps(value, indent=2, ensure_ascii=False),
    iso=lambda at: datetime.fromtimestamp(at, UTC).isoformat(timespec="seconds"),
)


def render(request: Request, template: str, /, **context: Any) -> Response:
    user = getattr(request.state, "user", None)
    return HTMLResponse(_templates.get_template(template).render(context, user=user, path=request.url.path))


def is_partial(request: Request) -> bool:
    return "hx-request" in request.headers


async def frame(request: Request, client: Client, *state: object) -> dict[str, Any] | None:
    """What every live page needs, or None if the browser has this version. `state` is all that the page depends on."""
    waiting = await client.inbox_size()
    version = digest([waiting, request.url.query, state])[:16]
    return None if request.headers.get("x-version") == version else {"waiting": waiting, "version": version}


def unchanged() -> Response:
    return Response(status_code=HTTPStatus.NO_CONTENT)


def go_to(request: Request, url: str) -> Response:
    return Response(headers={"HX-Redirect": url}) if is_partial(request) else RedirectResponse(url, 303)


def done(request: Request, run: str, message: str) -> Response:
    if not is_partial(request):
        return go_to(request, f"/runs/{run}")
    response = render(request, "parts/toast.html", message=message, run=run)
    response.headers.update({"HX-Retarget": "#toasts", "HX-Reswap": "innerHTML"})
    return response


def error_page(request: Request, status: int, message: str) -> Response:
    title = "You were second" if status == HTTPStatus.CONFLICT else HTTPStatus(status).phrase
    template = "parts/problem.html" if is_partial(request) else "error.html"
    response = render(request, template, status=status, title=title, message=message)
    response.status_code = status
    return response
