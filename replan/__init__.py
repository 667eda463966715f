"""A durable engine for long-running plans."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from replan.client.client import Client
    from replan.client.sync import SyncClient
    from replan.plans.errors import Fault, Refused, ReplanError
    from replan.plans.spec.checks import Check
    from replan.plans.spec.nodes import Node
    from replan.plans.spec.task import Task
    from replan.runtime.settings import Settings
    from replan.tools.registry import ToolContext, tool

__all__ = [
    "Check",
    "Client",
    "Fault",
    "Node",
    "Refused",
    "ReplanError",
    "Settings",
    "SyncClient",
    "Task",
    "ToolContext",
    "tool",
]

_HOMES = {
    "client.client": ["Client"],
    "client.sync": ["SyncClient"],
    "plans.spec.checks": ["Check"],
    "plans.errors": ["Fault", "Refused", "ReplanError"],
    "plans.spec.nodes": ["Node"],
    "plans.spec.task": ["Task"],
    "runtime.settings": ["Settings"],
    "tools.registry": ["ToolContext", "tool"],
}


def __getattr__(name: str) -> object:
    """Import on first use, so that a command pays only for what it needs."""
    for module, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"replan.{module}"), name)
    raise AttributeError(f"module 'replan' has no attribute {name!r}")
