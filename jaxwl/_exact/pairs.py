"""Plans the work: merges equivalent graphs, checks memory, and cuts the rest into jobs for the cores."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from jaxwl._core.threads import core_count, map_in_threads, stop_flag
from jaxwl._exact.rounds import Advance, Rounds, Solution
from jaxwl._exact.settings import Settings
from jaxwl._exact.survey import Survey, survey
from jaxwl._graphs import GraphSet, concatenate, offsets_of

_BLOCK_CLASSES = 2048  # larger blocks share more classes, and smaller ones stay in the cache
_JOBS_PER_CORE = 4  # fewer would leave cores idle at the end


class _Job(NamedTuple):
    solve: Callable[[np.ndarray, Advance | None], None]
    entries: int  # pairs of classes, at most


def all_pairs(graphs: GraphSet, others: GraphSet | None, settings: Settings, advance: Advance) -> np.ndarray:
    """The matrix of distances. It is worked out in tiles, whose graphs share their colour classes."""
    square, others = others is None, graphs if others is None else others
    out = np.zeros((len(graphs), len(others)))
    if not out.size:
        return out
    mine = survey(graphs, settings)
    theirs = mine if square else survey(others, settings)
    if square and len(mine.firsts) == 1:
        advance(1)
        return out
    ranked = np.argsort(mine.class_counts, kind="stable")
    row, column = ranked[-1], ranked[-2] if square else theirs.class_counts.argmax()
    place = f"graphs {graphs.graph_ids()[mine.firsts[row]]} and {others.graph_ids()[theirs.firsts[column]]}"
    settings.check_memory(int(mine.class_counts[row]), int(theirs.class_counts[column]), place)

    # Without a fixed depth, all pairs of a tile wait for the deepest.
    side = _BLOCK_CLASSES // 4 if settings.rounds is None else _BLOCK_CLASSES
    largest = max(mine.class_limits.max(), theirs.class_limits.max())
    budget = min(side, settings.max_entries / max(side, largest))
    row_blocks = _blocks(graphs, mine, budget)
    column_blocks = row_blocks if square else _blocks(others, theirs, budget)

    def solve(rows: np.ndarray, columns: np.ndarray, stop: np.ndarray, advance: Advance | None) -> None:
        sides = [graphs.take(rows)] if rows is columns else [graphs.take(rows), others.take(columns)]
        blocks = offsets_of([len(side) for side in sides])
        rounds = Rounds(concatenate(sides), blocks, settings, stop, advance)
        tile = out[np.ix_(rows, columns)] = rounds.solve().distances.reshape(len(rows), len(columns))
        if square:
            out[np.ix_(columns, rows)] = tile.T

    jobs = [
        _Job(partial(solve, rows, columns), height * width)
        for i, (rows, height) in enumerate(row_blocks)
        for columns, width in column_blocks[i if square else 0 :]
        if rows is not columns or len(rows) > 1
    ]
    _run(jobs, settings, advance)

    if len(theirs.firsts) < len(others):
        sources = theirs.firsts[theirs.kinds]
        for row in mine.firsts:
            out[row] = out[row, sources]
    for row, source in enumerate(mine.firsts[mine.kinds].tolist()):
        if row != source:
            out[row] = out[source]
    return out


def one_pair(
    g: GraphSet,
    h: GraphSet,
    settings: Settings,
    advance: Advance,
    place: str = "the two graphs",
    stop: np.ndarray | None = None,
) -> Solution:
    """Solve one pair on all cores, unless its classes are too many. `place` names it in that error."""
    if g.node_count * h.node_count > settings.max_entries:
        rows, columns = (int(survey(graph, settings).class_counts[0]) for graph in (g, h))
        settings.check_memory(rows, columns, place)
    blocks, stop = np.arange(3), stop_flag() if stop is None else stop
    return Rounds(concatenate([g, h]), blocks, settings, stop, advance).solve()


def _blocks(graphs: GraphSet, found: Survey, budget: float) -> list[tuple[np.ndarray, int]]:
    """One graph of each kind, in blocks with their class counts. Graphs of one size share the most classes."""
    order = np.argsort(graphs.sizes[found.firsts], kind="stable")
    firsts, counts = found.firsts[order], found.class_limits[order]
    return [(firsts[run], int(counts[run].sum())) for run in runs_within(counts, budget)]


def runs_within(costs: np.ndarray, budget: float) -> list[slice]:
    """Consecutive items that fit the budget together. An item that exceeds it stands alone."""
    totals, runs, start = offsets_of(costs), [], 0
    while start < len(costs):
        stop = max(start + 1, int(np.searchsorted(totals, totals[start] + int(budget), side="right")) - 1)
        runs.append(slice(start, stop))
        start = stop
    return runs


def _run(jobs: Sequence[_Job], settings: Settings, advance: Advance) -> None:
    """Small jobs get a thread each. The rest take turns, and share their rows."""
    total = sum(job.entries for job in jobs)
    most, stop = min(settings.max_entries, total / _JOBS_PER_CORE) / core_count(), stop_flag()
    small = [job for job in jobs if job.entries <= most]

    def solved(job: _Job) -> int:
        job.solve(stop, None)
        return job.entries

    for entries in map_in_threads(solved, small, ahead=len(small), stop=stop):
        advance(entries / total)
    for job in jobs:
        if job.entries > most:
            job.solve(stop, partial(lambda share, part: advance(share * part), job.entries / total))
