# intervals.py has a bug. The model sees a few cases; those that accept its work are sealed, and it never sees them.
goal: Mend the merging of booked time slots
workspace: .
sealed: [sealed.jsonl]
nodes:
  - id: mend
    goal: >-
      Fix `merge` in intervals.py. It takes [start, end] pairs in any order, and returns them sorted, with those that
      overlap or touch joined into one. It now shortens a slot that holds another, and leaves slots that touch apart.
    generate: intervals.py
    ensures:
      - cases: cases.jsonl
        function: intervals:merge
      - cases: sealed.jsonl
        function: intervals:merge
        sealed: true
