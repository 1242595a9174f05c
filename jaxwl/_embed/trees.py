"""Running an MPNN once for each distinct computation tree, in place of once for each node."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from math import gcd
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from jaxwl._device.devices import on_cpu, run_batches
from jaxwl._device.packing import round_up
from jaxwl._device.segments import rows_at
from jaxwl._embed.plans import TABLE_FLOATS, Plan, Sums, levels_of, plans
from jaxwl._embed.runner import Runner, Weights, differences, side_by_side
from jaxwl._graphs import GraphSet
from jaxwl._graphs.refinement import graph_classes
from jaxwl._models.classic import Classic
from jaxwl._models.mpnn import MPNN

_MODEST_NODES = 2**19


def _window(array: Any, start: Any, length: int) -> Array:
    return jax.lax.dynamic_slice_in_dim(array, start, length, allow_negative_indices=False)


def _tabulate(block_at: Callable[[Any], Array], size: Any, rows: int, block: int) -> Array:
    """A table of `rows` rows, of which the first `size` are computed, `block` at a time. The rest are garbage."""
    block_at = jax.jit(block_at)  # traced once, for its shape and for the loop

    def fill(index: Array, table: Array) -> Array:
        return jax.lax.dynamic_update_slice_in_dim(table, block_at(index * block), index * block, 0)

    width = jax.eval_shape(block_at, size).shape[1]
    return jax.lax.fori_loop(0, -(-size // block), fill, jax.lax.empty((rows, width), jnp.float32))


def _block_sums(
    sums: Sums, start: Any, rows: int, step: int, terms: Callable[[Array, Any], Array], stepwise: bool = False
) -> Array:
    """Rows `start` to `start + rows` of the product. `stepwise` costs a pass, and keeps long sums accurate."""
    step = min(step, len(sums.keys))
    first, last = sums.offsets[start], sums.offsets[start + rows]

    def add(index: Array, total: Array) -> Array:
        owners, keys, weights, labels = jax.tree.map(
            lambda array: _window(array, index * step, step),
            (sums.owners, sums.keys, sums.weights, sums.edge_labels),
        )

        def onto(base: Array, sign: int) -> Array:
            """Entries of other blocks fall outside the rows, and are dropped."""
            products = sign * weights[:, None] * terms(keys, labels)
            return base.at[owners - start].add(products, mode="drop", wrap_negative_indices=False)

        # XLA would fold an addition of the step's sum back into one running sum.
        return total - onto(jnp.zeros_like(total), -1) if stepwise else onto(total, 1)

    width = jax.eval_shape(terms, sums.keys, sums.edge_labels).shape[1]
    return jax.lax.fori_loop(first // step, -(-last // step), add, jnp.zeros((rows, width), jnp.float32))


def _pooled_means(member: MPNN, plan: Plan, block: int) -> Float[Array, "graphs features"]:
    """What `member(batch)` hands to `member.finish`, for the graphs behind the plan."""

    def first_table() -> Array:
        trees = len(plan.signals["graph"])
        rows = gcd(block, trees)

        def block_at(start: Array) -> Array:
            return member.initial({key: _window(value, start, rows) for key, value in plan.signals.items()})

        return _tabulate(block_at, plan.signal_count, trees, rows)

    def next_table(index: int, table: Array) -> Array:
        sums = plan.layers[index - 1]
        rows = gcd(block, len(sums.parents))

        def messages(keys: Array, edge_labels: Array | None) -> Array:
            return member.message(rows_at(table, keys), edge_labels)

        def block_at(start: Array) -> Array:
            own = rows_at(table, _window(sums.parents, start, rows))
            summed = _block_sums(sums, start, rows, block, messages)
            return member.layer(index, own, summed, _window(sums.totals, start, rows)[:, None])

        return _tabulate(block_at, sums.size, len(sums.parents), rows)

    def pooled(index: int, table: Array, sums: Sums) -> Array:
        rows = min(max(block // 8, 16), len(plan.sizes), 1024)

        def shown(keys: Array, _: None) -> Array:
            return member.shown(index, rows_at(table, keys))

        def block_at(start: Array) -> Array:
            return _block_sums(sums, start, rows, block, shown, stepwise=True)

        return _tabulate(block_at, sums.size, len(plan.sizes), rows)

    means: list[Array] = []
    table = first_table()
    for index in range(member.depth + 1):
        table = next_table(index, table) if index else table
        if index in member.pooled_layers:
            means.append(rows_at(pooled(index, table, plan.pools[len(means)]), plan.pool_rows[len(means)]))
    return jnp.concatenate(means, axis=1)


@dataclass(frozen=True, eq=False)
class TreeRunner(Runner):
    member: MPNN

    def run_plan(self, weights: Weights, plan: Plan) -> Float[Array, "graphs features"]:
        # A CPU wants one member and one block in its cache; an accelerator wants few, large steps.
        width = round_up(self.member.width)
        trees = len(plan.layers[-1].parents if plan.layers else plan.signals["graph"])
        together = 1 if on_cpu() else max(1, min(self.members, 4 * TABLE_FLOATS // (trees * width)))
        block = min(max(2**18 // width, 256), 1024) if on_cpu() else 2**14

        def pool(weights: Weights) -> Any:
            return self.member.apply({"params": weights}, plan, block, method=_pooled_means)

        def finish(weights: Weights, means: Array) -> Any:
            return self.member.apply({"params": weights}, means, plan.sizes[:, None], method="finish")

        means = jax.lax.map(pool, weights, batch_size=together if together > 1 else None)
        return side_by_side(jax.vmap(finish)(weights, means))

    def _nodes_are_faster(self, graphs: GraphSet) -> bool:
        """An accelerator runs a modest job node by node in less time than the host needs to merge its trees."""
        modest = self.members * self.member.width <= 512 and graphs.node_count <= _MODEST_NODES
        return not on_cpu() and modest and graphs.sizes.max() <= 2**12 and graphs.arc_counts.max() <= 2**17

    def embed(self, weights: Weights, graphs: GraphSet) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        if self._nodes_are_faster(graphs):
            return super().embed(weights, graphs)
        results = run_batches(self.run_plan, weights, plans(self.member, graphs))
        return ((positions, rows[: len(positions)]) for positions, rows in results)

    def lower_bound(self, weights: Weights, rows: np.ndarray, other_rows: np.ndarray) -> np.ndarray:
        if not isinstance(self.member, Classic) or self.member.aggregation != "normalized":
            return super().lower_bound(weights, rows, other_rows)
        constants = [
            self.member.lemma3_constant({name: stack[index] for name, stack in weights.items()})
            for index in range(self.members)
        ]
        return (differences(rows, other_rows) / np.linalg.norm(constants)).astype(np.float32)

    def distinguishes(self, weights: Weights, pair: GraphSet, rows: np.ndarray) -> bool:
        # Equal trees settle it exactly. Past that, any difference beyond the last bits is the network's.
        colors = graph_classes(pair, levels_of(self.member, pair)[-1].colors, self.member.weighting).colors
        return bool(colors[1]) and not np.allclose(
            rows[0], rows[1], rtol=0, atol=2.0**-22 * np.abs(rows).max()
        )
