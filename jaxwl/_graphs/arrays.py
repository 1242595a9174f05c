"""Graphs held in arrays: GraphsTuples, PyTorch Geometric data objects and adjacency matrices.

A long list of them is joined first and validated once.
"""

from collections.abc import Callable, Mapping
from itertools import groupby
from typing import Any, TypeAlias

import numpy as np

from jaxwl._core.errors import InputError
from jaxwl._graphs.build import Place, Places, build_graphs, check_size
from jaxwl._graphs.fields import Fields, Names, listed, missing_name
from jaxwl._graphs.graph_set import EDGE_FIELDS, NODE_FIELDS, GraphSet, concatenate, offsets_of

Record: TypeAlias = dict[str, Any]  # keywords of `build_graphs`


def from_tuples(tuples: list[Any], fields: Fields, place: Place) -> GraphSet:
    node_names, edge_names = fields.node_names(), fields.edge_names()

    def record(graphs: Any, place: Callable[[], str]) -> Record:
        sizes, nodes, edges = np.asarray(graphs.n_node), graphs.nodes, graphs.edges
        values = {"sizes": sizes, "senders": graphs.senders, "receivers": graphs.receivers}
        values["edge_counts"] = graphs.n_edge
        if nodes is not None and not isinstance(nodes, Mapping):
            nodes = _bare_signal(nodes)
        values |= _chosen(nodes or {}, NODE_FIELDS, node_names, place)
        values |= _chosen(edges if isinstance(edges, Mapping) else {}, EDGE_FIELDS, edge_names, place)
        if getattr(graphs.globals, "shape", ())[:1] == sizes.shape[:1] != ():
            values["targets"] = graphs.globals
        return values

    return _joined(tuples, record, fields, place)


def from_torch_geometric(objects: list[Any], fields: Fields, place: Place) -> GraphSet:
    names = fields.node_names() | fields.edge_names()

    def record(data: Any, place: Callable[[], str]) -> Record:
        held = data.to_dict() if hasattr(data, "to_dict") else vars(data)
        held = {name: value for name, value in held.items() if value is not None}
        if hasattr(type(data), "node_types") or ("edge_index" not in held and {"adj", "adj_t"} & set(held)):
            raise InputError(f"{place()}: only a homogeneous graph with an edge_index can be read")
        ends = _numpy(held.get("edge_index", np.empty((2, 0), np.int64)))
        if ends.size and (ends.ndim != 2 or len(ends) != 2):
            raise InputError(f"{place()}: edge_index must have the shape (2, edges), not {ends.shape}")
        senders, receivers = ends.reshape(2, -1)
        if "ptr" in held:
            sizes = np.diff(_numpy(held["ptr"]))
        elif "batch" in held:
            if (np.diff(batch := _numpy(held["batch"])) < 0).any():
                raise InputError(f"{place()}: batch must list the nodes graph by graph")
            sizes = np.bincount(batch)
        else:
            sizes = np.array(
                [held.get("num_nodes") or (len(held["x"]) if "x" in held else data.num_nodes or 0)]
            )
        values = {"sizes": sizes, "senders": senders, "receivers": receivers}
        if len(sizes) == 1:
            values["edge_counts"] = np.array([len(senders)])
        if "x" in held and fields.label is None and fields.attributes is None:
            values |= {NODE_FIELDS[key]: array for key, array in _bare_signal(_numpy(held["x"])).items()}
        values |= {key: _columns(held, name, key, place) for key, name in names.items()}
        if "y" in held and (targets := np.atleast_1d(_numpy(held["y"]))).shape[0] == len(sizes):
            values["targets"] = targets
        return values

    return _joined(objects, record, fields, place)


def from_matrices(matrices: list[Any], fields: Fields, place: Place) -> GraphSet:
    if names := fields.node_names() or {key: x for key, x in fields.edge_names().items() if key != "weights"}:
        raise missing_name(place(0), listed(next(iter(names.values())))[0], [])
    entries = [_entries(matrix, place, position) for position, matrix in enumerate(matrices)]
    degrees, columns, weights = zip(*entries, strict=True)
    sizes, counts = np.array(list(map(len, degrees))), np.array(list(map(len, columns)))
    offsets = offsets_of(sizes)
    senders = np.concatenate(columns) + np.repeat(offsets[:-1], counts)
    receivers = np.repeat(np.arange(offsets[-1]), np.concatenate(degrees))
    values = np.concatenate(weights)

    def entry_place(entry: int) -> str:
        graph = int(np.searchsorted(offsets, receivers[entry], side="right")) - 1
        return (
            f"{place(graph)}, entry ({receivers[entry] - offsets[graph]}, {senders[entry] - offsets[graph]})"
        )

    return build_graphs(
        sizes,
        senders,
        receivers,
        edge_counts=counts,
        weights=None if (values == 1).all() else values,
        directed=True,
        symmetrize=fields.symmetrize,
        places=Places(graph=place, edge=entry_place),
    )


def _entries(matrix: Any, place: Place, position: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The length of each row, and the columns and values of the entries."""
    rows, columns = matrix.shape
    if rows != columns:
        raise InputError(f"{place(position)}: an adjacency matrix must be square, not {rows} by {columns}")
    if hasattr(matrix, "tocsr"):
        check_size(place(position), rows)
        matrix = matrix.tocsr()
        if not matrix.has_canonical_format:
            matrix = matrix.copy()
            matrix.sum_duplicates()
        return matrix.indptr[1:] - matrix.indptr[:-1], matrix.indices[: matrix.nnz], matrix.data[: matrix.nnz]
    matrix = _numpy(matrix)
    if matrix.dtype.kind not in "biuf":
        raise InputError(f"{place(position)}: an adjacency matrix must hold real numbers, not {matrix.dtype}")
    flat = matrix.ravel()
    filled = (flat != 0).nonzero()[0]
    owners, neighbors = np.divmod(filled, max(rows, 1))
    return np.bincount(owners, minlength=rows), neighbors, flat[filled]


def _numpy(array: Any) -> np.ndarray:
    return array.numpy(force=True) if hasattr(array, "detach") else np.asarray(array)


def _bare_signal(nodes: Any) -> dict[str, np.ndarray]:
    nodes = np.asarray(nodes)
    return {"label" if nodes.ndim == 1 and nodes.dtype.kind in "biuUSOT" else "attributes": nodes}


def _chosen(
    held: Mapping[str, Any], known: dict[str, str], names: dict[str, Names], place: Callable[[], str]
) -> Record:
    """The values under the canonical keys, and those that the user named."""
    values = {known[key]: value for key, value in held.items() if key in known and value is not None}
    if names:
        return values | {key: _columns(held, name, key, place) for key, name in names.items()}
    if not held.keys() <= known.keys():
        raise InputError(
            f"{place()}: has the unknown key {next(key for key in held if key not in known)!r}; "
            f"call it one of {', '.join(known)}, or name its role in jaxwl.as_graphs"
        )
    return values


def _columns(held: Mapping[str, Any], names: Names, key: str, place: Callable[[], str]) -> Any:
    if absent := [name for name in listed(names) if name not in held]:
        raise missing_name(place(), absent[0], held)
    arrays = [_numpy(held[name]) for name in listed(names)]
    if len(arrays) == 1:
        return arrays[0]
    if len({array.shape[:1] for array in arrays}) > 1:
        raise InputError(f"{place()}: the values named {', '.join(listed(names))} differ in length")
    return np.column_stack([array.astype(object) if key.endswith("labels") else array for array in arrays])


def _joined(
    items: list[Any], to_record: Callable[[Any, Callable[[], str]], Record], fields: Fields, place: Place
) -> GraphSet:
    records: list[Record] = []
    for item in items:
        records.append(to_record(item, lambda: place(sum(record["sizes"].size for record in records))))
    sets: list[GraphSet] = []
    names, first = [], 0
    for layout, group in groupby(records, _layout):
        run = list(group)
        for record in run if layout is None or len(run) == 1 else [_merged(run)]:
            names.append(place(first))
            places = Places(graph=lambda graph, first=first: place(first + graph))  # type: ignore[misc]
            options = {"symmetrize": fields.symmetrize, "attribute_scale": fields.attribute_scale}
            sets.append(build_graphs(**record, **options, places=places))  # type: ignore[arg-type]
            first += len(sets[-1])
    return concatenate(sets, names)


def _layout(record: Record) -> list[tuple[Any, ...]] | None:
    """What records must share to be joined; None unless the record is one graph whose counts agree."""
    try:
        nodes, edges = record["sizes"].item(), record["edge_counts"].item()
        layout = []
        for key, array in record.items():
            shape = array.shape
            if shape[0] != (nodes if key in _OF_NODES else 1 if key in _OF_GRAPHS else edges):
                return None
            layout.append((key, array.dtype, shape[1:]))
    except (AttributeError, IndexError, KeyError, TypeError, ValueError):
        return None
    plain = all(dtype.kind == "i" and not shape for _, dtype, shape in layout[:4])
    return layout if plain else None


_OF_NODES = frozenset(NODE_FIELDS.values())
_OF_GRAPHS = frozenset({"sizes", "edge_counts", "targets"})


def _merged(records: list[Record]) -> Record:
    merged = {key: np.concatenate([record[key] for record in records]) for key in records[0]}
    shifts = np.repeat(offsets_of(merged["sizes"])[:-1], merged["edge_counts"])
    return merged | {key: merged[key] + shifts for key in ("senders", "receivers")}
