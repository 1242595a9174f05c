"""The certified bound, worked out in full only where a search could need it.

Adding up groups of a block's entries never increases an ℓ1 distance, so these short sketches give a lower bound
too. For most graphs that already puts them out of reach.
"""

import numpy as np

from jaxwl._core.compiled import compiled
from jaxwl._core.threads import core_count, map_in_threads
from jaxwl._embed.bound import SUMS_IN_ANY_ORDER, pair_bound
from jaxwl._embed.rows import Layout, allowances

_TILE = 64  # rows that stay in the cache while all queries pass them
_SKETCH_FLOATS = 48
_SAMPLE_ROWS, _GROUPING_ROUNDS = (
    512,
    3,
)  # fewer rows than this are scanned sooner than their entries are grouped
_TASK_PAIRS = 2**14  # repay a thread
# A sketch must stay below the full bound: these cover the rounding of its differences, and of its entries.
_SKETCH_SHRINK, _SKETCH_ERROR = 0.999, 2.0**-22


class Bounds:
    """Lower bounds from queries to fixed certified rows."""

    def __init__(self, rows: np.ndarray, layout: Layout) -> None:
        self._layout, self._count = layout, max(_SKETCH_FLOATS // layout.members, 1)
        self._groups = np.array([_groups(block, self._count) for block in layout.blocks(rows).swapaxes(0, 1)])
        self._rows = self._sketched(rows)

    def _sketched(self, rows: np.ndarray) -> tuple[np.ndarray, ...]:
        """The rows, their allowances, their sketches (members, groups, rows) and the allowances of those."""
        sketches = np.empty((self._layout.members, self._count, len(rows)), np.float32)
        _add_groups(rows, self._groups, self._layout.factor * _SKETCH_SHRINK, np.empty(self._count), sketches)
        slack = allowances(rows).astype(np.float64)
        return rows, slack, sketches, slack + _SKETCH_ERROR * sketches.sum(axis=1).max(axis=0)

    def __call__(
        self, queries: np.ndarray, reaches: np.ndarray, count: int = 0
    ) -> tuple[np.ndarray, np.ndarray]:
        """A matrix of lower bounds, and each query's horizon. Entries up to the horizon are the full bound.

        The horizon is the query's reach. With `count`, it falls to the bound of that rank, if that is lower.
        """
        layout, size = self._layout, len(self._rows[0])
        bounds, horizons = np.empty((len(queries), size)), reaches.copy()

        def fill(part: slice) -> None:
            _fill(
                *self._sketched(queries[part]), *self._rows, layout.width, layout.factor,
                reaches[part, None].repeat(count, axis=1), horizons[part], bounds[part],
                np.empty((2, _TILE), np.float32),
            )  # fmt: skip

        step = max(-(-len(queries) // core_count()), _TASK_PAIRS // size, 1)
        list(map_in_threads(fill, [slice(start, start + step) for start in range(0, len(queries), step)]))
        return bounds, horizons


def _groups(block: np.ndarray, count: int) -> np.ndarray:
    """A group for each column. Columns that rise and fall together lose least by being added, so k-means finds them."""
    if len(block) < _SAMPLE_ROWS:
        return np.arange(block.shape[1]) * count // block.shape[1]
    sample = block[:: len(block) // _SAMPLE_ROWS]
    sample = sample - sample.mean(axis=0)
    spread = np.abs(sample).sum(axis=0, dtype=np.float64).cumsum()
    centres = sample[:, spread.searchsorted(spread[-1] * (np.arange(count) + 0.5) / count)]
    for _ in range(_GROUPING_ROUNDS):
        lengths = np.maximum(np.linalg.norm(centres, axis=0), np.finfo(np.float32).tiny)
        groups = (sample.T @ (centres / lengths)).argmax(axis=1)
        centres = sample @ np.eye(count, dtype=np.float32)[groups]
    return groups


@compiled
def _add_groups(
    rows: np.ndarray, groups: np.ndarray, factor: float, sums: np.ndarray, sketches: np.ndarray
) -> None:
    """A product of matrices would do, but BLAS's threads then spin on the cores that the search needs."""
    members, width = groups.shape
    for row in range(len(rows)):
        for member in range(members):
            for group in range(len(sums)):
                sums[group] = 0
            for column in range(width):
                sums[np.uint64(groups[member, column])] += rows[row, np.uint64(member * width + column)]
            for group in range(len(sums)):
                sketches[member, group, row] = sums[group] * factor


@compiled(**SUMS_IN_ANY_ORDER)
def _fill(
    queries: np.ndarray,
    query_allowances: np.ndarray,
    query_sketches: np.ndarray,
    query_slack: np.ndarray,
    rows: np.ndarray,
    row_allowances: np.ndarray,
    row_sketches: np.ndarray,
    row_slack: np.ndarray,
    width: int,
    factor: float,
    lowest: np.ndarray,
    horizons: np.ndarray,
    bounds: np.ndarray,
    gaps: np.ndarray,
) -> None:
    """`lowest[i]` is a max-heap of the least bounds of query i so far. `gaps` is scratch space for a tile."""
    members, groups, _ = row_sketches.shape
    count = lowest.shape[1]
    for tile in range(0, len(rows), _TILE):
        first, length = np.uint64(tile), np.uint64(min(_TILE, len(rows) - tile))  # unsigned loops vectorise
        for i in range(len(queries)):
            for at in range(length):
                gaps[0, at] = gaps[1, at] = 0
            for member in range(members):
                for group in range(groups):
                    mine = query_sketches[member, group, i]
                    for at in range(length):
                        gaps[1, at] += abs(mine - row_sketches[member, group, first + at])
                for at in range(length):
                    gaps[0, at], gaps[1, at] = gaps[1, at] if gaps[1, at] > gaps[0, at] else gaps[0, at], 0

            lead = 0  # the member that last ruled out a graph is likely to do so again
            for j in range(tile, min(tile + _TILE, len(rows))):
                bounds[i, j] = gaps[0, j - tile] - query_slack[i] - row_slack[j]
                if bounds[i, j] > horizons[i]:
                    continue
                allowance = query_allowances[i] + row_allowances[j]
                bound, lead = pair_bound(
                    queries, i, rows, j, members, width, factor, allowance, horizons[i], lead
                )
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
