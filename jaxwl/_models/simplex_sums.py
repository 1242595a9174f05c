"""Sums of rows that are each rotated by an offset of their own, with a bound on their rounding."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float, Int

from jaxwl._device.segments import rows_at, segment_sums

# A float32 sum of k terms of one sign errs by at most k·2⁻²⁴ of itself. So a long segment is summed in slots of
# about this many terms, and a million terms then take 2,500 additions in a row.
_SLOT_TERMS = 512
_STEP_FLOATS = 2**17  # the terms of one step of a long sum, which then stay in the cache
_WINDOWS = lax.ScatterDimensionNumbers((2,), (0,), (0, 1))  # a term is added at (slot, first column)


class Slots(NamedTuple):
    """Where terms are summed. Slot s is the first of segment s, and further ones follow those of all segments."""

    of_terms: Int[Array, " terms"]
    owners: Int[Array, " further"]  # the segment of each further slot
    additions: Int[Array, " segments"]  # the most that any term of a segment passes through


def slots_for(segments: Int[Array, " terms"], count: int) -> Slots:
    """Slots for `count` segments. Terms whose segment is `count` or more are dropped."""
    ones, further = jnp.ones_like(segments), (len(segments) - 1) // _SLOT_TERMS
    lengths = segment_sums(ones, segments, count)
    if further < 1:
        return Slots(segments, segments[:0], lengths)

    def shared_out() -> Slots:
        spare = jnp.maximum(lengths - 1, 0) // _SLOT_TERMS
        ends, known = jnp.cumsum(spare), jnp.minimum(segments, count - 1)
        turn = jnp.arange(len(segments), dtype=jnp.int32) % (rows_at(spare, known) + 1)
        slots = jnp.where(turn > 0, count + rows_at(ends, known) - turn, segments)
        slots = jnp.where(segments < count, slots, count + further)
        owners = jnp.cumsum(segment_sums(jnp.ones_like(ends), ends, further))
        fills = segment_sums(ones, slots, count + further)
        return Slots(slots, owners, fills[:count].at[owners].max(fills[count:], mode="drop") + spare)

    def one_each() -> Slots:
        return Slots(
            jnp.where(segments < count, segments, count + further),
            jnp.full(further, count, jnp.int32),
            lengths,
        )

    return lax.cond(lengths.max() > _SLOT_TERMS, shared_out, one_each)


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
    inputs: Sequence[Array | None],
    offsets: Int[Array, " terms"] | None,
    slots: Slots,
    width: int,
) -> Float[Array, "segments columns"]:
    """Each segment's sum of its terms, rotated right by their `offsets` within `width` columns.

    `terms(*inputs)` gives arrays (pieces, terms, columns), whose pieces all lie side by side. It is called on
    a run of the inputs' rows at a time. Without offsets, terms narrower than `width` keep their length.
    """
    count, total = len(slots.additions), len(slots.of_terms)
    widths = [len(pieces) * pieces.shape[2] for pieces in jax.eval_shape(terms, *inputs)]
    columns = sum(widths) + (0 if offsets is None else width - 1)

    sums = jnp.zeros((count + len(slots.owners), columns), jnp.float32)
    step = min(1 << (_STEP_FLOATS // max(widths) | 1).bit_length() - 1, total)

    def add_run(number: Array | int, sums: Array) -> Array:
        first = jnp.minimum(number * step, total - step)  # the last run may overlap the one before
        run, starts, places = jax.tree.map(
            lambda array: lax.dynamic_slice_in_dim(array, first, step, allow_negative_indices=False),
            (inputs, offsets, slots.of_terms),
        )
        if total % step:
            places = jnp.where(first + jnp.arange(step) < number * step, len(sums), places)
        starts = jnp.zeros_like(places) if starts is None else starts
        for pieces in terms(*run):
            many, _, length = pieces.shape
            corners = jnp.broadcast_arrays(
                places[None], starts[None] + length * jnp.arange(many, dtype=jnp.int32)[:, None]
            )
            sums = lax.scatter_add(sums, jnp.stack(corners, axis=2), pieces, _WINDOWS, mode="drop")
            starts = starts + many * length
        return sums

    if total:
        sums = add_run(0, sums) if total == step else lax.fori_loop(0, -(-total // step), add_run, sums)
    sums = sums.at[jnp.where(slots.owners < count, slots.owners, len(sums))].add(sums[count:], mode="drop")[
        :count
    ]
    return merged(sums, width) if columns > width else sums
