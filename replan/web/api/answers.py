"""How the API answers, and how its answers get into the OpenAPI document."""

from typing import Any

import msgspec
from fastapi import Response

from replan.client.types.base import TypedResult, field


class Error(TypedResult):
    """The body of every answer with a 4xx or 503 status."""

    error: str = field("What went wrong, in the words that the command line has for it.")


def answer(value: object, status: int = 200) -> Response:
    """Give JSON. FastAPI leaves a `Response` alone, so a route's `response_model` costs nothing per request."""
    return Response(msgspec.json.encode(value), status, media_type="application/json")


def raw_body(media_type: str) -> dict[int | str, dict[str, Any]]:
    """The `responses` of a route whose answer is not JSON."""
    return {200: {"content": {media_type: {"schema": {"type": "string", "contentMediaType": media_type}}}}}
