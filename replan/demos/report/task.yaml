# Seven steps, three of them in parallel. `by_month` passes an option that summarize.py does not have.
goal: Turn raw orders into a checked revenue report
workspace: .
invariants:
  - file: orders.csv
nodes:
  - id: clean
    goal: Drop the orders that have no amount
    run: grep -v ',$' orders.csv > clean.csv
    ensures:
      - file: clean.csv
        contains: order,month,region,product,cents
  - id: by_region
    goal: Sum the revenue of each region
    needs: clean
    run: python3 summarize.py clean.csv --by region > by_region.csv
    ensures:
      - run: python3 check_sums.py region
  - id: by_product
    goal: Sum the revenue of each product
    needs: clean
    run: python3 summarize.py clean.csv --by product > by_product.csv
    ensures:
      - run: python3 check_sums.py product
  - id: by_month
    goal: Sum the revenue of each month
    needs: clean
    run: python3 summarize.py clean.csv --group month > by_month.csv
    ensures:
      - run: python3 check_sums.py month
  - id: total
    goal: Add up all the revenue
    needs: clean
    run: |
      awk -F, 'NR > 1 { sum += $5 } END { printf "{\"cents\": %d}", sum }' clean.csv > "$REPLAN_OUTPUT"
    outputs:
      cents: {type: integer, minimum: 1}
  - id: report
    goal: Write the report
    needs: [by_region, by_product, by_month, total]
    inputs: {cents: total.cents}
    run: python3 render.py "$INPUT_CENTS" by_region.csv by_product.csv by_month.csv > report.md
  - id: archive
    goal: Pack the report with its tables
    needs: report
    run: tar -czf report.tar.gz report.md by_*.csv
accept:
  - run: for column in region product month; do python3 check_sums.py "$column"; done
  - run: tar -xzOf report.tar.gz report.md | cmp - report.md
  - file: report.md
    contains: "| 2026-06 |"
