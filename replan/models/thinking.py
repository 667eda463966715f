"""A thinking budget in each provider's own setting. The generic one is silently dropped for an unknown model."""

from typing import Any

from pydantic_ai.models import Model

from replan.models.calls import Request

_EFFORTS = ((2048, "low"), (8192, "medium"))
_LEAST_FOR_ANTHROPIC = 1024


def thinking_options(model: Model, request: Request) -> dict[str, Any]:
    """Where a provider takes an effort and not a count, `max_tokens` is still the bound."""
    effort = next((word for most, word in _EFFORTS if request.thinking <= most), "high")
    profile: Any = model.profile
    if model.system == "anthropic":
        if profile.get("anthropic_disallows_budget_thinking") or (
            request.thinking < _LEAST_FOR_ANTHROPIC and profile.get("anthropic_supports_adaptive_thinking")
        ):
            return {"anthropic_thinking": {"type": "adaptive"}, "anthropic_effort": effort}
        budget = max(request.thinking, _LEAST_FOR_ANTHROPIC)
        return {"anthropic_thinking": {"type": "enabled", "budget_tokens": budget}}
    if model.system.startswith("google"):
        return {"google_thinking_config": {"thinking_budget": request.thinking}}
    return {"openai_reasoning_effort": effort, "thinking": effort}  # the generic one is for any other provider
