"""The console's pages."""

from fastapi import APIRouter, Request, Response
from fastapi.responses import PlainTextResponse

router = APIRouter()


def error_page(request: Request, status: int, message: str) -> Response:
    return PlainTextResponse(message, status)


def login_page(request: Request, message: str) -> Response:
    return PlainTextResponse(message)
