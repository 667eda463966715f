import json
import subprocess
import sys
import uuid

import pytest
from structlog.contextvars import merge_contextvars
from structlog.testing import capture_logs
from temporalio.client import Client as Temporal
from temporalio.client import Interceptor, OutboundInterceptor
from temporalio.converter import DataConverter

from replan import Client, Settings
from replan.runtime import telemetry
from replan.stack.worker import _fingerprints
from tests.harness import Engine, repair

SECRET = "hunter2-hunter2"
TRACE, CALLER = "0af7651916cd43dd8448eb211c80319c", "b7ad6b7169203331"
QUICK = {"goal": "Write", "nodes": [{"id": "a", "write": "a.txt", "text": "a"}]}


@pytest.fixture
def opening(database_url, temporal_address, bwrap, tmp_path):
    """Spans are flushed as the engine closes, so each test opens its own."""
    return Engine.open(database_url, temporal_address, bwrap, tmp_path)


def values(attributes):
    return {each.key: getattr(each.value, each.value.WhichOneof("value")) for each in attributes}


def roots(spans):
    ids = {span.span_id for span in spans}
    return [span for span in spans if span.parent_span_id not in ids]


async def test_a_mended_run_is_one_connected_trace_with_no_secret_and_no_text(collector, opening):
    task = """
        nodes:
          - {id: title, write: title.txt, text: some-file-words}
          - {id: copy, needs: title, secrets: [KEY], run: echo $KEY some-command-words; false,
             ensures: [{run: cmp title.txt copy.txt}]}
    """
    with capture_logs([merge_contextvars]) as lines:
        async with opening as engine:
            engine.model.script(repair("cp title.txt copy.txt # some-reply-words"))
            await engine.start(secrets={"KEY": SECRET})
            summary = await engine.run(task)
            await (await engine.client.temporal()).get_workflow_handle(summary["id"]).result()
    assert summary["status"] == "accepted"

    spans = collector.spans()
    by_id, named = {span.span_id: span for span in spans}, {span.name: span for span in spans}
    (root,) = roots(spans)
    assert (root.name, root.parent_span_id, {span.trace_id for span in spans}) == ("submit", b"", {root.trace_id})

    def path(span):
        return [*path(by_id[span.parent_span_id]), span.name] if span.parent_span_id else [span.name]

    assert path(named["chat scripted"]) == ["submit", "lane", "ask copy", "chat scripted"]
    assert path(named["check run"]) == ["submit", "lane", "run copy", "check run"]
    assert path(named["run accept"]) == ["submit", "lane", "run accept"]
    assert {"begin", "run", "run title"} <= named.keys()
    call = values(named["chat scripted"].attributes)
    assert (call["gen_ai.operation.name"], call["gen_ai.request.model"]) == ("chat", "scripted")
    assert call["gen_ai.usage.output_tokens"] == summary["spent"]["output_tokens"]
    sent = b"".join(body for _, body in collector.bodies)
    assert SECRET.encode() not in sent and b"-words" not in sent

    metrics = collector.metrics()

    def counts(name):
        return {next(iter(values(each.attributes).values())): each.as_int for each in metrics[name].sum.data_points}

    assert counts("replan.recoveries") == {"repair": 1}
    assert counts("replan.spend.tokens") == {kind: summary["spent"][f"{kind}_tokens"] for kind in ("input", "output")}
    assert metrics["replan.churn"].histogram.data_points[0].count == 1
    queues = {values(each.attributes)["replan.queue"] for each in metrics["replan.queue.delay"].histogram.data_points}
    assert queues >= {engine.settings.task_queue, f"{engine.settings.task_queue}.models"}

    steps = [line for line in lines if line["event"] == "step ended"]
    assert {(line["run"], line["node"], line["trace_id"]) for line in steps} == {
        (summary["id"], "copy", root.trace_id.hex())
    }
    assert [line["state"] for line in steps if line["step"] == "run"] == ["failed", "verified"]


class Tracing(Interceptor):
    """Sends the header that the SDKs' own tracing interceptors send."""

    def intercept_client(self, next):
        class Outbound(OutboundInterceptor):
            async def start_workflow(self, input):
                carrier = {"traceparent": f"00-{TRACE}-{CALLER}-01"}
                input.headers = {"_tracer-data": DataConverter.default.payload_converter.to_payload(carrier)}
                return await super().start_workflow(input)

        return Outbound(next)


async def test_a_trace_goes_on_from_a_temporal_client_and_from_a_remote_submitter(collector, opening):
    async with opening as engine:
        await engine.start()
        temporal = await Temporal.connect(engine.settings.temporal_address, interceptors=[Tracing()])
        await temporal.execute_workflow("RunTask", QUICK, id=uuid.uuid4().hex, task_queue=engine.settings.task_queue)
        data, trace = json.dumps(QUICK).encode(), f"00-{TRACE}-{CALLER}-01"
        await engine.client.wait(await engine.client.submit_remote(data, by="ci", trace=trace))
    spans = collector.spans()
    assert {span.trace_id.hex() for span in spans} == {TRACE}
    assert [(span.name, span.parent_span_id.hex()) for span in roots(spans)] == [("submit", CALLER)] * 2


async def test_a_submitter_without_telemetry_sends_nothing_and_its_run_still_has_one_root(
    collector, opening, monkeypatch
):
    with monkeypatch.context() as patch:
        patch.delenv("OTEL_EXPORTER_OTLP_ENDPOINT")
        async with opening as engine:
            run = await engine.submit(QUICK)
    assert collector.bodies == []
    async with await Client.connect(engine.settings, worker=False) as client:
        await engine.start()
        try:
            await (await client.temporal()).get_workflow_handle(run).result()
        finally:
            await engine.stop()
    assert [(span.name, span.parent_span_id) for span in roots(collector.spans())] == [("run", b"")]


def test_with_no_variable_set_a_worker_imports_no_opentelemetry():
    code = (
        "import sys, replan.worker.process; from replan.runtime import telemetry; telemetry.start()\n"
        "with telemetry.submitting('run'): sys.exit(any(name.startswith('opentelemetry') for name in sys.modules))"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@pytest.mark.parametrize(
    ("variables", "signals"),
    [
        ({"OTEL_SERVICE_NAME": "x", "OTEL_EXPORTER_OTLP_ENDPOINT": ""}, set()),
        ({"OTEL_EXPORTER_OTLP_TRACES_ENDPOINT": "x"}, {"TRACES"}),
        ({"OTEL_EXPORTER_OTLP_ENDPOINT": "x", "OTEL_TRACES_EXPORTER": "none"}, {"METRICS"}),
        ({"OTEL_EXPORTER_OTLP_ENDPOINT": "x", "OTEL_SDK_DISABLED": "TRUE"}, set()),
    ],
)
def test_only_a_signal_with_somewhere_to_go_is_on(variables, signals):
    assert telemetry.configured(variables).keys() == signals


def test_the_embedded_worker_is_restarted_for_a_changed_variable(monkeypatch):
    before = _fingerprints(Settings(), [])
    monkeypatch.setenv("OTEL_SERVICE_NAME", "other")
    assert _fingerprints(Settings(), []).keys() - before.keys() == {"OTEL_SERVICE_NAME"}
