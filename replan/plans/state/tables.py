"""Rows in memory that remember what has changed since the last commit."""

from collections.abc import Callable
from heapq import heappop, heappush
from typing import Any, Generic, TypeVar

R = TypeVar("R")


class Table(dict[str, R], Generic[R]):
    """Read it as a dict, and write it with `put`. `index` is told of every change, a rollback included."""

    def __init__(self, kind: type[R], index: Callable[[str, R | None, R | None], None] | None = None) -> None:
        super().__init__()
        self.kind = kind
        self.before: dict[str, R | None] = {}
        self._index = index

    def put(self, key: str, row: R | None) -> None:
        self.before.setdefault(key, self.get(key))
        self.load(key, row)

    def load(self, key: str, row: R | None) -> None:
        """Take in a row that is already stored. None removes it."""
        old = self.get(key)
        if row is None:
            self.pop(key, None)
        else:
            self[key] = row
        if self._index:
            self._index(key, old, row)

    def changes(self) -> dict[str, Any]:
        """The rows that await their commit, with None for one that is removed."""
        return {key: self.get(key) for key in self.before}

    def roll_back(self) -> None:
        for key, row in self.before.items():
            self.load(key, row)
        self.before.clear()


class Agenda(dict[str, float]):
    """Names with ranks, the lowest of which is found without a look at the rest. Write it with `rank`."""

    def __init__(self) -> None:
        super().__init__()
        self._heap: list[tuple[float, str]] = []  # an entry that is out of date stays until it comes to the top

    def rank(self, name: str, rank: float | None) -> None:
        if rank is None:
            self.pop(name, None)
        elif self.get(name) != rank:
            self[name] = rank
            heappush(self._heap, (rank, name))

    def first(self) -> str:
        while self.get(self._heap[0][1]) != self._heap[0][0]:
            heappop(self._heap)
        return self._heap[0][1]
