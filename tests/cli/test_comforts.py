"""`init`, `check --explain`, `show --mermaid`, `completion` and `doctor`, and what a command imports."""

import json
import os
import socket
import subprocess
import sys

import jsonschema
import psutil
import pytest
import yaml

from replan.cli.commands.starter import SCHEMA
from replan.models import weights
from replan.runtime.settings import Settings
from replan.stack import checkup

PROVIDERS = {"pydantic_ai", "openai", "torch", "mistralrs", "mcp", "huggingface_hub", "httpx2", "opentelemetry"}
NEVER_TO_LOOK = PROVIDERS | {"temporalio", "fastapi", "alembic", "cryptography", "jsonschema", "rattler"}
STORAGE = {"sqlalchemy", "asyncpg", "structlog", "pydantic_settings", "asyncio"}


def imported(shell, *arguments):
    lines = shell(*arguments, env={"PYTHONPROFILEIMPORTTIME": "1"}).stderr.splitlines()
    found = {line.rpartition("|")[2].strip().partition(".")[0] for line in lines}
    assert "cyclopts" in found
    return found


def test_help_and_check_import_no_slow_library_that_they_do_not_need(offline, task_file):
    assert not imported(offline, "--help") & (NEVER_TO_LOOK | STORAGE | {"pydantic", "msgspec", "yaml"})
    assert not imported(offline, "check", task_file({"id": "a", "run": "true"})) & (NEVER_TO_LOOK | STORAGE | {"rich"})


def test_a_mistyped_command_gets_a_suggestion_and_imports_no_other(offline):
    said = offline("shwo", env={"PYTHONPROFILEIMPORTTIME": "1"}, status=2).stderr
    assert 'Did you mean "show"?' in said and "sqlalchemy" not in said


@pytest.fixture(scope="module")
def starter(replan, tmp_path_factory):
    """The id of a run of the starter task."""
    written = replan.json("init", tmp_path_factory.mktemp("starter") / "new folder")
    return replan.json("run", written["task"])["id"]


def test_the_starter_task_runs_as_it_is_and_is_drawn(replan, starter):
    drawn = replan("show", starter, "--mermaid").stdout
    assert drawn.startswith('flowchart TD\n    n0["greet<br>verified"]')
    assert "n1 --> n2" in drawn
    assert "Choose one" in replan("show", starter, "--mermaid", "--json", status=2).stderr


def test_show_imports_no_slow_library_that_it_does_not_need(replan, starter):
    assert not imported(replan, "show", starter) & (NEVER_TO_LOOK | {"yaml", "pathspec"})


def test_init_points_editors_at_a_schema_that_the_task_fits(offline, tmp_path):
    offline("init", cwd=tmp_path)
    text = (tmp_path / "task.yaml").read_text()
    named = text.splitlines()[0].removeprefix("# yaml-language-server: $schema=")
    jsonschema.validate(yaml.safe_load(text), json.loads((tmp_path / named).read_text()))


def test_init_never_overwrites(offline, tmp_path):
    for name in ("task.yaml", SCHEMA):
        (tmp_path / name).write_text("mine")
    (tmp_path / "link.yaml").symlink_to("nowhere")
    for name in (".", "link.yaml"):
        assert "exists" in offline("init", name, cwd=tmp_path, status=2).stderr
    assert "cannot be written" in offline("init", "task.yaml/a.yaml", cwd=tmp_path, status=2).stderr
    assert f"{SCHEMA} exists" in offline("init", "other.yaml", cwd=tmp_path).stderr
    assert {(tmp_path / name).read_text() for name in ("task.yaml", SCHEMA)} == {"mine"}
    assert not (tmp_path / "nowhere").exists()


def test_explain_needs_no_server(offline, task_file):
    file = task_file({"id": "a", "run": "make", "ensures": [{"file": "out", "contains": "x"}]}, {"id": "b", "run": "x"})
    text = offline("check", file, "--explain").stdout
    assert "a: repair, or else bridge" in text and "May change: out" in text and "b: only a proposal" in text
    found = offline.json("check", file, "--explain")["explained"]
    assert [(each["mending"], each["may_change"]) for each in found] == [("repair", ["out"]), ("proposal", [])]


def test_bash_completes_commands_options_and_values(offline, tmp_path):
    (tmp_path / "replan.bash").write_text(offline("completion", "bash").stdout)

    def complete(line):
        script = """source replan.bash; COMP_LINE=$1; COMP_POINT=${#1}; read -ra COMP_WORDS <<< "$1"
            COMP_CWORD=$((${#COMP_WORDS[@]} - 1)); _replan; echo "${COMPREPLY[@]}" """
        done = subprocess.run(["bash", "-c", script, "-", line], cwd=tmp_path, capture_output=True, text=True)
        return sorted(done.stdout.split())

    assert complete("replan do") == ["doctor", "down"]
    assert complete("replan audit ver") == ["verify"]
    assert complete("replan show --m") == ["--mermaid"]
    assert complete("replan ls --status acc") == ["accepted"]


@pytest.mark.parametrize(("shell", "mark"), [("zsh", "#compdef replan"), ("fish", "complete -c replan")])
def test_other_shells_get_a_script_of_their_own(offline, shell, mark):
    script = offline("completion", shell).stdout
    assert mark in script and "mermaid" in script


def doctor(shell, status=0, **env):
    answer = shell.json("doctor", status=status, env=env)
    assert answer["ok"] == (status == 0)
    return {check["name"]: check for check in answer["checks"]}


def test_doctor_tries_the_sandbox_and_starts_nothing(offline):
    lines = offline("doctor", env={"REPLAN_MODEL_ULR": "x"}).stdout.splitlines()
    said = {line.split()[1]: line for line in lines}
    assert len(said) == len(lines)
    assert said["sandbox"].startswith("ok") and "`replan up`" in said["postgres"]
    assert 'Did you mean "REPLAN_MODEL_URL"?' in said["settings"]


def test_doctor_sees_a_running_stack_and_a_queue_that_nobody_serves_and_calls_no_model(replan, starter, model):
    found = doctor(replan, 1, REPLAN_QUEUES="nodes,models,gpu")
    assert [name for name, check in found.items() if check["status"] == "broken"] == ["workers"]
    assert found["workers"]["advice"].endswith("REPLAN_QUEUES=gpu.")
    assert found["postgres"]["status"] == found["temporal"]["status"] == "ok"
    assert not model.requests


def test_doctor_names_each_thing_that_is_broken_and_shows_no_password(offline, tmp_path):
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{unheard.getsockname()[1]}"
        servers = {"REPLAN_DATABASE_URL": f"postgresql://me:hunter2@{address}/db", "REPLAN_TEMPORAL_ADDRESS": address}
        others = {"REPLAN_MODEL": "gpt", "REPLAN_TOOLS": "absent", "REPLAN_SANDBOX_PATHS": str(tmp_path / "absent")}
        found = doctor(offline, 1, **servers, **others)
    broken = {name for name, check in found.items() if check["status"] == "broken"}
    assert broken == {"settings", "sandbox", "postgres", "temporal", "model"}
    assert "hunter2" not in json.dumps(found)


async def findings(monkeypatch, tmp_path, **variables):
    for name, value in {"REPLAN_HOME": tmp_path / "home", "REPLAN_MODEL": "none", **variables}.items():
        monkeypatch.setenv(name, str(value))
    return {finding.name: finding async for finding in checkup.findings()}


async def test_doctor_stops_at_settings_that_cannot_be_read(monkeypatch, tmp_path):
    found = await findings(monkeypatch, tmp_path, REPLAN_DRAIN_SECONDS="soon")
    assert list(found)[-1] == "settings"
    assert found["settings"].status == "broken" and "REPLAN_DRAIN_SECONDS" in found["settings"].found


async def test_doctor_gives_the_cure_for_namespaces_and_weighs_the_local_model(monkeypatch, tmp_path):
    bwrap = tmp_path / "bwrap"
    bwrap.write_text("#!/bin/sh\necho 'bwrap: No permissions to create new namespace' >&2; exit 1\n")
    bwrap.chmod(0o755)
    monkeypatch.setattr(checkup.Programs, "bwrap", bwrap)
    monkeypatch.setattr(weights, "PREPARED_BYTES", 1e18)
    small = psutil.virtual_memory()._replace(total=4e9, available=3e9)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: small)
    found = await findings(monkeypatch, tmp_path, REPLAN_MODEL="local", REPLAN_CACHE=tmp_path / "cache")
    assert {name for name in found if found[name].status == "broken"} == {"sandbox", "memory", "disk"}
    assert "user.max_user_namespaces" in found["sandbox"].found and "\n" not in found["sandbox"].found
    assert "postgresql" in found["programs"].found
    assert not Settings().cache.exists()


SYSTEMS = {
    "macOS": "sys.platform = 'darwin'",
    "Windows": "sys.platform = 'win32'",
    "riscv64": "platform.machine = lambda: 'riscv64'",
}


def elsewhere(system, code, home):
    """Libraries are imported first, as they would look for that system's own modules. Unix's are then taken away."""
    libraries = "asyncio, asyncpg, cyclopts, filelock, platform, pydantic_settings, sqlalchemy, structlog, sys"
    prelude = f"import {libraries}; import platformdirs, rich.console, getpass, zoneinfo; {SYSTEMS[system]}"
    prelude += "; sys.modules.update(fcntl=None, pwd=None, resource=None)"
    env = os.environ | {"REPLAN_HOME": str(home)}
    return subprocess.run([sys.executable, "-c", f"{prelude}\n{code}"], capture_output=True, text=True, env=env)


@pytest.mark.parametrize("system", SYSTEMS)
def test_another_system_gets_one_line_from_every_door_that_needs_ours(system, offline, task_file):
    code = f"""
from replan.cli import main
names = [path.split(":")[1] for commands in main.COMMANDS.values() for path in commands]
for words in [["--help"], ["check", {str(task_file({"id": "a", "run": "true"}))!r}], *([name] for name in names)]:
    sys.argv[1:] = words
    if words not in (["check"], ["init"]) and main._exit_status() == 0:
        print("works:", words[0], file=sys.stderr)
from replan import Client, ReplanError
for worker in (True, False, "here"):
    try:
        asyncio.run(Client.connect(worker=worker))
    except ReplanError as error:
        print(error, file=sys.stderr)
"""
    done = elsewhere(system, code, offline.home)
    assert done.returncode == 0, done.stderr
    lines = done.stderr.splitlines()
    assert [line for line in lines if system not in line] == ["works: --help", "works: check", "works: schema"]
    assert len(set(lines[-20:])) == 1 and lines[-1].startswith("Replan runs only on")
