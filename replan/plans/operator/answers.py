"""Reading what an operator types after a decision, or sends as an event."""

from typing import Any

from pydantic import TypeAdapter, ValidationError

from replan.common.text import canonical, typed_json
from replan.plans.core.budgets import grantable
from replan.plans.errors import Refused
from replan.plans.spec import fields
from replan.plans.spec.actions import Action
from replan.plans.spec.problems import explain
from replan.plans.spec.values import MAX_OUTPUT_BYTES
from replan.plans.state.records import Amounts, Json

_MAX_HINT = 2000


def _object(value: Any, what: str, example: str) -> Json:
    try:
        value = fields.json_value(typed_json(value) if isinstance(value, str) else value)
    except ValueError as error:
        raise Refused(f"{what} is not usable JSON ({error}). Write it as {example}") from None
    if not isinstance(value, dict):
        raise Refused(f"{what} must be a JSON object, as in {example}")
    if len(canonical(value)) > MAX_OUTPUT_BYTES:
        raise Refused(f"{what} is larger than 1 MB, which is the limit.")
    return value


def action_of(value: Any) -> Json:
    example = '\'{"run": "make all"}\''
    try:
        action = Action.model_validate(_object(value, "The action", example), by_name=False).action
    except ValidationError as error:
        raise Refused(f"The action is not valid: {explain(error)}") from None
    if action is None:
        raise Refused(f"The action is empty. Write it as {example}")
    return action


def payload_of(value: Any) -> Json:
    return {} if value is None else _object(value, "The payload", '\'{"name": "value"}\'')


def _grant(value: Any) -> Amounts:
    if isinstance(value, str):
        value = dict(part.partition("=")[::2] for part in value.replace(",", " ").split())
    amounts = {}
    for name, amount in grantable(value).items():
        kind = {"time": fields.Duration, "usd": fields.Dollars}.get(name, fields.Positive)
        try:
            amounts[name] = TypeAdapter(kind).validate_python(amount)
        except ValidationError:
            raise Refused(
                f"{fields.quoted(amount)} is no amount of {name}. Write, say, replans=2 or time=10m."
            ) from None
    return amounts


def _hint(value: Any) -> str:
    if not isinstance(value, str) or not 0 < len(value.strip()) <= _MAX_HINT:
        raise Refused(f"A hint is a text of 1 to {_MAX_HINT:,} characters.")
    return str(_object({"hint": value.strip()}, "The hint", "plain text")["hint"])


def argument_of(decision: str, value: Any) -> Any:
    readers = {"action": action_of, "grant": _grant, "hint": _hint, "done": payload_of}
    if decision in readers:
        return readers[decision](value)
    if value:
        raise Refused(f"{fields.quoted(decision)} takes nothing after it. To record a reason, use --why.")
    return None
