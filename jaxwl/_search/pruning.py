"""Filter and refine: solve candidates in order of their bound, until no bound is low enough to matter."""

from collections.abc import Callable
from numbers import Real
from typing import NamedTuple, TypeAlias

import numpy as np

from jaxwl._core.errors import InputError

# Called like `solve_in_order`, with candidates, their bounds and copies, k, and the distances known so far.
Solve: TypeAlias = Callable[[np.ndarray, np.ndarray, np.ndarray, int, np.ndarray], np.ndarray]


class Found(NamedTuple):
    candidates: np.ndarray
    distances: np.ndarray
    solves: int


def check_radius(radius: object) -> None:
    if isinstance(radius, bool) or not isinstance(radius, Real) or not float(radius) >= 0:
        raise InputError(f"radius must be a number of at least 0, not {radius!r}")


def nearest(
    bounds: np.ndarray,
    horizon: float,
    widen: Callable[[float], np.ndarray],
    copies: np.ndarray,
    k: int,
    reach: float,
    solve: Solve,
) -> Found:
    """The k nearest within `reach`, and all that tie with them. Candidate c stands for `copies[c]` graphs.

    Bounds past `horizon` are loose, and `widen(reach)` gives ones that are full up to `reach`.
    """
    candidates, distances = np.empty(0, np.int64), np.empty(0)
    while True:
        is_open = bounds <= horizon
        is_open[candidates] = False
        (waiting,) = is_open.nonzero()
        candidates = np.concatenate([candidates, waiting[bounds[waiting].argsort()]])
        distances = solve(candidates, bounds[candidates], copies[candidates], k, distances)
        candidates, order = candidates[: len(distances)], distances.argsort()
        if (kth := copies[candidates[order]].cumsum().searchsorted(k)) < len(order):
            reach = min(reach, distances[order[kth]])
        if reach <= horizon:
            return Found(candidates[distances <= reach], distances[distances <= reach], len(distances))
        bounds, horizon = widen(reach), reach
