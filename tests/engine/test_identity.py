"""Who the trail says acted."""

import os
from unittest.mock import patch


async def test_a_user_with_no_account_is_named_by_their_id(engine, monkeypatch):
    for name in ("LOGNAME", "USER", "LNAME", "USERNAME"):
        monkeypatch.delenv(name, raising=False)
    with patch("pwd.getpwuid", side_effect=KeyError):
        id = await engine.client.submit({"goal": "Wait", "nodes": [{"id": "a", "wait": {"event": "go"}}]})
        await engine.client.cancel(id)
        assert await engine.client.login_link("")
    events, name = await engine.client.events(id), f"uid-{os.getuid()}"
    assert events[0]["setup"]["submitted_by"] == name
    assert name in [event.get("by") for event in events]
