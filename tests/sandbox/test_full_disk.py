"""A worker's disk that fills up is a fault of the machine, and not a failure of the command that met it."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

NAMESPACE = ["unshare", "--user", "--map-root-user", "--mount"]
MOUNT = 'mount -t tmpfs -o size=16m,nr_inodes=2000 small "$SMALL_DISK" && exec "$@"'


def test_a_full_disk_is_a_fault_that_spends_nothing(tmp_path):
    """The servers run in the namespace too, as the embedded Temporal admits nobody from another one."""
    (tmp_path / "disk").mkdir()
    variables = {**os.environ, "SMALL_DISK": str(tmp_path / "disk")}

    def on_a_small_disk(*command):
        command = [*NAMESPACE, "sh", "-c", MOUNT, "sh", *command]
        return subprocess.run(command, env=variables, cwd=Path(__file__).parents[2], capture_output=True, text=True)

    if on_a_small_disk("true").returncode:
        pytest.skip("a tmpfs cannot be mounted in a user namespace here")
    tests = [
        "-q",
        "-p",
        "no:cacheprovider",
        "--basetemp",
        tmp_path / "t",
        Path(__file__).with_name("on_a_small_disk.py"),
    ]
    done = on_a_small_disk(sys.executable, "-m", "pytest", *tests)
    assert done.returncode == 0, done.stdout
