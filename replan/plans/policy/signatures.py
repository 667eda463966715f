"""What makes two attempts the same one, for the quarantine ledger."""

from typing import Any

from replan.common.text import canonical, digest
from replan.plans.policy.shell_tokens import tokens
from replan.plans.spec.nodes import Node

_SETTINGS = {"outputs", "timeout", "queue", "env", "network", "effect", "sees_private"}
"""What can change how an action ends. Retries, budgets and the like cannot, so changing them does not make it new."""


def signature(node: Node, *, inputs: dict[str, Any], view: str, effects: int) -> str:
    """A digest of the node's current action in canonical form, together with its circumstances."""
    asked = {"asked": [node.goal, node.context]} if node.typed_action.by_model else {}  # the goal is its instruction
    return digest(
        {
            "action": _canonical(node.action or {}),
            "requires": sorted({canonical(_canonical(check.plain())) for check in node.requires}),
            "ensures": sorted({canonical(_canonical(check.plain())) for check in node.ensures}),
            "settings": node.model_dump(mode="json", include=_SETTINGS, exclude_defaults=True),
            **asked,
            "secrets": sorted(node.secrets),
            "inputs": inputs,
            "view": view,
            "effects": effects,
        }
    )


def _canonical(keys: dict[str, Any]) -> dict[str, Any]:
    if "run" not in keys:
        return keys
    # With a line end added, the last command ends as all the others do, however it was typed.
    return {**keys, "run": [tuple(token) for token in tokens(keys["run"].removesuffix("\n") + "\n")]}
