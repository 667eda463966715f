"""A run's plan as a networkx graph."""

from typing import TYPE_CHECKING

from replan.client.types.runs import NodeSummary, Summary

if TYPE_CHECKING:
    from networkx import DiGraph

_STRUCTURE = ("id", "needs")  # the graph itself says these


def plan_graph(summary: Summary) -> "DiGraph[str]":
    """The graph of a summary's nodes. networkx is imported only here, as that takes half a second."""
    from networkx import DiGraph

    graph: DiGraph[str] = DiGraph(id=summary.id, goal=summary.goal, status=summary.status, revision=summary.revision)
    names = [name for name in NodeSummary.declared_fields if name not in _STRUCTURE]
    graph.add_nodes_from((node.id, {name: getattr(node, name) for name in names}) for node in summary.nodes)
    graph.add_edges_from((need, node.id) for node in summary.nodes for need in node.needs if need in graph)
    return graph
