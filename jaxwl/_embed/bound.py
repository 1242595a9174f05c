"""The lower bound between certified rows. It needs no JAX; docs/certificate.md has the proof."""

import numpy as np

from jaxwl._core.compiled import compiled
from jaxwl._core.threads import map_in_threads
from jaxwl._embed.rows import UNIT_ROUNDOFF, allowances, signals_of

_BLOCK_FLOATS = 2**26  # work in one task


def block_layout(rows: np.ndarray, members: int) -> tuple[int, float]:
    """The width of a member's block, and the factor for the ℓ1 distance of two blocks."""
    width = (rows.shape[1] - 2) // members
    # The factor undoes the division by √members, and covers the rounding of the ℓ1 sum and of the result.
    return width, members**0.5 * (1 - (width + 4) * UNIT_ROUNDOFF)


def lower_bounds(rows: np.ndarray, other_rows: np.ndarray, members: int) -> np.ndarray:
    """max over members of the ℓ1 distance of their blocks, less both allowances, as float32 (n, m)."""
    rows, other_rows = (np.require(x, np.float32, ["C", "W"]) for x in (rows, other_rows))
    bounds = np.empty((len(rows), len(other_rows)), np.float32)
    if not bounds.size:
        return bounds
    signals_of(rows, "rows").require(signals_of(other_rows, "other_rows"), "rows", "other_rows")
    width, factor = block_layout(rows, members)
    mine, theirs = allowances(rows), allowances(other_rows)
    step = max(_BLOCK_FLOATS // other_rows.size, 16)

    def fill(start: int) -> None:
        part = slice(start, start + step)
        _fill(rows[part], other_rows, mine[part], theirs, members, width, factor, bounds[part])

    list(map_in_threads(fill, range(0, len(rows), step)))
    return bounds


@compiled(fastmath={"reassoc", "nsz"})
def _fill(
    rows: np.ndarray,
    other_rows: np.ndarray,
    mine: np.ndarray,
    theirs: np.ndarray,
    members: int,
    width: int,
    factor: float,
    bounds: np.ndarray,
) -> None:
    last = len(rows) - 1
    for tile in range(0, len(other_rows), 32):  # a tile stays in the cache while all rows pass it
        for i in range(0, len(rows), 4):
            # Four rows at a time share each load of the other row.
            i1, i2, i3 = min(i + 1, last), min(i + 2, last), min(i + 3, last)
            for j in range(tile, min(tile + 32, len(other_rows))):
                best0 = best1 = best2 = best3 = np.float32(0)
                for member in range(members):
                    sum0 = sum1 = sum2 = sum3 = np.float32(0)
                    for offset in range(width):
                        k = np.uint64(member * width + offset)
                        other = other_rows[j, k]
                        sum0 += abs(rows[i, k] - other)
                        sum1 += abs(rows[i1, k] - other)
                        sum2 += abs(rows[i2, k] - other)
                        sum3 += abs(rows[i3, k] - other)
                    best0, best1 = max(best0, sum0), max(best1, sum1)
                    best2, best3 = max(best2, sum2), max(best3, sum3)
                for row, best in ((i, best0), (i1, best1), (i2, best2), (i3, best3)):
                    bounds[row, j] = max(best * factor - mine[row] - theirs[j], 0.0)
