"""Sums within segments, whose errors do not grow with a segment's length."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike
from jaxtyping import Array, Float, Int, Shaped

Arrays = TypeVar("Arrays")

FIXED_POINT_BITS = 30  # an int32 then holds any sum below 2
_UNIT_BITS = 23  # an int32 then holds the sum of 255 terms in [0, 1]
LONG_SUM = 4096  # a running float32 sum of more terms drifts


def rows_at(table: Shaped[ArrayLike, "..."], positions: Int[ArrayLike, "..."]) -> Array:
    """`table[positions]` for positions that are known to be valid."""
    return jnp.asarray(table).at[positions].get(mode="promise_in_bounds", wrap_negative_indices=False)


def segment_sums(terms: Shaped[Array, "n ..."], segments: Int[ArrayLike, " n"], count: int) -> Array:
    """Plain sums. Terms whose segment lies outside `range(count)` are dropped."""
    sums = jnp.zeros((count, *terms.shape[1:]), terms.dtype)
    return sums.at[segments].add(terms, mode="drop", wrap_negative_indices=False)


@jax.custom_jvp
def computed_first(arrays: Arrays) -> Arrays:
    """`arrays`, kept out of the loops that use them.

    XLA's CPU compiler fuses even across a barrier, and a loop fused with a gather or a reshape is seldom
    vectorised. It does not fuse across a loop, even one that never runs.
    """

    def behind_a_loop(arrays: Arrays) -> Arrays:
        never = jax.lax.optimization_barrier(0)
        return jax.lax.fori_loop(0, never, lambda _, arrays: jax.tree.map(jnp.negative, arrays), arrays)

    return jax.lax.platform_dependent(arrays, cpu=behind_a_loop, default=lambda arrays: arrays)


computed_first.defjvp(lambda primals, tangents: (computed_first(*primals), *tangents))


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
    def rule(size: int, batched: list[Any], values: Any, *indices: Any) -> tuple[Array, bool]:
        if any(jax.tree.leaves(batched[1:])):
            axes = jax.tree.map(lambda flag: 0 if flag else None, tuple(batched))
            return jax.vmap(function, axes)(values, *indices), True

        def in_lanes(array: Array, flag: bool) -> Array:
            return jnp.moveaxis(array if flag else jax.lax.broadcast(array, [size]), 0, axis)

        return jnp.moveaxis(mapped(jax.tree.map(in_lanes, values, batched[0]), *indices), axis, 0), True

    return mapped


def _picked(tables: list[Array], picks: Array) -> Array:
    return computed_first(rows_at(computed_first(jnp.concatenate(tables)), picks))


@jax.custom_jvp
def picked(tables: list[Float[Array, " _"]], picks: Int[Array, "*m"]) -> Float[Array, "*m"]:
    """`concatenate(tables)[picks]`, which under `vmap` moves a row of all members at a time."""
    return with_lanes(_picked, -1)(tables, picks)


picked.defjvp(lambda primals, tangents: (picked(*primals), rows_at(jnp.concatenate(tangents[0]), primals[1])))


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
    limb_count = 1 + max(0, -(-(headroom - 1) // (31 - headroom)))
    return _limb_sums(terms, segments, picks, count, FIXED_POINT_BITS, 31 - headroom, limb_count)


def unit_sums(
    terms: Float[Array, "n ..."],
    segments: Int[ArrayLike, " m"],
    count: int,
    longest: int,
    picks: Int[ArrayLike, " m"] | None = None,
    largest: float = 1,
) -> Float[Array, "count ..."]:
    """As `exact_sums`, for any terms in [0, largest]. Each errs by up to 2⁻²⁴, so short sums need only one limb."""
    headroom = longest.bit_length()
    top_bits = min(31 - math.ceil(longest * largest).bit_length(), _UNIT_BITS)
    limb_count = 1 + -(-(_UNIT_BITS - top_bits) // (31 - headroom))
    return _limb_sums(terms, segments, picks, count, top_bits, 31 - headroom, limb_count, _UNIT_BITS)


@partial(jax.custom_jvp, nondiff_argnums=(3, 4, 5, 6, 7))
def _limb_sums(
    terms: Array,
    segments: Any,
    picks: Any,
    count: int,
    top_bits: int,
    limb_bits: int,
    limb_count: int,
    bits: int = 0,
) -> Array:
    """Sums in int32 limbs. The first holds `top_bits` binary places, and terms are first rounded to any `bits`."""

    def summed(terms: Array, segments: Array, picks: Array | None) -> Array:
        rest = (
            jnp.round(terms * 2.0**bits) * 2.0 ** (top_bits - bits)
            if bits > top_bits
            else terms * 2.0**top_bits
        )
        limbs = []
        for _ in range(limb_count):
            limbs.append(jnp.round(rest).astype(jnp.int32))
            rest = (rest - jnp.round(rest)) * 2.0**limb_bits
        if picks is not None:
            limbs = [rows_at(limb, picks) for limb in computed_first(limbs)]
        sums = [segment_sums(limb, segments, count) for limb in limbs]
        total = sums.pop().astype(jnp.float32)
        while sums:
            total = sums.pop().astype(jnp.float32) + total * 2.0**-limb_bits
        return total * 2.0**-top_bits

    return with_lanes(summed, -1)(terms, segments, picks)


@_limb_sums.defjvp
def _limb_sums_jvp(count: int, *arguments: Any) -> tuple[Array, Array]:
    *limbs, (terms, segments, picks), (slopes, *_) = arguments
    slopes = slopes if picks is None else rows_at(slopes, picks)
    return _limb_sums(terms, segments, picks, count, *limbs), segment_sums(slopes, segments, count)


def accurate_sums(
    terms: Float[Array, "n width"], segments: Int[ArrayLike, " n"], count: int
) -> Float[Array, "count width"]:
    """Sums of terms of any size. Where a segment is long, a second pass adds what the first one lost."""
    rough = segment_sums(terms, segments, count)
    if len(terms) <= LONG_SUM:
        return rough
    lengths = segment_sums(jnp.ones(len(terms), jnp.int32), segments, count)

    def corrected(rough: Array) -> Array:
        means = (rough / jnp.maximum(lengths, 1)[:, None]).at[segments].get(mode="clip")
        # XLA would fold an addition into the running sum, and lose the correction.
        return rough - segment_sums(means - terms, segments, count)

    return jax.lax.cond(lengths.max() > LONG_SUM, corrected, lambda rough: rough, rough)


def running_sums(terms: Float[Array, " n"], ranks: Int[Array, " n"]) -> Float[Array, " n"]:
    """Cumulative sums within each segment, by a tree of additions: at most 2·log2(n) roundings touch a term."""

    def join(left: tuple[Array, Array], right: tuple[Array, Array]) -> tuple[Array, Array]:
        return jnp.where(right[1], right[0], left[0] + right[0]), left[1] | right[1]

    return jax.lax.associative_scan(join, (terms, ranks == 0))[0]
