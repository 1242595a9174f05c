"""The certified bound, worked out in full only where a search could need it.

The bound is a maximum over members of ℓ1 distances, so any few members give a lower bound too, and so do the
differences of their blocks' sums. For nearly all graphs one of these puts the graph out of reach.
"""

import numpy as np

from jaxwl._core.compiled import compiled
from jaxwl._core.threads import core_count, map_in_threads
from jaxwl._embed.rows import Layout, allowances

_TILE = 128  # rows that stay in the cache while all queries pass them


class Bounds:
    """Lower bounds from queries to fixed certified rows."""

    def __init__(self, rows: np.ndarray, members: int) -> None:
        self._members, self._width = members, (rows.shape[1] - 2) // members
        self._factor = Layout(members, self._width).factor
        self._rows, self._allowances, self._sums = (
            rows,
            allowances(rows).astype(float),
            self._block_sums(rows),
        )

    def _block_sums(self, rows: np.ndarray) -> np.ndarray:
        """(members, rows), shrunk a little so that rounding never lifts them over the full bound."""
        blocks = rows[:, : self._members * self._width].reshape(len(rows), self._members, self._width)
        return np.ascontiguousarray(blocks.sum(axis=2, dtype=np.float64).T) * (self._factor * 0.999)

    def __call__(
        self, queries: np.ndarray, reaches: np.ndarray, count: int = 0
    ) -> tuple[np.ndarray, np.ndarray]:
        """A matrix of lower bounds, and each query's horizon. Entries up to the horizon are the full bound.

        The horizon is the query's reach. With `count`, it falls to the bound of that rank, if that is lower.
        """
        bounds, horizons = np.empty((len(queries), len(self._rows))), reaches.copy()

        def fill(part: slice) -> None:
            lowest = reaches[part, None].repeat(count, axis=1)
            _fill(
                queries[part], allowances(queries[part]).astype(float), self._block_sums(queries[part]),
                self._rows, self._allowances, self._sums, self._width, self._factor,
                lowest, horizons[part], bounds[part],
            )  # fmt: skip

        step = max(-(-len(queries) // core_count()), 2**16 // len(self._rows), 1)
        list(map_in_threads(fill, [slice(start, start + step) for start in range(0, len(queries), step)]))
        return bounds, horizons


@compiled(fastmath={"reassoc", "nsz"})
def _fill(
    queries: np.ndarray,
    query_allowances: np.ndarray,
    query_sums: np.ndarray,
    rows: np.ndarray,
    row_allowances: np.ndarray,
    row_sums: np.ndarray,
    width: int,
    factor: float,
    lowest: np.ndarray,
    horizons: np.ndarray,
    bounds: np.ndarray,
) -> None:
    """`lowest[i]` is a max-heap of the least bounds of query i so far."""
    members, count = len(row_sums), lowest.shape[1]
    for tile in range(0, len(rows), _TILE):
        for i in range(len(queries)):
            first, end = np.uint64(tile), np.uint64(min(tile + _TILE, len(rows)))
            for j in range(first, end):
                bounds[i, j] = 0
            for member in range(members):
                mine = query_sums[member, i]
                for j in range(first, end):
                    gap = abs(mine - row_sums[member, j])
                    bounds[i, j] = gap if gap > bounds[i, j] else bounds[i, j]
            lead = 0  # the member that last ruled out a graph is likely to do so again
            for j in range(first, end):
                bounds[i, j] -= query_allowances[i] + row_allowances[j]
                if bounds[i, j] > horizons[i]:
                    continue
                bound, member = 0.0, lead
                for _ in range(members):
                    total = np.float32(0)
                    for offset in range(width):
                        k = np.uint64(member * width + offset)
                        total += abs(queries[i, k] - rows[j, k])
                    bound = max(bound, total * factor - (query_allowances[i] + row_allowances[j]))
                    if bound > horizons[i]:
                        lead = member
                        break
                    member = member + 1 if member + 1 < members else 0
                bounds[i, j] = bound
                if count and bound < horizons[i]:
                    hole, child = 0, 1
                    while child < count:
                        child += child + 1 < count and lowest[i, child + 1] > lowest[i, child]
                        if lowest[i, child] <= bound:
                            break
                        lowest[i, hole], hole, child = lowest[i, child], child, 2 * child + 1
                    lowest[i, hole] = bound
                    horizons[i] = lowest[i, 0]
