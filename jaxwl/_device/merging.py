"""Merging equal computation trees on the host, into `TreeBatch`es of few static shapes."""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import ClassVar, NamedTuple, Protocol

import numpy as np

from jaxwl._core.compiled import compiled
from jaxwl._core.threads import core_count, map_in_threads
from jaxwl._device.batch import Structure, Weighting
from jaxwl._device.executor import Job
from jaxwl._device.packing import Capacity, node_values, padded, round_up, split
from jaxwl._device.policy import Policy
from jaxwl._device.segments import LONG_SUM
from jaxwl._device.tree_batch import Arcs, TreeBatch
from jaxwl._graphs import GraphSet, offsets_of
from jaxwl._graphs.labels import short_codes
from jaxwl._graphs.refinement import Classes, graph_classes, group_multisets, refine, signal_classes

_ARC_CHUNK, _POOL_CHUNK = 4, 8  # an atom's bonds fit in one chunk, and a molecule's trees in a few
_PART_NODES, _PART_ARCS = 2**16, 2**21  # larger parts merge more, and leave the cache
_ROW_FLOATS = 2**23  # in the result of a part, since larger arrays fault their pages in at every call
_LEAST_PART = 2**12  # nodes that repay a thread
_LEAST_ROWS, _LEAST_GRAPHS = 1024, 64  # small inputs share a shape
_HEADROOM, _SMALL_HEADROOM = 1.1, 1.4  # let later parts, and later inputs, fit the shape of the first
_CHEAP_MULTIPLE = 16  # of the least size, up to which padding costs far less than a compilation
_MOST_WASTE = 4


class Merging(Protocol):
    """What a network sees of a tree, and so which trees are equal to it."""

    depth: int
    width: int
    reads_edge_labels: ClassVar[bool]
    structure: ClassVar[Structure | None]

    @property
    def weighting(self) -> Weighting: ...
    @property
    def pooled_layers(self) -> range: ...


class _Part(NamedTuple):
    start: int
    graphs: GraphSet
    structure: np.ndarray | None
    levels: list[Classes]
    pools: list[Classes]


def refined_levels(graphs: GraphSet, merging: Merging, structure: np.ndarray | None) -> list[Classes]:
    """The classes of nodes that the network cannot tell apart, after 0 to `depth` layers."""
    if structure is not None:
        _, columns = found = np.nonzero(structure)
        offsets = offsets_of(np.count_nonzero(structure, axis=1))
        colors = group_multisets(signal_classes(graphs).colors, offsets, columns, structure[found]).colors
        graphs = replace(graphs, labels=colors.astype(np.int64), attributes=None)
    return list(
        islice(refine(graphs, merging.weighting, edge_labels=merging.reads_edge_labels), merging.depth + 1)
    )


def _refined(graphs: GraphSet, merging: Merging, span: tuple[int, int, Capacity]) -> _Part:
    graphs = graphs.slice(*span[:2])
    structure = merging.structure(graphs) if merging.structure else None
    levels = refined_levels(graphs, merging, structure)
    pools = [graph_classes(graphs, levels[layer].colors) for layer in merging.pooled_layers]
    return _Part(span[0], graphs, structure, levels, pools)


class Shape(NamedTuple):
    """The static shape of a `TreeBatch`."""

    long_sums: int
    graphs: int
    arc_chunks: int  # beyond the first of each row
    pool_chunks: int
    trees: tuple[int, ...]  # at each depth

    @classmethod
    def needed_by(cls, part: _Part) -> "Shape":
        arcs, pools = ([np.diff(x.offsets) for x in classes] for classes in (part.levels[1:], part.pools))
        further = [
            max((int((np.maximum(lengths - 1, 0) // chunk).sum()) for lengths in rows), default=0)
            for rows, chunk in ((arcs, _ARC_CHUNK), (pools, _POOL_CHUNK))
        ]
        long_sums = any(lengths.max() > LONG_SUM for lengths in arcs + pools)
        return cls(
            long_sums, len(part.graphs), further[0], further[1], tuple(level.size for level in part.levels)
        )

    def counts(self) -> np.ndarray:
        return np.array([*self[:-1], *self.trees])

    def rounded(self) -> "Shape":
        """Further chunks are only copied, so their steps are coarser than those of tables, which are cleared."""
        chunks = [
            round_up(max(_HEADROOM * count, 4 * _LEAST_ROWS), 4)
            for count in (self.arc_chunks, self.pool_chunks)
        ]
        trees = tuple(_stepped(count, _LEAST_ROWS) for count in self.trees)
        return Shape(self.long_sums, _stepped(self.graphs, _LEAST_GRAPHS), chunks[0], chunks[1], trees)

    def suits(self, needed: "Shape") -> bool:
        """Whether it holds what is needed, and was not made for a far larger part."""
        own = needed.rounded()
        snug = self.graphs <= _MOST_WASTE * own.graphs and self.trees[-1] <= _MOST_WASTE * own.trees[-1]
        return snug and bool((needed.counts() <= self.counts()).all())


def _stepped(count: int, least: int) -> int:
    """With room for other inputs like this one: by powers of two while padding is cheap, then by their quarters."""
    if (coarse := round_up(max(_SMALL_HEADROOM * count, least))) <= _CHEAP_MULTIPLE * least:
        return coarse
    step = round_up(_HEADROOM * count) // 4
    return step * math.ceil(_HEADROOM * count / step)


def tree_jobs(
    graphs: GraphSet, merging: Merging, members: int, policy: Policy, shapes: list[Shape]
) -> Iterator[Job]:
    """Consecutive parts of `graphs`, as many as keep every core busy. `shapes` lists those compiled so far."""
    cores = min(core_count(), max(graphs.node_count // _LEAST_PART, 1))
    most_graphs = max(_ROW_FLOATS // (members * merging.width * len(merging.pooled_layers)), 1)
    parts = cores * math.ceil(max(graphs.node_count / _PART_NODES, len(graphs) / most_graphs) / cores)
    nodes = graphs.node_count // parts + min(int(graphs.sizes.max()), _PART_NODES // 8) + 1
    spans = list(split(graphs, Capacity(nodes, _PART_ARCS, 2 * most_graphs)))
    for part in map_in_threads(partial(_refined, graphs, merging), spans):
        needed, count = Shape.needed_by(part), len(part.graphs)
        suitable = [shape for shape in shapes if shape.suits(needed)]
        if not suitable:
            shapes += (suitable := [needed.rounded()])
        shape = min(suitable, key=lambda shape: (shape.graphs, shape.trees[-1]))
        yield Job(
            slice(part.start, part.start + count), count, partial(_tree_batch, part, shape, merging, policy)
        )


def _tree_batch(part: _Part, shape: Shape, merging: Merging, policy: Policy) -> TreeBatch:
    layers = zip(part.levels[1:], shape.trees[1:], strict=True)
    return TreeBatch(
        node_values(part.graphs, part.levels[0].first_rows, shape.trees[0], part.structure),
        np.array(part.levels[0].size, np.int32),
        [_arcs(level, rows, shape.arc_chunks, _ARC_CHUNK) for level, rows in layers],
        {
            layer: (
                _arcs(pool, shape.graphs, shape.pool_chunks, _POOL_CHUNK),
                padded(pool.colors, shape.graphs, np.int32),
            )
            for layer, pool in zip(merging.pooled_layers, part.pools, strict=True)
        },
        padded(part.graphs.sizes, shape.graphs, np.int32),
        policy,
        round_up(merging.width),
        bool(shape.long_sums),
    )


def _arcs(classes: Classes, rows: int, further: int, length: int) -> Arcs:
    chunks = rows + further + rows // 16  # the last step of a sum reads past the last chunk
    sources, weights = np.zeros((chunks, length), np.int32), np.zeros((chunks, length), np.float32)
    degrees, offsets, owners = (
        np.zeros(rows, np.float32),
        np.empty(rows + 1, np.int32),
        np.full(chunks, -1, np.int32),
    )
    cells = _lay_out(
        classes.offsets, classes.keys, classes.weights, degrees, offsets, owners, sources, weights
    )
    labels = None
    if classes.edge_labels is not None:
        labels = np.zeros_like(sources)
        labels.ravel()[cells] = short_codes(classes.edge_labels)
    parents = padded(classes.parents, rows, np.int32)
    return Arcs(np.array(classes.size, np.int32), parents, degrees, offsets, owners, sources, weights, labels)


@compiled
def _lay_out(
    entry_offsets: np.ndarray,
    keys: np.ndarray,
    values: np.ndarray,
    degrees: np.ndarray,
    offsets: np.ndarray,
    owners: np.ndarray,
    sources: np.ndarray,
    weights: np.ndarray,
) -> np.ndarray:
    """Fill the arrays of `Arcs` from CSR rows, and return the cell that each entry took."""
    cells, length, free = np.empty(len(keys), np.int64), sources.shape[1], len(degrees)
    for row in range(len(entry_offsets) - 1):
        offsets[row], chunk, column, total = free, row, 0, 0.0
        for entry in range(entry_offsets[row], entry_offsets[row + 1]):
            if column == length:
                owners[free], chunk, column, free = row, free, 0, free + 1
            sources[chunk, column], weights[chunk, column] = keys[entry], values[entry]
            cells[entry] = chunk * length + column
            column, total = column + 1, total + values[entry]
        degrees[row] = total
    offsets[len(entry_offsets) - 1 :] = free
    return cells
