"""The docs' examples, typed into a shell as a reader would. Only the model is scripted."""

import hashlib
import hmac
import json
import os
import re
import subprocess
import sys
import time
from pathlib import Path

import pytest

from tests.harness import repair
from tests.manual import FENCE, PAGES, blocks, text


@pytest.fixture
def typed(replan, tmp_path):
    """Runs shell text, with Replan's environment active, and gives its exit status and all that it printed."""

    def run(command, folder=tmp_path):
        path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        done = subprocess.run(
            ["bash", "-c", command],
            cwd=folder,
            env={**os.environ, **replan.variables, "PATH": path},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=120,
        )
        return done.returncode, done.stdout

    return run


@pytest.fixture
def python(typed, tmp_path):
    def run(source):
        (tmp_path / "example.py").write_text(source)
        status, printed = typed("python example.py")
        assert status == 0, printed
        return printed

    return run


def test_every_page_with_python_has_a_test_here_or_in_the_engine_tests():
    counts = {Path(page).stem: len(found) for page in PAGES if (found := blocks(page, "python"))}
    assert counts == dict.fromkeys(["checks", "http", "recovery", "schedules", "search", "storage", "tools"], 1) | {
        "clients": 3
    }


def test_the_client_examples_run(python):
    greeting, following, graphing = blocks("docs/clients.md", "python")
    assert {"accepted", "+hello"} <= set(python(greeting).splitlines())
    assert "node.verified nap" in python(following)
    assert python(graphing).splitlines() == ["['accept', 'build', 'test']", "verified 1"]


def test_the_schedule_and_retention_examples_run(python, tmp_path):
    (tmp_path / "report.yaml").write_text("goal: Report\nnodes: [{id: report, run: date}]")
    (scheduling,), (pruning,) = blocks("docs/schedules.md", "python"), blocks("docs/storage.md", "python")
    printed = python(f"{scheduling}    print({pruning.strip()})")
    assert "'name': 'nightly'" in printed
    assert "'stored_tasks': 0" in printed


def test_the_tool_and_strategy_examples_run(python, tmp_path):
    (tools,), (strategy,) = blocks("docs/tools.md", "python"), blocks("docs/search.md", "python")
    use = """
SITE = Path.cwd()
publish("news.html", "Out now", ToolContext("a-run", "announce", "a-key"))
print(is_published("news.html"), withdraw("news.html", "Out now"), is_published("news.html"))
print([ask.temperature for ask in Warming(tries=3).propose([])], Warming(tries=0).propose([]))
"""
    assert python(tools + strategy + use).splitlines() == ["True None False", "[0.0] []"]


@pytest.mark.parametrize(("body", "age", "genuine"), [(b"{}", 0, True), (b"[]", 0, False), (b"{}", 3600, False)])
def test_the_webhook_example_takes_only_a_fresh_and_signed_body(body, age, genuine):
    secret, sent = b"a secret of the webhook", str(int(time.time()) - age)
    signature = hmac.digest(secret, f"{sent}.{{}}".encode(), hashlib.sha256).hex()
    headers = {"Replan-Timestamp": sent, "Replan-Signature": f"sha256={signature}"}
    names = {"hmac": hmac, "time": time, "secret": secret, "body": body, "headers": headers}
    exec(*blocks("docs/http.md", "python"), names)
    assert names["genuine"] is genuine


def test_a_task_is_sent_with_the_temporal_command(typed, tmp_path):
    (tmp_path / "task.yaml").write_text("goal: Greet\nworkspace: .\nnodes: [{id: greet, run: cat task.yaml}]")
    (commands,) = blocks("docs/clients.md", "sh")
    status, printed = typed(f"set -e\n{commands}")
    assert status == 0, printed
    assert '"status":"accepted"' in printed


def test_the_temporal_command_is_only_for_the_embedded_server(offline):
    refused = offline("temporal", "workflow", "list", env={"REPLAN_TEMPORAL_ADDRESS": "127.0.0.1:1"}, status=2)
    assert "REPLAN_TEMPORAL_ADDRESS" in refused.stderr


def test_a_run_shows_why_a_node_failed_unless_it_could_read_private_files(replan, task_file, tmp_path):
    telling = {"id": "open", "run": "echo out of $((6 * 7)) | cat - absent", "sees_private": False}
    path = task_file(telling, {"id": "shut", "run": "cat diary absent"}, private="diary", repair=False)
    (tmp_path / "work" / "diary").write_text("dear diary\n")
    printed = replan("run", path, "--id", "telling", status=3).stdout
    replan("cancel", "telling")
    assert "| out of 42" in printed
    assert "dear diary" not in printed
    assert " retry " in printed and " hint " not in printed, "no model would read a hint"


def test_apply_is_not_suggested_for_a_run_that_came_from_no_folder(replan, tmp_path):
    (tmp_path / "task.json").write_text(json.dumps({"goal": "Date", "nodes": [{"id": "a", "run": "date > a"}]}))
    printed = replan("run", tmp_path / "task.json").stdout
    assert "replan export" in printed and "replan apply" not in printed


def transcript(page):
    """Each command of the page's console blocks, with the lines that are shown under it."""
    for entry in re.split(r"^\$ ", "".join(blocks(page, "console")), flags=re.MULTILINE)[1:]:
        command, *shown = entry.splitlines()
        yield command, shown


def assert_shows(printed, shown):
    lines = iter(printed.splitlines())
    for wanted in shown:
        assert any(line.startswith(wanted) for line in lines), f"{wanted!r} is not in its place in:\n{printed}"


def test_the_tutorial_gives_what_it_says(typed, model, tmp_path):
    page, folder = "docs/tutorial.md", tmp_path / "party"
    assert [language for language, _ in FENCE.findall(text(page)) if language != "console"] == ["sh", "sh", "yaml"]
    assert typed(*blocks(page, "sh", "Write a task")) == (0, "")
    (folder / "task.yaml").write_text(*blocks(page, "yaml"))
    model.script(repair("mkdir -p out && sort guests.txt > out/guests.txt"))
    status, id, before = 0, "ID", set(folder.rglob("*"))
    for command, shown in transcript(page):
        assert status == 0 or command == "echo $?", "the tutorial passes over a failure"
        if command.startswith("replan apply"):
            assert set(folder.rglob("*")) == before
        status, printed = typed(f"(exit {status}); {command.replace(' ID ', f' {id} ')}", folder)
        id = next(iter(re.findall(r"^Escalation (\w+)", printed, re.MULTILINE)), id)
        assert_shows(printed.replace(f" {id} ", " ID "), shown)
    assert (status, len(model.prompts)) == (0, 1)
