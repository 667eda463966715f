"""Taking out of any JSON what would give a sealed check away: its text as it was written, and what it printed."""

from typing import Any

_HARMLESS = {"sealed", "passed", "level", "kind", "summary", "private", "action", "action_log", "at", "tree"}
_USERS_OWN = {"outputs", "params", "payload", "args"}  # where "sealed" is a word like any other
_STAND_INS = {"check": "a sealed check", "output": ""}


def without_sealed(value: Any) -> Any:
    """A check, a verdict and a failure are each marked `sealed`. A field not known to be harmless is blanked."""
    if isinstance(value, list | tuple):
        return [without_sealed(item) for item in value]
    if not isinstance(value, dict):
        return value
    if value.get("sealed") is True:
        return {key: item if key in _HARMLESS else _STAND_INS.get(key) for key, item in value.items()}
    if value.get("status") == "sealed":  # a candidate that a sealed check stopped
        value = value | {"log": None}
    return {key: item if key in _USERS_OWN else without_sealed(item) for key, item in value.items()}
