"""Real Chromium, for the console's tests and its benchmark."""

import shutil
from contextlib import asynccontextmanager

from playwright.async_api import async_playwright

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
_QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]


@asynccontextmanager
async def chromium():
    assert CHROMIUM, "chromium is missing from PATH"
    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(executable_path=CHROMIUM, args=_QUIET)
        try:
            yield browser
        finally:
            await browser.close()


async def logged_in(browser, url, token, **options):
    """A page in a browser profile of its own."""
    context = await browser.new_context(base_url=url, **options)
    context.set_default_timeout(60_000)
    await context.request.post("/login", form={"token": token}, max_redirects=0)
    return await context.new_page()
