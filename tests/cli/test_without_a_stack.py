import json
import os
from importlib import import_module
from pathlib import Path

import pytest

from replan.cli import main
from replan.cli.commands import demo
from replan.models import weights
from replan.runtime.settings import Settings

PATHS = [path for commands in main.COMMANDS.values() for path in commands]


def test_every_command_exists_and_is_in_the_manual():
    manual = (Path(__file__).parents[2] / "docs/cli.md").read_text()
    for path in PATHS:
        module, name = path.split(":")
        assert callable(getattr(import_module(f"replan.cli.commands.{module}"), name))
        assert f"`{name}" in manual


def test_help_lists_every_command(offline):
    listed = offline("--help").stdout
    assert all(f" {path.split(':')[1]} " in listed for path in PATHS)


def test_check_needs_no_server(offline, task_file):
    assert offline.json("check", task_file({"id": "a", "run": "true"}))["nodes"] == 1
    refused = offline(
        "check", task_file({"id": "total", "run": "true"}, {"id": "b", "needs": "totl"}), "--json", status=2
    )
    assert 'Did you mean "total"?' in json.loads(refused.stdout)["problems"][0]


def test_check_refuses_a_workspace_that_is_not_there(offline, task_file):
    refused = offline("check", task_file({"id": "a", "run": "true"}, workspace="nowhere"), status=2)
    assert "nowhere" in refused.stderr and "is not a folder" in refused.stderr


@pytest.mark.parametrize(
    ("node", "options", "complaint"),
    [
        ({"needs": "b"}, [], "task.json:1"),
        ({}, ["--param", "day"], "NAME=VALUE"),
        ({}, ["--id", "a b"], "cannot be a run's id"),
        ({}, ["--apply", "--detach"], "Choose one"),
        ({}, ["--aply"], "--help"),
    ],
)
def test_run_refuses_bad_input_before_it_starts_anything(offline, task_file, node, options, complaint):
    done = offline("run", task_file({"id": "a", "run": "true", **node}), *options, status=2)
    assert complaint in done.stderr
    assert not done.stdout


def test_a_closed_pipe_is_quiet(offline):
    reading, writing = os.pipe()
    os.close(reading)
    done = offline("schema", stdout=writing, status=141)
    os.close(writing)
    assert done.stderr == ""


def test_status_of_a_stack_that_never_ran(offline):
    assert offline.json("status") == dict.fromkeys(["temporal", "postgres", "worker", "console"])


def test_an_unknown_demo_lists_the_others_with_their_goals(offline):
    assert "revenue report" in offline("demo", "../report", status=2).stderr


def test_the_demo_announces_only_what_is_missing(tmp_path, programs):
    stack, model = demo.downloads(Settings(cache=tmp_path))
    assert "90 MB" in stack
    assert "6 GB from huggingface.co" in model
    assert demo.downloads(Settings(cache=tmp_path, model="none")) == [stack]
    weights.prepared(tmp_path).mkdir(parents=True)
    assert demo.downloads(Settings(cache=tmp_path)) == [stack]
    assert programs.postgres.exists() and programs.temporal.exists()
    assert demo.downloads(Settings(model="none")) == []
