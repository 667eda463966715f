"""What a new embedded worker takes over from the one that it replaces: the secrets and tools that live runs need."""

import os
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from replan.plans.errors import Refused
from replan.runtime.settings import SECRET_PREFIX, Settings
from replan.stack import sources
from replan.stack.running_worker import RunningWorker
from replan.tools.servers import read_servers

_CURE = "Let that run end, or cancel it. To change the worker anyway, run `replan down` first."


class Handover(NamedTuple):
    settings: Settings
    folders: list[str]  # where the tools' modules are
    kept: dict[str, str]  # each variable that is taken over, with a run that needs it


def hand_over(old: RunningWorker, old_folders: list[str], settings: Settings, folders: list[str]) -> Handover:
    """Add to a shell's settings what it lacks and live runs need. Refused if the shell has something else there."""
    if old.database_url != settings.database_url or (needs := old.needs()) is None:
        return Handover(settings, folders, {})
    variables = old.environment
    secrets = {
        name.removeprefix(SECRET_PREFIX): variables[name] for name in variables if name.startswith(SECRET_PREFIX)
    }
    needed_secrets, kept = dict(needs.secrets), {}

    old_mcp = Path(variables["REPLAN_MCP"]) if variables.get("REPLAN_MCP") else None
    old_servers = _servers(old_mcp, secrets)
    servers = {server: run for name, run in needs.tools.items() if (server := name.partition(".")[0]) in old_servers}
    if old_mcp and servers:
        run = min(servers.values())
        if settings.mcp is None:
            settings, kept["REPLAN_MCP"] = settings.model_copy(update={"mcp": old_mcp}), run
        elif lost := sorted(servers.keys() - _servers(settings.mcp, secrets | settings.secrets)):
            raise Refused(f'The run {servers[lost[0]]} needs the MCP server "{lost[0]}" of {old_mcp}. {_CURE}')
        assert settings.mcp
        text = settings.mcp.read_text(errors="replace")
        needed_secrets |= {name: run for name in secrets if f"${{{name}}}" in text}

    users = [run for name, run in needs.tools.items() if name.partition(".")[0] not in old_servers]
    if users := [*users, *needs.strategies.values()]:
        modules, folders = _modules(variables, old_folders, settings.tools, folders, min(users))
        if set(modules) != set(settings.tools):
            kept["REPLAN_TOOLS"] = min(users)
        settings = settings.model_copy(update={"tools": modules})

    lacking = {name: secrets[name] for name in needed_secrets if name in secrets and name not in settings.secrets}
    kept |= {SECRET_PREFIX + name: needed_secrets[name] for name in lacking}
    return Handover(settings.model_copy(update={"secrets": settings.secrets | lacking}), folders, kept)


def _servers(file: Path | None, secrets: dict[str, str]) -> set[str]:
    """The names of the MCP servers in a file. One that can no longer be read has none."""
    with suppress(Refused):
        return set(read_servers(file, secrets)) if file else set()
    return set()


def _modules(
    variables: dict[str, str], old_folders: list[str], modules: list[str], folders: list[str], run: str
) -> tuple[list[str], list[str]]:
    """The old worker's modules with the shell's, and their folders. Which module has which tool is not known here."""
    old_path = [*filter(None, variables.get("PYTHONPATH", "").split(os.pathsep)), *old_folders]
    named = filter(None, variables.get("REPLAN_TOOLS", "").split(","))
    old_modules = [module for module in named if sources.exists(module, old_path)]
    folders = list(dict.fromkeys([*folders, *sources.tool_folders(old_modules, old_path)]))
    for module in old_modules:
        was, would_be = sources.location(module, old_path), sources.location(module, [*sources.python_path(), *folders])
        if was and was != would_be:
            raise Refused(f"The run {run} may need the tools in {was}, and this shell has {would_be} instead. {_CURE}")
    return list(dict.fromkeys([*old_modules, *modules])), folders
