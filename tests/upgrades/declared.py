"""The stored format as today's types declare it: one line for each key of each record and event."""

import msgspec
from msgspec import inspect

from replan.plans.state import events
from replan.plans.state.records import Header, Setup
from replan.plans.state.run import Run

REQUIRED = "required"


def _default(field):
    if field.required:
        return REQUIRED
    value = field.default_factory() if field.default is inspect.NODEFAULT else field.default
    return msgspec.json.encode(value).decode()


def _keys(kind, path):
    if isinstance(kind, inspect.StructType):
        for place, field in enumerate(kind.fields):
            inner = f"{path}.{place if kind.array_like else field.encode_name}"
            yield inner, _default(field)
            yield from _keys(field.type, inner)
    elif isinstance(kind, inspect.LiteralType):
        yield from ((f"{path}={value}", "allowed") for value in kind.values)
    for name in ("type", "item_type", "value_type"):
        if inner := getattr(kind, name, None):
            yield from _keys(inner, path)
    for option in getattr(kind, "types", ()):
        yield from _keys(option, path)


def keys():
    """Each key's path, with its default."""
    tables = Run("run", None, Header(0, 0)).tables
    types = {kind: table.kind for kind, table in tables.items()} | {"header": Header, "setup": Setup} | events.KINDS
    return dict(sorted(pair for name, kind in types.items() for pair in _keys(inspect.type_info(kind), name)))


def as_text():
    return "".join(f"{path} {default}\n" for path, default in keys().items())
