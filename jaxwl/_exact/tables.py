"""Compiled loops that fill tables of distances between the classes of two blocks.

A round's tables lie one after another in a flat array. A task is a run of rows of one table.
"""

from typing import Any

import numpy as np

from jaxwl._core.compiled import compiled
from jaxwl._exact.levels import Measures
from jaxwl._exact.native import UNIT, Pointer, is_set, pointer, shifted
from jaxwl._exact.prokhorov import prokhorov
from jaxwl._exact.settings import METRICS
from jaxwl._exact.wasserstein import line_cost, shipping_cost

# The columns of a task. Rows and columns are ranges of classes, and TABLE is where class pair (0, 0) would lie.
FIRST_ROW, END_ROW, FIRST_COLUMN, END_COLUMN, TABLE, GROUND, GROUND_WIDTH, MIRRORED = range(8)


@compiled
def fill_signals(labels: np.ndarray, attributes: np.ndarray, tasks: np.ndarray, out: np.ndarray) -> None:
    """D_0."""
    for task in range(len(tasks)):
        first, end = tasks[task, FIRST_COLUMN], tasks[task, END_COLUMN]
        for u in range(tasks[task, FIRST_ROW], tasks[task, END_ROW]):
            for v in range(first, end):
                square = 1.0
                if labels[u] == labels[v]:
                    square = 0.0
                    for k in range(attributes.shape[1]):
                        difference = attributes[u, k] - attributes[v, k]
                        square += difference * difference
                out[tasks[task, TABLE] + u * (end - first) + v] = np.sqrt(min(square, 1.0))


@compiled
def fill_from_parents(parents: np.ndarray, tasks: np.ndarray, ground: np.ndarray, out: np.ndarray) -> None:
    """Spread the tables of the round before over this round's finer classes."""
    parent = pointer(parents)
    for task in range(len(tasks)):
        first, end = tasks[task, FIRST_COLUMN], tasks[task, END_COLUMN]
        for u in range(tasks[task, FIRST_ROW], tasks[task, END_ROW]):
            source = shifted(pointer(ground), tasks[task, GROUND] + parent[u] * tasks[task, GROUND_WIDTH])
            row = shifted(pointer(out), tasks[task, TABLE] + u * (end - first))
            for v in range(first, end):
                row[v] = source[parent[v]]


def _raising_loop(metric: str) -> Any:
    is_prokhorov = metric == "prokhorov"

    def raise_entries(
        measures: Measures,
        on_line: bool,
        tasks: np.ndarray,
        grounds: np.ndarray,
        out: np.ndarray,
        work: np.ndarray,
        reals: np.ndarray,
        stop: np.ndarray,
    ) -> None:
        """Raise each entry to the distance between its two measures. Mirrored tables are symmetric."""
        offsets, totals = pointer(measures.offsets), pointer(measures.totals)
        keys, masses, digests = pointer(measures.keys), pointer(measures.masses), pointer(measures.digests)
        for task in range(len(tasks)):
            first, end, mirrored = tasks[task, FIRST_COLUMN], tasks[task, END_COLUMN], tasks[task, MIRRORED]
            table, ground = (
                shifted(pointer(out), tasks[task, TABLE]),
                shifted(pointer(grounds), tasks[task, GROUND]),
            )
            width = tasks[task, GROUND_WIDTH]
            for u in range(tasks[task, FIRST_ROW], tasks[task, END_ROW]):
                row = shifted(table, u * (end - first))
                for v in range(u + 1 if mirrored else first, end):
                    if row[v] >= min(max(totals[u], totals[v]) / UNIT, 1.0):  # no distance exceeds this
                        continue
                    if is_set(pointer(stop)):
                        return
                    a, a_stride, b, b_stride = u, width, v, 1
                    if totals[u] < totals[v] or (totals[u] == totals[v] and digests[u] < digests[v]):
                        a, a_stride, b, b_stride = v, 1, u, width
                    i, j, slack = offsets[a], offsets[b], totals[a] - totals[b]
                    if is_prokhorov:
                        value = prokhorov(
                            shifted(masses, i), shifted(keys, i), offsets[a + 1] - i, a_stride,
                            shifted(masses, j), shifted(keys, j), offsets[b + 1] - j, b_stride,
                            totals[a], max(row[v], slack / UNIT), ground,
                            pointer(work), pointer(reals), pointer(stop),
                        )  # fmt: skip
                    elif totals[b] == 0:
                        value = slack / UNIT
                    elif on_line:
                        places = pointer(measures.places)
                        value = (slack + line_cost(
                            shifted(masses, i), shifted(places, i), offsets[a + 1] - i,
                            shifted(masses, j), shifted(places, j), offsets[b + 1] - j, slack, pointer(work),
                        )) / UNIT  # fmt: skip
                    else:
                        value = _by_label(
                            keys, masses, pointer(measures.labels),
                            i, offsets[a + 1], a_stride, j, offsets[b + 1], b_stride,
                            totals[a], ground, pointer(work), pointer(stop),
                        )  # fmt: skip
                    row[v] = max(row[v], min(value, 1.0))
                    if mirrored:
                        table[v * (end - first) + u] = row[v]

    raise_entries.__qualname__ = f"raise_{metric}"  # a cache file of its own
    return compiled(raise_entries)


@compiled(inline="always")
def _by_label(
    keys: Pointer,
    masses: Pointer,
    labels: Pointer,
    i: int,
    i_end: int,
    i_stride: int,
    j: int,
    j_end: int,
    j_stride: int,
    unshipped: int,
    ground: Pointer,
    work: Pointer,
    stop: Pointer,
) -> float:
    """W. Shipping between labels costs as much as not shipping, so each label is a problem of its own."""
    cost = 0.0
    while i < i_end and j < j_end:
        label = min(labels[i], labels[j])
        a, b, a_mass, b_mass = i, j, 0, 0
        while i < i_end and labels[i] == label:
            a_mass, i = a_mass + masses[i], i + 1
        while j < j_end and labels[j] == label:
            b_mass, j = b_mass + masses[j], j + 1
        if a_mass and b_mass:
            unshipped -= min(a_mass, b_mass)
            rows, row_stride, columns, column_stride = i - a, i_stride, j - b, j_stride
            if a_mass < b_mass:
                a, rows, row_stride, b, columns, column_stride = (
                    b,
                    columns,
                    column_stride,
                    a,
                    rows,
                    row_stride,
                )
            cost += shipping_cost(
                shifted(masses, a), shifted(keys, a), rows, row_stride,
                shifted(masses, b), shifted(keys, b), columns, column_stride,
                abs(a_mass - b_mass), ground, work, stop,
            )  # fmt: skip
    return (unshipped + cost) / UNIT


# A loop for each metric, so that a user of one never compiles the other.
RAISE_ENTRIES = {metric: _raising_loop(metric) for metric in METRICS}
