"""Spans and metrics. OpenTelemetry is imported only once an `OTEL_*` variable names somewhere to send them.

A run has one trace. Its parent is stored with the run, so any worker can add to it, however much later.
Only ids, names and numbers are recorded: never a command, an output, a prompt or an error's text.
"""

import hashlib
import os
import re
from collections.abc import Mapping
from contextlib import AbstractContextManager, nullcontext
from typing import TYPE_CHECKING

from replan.plans.state.records import Setup
from replan.runtime.settings import Settings

if TYPE_CHECKING:
    from replan.runtime.otel import Exporting

Attributes = dict[str, str | int | float | bool | None]
"""What a span gives its block, to add to. `error.type` marks it as failed."""

_TRACEPARENT = re.compile(r"00-(?!0{32})[0-9a-f]{32}-(?!0{16})[0-9a-f]{16}-[0-9a-f]{2}")

exporters: dict[str, str] = {}
"""Signal to exporter. It is empty while telemetry is off, which is all that a hot path has to test."""
_exporting: "Exporting | None" = None
_users = 0


def configured(variables: Mapping[str, str]) -> dict[str, str]:
    """Unlike OpenTelemetry's own default, no endpoint means no export."""
    if variables.get("OTEL_SDK_DISABLED", "").lower() == "true":
        return {}
    found = {}
    for signal in ("TRACES", "METRICS"):
        endpoint = variables.get(f"OTEL_EXPORTER_OTLP_{signal}_ENDPOINT") or variables.get(
            "OTEL_EXPORTER_OTLP_ENDPOINT"
        )
        name = variables.get(f"OTEL_{signal}_EXPORTER", "").strip().lower() or ("otlp" if endpoint else "none")
        if name != "none":
            found[signal] = name
    return found


def start() -> None:
    """Each call is matched by one of `stop`."""
    global _users
    _users += 1
    if _users == 1:
        exporters.update(configured(os.environ))


def stop() -> "Exporting | None":
    """After the last user: whatever is left to flush and shut down."""
    global _users, _exporting
    _users = max(_users - 1, 0)
    if _users:
        return None
    exporters.clear()
    last, _exporting = _exporting, None
    return last


def exporting() -> "Exporting":
    global _exporting
    if _exporting is None:
        from replan.runtime.otel import Exporting

        _exporting = Exporting(exporters)
    return _exporting


def span(
    name: str, attributes: Attributes, *, parent: str | None = None, began: float | None = None, kind: str = "INTERNAL"
) -> AbstractContextManager[Attributes]:
    """A child of the current span, or of the one that the traceparent `parent` names."""
    return exporting().span(name, attributes, parent, began, kind) if exporters else nullcontext(attributes)


def valid(traceparent: str | None) -> str | None:
    """W3C Trace Context has one that is malformed ignored."""
    return traceparent if traceparent and _TRACEPARENT.fullmatch(traceparent) else None


def current() -> str | None:
    """The current span, as a traceparent."""
    return exporting().current() if exporters else None


def parent_of(run: str, setup: Setup) -> str:
    """A run whose submitter had no telemetry gets ids that every worker works out alike."""
    if setup.trace:
        return setup.trace
    ids = hashlib.sha256(f"{run}\n{setup.digest}\n{setup.tree.address}".encode()).hexdigest()
    return exporting().sampled(ids[:32], ids[32:48]) if exporters else f"00-{ids[:32]}-{ids[32:48]}-00"


def in_logs(run: str, setup: Setup) -> dict[str, str]:
    return {"run": run, "trace_id": parent_of(run, setup)[3:35]}


def submitting(run: str, parent: str | None = None) -> AbstractContextManager[Attributes]:
    return span("submit", {"replan.run": run}, parent=valid(parent), kind="PRODUCER")


def model_call(settings: Settings, max_tokens: int) -> AbstractContextManager[Attributes]:
    """By the GenAI conventions."""
    provider, _, name = settings.model.partition(":")
    if settings.model_url:
        provider, name = "openai", settings.model  # the conventions name the protocol where the provider is unknown
    attributes: Attributes = {
        "gen_ai.operation.name": "chat",
        "gen_ai.provider.name": provider,
        "gen_ai.request.model": name or provider,
        "gen_ai.request.max_tokens": max_tokens,
    }
    return span(f"chat {name or provider}", attributes, kind="CLIENT")
