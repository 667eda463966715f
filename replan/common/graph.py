"""Searches of a graph. They use no recursion, as a plan may be a chain of 50,000 nodes."""

from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import TypeVar

K = TypeVar("K", bound=Hashable)
V = TypeVar("V")


def walk(start: str, neighbours: Callable[[str], Iterable[str]]) -> Iterator[str]:
    """What can be reached from a node, nearest first. It is lazy, so that a search can stop early."""
    seen, queue = {start}, [start]
    for node in queue:
        for neighbour in neighbours(node):
            if neighbour not in seen:
                seen.add(neighbour)
                queue.append(neighbour)
                yield neighbour


def derive(start: K, sources: Callable[[K], Iterable[K]], value: Callable[[K], V], known: dict[K, V]) -> V:
    """Work out a value that depends on the values of a node's sources, and of theirs.

    `value` is called for a node once `known` has all of its sources. What `known` has is not worked out again.
    """
    ahead = [start]
    while ahead:
        node = ahead[-1]
        if node in known:
            ahead.pop()
        elif missing := [other for other in sources(node) if other not in known]:
            ahead += missing
        else:
            known[node] = value(node)
    return known[start]
