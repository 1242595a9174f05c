"""Graphs as dense tensors, for the models that hold a value for every pair or triple of nodes."""

from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike
from jaxtyping import Array, Float, Int, Shaped

from jaxwl._device.batch import Batch
from jaxwl._device.packing import Capacity, round_up
from jaxwl._device.policy import CPU, Policy
from jaxwl._device.segments import rows_at

_SIDES = np.array(
    [8, 12, 16, 20, 24, 32, 40, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 384, 512, 768, 1024]
)
_LEAST_SIDE = {2: 32, 3: 16}  # by the number of axes; a smaller one saves little


class Tensors(NamedTuple):
    """Consecutive graphs of a batch from number `first`, each padded to `side` nodes."""

    batch: Batch
    first: Int[ArrayLike, ""]
    sizes: Int[Array, " graphs"]
    side: int

    @classmethod
    def of_packed(cls, batch: Batch) -> "Tensors":
        """All graphs of a batch whose side is known. The last one is padding, and needs no tensor."""
        assert batch.side is not None
        return cls(batch, 0, jnp.asarray(batch.sizes[:-1]), batch.side)

    def at_nodes(self, values: Shaped[ArrayLike, "nodes ..."]) -> Shaped[Array, "graphs side ..."]:
        starts = jax.lax.dynamic_slice(self.batch.starts, [self.first], [len(self.sizes)])
        return rows_at(
            values, jnp.minimum(starts[:, None] + jnp.arange(self.side)[None], self.batch.node_count - 1)
        )

    def at_arcs(self, values: Shaped[ArrayLike, " arcs"]) -> Shaped[Array, "graphs side side"]:
        """The values in adjacency matrices, with 0 where there is no arc."""
        batch, count, ranks = self.batch, len(self.sizes), self.batch.ranks()
        graph = jnp.asarray(batch.graph).at[batch.receivers].get(mode="fill", fill_value=-1) - self.first
        cells = (graph * self.side + ranks.at[batch.receivers].get(mode="clip")) * self.side
        cells = jnp.where((graph >= 0) & (graph < count), cells + rows_at(ranks, batch.senders), -1)
        flat = jnp.zeros(count * self.side**2, jnp.result_type(values))
        return (
            flat.at[cells].set(values, mode="drop", wrap_negative_indices=False).reshape(count, self.side, -1)
        )


def map_tensors(
    function: Callable[[Tensors], Float[Array, "_ width"]], batch: Batch, most_nodes: int
) -> Float[Array, "graphs width"]:
    """`function`'s row for each graph. Without a known side, graphs run one by one, each at the side it needs."""
    if batch.side is not None:
        return jnp.pad(function(Tensors.of_packed(batch)), ((0, 1), (0, 0)))
    limit = min(most_nodes, batch.node_count) if batch.copies is None else most_nodes
    sides = [side for side in (16, 32, 64, 128, 256, 512) if side < limit] + [limit]
    # A graph above the limit gets NaN, unless it has at most one arc: then it is jraph's padding.
    arcs = jnp.bincount(
        jnp.asarray(batch.graph).at[batch.receivers].get(mode="fill", fill_value=len(batch.sizes)),
        length=len(batch.sizes),
    )
    sizes = jnp.where(batch.sizes > limit, 0, batch.sizes)

    def at_side(side: int) -> Callable[[Array], Array]:
        return lambda graph: function(Tensors(batch, graph, sizes[graph][None], side))[0]

    @jax.checkpoint  # else a gradient would keep the states of the largest side for every graph
    def row(graph: Array) -> Array:
        return jax.lax.switch(
            jnp.searchsorted(jnp.array(sides), sizes[graph]), list(map(at_side, sides)), graph
        )

    rows = jax.lax.map(row, jnp.arange(len(sizes)))
    return jnp.where(((batch.sizes > limit) & (arcs > 1))[:, None], jnp.nan, rows)


def _padded_sides(sizes: np.ndarray, axes: int, policy: Policy) -> np.ndarray:
    """Powers of two, and the sides between and below them that spare more work than their compilation costs."""
    snug = _SIDES[np.searchsorted(_SIDES, sizes)]
    sides = snug.copy()
    for side, larger in pairwise(_SIDES.tolist()):
        usual = round_up(max(side, _LEAST_SIDE[axes]))
        if side < usual and np.sum(sides == side) * (usual**axes - side**axes) < policy.compilation_entries:
            sides[sides == side] = larger
    # A long job gains more from a close fit than from sharing its shapes with other jobs.
    if (sides**axes).sum() > 4 * policy.compilation_entries:
        for side in np.unique(sides):
            sides[sides == side] = snug[sides == side].max()
    return sides


def split_by_side(sizes: np.ndarray, axes: int, policy: Policy) -> Iterator[tuple[int, int, Capacity, int]]:
    """(start, stop, capacity, side) of consecutive batches, each padded to the side of its largest graph."""
    sides, start = _padded_sides(sizes, axes, policy), 0
    entries = policy.dense_entries if 4 * (sides**axes).sum() > policy.dense_entries else CPU.dense_entries
    while start < len(sizes):
        widest = np.maximum.accumulate(sides[start : start + max(entries // sides[start] ** axes, 1)])
        fitting = np.maximum(entries // widest**axes, 1)
        count = int(np.count_nonzero(np.arange(len(fitting)) < fitting))
        side, graphs = int(widest[count - 1]), int(fitting[count - 1])
        yield start, start + count, Capacity(graphs * side + 1, graphs * side**2, graphs + 1), side
        start += count
