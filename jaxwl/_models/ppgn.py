"""The provably powerful graph network (Maron, Ben-Hamu, Serviansky and Lipman, 2019), as strong as 3-WL."""

import flax.linen as nn
import jax.numpy as jnp
from jaxtyping import Array

from jaxwl._models.dense import UNIT, Dense, mixed, wave
from jaxwl._models.member import matmul


class PPGN(Dense):
    """X ↦ concatenate(wave(m₁(X)·m₂(X)), m₃(X)), with one matrix product for each of `width` channels.

    The perceptrons m act entry by entry and have no bias, so nodes that no walk has joined yet keep a zero
    entry. Early layers thus describe neighbourhoods whatever the graph's size, and padding needs no mask.
    """

    depth: int = 8

    @property
    def channels(self) -> int:
        return 2 * self.width

    @nn.nowrap
    def layer_shapes(self) -> dict[str, tuple[int, ...]]:
        return {"perceptrons": (3 * self.width, self.channels)}

    @nn.nowrap
    def layer(
        self, weights: dict[str, Array], states: Array, sizes: Array, gain: Array, index: Array
    ) -> Array:
        left, right, kept = jnp.split(wave(mixed(weights["perceptrons"], states, gain)), 3)
        return jnp.concatenate([wave(matmul(left, right) * (gain / (2 * UNIT))), kept])

    @nn.nowrap
    def node_views(self, states: Array, sizes: Array) -> tuple[Array, Array]:
        return jnp.diagonal(states, axis1=2, axis2=3), wave(states.sum(axis=3) / 2)
