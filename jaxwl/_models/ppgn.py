"""The provably powerful graph network (Maron, Ben-Hamu, Serviansky and Lipman, 2019), as strong as 3-WL."""

from typing import ClassVar

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array

from jaxwl._models.dense import UNIT, Dense, mixed, row_sums, wave
from jaxwl._models.member import matmul


class PPGN(Dense):
    """X ↦ concatenate(wave(m₁(X)·m₂(X)), m₃(X)), with one matrix product for each of `width` channels.

    The perceptrons m act entry by entry and have no bias, so nodes that no walk has joined yet keep a zero
    entry. Early layers thus describe neighbourhoods whatever the graph's size, and padding needs no mask.
    """

    depth: int = 8
    width: int = 4
    default_members: ClassVar[int] = 8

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
        # Activations run on flat arrays, kept flat by the barriers: loops over short rows vectorise badly.
        flat, square = jax.lax.optimization_barrier, (-1, *states.shape[1:])
        left, right, kept = jnp.split(mixed(weights["perceptrons"], states.reshape(len(states), -1), gain), 3)
        left, right = (factor.reshape(square) for factor in flat((wave(left), wave(right))))
        product = flat(matmul(left, right).reshape(kept.shape)) * (gain / (2 * UNIT))
        return flat(jnp.concatenate([wave(product), wave(kept)])).reshape(square)

    @nn.nowrap
    def node_views(self, states: Array, sizes: Array) -> tuple[Array, Array]:
        return jnp.diagonal(states, axis1=2, axis2=3), wave(row_sums(states) / 2)
