import argparse
import json
from pathlib import Path

parser = argparse.ArgumentParser()
parser.add_argument("totals", type=Path)
parser.add_argument("--day", required=True)
options = parser.parse_args()

print(f"Sales on {options.day}")
for region, cents in sorted(json.loads(options.totals.read_text()).items()):
    print(f"{region}: {cents / 100:.2f}")
