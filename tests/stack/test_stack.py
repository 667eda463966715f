import json
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import asyncpg
import psutil
import pytest

from replan.plans.errors import Refused, ReplanError
from replan.runtime.settings import Settings
from replan.runtime.temporal import connect
from replan.stack import sources, worker
from replan.stack.programs import Programs
from replan.stack.service import Process
from replan.stack.stack import Stack

OUTSIDE = {"database_url": "postgresql://me:pw@/replan?host=/nowhere", "temporal_address": "temporal.invalid:7233"}


@pytest.fixture(autouse=True)
def idle_worker(monkeypatch):
    monkeypatch.setattr(worker, "MODULE", "idle_worker")
    monkeypatch.setenv("REPLAN_CONSOLE", "false")
    monkeypatch.setenv("PYTHONPATH", f":{Path(__file__).parent}")


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    home = tmp_path_factory.mktemp("stack") / ("a long, 'odd' hôme? 100% #" + "x" * 100)
    yield home
    Stack(Settings(home=home)).down()


@pytest.fixture
def beside(tmp_path):
    """Start a worker beside outside servers, which do not exist. Gives its pid and what was said."""

    def up(**settings):
        said = []
        stack = Stack(Settings(home=tmp_path / "home", **OUTSIDE, **settings), said.append)
        stack.up(beside_cluster=True)
        return pids(stack)["worker"], " ".join(said)

    yield up
    Stack(Settings(home=tmp_path / "home")).down()


def pids(stack):
    return {name: part and part["pid"] for name, part in stack.status().items() if name != "console"}


def seen(home):
    return json.loads((home / "seen.json").read_text())


def processes_in(home):
    return [each for each in psutil.process_iter(["cwd"]) if (each.info["cwd"] or "").startswith(str(home))]


async def query(settings, sql):
    connection = await asyncpg.connect(settings.database_url)
    try:
        return await connection.fetchval(sql)
    finally:
        await connection.close()


async def test_commands_at_once_share_one_private_stack(home):
    with ThreadPoolExecutor() as pool:
        first, *others = pool.map(lambda _: Stack(Settings(home=home)).up(), range(3))
    assert others == [first, first]
    assert len([each for each in processes_in(home) if each.ppid() == os.getpid()]) == 3
    assert home.stat().st_mode & 0o777 == 0o700
    assert seen(home)["REPLAN_DATABASE_URL"] == first.database_url
    assert (await query(first, "SHOW fsync"), await query(first, "SHOW listen_addresses")) == ("on", "")


async def test_every_part_comes_back_from_a_kill_with_its_data_and_address(home):
    stack = Stack(Settings(home=home))
    settings, old = stack.up(), pids(stack)
    await query(settings, "CREATE TABLE kept AS SELECT 7")
    await (await connect(settings)).start_workflow("Any", id="kept", task_queue="nobody")
    leftover = psutil.Process(old["postgres"]).children()[0]
    leftover.suspend()  # as a busy one would, it fails to notice that the server has gone
    frozen = Process.of(leftover.pid)
    for pid in old.values():
        os.kill(pid, signal.SIGKILL)
    assert stack.up() == settings
    assert not frozen.alive() and all(pid not in (None, old[name]) for name, pid in pids(stack).items())
    assert await query(settings, "TABLE kept") == 7
    assert (await (await connect(settings)).get_workflow_handle("kept").describe()).workflow_type == "Any"


def test_a_command_that_only_looks_leaves_the_worker_alone_and_imports_nothing_slow(home):
    stack = Stack(Settings(home=home))
    stack.up()
    running = pids(stack)
    script = "import sys, replan.stack.stack as s; s.Stack(s.Settings()).servers(); print(*sys.modules)"
    environment = {**os.environ, "REPLAN_HOME": str(home), "REPLAN_MODEL": "other"}
    modules = subprocess.check_output([sys.executable, "-c", script], env=environment, text=True).split()
    assert pids(stack) == running
    assert {"rattler", "temporalio", "sqlalchemy", "pydantic_ai"}.isdisjoint(modules)


def test_down_leaves_nothing_running(home):
    stack = Stack(Settings(home=home))
    stack.up()
    assert processes_in(home)
    stack.down()
    assert stack.status() == {"temporal": None, "postgres": None, "worker": None, "console": None}
    assert not processes_in(home)


def test_a_pid_that_another_process_now_has_is_left_alone(tmp_path):
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as other:
        (tmp_path / "worker.json").write_text(json.dumps({"pid": other.pid, "born": Process.of(os.getpid()).born}))
        stack = Stack(Settings(home=tmp_path))
        assert stack.status()["worker"] is None
        stack.down()
        assert other.poll() is None


def test_beside_a_cluster_nothing_is_installed_or_started_unasked(tmp_path):
    stack = Stack(Settings(home=tmp_path / "home", cache=tmp_path / "cache", **OUTSIDE))
    assert stack.up().database_url == OUTSIDE["database_url"]
    assert stack.status()["postgres"] == {"url": "postgresql://me:***@/replan?host=/nowhere", "pid": None}
    assert not list(tmp_path.iterdir())


def test_other_settings_restart_the_worker_gracefully_and_say_so(beside, tmp_path, monkeypatch):
    monkeypatch.setattr(sources, "own_files", lambda: [tmp_path / "code.py"])
    first, _ = beside()
    assert beside() == (first, "")
    secrets = {"A": "open-sesame"}
    _, said = beside(secrets=secrets)
    assert said.endswith("Changed: REPLAN_SECRET_A")
    assert seen(tmp_path / "home")["REPLAN_SECRET_A"] == "open-sesame"
    assert (tmp_path / f"home/drained-{first}").exists()
    assert "sesame" not in (tmp_path / "home/worker.json").read_text()
    monkeypatch.setenv("OPENAI_API_KEY", "another-key")
    (tmp_path / "code.py").touch()
    assert beside(secrets=secrets)[1].endswith("Changed: OPENAI_API_KEY, Replan's own code")


def test_tools_come_from_the_current_folder_which_shadows_nothing(beside, tmp_path, monkeypatch):
    monkeypatch.setattr(sources, "own_files", list)
    monkeypatch.chdir(tmp_path)
    Path("json.py").write_text("raise SystemExit('shadowed')")
    Path("my_tools.py").write_text("import os, my_values\nVALUE = my_values.VALUE")
    Path("my_values.py").write_text("VALUE = 1")
    beside()
    beside(tools=["my_tools"])
    Path("my_values.py").write_text("VALUE = 22")
    pid, said = beside(tools=["my_tools"])
    assert said.endswith("the tools' source") and seen(tmp_path / "home")["tools"] == [22]
    with pytest.raises(Refused, match='REPLAN_TOOLS names the module "my_tolos"'):
        beside(tools=["my_tolos"])
    monkeypatch.chdir(tmp_path / "home")
    assert beside(tools=["my_tools"]) == (pid, "")


def test_an_environment_that_is_reached_by_a_link_is_the_same_code(beside, tmp_path):
    first, _ = beside()
    (tmp_path / "environment").symlink_to(sys.prefix)
    (tmp_path / "packages").symlink_to(Path(sources.__file__).parents[2])
    script = "import sys, replan.stack.stack as s; print(s.Stack(s.Settings()).worker_differences())"
    variables = worker.environment(Settings(home=tmp_path / "home", **OUTSIDE)) | {"PYTHONPATH": f"{tmp_path}/packages"}
    command = [tmp_path / "environment/bin/python", "-P", "-c", script]
    assert subprocess.check_output(command, env=variables, text=True) == "[]\n"
    assert beside() == (first, "")


def test_a_worker_that_cannot_start_is_reported_with_its_log(beside):
    with pytest.raises(ReplanError, match=r"worker\.log:\nNo such model$"):
        beside(model="broken")
    assert beside()[0]


def test_a_shared_folder_is_refused_as_a_home(tmp_path):
    tmp_path.chmod(0o1777)
    with pytest.raises(Refused, match="REPLAN_HOME"):
        Stack(Settings(home=tmp_path)).up()
    assert tmp_path.stat().st_mode & 0o7777 == 0o1777


def test_an_interrupted_install_is_redone_and_a_finished_one_is_not(tmp_path):
    said = []
    programs = Programs(tmp_path, said.append)
    program = programs.bwrap
    (program.parents[1] / ".complete").unlink()
    program.unlink()
    assert subprocess.check_output([programs.bwrap, "--version"]).startswith(b"bubblewrap 0.11")
    assert programs.bwrap == program
    assert len(said) == 2 and said[0].startswith("Downloading bubblewrap 0.11 from conda-forge")
    assert not list(tmp_path.rglob("postgres"))
