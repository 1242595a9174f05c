"""Compiled loops that fill tables of distances between the classes of two blocks.

A table is a flat array, and a task is a run of its rows.
"""

from typing import Any

import numpy as np

from jaxwl._core.compiled import compiled
from jaxwl._exact.levels import Measures
from jaxwl._exact.measure import ceiling, heavy_first, measure_at, pointers_of
from jaxwl._exact.native import UNIT, is_set, pointer, shifted
from jaxwl._exact.prokhorov import prokhorov
from jaxwl._exact.settings import METRICS
from jaxwl._exact.wasserstein import wasserstein

# The entries of a task. Rows and columns are ranges of classes, and TABLE is where class pair (0, 0) would lie.
FIRST_ROW, END_ROW, FIRST_COLUMN, END_COLUMN, TABLE, GROUND_WIDTH, MIRRORED = range(7)


@compiled(inline="always")
def signal_distance(labels_differ: bool, attributes: np.ndarray, u: int, others: np.ndarray, v: int) -> float:
    if labels_differ:
        return 1.0
    square = 0.0
    for k in range(attributes.shape[1]):
        difference = attributes[u, k] - others[v, k]
        square += difference * difference
    return np.sqrt(min(square, 1.0))


@compiled
def fill_signals(labels: np.ndarray, attributes: np.ndarray, task: np.ndarray, out: np.ndarray) -> None:
    """D_0."""
    first, end = task[FIRST_COLUMN], task[END_COLUMN]
    for u in range(task[FIRST_ROW], task[END_ROW]):
        for v in range(first, end):
            apart = labels[u] != labels[v]
            out[task[TABLE] + u * (end - first) + v] = signal_distance(apart, attributes, u, attributes, v)


@compiled
def fill_from_parents(parents: np.ndarray, task: np.ndarray, ground: np.ndarray, out: np.ndarray) -> None:
    """Spread the tables of the round before over this round's finer classes."""
    parent = pointer(parents)
    first, end = task[FIRST_COLUMN], task[END_COLUMN]
    for u in range(task[FIRST_ROW], task[END_ROW]):
        source = shifted(pointer(ground), parent[u] * task[GROUND_WIDTH])
        row = shifted(pointer(out), task[TABLE] + u * (end - first))
        for v in range(first, end):
            row[v] = source[parent[v]]


def _raising_loop(metric: str) -> Any:
    is_prokhorov = metric == "prokhorov"

    def raise_entries(
        measures: Measures,
        on_line: bool,
        task: np.ndarray,
        grounds: np.ndarray,
        out: np.ndarray,
        work: np.ndarray,
        reals: np.ndarray,
        stop: np.ndarray,
    ) -> None:
        """Raise each entry to the distance between its two measures. Mirrored tables are symmetric."""
        points, totals = pointers_of(measures), pointer(measures.totals)
        first, end, mirrored = task[FIRST_COLUMN], task[END_COLUMN], task[MIRRORED]
        table, ground = shifted(pointer(out), task[TABLE]), pointer(grounds)
        width = task[GROUND_WIDTH]
        for u in range(task[FIRST_ROW], task[END_ROW]):
            row = shifted(table, u * (end - first))
            for v in range(u + 1 if mirrored else first, end):
                if row[v] >= ceiling(totals[u], totals[v]):
                    continue
                if is_set(pointer(stop)):
                    return
                a, b = heavy_first(measure_at(points, u, width), measure_at(points, v, 1))
                if is_prokhorov:
                    value = prokhorov(
                        a.masses, a.keys, a.size, a.stride, b.masses, b.keys, b.size, b.stride,
                        a.total, max(row[v], (a.total - b.total) / UNIT), ground,
                        pointer(work), pointer(reals), pointer(stop),
                    )  # fmt: skip
                else:
                    value = wasserstein(a, b, on_line, ground, pointer(work), pointer(stop))
                row[v] = max(row[v], min(value, 1.0))
                if mirrored:
                    table[v * (end - first) + u] = row[v]

    raise_entries.__qualname__ = f"raise_{metric}"  # a cache file of its own
    return compiled(raise_entries)


# A loop for each metric, so that a user of one never compiles the other.
RAISE_ENTRIES = {metric: _raising_loop(metric) for metric in METRICS}
