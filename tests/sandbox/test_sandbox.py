import asyncio
import os
import shutil
import signal
import socket
import subprocess
import sys
import uuid
import zipfile
from pathlib import Path

import pytest

from replan.plans.errors import Fault
from replan.sandbox.limits import Limits
from replan.sandbox.logs import Ends
from replan.sandbox.sandbox import MAX_OUTPUT
from tests.sandbox.commands import opened, running, until

ROOT = Path(__file__).parents[2]
WORKER = """
import asyncio, pathlib, sys
from replan.storage.blobs import Blobs
from replan.storage.database import Database
from tests.sandbox.commands import opened, until

async def main(url, bwrap, folder):
    async with opened(Blobs(await Database.open(url)), pathlib.Path(bwrap), pathlib.Path(folder)) as shell:
        command = input()
        print((await shell.run(command, timeout=1)).stopped, flush=True)
        await shell.run(command)

asyncio.run(main(*sys.argv[1:]))
"""


@pytest.fixture
async def shell(blobs, bwrap, tmp_path):
    async with opened(blobs, bwrap, tmp_path) as shell:
        yield shell


def sleeper():
    """A mark, and a command that leaves a grandchild with that name in a session of its own."""
    mark = uuid.uuid4().hex
    return mark, f"(setsid bash -c 'exec -a {mark} sleep 100' &)"


async def test_a_command_gets_strict_bash_its_inputs_and_a_clean_environment(shell, monkeypatch):
    monkeypatch.setenv("HOSTS_OWN", "leaked")
    command = 'echo "$PWD $HOME $A ${HOSTS_OWN-}"; cat "$REPLAN_INPUT" "$REPLAN_OUTPUT"; echo 2 > "$REPLAN_OUTPUT"'
    live = []
    options = {"env": {"A": "'$(id)\n"}, "inputs": b"in", "output": b"out", "on_output": live.append}
    result = await shell.run(f"{command}; sleep 0.05; echo oh >&2; (exit 7) | cat; echo on", **options)
    assert result.log == b"".join(live) == b"/replan/workspace /replan/home '$(id)\n \ninoutoh\n"
    assert (result.exit, result.stopped, result.stderr, result.output) == (7, None, b"oh\n", b"2\n")


async def test_long_commands_and_values_fit(shell):
    env = {"BIG": "x" * 3_000_000} | {f"V{number}": "y" * 100_000 for number in range(30)}
    assert await shell.say(f': {"z" * 1_000_000}\necho -n "$BIG$V29" | wc -c', env=env) == "3100000\n"


@pytest.mark.parametrize(("command", "env"), [("echo \0", {}), ("true", {"A": "\0"}), ("true", {"A": "\ud800"})])
async def test_text_that_a_shell_cannot_take_stops_the_command(shell, command, env):
    result = await shell.run(command, env=env)
    assert result.exit is None
    assert "NUL or a lone surrogate" in result.stopped


async def test_large_and_binary_output_keeps_its_start_and_end(shell):
    result = await shell.run(r"printf 'start\0\xff'; head -c 30000000 /dev/zero; printf 'end\xfe'")
    assert result.log.startswith(b"start\0\xff")
    assert result.log.endswith(b"end\xfe")
    assert 10_000_000 < len(result.log) < 10_000_100


def test_a_cut_never_leaves_part_of_a_secret():
    for padding in range(30):
        ends = Ends(20, 20)
        ends.add(b"-" * padding + b"QWERTQ" + b"-" * 50 + b"QWERTQ" + b"-" * padding)
        assert not set(ends.kept([b"QWERTQ"]).replace(b"QWERTQ", b"")) & set(b"QWERT")


async def test_the_output_file_is_read_safely(shell, tmp_path):
    (tmp_path / "private").write_text("mine")
    for command in (f"ln -s {tmp_path}/private", "mkfifo", "mkdir", "true"):
        assert (await shell.run(f'{command} "$REPLAN_OUTPUT"')).output is None
    result = await shell.run('truncate -s 1G "$REPLAN_OUTPUT"; chmod 0 "$REPLAN_OUTPUT" "${REPLAN_OUTPUT%/*}"')
    assert len(result.output) == MAX_OUTPUT + 1


async def test_only_listed_folders_are_seen_and_none_can_be_changed(blobs, bwrap, tmp_path, monkeypatch):
    for name in ("tools/bin", "tools/state", "tools/home", "tools/home/kit", "other"):
        (tmp_path / name).mkdir(parents=True)
        (tmp_path / name / "f").write_text(f"{name}\n")
    (tmp_path / "alias").symlink_to("tools")
    monkeypatch.setenv("HOME", str(tmp_path / "tools/home"))
    options = {"paths": [tmp_path / "alias", tmp_path / "tools/home/kit"], "hide": [tmp_path / "tools/state"]}
    async with opened(blobs, bwrap, tmp_path, **options) as shell:
        seen = await shell.say(f"find {tmp_path} -type f -exec cat {{}} + | sort -u")
        assert seen.split() == ["tools/bin", "tools/home/kit"]
        assert "Read-only" in await shell.say(f"! echo x > {tmp_path}/tools/bin/f")
        assert await shell.say(f"find / {tmp_path}/tools -maxdepth 1 -type d -writable | sort") == "/replan\n/tmp\n"
        assert (await shell.run("unshare --user true")).exit == 1


async def test_the_network_is_off_unless_asked_for(blobs, bwrap, tmp_path, monkeypatch):
    (tmp_path / "ca.pem").write_text("authority\n")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
    monkeypatch.setenv("https_proxy", "http://user:p@ss@proxy.invalid:3128")
    with socket.create_server(("127.0.0.1", 0)) as server:
        connect = f": < /dev/tcp/localhost/{server.getsockname()[1]}"
        async with opened(blobs, bwrap, tmp_path) as shell:
            assert b"refused" in (await shell.run(connect)).log
            assert await shell.say('echo "${https_proxy-}"') == "\n"
            said = await shell.say(f'{connect}; echo "$https_proxy"; cat "$SSL_CERT_FILE"', network=True)
            assert said == "http://proxy.invalid:3128\nauthority\n"


async def test_a_command_does_not_own_the_hosts_devices(shell):
    host = os.stat(os.devnull)
    seen = await shell.say("stat -Lc %d:%i /dev/null /dev/stdin; head -c 2 /dev/zero")
    assert seen.endswith("\0\0")
    assert f"{host.st_dev}:{host.st_ino}" not in seen.split() or host.st_uid != os.geteuid()


async def test_refused_system_calls_fail(shell):
    trace_me = "import ctypes; c = ctypes.CDLL(None, use_errno=True); print(c.ptrace(0, 0, 0, 0), ctypes.get_errno())"
    assert await shell.say(f"python3 -c '{trace_me}'") == "-1 1\n"


async def test_what_pip_installs_the_next_node_has(shell, tmp_path):
    with zipfile.ZipFile(tmp_path / "wheel", "w") as wheel:
        wheel.writestr("tiny.py", "def main(): print('tiny')")
        wheel.writestr("tiny-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: tiny\nVersion: 1\n")
        wheel.writestr("tiny-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        wheel.writestr("tiny-1.dist-info/entry_points.txt", "[console_scripts]\ntiny = tiny:main\n")
        wheel.writestr("tiny-1.dist-info/RECORD", "")
    [wheel] = await shell.trees.store_files([tmp_path / "wheel"])
    tree = await shell.trees.edit(shell.empty, {"workspace/tiny-1-py3-none-any.whl": wheel})
    tree = await shell.step("pip install --no-index *.whl; echo 'def test(): import tiny' > test_it.py", tree)
    assert await shell.say("tiny; PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 pytest > /dev/null", tree) == "tiny\n"


@pytest.mark.skipif(not shutil.which("cc"), reason="needs a C compiler")
async def test_a_library_built_into_the_prefix_is_found_by_the_next_node(shell):
    tree = await shell.step(
        """cd $REPLAN_PREFIX; mkdir lib include; echo 'int f(void);' > include/f.h
        echo 'int f(void) { return 42; }' | cc -xc -shared -fPIC -o lib/libf.so -"""
    )
    result = await shell.run(r"printf '#include <f.h>\nint main() { return f(); }' | cc -xc - -lf; ./a.out", tree)
    assert result.exit == 42, result.log


@pytest.mark.parametrize(
    ("limits", "command", "reason"),
    [
        (Limits(output=10**6), "yes", "printed more than 1 MB"),
        (Limits(processes=20), "for i in {1..25}; do sleep 60 & done; wait", "more than 20 processes"),
        (Limits(disk=10**6), "for f in a /tmp/b; do head -c 700000 /dev/zero > $f; done; sleep 60", "1 MB to disk"),
        (Limits(disk=10**6), "head -c 1500000 /dev/zero > a", "1 MB to disk"),
        (
            Limits(memory=60 * 10**6),
            "for i in 1 2; do python3 -c 'import time; x = b\"x\" * 35_000_000; time.sleep(60)' & done; wait",
            "60 MB of memory",
        ),
    ],
)
async def test_a_limit_stops_the_command_and_is_named(blobs, bwrap, tmp_path, limits, command, reason):
    async with opened(blobs, bwrap, tmp_path, limits=limits) as shell:
        result = await shell.run(command, capture=True, timeout=20)
        assert reason in result.stopped
        assert (result.exit, result.tree) == (None, shell.empty)


async def test_no_process_outlives_its_command_or_its_time(shell):
    mark, start = sleeper()
    assert (await shell.run(f"{start}; sleep 0.1; kill 0")).exit == 128 + signal.SIGTERM
    assert not running(mark)
    result = await shell.run(f"{start}; echo begun; sleep 60", timeout=0.5)
    assert (result.exit, result.stopped, result.log) == (None, "it ran past its time limit of 0.5 s", b"begun\n")
    assert not running(mark)


async def test_cancelling_leaves_nothing_and_values_are_in_no_arguments(shell):
    (mark, start), descriptors = sleeper(), len(os.listdir("/proc/self/fd"))
    secret = uuid.uuid4().hex
    task = asyncio.create_task(shell.run(f"{start}; sleep 60", env={"KEY": secret}))
    await until(lambda: running(mark))
    assert not running(secret)
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task
    assert not running(mark)
    await until(lambda: not list(shell.scratch.glob("*/run-*")), 60)
    await until(lambda: len(os.listdir("/proc/self/fd")) <= descriptors)


async def test_a_frozen_or_killed_worker_leaves_nothing_running(shell, blobs, bwrap, tmp_path, shared_database_url):
    mark, start = sleeper()
    arguments = [sys.executable, "-c", WORKER, shared_database_url, bwrap, tmp_path]
    with subprocess.Popen(arguments, cwd=ROOT, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as worker:
        try:
            print(f"{start}; sleep 60", file=worker.stdin, flush=True)
            await until(lambda: running(mark), 60)
            worker.send_signal(signal.SIGSTOP)
            await until(lambda: not running(mark))
            worker.send_signal(signal.SIGCONT)
            assert any("time limit" in line for line in worker.stdout)
            await until(lambda: running(mark))
        finally:
            worker.kill()
    await until(lambda: not running(mark))
    assert list(shell.scratch.glob("*/run-*"))
    async with opened(blobs, bwrap, tmp_path):
        await until(lambda: not list(shell.scratch.glob("*/run-*")), 60)
        assert await shell.say("echo spared") == "spared\n"


async def test_a_sandbox_that_cannot_start_is_a_fault_and_not_an_exit_status(blobs, bwrap, tmp_path):
    (tmp_path / "tools").mkdir()
    async with opened(blobs, bwrap, tmp_path, paths=[tmp_path / "tools"]) as shell:
        assert (await shell.run("echo 'bwrap: no' >&2; exit 1")).exit == 1
        (tmp_path / "tools").rmdir()
        with pytest.raises(Fault, match=r"could not start.*tools"):
            await shell.run("true")


def wrapped(bwrap, folder, line):
    """The real bubblewrap, behind a line of bash."""
    (folder / "bwrap").write_text(f'#!/bin/bash\n{line}\nexec {bwrap} "$@"\n')
    (folder / "bwrap").chmod(0o755)
    return folder / "bwrap"


@pytest.mark.parametrize("line", ["exit 1", 'set -- "${@/#--unshare-all/--unshare-uts}"'])
async def test_the_self_test_refuses_a_sandbox_that_does_not_isolate(blobs, bwrap, tmp_path, line):
    with pytest.raises(Fault, match="AppArmor") as caught:
        async with opened(blobs, wrapped(bwrap, tmp_path, line), tmp_path):
            pass
    assert not caught.value.curable
    assert not list((tmp_path / "scratch").iterdir())


async def test_views_are_copied_where_overlays_fail(blobs, bwrap, tmp_path):
    async with opened(blobs, wrapped(bwrap, tmp_path, '[[ "$*" != *--overlay* ]] || exit 1'), tmp_path) as shell:
        assert not shell.sandbox.overlay
        assert await shell.say("cat a", await shell.step("echo 1 > a")) == "1\n"


@pytest.mark.skipif(os.getuid() != 0, reason="the other tests already run without root")
def test_a_worker_without_root_copes_with_modes_and_whiteouts(tmp_path):
    user = ["unshare", "--user", "--map-user=65534", "--map-group=65534"]
    chosen = "owner_may_not or every_kind or read_safely"
    tests = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", Path(__file__).parent, "-k", chosen]
    done = subprocess.run([*user, *tests, "--basetemp", tmp_path / "t"], cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout
