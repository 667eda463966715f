"""Authors' JSON Schemas. Nothing is ever fetched, and jsonschema is imported only when one is used."""

import json
from functools import lru_cache
from typing import Any

from replan.common.text import canonical, printable
from replan.plans.spec.fields import json_value, quoted, suggestion

TYPES = ("string", "integer", "number", "boolean", "array", "object", "null")
_OTHER_KEYWORDS = (
    "$anchor $comment $defs $dynamicAnchor $id $schema contentSchema default definitions description else examples "
    "maxContains minContains then title"
)


def valid_schema(schema: object) -> dict[str, Any]:
    """Raises ValueError unless it is a self-contained schema. A type's name is short for `{type: NAME}`."""
    if isinstance(schema, str):
        schema = {"type": schema}
    if not isinstance(schema, dict):
        raise ValueError("must be a JSON Schema, such as {type: integer}.")
    if not (len(schema) == 1 and schema.get("type") in TYPES):
        _vet(canonical(json_value(schema)))
    return schema


def mismatch(schema: dict[str, Any], value: object) -> str | None:
    """Why the value does not fit the schema, or None if it does."""
    from jsonschema.exceptions import best_match
    from referencing.exceptions import Unresolvable

    try:
        error = best_match(_validator(canonical(schema)).iter_errors(value))
    except (RecursionError, Unresolvable):
        return "the schema's $ref leads nowhere or never ends, or the value is nested too deeply"
    except OverflowError:
        return "a number is too large to compare with the schema"
    return None if error is None else _describe(error)


def _describe(error: Any) -> str:
    message = error.message if len(error.message) <= 300 else f"{error.message[:100]} ... {error.message[-200:]}"
    place = error.json_path[:200].replace("\n", "\\n")  # a key may hold a line end, and a problem is one line
    return printable(f"{message} (at {place})" if error.absolute_path else message)


@lru_cache(maxsize=1024)
def _validator(encoded: bytes) -> Any:
    from jsonschema import Draft202012Validator
    from jsonschema.validators import validator_for
    from referencing import Registry

    schema = json.loads(encoded)
    draft = validator_for(schema, default=Draft202012Validator)
    # Left to itself, jsonschema downloads any $ref that it does not know. An empty registry does not.
    return draft(schema, registry=Registry(), format_checker=draft.FORMAT_CHECKER)


@lru_cache(maxsize=1024)
def _vet(encoded: bytes) -> None:
    from jsonschema import SchemaError
    from referencing import Registry, Resource
    from referencing.jsonschema import DRAFT202012

    schema = json.loads(encoded)
    if not all(isinstance(schema.get(key, ""), str) for key in ("$schema", "$id", "id")):
        raise ValueError("is not a valid JSON Schema: its $schema and its id must be text.")
    validator = _validator(encoded)
    try:
        validator.check_schema(schema)
    except SchemaError as error:
        hint = suggestion(str(error.instance), TYPES, 0.5) if error.json_path.endswith(".type") else ""
        raise ValueError(f"is not a valid JSON Schema: {_describe(error)}.{hint}") from None
    except (RecursionError, OverflowError):
        raise ValueError("is a JSON Schema too deep or too large to check. Simplify it.") from None
    root = Resource.from_contents(schema, default_specification=DRAFT202012)
    _vet_parts(root, Registry().resolver_with_root(root), {*validator.VALIDATORS, *_OTHER_KEYWORDS.split()})


def _vet_parts(resource: Any, resolver: Any, keywords: set[str]) -> None:
    from referencing.exceptions import Unresolvable

    if not isinstance(resource.contents, dict):
        return
    for key, value in resource.contents.items():
        if key in ("$ref", "$dynamicRef"):
            try:
                target = resolver.lookup(value).contents
            except (Unresolvable, ValueError, TypeError, AttributeError):
                target = None
            if not isinstance(target, dict | bool):
                raise ValueError(f"refers to {quoted(value)}, which is not in it. Nothing is fetched: use $defs.")
        # JSON Schema skips a keyword that it does not know, so a typo would silently check nothing.
        elif key not in keywords and (hint := suggestion(key, keywords, 0.75)):
            raise ValueError(f"has {quoted(key)}, which JSON Schema would ignore.{hint}")
    for part in resource.subresources():
        _vet_parts(part, resolver.in_subresource(part), keywords)
