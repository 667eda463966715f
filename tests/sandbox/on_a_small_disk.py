"""The tests that `test_full_disk.py` runs in a namespace of their own, where SMALL_DISK is a disk of 16 MB."""

import os
from pathlib import Path

import pytest

from tests.engine.conftest import engines  # noqa: F401
from tests.harness import escalation, eventually

DISK = Path(os.environ["SMALL_DISK"])
BALLAST = DISK / "ballast"
WRITE = "head -c 6000000 /dev/zero"


@pytest.fixture
async def small(engines):  # noqa: F811
    await engines.start(home=DISK / "home")
    yield engines
    BALLAST.unlink(missing_ok=True)


async def first_trouble(engine, run):
    async def found():
        events = await engine.client.events(run)
        return next((event for event in events if event["kind"] in ("node.fault", "node.failed", "run.accepted")), None)

    return await eventually(found)


async def test_correct_work_waits_for_room_and_spends_nothing(small):
    pinned = {"file": "out", "contains": "x"}
    cases = {
        "action": {"run": f"{WRITE} > /tmp/big; echo x > out", "ensures": pinned},
        "silent": {"run": f"{WRITE} > /tmp/big 2> /dev/null; echo x > out", "ensures": pinned},
        "tidy": {"run": f"trap 'rm /tmp/big' EXIT; {WRITE} > /tmp/big || {{ sleep 0.3; false; }}"},
        "check": {"run": "true", "ensures": {"run": f"{WRITE} > /tmp/big"}},
        "careless": {"run": f"{{ {WRITE} || true; echo x || true; }} > out", "ensures": {"run": "grep -q x out"}},
    }
    for id, node in cases.items():
        BALLAST.write_bytes(bytes(13_000_000))
        run = await small.submit({"nodes": [{"id": id, **node}]})
        trouble = await first_trouble(small, run)
        assert trouble["kind"] == "node.fault", id
        assert str(DISK) in trouble["message"] and "is full" in trouble["message"], id
        BALLAST.unlink()
        summary = await small.client.wait(run)
        assert summary["status"] == "accepted", id
        assert "node.failed" not in [event["kind"] for event in await small.client.events(run)], id
    assert small.model.requests == []


async def test_a_disk_with_no_room_for_more_files_is_full_too(small):
    run = await small.submit({"nodes": [{"id": "many", "run": "touch {1..3000}"}]})
    assert "is full" in (await first_trouble(small, run)).get("message", "")


async def test_a_command_that_says_so_on_a_disk_with_room_has_failed(small):
    summary = await small.run({"nodes": [{"id": "a", "run": "echo x > /dev/full", "repair": False}]})
    assert escalation(summary)["reason"] == "not_repairable"
