"""Sorts of values that are not negative, within segments.

Entry i is number `ranks[i]` of a segment of `lengths[i]` consecutive entries."""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from jaxwl._device.segments import rows_at, with_lanes

_LARGEST = 2**31 - 1


def _merge_exchange(keys: Array, ranks: Array, lengths: Array, *, order: bool) -> Array:
    """Batcher's network (Knuth's Algorithm 5.2.2M, with its names) along the last axis, in all segments at once.

    A stage compares entries at one distance d, so it reads shifted copies of the array and needs no gather.
    """
    count = len(ranks)
    top = (1 << 31 - jax.lax.clz(jnp.maximum(lengths.max() - 1, 1))).astype(jnp.int32)

    def stage(state: tuple[Any, ...]) -> tuple[Any, ...]:
        arrays, p, q, r, d = state
        leads = (ranks & p == r) & (ranks + d < lengths)
        follows = ((ranks - d) & p == r) & (ranks >= d) & (ranks < lengths)
        leads, follows = (jax.lax.expand_dims(mask, range(keys.ndim - 1)) for mask in (leads, follows))

        def shifted(array: Array) -> list[Array]:
            margin = jnp.zeros(count, array.dtype)
            line = jnp.concatenate([margin, array.ravel(), margin])
            window = partial(
                jax.lax.dynamic_slice, line, slice_sizes=[array.size], allow_negative_indices=False
            )
            return [window([count + shift]).reshape(keys.shape) for shift in (0, d, -d)]

        own, ahead, behind = shifted(arrays[0])
        # The extreme values leave alone an entry that has no partner on that side.
        results = [
            jnp.minimum(
                jnp.maximum(own, ahead & -leads.astype(jnp.int32)), behind | jnp.where(follows, 0, _LARGEST)
            )
        ]
        for mine, next_one, previous in map(shifted, arrays[1:]):
            results.append(jnp.where(results[0] == own, mine, jnp.where(leads, next_one, previous)))
        steps = jnp.where(q > p, jnp.stack([p, q // 2, p, q - p]), jnp.stack([p // 2, top, 0 * p, p // 2]))
        return results, *steps

    arrays = [keys, jax.lax.broadcasted_iota(jnp.int32, keys.shape, keys.ndim - 1)] if order else [keys]
    return jax.lax.while_loop(lambda state: state[1] > 0, stage, (arrays, top, top, 0 * top, top))[0][-1]


def _sorted(values: Array, ranks: Array, lengths: Array, *, native: bool, order: bool) -> Array:
    if not native:
        # Floats that are not negative compare as their bits do, which is faster.
        bits = jax.lax.bitcast_convert_type(values, jnp.int32) & _LARGEST
        found = with_lanes(partial(_merge_exchange, order=order), 0)(bits, ranks, lengths)
        return found if order else jax.lax.bitcast_convert_type(found, jnp.float32)
    places = jnp.arange(len(values), dtype=jnp.int32)
    _, negated, places = jax.lax.sort((places - ranks, -values, places), num_keys=2, is_stable=False)
    return places if order else -negated


def descending_order(
    values: Float[Array, " n"], ranks: Int[Array, " n"], lengths: Int[Array, " n"], native: bool
) -> Int[Array, " n"]:
    """The positions that sort each segment. `native` uses XLA's own sort."""
    return _sorted(jax.lax.stop_gradient(values), ranks, lengths, native=native, order=True)


@partial(jax.custom_jvp, nondiff_argnums=(3,))
def sort_descending(
    values: Float[Array, " n"], ranks: Int[Array, " n"], lengths: Int[Array, " n"], native: bool
) -> Float[Array, " n"]:
    """The values in `descending_order`, at half its cost."""
    return _sorted(values, ranks, lengths, native=native, order=False)


@sort_descending.defjvp
def _sort_descending_jvp(native: bool, primals: Any, tangents: Any) -> tuple[Array, Array]:
    values, ranks, lengths = primals
    order = descending_order(values, ranks, lengths, native)
    return rows_at(values, order), rows_at(tangents[0], order)
