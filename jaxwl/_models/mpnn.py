"""Message-passing members. They run alike on a batch of nodes and on one of distinct trees."""

from functools import partial
from typing import ClassVar, NamedTuple

import flax.linen as nn
import jax.numpy as jnp
from jaxtyping import Array, Float

from jaxwl._device.batch import AnyBatch, Batch, NodeValues, States, Weighting
from jaxwl._device.segments import computed_first
from jaxwl._device.tree_batch import TreeBatch
from jaxwl._device.tuples import as_batch
from jaxwl._models.member import Member


class _Level(NamedTuple):
    """What a layer leaves behind: states for the next one, and values for the mean over nodes."""

    states: States
    shown: Array | None


class MPNN(Member):
    """state_t(u) = layer(t, state_{t−1}(u), Σ_x α_u(x)·message(state_{t−1}(x)), Σ_x α_u(x)), then pooled."""

    width: int = 64
    reads_edge_labels: ClassVar[bool] = False

    @property
    def weighting(self) -> Weighting:
        raise NotImplementedError

    @property
    def pooled_layers(self) -> range:
        return range(self.depth, self.depth + 1)

    @nn.nowrap
    def working_floats(self, batch: Batch | TreeBatch) -> int:
        return self.width * (batch.row_count if isinstance(batch, TreeBatch) else len(batch.senders))

    def initial(self, nodes: NodeValues) -> Float[Array, "_ _"]:
        """The first state of each node, or one row for all if they have no values."""
        raise NotImplementedError

    def outgoing(self, index: int, states: Float[Array, "n _"], edge_labels: bool) -> States:
        """What layer `index` reads of the states before it: one array, or one to keep and one to send.

        A linear map commutes with the sum over neighbours, and earlier layers have fewer distinct trees to map.
        """
        return (states,)

    def message(self, states: Float[Array, "n k"], edge_labels: Array | None) -> Float[Array, "n k"]:
        return states

    def layer(self, index: int, own: Array, summed: Array, degrees: Array, edge_labels: bool) -> Array:
        raise NotImplementedError

    def shown(self, index: int, states: Float[Array, "n k"]) -> Float[Array, "n f"]:
        """What a pooled layer gives to the mean over nodes."""
        return states

    def finish(self, means: Float[Array, "graphs f"], sizes: Float[Array, "graphs 1"]) -> Array:
        """The row, from the means of all pooled layers side by side."""
        raise NotImplementedError

    def _levels(self, batch: Batch | TreeBatch, *, last_states: bool = False) -> list[_Level]:
        labelled = self.reads_edge_labels and batch.has_edge_labels

        def level(index: int, states: Array) -> _Level:
            passed = (
                self.outgoing(index + 1, states, labelled) if index < self.depth else (states,) * last_states
            )
            return _Level(passed, self.shown(index, states) if index in self.pooled_layers else None)

        def update(index: int, own: Array, summed: Array, degrees: Array) -> _Level:
            return level(index, self.layer(index, own, summed, degrees, labelled))

        levels = [batch.map_nodes(lambda nodes: level(0, self.initial(nodes)))]
        for index in range(1, self.depth + 1):
            levels.append(
                batch.propagate(
                    index, levels[-1].states, self.message, partial(update, index), self.weighting
                )
            )
        return levels

    def node_states(self, graphs: AnyBatch) -> Float[Array, "nodes _"]:
        return self._levels(as_batch(graphs, self.structure), last_states=True)[-1].states[0]

    def node_terms(self, graphs: AnyBatch) -> Float[Array, "nodes f"]:
        """Each node's share of the means that `finish` turns into its graph's row."""
        batch = as_batch(graphs, self.structure)
        shown = [level.shown for level in self._levels(batch) if level.shown is not None]
        return batch.masses()[:, None] * jnp.concatenate(shown, axis=1)

    def __call__(self, graphs: AnyBatch | TreeBatch) -> Float[Array, "graphs features"]:
        batch = graphs if isinstance(graphs, TreeBatch) else as_batch(graphs, self.structure)
        means = [
            batch.mean(index, shown)
            for index, (_, shown) in enumerate(self._levels(batch))
            if shown is not None
        ]
        return self.finish(
            computed_first(jnp.concatenate(means, axis=1)), jnp.asarray(batch.sizes, jnp.float32)[:, None]
        )
