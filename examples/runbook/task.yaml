goal: Store prices as whole cents, and lose none of them
workspace: .
repair: false
on_escalation: fail
on_failure: undo

nodes:
  - id: back-up
    goal: Dump the table, and note what it holds
    network: true
    effect: none
    secrets: SHOP_URL
    run: |
      psql -XAt "$SHOP_URL" -f fingerprint.sql -v ON_ERROR_STOP=1 > fingerprint.txt
      psql -XAt "$SHOP_URL" -c 'SELECT sum(price::numeric) FROM products' > total.txt
      pg_dump "$SHOP_URL" --table=products --clean --if-exists --file=backup.sql
    ensures:
      - file: backup.sql
        contains: COPY public.products

  - id: approve
    needs: back-up
    approve: The table is backed up. Are its writers stopped, and may it be migrated?

  - id: migrate
    needs: approve
    network: true
    secrets: SHOP_URL
    requires:  # the approval may have taken days, and restoring an outdated backup would lose rows
      - run: psql -XAt "$SHOP_URL" -f fingerprint.sql | cmp - fingerprint.txt
        network: true
        secrets: SHOP_URL
    run: psql -X "$SHOP_URL" --single-transaction -v ON_ERROR_STOP=1 -f migrate.sql
    effect: undoable
    undo:
      run: psql -X "$SHOP_URL" --single-transaction -v ON_ERROR_STOP=1 -f backup.sql

  - id: check
    goal: The prices add up to what they did before
    needs: migrate
    network: true
    effect: none
    secrets: SHOP_URL
    run: |
      psql -XAt "$SHOP_URL" -v ON_ERROR_STOP=1 -v before="$(cat total.txt)" -f check.sql | tee verdict.txt
    ensures:
      - file: verdict.txt
        contains: The totals agree
