"""Running a search: its model calls, gates and rankers. Start at `searching`; `replan.search` has the rules."""
