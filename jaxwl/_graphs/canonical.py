"""The quick way in, for arcs that are in CSR order already, as those of `read` and PyTorch Geometric are."""

from collections.abc import Mapping
from itertools import pairwise

import numpy as np

from jaxwl._core.threads import map_in_threads

_PART_ARCS = 2**17  # checked at a time, so that the keys stay in a core's cache
_PART_NODES = 2**15  # then a pair of nodes mostly fits 32 bits, where it sorts twice as fast
_SMALL_GRAPH = 2**12  # nodes plus arcs
_THREADED_PARTS = 4  # fewer are done sooner than threads start


def canonical_rows(
    owners: np.ndarray,
    neighbors: np.ndarray,
    values: Mapping[str, np.ndarray],
    node_offsets: np.ndarray,
    edge_offsets: np.ndarray,
) -> np.ndarray | None:
    """Where each node's arcs start, or None unless the arcs are valid and canonical.

    That is: they ascend without repeats, stay within their graphs, and each has a reverse with equal `values`.
    """
    if "weights" in values and not values["weights"].all():
        return None
    if len(node_offsets) == 2 and len(owners) + (size := node_offsets.item(1)) <= _SMALL_GRAPH:
        return _small_graph_rows(owners, neighbors, values, size)
    rows = np.empty(node_offsets[-1] + 1, np.int64)
    rows[-1] = len(owners)

    def check(span: tuple[int, int]) -> bool:
        nodes, edges = node_offsets[span[0] : span[1] + 1], edge_offsets[span[0] : span[1] + 1]
        first, arcs, own = int(nodes[0]), slice(edges[0], edges[-1]), rows[nodes[0] : nodes[-1]]
        if not _fill_rows(own, owners[arcs], neighbors[arcs], {k: x[arcs] for k, x in values.items()}, first):
            return False
        own += edges[0]
        # An arc into a later graph has a reverse into an earlier one, so the least neighbours tell.
        used = edges[1:] > edges[:-1]
        least = np.minimum.reduceat(neighbors[arcs], edges[:-1][used] - edges[0])
        return bool((least >= nodes[:-1][used]).all() and (rows[nodes[:-1]] == edges[:-1]).all())

    part = edge_offsets[:-1] / _PART_ARCS + node_offsets[:-1] / _PART_NODES
    spans = list(pairwise([*np.flatnonzero(np.diff(part.astype(np.int64), prepend=-1)).tolist(), len(part)]))
    checks = map_in_threads(check, spans) if len(spans) >= _THREADED_PARTS else map(check, spans)
    return rows if all(checks) else None


def _small_graph_rows(
    owners: np.ndarray, neighbors: np.ndarray, values: Mapping[str, np.ndarray], nodes: int
) -> np.ndarray | None:
    """`canonical_rows` in the fewest calls of NumPy, whose overhead is all that a small graph costs."""
    try:
        forward = np.ravel_multi_index((owners, neighbors), (nodes, nodes))
    except ValueError:
        return None
    if not _mirrors(forward, np.ravel_multi_index((neighbors, owners), (nodes, nodes)), values):
        return None
    return forward.searchsorted(np.arange(0, nodes * nodes + 1, nodes))


def _fill_rows(
    rows: np.ndarray, owners: np.ndarray, neighbors: np.ndarray, values: Mapping[str, np.ndarray], first: int
) -> bool:
    """Whether these are canonical arcs among the nodes from `first`. If so, `rows` gets their starts."""
    count, nodes = len(owners), len(rows)
    rows[:] = 0
    if not count:
        return True
    dtype, bits = (np.uint32, 16) if nodes <= 2**16 else (np.uint64, 32)
    ends = np.empty((2, count), dtype)
    for row, given in zip(ends, (owners, neighbors), strict=True):
        if given.min() < first or given.max() >= first + nodes:
            return False
        np.subtract(given, first, out=row, casting="unsafe")
    keys = ends << bits
    keys |= ends[::-1]
    if not _mirrors(keys[0], keys[1], values):
        return False
    starts = (ends[0, 1:] != ends[0, :-1]).nonzero()[0] + 1
    if len(starts) == nodes - 1:
        rows[1:] = starts
    else:  # a node without arcs starts where the one before it ends
        rows[ends[0].take(starts - 1) + 1] = starts
        rows[int(ends[0, -1]) + 1 :] = count
        np.maximum.accumulate(rows, out=rows)
    return True


def _mirrors(forward: np.ndarray, backward: np.ndarray, values: Mapping[str, np.ndarray]) -> bool:
    """Whether the keys of the arcs ascend, and those of their reverses are the same ones with equal values."""
    if np.count_nonzero(forward[1:] <= forward[:-1]):
        return False
    if not values:
        backward.sort()
        return not np.count_nonzero(backward != forward)
    if backward.dtype == np.uint32:  # positions ride on the keys, since a sort is faster than an argsort
        reverse = backward.astype(np.int64) << 31 | np.arange(len(backward))
        reverse.sort()
        reverse &= 2**31 - 1
    else:
        reverse = backward.argsort()
    pairs = [(backward, forward), *((array, array) for array in values.values())]
    return not any(np.count_nonzero(array.take(reverse) != other) for array, other in pairs)
