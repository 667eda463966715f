"""What the kinds of check and the kinds of action have in common. docs/extending.md says how to add one."""

from abc import ABCMeta, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, Self

from msgspec import Struct, StructMeta

PathReader = Callable[[object], str]
"""Gives a path in its normal form. Raises ValueError for one that is not allowed."""
PathKeys = Mapping[str, PathReader]


class _AbstractStructMeta(StructMeta, ABCMeta):
    """Lets a struct have abstract properties."""


class Kind(Struct, frozen=True, metaclass=_AbstractStructMeta):
    """One kind of check or action. Its fields are the keys that it takes, and the first one names it.

    No property has a default, so a kind that leaves one out cannot be made.
    """

    @property
    @abstractmethod
    def model_may_propose(self) -> bool:
        """Whether a model may put one in a repair or a bridge. It is a constant of the class."""

    @property
    @abstractmethod
    def path_keys(self) -> PathKeys:
        """The keys whose values are paths, in which `{item}` is filled in, each with its reader."""

    @classmethod
    def of(cls, values: Mapping[str, Any]) -> Self:
        """Take this kind's keys from the values of a valid `Check` or `Action`."""
        return cls(*map(values.__getitem__, cls.__struct_fields__))

    @classmethod
    def keys(cls) -> list[str]:
        """Its keys, as a task file spells them."""
        return [key.rstrip("_") for key in cls.__struct_fields__]

    def paths(self) -> Iterator[tuple[str, str]]:
        """Each key that holds a path, with that path."""
        for key in self.path_keys:
            value = getattr(self, key)
            if isinstance(value, list):
                yield from ((key, path) for path in value)
            elif value is not None:
                yield key, value


def in_words(words: Sequence[str], conjunction: str) -> str:
    """Such as `run, write or tool`."""
    if len(words) == 1:
        return words[0]
    return f"{', '.join(words[:-1])} {conjunction} {words[-1]}"


def kinds_that_take(key: str, kinds: Mapping[str, type[Kind]]) -> str:
    """Such as `cases or judge`, for the key `function`."""
    return in_words([name for name, kind in kinds.items() if key in kind.__struct_fields__], "or")
