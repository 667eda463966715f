"""The OpenTelemetry SDK behind `telemetry`. The providers are Replan's own, so a host program keeps its global ones."""

import os
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar

import structlog
from opentelemetry import trace
from opentelemetry.context import Context
from opentelemetry.exporter.otlp.proto.http.metric_exporter import OTLPMetricExporter
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import ConsoleMetricExporter, PeriodicExportingMetricReader
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor, ConsoleSpanExporter
from opentelemetry.sdk.trace.id_generator import RandomIdGenerator
from opentelemetry.sdk.trace.sampling import Decision
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from replan.plans.core import budgets
from replan.plans.state import events
from replan.plans.state.lifecycle import ENDED
from replan.plans.state.records import Json
from replan.plans.state.run import Run
from replan.runtime.telemetry import Attributes, parent_of

log = structlog.get_logger()

_TIERS: dict[type[events.Event], str] = {
    events.NodeRetried: "retry",
    events.NodeRepaired: "repair",
    events.PlanRevised: "replan",
    events.EscalationOpened: "operator",
}
_SECONDS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300, 1800)
_CHURN = (0, 0.25, 0.5, 1, 1.5, 2, 4)
_W3C = TraceContextTextMapPropagator()
_chosen: ContextVar[str | None] = ContextVar("chosen", default=None)


class _Ids(RandomIdGenerator):
    """Random, but for a span whose children have gone before it."""

    def generate_trace_id(self) -> int:
        return int(chosen[3:35], 16) if (chosen := _chosen.get()) else super().generate_trace_id()

    def generate_span_id(self) -> int:
        return int(chosen[36:52], 16) if (chosen := _chosen.get()) else super().generate_span_id()


def _is_usable(signal: str, name: str) -> bool:
    """A variable that is meant for other programs must not stop a run."""
    protocol = os.getenv(f"OTEL_EXPORTER_OTLP_{signal}_PROTOCOL") or os.getenv("OTEL_EXPORTER_OTLP_PROTOCOL")
    if name == "console" or (name == "otlp" and protocol in (None, "", "http/protobuf")):
        return True
    log.warning(f"no {signal.lower()} are sent: use console, or otlp with http/protobuf", got=name, protocol=protocol)
    return False


class Exporting:
    def __init__(self, exporters: Mapping[str, str]) -> None:
        names = {signal: name for signal, name in exporters.items() if _is_usable(signal, name)}
        resource = Resource.create()
        if str(resource.attributes["service.name"]).startswith("unknown_service"):
            resource = resource.merge(Resource({"service.name": "replan"}))
        self._traces = TracerProvider(resource=resource, id_generator=_Ids())
        if name := names.get("TRACES"):
            spans = OTLPSpanExporter() if name == "otlp" else ConsoleSpanExporter(out=sys.stderr)
            self._traces.add_span_processor(BatchSpanProcessor(spans))
        readers = []
        if name := names.get("METRICS"):
            points = OTLPMetricExporter() if name == "otlp" else ConsoleMetricExporter(out=sys.stderr)
            readers.append(PeriodicExportingMetricReader(points))
        self._metrics = MeterProvider(readers, resource)
        self._tracer, meter = self._traces.get_tracer("replan"), self._metrics.get_meter("replan")
        self._runs = meter.create_counter("replan.runs", "{run}", "Runs that ended")
        self._attempts = meter.create_counter("replan.attempts", "{attempt}", "Attempts that came to a verdict")
        self._recoveries = meter.create_counter("replan.recoveries", "{recovery}", "Recoveries, by tier")
        self._tokens = meter.create_counter("replan.spend.tokens", "{token}", "Tokens of answered model calls")
        self._usd = meter.create_counter("replan.spend.usd", "{USD}", "Dollars of answered model calls")
        self._churn = meter.create_histogram(
            "replan.churn", "1", "The churn of each run at its end", explicit_bucket_boundaries_advisory=_CHURN
        )
        self._delay = meter.create_histogram(
            "replan.queue.delay", "s", "How long work waited for a worker", explicit_bucket_boundaries_advisory=_SECONDS
        )

    def shut_down(self) -> None:
        self._traces.shutdown()
        self._metrics.shutdown()

    @contextmanager
    def span(
        self, name: str, attributes: Attributes, parent: str | None, began: float | None, kind: str
    ) -> Iterator[Attributes]:
        context = _W3C.extract({"traceparent": parent}) if parent else None
        span = self._tracer.start_span(
            name, context, trace.SpanKind[kind], start_time=int(began * 1e9) if began else None
        )
        with trace.use_span(span, end_on_exit=True, record_exception=False, set_status_on_exception=False):
            try:
                yield attributes
            except Exception as error:
                attributes["error.type"] = type(error).__name__
                raise
            finally:
                span.set_attributes({key: value for key, value in attributes.items() if value is not None})
                if attributes.get("error.type"):
                    span.set_status(trace.StatusCode.ERROR)

    def current(self) -> str | None:
        carrier: dict[str, str] = {}
        _W3C.inject(carrier)
        return carrier.get("traceparent")

    def sampled(self, trace_id: str, span_id: str) -> str:
        """A traceparent, flagged as the sampler decides for a root with these ids."""
        decision = self._traces.sampler.should_sample(Context(), int(trace_id, 16), "run").decision
        flags = "01" if decision is Decision.RECORD_AND_SAMPLE else "00"
        return f"00-{trace_id}-{span_id}-{flags}"

    def waited(self, queue: str, seconds: float) -> None:
        self._delay.record(max(seconds, 0), {"replan.queue": queue})

    def committed(self, run: Run) -> None:
        """Count a commit's events. They are counted where they are committed, and so once."""
        for event in run.typed_events:
            if isinstance(event, events.NodeVerified | events.NodeFailed):
                self._attempts.add(1, {"replan.outcome": event.kind.removeprefix("node.")})
            elif type(event) in _TIERS:
                self._recoveries.add(1, {"replan.tier": _TIERS[type(event)]})
            elif isinstance(event, events.ModelAnswered):
                self._spent(event.used)
            elif isinstance(event, events.StatusChanged) and run.header.status in ENDED:
                self._ended(run)

    def _spent(self, used: Json) -> None:
        for kind in ("input", "output", "verifier"):
            if tokens := used.get(f"{kind}_tokens"):
                self._tokens.add(tokens, {"gen_ai.token.type": kind})
        self._usd.add(0 if used.get("unpriced") else used.get("usd", 0))

    def _ended(self, run: Run) -> None:
        """A span for the whole run. It is the root if the submitter made none."""
        status, parent, churn = run.header.status, parent_of(run.id, run.setup), budgets.churn(run)
        self._runs.add(1, {"replan.status": status})
        self._churn.record(churn)
        context = _W3C.extract({"traceparent": parent}) if run.setup.trace else Context()
        token = _chosen.set(None if run.setup.trace else parent)
        try:
            span = self._tracer.start_span("run", context, start_time=int(run.header.created_at * 1e9))
        finally:
            _chosen.reset(token)
        span.set_attributes({"replan.run": run.id, "replan.status": status, "replan.churn": churn})
        if status == "failed":
            span.set_status(trace.StatusCode.ERROR)
        span.end()
