goal: Publish the day's sales by region
workspace: .
private: orders/
public: totals.json  # it is made from the orders, but a model may see it
params:
  day: {type: string, format: date, default: today}  # in a schedule, the day for which the run was scheduled
on_escalation: fail

nodes:
  - id: total
    run: python3 total.py "$PARAM_DAY" > totals.json
    repair: false  # a model's command could not read the orders

  - id: render
    goal: Render the totals as the day's report
    needs: total
    sees_private: false  # so a model may be shown what it prints
    run: python3 render.py totals.json --date "$PARAM_DAY" > report.txt  # fails, as the option is --day
    ensures:
      - run: python3 check_report.py

  - id: read
    needs: render
    run: |
      python3 -c 'import json, sys; print(json.dumps({"text": sys.stdin.read()}))' < report.txt > "$REPLAN_OUTPUT"
    outputs: {text: string}

  - id: publish  # an outside effect below a model's work waits for approval anyway, and this one always does
    needs: read
    inputs: {text: read.text}
    requires:
      - operator: Publish this report?
    expires: 20h  # while a run waits, the next night's is skipped
    tool: publish
