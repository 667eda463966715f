"""`TypedResult`: a dict whose keys are declared, and can also be read as attributes.

    class Token(TypedResult):
        name: str = field("The token's name.")

Making one copies only the top level of the dict, and validates nothing. A nested part gets its own type when it is
first read as an attribute, so the summary of a large plan costs no more than the plain dict does.
"""

from collections.abc import Sequence
from types import UnionType
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, get_args, get_origin

if TYPE_CHECKING:
    from pydantic import GetCoreSchemaHandler
    from pydantic_core import CoreSchema


def _result_type_in(annotation: Any) -> "type[TypedResult] | None":
    """The `TypedResult` that an annotation names: `Part`, `Part | None`, `list[Part]` and so on."""
    if get_origin(annotation) in (UnionType, list, Sequence):
        return next(filter(None, map(_result_type_in, get_args(annotation))), None)
    if isinstance(annotation, type) and issubclass(annotation, TypedResult):
        return annotation
    return None


class Field:
    """One key of a `TypedResult`, and the attribute that stands for it."""

    def __init__(self, description: str, *, required: bool) -> None:
        self.description, self.required = description, required

    def __set_name__(self, owner: type, name: str) -> None:
        self.name, self.annotation = name, owner.__annotations__[name]
        self._part_type = _result_type_in(self.annotation)

    def __get__(self, result: "TypedResult | None", owner: type) -> Any:
        if result is None:
            return self
        if self.required and self.name not in result:
            raise AttributeError(f"This {owner.__name__} has no key {self.name!r}.")
        value, part_type = result.get(self.name), self._part_type
        if part_type is None or value is None or isinstance(value, part_type):
            return value
        # The typed part takes the plain one's place, so that it is made once, and the key gives the same object.
        if isinstance(value, dict):
            result[self.name] = part_type(value)
        elif value and not isinstance(value[0], part_type):
            result[self.name] = type(value)(map(part_type, value))
        return result[self.name]

    def __set__(self, result: "TypedResult", value: Any) -> None:
        result[self.name] = value


def field(description: str) -> Any:
    """Declare a key that is always there."""
    return Field(description, required=True)


def optional(description: str) -> Any:
    """Declare a key that may be absent. Its attribute is None then."""
    return Field(description, required=False)


class TypedResult(dict[str, Any]):
    """A dict whose keys are declared, and can also be read as attributes."""

    declared_fields: ClassVar[dict[str, Field]] = {}

    def __init_subclass__(cls) -> None:
        own = {name: value for name, value in vars(cls).items() if isinstance(value, Field)}
        cls.declared_fields = cls.declared_fields | own

    @classmethod
    def __get_pydantic_core_schema__(cls, source: object, handler: "GetCoreSchemaHandler") -> "CoreSchema":
        """Describe the type to pydantic, from which FastAPI takes the OpenAPI document's schemas."""
        import pydantic
        from pydantic_core import core_schema

        fields = {}
        for name, each in cls.declared_fields.items():
            described = Annotated[each.annotation, pydantic.Field(description=each.description)]  # type: ignore[name-defined]
            fields[name] = core_schema.typed_dict_field(handler.generate_schema(described), required=each.required)
        # Other keys are allowed, so that a client which is generated from the schema survives a new field.
        reference = f"{cls.__module__}.{cls.__name__}"
        return core_schema.typed_dict_schema(fields, cls=cls, ref=reference, extra_behavior="allow")
