"""Colour refinement across a whole set: nodes share a colour when their computation trees are equal."""

from collections.abc import Iterator
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from jaxwl._core.compiled import compiled, loop_input
from jaxwl._graphs import GraphSet

# What a neighbour weighs. "mass": w·m, as in the paper's distances. "local": w / (1 + Σw), as in the local ones.
# "count": w·m·n, so 1 in a plain graph, as in 1-WL.
Weighting: TypeAlias = Literal["mass", "local", "count"]


_FEW_VALUES = 1024  # a binary search among so many is faster than a sort


class Classes(NamedTuple):
    """Rows sorted into classes by their own key and their weighted multiset of keys.

    Classes are numbered by first appearance. Class `c` has the multiset `keys[offsets[c]:offsets[c + 1]]`,
    whose keys are distinct and in no set order.
    """

    colors: np.ndarray  # int32 (rows,): the class of each row
    first_rows: np.ndarray  # int32 (classes,)
    parents: np.ndarray  # int32 (classes,): the own key; in refinement, the colour one round before
    offsets: np.ndarray  # int64 (classes + 1,)
    keys: np.ndarray  # int32 (entries,): in refinement, neighbours' colours one round before
    weights: np.ndarray  # float64 (entries,)
    edge_labels: np.ndarray | None = None  # int64 (entries,), where refinement used them

    @property
    def size(self) -> int:
        return len(self.parents)


def group_multisets(
    own_keys: np.ndarray,
    offsets: np.ndarray,
    keys: np.ndarray,
    weights: np.ndarray | None = None,
    divisors: np.ndarray | None = None,
    *,
    via: np.ndarray | None = None,
) -> Classes:
    """Classes of CSR rows. Keys are small non-negative integers; a key weighs its sum over the row's divisor.

    Hashes only find candidates: rows merge after a full comparison. Weights count as equal when they agree
    to 44 bits, so that thirds of a mass add up to it. With `via`, the entries' keys are `keys[via]`.
    """
    unused = np.empty(0)
    return Classes(
        *_group(
            loop_input(own_keys, np.int32),
            loop_input(offsets, np.int64),
            loop_input(keys, np.int32),
            np.empty(0, np.int32) if via is None else loop_input(via, np.int32),
            unused if weights is None else loop_input(weights, np.float64),
            unused if divisors is None else loop_input(divisors, np.float64),
            int(keys.max(initial=0)) + 1,
        )
    )


def _numbered(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A short table, and the place of each value in it. Close integers need no sort."""
    low, high = int(values.min(initial=0)), int(values.max(initial=0))
    if high - low <= len(values):
        return np.arange(low, high + 1), values - low
    table = np.unique(values)
    return table, np.searchsorted(table, values) if len(table) < _FEW_VALUES else np.unique(
        values, return_inverse=True
    )[1]


def signal_classes(graphs: GraphSet) -> Classes:
    """Round 0: nodes with equal labels and attributes. `first_rows` finds each class's signal."""
    own: np.ndarray = np.zeros(graphs.node_count, np.int32)
    if graphs.labels is not None:
        own = _numbered(graphs.labels)[1]
    if graphs.attributes is not None:
        table = np.ascontiguousarray(np.column_stack([own, graphs.attributes + 0.0]))  # -0.0 becomes 0.0
        own = np.unique(table.view(f"V{table.shape[1] * 8}").ravel(), return_inverse=True)[1]
    return group_multisets(own, np.zeros(len(own) + 1, np.int64), own[:0])


def _weighted_degrees(graphs: GraphSet) -> np.ndarray:
    """Each node's total edge weight, summed so that the order of its neighbours does not show."""
    degrees = graphs.degrees.astype(np.float64)
    if graphs.weights is not None:
        nodes, one_key = np.arange(graphs.node_count), np.zeros_like(graphs.neighbors)
        degrees[degrees > 0] = group_multisets(nodes, graphs.arc_offsets, one_key, graphs.weights).weights
    return degrees


def refine(graphs: GraphSet, weighting: Weighting, *, edge_labels: bool = False) -> Iterator[Classes]:
    """The classes of nodes after 0, 1, 2, ... rounds, without end. Each round splits the one before."""
    weights, divisors = graphs.weights, None
    if weighting == "local":
        divisors = 1 + _weighted_degrees(graphs)
    elif graphs.masses is not None:
        weights = graphs.arc_weights() * graphs.masses[graphs.neighbors]
        if weighting == "count":
            divisors = np.repeat(1 / graphs.sizes, graphs.sizes)
    elif weighting == "mass":
        divisors = np.repeat(graphs.sizes.astype(np.float64), graphs.sizes)
    codes = None
    if edge_labels and graphs.edge_labels is not None and len(graphs.edge_labels):
        codes, kinds = _numbered(graphs.edge_labels)

    level = signal_classes(graphs)
    while True:
        yield level
        if codes is None:
            level = group_multisets(
                level.colors, graphs.arc_offsets, level.colors, weights, divisors, via=graphs.neighbors
            )
            continue
        pairs, keys = _numbered(level.colors.take(graphs.neighbors) * np.int64(len(codes)) + kinds)
        level = group_multisets(level.colors, graphs.arc_offsets, keys, weights, divisors)
        colors, entry_kinds = np.divmod(pairs[level.keys], len(codes))
        level = level._replace(keys=colors.astype(np.int32), edge_labels=codes[entry_kinds])


def refine_until_stable(
    graphs: GraphSet, weighting: Weighting, *, edge_labels: bool = False
) -> Iterator[Classes]:
    """The classes of round 0, and of every round that splits a class. The last ones are stable."""
    count = -1
    for level in refine(graphs, weighting, edge_labels=edge_labels):
        if level.size == count:
            return
        count = level.size
        yield level


def graph_classes(graphs: GraphSet, colors: np.ndarray, weighting: Weighting = "mass") -> Classes:
    """Classes of graphs by their distribution of node colours, which the multisets hold as masses.

    Under "count", graphs of different sizes stay apart.
    """
    own = graphs.sizes if weighting == "count" else np.zeros(len(graphs), np.int32)
    divisors = graphs.sizes if graphs.masses is None else None
    return group_multisets(own, graphs.node_offsets, colors, graphs.masses, divisors)


@compiled(inline="always")
def _scatter(value: np.uint64) -> np.uint64:
    value = (value ^ (value >> np.uint64(31))) * np.uint64(0x9E3779B97F4A7C15)
    value = (value ^ (value >> np.uint64(29))) * np.uint64(0xBF58476D1CE4E5B9)
    return value ^ (value >> np.uint64(32))


@compiled(inline="always")
def _leading_bits(bits: np.uint64) -> np.uint64:
    return (bits + np.uint64(256)) >> np.uint64(9)


@compiled
def _group(
    own_keys: np.ndarray,
    offsets: np.ndarray,
    keys: np.ndarray,
    via: np.ndarray,
    weights: np.ndarray,
    divisors: np.ndarray,
    key_count: int,
) -> tuple[np.ndarray, ...]:
    """Indices are unsigned, which spares Numba's check for negative ones, and a row's loop has no branches."""
    rows, entries, one = len(own_keys), offsets[-1], np.uint64(1)
    colors, first_rows, parents = np.empty(rows, np.int32), np.empty(rows, np.int32), np.empty(rows, np.int32)
    class_offsets, hashes = np.empty(rows + 1, np.int64), np.empty(rows, np.uint64)
    # A row's multiset is drafted after the last class's, and stays there if its class is new.
    class_keys, class_weights = np.empty(entries + 1, np.int32), np.empty(entries + 1)
    last_row, totals, lost = (
        np.full(key_count, -1, np.int32),
        np.zeros(key_count),
        np.zeros(key_count * (len(weights) > 0)),
    )
    weight_bits, total_bits = class_weights.view(np.uint64), totals.view(np.uint64)
    slots = np.uint64(4)
    while slots < 2 * rows:
        slots += slots
    table = np.zeros(np.int64(slots), np.int32)  # class + 1, by open addressing
    count = start = np.uint64(0)
    class_offsets[0] = 0

    for row in range(rows):
        end = start
        for at in range(np.uint64(offsets[row]), np.uint64(offsets[row + 1])):
            key = np.uint32(keys[np.uint32(via[at])] if len(via) else keys[at])
            seen = last_row[key] == row
            class_keys[end], last_row[key] = key, row
            end += np.uint64(not seen)
            before = totals[key] * seen
            totals[key] = total = before + (weights[at] if len(weights) else 1.0)
            if len(weights):  # a compensated sum, so that the order of the row does not show
                added = total - before
                lost[key] = lost[key] * seen + (before - (total - added)) + (weights[at] - added)

        digest = _scatter(np.uint64(own_keys[row]) + one)
        for entry in range(start, end):
            key = np.uint32(class_keys[entry])
            total = totals[key] + lost[key] if len(weights) else totals[key]
            totals[key] = class_weights[entry] = total / divisors[row] if len(divisors) else total
            digest += _scatter(
                np.uint64(key) * np.uint64(0xD6E8FEB86659FD93) + _leading_bits(weight_bits[entry])
            )

        slot = digest & (slots - one)
        while table[slot]:
            color = np.uint64(table[slot] - 1)
            if hashes[color] == digest and parents[color] == own_keys[row]:
                first, last = np.uint64(class_offsets[color]), np.uint64(class_offsets[color + one])
                same = last - first == end - start
                for theirs in range(first, last):
                    key = np.uint32(class_keys[theirs])
                    same &= (last_row[key] == row) & (
                        _leading_bits(total_bits[key]) == _leading_bits(weight_bits[theirs])
                    )
                if same:
                    break
            slot = (slot + one) & (slots - one)
        if not table[slot]:
            first_rows[count], parents[count], hashes[count] = row, own_keys[row], digest
            count += one
            table[slot], class_offsets[count], start = count, end, end
        colors[row] = table[slot] - 1
    return (
        colors,
        first_rows[:count],
        parents[:count],
        class_offsets[: count + one],
        class_keys[:start],
        class_weights[:start],
    )
