"""Where records and events refer to stored content. Their types declare it: a field is a `Blob` or a `Tree`.

Pruning keeps what these places name, and an audit checks it. A digest anywhere else, as in an output, is only text.
"""

from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from msgspec import inspect

from replan.common.files import Tree

EACH = "*"
"""In a path, every item of a list."""


class Reference(NamedTuple):
    path: tuple[str | int, ...]  # from the top of the record's JSON to a digest
    is_tree: bool  # the blob is the top page of a tree, which refers to more

    def digests_in(self, record: object) -> list[str]:
        """What a record, as decoded JSON, has at this path. Any part of it may be missing."""
        found = [record]
        for step in self.path:
            if step == EACH:
                found = [item for value in found if isinstance(value, list) for item in value]
            elif isinstance(step, int):
                found = [value[step] for value in found if isinstance(value, list) and len(value) > step]
            else:
                found = [value[step] for value in found if isinstance(value, dict) and step in value]
        return [value for value in found if isinstance(value, str)]


@cache
def references_of(record: type) -> list[Reference]:
    return list(_search(inspect.type_info(record), ()))


def _search(kind: inspect.Type, path: tuple[str | int, ...]) -> Iterator[Reference]:
    match kind:
        case inspect.Metadata(extra={"blob": True}):
            yield Reference(path, is_tree=False)
        case inspect.StructType() if kind.cls is Tree:
            yield Reference((*path, 0), is_tree=True)
        case inspect.StructType():
            for field in kind.fields:
                yield from _search(field.type, (*path, field.encode_name))
        case inspect.UnionType():
            for option in kind.types:
                yield from _search(option, path)
        case inspect.VarTupleType() | inspect.ListType():
            yield from _search(kind.item_type, (*path, EACH))
        case inspect.DictType() if any(_search(kind.value_type, path)):
            raise TypeError(f"the values of {path} refer to blobs, which only fields and lists may")
