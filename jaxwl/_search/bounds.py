"""The certified bound, worked out in full only where a search could need it.

The bound is a maximum over members, so any few of them give a lower bound too. For nearly all graphs the
first one or two already put the graph out of reach, and the rest are skipped.
"""

import numpy as np

from jaxwl._bound import block_layout
from jaxwl._compiled import compiled, core_count, map_in_threads
from jaxwl._rows import allowances

_TILE = 128  # rows that stay in the cache while all queries pass them


class Bounds:
    """Lower bounds from queries to fixed certified rows."""

    def __init__(self, rows: np.ndarray, members: int) -> None:
        self._rows, self._allowances, self._members = rows, allowances(rows), members

    def __call__(self, queries: np.ndarray, reach: float, count: int = 0) -> tuple[np.ndarray, np.ndarray]:
        """A matrix of lower bounds, and each query's horizon. Entries up to the horizon are the full bound.

        The horizon is `reach`. With `count`, it falls to the bound of that rank, if that is lower.
        """
        bounds, horizons = np.empty((len(queries), len(self._rows))), np.full(len(queries), float(reach))
        width, factor = block_layout(self._rows, self._members)

        def fill(part: slice) -> None:
            lowest = np.full((len(horizons[part]), count), float(reach))
            _fill(
                queries[part], allowances(queries[part]), self._rows, self._allowances,
                self._members, width, factor, lowest, horizons[part], bounds[part],
            )  # fmt: skip

        step = max(-(-len(queries) // core_count()), 2**16 // len(self._rows), 1)
        if step >= len(queries):
            fill(slice(None))
        else:
            list(map_in_threads(fill, [slice(start, start + step) for start in range(0, len(queries), step)]))
        return bounds, horizons


@compiled(fastmath={"reassoc", "nsz"})
def _fill(
    queries: np.ndarray,
    query_allowances: np.ndarray,
    rows: np.ndarray,
    row_allowances: np.ndarray,
    members: int,
    width: int,
    factor: float,
    lowest: np.ndarray,
    horizons: np.ndarray,
    bounds: np.ndarray,
) -> None:
    """`lowest[i]` is a max-heap of the least bounds of query i so far."""
    count = lowest.shape[1]
    for tile in range(0, len(rows), _TILE):
        for i in range(len(queries)):
            lead = 0  # the member that last ruled out a graph is likely to do so again
            for j in range(tile, min(tile + _TILE, len(rows))):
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
