"""Graphs that are already in memory. Types are told by their shape, so their libraries are not imported."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import lru_cache
from itertools import groupby
from typing import Any, TypeAlias

from jaxwl._core.errors import InputError
from jaxwl._graphs.arrays import from_matrices
from jaxwl._graphs.build import Place, build_graphs, shifted
from jaxwl._graphs.fields import Fields
from jaxwl._graphs.graph_set import GraphSet, concatenate
from jaxwl._graphs.networkx_graphs import from_igraph, from_networkx, from_rustworkx
from jaxwl._graphs.options import adjusted, unapplied
from jaxwl._graphs.torch_geometric import from_datasets, from_torch_geometric, is_stored_whole
from jaxwl._graphs.tuples import from_tuples

Converter: TypeAlias = Callable[[list[Any], Fields, Place], GraphSet]

_SUPPORTED = (
    "pass paths, GraphsTuples, graphs of NetworkX, igraph, rustworkx or PyTorch Geometric, "
    "molecules, or adjacency matrices"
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
        graphs = convert(run, fields, shifted("graph {}".format, first))
        if fields.remembered and convert not in (from_tuples, _from_sets):
            graphs = replace(graphs, options=fields)
        sets.append(graphs)
        first += len(graphs)
    return concatenate(sets, names) if sets else build_graphs([], [], [])


def _converter(item: Any) -> Converter | None:
    if convert := _converter_of(type(item)):  # type: ignore[arg-type]
        return convert
    if hasattr(type(item), "ndim"):
        return from_matrices if item.ndim == 2 else None
    if hasattr(type(item), "len"):  # a PyTorch Geometric data set, which has an edge_index too
        return from_datasets if is_stored_whole(item) else None
    return from_torch_geometric if hasattr(item, "edge_index") else None


@lru_cache(maxsize=64)
def _converter_of(kind: type) -> Converter | None:
    if kind is GraphSet:
        return _from_sets
    shapes: dict[tuple[str, ...], Converter] = {
        ("_as_graph_set",): _from_sets,
        ("n_node", "senders"): from_tuples,
        ("is_multigraph", "adjacency"): from_networkx,
        ("vcount", "get_edgelist"): from_igraph,
        ("node_indices", "weighted_edge_list"): from_rustworkx,
        ("edge_index", "to_dict"): from_torch_geometric,
        ("node_types", "to_dict"): from_torch_geometric,
    }
    return next((convert for names, convert in shapes.items() if all(hasattr(kind, x) for x in names)), None)


def _from_sets(items: list[Any], fields: Fields, place: Place) -> GraphSet:
    sets = [item if isinstance(item, GraphSet) else item._as_graph_set() for item in items]
    return concatenate([adjusted(graphs, unapplied(fields, graphs.options), place(0)) for graphs in sets])
