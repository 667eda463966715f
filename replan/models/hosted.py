"""Hosted providers and OpenAI-compatible servers, through pydantic-ai. Importing this takes seconds."""

import asyncio
import math
from contextlib import AsyncExitStack
from statistics import fmean
from typing import Any, Self, cast

import httpx2
from openai import AsyncOpenAI
from pydantic_ai import exceptions as errors
from pydantic_ai.direct import model_request
from pydantic_ai.messages import ModelRequest, ModelResponse, SystemPromptPart, UserPromptPart
from pydantic_ai.models import Model, ModelRequestParameters, infer_model
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.output import OutputObjectDefinition
from pydantic_ai.profiles.openai import OpenAIModelProfile
from pydantic_ai.providers import Provider, infer_provider, infer_provider_class
from pydantic_ai.providers.openai import OpenAIProvider
from pydantic_ai.settings import ModelSettings

from replan.models.calls import Reply, Request, Unbilled, Usage
from replan.models.prices import Prices
from replan.models.schemas import strict_form
from replan.models.thinking import thinking_options
from replan.plans.errors import Fault
from replan.runtime.settings import Settings

_CHECK_KEY = "refused the key. Check REPLAN_MODEL_KEY, or the provider's own variable"
_NO_QUOTA = "has no quota left. Add credit, or set another REPLAN_MODEL"
_INCURABLE = {
    401: _CHECK_KEY,
    402: _NO_QUOTA,
    403: _CHECK_KEY,
    404: "was not found. Check REPLAN_MODEL and REPLAN_MODEL_URL",
}
_NO_TAGS = ("\0<think>", "\0</think>")
"""Tags that no reply holds. pydantic-ai removes what is between a model's thinking tags, even inside a file."""


class HostedModel:
    def __init__(self, model: Model, settings: Settings, prices: Prices) -> None:
        self._model = model
        self._settings = settings
        self._prices = prices
        self._open = AsyncExitStack()

    @classmethod
    async def connect(cls, settings: Settings, prices: Prices) -> Self:
        try:
            model = await asyncio.to_thread(_build, settings)  # this imports the provider's SDK
        except Exception as error:  # each SDK has its own error for a missing key or package
            raise Unbilled(f'REPLAN_MODEL "{settings.model}" cannot be used: {error}', curable=False) from error
        model.profile["thinking_tags"] = _NO_TAGS
        hosted = cls(model, settings, prices)
        await hosted._open.enter_async_context(model)
        if settings.model_url and isinstance(model, OpenAIChatModel):
            hosted._open.push_async_callback(model.client.close)  # a provider closes only a client that it made
        return hosted

    async def close(self) -> None:
        await self._open.aclose()

    async def ask(self, request: Request) -> Reply:
        """One call. Its usage is zero if the server did not report any."""
        message = ModelRequest([SystemPromptPart(request.system), UserPromptPart(request.user)])
        try:
            async with asyncio.timeout(self._settings.model_timeout):
                response = await model_request(
                    self._model,
                    [message],
                    model_settings=self._options(request),
                    model_request_parameters=self._output(request),
                    instrument=False,  # its spans would hold the prompt
                )
        except Exception as error:  # SDKs let errors of their own through, and none may pass for a failed node
            raise _fault(error, self._settings) from error
        used = response.usage
        usage = Usage(used.input_tokens, used.output_tokens, self._prices.of(used))
        text, reason = response.text or "", response.finish_reason
        cut_off = reason == "length" or (bool(text) and reason in ("content_filter", "error"))
        return Reply(text, cut_off, usage, _logprob(response))

    def _options(self, request: Request) -> ModelSettings:
        most = request.max_tokens + request.thinking
        options: dict[str, Any] = {"max_tokens": most, "max_retries": 0, "timeout": self._settings.model_timeout}
        if request.thinking:
            options |= thinking_options(self._model, request)
        if request.logprobs and self._model.system == "openai":
            options["openai_logprobs"] = True
        if request.temperature is not None and "anthropic_thinking" not in options:
            options["temperature"] = request.temperature
        if request.seed is not None:
            options["seed"] = request.seed
        return cast(ModelSettings, options)

    def _output(self, request: Request) -> ModelRequestParameters:
        """Have the provider enforce the schema where it can, and otherwise put the schema in the prompt."""
        if request.schema is None:
            return ModelRequestParameters()
        strict = strict_form(request.schema)
        if strict and self._model.profile.get("supports_json_schema_output"):
            definition = OutputObjectDefinition(strict, name="reply", strict=True)
            return ModelRequestParameters(output_mode="native", output_object=definition)
        definition = OutputObjectDefinition(request.schema, name="reply", strict=False)
        return ModelRequestParameters(output_mode="prompted", output_object=definition)


def _logprob(response: ModelResponse) -> float | None:
    """Chat Completions gives them for the response, and OpenAI's Responses for each part."""
    details = [each.provider_details or {} for each in (response, *response.parts)]
    if (mean := details[0].get("avg_logprobs")) is None:  # Google's
        tokens = [token["logprob"] for each in details for token in each.get("logprobs", ())]
        mean = fmean(tokens) if tokens else None
    return mean if mean is not None and math.isfinite(mean) else None


def _build(settings: Settings) -> Model:
    key = settings.model_key.get_secret_value() if settings.model_key else None
    if settings.model_url:
        return _compatible(settings.model, settings.model_url, key)
    if ":" not in settings.model:
        raise ValueError("write `local`, `none` or `provider:name`, or set REPLAN_MODEL_URL too.")

    def with_key(name: str) -> Provider[Any]:
        provider: Any = infer_provider_class(name)
        return provider(api_key=key)  # type: ignore[no-any-return]  # the base class declares no `api_key`

    return infer_model(settings.model, with_key if key else infer_provider)


def _compatible(name: str, url: str, key: str | None) -> Model:
    async def keep_ours(request: httpx2.Request) -> None:
        """The SDK adds headers from OPENAI_* variables. Those are meant for OpenAI, not for this server."""
        for header in set(request.headers) - {"host", "accept", "content-type", "content-length", "user-agent"}:
            del request.headers[header]
        if key and request.url.host == httpx2.URL(url).host:
            request.headers["authorization"] = f"Bearer {key}"

    http = httpx2.AsyncClient(event_hooks={"request": [keep_ours]})
    client = AsyncOpenAI(base_url=url, api_key="unused", http_client=http)
    # Servers such as Ollama ignore the newer `max_completion_tokens`, and the call would then have no bound.
    is_openai = client.base_url.host.endswith((".openai.com", ".openai.azure.com"))
    profile = OpenAIModelProfile(openai_chat_supports_max_completion_tokens=is_openai)
    return OpenAIChatModel(name, provider=OpenAIProvider(openai_client=client), profile=profile)


def _fault(error: Exception, settings: Settings) -> Fault:
    model = f'The model "{settings.model}"'
    if isinstance(error, errors.ModelHTTPError):
        return _status_fault(error, model)
    causes = _causes(error)
    if any(isinstance(cause, httpx2.ConnectError | httpx2.ConnectTimeout) for cause in causes):
        return Unbilled(f"{model} could not be reached: {causes[-1]}")
    if isinstance(error, TimeoutError | errors.ModelTimeoutError):
        return Fault(f"{model} did not answer within {settings.model_timeout:g} s (REPLAN_MODEL_TIMEOUT).")
    if isinstance(error, errors.UserError | errors.ModelRequestRejectedError):
        return Unbilled(f"{model} cannot take this request: {error}", curable=False)
    return Fault(f"{model} gave no usable answer: {error}", curable=not isinstance(error, errors.ContentFilterError))


def _status_fault(error: errors.ModelHTTPError, model: str) -> Fault:
    status = error.status_code
    said = error.body.get("message", error.body) if isinstance(error.body, dict) else error.body
    detail = f"HTTP {status}: {said}"
    kind = Fault if error.in_stream else Unbilled
    if isinstance(error, errors.ModelQuotaExceededError):
        return kind(f"{model} {_NO_QUOTA}. {detail}", curable=False)
    if status in (408, 409, 429) or status >= 500:
        wait = error.retry_after if error.retry_after is not None and math.isfinite(error.retry_after) else None
        return kind(f"{model} is {'rate-limited' if status == 429 else 'unavailable'}. {detail}", retry_after=wait)
    return kind(f"{model} {_INCURABLE.get(status, 'refused the request')}. {detail}", curable=False)


def _causes(error: BaseException) -> list[BaseException]:
    return [error, *_causes(error.__cause__)] if error.__cause__ else [error]
