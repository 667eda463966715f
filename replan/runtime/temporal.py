"""The connection to Temporal."""

import logging
from collections.abc import Sequence
from datetime import timedelta
from functools import cache
from pathlib import Path
from typing import Any

import msgspec
from temporalio.api.common.v1 import Payload
from temporalio.api.enums.v1 import TaskQueueType
from temporalio.api.taskqueue.v1 import PollerInfo, TaskQueue
from temporalio.api.workflowservice.v1 import DescribeTaskQueueRequest
from temporalio.client import Client
from temporalio.converter import (
    CompositePayloadConverter,
    DataConverter,
    DefaultPayloadConverter,
    JSONPlainPayloadConverter,
)
from temporalio.runtime import LogForwardingConfig, LoggingConfig, Runtime, TelemetryConfig, TelemetryFilter
from temporalio.service import HttpConnectProxyConfig, TLSConfig

from replan.common.text import canonical
from replan.plans.errors import Refused, ReplanError
from replan.runtime.masking import Mask
from replan.runtime.settings import Settings, tunnel_name

_SOCKET_PATH = 108  # bytes, at most


class _Json(JSONPlainPayloadConverter):
    """The same JSON as the SDK's own converter has, several times as fast."""

    def to_payload(self, value: Any) -> Payload:
        return Payload(metadata={"encoding": self.encoding.encode()}, data=canonical(value))

    def from_payload(self, payload: Payload, type_hint: type | None = None) -> Any:
        return msgspec.json.decode(payload.data, type=type_hint or Any)


class _Payloads(CompositePayloadConverter):
    def __init__(self) -> None:
        super().__init__(*DefaultPayloadConverter.default_encoding_payload_converters[:-1], _Json())


@cache
def _runtime() -> Runtime:
    """Left to itself the SDK's core logs on stdout, unmasked. It would warn of each tunnel, that DNS is not used."""
    usual = TelemetryFilter(core_level="WARN", other_level="ERROR").formatted()
    forwarding = LogForwardingConfig(logging.getLogger("temporalio.core"))
    logs = LoggingConfig(f"{usual},temporal_sdk_bridge::client=ERROR", forwarding)
    return Runtime(telemetry=TelemetryConfig(logging=logs))


async def connect(settings: Settings) -> Client:
    if settings.temporal_address is None:
        raise ReplanError("No Temporal server is set. Run `replan up`, or set REPLAN_TEMPORAL_ADDRESS.")
    try:
        return await Client.connect(
            settings.temporal_address,
            namespace=settings.temporal_namespace,
            api_key=settings.temporal_api_key.get_secret_value() if settings.temporal_api_key else None,
            data_converter=DataConverter(_Payloads),
            tls=_tls(settings),
            runtime=_runtime(),
            http_connect_proxy_config=_tunnel(settings.home / tunnel_name(settings.temporal_address)),
            connect_timeout=timedelta(seconds=10),
        )
    except (RuntimeError, ValueError) as error:
        raise ReplanError(
            f"Temporal at {settings.temporal_address} cannot be reached. Check that it is running, and check the "
            f"REPLAN_TEMPORAL_* settings. The cause: {Mask.of(settings).text(str(error))}"
        ) from None


async def pollers(client: Client, queue: str, timeout: timedelta | None = None) -> Sequence[PollerInfo]:
    """The workers that have asked for a queue's activities in the last five minutes."""
    request = DescribeTaskQueueRequest(
        namespace=client.namespace,
        task_queue=TaskQueue(name=queue),
        task_queue_type=TaskQueueType.TASK_QUEUE_TYPE_ACTIVITY,
    )
    return (await client.workflow_service.describe_task_queue(request, timeout=timeout)).pollers


def _tunnel(path: Path) -> HttpConnectProxyConfig | None:
    """The embedded server's port admits only processes that it can look into. Its socket admits the home's owner."""
    return HttpConnectProxyConfig(f"unix:{path}") if len(bytes(path)) < _SOCKET_PATH and path.is_socket() else None


def _tls(settings: Settings) -> TLSConfig | bool | None:
    if not (settings.temporal_ca or settings.temporal_cert):
        return settings.temporal_tls  # with None, the SDK turns TLS on for an API key
    return TLSConfig(
        server_root_ca_cert=_read(settings.temporal_ca, "REPLAN_TEMPORAL_CA"),
        client_cert=_read(settings.temporal_cert, "REPLAN_TEMPORAL_CERT"),
        client_private_key=_read(settings.temporal_key, "REPLAN_TEMPORAL_KEY"),
    )


def _read(path: Path | None, setting: str) -> bytes | None:
    try:
        return path.read_bytes() if path else None
    except OSError as error:
        raise Refused(f"{setting}: {path} cannot be read ({error.strerror}). It should name a PEM file.") from None
