"""Running an MPNN once for each distinct computation tree, in place of once for each node."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from jaxwl._ensemble import packing
from jaxwl._ensemble.devices import local_devices, on_cpu, run_batches
from jaxwl._ensemble.packing import padded, round_up
from jaxwl._ensemble.runner import Runner, Weights, differences, side_by_side
from jaxwl._graphs import GraphSet
from jaxwl._models.classic import Classic
from jaxwl._models.mpnn import MPNN
from jaxwl._models.segments import rows_at
from jaxwl._refinement import Classes, graph_classes, refine

_TABLE_FLOATS = 2**26  # caps the states of one member at one layer, and so the nodes whose trees are merged
_MOST_NODES = 2**18


class Sums(NamedTuple):
    """Padded `Classes`: a sparse matrix whose rows weigh the rows of a table. Any array may be a tracer."""

    size: Any
    parents: Any
    totals: Any
    offsets: Any
    owners: Any
    keys: Any
    weights: Any
    edge_labels: Any


class Plan(NamedTuple):
    """The distinct trees of some graphs. Loops run over the real rows only, so padding costs no arithmetic."""

    signals: dict[str, Any]
    signal_count: Any
    layers: list[Sums]
    pools: list[Sums]  # for each pooled layer, the distinct distributions of its trees
    pool_rows: list[Any]  # and which of them each graph has
    sizes: Any


def _padded_sums(classes: Classes, rows: int, entries: int) -> Sums:
    owners = np.repeat(np.arange(classes.size, dtype=np.int32), np.diff(classes.offsets))
    labels = classes.edge_labels
    return Sums(
        np.array(classes.size, np.int32),
        padded(classes.parents, rows, np.int32),
        padded(np.bincount(owners, classes.weights, classes.size), rows, np.float32),
        padded(classes.offsets, rows + 1, np.int32, len(owners)),
        padded(owners, entries, np.int32, -1),
        padded(classes.keys, entries, np.int32),
        padded(classes.weights, entries, np.float32),
        None if labels is None else padded(packing.short_codes(labels), entries, np.int32),
    )


def _levels(member: MPNN, graphs: GraphSet) -> list[Classes]:
    return list(
        islice(refine(graphs, member.weighting, edge_labels=member.reads_edge_labels), member.depth + 1)
    )


def _plans(member: MPNN, graphs: GraphSet) -> Iterator[tuple[np.ndarray, Plan]]:
    most = max(min(_MOST_NODES, _TABLE_FLOATS // member.width), 1024)
    parts = round_up(-(-graphs.node_count // most))
    if graphs.node_count > 2**13:
        parts = max(parts, len(local_devices()))
    nodes = graphs.node_count // parts + int(min(graphs.sizes.max(), most // 8)) + 1
    # Room only grows, so that the parts of one input share a compilation.
    trees, entries, rows = 1024, 8192, 64
    for start, stop, _ in packing.split(graphs, packing.Capacity(nodes, 2**25, 2**13 + 1)):
        part = graphs.slice(start, stop)
        levels = _levels(member, part)
        pools = [graph_classes(part, levels[index].colors) for index in member.pooled_layers]
        trees = max(trees, round_up(levels[-1].size, 4 if levels[-1].size < 2**14 else 2))
        entries = max(entries, 8 * trees, round_up(max(len(classes.keys) for classes in levels + pools), 4))
        rows = max(rows, round_up(len(part), 4) if len(part) <= 1024 else -(-len(part) // 1024) * 1024)
        plan = Plan(
            packing.signal_arrays(part, levels[0].first_rows, trees) | {"graph": np.zeros(trees, np.int32)},
            np.array(levels[0].size, np.int32),
            [_padded_sums(level, trees, entries) for level in levels[1:]],
            [_padded_sums(pool, rows, entries) for pool in pools],
            [padded(pool.colors, rows, np.int32) for pool in pools],
            padded(part.sizes, rows, np.float32),
        )
        yield np.arange(start, stop), plan


def _window(array: Any, start: Any, length: int) -> Array:
    return jax.lax.dynamic_slice_in_dim(array, start, length, allow_negative_indices=False)


def _tabulate(block_at: Callable[[Any], Array], size: Any, rows: int, block: int) -> Array:
    """A table of `rows` rows, of which the first `size` are computed, `block` at a time."""
    block_at = jax.jit(block_at)  # traced once, for its shape and for the loop

    def fill(index: Array, table: Array) -> Array:
        return jax.lax.dynamic_update_slice_in_dim(table, block_at(index * block), index * block, 0)

    width = jax.eval_shape(block_at, size).shape[1]
    return jax.lax.fori_loop(0, -(-size // block), fill, jnp.zeros((rows, width), jnp.float32))


def _block_sums(sums: Sums, start: Any, rows: int, step: int, terms: Callable[[Array, Any], Array]) -> Array:
    """Rows `start` to `start + rows` of the product. Summing step by step also keeps long sums accurate."""
    first, last = sums.offsets[start], sums.offsets[start + rows]

    def add(index: Array, total: Array) -> Array:
        owners, keys, weights, labels = jax.tree.map(
            lambda array: _window(array, index * step, step),
            (sums.owners, sums.keys, sums.weights, sums.edge_labels),
        )
        # Entries of other blocks fall outside the segments, and are dropped.
        return total + jax.ops.segment_sum(weights[:, None] * terms(keys, labels), owners - start, rows)

    width = jax.eval_shape(terms, sums.keys, sums.edge_labels).shape[1]
    return jax.lax.fori_loop(first // step, -(-last // step), add, jnp.zeros((rows, width), jnp.float32))


def _run_plan(member: MPNN, plan: Plan, block: int) -> Float[Array, "graphs features"]:
    """What `member(batch)` gives on the graphs behind the plan."""
    trees = len(plan.signals["graph"])
    block = min(block, trees)

    def first_table() -> Array:
        def block_at(start: Array) -> Array:
            return member.initial({key: _window(value, start, block) for key, value in plan.signals.items()})

        return _tabulate(block_at, plan.signal_count, trees, block)

    def next_table(index: int, table: Array) -> Array:
        sums = plan.layers[index - 1]

        def messages(keys: Array, edge_labels: Array | None) -> Array:
            return member.message(rows_at(table, keys), edge_labels)

        def block_at(start: Array) -> Array:
            own = rows_at(table, _window(sums.parents, start, block))
            summed = _block_sums(sums, start, block, block, messages)
            return member.layer(index, own, summed, _window(sums.totals, start, block)[:, None])

        return _tabulate(block_at, sums.size, trees, block)

    def pooled(index: int, table: Array, sums: Sums) -> Array:
        rows = min(max(block // 8, 16), len(plan.sizes), 1024)

        def block_at(start: Array) -> Array:
            return _block_sums(
                sums, start, rows, block, lambda keys, _: member.shown(index, rows_at(table, keys))
            )

        return _tabulate(block_at, sums.size, len(plan.sizes), rows)

    means: list[Array] = []
    table = first_table()
    for index in range(member.depth + 1):
        table = next_table(index, table) if index else table
        if index in member.pooled_layers:
            means.append(rows_at(pooled(index, table, plan.pools[len(means)]), plan.pool_rows[len(means)]))
    return member.finish(means, plan.sizes[:, None])


@dataclass(frozen=True, eq=False)
class TreeRunner(Runner):
    member: MPNN

    def run_plan(self, weights: Weights, plan: Plan) -> Float[Array, "graphs features"]:
        # A CPU wants one member and one block in its cache; an accelerator wants few, large steps.
        width, trees = round_up(self.member.width), len(plan.signals["graph"])
        together = 1 if on_cpu() else max(1, min(self.members, 4 * _TABLE_FLOATS // (trees * width)))
        block = min(max(2**18 // width, 256), 1024) if on_cpu() else 2**14

        def one(weights: Weights) -> Any:
            return self.member.apply({"params": weights}, plan, block, method=_run_plan)

        return side_by_side(jax.lax.map(one, weights, batch_size=together if together > 1 else None))

    def embed(self, weights: Weights, graphs: GraphSet) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        for positions, rows in run_batches(self.run_plan, weights, _plans(self.member, graphs)):
            yield positions, rows[: len(positions)]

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
        colors = graph_classes(pair, _levels(self.member, pair)[-1].colors, self.member.weighting).colors
        return bool(colors[1]) and not np.allclose(
            rows[0], rows[1], rtol=0, atol=2.0**-22 * np.abs(rows).max()
        )
