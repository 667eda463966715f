"""The console's words for reasons, decisions and states."""

from typing import NamedTuple

from replan.reports import wording

MARKS = wording.MARKS | {"skipped": "»", "pending": "…", "running": "▶", "waiting": "?", "paused": "‖"}
MARKS |= {"accepted": "✓", "cancelled": "■", "added": "+", "removed": "-", "changed": "~", "unchanged": "="}

REASONS = {
    "budget": "A budget is spent",
    "churn": "The plan keeps changing",
    "invariant": "An invariant is false",
    "gave_up": "It could not be mended",
    "not_repairable": "It needs a person to mend it",
    "approval": "An approval is needed",
    "effect_failed": "An outside effect failed",
    "outcome_unknown": "An effect may have happened",
    "undo_failed": "An undo failed",
    "fault": "The machinery failed",
}


class Decision(NamedTuple):
    label: str
    field: str = ""  # the label of what it takes
    example: str = ""
    grave: bool = False  # it ends the run


DECISIONS = {
    "approve": Decision("Approve"),
    "reject": Decision("Reject"),
    "retry": Decision("Retry"),
    "action": Decision("Change the action", "A command, or an action as JSON", "make all"),
    "hint": Decision("Hint", "What the model should know", "The library is in vendor/"),
    "grant": Decision("Grant budget", "Amounts to add", "repairs=1 replans=1 tokens=50000 usd=2 time=10m"),
    "done": Decision("It happened", "Its outputs as JSON, if it has any", '{"name": "value"}'),
    "not-done": Decision("It did not happen"),
    "skip": Decision("Skip"),
    "undo": Decision("Undo and end", grave=True),
    "cancel": Decision("Cancel the run", grave=True),
}

FATES = {
    "undone": "Undoes",
    "removed": "Removes",
    "added": "Adds",
    "runs": "Runs",
    "mended": "Goes back to mending",
    "verified": "Counts as verified",
    "skipped": "Skips",
    "reused": "Runs again if its view changes",
    "follows": "Then may run",
}

METERS = {"usd": "Dollars", "verifier_tokens": "Verifier tokens", "sandbox_runs": "Sandbox runs"}
TABS = {
    "": "Plan",
    "/nodes": "Nodes",
    "/timeline": "Timeline",
    "/revisions": "Revisions",
    "/result": "Result",
    "/audit": "Audit",
}
