"""Sums and sorts within the runs of a flat array, with errors that do not grow with a run's length."""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int


def rows_at(table: Array, positions: Array) -> Array:
    """`table[positions]` for positions that the host has validated."""
    return table.at[positions].get(mode="promise_in_bounds", wrap_negative_indices=False)


def _segment_sums(terms: Array, segments: Array, count: int, picks: Array | None) -> Array:
    terms = terms if picks is None else rows_at(terms, picks)
    return jax.ops.segment_sum(terms, segments, count, mode="promise_in_bounds")


@partial(jax.custom_jvp, nondiff_argnums=(2, 3))
def exact_sums(
    terms: Float[Array, "n ..."],
    segments: Int[Array, " m"],
    count: int,
    longest: int,
    picks: Int[Array, " m"] | None = None,
) -> Float[Array, "count ..."]:
    """Sum `terms`, or `terms[picks]`, in fixed point: the result is the same in any order and on any device.

    A segment has at most `longest` non-zero terms, whose absolute values add up to less than 1.5. Its sum
    is within 2^-30 of the truth before it is rounded to float32.
    """
    headroom = max(longest - 1, 1).bit_length()
    step = 31 - headroom
    sums, rest = [], terms * 2.0**30
    for _ in range(1 + max(0, -(-(headroom - 1) // step))):
        limb = jnp.round(rest)
        sums.append(_segment_sums(limb.astype(jnp.int32), segments, count, picks))
        rest = (rest - limb) * 2.0**step
    total = sums.pop().astype(jnp.float32)
    while sums:
        total = sums.pop().astype(jnp.float32) + total * 2.0**-step
    return total * 2.0**-30


@exact_sums.defjvp
def _exact_sums_jvp(count: int, longest: int, primals: Any, tangents: Any) -> tuple[Array, Array]:
    terms, segments, picks = primals
    return exact_sums(terms, segments, count, longest, picks), _segment_sums(
        tangents[0], segments, count, picks
    )


# A bitonic network in which every comparison points the same way, so it sorts runs of any length: stage k
# pairs position p with p ^ _MASKS[k], and the first b(b + 1)/2 stages sort 2^b positions.
_MASKS = np.array(
    [mask for bits in range(1, 29) for mask in (2**bits - 1, *(2**b for b in reversed(range(bits - 1))))],
    np.int32,
)


def _sorting_network(keys: Array, cargo: tuple[Array, ...], ranks: Array, lengths: Array) -> Any:
    """XLA's own sort compares one scalar at a time on a CPU; this moves whole rows, ten times faster."""
    starts = jnp.arange(len(keys), dtype=jnp.int32) - ranks

    def stage(index: Array, arrays: tuple[Array, ...]) -> tuple[Array, ...]:
        partners = ranks ^ jnp.asarray(_MASKS)[index]
        partners = jnp.where(partners < lengths, partners, ranks)
        theirs = [rows_at(array, starts + partners) for array in arrays]
        swap = jnp.where((ranks < partners)[:, None], arrays[0] < theirs[0], arrays[0] > theirs[0])
        return tuple(jnp.where(swap, other, mine) for mine, other in zip(arrays, theirs, strict=True))

    bits = 32 - jax.lax.clz(jnp.maximum(lengths.max(), 1) - 1)
    return jax.lax.fori_loop(0, bits * (bits + 1) // 2, stage, (keys, *cargo))


def descending_order(
    values: Float[Array, "n lanes"], ranks: Int[Array, " n"], lengths: Int[Array, " n"]
) -> Int[Array, "n lanes"]:
    """The rows that sort each lane within each run. Row i is number `ranks[i]` of a run of `lengths[i]`."""
    rows = jax.lax.broadcasted_iota(jnp.int32, values.shape, 0)
    return _sorting_network(jax.lax.stop_gradient(values), (rows,), ranks, lengths)[1]


@jax.custom_jvp
def sort_descending(
    values: Float[Array, "n lanes"], ranks: Int[Array, " n"], lengths: Int[Array, " n"]
) -> Float[Array, "n lanes"]:
    """The values in `descending_order`, at half its cost."""
    return _sorting_network(values, (), ranks, lengths)[0]


@sort_descending.defjvp
def _sort_descending_jvp(primals: Any, tangents: Any) -> tuple[Array, Array]:
    order = descending_order(*primals)
    return jnp.take_along_axis(primals[0], order, 0), jnp.take_along_axis(tangents[0], order, 0)


def running_sums(terms: Float[Array, "n lanes"], ranks: Int[Array, " n"]) -> Float[Array, "n lanes"]:
    """Cumulative sums within each run, by a tree of additions: at most 2·log2(n) roundings touch a term."""

    def join(left: Any, right: Any) -> Any:
        return jnp.where(right[1], right[0], left[0] + right[0]), left[1] | right[1]

    return jax.lax.associative_scan(join, (terms, (ranks == 0)[:, None]))[0]
