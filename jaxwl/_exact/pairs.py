"""Plans the work: merges equivalent graphs, checks memory, and cuts the rest into jobs for the cores."""

from collections.abc import Callable, Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np

from jaxwl._exact.rounds import Rounds
from jaxwl._exact.settings import Settings
from jaxwl._exact.workers import Workers
from jaxwl._graphs import GraphSet, concatenate, offsets_of
from jaxwl._refinement import graph_classes, refine

_BLOCK_CLASSES = 2048  # larger blocks share more classes, and smaller ones stay in the cache
_SURVEY_ROUNDS = 64

Advance = Callable[[float], None]


class Survey(NamedTuple):
    """The graphs of a set, up to distance 0."""

    kinds: np.ndarray  # (graphs,) graphs of one kind are at distance 0
    firsts: np.ndarray  # (kinds,) the first graph of each
    class_counts: np.ndarray  # (kinds,) the colour classes in one such graph


def survey(graphs: GraphSet, rounds: int | None) -> Survey:
    """Refine for `rounds` rounds, or until nothing splits."""
    count, finished = 0, False
    for done, classes in enumerate(islice(refine(graphs, "mass"), _SURVEY_ROUNDS)):
        finished, count = done == rounds or classes.size == count, classes.size
        if finished:
            break
    merged = graph_classes(graphs, classes.colors)
    counts = np.diff(merged.offsets)
    if finished:
        return Survey(merged.colors, merged.first_rows, counts)
    return Survey(np.arange(len(graphs)), np.arange(len(graphs)), counts[merged.colors])


def all_pairs(graphs: GraphSet, others: GraphSet | None, settings: Settings, advance: Advance) -> np.ndarray:
    """The matrix of distances. `advance` is told each fraction of the work as it ends."""
    square, others = others is None, graphs if others is None else others
    if not len(graphs) or not len(others):
        return np.zeros((len(graphs), len(others)))
    mine = survey(graphs, settings.rounds)
    theirs = mine if square else survey(others, settings.rounds)
    if square and len(mine.firsts) == 1:
        return np.zeros((len(graphs),) * 2)
    ranked = np.argsort(mine.class_counts, kind="stable")
    row, column = ranked[-1], ranked[-2] if square else theirs.class_counts.argmax()
    rows, columns = int(mine.class_counts[row]), int(theirs.class_counts[column])
    names = graphs.graph_ids()[mine.firsts[row]], others.graph_ids()[theirs.firsts[column]]
    settings.check_memory(rows, columns, "graphs {} and {}".format(*names))

    entries = min(settings.max_entries, 1e18)
    side = _BLOCK_CLASSES if settings.rounds is not None else _BLOCK_CLASSES // 4
    budget = min(side, entries**0.5, entries / max(rows, columns))
    row_blocks = _blocks(graphs, mine, budget)
    column_blocks = row_blocks if square else _blocks(others, theirs, budget)
    out = np.zeros((len(graphs), len(others)))

    def solve(i: int, j: int, workers: Workers, advance: Advance | None) -> None:
        firsts, seconds = mine.firsts[row_blocks[i]], theirs.firsts[column_blocks[j]]
        sides = [graphs.take(firsts)] if square and i == j else [graphs.take(firsts), others.take(seconds)]
        blocks, left = offsets_of([len(side) for side in sides]), np.zeros(1, np.int64)
        rounds = Rounds(concatenate(sides), blocks, left, left + len(sides) - 1, settings, workers, advance)
        tile = out[np.ix_(firsts, seconds)] = rounds.distances().reshape(len(firsts), len(seconds))
        if square:
            out[np.ix_(seconds, firsts)] = tile.T

    row_sizes = [int(mine.class_counts[block].sum()) for block in row_blocks]
    column_sizes = [int(theirs.class_counts[block].sum()) for block in column_blocks]
    jobs = [
        Job(lambda *how, i=i, j=j: solve(i, j, *how), height * width)  # type: ignore[misc]
        for i, height in enumerate(row_sizes)
        for j, width in enumerate(column_sizes)
        if not square or i < j or (i == j and len(row_blocks[i]) > 1)
    ]
    _run(jobs, settings, advance)

    sources = theirs.firsts[theirs.kinds]
    if len(theirs.firsts) < len(others):
        for row in mine.firsts:
            out[row] = out[row, sources]
    for row, source in enumerate(mine.firsts[mine.kinds].tolist()):
        if row != source:
            out[row] = out[source]
    return out


def _blocks(graphs: GraphSet, found: Survey, budget: float) -> list[np.ndarray]:
    """The kinds in runs of at most `budget` classes. Graphs of one size share the most classes."""
    order = np.argsort(graphs.sizes[found.firsts], kind="stable")
    return [order[run] for run in _runs(found.class_counts[order], budget)]


def _runs(costs: np.ndarray, budget: float) -> list[slice]:
    """Consecutive items that fit the budget together. An item that exceeds it stands alone."""
    totals, runs, start = offsets_of(costs), [], 0
    while start < len(costs):
        stop = max(start + 1, int(np.searchsorted(totals, totals[start] + int(budget), side="right")) - 1)
        runs.append(slice(start, stop))
        start = stop
    return runs


class Job(NamedTuple):
    solve: Callable[[Workers, Advance | None], None]
    entries: int  # pairs of classes, at most


def _run(jobs: Sequence[Job], settings: Settings, advance: Advance) -> None:
    """Many small jobs get a thread each. Few or large ones take turns, and share out their rows."""
    total = sum(job.entries for job in jobs)
    with Workers() as workers:
        most = min(settings.max_entries / workers.count, total / (4 * workers.count))
        small = [job for job in jobs if job.entries <= most]
        for job, _ in zip(small, workers.map(lambda job: job.solve(workers, None), small), strict=True):
            advance(job.entries / total)
        for job in jobs:
            if job.entries > most:
                job.solve(workers, lambda done, share=job.entries / total: advance(done * share))  # type: ignore[misc]
