"""Questions about a whole plan's graph, which networkx answers. No commit uses them.

Importing networkx takes half a second, so each function does that only once it is called.
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import networkx as nx

Needs = Mapping[str, Sequence[str]]
"""Each node's id, with the ids of the nodes that it needs."""

_ROOT = "\0"  # no id can hold a NUL


def in_layers(needs: Needs) -> list[str] | None:
    """The nodes that need nothing, then those that need only these, and so on. None if there is a cycle."""
    import networkx as nx

    try:
        return list(nx.topological_sort(_downward(needs)))
    except nx.NetworkXUnfeasible:
        return None


def first_cycle(needs: Needs) -> list[str]:
    """A cycle of a plan that has one. Each node is needed by the next, and the last is the first again."""
    import networkx as nx

    graph = _downward(needs)
    graph.add_edges_from([(_ROOT, id) for id in graph])  # one search from here is linear; one from each node is not
    edges = nx.find_cycle(graph, _ROOT)
    return [edges[0][0], *(edge[1] for edge in edges)]


def parents_first(needs: Needs) -> list[str]:
    """The nodes in their given order, except that a node's ancestors are moved up to just before it."""
    import networkx as nx

    return list(nx.dfs_postorder_nodes(_upward(needs)))


def ancestors(needs: Needs, ids: Iterable[str]) -> set[str]:
    """The nodes that are above any of these."""
    parents = {parent for id in ids for parent in needs[id]}
    if not parents:
        return set()
    import networkx as nx

    return {id for layer in nx.bfs_layers(_upward(needs), parents) for id in layer}


def _upward(needs: Needs) -> "nx.DiGraph[str]":
    """The plan, with an edge from each node to those that it needs. Nodes and edges keep their order."""
    import networkx as nx

    return nx.DiGraph({id: list(parents) for id, parents in needs.items()})


def _downward(needs: Needs) -> "nx.DiGraph[str]":
    """The plan, with an edge from each node to those that need it."""
    import networkx as nx

    graph: nx.DiGraph[str] = nx.DiGraph()
    for id, parents in needs.items():
        graph.add_node(id)
        graph.add_edges_from((parent, id) for parent in parents)
    return graph
