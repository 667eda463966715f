"""Check errors.txt against the logs."""

import sys
from pathlib import Path

lines = [line for log in Path("logs").glob("*.log") for line in log.read_text().splitlines()]
expected = sorted(line for line in lines if line.split()[1] == "ERROR")
if not Path("errors.txt").exists():
    sys.exit("errors.txt is missing")
found = Path("errors.txt").read_text().splitlines()
if stray := [line for line in found if line not in expected]:
    sys.exit(f"errors.txt has a line that is not exactly an ERROR line of a log: {stray[0]}")
if found != expected:
    sys.exit(f"errors.txt has {len(found)} lines; it should have {len(expected)}, sorted")
