"""The recursion D_0, D_1, ..., δ for two blocks of graphs."""

import math
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

import numpy as np

from jaxwl._core.threads import core_count, map_in_threads
from jaxwl._exact import tables
from jaxwl._exact.levels import Level, Measures, graph_measures, levels
from jaxwl._exact.settings import Settings
from jaxwl._exact.tables import END_COLUMN, END_ROW, FIRST_COLUMN, FIRST_ROW
from jaxwl._exact.wasserstein import work_length
from jaxwl._graphs import GraphSet
from jaxwl._graphs.refinement import graph_classes, refine

Advance: TypeAlias = Callable[[float], None]  # is told each fraction of the work as it ends

_QUICK_WORK = 20_000  # pairs of points that take less time than handing them to a thread
_NEGLIGIBLE = 1e-14  # all that the rounds which are skipped could add
_DIGITS = 13
_POWERS = np.array([float(10**k) for k in range(23)])  # all that are exact


class Solution(NamedTuple):
    distances: np.ndarray  # the matrix, flattened
    level: Level  # the last classes
    ground: np.ndarray  # the distances between them, laid out likewise


@dataclass
class Rounds:
    """Compares every graph of the first block with every graph of the last, which may be the same one.

    With `advance`, threads share the rows of each round. Without it the calling thread does everything.
    """

    graphs: GraphSet
    blocks: np.ndarray
    settings: Settings
    stop: np.ndarray  # a `stop_flag`
    advance: Advance | None = None
    _share_left: float = 1.0

    def solve(self) -> Solution:
        settings = self.settings
        last = math.inf if settings.rounds is None else settings.rounds
        stable_depths = self._stable_depths() if settings.depth == "stable" else None
        stream = levels(self.graphs, self.blocks, settings.weighting)
        level = next(stream)
        task, size = self._task(level.starts, level.starts)
        table = np.zeros(size)
        if any(self.graphs.signals):
            tables.fill_signals(level.labels, level.attributes, task, table)
        supremum = np.zeros(size) if settings.depth == math.inf else None

        done, wanted, earlier = 0, None, 0.0
        while done < last:
            done += 1
            below, level = level, next(stream)
            task, size = self._task(level.starts, below.starts)
            previous, table = table, _spread(level, task, size, table)
            self._raise(
                level.measures, level.starts, done == 2, task, previous, table, 1 / (min(last - done, 3) + 2)
            )
            if settings.rounds is not None and last - done <= 8:
                continue
            # No later round moves an entry further than this one's largest move, nor past 1.
            previous = _spread(level, task, size, previous)
            zeros_settled = np.count_nonzero(previous) == np.count_nonzero(table)  # then they stay for good
            step = np.subtract(table, previous, out=previous).max()
            if supremum is not None:
                supremum = _spread(level, task, size, supremum)
                np.maximum(supremum, np.divide(table, done, out=previous), out=supremum)
                least = supremum.min(where=supremum > 0 if zeros_settled else True, initial=1)
                if min(step, 1 / (done + 1)) <= least + settings.tolerance:
                    table = supremum
                    break
            elif stable_depths is not None:
                depths = next(stable_depths)
                wanted = depths >= done
                if done == depths.max() or step * (self.graphs.node_count + 3) <= _NEGLIGIBLE:
                    break
                if (depths == done).any():
                    earlier = earlier + self._between_graphs(level, False, table, depths == done, 0)
            elif step == 0:
                break
        previous = table  # frees a table
        distances = earlier + self._between_graphs(level, done == 1, table, wanted, 1)
        return Solution(rounded(distances), level, table)

    def _task(self, starts: np.ndarray, ground_starts: np.ndarray) -> tuple[np.ndarray, int]:
        """The task of a whole table, and its size."""
        if self.stop[0]:
            raise CancelledError
        (first_row, end_row), (first, end) = starts[:2].tolist(), starts[-2:].tolist()
        self.settings.check_memory(end_row - first_row, end - first)  # deep classes can outgrow the survey
        ground_width, mirrored = ground_starts[-1] - ground_starts[-2], len(starts) == 2
        task = np.array([first_row, end_row, first, end, -first, ground_width, mirrored], np.int64)
        return task, (end_row - first_row) * (end - first)

    def _between_graphs(
        self, level: Level, after_one: bool, ground: np.ndarray, wanted: np.ndarray | None, share: float
    ) -> np.ndarray:
        """δ under `ground`, and 0 where it is not wanted."""
        task, size = self._task(self.blocks, level.starts)
        out = np.zeros(size) if wanted is None else np.where(wanted, 0.0, 1.0)  # an entry at 1 is skipped
        measures = graph_measures(self.graphs, self.blocks, level)
        self._raise(measures, self.blocks, after_one, task, ground, out, share)
        return out if wanted is None else out * wanted

    def _raise(
        self,
        measures: Measures,
        starts: np.ndarray,
        after_one: bool,
        task: np.ndarray,
        ground: np.ndarray,
        out: np.ndarray,
        share: float,
    ) -> None:
        """`after_one`: the ground is D_1, which without signals is a distance on the line of total masses."""
        loop, offsets = tables.RAISE_ENTRIES[self.settings.metric], measures.offsets
        on_line = after_one and not any(self.graphs.signals)
        widest = np.maximum.reduceat(offsets[1:] - offsets[:-1], starts[:-1])
        length = work_length(int(widest[0]), int(widest[-1]))
        is_prokhorov = self.settings.metric == "prokhorov"

        def run(part: np.ndarray) -> None:
            work, reals = np.empty(length, np.int64), np.empty(length * is_prokhorov)
            loop(measures, on_line, part, ground, out, work, reals, self.stop)

        if self.advance is None:
            return run(task)
        share *= self._share_left
        self._share_left -= share
        ends = offsets[task[: END_COLUMN + 1]].tolist()
        effort = (ends[END_ROW] - ends[FIRST_ROW]) * (ends[END_COLUMN] - ends[FIRST_COLUMN])
        if effort < _QUICK_WORK:
            run(task)
            return self.advance(share)
        # Several parts for each worker even out the load, and a long round needs more to show progress.
        parts = _split(task, min(effort // _QUICK_WORK, max(8 * core_count(), min(effort >> 22, 1000))))
        # Tables aside, memory must hold a copy of the largest problem for each worker at work.
        together = max(1, int((self.settings.memory_limit - 16 * len(out)) / (8 + 8 * is_prokhorov) / length))
        for _ in map_in_threads(run, parts, min(together, core_count()), ahead=len(parts), stop=self.stop):
            self.advance(share / len(parts))

    def _stable_depths(self) -> Iterator[np.ndarray]:
        """Round by round from 1: for each pair, three past the last split so far of the two graphs' classes."""
        sizes = self.blocks[1:] - self.blocks[:-1]
        rows, columns = slice(*self.blocks[:2]), slice(*self.blocks[-2:])
        depths, before = np.full(sizes[0] * sizes[-1], 3), None
        for classes in refine(self.graphs, self.settings.weighting):
            held = graph_classes(self.graphs, classes.colors)
            holds = np.zeros((held.size, classes.size), np.float32)
            holds[np.repeat(np.arange(held.size), np.diff(held.offsets)), held.keys] = 1
            holds, counts = holds[held.colors], np.diff(held.offsets)[held.colors]
            together = (counts[rows, None] + counts[columns] - holds[rows] @ holds[columns].T).ravel()
            if before is not None:
                yield (depths := depths + (together > before))
            before = together


def _spread(level: Level, task: np.ndarray, size: int, coarse: np.ndarray) -> np.ndarray:
    fine = np.empty(size)
    tables.fill_from_parents(level.parents, task, coarse, fine)
    return fine


def _split(task: np.ndarray, count: int) -> list[np.ndarray]:
    """Up to `count` runs of a task's rows."""
    first, end = task[[FIRST_ROW, END_ROW]]
    edges = np.linspace(first, end, min(count, end - first) + 1).astype(np.int64)
    parts = np.tile(task, (len(edges) - 1, 1))
    parts[:, FIRST_ROW], parts[:, END_ROW] = edges[:-1], edges[1:]
    return list(parts)


def rounded(values: np.ndarray) -> np.ndarray:
    """Drop the digits that hold only rounding noise, so that equal distances tie."""
    scales = _POWERS[np.minimum(_DIGITS + np.searchsorted(-1 / _POWERS[1:], -values), len(_POWERS) - 1)]
    return np.where(values < 1e-16, values, np.rint(values * scales) / scales)
