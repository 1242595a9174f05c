"""Graphs that are already in memory. Types are told by their shape, so their libraries are not imported."""

from collections.abc import Iterable, Mapping
from itertools import groupby
from typing import Any

from jaxwl._core.errors import InputError
from jaxwl._graphs.arrays import from_matrices, from_torch_geometric, from_tuples
from jaxwl._graphs.build import Place, build_graphs
from jaxwl._graphs.fields import Fields
from jaxwl._graphs.graph_set import GraphSet, concatenate
from jaxwl._graphs.networkx_graphs import from_networkx

_SUPPORTED = (
    "pass paths, GraphsTuples, NetworkX graphs, PyTorch Geometric data, or NumPy or SciPy adjacency matrices"
)


def items_of(data: Any) -> Iterable[Any]:
    """One graph or batch as a collection of one; a collection as it is."""
    if _converter(data):
        return [data]
    iterable = isinstance(data, Iterable) or (hasattr(data, "__getitem__") and hasattr(data, "__len__"))
    if not iterable or isinstance(data, Mapping | bytes) or getattr(data, "ndim", None) == 0:
        raise InputError(f"cannot read a value of type {type(data).__name__} as graphs; {_SUPPORTED}")
    return data


def from_memory(items: Iterable[Any], fields: Fields, first: int = 0) -> GraphSet:
    """Graphs of any supported types. Errors count positions from `first`."""
    sets, names = [], []
    for convert, group in groupby(items, _converter):
        run = list(group)
        names.append(f"graph {first}")
        if convert is None:
            raise InputError(
                f"{names[-1]}: cannot read a value of type {type(run[0]).__name__}; {_SUPPORTED}"
            )
        sets.append(convert(run, fields, lambda graph, first=first: f"graph {first + graph}"))
        first += len(sets[-1])
    return concatenate(sets, names) if sets else build_graphs([], [], [])


def _converter(item: Any) -> Any:
    kind = type(item)
    if kind is GraphSet:
        return _from_sets
    if hasattr(kind, "n_node") and hasattr(kind, "senders"):
        return from_tuples
    if hasattr(kind, "is_multigraph") and hasattr(kind, "adjacency"):
        return from_networkx
    if hasattr(kind, "ndim"):
        return from_matrices if item.ndim == 2 else None
    # A PyTorch Geometric data set has an edge_index too, and is told by its method `len`.
    if not hasattr(kind, "len") and (hasattr(kind, "node_types") or hasattr(item, "edge_index")):
        return from_torch_geometric
    return None


def _from_sets(sets: list[GraphSet], fields: Fields, place: Place) -> GraphSet:
    return concatenate(sets)
