"""The one door to a model. It masks secrets both ways, and never tries a call twice: the engine owns retries."""

import asyncio
import importlib
import json
from typing import TYPE_CHECKING

from msgspec.structs import replace

from replan.common.text import printable, storable, trim
from replan.models.calls import Progress, Reply, Request, Unbilled, Usage, is_unbilled
from replan.models.local import LocalModel
from replan.models.prices import Prices
from replan.models.schemas import strict_form
from replan.plans.errors import Fault
from replan.runtime import telemetry
from replan.runtime.masking import Mask
from replan.runtime.settings import Settings

if TYPE_CHECKING:
    from replan.models.hosted import HostedModel

__all__ = ["Gateway", "Progress", "Reply", "Request", "Unbilled", "Usage", "is_unbilled"]

FRAMING_TOKENS = 512
"""Room for what a provider adds to a prompt: its chat template, and its own words about the schema."""


class Gateway:
    def __init__(self, settings: Settings) -> None:
        self.name: str = settings.model
        self.enabled: bool = settings.model != "none"
        self._settings = settings
        self._mask = Mask.of(settings)
        self._prices = Prices(settings)
        self._local = LocalModel(settings.cache) if settings.has_local_model else None
        self._hosted: HostedModel | None = None
        self._connecting = asyncio.Lock()

    async def ready(self, progress: Progress) -> None:
        """Download, prepare and load the local model, as far as that is still to do."""
        if self._local:
            try:
                await self._local.ready(progress)
            except Fault as fault:
                raise self._masked(fault) from None
        elif self.enabled:
            await asyncio.to_thread(self._prices.most, 1, 1)  # `most` would load the table on the event loop
            await asyncio.to_thread(importlib.import_module, "replan.models.hosted")  # or a first call would seem slow

    def most(self, request: Request) -> Usage:
        """The most that the call can cost. No tokenizer makes more than one token of a byte."""
        request = self._outgoing(request)
        text = request.system + request.user + request.opening
        if request.schema and not self._local:
            text += json.dumps(strict_form(request.schema) or request.schema)
        read = len(text.encode()) + FRAMING_TOKENS
        written = request.max_tokens + request.thinking
        return self._prices.bounded(Usage(read, written, 0.0 if self._local else self._prices.most(read, written)))

    async def ask(self, request: Request) -> Reply:
        """Make one call. The reply's text is safe to store; any failure is a `Fault`."""
        with telemetry.model_call(self._settings, request.max_tokens) as span:
            try:
                reply = await self._call(self._outgoing(request))
            except Fault as fault:
                raise self._masked(fault) from None  # the cause may quote the key
            span["gen_ai.usage.input_tokens"] = reply.usage.input_tokens or None
            span["gen_ai.usage.output_tokens"] = reply.usage.output_tokens or None
        usage = self._prices.bounded(reply.usage) if reply.usage.input_tokens else self.most(request)
        return replace(reply, text=self._clean(reply.text), usage=usage)

    async def close(self) -> None:
        if self._local:
            await self._local.close()
        if hosted := self._hosted:
            self._hosted = None
            await hosted.close()

    async def _call(self, request: Request) -> Reply:
        if not self.enabled:
            raise Unbilled("REPLAN_MODEL is `none`, so there is no model to ask.", curable=False)
        if self._local:
            return await self._local.ask(request, self._settings.model_timeout)
        async with self._connecting:
            if self._hosted is None:
                module = await asyncio.to_thread(importlib.import_module, "replan.models.hosted")  # takes seconds
                self._hosted = await module.HostedModel.connect(self._settings, self._prices)
        return await self._hosted.ask(request)

    def _outgoing(self, request: Request) -> Request:
        if not self._local:  # most servers refuse, or ignore, a turn that is left open
            request = replace(request, user="\n".join(filter(None, (request.user, request.in_words))), opening="")
        system, user, opening = map(self._clean, (request.system, request.user, request.opening))
        return replace(request, system=system, user=user, opening=opening, in_words="")

    def _clean(self, text: str) -> str:
        return self._mask.text(storable(text))

    def _masked(self, fault: Fault) -> Fault:
        message = trim(printable(self._clean(str(fault))), 1500)
        return type(fault)(message, curable=fault.curable, retry_after=fault.retry_after)
