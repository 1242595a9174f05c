"""Invariant graph networks (Maron, Ben-Hamu, Shamir and Lipman, 2019), with the full equivariant basis.

Each of the Bell(2k) basis maps takes a diagonal of the input, sums it over all but r of its axes, permutes
those, and broadcasts the result onto a diagonal of the output. Channels mix at order r, where that is cheapest.
"""

import math
from collections.abc import Iterator
from itertools import combinations, permutations, product

import flax.linen as nn
import jax.numpy as jnp
from jaxtyping import Array, Float

from jaxwl._core.errors import check_integer
from jaxwl._models.dense import EARLY_LAYERS, MAX_NODES, UNIT, Dense, mixed, present, size_powers, wave, whole

MAX_NODES_OF_ORDER_3 = 64


def _patterns(order: int, rank: int) -> Iterator[tuple[tuple[int, ...], tuple[int, ...]]]:
    """Each partition of `order` axes into blocks, as the block of each axis, with each choice of `rank` blocks."""
    for blocks in product(range(order), repeat=order):
        if all(block <= max(blocks[:axis], default=-1) + 1 for axis, block in enumerate(blocks)):
            yield from ((blocks, kept) for kept in combinations(range(max(blocks) + 1), rank))


def _pooled(states: Array, blocks: tuple[int, ...], kept: tuple[int, ...], sizes: Array) -> Array:
    """The diagonal `blocks`, summed over the blocks not `kept`. It is scaled to at most 32·UNIT."""
    count = max(blocks) + 1
    if count < len(blocks):
        places = jnp.indices((states.shape[-1],) * count, sparse=True)
        states = states[:, :, *(places[block] for block in blocks)]
    for done, block in enumerate(sorted(set(range(count)) - set(kept), reverse=True)):
        sums = states.sum(axis=2 + block)
        scales = size_powers(sizes, -1) if done else jnp.minimum(32 * size_powers(sizes, -1), 0.25)
        states = whole(sums * scales.reshape(1, -1, *[1] * (sums.ndim - 2)))
    return states


def _broadcast(values: Array, blocks: tuple[int, ...], kept: tuple[int, ...], side: int) -> Array:
    """`values` along the blocks `kept` of the diagonal `blocks`, and zero off it."""
    firsts = [blocks.index(block) for block in blocks]
    shape = [side if axis == firsts[axis] and block in kept else 1 for axis, block in enumerate(blocks)]
    values = values.reshape(*values.shape[:2], *shape)
    places = jnp.indices((1, 1, *[side] * len(blocks)), sparse=True)[2:]
    for axis, first in enumerate(firsts):
        if axis != first:
            values = jnp.where(places[axis] == places[first], values, 0)
    return values


def _masked(states: Array, sizes: Array, side: int) -> Array:
    inside = present(sizes, side)
    for axis in range(states.ndim - 2):
        shape = [side if other == axis else 1 for other in range(states.ndim - 2)]
        states = jnp.where(inside.reshape(1, -1, *shape), states, 0)
    return states


class IGN(Dense):
    """X ↦ wave(Σ_b W_b·L_b(X) + bias), over all 15 basis maps L_b of order 2, or all 203 of order 3."""

    depth: int = 8
    order: int = 2

    def __post_init__(self) -> None:
        check_integer("order", self.order, minimum=2, maximum=3)
        super().__post_init__()

    @property
    def axes(self) -> int:
        return self.order

    @property
    def max_nodes(self) -> int:
        return MAX_NODES if self.order == 2 else MAX_NODES_OF_ORDER_3

    @nn.nowrap
    def layer_shapes(self) -> dict[str, tuple[int, ...]]:
        """One matrix for each r. The last column for r = 0 holds the biases."""
        rows = [self.width * len(list(_patterns(self.order, rank))) for rank in range(self.order + 1)]
        return {f"rank{r}": (count, count * math.factorial(r) + (r == 0)) for r, count in enumerate(rows)}

    @nn.nowrap
    def lifted(self, pairs: Float[Array, "c graphs n n"], sizes: Array) -> Array:
        return pairs if self.order == 2 else _masked(pairs[..., None], sizes, pairs.shape[-1])

    @nn.nowrap
    def linear(self, weights: dict[str, Array], states: Array, sizes: Array, gain: Array) -> Array:
        terms = []
        for rank in range(self.order + 1):
            patterns = list(_patterns(self.order, rank))
            pooled = jnp.concatenate([_pooled(states, *pattern, sizes) for pattern in patterns])
            sources = [pooled.transpose(0, 1, *axes) for axes in permutations(range(2, 2 + rank))]
            if rank == 0:
                sources.append(jnp.full_like(pooled[:1], UNIT))
            # Sums over a whole graph are faint, so that like neighbourhoods in unlike graphs keep like states.
            share = 1 if rank else 1 / 64
            outputs = whole(mixed(weights[f"rank{rank}"], jnp.concatenate(sources), gain * share))
            for pattern, values in zip(patterns, jnp.split(outputs, len(patterns)), strict=True):
                terms.append(_broadcast(values, *pattern, states.shape[-1]))
        return sum(terms[1:], terms[0])

    @nn.nowrap
    def layer(
        self, weights: dict[str, Array], states: Array, sizes: Array, gain: Array, index: Array
    ) -> Array:
        # Broadcasts fill the entries of non-edges, whose sum then drowns the few edges of a sparse graph. Early
        # layers serve prediction, so their activation leaves an empty entry empty.
        active = (index >= min(EARLY_LAYERS, self.depth // 2)) | (states != 0).any(axis=0, keepdims=True)
        return _masked(
            jnp.where(active, wave(self.linear(weights, states, sizes, gain)), 0), sizes, states.shape[-1]
        )

    @nn.nowrap
    def node_views(self, states: Array, sizes: Array) -> tuple[Array, Array]:
        own = _pooled(states, (0,) * self.order, (0,), sizes)
        return own, wave(2 * _pooled(states, tuple(range(self.order)), (0,), sizes))
