"""The console as a process: with the embedded stack, and alone."""

import signal

import httpx2

from replan.runtime.console import console_url
from replan.runtime.settings import Settings
from replan.stack.console import Console
from tests.cli.conftest import Shell


def test_the_console_comes_and_goes_with_the_stack_and_also_runs_alone(tmp_path):
    replan, process = Shell(tmp_path / "home", REPLAN_CONSOLE=""), Console(tmp_path / "home").process
    try:
        url, first = replan.json("up")["console"]["url"], process()
        assert console_url(Settings(home=replan.home)) == url  # as the worker's webhook finds it
        with httpx2.Client(timeout=60, trust_env=False) as browser:
            opened = replan.json("console")
            assert (opened["url"], process(), browser.get(opened["link"]).status_code) == (url, first, 303)

            assert replan.json("up", env={"REPLAN_WORKSPACE_ROOTS": str(tmp_path)})["console"] == {"url": url}
            assert not first.alive() and browser.get(f"{url}/api/runs").json() == []

        token = replan("token", "add", "robot", "--role", "submitter").stdout.strip()
        alone = replan.start("console", "--serve", "--port", "0")
        try:
            runs = alone.stderr.readline().decode().split()[-1] + "/api/runs"
            with httpx2.Client(timeout=60, trust_env=False, headers={"Authorization": f"Bearer {token}"}) as robot:
                assert robot.get(runs).status_code == 200
                assert replan("token", "ls").stdout.split()[:2] == ["robot", "submitter"]
                replan("token", "rm", "robot")
                assert robot.get(runs).status_code == 401
        finally:
            alone.send_signal(signal.SIGTERM)
            replan.finish(alone)
    finally:
        last, stopped = process(), replan.json("down")
    assert stopped["console"] is None and not last.alive()
    assert opened["link"].rpartition("/")[2] not in (replan.home / "console.log").read_text()
