"""The one way in which the API gives JSON."""

import msgspec
from fastapi import Response

from replan.web.access import User, visible


def answer(user: User, value: object, status: int = 200) -> Response:
    return Response(msgspec.json.encode(visible(user, value)), status, media_type="application/json")
