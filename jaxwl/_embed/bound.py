"""The lower bound between certified rows: the largest ℓ1 distance of two blocks, less both allowances.

docs/certificate.md has the proof. `pair_bound` serves matrices and search on the host, and `traced_bounds` is
the same formula for JAX to transform.
"""

from itertools import product
from typing import Any

import numpy as np

from jaxwl._core.compiled import compiled, loop_input
from jaxwl._core.threads import map_in_threads
from jaxwl._embed.rows import Layout, allowances

_TASK_ROWS = 512  # on each side of a task
_VECTOR_FLOATS = 32  # blocks are padded to whole vectors, since a loop's remainder runs one float at a time
_LEAST_PADDED = 16  # rows on each side that repay the copy
_TILE = 32  # rows that stay in the cache while all others pass them
_TRACED_FLOATS = 2**24  # differences held at a time
_TRACED_SHRINK = 1 - 2.0**-21  # covers three more roundings in float32


@compiled(inline="always")
def pair_bound(
    rows: np.ndarray,
    i: int,
    other_rows: np.ndarray,
    j: int,
    members: int,
    width: int,
    factor: float,
    allowance: float,
    horizon: float,
    first: int,
) -> tuple[float, int]:
    """The bound between two rows, and the member that gave it. Compile callers with `SUMS_IN_ANY_ORDER`.

    Members are tried from `first`, and only until one exceeds `horizon`: any few of them give a bound too.
    """
    bound, best, member = 0.0, first, first
    for _ in range(members):
        total = np.float32(0)
        for offset in range(width):
            k = np.uint64(member * width + offset)
            total += abs(rows[i, k] - other_rows[j, k])
        if total * factor - allowance > bound:
            bound, best = float(total * factor - allowance), member
            if bound > horizon:
                break
        member = member + 1 if member + 1 < members else 0
    return bound, best


SUMS_IN_ANY_ORDER: dict[str, Any] = {"fastmath": {"reassoc", "nsz"}}


@compiled(**SUMS_IN_ANY_ORDER)
def _fill(
    rows: np.ndarray,
    mine: np.ndarray,
    other_rows: np.ndarray,
    theirs: np.ndarray,
    members: int,
    width: int,
    factor: float,
    bounds: np.ndarray,
) -> None:
    for tile in range(0, len(other_rows), _TILE):
        for i in range(len(rows)):
            for j in range(tile, min(tile + _TILE, len(other_rows))):
                bounds[i, j] = pair_bound(
                    rows, i, other_rows, j, members, width, factor, mine[i] + theirs[j], np.inf, 0
                )[0]


def lower_bounds(rows: np.ndarray, other_rows: np.ndarray, layout: Layout) -> np.ndarray:
    """The float32 matrix of bounds."""
    layout.check(rows, other_rows)
    bounds = np.empty((len(rows), len(other_rows)), np.float32)
    spare = -layout.width % _VECTOR_FLOATS if min(bounds.shape) >= _LEAST_PADDED else 0

    def prepared(part: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        blocks = (
            np.pad(layout.blocks(part), ((0, 0), (0, 0), (0, spare))).reshape(len(part), -1)
            if spare
            else part
        )
        return loop_input(blocks, np.float32), allowances(part).astype(np.float64)

    def fill(corner: tuple[int, ...]) -> None:
        down, across = (slice(start, start + _TASK_ROWS) for start in corner)
        tile = np.empty_like(bounds[down, across])
        _fill(
            *prepared(rows[down]),
            *prepared(other_rows[across]),
            layout.members,
            layout.width + spare,
            layout.factor,
            tile,
        )
        bounds[down, across] = tile

    list(map_in_threads(fill, list(product(*(range(0, count, _TASK_ROWS) for count in bounds.shape)))))
    return bounds


def traced_bounds(rows: Any, other_rows: Any, layout: Layout) -> Any:
    """The same matrix from JAX arrays. Rows that `Layout.check` would refuse get NaN."""
    import jax
    import jax.numpy as jnp

    theirs = layout.blocks(other_rows)

    @jax.checkpoint  # else a gradient would keep every difference
    def largest(mine: Any) -> Any:
        return jnp.abs(mine[None] - theirs).sum(axis=2).max(axis=1)

    distances = jax.lax.map(
        largest, layout.blocks(rows), batch_size=max(_TRACED_FLOATS // max(theirs.size, 1), 1)
    )
    slack = jax.lax.stop_gradient(allowances(rows)[:, None] + allowances(other_rows)[None])
    comparable = rows[:, None, -1] == other_rows[None, :, -1]
    if layout.stamp is not None:
        comparable &= (rows[:, None, -3] == layout.stamp) & (other_rows[None, :, -3] == layout.stamp)
    return jnp.where(comparable, jax.nn.relu(distances * (layout.factor * _TRACED_SHRINK) - slack), jnp.nan)
