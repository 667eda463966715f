"""Telling the webhook, at least once, of each run that escalates or ends."""

import asyncio
import hmac
import html
import time
from datetime import timedelta
from urllib.parse import quote

import httpx2
import structlog

from replan.common.text import canonical, printable, trim
from replan.plans.state.records import Json
from replan.reports.redaction import Redactor, may_quote_a_question
from replan.runtime.console import console_url
from replan.services.store import Store
from replan.storage.runs import notices
from replan.storage.runs.notices import OPENED, Notice

log = structlog.get_logger()

TIMEOUT_SECONDS = 10
LEASE = timedelta(seconds=3 * TIMEOUT_SECONDS)
GIVE_UP = timedelta(days=3)
UNWANTED = timedelta(minutes=10)
"""For how long a worker with no webhook leaves a notice for one that has it."""
_AT_ONCE = 8
_LONGEST_PAUSE = 900


def pause_after(tries: int) -> timedelta:
    return timedelta(seconds=min(2 ** min(tries - 1, 20), _LONGEST_PAUSE))


def message(notice: Notice, console: str | None) -> Json:
    event, opened = notice.event, notice.event["kind"] == OPENED
    return {
        "id": f"{notice.run}/{notice.seq}/{event['at']}",  # a pruned run's id may be used again
        "type": event["kind"],
        "at": event["at"],
        "run": notice.run,
        "goal": notice.goal,
        "message": event.get("message" if opened else "reason"),
        "escalation": {"id": event["escalation"], "node": event["node"], "reason": event["reason"]} if opened else None,
        "url": console and f"{console}/runs/{quote(notice.run, safe='')}",
    }


def for_slack(told: Json) -> Json:
    """What users and models wrote goes in `plain_text` blocks, where it cannot mention, link or format."""
    happened = "needs an operator" if told["escalation"] else f"ended as {told['type'].removeprefix('run.')}"
    title = f"Run {told['run']} {happened}."
    lines = [title, trim(printable(told["goal"]), 300), trim(printable(told["message"] or ""), 450)]
    blocks: list[Json] = [
        {"type": "section", "text": {"type": "plain_text", "text": html.escape(line, quote=False), "emoji": False}}
        for line in lines
        if line.strip()
    ]
    if told["url"]:
        blocks.append({"type": "section", "text": {"type": "mrkdwn", "text": f"<{told['url']}|Open in the console>"}})
    return {"text": title, "mrkdwn": False, "blocks": blocks, "unfurl_links": False}


def signed(secret: str, body: bytes, now: int) -> dict[str, str]:
    """The time is signed too, so that a receiver can refuse an old request that is sent again."""
    signature = hmac.new(secret.encode(), b"%d.%b" % (now, body), "sha256").hexdigest()
    return {"Replan-Timestamp": str(now), "Replan-Signature": f"sha256={signature}"}


async def _redacted(store: Store, notice: Notice) -> Notice:
    """The notice without the questions of sealed checks, as a webhook's readers need not be operators."""
    if notice.event["kind"] != OPENED or not may_quote_a_question(notice.event):
        return notice
    redactor = await store.journal.read(notice.run, Redactor)
    return notice._replace(event=redactor.event(notice.event))


async def _post(store: Store, http: httpx2.AsyncClient, url: str, notice: Notice) -> str | None:
    """What went wrong, if anything did."""
    settings = store.settings
    told = store.mask.value(message(await _redacted(store, notice), console_url(settings)))
    body = canonical(for_slack(told) if settings.webhook_format == "slack" else told)
    headers = {"Content-Type": "application/json"}
    if settings.webhook_secret:
        headers |= signed(settings.webhook_secret.get_secret_value(), body, int(time.time()))
    try:
        async with asyncio.timeout(TIMEOUT_SECONDS), http.stream("POST", url, content=body, headers=headers) as reply:
            return None if reply.is_success else f"it answered {reply.status_code}"
    except (httpx2.HTTPError, httpx2.InvalidURL, TimeoutError) as error:
        return store.mask.text(repr(error))


async def _send(store: Store, http: httpx2.AsyncClient, url: str, notice: Notice) -> None:
    problem = await _post(store, http, url, notice)
    facts = {"run": notice.run, "kind": notice.event["kind"], "tries": notice.tries, "error": problem}
    if problem and notice.age < GIVE_UP:
        log.warning("the webhook will be tried again", **facts)
        return await notices.put_off(store.database, notice, pause_after(notice.tries))
    if problem:
        log.error("the webhook was never told; check REPLAN_WEBHOOK_URL", **facts)
    return await notices.remove(store.database, notice)


async def send_due(store: Store) -> None:
    """Until none is due."""
    assert store.settings.webhook_url
    url = store.settings.webhook_url.get_secret_value()
    if due := await notices.claim(store.database, _AT_ONCE, LEASE):
        async with await asyncio.to_thread(httpx2.AsyncClient, timeout=None) as http:  # it reads certificates
            while due:
                await asyncio.gather(*(_send(store, http, url, notice) for notice in due))
                due = await notices.claim(store.database, _AT_ONCE, LEASE)


async def forget_unwanted(store: Store) -> None:
    await notices.forget(store.database, untried=UNWANTED, tried=GIVE_UP)
