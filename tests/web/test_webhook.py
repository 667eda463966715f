import asyncio
import hashlib
import hmac
import json
import time
from datetime import timedelta

import pytest
import sqlalchemy as sa
from pydantic import SecretStr

from replan.plans.errors import Refused
from replan.runtime.masking import Mask
from replan.runtime.settings import load_settings
from replan.storage.runs import notices
from replan.storage.schema import notices as table
from replan.worker import webhook
from tests.harness import escalation, eventually

SECRET = "the-secret-of-the-webhook"
STUCK = {"goal": "Tell <!channel> & *all*", "nodes": [{"id": "stuck", "run": "false", "repair": False}]}


class Receiver:
    """Answers with `statuses` in turn, then with 200. None is no answer at all."""

    def __init__(self):
        self.statuses, self.requests = [], []

    async def __call__(self, reader, writer):
        lines = (await reader.readuntil(b"\r\n\r\n")).decode().strip().splitlines()[1:]
        headers = dict(line.split(": ", 1) for line in lines)
        self.requests.append((headers, await reader.readexactly(int(headers["Content-Length"]))))
        if status := self.statuses.pop(0) if self.statuses else 200:
            writer.write(b"HTTP/1.1 %d X\r\nContent-Length: 0\r\nConnection: close\r\n\r\n" % status)
        else:
            await reader.read()
        writer.close()

    async def bodies(self, count):
        async def enough():
            return len(self.requests) >= count

        await eventually(enough)
        return [json.loads(body) for _, body in self.requests]


@pytest.fixture
async def receiver(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr("replan.worker.janitor.OUTBOX_SECONDS", 0.1)
    receiver = Receiver()
    server = await asyncio.start_server(receiver, "127.0.0.1", 0)
    url = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}/hook"
    secrets = {"webhook_url": SecretStr(url), "webhook_secret": SecretStr(SECRET)}
    receiver.settings = {**secrets, "console_url": "https://console.invalid"}
    yield receiver
    server.close()


async def waiting(engine):
    return await engine.client.store.database.rows(sa.select(table))


async def none_waits(engine):
    return not await waiting(engine)


async def test_an_escalation_and_an_end_are_signed_and_tried_until_they_are_taken(engines, receiver):
    receiver.statuses = [500]
    await engines.start(**receiver.settings)
    summary = await engines.run(STUCK, id="r1")
    await receiver.bodies(2)
    await engines.resolve(summary, "skip")
    first, again, ended = await receiver.bodies(3)
    await eventually(lambda: none_waits(engines))

    assert first == again and first["id"] != ended["id"] and len(receiver.requests) == 3
    assert (first["type"], first["url"]) == ("escalation.opened", "https://console.invalid/runs/r1")
    assert (first["escalation"]["id"], first["message"]) == tuple(escalation(summary)[k] for k in ("id", "message"))
    assert (ended["type"], ended["run"], ended["goal"]) == ("run.accepted", "r1", STUCK["goal"])
    for headers, body in receiver.requests:
        signed = headers["Replan-Timestamp"].encode() + b"." + body
        assert headers["Replan-Signature"] == "sha256=" + hmac.new(SECRET.encode(), signed, hashlib.sha256).hexdigest()
        assert summary["created_at"] - 1 <= int(headers["Replan-Timestamp"]) <= time.time()


async def test_a_worker_that_stops_in_a_delivery_leaves_it_to_the_next(engines, receiver):
    receiver.statuses = [None]
    await engines.start(**receiver.settings, webhook_format="slack")
    await engines.run(STUCK, id="r1")
    await receiver.bodies(1)
    database = engines.client.store.database
    assert await notices.claim(database, 8, webhook.LEASE) == []
    await engines.stop()
    await database.rows(table.update().values(due_at=table.c.due_at - webhook.LEASE))
    await engines.start(**receiver.settings, webhook_format="slack")
    first, again = await receiver.bodies(2)
    texts = [(block["text"]["type"], block["text"]["text"]) for block in again["blocks"]]
    assert first == again and again["text"] == "Run r1 needs an operator."
    assert ("plain_text", "Tell &lt;!channel&gt; &amp; *all*") in texts
    assert [text for kind, text in texts if kind == "mrkdwn"] == [
        "<https://console.invalid/runs/r1|Open in the console>"
    ]


async def test_with_no_webhook_a_run_leaves_one_row_and_that_for_minutes(engine):
    assert (await engine.run(STUCK | {"on_escalation": "fail"}))["status"] == "failed"
    store = engine.client.store
    await webhook.forget_unwanted(store)
    assert len(await waiting(engine)) == 1
    await store.database.rows(table.update().values(created_at=table.c.created_at - webhook.UNWANTED))
    await webhook.forget_unwanted(store)
    assert await none_waits(engine)


async def test_a_webhook_that_fails_for_days_is_given_up(engines, receiver):
    receiver.statuses = [500]
    await engines.start()
    await engines.run(STUCK)
    await engines.stop()
    store = engines.client.store
    await store.database.rows(table.update().values(created_at=table.c.created_at - webhook.GIVE_UP))
    store.settings = store.settings.model_copy(update=receiver.settings)
    await webhook.send_due(store)
    assert len(receiver.requests) == 1 and await none_waits(engines)


def test_the_pause_doubles_up_to_a_quarter_of_an_hour():
    assert [webhook.pause_after(n) for n in (1, 2, 5, 9999)] == [timedelta(seconds=s) for s in (1, 2, 16, 900)]


def test_a_webhook_needs_a_secret_and_both_are_masked(monkeypatch):
    url = "https://hooks.invalid/T0/B0/its-key"
    monkeypatch.setenv("REPLAN_WEBHOOK_URL", url)
    with pytest.raises(Refused, match="REPLAN_WEBHOOK_SECRET"):
        load_settings()
    monkeypatch.setenv("REPLAN_WEBHOOK_SECRET", SECRET)
    settings = load_settings()
    assert Mask.of(settings).text(f"{url} {SECRET}") == "*** ***"
    assert "its-key" not in repr(settings) and SECRET not in repr(settings)
