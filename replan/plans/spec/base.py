"""What the types of a task file are built from."""

from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Discriminator, Field, Tag

from replan.plans.spec.fields import (
    DISTINCT,
    Name,
)
from replan.plans.spec.schemas import valid_schema

Schema = dict[str, Any]
GivenSchema = Annotated[Schema, BeforeValidator(valid_schema, json_schema_input_type=Schema | str)]
Schemas = Annotated[dict[Name, GivenSchema], DISTINCT]


def key(description: str, default: Any = None) -> Any:
    """An optional key. `list` or `dict` as the default is a factory, which is far quicker than a copied `[]`."""
    if callable(default):
        return Field(description=description, default_factory=default)
    return Field(description=description, default=default)


def _by_shape(value: object) -> str:
    """Picks one side of a union, so that an error speaks of that side alone."""
    return "<collection>" if isinstance(value, dict | list | BaseModel) else "<scalar>"


EITHER, SCALAR, COLLECTION = Discriminator(_by_shape), Tag("<scalar>"), Tag("<collection>")


class Model(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, validate_by_name=True, serialize_by_alias=True)

    def plain(self) -> dict[str, Any]:
        """As it would be written in a task file: JSON values, with defaults left out."""
        return self.model_dump(mode="json", exclude_defaults=True)
