"""The way in: whatever a user passes as graphs becomes a `GraphSet` here."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from jaxwl._errors import InputError
from jaxwl._graphs import GraphSet
from jaxwl._graphs.convert import Fields, from_memory

if TYPE_CHECKING:
    import jraph


def to_graph_set(data: Any, fields: Fields = Fields()) -> GraphSet:  # noqa: B008
    """What every public call does with its graphs."""
    return data if isinstance(data, GraphSet) else from_memory(data, fields)


def to_one_graph(data: Any, name: str) -> GraphSet:
    """`to_graph_set` for the argument `name`, which takes exactly one graph."""
    graphs = to_graph_set(data)
    if len(graphs) != 1:
        raise InputError(f"{name} must be one graph, but it holds {len(graphs)}")
    return graphs


def as_graphs(
    data: Any,
    *,
    label: str | Sequence[str] | None = None,
    attributes: str | Sequence[str] | None = None,
    mass: str | None = None,
    weight: str | None = None,
    edge_label: str | Sequence[str] | None = None,
    symmetrize: bool = False,
    attribute_scale: float = 1.0,
) -> "jraph.GraphsTuple":
    """Validate one graph or many, and return them as one canonical `jraph.GraphsTuple`.

    Args:
        label, attributes, mass: the names of the node values to use, where values have names.
        weight, edge_label: the same for edge values.
        symmetrize: treat the arcs of a directed graph as undirected edges.
        attribute_scale: a factor for all attributes. Attributes 1 or more apart count as wholly different.

    >>> import networkx as nx
    >>> as_graphs([nx.path_graph(3), nx.cycle_graph(4)]).n_node.tolist()
    [3, 4]
    """
    fields = Fields(label, attributes, mass, weight, edge_label, symmetrize, attribute_scale)
    return to_graph_set(data, fields).to_tuple()
