"""δW from one query to candidates in order of their lower bounds, until no bound is low enough to matter.

A class of a candidate gets a row of distances to the query's classes of the same round. Near graphs share
most of their classes, so the rows are kept from one candidate to the next.
"""

from concurrent.futures import CancelledError
from dataclasses import dataclass, field
from functools import cached_property
from threading import Lock

import numpy as np

from jaxwl._core.compiled import compiled
from jaxwl._core.threads import core_count
from jaxwl._exact.forest import Forest, grow_forest, is_weighted
from jaxwl._exact.measure import Measure, ceiling, heavy_first, measure_at, pointers_of
from jaxwl._exact.native import pointer, shifted
from jaxwl._exact.pairs import one_pair, runs_within
from jaxwl._exact.rounds import rounded
from jaxwl._exact.settings import Settings
from jaxwl._exact.tables import signal_distance
from jaxwl._exact.wasserstein import wasserstein, work_length
from jaxwl._graphs import GraphSet

# Effort counts pairs of nodes or arcs, over all rounds. This much takes a core some tens of milliseconds.
_RUN_EFFORT = 2**25
_TABLE_ENTRIES = 2**18  # kept rows that stay in the cache
# In nodes and arcs times rounds: a forest that grows in a blink, and one that takes about a gigabyte.
_SMALL_FOREST, _LARGEST_FOREST = 2**23, 2**26
_LARGE_PAIR = Lock()  # such a pair takes every core, and up to the whole memory limit


@dataclass(eq=False)
class Side:
    """The graphs at `positions` of a set, which is numbered from `start` where it has no ids."""

    graphs: GraphSet
    positions: np.ndarray
    settings: Settings
    start: int = 0
    shared: bool = False  # whether its graphs share their classes, as candidates do
    _forests: dict[bool, Forest] = field(default_factory=dict)
    _grown: int = 0
    _lock: Lock = field(default_factory=Lock)

    @cached_property
    def sizes(self) -> np.ndarray:
        return self.graphs.sizes[self.positions]

    @cached_property
    def efforts(self) -> np.ndarray:
        return self.sizes + self.graphs.arc_counts[self.positions]

    def name(self, number: int) -> object:
        position = self.positions[number]
        return self.start + position if self.graphs.ids is None else self.graphs.ids[position]

    def graph(self, number: int) -> GraphSet:
        return self.graphs.take(self.positions[number : number + 1])

    def forest_with(self, numbers: np.ndarray, weighted: bool) -> tuple[Forest, np.ndarray]:
        """A forest that holds these graphs, and their numbers in it.

        A large one for all graphs is grown only once those for a few at a time have cost as much.
        """
        with self._lock:
            if weighted not in self._forests:
                levels = (self.settings.rounds or 0) + 1
                self._grown += int(self.efforts[numbers].sum()) * levels
                if self.efforts.sum() * levels <= min(max(self._grown, _SMALL_FOREST), _LARGEST_FOREST):
                    whole = (
                        self.graphs
                        if len(self.positions) == len(self.graphs)
                        else self.graphs.take(self.positions)
                    )
                    self._forests[weighted] = grow_forest(
                        whole, self.settings, shared=self.shared, weighted=weighted
                    )
        if weighted in self._forests:
            return self._forests[weighted], numbers
        few = self.graphs.take(self.positions[numbers])
        return grow_forest(few, self.settings, shared=self.shared, weighted=weighted), np.arange(len(numbers))


def solve_in_order(
    queries: Side,
    query: int,
    library: Side,
    stop: np.ndarray,
    candidates: np.ndarray,
    bounds: np.ndarray,
    copies: np.ndarray,
    k: int,
    known: np.ndarray,
) -> np.ndarray:
    """The distances of the first candidates: of all before the first whose bound lies beyond k solved graphs.

    `bounds` ascend, a candidate stands for `copies` graphs, and the first distances are `known`.
    """
    settings, weighted = library.settings, is_weighted(queries.graphs) or is_weighted(library.graphs)
    levels, size = (settings.rounds or 0) + 1, int(queries.sizes[query])
    budget = min(_RUN_EFFORT, settings.max_entries / core_count()) // (levels * queries.efforts[query])
    distances, done = np.empty(len(candidates)), len(known)
    distances[:done] = known
    waiting = candidates[done:]
    for run in runs_within(library.efforts[waiting], budget):
        if stop[0]:
            raise CancelledError
        if done and copies[:done][distances[:done] < bounds[done]].sum() >= k:
            break
        numbers = waiting[run]
        if library.efforts[numbers[0]] > budget:
            place = f"graphs {queries.name(query)} and {library.name(numbers[0])}"
            with _LARGE_PAIR:
                pair = one_pair(
                    queries.graph(query), library.graph(numbers[0]), settings, lambda _: None, place, stop
                )
            distances[done], done = pair.distances[0], done + 1
            continue
        mine, (block,) = queries.forest_with(np.array([query]), weighted)
        largest = int(library.sizes[numbers].max())
        theirs, numbers = library.forest_with(numbers, weighted)
        entries = max(_TABLE_ENTRIES, levels * size * largest + 2)
        end = done + len(numbers)
        done = _solve(
            mine, block, theirs, numbers, not any(library.graphs.signals),
            bounds[:end], copies, k, distances, np.zeros(end + 1, np.int64),
            np.zeros(len(theirs.measures.totals), np.int32), np.empty(entries), np.empty(entries, np.int64),
            np.empty(levels + 2, np.int64), np.empty(largest, np.int64),
            np.empty(work_length(size, largest), np.int64), stop,
        )  # fmt: skip
        if done < end:
            break
    return rounded(distances[:done])


@compiled
def _solve(
    mine: Forest,
    block: int,
    theirs: Forest,
    numbers: np.ndarray,
    plain: bool,
    bounds: np.ndarray,
    copies: np.ndarray,
    k: int,
    distances: np.ndarray,
    overtaken: np.ndarray,
    slots: np.ndarray,
    table: np.ndarray,
    held: np.ndarray,
    ends: np.ndarray,
    row_keys: np.ndarray,
    work: np.ndarray,
    stop: np.ndarray,
) -> int:
    """Solve the graphs `numbers`, which the last `bounds` belong to, and return how many distances are known.

    `slots[c]` is where the row of their class c starts in `table`, or 0, and `held` lists the classes that
    have one. `overtaken[i]` counts the solved graphs that bound i is the first to exceed.
    """
    my_points, their_points = pointers_of(mine.measures), pointers_of(theirs.measures)
    my_parents, ground, top = pointer(mine.parents), pointer(table), len(mine.starts) - 1
    query_classes = mine.starts[top - 1, block + 1] - mine.starts[top - 1, block]
    first, used, count, beaten = len(bounds) - len(numbers), 1, 0, 0
    for at in range(len(bounds)):
        beaten += overtaken[at]
        if at >= first:
            if beaten >= k:
                return at
            graph = theirs.starts[top, 0] + numbers[at - first]
            nodes = measure_at(their_points, graph, 1)
            if used + top * query_classes * nodes.size >= len(table):
                for item in range(count):
                    slots[held[item]] = 0
                used, count = 1, 0

            # From the graph down, find the classes without a row: each is the parent of one above it.
            ends[top + 1], held[count], slots[graph] = count, graph, used
            used, count = used + 1, count + 1
            ends[top] = count
            for level in range(top - 1, -1, -1):
                is_last = level == top - 1
                for item in range(nodes.size if is_last else ends[level + 1] - ends[level + 2]):
                    color = nodes.keys[item] if is_last else theirs.parents[held[ends[level + 2] + item]]
                    color += theirs.starts[level, 0]
                    if not slots[color]:
                        held[count], slots[color] = color, used
                        used, count = (
                            used + mine.starts[level, block + 1] - mine.starts[level, block],
                            count + 1,
                        )
                ends[level] = count

            for item in range(ends[1], ends[0]):
                color, start = held[item], mine.starts[0, block]
                for u in range(start, mine.starts[0, block + 1]):
                    apart = mine.labels[u] != theirs.labels[color]
                    table[slots[color] + u - start] = signal_distance(
                        apart, mine.attributes, u, theirs.attributes, color
                    )
            for level in range(1, top + 1):
                start, end = mine.starts[level, block], mine.starts[level, block + 1]
                below = shifted(pointer(slots), theirs.starts[level - 1, 0])
                for item in range(ends[level + 1], ends[level]):
                    color = held[item]
                    own, row = (
                        measure_at(their_points, color, 1),
                        shifted(ground, np.int64(slots[color]) - start),
                    )
                    for point in range(own.size):
                        row_keys[point] = below[own.keys[point]]
                    own = Measure(
                        pointer(row_keys), own.stride, own.masses, own.labels, own.places,
                        own.size, own.total, own.digest,
                    )  # fmt: skip
                    parent_row = below[theirs.parents[color]] if level < top else 0
                    for u in range(start, end):
                        value = ground[parent_row + my_parents[u]] if level < top else 0.0
                        other = measure_at(my_points, u, 1)
                        if value < ceiling(own.total, other.total):
                            a, b = heavy_first(other, own)
                            cost = wasserstein(
                                a, b, plain and level == 2, ground, pointer(work), pointer(stop)
                            )
                            value = max(value, min(cost, 1.0))
                        row[u] = value
            distances[at] = table[slots[graph]]

        low, high = at + 1, len(bounds)
        while low < high:
            middle = (low + high) // 2
            low, high = (low, middle) if bounds[middle] > distances[at] else (middle + 1, high)
        overtaken[low] += copies[at]
    return len(bounds)
