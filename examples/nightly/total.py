"""Prints a day's sales by region. The sample orders are by weekday, so that every date has some."""

import csv
import json
import sys
from collections import Counter
from datetime import date

weekday, totals = date.fromisoformat(sys.argv[1]).strftime("%a"), Counter()
with open("orders/orders.csv") as orders:
    for order in csv.DictReader(orders):
        if order["weekday"] == weekday:
            totals[order["region"]] += int(order["cents"])
print(json.dumps(totals))
