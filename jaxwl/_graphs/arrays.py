"""Arrays of any library, and adjacency matrices."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from jaxwl._core.errors import InputError
from jaxwl._graphs.build import Place, Places, build_graphs, check_size
from jaxwl._graphs.fields import Fields, Names, listed, missing_name
from jaxwl._graphs.graph_set import GraphSet, offsets_of
from jaxwl._graphs.options import with_own_weights


def to_numpy(array: Any) -> np.ndarray:
    """A dense NumPy array from one of NumPy, JAX, SciPy or PyTorch, or from a list."""
    if type(array) is np.ndarray and array.dtype.kind != "V":
        return array
    if hasattr(array, "detach"):
        try:
            return array.numpy(force=True)
        except TypeError:  # sparse, or floats that NumPy lacks
            array = array.to_dense()
            return (array.double() if array.is_floating_point() else array).numpy(force=True)
    try:
        array = np.asarray(array.todense() if hasattr(array, "todense") else array)
    except ValueError:  # ragged; the rules for each kind of value will name the row
        return np.fromiter(array, object)
    return array.astype(np.float32) if array.dtype.kind == "V" and "float" in array.dtype.name else array


def named_columns(held: Mapping[str, Any], names: Names, key: str, place: Callable[[], str]) -> np.ndarray:
    """The arrays called `names` side by side, for the keyword `key` of `build_graphs`."""
    if absent := [name for name in listed(names) if name not in held]:
        raise missing_name(place(), absent[0], held)
    arrays = [
        held[name] if isinstance(held[name], np.ndarray) else to_numpy(held[name]) for name in listed(names)
    ]
    if len(arrays) == 1:
        return arrays[0]
    if len({array.shape[:1] for array in arrays}) > 1:
        raise InputError(f"{place()}: the values named {', '.join(listed(names))} differ in length")
    return np.column_stack([array.astype(object) if key.endswith("labels") else array for array in arrays])


def bare_signals(values: np.ndarray, fields: Fields) -> dict[str, np.ndarray]:
    """The role of an unnamed array of node values, by keyword of `build_graphs`."""
    if fields.signals == "none" or fields.label is not None or fields.attributes is not None:
        return {}
    if fields.signals in ("labels", "attributes"):
        return {fields.signals: values}
    if fields.signals == "both" and values.dtype.kind in "biu":
        return {"labels": values, "attributes": values}
    return {"labels" if values.ndim == 1 and values.dtype.kind in "biuUSOT" else "attributes": values}


def from_matrices(matrices: list[Any], fields: Fields, place: Place) -> GraphSet:
    if names := fields.node_names() or {key: x for key, x in fields.edge_names().items() if key != "weights"}:
        raise missing_name(place(0), listed(next(iter(names.values())))[0], [])
    fields.node_signals(None, None, place(0))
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

    graphs = build_graphs(
        sizes,
        senders,
        receivers,
        edge_counts=counts,
        weights=None if fields.weight_scale == 1 and (values == 1).all() else values,
        directed=True,
        fields=fields,
        places=Places(graph=place, edge=entry_place),
    )
    return with_own_weights(graphs)


def _entries(matrix: Any, place: Place, position: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The length of each row, and the columns and values of the entries."""
    rows, columns = matrix.shape
    if rows != columns:
        raise InputError(f"{place(position)}: an adjacency matrix must be square, not {rows} by {columns}")
    if hasattr(matrix, "tocsr"):
        check_size(place(position), rows)
        matrix = matrix.tocsr()
        if not (matrix.has_canonical_format and matrix.data.all()):
            matrix = matrix.copy()
            matrix.sum_duplicates()
            matrix.eliminate_zeros()
        return matrix.indptr[1:] - matrix.indptr[:-1], matrix.indices[: matrix.nnz], matrix.data[: matrix.nnz]
    matrix = to_numpy(matrix)
    if matrix.dtype.kind not in "biuf":
        raise InputError(f"{place(position)}: an adjacency matrix must hold real numbers, not {matrix.dtype}")
    flat = matrix.ravel()
    filled = (flat != 0).nonzero()[0]
    owners, neighbors = np.divmod(filled, max(rows, 1))
    return np.bincount(owners, minlength=rows), neighbors, flat[filled]
