"""A batch in which nodes with equal computation trees are one row. `merging.py` makes it.

A layer maps the rows of the one before to its own along given arcs. A plain batch is the case where every
layer has the same rows and arcs. Loops here cover only the real rows, so padding costs no arithmetic.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial, reduce
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from jaxwl._device.batch import AnyArray, Message, NodeValues, States, Tables, Weighting
from jaxwl._device.policy import Policy
from jaxwl._device.segments import rows_at, segment_sums

_LEAST_BLOCKS = 4  # in a table, so that one with few real rows takes little time
_BLOCK_ROWS = 512  # at least, or a matrix product waits for its weights


class Arcs(NamedTuple):
    """A sparse matrix in chunks of equal length, which XLA sums far faster than single entries.

    Chunk i holds the first entries of target i. After these come the further chunks of longer rows.
    """

    size: Int[AnyArray, ""]  # how many targets are real
    parents: Int[AnyArray, " targets"]  # each target's own row among the sources
    degrees: Float[AnyArray, " targets"]  # the sum of its weights
    offsets: Int[AnyArray, " targets+1"]  # where its further chunks start
    owners: Int[AnyArray, " chunks"]  # the target of each chunk
    sources: Int[AnyArray, "chunks length"]
    weights: Float[AnyArray, "chunks length"]
    labels: Int[AnyArray, "chunks length"] | None

    def sums(
        self, table: Array, message: Message, start: Array, rows: int, long: bool
    ) -> Float[Array, "rows width"]:
        """Σ weight·message(source, label) for `rows` targets from `start`."""

        @jax.jit  # traced once for all columns
        def term(sources: Array, weights: Array, labels: Array | None) -> Array:
            return weights[:, None] * message(rows_at(table, sources), labels)

        def chunk_sums(first: Array, count: int) -> Array:
            chunks = _window((self.sources, self.weights, self.labels), first, count)
            columns = (
                partial(jax.lax.index_in_dim, index=k, axis=1, keepdims=False)
                for k in range(self.sources.shape[1])
            )
            return reduce(jax.lax.add, (term(*jax.tree.map(column, chunks)) for column in columns))

        step, first, end = rows // 4, self.offsets[start], self.offsets[start + rows]

        def add(index: Array, total: Array) -> Array:
            owners = _window(self.owners, first + index * step, step) - start
            if not long:
                return total.at[owners].add(
                    chunk_sums(first + index * step, step), mode="drop", wrap_negative_indices=False
                )
            # Summing each step apart keeps long sums accurate. XLA would fold an addition into one running sum.
            return total - segment_sums(-chunk_sums(first + index * step, step), owners, rows)

        return jax.lax.fori_loop(0, -((first - end) // step), add, chunk_sums(start, rows))


def _window(arrays: Any, start: Array, length: int) -> Any:
    return jax.tree.map(
        lambda x: jax.lax.dynamic_slice_in_dim(x, start, length, allow_negative_indices=False), arrays
    )


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class TreeBatch:
    """What `Batch` is to a message-passing network, with a row for each distinct tree in place of each node."""

    nodes: NodeValues  # of the distinct trees of depth 0
    signal_count: Int[AnyArray, ""]
    layers: list[Arcs]
    pools: dict[
        int, tuple[Arcs, AnyArray]
    ]  # by layer: the distinct distributions of its trees, and each graph's
    sizes: Int[AnyArray, " graphs"]
    policy: Policy = field(metadata={"static": True})
    width: int = field(metadata={"static": True})  # of a row, which sets the size of a block
    long_sums: bool = field(metadata={"static": True})

    @property
    def row_count(self) -> int:
        """Of the largest table."""
        return max(len(arcs.parents) for arcs in (*self.layers, *(pool for pool, _ in self.pools.values())))

    def _tabulate(self, block_at: Callable[[Array, int], Tables], count: AnyArray, rows: int) -> Tables:
        """Tables of `rows` rows. The first `count` are computed a block at a time, which stays in the cache."""
        block = math.gcd(max(self.policy.block_floats // self.width, _BLOCK_ROWS), rows // _LEAST_BLOCKS)
        compute = jax.jit(
            lambda start: block_at(start, block)
        )  # traced once, for its shapes and for the loop

        def fill(index: Array, tables: Tables) -> Tables:
            return jax.tree.map(
                lambda table, part: jax.lax.dynamic_update_slice_in_dim(
                    table, part, index * block, 0, allow_negative_indices=False
                ),
                tables,
                compute(index * block),
            )

        empty = jax.tree.map(lambda x: jnp.zeros((rows, x.shape[1]), x.dtype), jax.eval_shape(compute, count))
        return jax.lax.fori_loop(0, -(-count // block), fill, empty)

    def map_nodes(self, function: Callable[[NodeValues], Tables]) -> Tables:
        if not self.nodes:
            return function(self.nodes)
        rows = len(jax.tree.leaves(self.nodes)[0])
        return self._tabulate(lambda *span: function(_window(self.nodes, *span)), self.signal_count, rows)

    def propagate(
        self,
        layer: int,
        states: States,
        message: Message,
        update: Callable[[Array, Array, Array], Tables],
        weighting: Weighting,
    ) -> Tables:
        arcs = self.layers[layer - 1]

        def block_at(start: Array, rows: int) -> Tables:
            parents, degrees = _window((arcs.parents, arcs.degrees), start, rows)
            return update(
                rows_at(states[0], parents),
                arcs.sums(states[-1], message, start, rows, self.long_sums),
                degrees[:, None],
            )

        return self._tabulate(block_at, arcs.size, len(arcs.parents))

    def mean(self, layer: int, values: Float[Array, "trees width"]) -> Float[Array, "graphs width"]:
        arcs, distribution = self.pools[layer]
        means = self._tabulate(
            lambda start, rows: arcs.sums(values, lambda x, _: x, start, rows, self.long_sums),
            arcs.size,
            len(arcs.parents),
        )
        return rows_at(means, distribution)

    @property
    def has_edge_labels(self) -> bool:
        return any(arcs.labels is not None for arcs in self.layers)
