"""Sums within segments, whose errors do not grow with a segment's length."""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike
from jaxtyping import Array, Float, Int, Shaped

FIXED_POINT_BITS = 30  # an int32 then holds any sum below 2
_LONG_SUM = 4096  # a running float32 sum of more terms drifts


def rows_at(table: Shaped[ArrayLike, "..."], positions: Int[ArrayLike, "..."]) -> Array:
    """`table[positions]` for positions that are known to be valid."""
    return jnp.asarray(table).at[positions].get(mode="promise_in_bounds", wrap_negative_indices=False)


def segment_sums(terms: Shaped[Array, "n ..."], segments: Int[ArrayLike, " n"], count: int) -> Array:
    """Plain sums. Terms whose segment lies outside `range(count)` are dropped."""
    sums = jnp.zeros((count, *terms.shape[1:]), terms.dtype)
    return sums.at[segments].add(terms, mode="drop", wrap_negative_indices=False)


def reciprocal(values: Float[Array, "*shape"]) -> Float[Array, "*shape"]:
    """1 / values with a relative error of at most 3·2⁻²⁴ on any device.

    JAX allows a TPU's quotient to be off by 198 units in the last place. One Newton step squares that error.
    """
    guess = 1 / values
    return guess + guess * (1 - values * guess)


def with_lanes(function: Callable[..., Array], axis: int) -> Callable[..., Array]:
    """A function of `(values, *indices)` that takes extra axes of `values` at `axis`, where `vmap` then puts its own.

    `vmap` would put the members first, though a gather is fastest when each row holds all of them.
    """
    mapped = jax.custom_batching.custom_vmap(function)

    @mapped.def_vmap
    def rule(_: int, batched: list[Any], values: Array, *indices: Any) -> tuple[Array, bool]:
        if any(jax.tree.leaves(batched[1:])):
            axes = jax.tree.map(lambda flag: 0 if flag else None, tuple(batched))
            return jax.vmap(function, axes)(values, *indices), True
        return jnp.moveaxis(mapped(jnp.moveaxis(values, 0, axis), *indices), axis, 0), True

    return mapped


@partial(jax.custom_jvp, nondiff_argnums=(2, 3))
def exact_sums(
    terms: Float[Array, "n ..."],
    segments: Int[ArrayLike, " m"],
    count: int,
    longest: int,
    picks: Int[ArrayLike, " m"] | None = None,
) -> Float[Array, "count ..."]:
    """Sum `terms`, or `terms[picks]`, in fixed point: the result is the same in any order and on any device.

    A segment has at most `longest` non-zero terms, whose absolute values add up to less than 1.5. Its sum
    is within 2⁻³⁰ of the truth before it is rounded to float32.
    """
    headroom = max(longest - 1, 1).bit_length()
    limb_bits = 31 - headroom
    limb_count = 1 + max(0, -(-(headroom - 1) // limb_bits))

    def summed(terms: Array, segments: Array, picks: Array | None) -> Array:
        limbs, rest = [], terms * 2.0**FIXED_POINT_BITS
        for _ in range(limb_count):
            limbs.append(jnp.round(rest))
            rest = (rest - limbs[-1]) * 2.0**limb_bits
        table = jnp.stack([limb.astype(jnp.int32) for limb in limbs], axis=1)
        sums = segment_sums(table if picks is None else rows_at(table, picks), segments, count)
        total = sums[:, -1].astype(jnp.float32)
        for limb in reversed(range(limb_count - 1)):
            total = sums[:, limb].astype(jnp.float32) + total * 2.0**-limb_bits
        return total * 2.0**-FIXED_POINT_BITS

    return with_lanes(summed, -1)(terms, segments, picks)


@exact_sums.defjvp
def _exact_sums_jvp(count: int, longest: int, primals: Any, tangents: Any) -> tuple[Array, Array]:
    terms, segments, picks = primals
    slopes = tangents[0] if picks is None else rows_at(tangents[0], picks)
    return exact_sums(terms, segments, count, longest, picks), segment_sums(slopes, segments, count)


def accurate_sums(
    terms: Float[Array, "n width"], segments: Int[ArrayLike, " n"], count: int
) -> Float[Array, "count width"]:
    """Sums of terms of any size. Where a segment is long, a second pass adds what the first one lost."""
    rough = segment_sums(terms, segments, count)
    if len(terms) <= _LONG_SUM:
        return rough
    lengths = segment_sums(jnp.ones(len(terms), jnp.int32), segments, count)

    def corrected(rough: Array) -> Array:
        means = (rough / jnp.maximum(lengths, 1)[:, None]).at[segments].get(mode="clip")
        # XLA would fold an addition into the running sum, and lose the correction.
        return rough - segment_sums(means - terms, segments, count)

    return jax.lax.cond(lengths.max() > _LONG_SUM, corrected, lambda rough: rough, rough)


def running_sums(terms: Float[Array, " n"], ranks: Int[Array, " n"]) -> Float[Array, " n"]:
    """Cumulative sums within each segment, by a tree of additions: at most 2·log2(n) roundings touch a term."""

    def join(left: tuple[Array, Array], right: tuple[Array, Array]) -> tuple[Array, Array]:
        return jnp.where(right[1], right[0], left[0] + right[0]), left[1] | right[1]

    return jax.lax.associative_scan(join, (terms, ranks == 0))[0]
