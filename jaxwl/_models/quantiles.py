"""Pooling that keeps the distribution of a node value: its quantile function, averaged over equal bins."""

from typing import Any

import jax
import jax.numpy as jnp
import jraph
from jaxtyping import Array, Float

from jaxwl._device.segments import descending_order, exact_sums, rows_at, running_sums, sort_descending


def quantile_means(
    values: Float[Array, "nodes lanes"], batch: jraph.GraphsTuple, bins: int
) -> Float[Array, "graphs lanes bins"]:
    """For each graph and lane, the mean over each bin of the descending quantile function of values in [0, 1]."""
    nodes: Any = batch.nodes
    graph, ranks, count = nodes["graph"], nodes["rank"], len(batch.n_node)
    lengths = rows_at(jnp.where(batch.globals["mask"], batch.n_node, 1), graph)  # type: ignore

    def binned(ordered: Float[Array, "nodes k"], ends: Float[Array, " nodes"]) -> Array:
        """The function is `ordered[i]` up to `ends[i]` bins: a sum of steps, each as high as its drop."""
        following = jnp.where((ranks + 1 < lengths)[:, None], jnp.roll(ordered, -1, axis=0), 0)
        slots = graph * bins + jnp.minimum(ends.astype(jnp.int32), bins - 1)
        if "mass" in nodes:  # rounding can leave the end of a tiny mass before its start
            slots = jax.lax.cummax(slots)
        shares = jnp.clip(ends - (slots - graph * bins), 0, 1)
        # A bin holds a share of each step that ends in it, and all of the steps that end later.
        inside = jnp.zeros(count * bins, jnp.int32).at[slots].add(1, mode="promise_in_bounds")
        after = (
            jnp.cumsum(inside.reshape(count, bins), axis=1)
            + (jnp.cumsum(batch.n_node) - batch.n_node)[:, None]
        )
        after = after.reshape(-1)
        partial = exact_sums(
            (ordered - following) * shares[:, None], rows_at(after, slots) - 1, *[len(graph)] * 2
        )
        table = jnp.concatenate([ordered, following + partial, jnp.zeros_like(ordered[:1])])
        beyond = after >= jnp.repeat(jnp.cumsum(batch.n_node), bins)
        picks = jnp.where(inside > 0, len(graph) + after - 1, jnp.where(beyond, 2 * len(graph), after))
        return rows_at(table, picks).reshape(count, bins, -1).transpose(0, 2, 1)

    if "mass" not in nodes:
        ends = (ranks + 1).astype(jnp.float32) * bins / lengths.astype(jnp.float32)
        return binned(sort_descending(values, ranks, lengths), ends)
    order = descending_order(values, ranks, lengths)
    ends = running_sums(nodes["mass"][order], ranks) * bins
    return jax.vmap(binned, 1, 1)(jnp.take_along_axis(values, order, 0)[:, :, None], ends)[:, :, 0]
