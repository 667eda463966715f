"""The console's pages."""

from fastapi import APIRouter

from replan.web.pages import audit, forms, lists, run
from replan.web.pages.rendering import error_page, login_page

__all__ = ["error_page", "login_page", "router"]

router = APIRouter()
for part in (lists, run, audit, forms):
    router.include_router(part.router)
