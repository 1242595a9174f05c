"""Message-passing members, described layer by layer so that they can run on nodes or on distinct trees."""

from collections.abc import Mapping
from typing import Any, ClassVar, Literal

import jax
import jax.numpy as jnp
import jraph
from jaxtyping import Array, Float

from jaxwl._models.member import Member

_LONG_SUM = 4096  # a running float32 sum of more terms drifts, and needs a second pass over what it missed


def node_masses(batch: jraph.GraphsTuple) -> Float[Array, " nodes"]:
    """Each node's mass in a packed batch; 0 for padding."""
    nodes: Any = batch.nodes
    shares = jnp.where(batch.globals["mask"], 1 / jnp.maximum(batch.n_node, 1).astype(jnp.float32), 0)  # type: ignore
    return jnp.asarray(nodes["mass"]) if "mass" in nodes else shares[nodes["graph"]]


class MPNN(Member):
    """state_t(u) = layer(t, state_{t−1}(u), Σ_x α_u(x)·message(state_{t−1}(x)), Σ_x α_u(x)), then pooled.

    Calling the module on a packed batch gives a row for each graph, so it trains like any Flax module.
    """

    width: int = 64
    reads_edge_labels: ClassVar[bool] = False

    @property
    def weighting(self) -> Literal["mass", "count"]:
        """Whether a neighbour weighs w·m, or n times that: 1 in a plain graph."""
        raise NotImplementedError

    @property
    def pooled_layers(self) -> range:
        return range(self.depth, self.depth + 1)

    def initial(self, nodes: Mapping[str, Array]) -> Float[Array, "n k"]:
        raise NotImplementedError

    def message(self, states: Float[Array, "n k"], edge_labels: Array | None) -> Float[Array, "n k"]:
        return states

    def layer(self, index: int, own: Array, summed: Array, degrees: Float[Array, "n 1"]) -> Array:
        raise NotImplementedError

    def shown(self, index: int, states: Float[Array, "n k"]) -> Float[Array, "n f"]:
        """What a pooled layer gives to the mean over nodes."""
        return states

    def finish(
        self, means: Float[Array, "graphs f"], sizes: Float[Array, "graphs 1"]
    ) -> Float[Array, "graphs features"]:
        """The row, from the means of all pooled layers side by side."""
        raise NotImplementedError

    def node_states(self, batch: jraph.GraphsTuple) -> list[Array]:
        """The state of every node after 0 to `depth` layers."""
        nodes: Any = batch.nodes
        edges: Any = batch.edges
        alpha = node_masses(batch)[batch.senders] * edges.get("weight", 1)
        if self.weighting == "count":
            alpha = alpha * jnp.asarray(batch.n_node)[nodes["graph"]][batch.senders]

        def aggregate(messages: Array | float) -> Array:
            return jax.ops.segment_sum(alpha[:, None] * messages, batch.receivers, len(nodes["graph"]))

        states, degrees = [self.initial(nodes)], aggregate(1.0)
        for index in range(1, self.depth + 1):
            summed = aggregate(self.message(states[-1][batch.senders], edges.get("label")))
            states.append(self.layer(index, states[-1], summed, degrees))
        return states

    def __call__(self, batch: jraph.GraphsTuple) -> Float[Array, "graphs features"]:
        nodes: Any = batch.nodes
        states, masses = self.node_states(batch), node_masses(batch)[:, None]
        large = (batch.n_node * batch.globals["mask"]).max() > _LONG_SUM  # type: ignore

        def mean(values: Array) -> Array:
            def weighed(terms: Array) -> Array:
                return jax.ops.segment_sum(masses * terms, nodes["graph"], len(batch.n_node))

            def corrected(rough: Array) -> Array:
                # XLA would fold an addition into the running sum, and lose the correction.
                return rough - weighed(rough[nodes["graph"]] - values)

            return jax.lax.cond(large, corrected, lambda rough: rough, weighed(values))

        means = [mean(self.shown(index, states[index])) for index in self.pooled_layers]
        return self.finish(jnp.concatenate(means, axis=1), jnp.asarray(batch.n_node, jnp.float32)[:, None])
