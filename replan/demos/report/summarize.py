"""Print the revenue of each value of a column, as CSV."""

import argparse
import csv
from collections import Counter

parser = argparse.ArgumentParser()
parser.add_argument("orders")
parser.add_argument("--by", required=True, choices=["region", "product", "month"])
arguments = parser.parse_args()

sums = Counter()
with open(arguments.orders, newline="") as file:
    for order in csv.DictReader(file):
        sums[order[arguments.by]] += int(order["cents"])
print(f"{arguments.by},cents")
for key in sorted(sums):
    print(f"{key},{sums[key]}")
