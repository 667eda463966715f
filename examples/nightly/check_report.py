"""Fails unless the report has the day, each region's total and nothing else."""

import json
import os
import sys
from pathlib import Path

totals = json.loads(Path("totals.json").read_text())
wanted = [f"Sales on {os.environ['PARAM_DAY']}", *(f"{name}: {totals[name] / 100:.2f}" for name in sorted(totals))]
if Path("report.txt").read_text().splitlines() != wanted:
    sys.exit("report.txt does not state the day and its totals.")
