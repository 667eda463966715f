"""Print the total and some tables as Markdown."""

import csv
import sys

total, *tables = sys.argv[1:]
print(f"# Revenue: {int(total) / 100:,.2f}")
for path in tables:
    with open(path, newline="") as file:
        (column, _), *rows = csv.reader(file)
    print(f"\n| {column} | revenue |\n|---|--:|")
    for key, cents in rows:
        print(f"| {key} | {int(cents) / 100:,.2f} |")
