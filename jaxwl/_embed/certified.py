"""The certified ensemble: its members side by side in one pass, and the allowance for its rounding."""

from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import jraph
import numpy as np
from jaxtyping import Array, Float

from jaxwl._device.segments import exact_sums, rows_at
from jaxwl._embed.rows import ALLOWANCE_UNIT, UNIT_ROUNDOFF, signal_tag
from jaxwl._embed.runner import Runner, Weights
from jaxwl._graphs import GraphSet, Signals
from jaxwl._models.certified import PLACES, Certified, folded_attributes, label_buckets
from jaxwl._models.mpnn import node_masses
from jaxwl._models.quantiles import quantile_means

_MOST_TERMS = 2**26  # past this, members sum over a huge graph's arcs one at a time, to spare memory


@dataclass(frozen=True, eq=False)
class CertifiedRunner(Runner):
    """Members lie along the last axis, so that one gather or sum serves them all."""

    member: Certified

    def _across(self, weights: Weights, method: str, axes: tuple[int | None, ...], *arguments: Any) -> Any:
        def one(weights: Weights, *arguments: Any) -> Any:
            return self.member.apply({"params": weights}, *arguments, method=method)

        return jax.vmap(one, (0, *axes), -1)(weights, *arguments)

    def _propagate(self, weights: Weights, batch: jraph.GraphsTuple) -> tuple[Array, Array]:
        """Every member's value at every node, and each node's |α_u|."""
        nodes: Any = batch.nodes
        count, labels, tones = len(nodes["graph"]), nodes.get("label"), None
        masses, arc_weights = node_masses(batch)[:, None], batch.edges.get("weight")  # type: ignore

        def aggregate(messages: Array | float) -> Array:
            if arc_weights is None:
                return exact_sums(masses * messages, batch.receivers, count, count, batch.senders)
            terms = arc_weights[:, None] * rows_at(masses * messages, batch.senders)
            return exact_sums(terms, batch.receivers, count, count)

        def aggregate_in_turn(messages: Array) -> Array:
            return jax.lax.map(aggregate, messages.T[:, :, None])[:, :, 0].T

        degrees, fits = aggregate(1.0), np.size(batch.senders) * self.members <= _MOST_TERMS
        if "attributes" in nodes:
            tones = self._across(weights, "tone", (None,), folded_attributes(nodes))
        states = None
        for _ in range(self.member.depth):
            if states is None and labels is None and tones is None:
                states = jnp.broadcast_to(degrees, (count, self.members))
            else:
                messages = self._across(weights, "message", (1, None, 1), states, labels, tones)
                states = aggregate(messages) if fits else aggregate_in_turn(messages)
        if states is None:
            states = jnp.zeros((count, self.members), jnp.float32)
        values = states if tones is None else self._across(weights, "value", (1, 1), states, tones)
        return values, degrees

    def apply_nodes(self, weights: Weights, batch: jraph.GraphsTuple) -> Float[Array, "nodes members"]:
        return self._propagate(weights, batch)[0]

    def apply(self, weights: Weights, batch: jraph.GraphsTuple) -> Float[Array, "graphs features"]:
        nodes: Any = batch.nodes
        count, width = len(batch.n_node), self.member.width
        signals = Signals("label" in nodes, nodes["attributes"].shape[1] if "attributes" in nodes else 0)
        values, degrees = self._propagate(weights, batch)
        if signals.labels:
            blocks = self._pool_by_label(weights, batch, values) * self.members**-0.5
        else:
            blocks = quantile_means(values, batch, width) * (self.members**-0.5 / width)
        allowance = self._allowance(batch, jax.lax.stop_gradient(degrees), signals)
        tags = jnp.full((count, 1), signal_tag(signals), jnp.float32)
        return jnp.concatenate([blocks.reshape(count, -1), allowance[:, None] * ALLOWANCE_UNIT, tags], axis=1)

    def _pool_by_label(self, weights: Weights, batch: jraph.GraphsTuple, values: Array) -> Array:
        nodes: Any = batch.nodes
        count, buckets = len(batch.n_node), self.member.width // PLACES
        bucket, spares = label_buckets(nodes["label"], buckets)
        places = self._across(weights, "place", (1, None, None), values, spares, "attributes" in nodes)
        terms = node_masses(batch)[:, None, None] * places
        sums = exact_sums(terms, nodes["graph"] * buckets + bucket, count * buckets, len(values))
        sums = sums.reshape(count, -1, self.members).transpose(0, 2, 1)
        return jnp.pad(sums, ((0, 0), (0, 0), (0, self.member.width - sums.shape[2])))

    def _allowance(
        self, batch: jraph.GraphsTuple, degrees: Array, signals: Signals
    ) -> Float[Array, " graphs"]:
        """A bound on the ℓ1 error of any member's block: the table under "Rounding" in docs/certificate.md."""
        nodes: Any = batch.nodes
        count, depth = len(batch.n_node), self.member.depth
        masses = jax.lax.stop_gradient(node_masses(batch))[:, None]
        density = exact_sums(masses * degrees, nodes["graph"], count, len(degrees))[:, 0]
        heaviest = jnp.zeros(count, jnp.float32).at[nodes["graph"]].max(degrees[:, 0])
        layers = 24 * density * sum(heaviest**power for power in range(depth))
        pooling = (80 if "mass" in nodes else 20) * (1 if any(signals) else density)
        attributes = 16 * (signals.attribute_width + 8) if signals.attribute_width else 0
        return UNIT_ROUNDOFF * (layers + pooling + attributes) + (depth + 6) * 2.0**-30

    def lower_bound(self, weights: Weights, rows: np.ndarray, other_rows: np.ndarray) -> np.ndarray:
        from jaxwl._embed.bound import lower_bounds  # Numba loads only when a bound is wanted

        return lower_bounds(rows, other_rows, self.members)

    def distinguishes(self, weights: Weights, pair: GraphSet, rows: np.ndarray) -> bool:
        return bool(self.lower_bound(weights, rows[:1], rows[1:]).item())
