"""Sums of rows that are each rotated by an offset of their own, with a bound on their rounding."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float, Int, PyTree

from jaxwl._device.packing import round_up
from jaxwl._device.segments import rows_at, segment_sums

# A float32 sum of k terms of one sign errs by at most k·2⁻²⁴ of itself. So a long segment is summed in slots of
# about this many terms, and a million terms then take 2,500 additions in a row.
_SLOT_TERMS = 512
_STEP_FLOATS = 2**16  # about so many make a step of a long sum, and stay in the cache
_WINDOWS = lax.ScatterDimensionNumbers((2,), (0,), (0, 1))  # a term is added at (slot, first column)


class Slots(NamedTuple):
    """Where terms are summed. Slot s is the first of segment s, and further ones follow those of all segments."""

    of_terms: Int[Array, " terms"]
    owners: Int[Array, " further"]  # the segment of each further slot
    additions: Int[Array, " segments"]  # the most that any term of a segment passes through


def slots_for(segments: Int[Array, " terms"], count: int) -> Slots:
    """Slots for `count` segments. Terms whose segment is `count` or more are dropped.

    Each run of terms has a further slot, for the segment that it starts with if that is long. So terms may come
    in any order, but only those in the order of their segments are sure of few additions.
    """
    lengths = segment_sums(jnp.ones_like(segments), segments, count)
    if len(segments) <= _SLOT_TERMS:
        return Slots(segments, segments[:0], lengths)
    firsts, runs = segments[::_SLOT_TERMS], jnp.arange(len(segments), dtype=jnp.int32) // _SLOT_TERMS
    owners = jnp.where(lengths.at[firsts].get(mode="fill", fill_value=0) > _SLOT_TERMS, firsts, count)
    slots = jnp.where(segments == rows_at(owners, runs), count + runs, segments)
    slots = jnp.where(segments < count, slots, count + len(owners))
    in_first, further = (segment_sums(jnp.ones_like(x), x, count) for x in (slots, owners))
    return Slots(slots, owners, jnp.maximum(in_first, jnp.minimum(lengths, _SLOT_TERMS)) + further)


def merged(rows: Float[Array, "n columns"], width: int) -> Float[Array, "n width"]:
    """Column c goes to c modulo `width`."""
    turns = -(-rows.shape[1] // width)
    if turns > 2:
        return (
            jnp.pad(rows, ((0, 0), (0, -rows.shape[1] % width))).reshape(len(rows), turns, width).sum(axis=1)
        )
    parts = [rows[:, start : start + width] for start in range(0, rows.shape[1], width)]
    first, *rest = (jnp.pad(part, ((0, 0), (0, width - part.shape[1]))) for part in parts)
    return sum(rest, first)


def rotated_sums(
    terms: Callable[..., Sequence[Array]],
    inputs: PyTree[Array | None],
    offsets: Int[Array, " terms"] | None,
    slots: Slots,
    width: int,
) -> Float[Array, "_ _"]:
    """Each segment's sum of its terms, rotated right by their `offsets` within `width` columns.

    `terms(*inputs)` gives arrays (pieces, terms, columns), whose pieces all lie side by side. It is called on
    a run of the inputs' rows at a time. Without offsets, terms narrower than `width` keep their length.
    """
    count, total = len(slots.additions), len(slots.of_terms)
    widths = [len(pieces) * pieces.shape[2] for pieces in jax.eval_shape(terms, *inputs)]
    columns = sum(widths) + (0 if offsets is None else width - 1)

    sums = jnp.zeros((count + len(slots.owners), columns), jnp.float32)
    step = min(round_up(_STEP_FLOATS / max(widths)), total)

    def add_run(number: Array | int, sums: Array) -> Array:
        first = jnp.minimum(number * step, total - step)  # the last run may overlap the one before
        run, starts, places = jax.tree.map(
            lambda array: lax.dynamic_slice_in_dim(array, first, step, allow_negative_indices=False),
            (inputs, offsets, slots.of_terms),
        )
        if total % step:
            places = jnp.where(first + jnp.arange(step) < number * step, len(sums), places)

        def added(sums: Array) -> Array:
            at = jnp.zeros_like(places) if starts is None else starts
            for pieces in terms(*run):
                many, _, length = pieces.shape
                corners = jnp.broadcast_arrays(
                    places[None], at[None] + length * jnp.arange(many, dtype=jnp.int32)[:, None]
                )
                sums = lax.scatter_add(sums, jnp.stack(corners, axis=2), pieces, _WINDOWS, mode="drop")
                at = at + many * length
            return sums

        if total == step:
            return added(sums)
        return lax.cond((places < len(sums)).any(), added, lambda sums: sums, sums)  # padding can fill a run

    if total:
        sums = add_run(0, sums) if total == step else lax.fori_loop(0, -(-total // step), add_run, sums)
    owners = jnp.where(slots.owners < count, slots.owners, len(sums))
    sums = sums.at[owners].add(sums[count:], mode="drop")[:count]
    return merged(sums, width) if columns > width else sums
