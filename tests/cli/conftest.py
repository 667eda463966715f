"""The command as a user meets it: a real process, with an embedded stack of its own."""

import json
import os
import subprocess
import sys
import time

import pytest

from tests.scripted import ScriptedModel

SECRET = "a-secret-of-the-first-shell"


class Shell:
    def __init__(self, home, **variables):
        self.home = home
        self.variables = {"REPLAN_HOME": str(home), "REPLAN_MODEL": "none", "REPLAN_CONSOLE": "false", **variables}

    def start(self, *arguments, env=None, **options):
        return subprocess.Popen(
            [sys.executable, "-P", "-m", "replan.cli.main", *map(str, arguments)],
            env={**os.environ, **self.variables, **(env or {})},
            **{"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **options},
        )

    def finish(self, process, status=0):
        with process:
            try:
                raw, errors = process.communicate(timeout=120)
            finally:
                process.kill()
        done = subprocess.CompletedProcess(process.args, process.returncode, (raw or b"").decode(errors="replace"))
        done.raw, done.stderr = raw, errors.decode()
        assert "Traceback" not in done.stderr, done.stderr
        assert done.returncode == status, done.stdout + done.stderr
        return done

    def __call__(self, *arguments, status=0, **options):
        return self.finish(self.start(*arguments, **options), status)

    def json(self, *arguments, **options):
        return json.loads(self(*arguments, "--json", **options).stdout)

    def worker(self):
        return json.loads((self.home / "worker.json").read_text())["pid"]


@pytest.fixture(scope="module")
def model():
    with ScriptedModel() as scripted:
        yield scripted


@pytest.fixture(scope="module")
def replan(tmp_path_factory, model):
    """Its stack starts with the first command that needs it."""
    settings = {"REPLAN_MODEL": "scripted", "REPLAN_MODEL_URL": model.url, "REPLAN_SECRET_TOKEN": SECRET}
    shell = Shell(tmp_path_factory.mktemp("cli") / "home", **settings)
    yield shell
    shell("down")


@pytest.fixture
def offline(tmp_path):
    """For commands that must start nothing."""
    shell = Shell(tmp_path / "home")
    yield shell
    if shell.home.exists():
        shell("down")
        pytest.fail("The command made a home.")


@pytest.fixture
def task_file(tmp_path):
    """Writes a task beside its workspace, the folder `work`."""

    def write(*nodes, **keys):
        (tmp_path / "work").mkdir(exist_ok=True)
        path = tmp_path / "task.json"
        path.write_text(json.dumps({"goal": "Try the command", "workspace": "work", "nodes": nodes, **keys}))
        return path

    return write


@pytest.fixture
def read_until():
    def read(stream, wanted):
        """Unbuffered, so that what follows is still there for `communicate`."""
        seen, deadline = b"", time.monotonic() + 60
        while wanted.encode() not in seen:
            chunk = os.read(stream.fileno(), 65536)
            assert chunk and time.monotonic() < deadline, seen
            seen += chunk
        return seen.decode(errors="replace")

    return read
