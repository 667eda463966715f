"""A durable engine for long-running plans."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from replan.client.client import Client
    from replan.client.queries import Update
    from replan.client.sync import SyncClient
    from replan.client.types.administration import Schedule
    from replan.client.types.audits import Audit, Verification
    from replan.client.types.escalations import EscalationSummary, OpenEscalation
    from replan.client.types.runs import Event, ListedRun, LogEntry, NodeSummary, Summary
    from replan.client.types.searches import Candidate
    from replan.plans.errors import Fault, Refused, ReplanError
    from replan.plans.spec.checks import Check
    from replan.plans.spec.nodes import Node
    from replan.plans.spec.task import Task
    from replan.runtime.settings import Settings
    from replan.tools.registry import ToolContext, tool

__all__ = [
    "Audit",
    "Candidate",
    "Check",
    "Client",
    "EscalationSummary",
    "Event",
    "Fault",
    "ListedRun",
    "LogEntry",
    "Node",
    "NodeSummary",
    "OpenEscalation",
    "Refused",
    "ReplanError",
    "Schedule",
    "Settings",
    "Summary",
    "SyncClient",
    "Task",
    "ToolContext",
    "Update",
    "Verification",
    "tool",
]

_HOMES = {
    "client.client": ["Client"],
    "client.sync": ["SyncClient"],
    "client.queries": ["Update"],
    "client.types.administration": ["Schedule"],
    "client.types.audits": ["Audit", "Verification"],
    "client.types.escalations": ["EscalationSummary", "OpenEscalation"],
    "client.types.runs": ["Event", "ListedRun", "LogEntry", "NodeSummary", "Summary"],
    "client.types.searches": ["Candidate"],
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
            if module.startswith("client."):
                import_module("replan.client.types.yaml_support")
            return getattr(import_module(f"replan.{module}"), name)
    raise AttributeError(f"module 'replan' has no attribute {name!r}")
