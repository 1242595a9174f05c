"""From edges as users list them to both arcs of each distinct edge, in CSR order."""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from jaxwl._core.errors import InputError
from jaxwl._graphs.labels import set_codes
from jaxwl._graphs.weights import IGNORE_WEIGHTS, NEGLIGIBLE, differ

Values: TypeAlias = dict[str, np.ndarray]


def _keys(
    senders: np.ndarray, receivers: np.ndarray, sizes: np.ndarray
) -> tuple[np.ndarray, np.ndarray, int]:
    """Keys of the arcs and of their reverses, and `bits`.

    A key is owner * 2^bits + neighbour. A neighbour is within 2^(bits - 1) of its owner, so keys sort as the
    pairs do, and mostly fit 32 bits, where they sort twice as fast.
    """
    bits = int(sizes.max(initial=0)).bit_length() + 1
    dtype: Any = np.uint32 if (int(sizes.sum()) + 1) * ((1 << bits) + 1) < 2**32 else np.uint64
    left, right = senders.astype(dtype), receivers.astype(dtype)
    return (right << bits) + left, (left << bits) + right, bits


def undirected_arcs(
    senders: np.ndarray,
    receivers: np.ndarray,
    values: Values,
    sizes: np.ndarray,
    directed: Any,
    symmetrize: bool,
    place: Callable[[int], str],
) -> tuple[np.ndarray, np.ndarray, Values]:
    """The owners, neighbours and values of the arcs. No edge may leave its graph; `sizes` counts their nodes."""
    if not len(senders):
        return receivers, senders, values
    forward, backward, bits = _keys(senders, receivers, sizes)
    if "weights" in values:
        _check_repeats(forward, values["weights"], place)
    if not symmetrize and np.any(directed):
        lonely = ~np.isin(backward, forward, kind="sort") & directed
        if "weights" in values:
            lonely &= values["weights"] > NEGLIGIBLE
        if lonely.any():
            raise InputError(
                f"{place(int(lonely.argmax()))}: the graph is not symmetric, as this arc has no reverse; "
                "pass --symmetrize (symmetrize=True) to treat arcs as undirected edges"
            )
    keys = np.concatenate([forward, backward])
    if values:
        order = np.argsort(keys)
        keys, edges = keys[order], order % len(senders)
    else:
        keys.sort()
    firsts = np.ones(len(keys), bool)
    firsts[1:] = keys[1:] != keys[:-1]
    keys = keys[firsts]
    merged = {}
    if "edge_labels" in values:
        merged["edge_labels"] = _merged_labels(values["edge_labels"][edges], firsts)
    if "weights" in values:
        weights = values["weights"][edges]
        if not symmetrize and (uneven := ~firsts[1:] & differ(weights[1:], weights[:-1])).any():
            raise _conflict(weights, edges, int(uneven.argmax()), place, _TAKE_LARGER)
        merged["weights"] = np.maximum.reduceat(weights, np.flatnonzero(firsts))
        present = merged["weights"] > 0
        keys, merged = keys[present], {name: array[present] for name, array in merged.items()}
    # key = owner * (2^bits + 1) + (neighbour - owner)
    owners = (keys + (1 << (bits - 1))) // ((1 << bits) + 1)
    return owners.astype(np.int32), (keys - (owners << bits)).astype(np.int32), merged


_TAKE_LARGER = "pass --symmetrize (symmetrize=True) to take the larger"


def _check_repeats(keys: np.ndarray, weights: np.ndarray, place: Callable[[int], str]) -> None:
    edges = np.argsort(keys)
    keys, weights = keys[edges], weights[edges]
    if (conflicts := (keys[1:] == keys[:-1]) & differ(weights[1:], weights[:-1])).any():
        raise _conflict(weights, edges, int(conflicts.argmax()), place, "merge the repeats")


def _conflict(
    weights: np.ndarray, edges: np.ndarray, at: int, place: Callable[[int], str], remedy: str
) -> InputError:
    low, high = sorted(weights[at : at + 2].tolist())
    return InputError(
        f"{place(int(edges[at : at + 2].max()))}: the edge has conflicting weights {low} and {high}; "
        f"{remedy}, or {IGNORE_WEIGHTS}"
    )


def _merged_labels(labels: np.ndarray, firsts: np.ndarray) -> np.ndarray:
    """An edge that is listed with several labels is labelled by the set of them."""
    if (firsts[1:] | (labels[1:] == labels[:-1])).all():
        return labels[firsts]
    labels = labels[np.lexsort((labels, np.cumsum(firsts)))]
    distinct = firsts.copy()
    distinct[1:] |= labels[1:] != labels[:-1]
    return set_codes(labels[distinct], np.flatnonzero(firsts[distinct]))
