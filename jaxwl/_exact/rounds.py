"""The recursion D_0, D_1, ..., δ for pairs of blocks of graphs."""

import math
from collections.abc import Callable
from concurrent.futures import CancelledError
from dataclasses import dataclass

import numpy as np

from jaxwl._exact import tables
from jaxwl._exact.levels import Level, Measures, graph_measures, levels
from jaxwl._exact.settings import Settings
from jaxwl._exact.simplex import NODE_ARRAYS
from jaxwl._exact.workers import Workers
from jaxwl._graphs import GraphSet, offsets_of
from jaxwl._refinement import graph_classes, refine

_QUICK_WORK = 20_000  # pairs of points that take less time than handing them to a thread
_NEGLIGIBLE = 1e-14  # all that the rounds which are skipped could add
_DIGITS = 13


@dataclass
class Rounds:
    """Compares every graph of block `left[k]` with every graph of block `right[k]`, for each k.

    With `advance`, which is told each fraction of the work as it ends, the rows of a round are shared among
    the workers. Without it the calling thread does everything.
    """

    graphs: GraphSet
    blocks: np.ndarray
    left: np.ndarray
    right: np.ndarray
    settings: Settings
    workers: Workers
    advance: Callable[[float], None] | None = None

    def distances(self) -> np.ndarray:
        """The matrices of the pairs of blocks, flattened and joined.

        Afterwards `level` holds the last classes, and `ground` the distances between them.
        """
        settings = self.settings
        sizes = self.blocks[1:] - self.blocks[:-1]
        result = np.zeros((sizes[self.left] * sizes[self.right]).sum())
        depths = self._stable_depths() if settings.depth == "stable" else None
        last = (
            int(depths.max())
            if depths is not None
            else math.inf
            if settings.rounds is None
            else settings.rounds
        )
        self._share_left = 1.0

        stream = levels(self.graphs, self.blocks)
        self.level = level = next(stream)
        tasks, size = self._tasks(level.starts, level.starts)
        table = np.zeros(size)
        if any(self.graphs.signals):
            tables.fill_signals(level.labels, level.attributes, tasks, table)
        self.ground = np.zeros(size) if last == math.inf else table

        done = 0
        while done < last:
            done += 1
            below, level = level, next(stream)
            tasks, size = self._tasks(level.starts, below.starts)
            previous, table = table, self._spread(level, tasks, size, table)
            share = 1 / (min(last - done, 3) + 2)
            self._raise(level.measures, done == 2, tasks, previous, table, share)
            self.level = level
            if last == math.inf:
                self.ground = self._spread(level, tasks, size, self.ground)
                np.maximum(self.ground, table / done, out=self.ground)
                # A round moves no entry further than the largest move of the round before, nor past 1.
                step = self._largest_move(level, tasks, previous, table)
                if min(step, 1 / (done + 1)) <= self._least_open(table) + settings.tolerance:
                    break
                continue
            self.ground = table
            if depths is not None or last - done > 8:
                step = self._largest_move(level, tasks, previous, table)
                # Stopping short depends on the other pairs, so an integer depth waits for a fixed point.
                if step * (last - done) <= (0 if depths is None else _NEGLIGIBLE):
                    break
            if depths is not None and done < last and (depths == done).any():
                result += self._between_graphs(False, depths == done, 0)
        previous = table = self.ground  # frees the other tables
        on_line = done == 1
        result += self._between_graphs(on_line, None if depths is None else depths >= done, 1)
        return _rounded(result)

    def _least_open(self, table: np.ndarray) -> float:
        """The least supremum so far. Later rounds offer D_h / h at most, or else the step."""
        return float(self.ground.min())

    def _tasks(self, starts: np.ndarray, ground_starts: np.ndarray) -> tuple[np.ndarray, int]:
        """One task for each pair of blocks, and the size of their tables."""
        if self.workers.stop[0]:
            raise CancelledError
        left, right = self.left, self.right
        counts, ground_counts = starts[1:] - starts[:-1], ground_starts[1:] - ground_starts[:-1]
        rows, columns = counts[left], counts[right]
        places = offsets_of(rows * columns)
        if places[-1] > self.settings.max_entries:
            largest = (rows * columns).argmax()
            if self.blocks[-1] == len(self.blocks) - 1:
                self.settings.check_memory(int(rows[largest]), int(columns[largest]))
        tasks = np.empty((len(left), 8), np.int64)
        tasks[:, tables.FIRST_ROW], tasks[:, tables.END_ROW] = starts[left], starts[left + 1]
        tasks[:, tables.FIRST_COLUMN], tasks[:, tables.END_COLUMN] = starts[right], starts[right + 1]
        tasks[:, tables.TABLE] = places[:-1] - starts[left] * columns - starts[right]
        tasks[:, tables.GROUND] = offsets_of(ground_counts[left] * ground_counts[right])[:-1]
        tasks[:, tables.GROUND_WIDTH], tasks[:, tables.MIRRORED] = ground_counts[right], left == right
        return tasks, int(places[-1])

    @staticmethod
    def _spread(level: Level, tasks: np.ndarray, size: int, coarse: np.ndarray) -> np.ndarray:
        fine = np.empty(size)
        tables.fill_from_parents(level.parents, tasks, coarse, fine)
        return fine

    def _largest_move(
        self, level: Level, tasks: np.ndarray, previous: np.ndarray, table: np.ndarray
    ) -> float:
        moves = self._spread(level, tasks, len(table), previous)
        return float(np.subtract(table, moves, out=moves).max())

    def _between_graphs(self, on_line: bool, wanted: np.ndarray | None, share: float) -> np.ndarray:
        """δ under the present ground distance, and 0 where it is not wanted."""
        tasks, size = self._tasks(self.blocks, self.level.starts)
        out = np.zeros(size) if wanted is None else np.where(wanted, 0.0, 1.0)
        self._raise(
            graph_measures(self.graphs, self.blocks, self.level), on_line, tasks, self.ground, out, share
        )
        return out if wanted is None else out * wanted

    def _raise(
        self,
        measures: Measures,
        on_line: bool,
        tasks: np.ndarray,
        ground: np.ndarray,
        out: np.ndarray,
        share: float,
    ) -> None:
        """`on_line`: the ground is D_1, which without signals is the difference of total masses."""
        loop, offsets = tables.RAISE_ENTRIES[self.settings.metric], measures.offsets
        on_line = on_line and not any(self.graphs.signals)
        widest = np.maximum.reduceat(offsets[1:] - offsets[:-1], np.unique(tasks[:, [0, 2]]))
        firsts = np.unique(tasks[:, [0, 2]])
        rows = widest[np.searchsorted(firsts, tasks[:, 0])] + 1
        columns = widest[np.searchsorted(firsts, tasks[:, 2])] + 1
        room = int((rows * columns + (NODE_ARRAYS + 1) * (rows + columns)).max())
        real_room = room if self.settings.metric == "prokhorov" else 0

        def run(part: np.ndarray) -> None:
            work, reals = np.empty(room, np.int64), np.empty(real_room)
            loop(measures, on_line, part, ground, out, work, reals, self.workers.stop)

        if self.advance is None:
            return run(tasks)
        share *= self._share_left
        self._share_left -= share
        points = (offsets[tasks[:, 1]] - offsets[tasks[:, 0]]) * (offsets[tasks[:, 3]] - offsets[tasks[:, 2]])
        work = int(points.sum()) + len(out)
        if work < _QUICK_WORK:
            run(tasks)
            return self.advance(share)
        parts = _split(tasks, min(work // _QUICK_WORK, max(8 * self.workers.count, min(work >> 22, 1000))))
        for _ in self.workers.map(run, parts):
            self.advance(share / len(parts))

    def _stable_depths(self) -> np.ndarray:
        """For each pair, three rounds past the last one that splits a class of the two graphs together."""
        from scipy import sparse

        (left,), (right,) = self.left, self.right
        rows, columns = (slice(*self.blocks[block : block + 2]) for block in (left, right))
        depths, before = np.array(2), np.array(0)
        for classes in refine(self.graphs, "mass"):
            if self.workers.stop[0]:
                raise CancelledError
            held = graph_classes(self.graphs, classes.colors)
            holds = sparse.csr_array((np.ones(len(held.keys), np.int64), held.keys, held.offsets))[
                held.colors
            ]
            counts = np.diff(holds.indptr)
            together = counts[rows, None] + counts[columns] - (holds[rows] @ holds[columns].T).toarray()
            if not (together > before).any():
                break
            depths, before = depths + (together > before), together
        return depths.ravel()


def _split(tasks: np.ndarray, count: int) -> list[np.ndarray]:
    """About `count` parts: runs of rows if there is one task, and runs of tasks otherwise."""
    if len(tasks) > 1:
        return np.array_split(tasks, min(count, len(tasks)))
    first, end = tasks[0, [tables.FIRST_ROW, tables.END_ROW]]
    edges = np.linspace(first, end, min(count, end - first) + 1).astype(np.int64)
    parts = np.repeat(tasks, len(edges) - 1, axis=0)
    parts[:, tables.FIRST_ROW], parts[:, tables.END_ROW] = edges[:-1], edges[1:]
    return list(parts[:, None])


def _rounded(values: np.ndarray) -> np.ndarray:
    """Drop the digits that hold only rounding noise, so that equal distances tie."""
    powers = np.array([float(10**k) for k in range(23)])
    scales = powers[np.minimum(_DIGITS + np.searchsorted(-1 / powers[1:], -values), 22)]
    return np.where(values < 1e-16, values, np.rint(values * scales) / scales)
