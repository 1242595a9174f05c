"""From PyTorch Geometric's `Data`, `Batch` and `InMemoryDataset`, without importing the library.

Many graphs are joined first and validated once.
"""

import sys
from collections.abc import Callable, Mapping, Sequence
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np

from jaxwl._core.errors import InputError, tell
from jaxwl._graphs.arrays import bare_signals, named_columns, to_numpy
from jaxwl._graphs.build import MAX_NODES, Place, Places, build_graphs, shifted
from jaxwl._graphs.fields import Fields, listed
from jaxwl._graphs.graph_set import GraphSet, concatenate, offsets_of, ranges


class _Batch(NamedTuple):
    """Graphs with their nodes numbered across them."""

    sizes: np.ndarray
    edge_counts: np.ndarray | None
    ends: np.ndarray  # (2, edges)
    held: Mapping[str, Any]  # values with a row for each node or edge
    targets: np.ndarray | None


def from_torch_geometric(objects: list[Any], fields: Fields, place: Place) -> GraphSet:
    if len(objects) == 1:
        return _built(_one(objects[0], lambda: place(0)), fields, place)
    stores = list(map(_store, objects))
    sets, names, first, done = [], [], 0, 0
    for _, group in groupby(stores, tuple):
        run = list(group)
        members, done = objects[done : done + len(run)], done + len(run)
        batch = _joined(members, run, fields)
        for data in members if batch is None else [None]:
            names.append(place(first))
            sets.append(_built(batch or _one(data, lambda: names[-1]), fields, shifted(place, first)))
            first += len(sets[-1])
    return concatenate(sets, names)


def is_stored_whole(dataset: Any) -> bool:
    """Whether an `InMemoryDataset` gives its graphs just as it stores them."""
    kind = type(dataset)
    return (
        getattr(getattr(kind, "get", None), "__qualname__", None) == "InMemoryDataset.get"
        and kind.__getitem__.__qualname__ == "Dataset.__getitem__"
        and dataset.transform is None
        and isinstance(dataset.slices, dict)
        and "edge_index" in dataset.slices
    )


def from_datasets(datasets: list[Any], fields: Fields, place: Place) -> GraphSet:
    sets, first = [], 0
    for dataset in filter(len, datasets):
        batch, own_place = _stored(dataset, fields), shifted(place, first)
        sets.append(
            _built(batch, fields, own_place)
            if batch
            else from_torch_geometric(list(dataset), fields, own_place)
        )
        first += len(sets[-1])
    return concatenate(sets) if sets else build_graphs([], [], [])


def _store(data: Any) -> Mapping[str, Any]:
    try:
        return data._store._mapping  # `to_dict` copies, and would cost more than all else
    except AttributeError:
        held = data.to_dict() if hasattr(data, "to_dict") else vars(data)
        return {name: value for name, value in held.items() if value is not None}


def _used_keys(store: Mapping[str, Any], fields: Fields) -> tuple[list[str], list[str]]:
    """The node values and the edge values that may be read."""
    nodes = {"x", *(name for names in fields.node_names().values() for name in listed(names))}
    edges = {"edge_attr", fields.weight_name(store, "edge_weight"), *listed(fields.edge_label)}
    return [key for key in store if key in nodes], [key for key in store if key in edges]


def _one(data: Any, place: Callable[[], str]) -> _Batch:
    """One `Data` or `Batch`."""
    held = {} if hasattr(type(data), "node_types") else _store(data)
    if "edge_index" in held:
        ends = to_numpy(held["edge_index"])
        if ends.size and (ends.ndim != 2 or len(ends) != 2):
            raise InputError(f"{place()}: edge_index must have the shape (2, edges), not {ends.shape}")
    elif "face" in held:
        if (corners := to_numpy(held["face"])).ndim != 2 or len(corners) != 3:
            raise InputError(f"{place()}: face must have the shape (3, triangles); else add an edge_index")
        ends = np.stack([corners.T.ravel(), np.roll(corners, 1, axis=0).T.ravel()])
    elif hasattr(type(data), "node_types") or "adj" in held or "adj_t" in held:
        raise InputError(f"{place()}: only a homogeneous graph with an edge_index can be read")
    else:
        ends = np.empty((2, 0), np.int64)
    ends = ends.reshape(2, -1)
    if "ptr" in held:
        sizes = np.diff(to_numpy(held["ptr"]))
    elif "batch" in held:
        batch = to_numpy(held["batch"])
        if batch.ndim != 1 or batch.dtype.kind != "i" or (np.diff(batch, prepend=0) < 0).any():
            raise InputError(f"{place()}: batch must list the nodes graph by graph")
        sizes = np.bincount(batch)
    else:
        sizes = np.array([_size(data, held)])
    counts = np.array([ends.shape[1]]) if len(sizes) == 1 else _edge_counts(ends, sizes)
    return _Batch(sizes, counts, ends, held, _targets(to_numpy(held["y"]), sizes) if "y" in held else None)


def _size(data: Any, held: Mapping[str, Any]) -> int:
    if size := held.get("num_nodes"):
        return size
    shape = held["x"].shape if hasattr(held.get("x"), "shape") else np.shape(held.get("x", 0))
    return shape[0] if shape else data.num_nodes or 0


def _edge_counts(ends: np.ndarray, sizes: np.ndarray) -> np.ndarray | None:
    """The edges of each graph, if they come graph by graph as those of a `Batch` do."""
    if ends.dtype.kind != "i" or sizes.dtype.kind != "i" or not ends.size:
        return None
    offsets = offsets_of(sizes)
    starts = np.searchsorted(ends[0], offsets)  # bisection needs the order of the graphs only
    counts = np.diff(starts)
    if starts[0] or starts[-1] != ends.shape[1] or (counts < 0).any():
        return None
    used = counts > 0
    inside = (np.minimum.reduceat(ends[0], starts[:-1][used]) >= offsets[:-1][used]).all()
    return (
        counts
        if inside and (np.maximum.reduceat(ends[0], starts[:-1][used]) < offsets[1:][used]).all()
        else None
    )


def _targets(y: np.ndarray, sizes: np.ndarray, even: bool | None = None) -> np.ndarray | None:
    """A target or a row of them for each graph, from their joined `y`. `even`: all had one length, if known."""
    y = y[None] if y.ndim == 0 else y
    if even is None:  # it may have an entry for each node
        even = len(y) == len(sizes) or len(y) != sizes.sum() or sizes.min() == sizes.max()
    if even and len(y) == len(sizes):
        return y
    if even and y.ndim == 1 and y.size and len(sizes) and len(y) % len(sizes) == 0:
        return y.reshape(len(sizes), -1)
    tell("left out y, which is not one target or one row of targets for each graph")
    return None


def _joined(objects: list[Any], stores: list[Mapping[str, Any]], fields: Fields) -> _Batch | None:
    """Single graphs that hold the same keys as one batch, or None if they are not alike enough."""
    keys = stores[0]
    if "edge_index" not in keys or "ptr" in keys or "batch" in keys:
        return None
    try:
        ends, counts = _concatenated([store["edge_index"] for store in stores], axis=1)
        node_keys, edge_keys = _used_keys(keys, fields)
        columns = {
            key: _concatenated([store[key] for store in stores], same_type=True)
            for key in (*node_keys, *edge_keys)
        }
        if "x" in keys and "num_nodes" not in keys:
            sizes = columns["x"][1]
        else:
            sizes = np.array(list(map(_size, objects, stores)))
    except (AttributeError, IndexError, RuntimeError, TypeError, ValueError):
        return None
    batch = _checked(keys, sizes, counts, ends, columns, node_keys)
    if batch is None or "y" not in keys:
        return batch
    targets = [store["y"] for store in stores]
    try:
        y, lengths = _concatenated(targets)
    except (AttributeError, IndexError, RuntimeError, TypeError, ValueError):  # numbers, text, or ragged rows
        rows = [np.atleast_1d(to_numpy(target)) for target in targets]
        if len({row.shape for row in rows}) > 1:
            return batch._replace(targets=_targets(rows[0], sizes, even=False))
        y, lengths = _concatenated(rows)
    return batch._replace(targets=_targets(y, sizes, lengths.min() == lengths.max()))


def _concatenated(
    arrays: Sequence[Any], axis: int = 0, *, same_type: bool = False
) -> tuple[np.ndarray, np.ndarray]:
    """The arrays joined, and the length of each."""
    lengths = np.array([array.shape[axis] for array in arrays])
    if same_type and len({array.dtype for array in arrays}) > 1:
        raise TypeError("the type of an array decides what it means")
    if hasattr(arrays[0], "detach") and (torch := sys.modules.get("torch")):
        return to_numpy(torch.cat(arrays, axis)), lengths
    arrays = list(map(to_numpy, arrays))
    return np.concatenate(arrays, axis), lengths


def _checked(
    keys: Mapping[str, Any],
    sizes: np.ndarray,
    counts: np.ndarray,
    ends: np.ndarray,
    columns: Mapping[str, tuple[np.ndarray, np.ndarray]],
    node_keys: list[str],
) -> _Batch | None:
    """Joined arrays, each graph's nodes numbered from 0, as a batch; None if a graph's lengths disagree."""
    if (
        ends.ndim != 2
        or len(ends) != 2
        or ends.dtype.kind != "i"
        or sizes.dtype.kind != "i"
        or sizes.ndim != 1
    ):
        return None
    for key, (_, lengths) in columns.items():
        if not np.array_equal(lengths, sizes if key in node_keys else counts):
            return None
    held = dict(keys) | {key: array for key, (array, _) in columns.items()}
    firsts = offsets_of(sizes)
    dtype: type = np.int64
    if (
        sizes.min() > 0
        and firsts[-1] <= MAX_NODES
        and ends.view(f"u{ends.itemsize}").max(initial=0) <= MAX_NODES
    ):
        dtype = np.int32  # half the memory to fill and to read
    ends = np.add(ends, firsts[:-1].astype(dtype).repeat(counts), dtype=dtype, casting="unsafe")
    return _Batch(sizes, counts, ends, held, None)


def _stored(dataset: Any, fields: Fields) -> _Batch | None:
    """The chosen graphs of an `InMemoryDataset`, from the arrays in which it keeps them all."""
    store, chosen = _store(dataset._data), dataset.indices()
    whole = isinstance(chosen, range) and chosen == range(len(dataset.slices["edge_index"]) - 1)
    positions = slice(None) if whole else np.asarray(chosen, np.int64)

    def column(key: str, axis: int = 0) -> tuple[np.ndarray, np.ndarray]:
        offsets, array = to_numpy(dataset.slices[key]), to_numpy(store[key])
        if array.dtype == object or array.shape[axis] != offsets[-1]:
            raise ValueError("not stored as one array")
        lengths = np.diff(offsets)[positions]
        return array if whole else array.take(ranges(offsets[:-1][positions], lengths), axis), lengths

    try:
        ends, counts = column("edge_index", 1)
        node_keys, edge_keys = _used_keys(store, fields)
        columns = {key: column(key) for key in (*node_keys, *edge_keys)}
        stated = getattr(dataset._data, "_num_nodes", None)
        sizes = columns["x"][1] if stated is None else np.asarray(stated)[positions]
        y = column("y") if "y" in store else None
    except (IndexError, KeyError, RuntimeError, TypeError, ValueError):
        return None
    batch = _checked(store, sizes, counts, ends, columns, node_keys)
    if batch is None or y is None:
        return batch
    return batch._replace(targets=_targets(y[0], sizes, y[1].min() == y[1].max()))


def _built(batch: _Batch, fields: Fields, place: Place) -> GraphSet:
    held, values = batch.held, {}
    names = fields.node_names()
    if weight := fields.weight_name(held, "edge_weight"):
        names["weights"] = weight
    if fields.edge_label is not None:
        names["edge_labels"] = fields.edge_label
    if "x" in held and fields.label is None and fields.attributes is None and fields.signals != "none":
        values = _node_signals(to_numpy(held["x"]), fields)
    elif fields.signals != "auto":
        fields.node_signals(None, None, place(0))
    if (
        "edge_attr" in held
        and fields.signals != "none"
        and not any("edge_attr" in listed(x) for x in names.values())
    ):
        kinds = None
        if "labels" in values and fields.version > 1 and fields.edge_label is None:
            kinds = _categories(to_numpy(held["edge_attr"]))
        if kinds is not None and len(kinds) == batch.ends.shape[1]:
            values["edge_labels"] = kinds
        elif fields.edge_label is None and fields.weight is None and not fields.remembered:
            tell("left out edge_attr; name it as edge_label= or weight=, or pass weight=False")
    for key, name in names.items():
        values[key] = named_columns(held, name, key, lambda: place(0))
    return build_graphs(
        batch.sizes,
        batch.ends[1],
        batch.ends[0],  # the row that PyTorch Geometric sorts by
        edge_counts=batch.edge_counts,
        targets=batch.targets,
        fields=fields,
        places=Places(place),
        **values,  # type: ignore[arg-type]
    )


def _node_signals(x: np.ndarray, fields: Fields) -> dict[str, np.ndarray]:
    """One-hot rows and rows of integers are labels, as they are in the files of TU and OGB sets."""
    asked = fields.signals in ("labels", "both")
    if x.ndim == 2 and (asked or (fields.signals != "attributes" and fields.fixed_scale == 1)):
        labels = _categories(x)
        if labels is not None:
            both = fields.signals == "both" or (fields.signals == "all" and labels is x)
            return {"labels": labels, "attributes": x} if both else {"labels": labels}
    return bare_signals(x, fields)


def _categories(rows: np.ndarray) -> np.ndarray | None:
    """Integers as they are; the hot column of other one-hot rows; otherwise None.

    Integers that happen to be one-hot, as a double bond is in OGB, must keep the code they have among others.
    """
    if rows.dtype.kind in "iu":
        return rows if rows.ndim and 0 not in rows.shape[1:] else None
    if rows.ndim == 2 and rows.shape[1] > 1 and rows.dtype.kind in "bf":
        flat, (count, width) = rows.ravel(), rows.shape
        if np.count_nonzero(flat[:width]) <= 1 and len(hot := (flat != 0).nonzero()[0]) == count:
            columns = hot - np.arange(0, count * width, width)  # all within their rows, if one is in each
            if not np.count_nonzero((columns.view(np.uint64) >= width) | (flat.take(hot) != 1)):
                return columns
    return None
