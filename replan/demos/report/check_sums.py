"""Check by_COLUMN.csv against the raw orders."""

import csv
import sys

column = sys.argv[1]
with open("orders.csv", newline="") as file:
    orders = [order for order in csv.DictReader(file) if order["cents"]]
expected = {key: sum(int(o["cents"]) for o in orders if o[column] == key) for key in {o[column] for o in orders}}
with open(f"by_{column}.csv", newline="") as file:
    found = {row[column]: int(row["cents"]) for row in csv.DictReader(file)}
if found != expected:
    sys.exit(f"by_{column}.csv does not add up to the orders")
