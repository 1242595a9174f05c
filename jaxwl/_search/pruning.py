"""Filter and refine: solve candidates in order of their bound, until no bound is low enough to matter."""

from collections.abc import Callable, Generator, Sequence
from numbers import Real
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from jaxwl._core.errors import InputError
from jaxwl._graphs import offsets_of


class Found(NamedTuple):
    candidates: np.ndarray
    distances: np.ndarray


# The search for one query. It yields candidates, is sent their distances, and returns all within reach.
Search: TypeAlias = Generator[np.ndarray, np.ndarray, Found]


def check_radius(radius: Any) -> None:
    if isinstance(radius, bool) or not isinstance(radius, Real) or not float(radius) >= 0:
        raise InputError(f"radius must be a number of at least 0, not {radius!r}")


def within(bounds: np.ndarray, radius: float) -> Search:
    candidates = np.flatnonzero(bounds <= radius)
    distances = yield candidates
    return Found(candidates[distances <= radius], distances[distances <= radius])


def nearest(
    bounds: np.ndarray, horizon: float, widen: Callable[[float], np.ndarray], copies: np.ndarray, k: int
) -> Search:
    """The k nearest and all that tie with them, where candidate c stands for `copies[c]` graphs.

    Bounds past `horizon` are loose, and `widen(reach)` gives ones that are full up to `reach`.
    """

    def in_order(is_open: np.ndarray) -> np.ndarray:
        candidates = np.flatnonzero(is_open)
        return candidates[bounds[candidates].argsort()]

    waiting = in_order(bounds <= horizon)
    solved, waiting = np.split(waiting, [copies[waiting].cumsum().searchsorted(k) + 1])
    distances = yield solved

    def kth_distance() -> float:
        order = distances.argsort()
        return float(distances[order[copies[solved[order]].cumsum().searchsorted(k)]])

    while True:
        reach = kth_distance()
        waiting = waiting[bounds[waiting] <= reach]
        if not len(waiting) and reach > horizon:
            bounds, horizon = widen(reach), reach
            is_open = bounds <= reach
            is_open[solved] = False
            waiting = in_order(is_open)
        if not len(waiting):
            break
        step = max(2 * len(solved), 8)  # the first reach is seldom far off, so long steps waste few solves
        batch, waiting = waiting[:step], waiting[step:]
        solved, distances = np.concatenate([solved, batch]), np.concatenate([distances, (yield batch)])
    return Found(solved[distances <= reach], distances[distances <= reach])


def run_together(
    searches: Sequence[Search], solve: Callable[[np.ndarray, np.ndarray], np.ndarray]
) -> list[Found]:
    """Step all searches at once, so that each call of `solve(searches, candidates)` gets many pairs."""
    results: dict[int, Found] = {}
    asked = {number: next(search) for number, search in enumerate(searches)}
    while asked:
        counts = [len(candidates) for candidates in asked.values()]
        distances = solve(np.repeat(list(asked), counts), np.concatenate(list(asked.values())))
        ends = offsets_of(counts).tolist()
        for number, start, stop in zip(list(asked), ends, ends[1:], strict=False):
            try:
                asked[number] = searches[number].send(distances[start:stop])
            except StopIteration as end:
                results[number] = end.value
                del asked[number]
    return [results[number] for number in range(len(searches))]
