"""A certified lower bound on the cost of moving one collection onto the other, at δW for each graph."""

from collections.abc import Callable
from functools import cache

import numpy as np

from jaxwl._compare.pool import Pool
from jaxwl._embed.ensemble import Ensemble
from jaxwl._exact.transport import optimal_plan

MAX_SOLVED_PAIRS = 2000**2  # of distinct graphs
_LANDMARKS = 16
_SLACK = 1e-4  # covers the float32 rounding of a mean row, and of the sums within two bounds


@cache
def _certified() -> Ensemble:
    return Ensemble()


def transport_bound(pool: Pool, rng: np.random.Generator, advance: Callable[[int], None]) -> float | None:
    """For the whole collections, at depth 3. None if they have weights above 1, where δW is not defined."""
    if any(x.weights is not None and x.weights.max(initial=0) > 1 for x in (pool.reference, pool.other)):
        return None
    positions = np.flatnonzero(pool.counts.any(axis=1))
    shares = (pool.counts[positions] / pool.counts.sum(axis=0)).T
    ensemble, (mine, theirs) = _certified(), shares > 0
    if mine.sum() * theirs.sum() > MAX_SOLVED_PAIRS:
        return _projected_bound(pool, positions, shares, rng, advance)
    # No cost exceeds δW, so neither does the cheapest plan's exceed the cheapest under δW.
    rows = np.concatenate([ensemble.embed(part, progress=False) for part in pool.parts(positions)])
    advance(len(rows))
    costs = np.minimum(ensemble.lower_bound(rows[mine], rows[theirs]), 1).astype(np.float64)
    sources, targets, masses = optimal_plan(shares[0, mine], shares[1, theirs], costs)
    return float(masses @ costs[sources, targets])


def _projected_bound(
    pool: Pool,
    positions: np.ndarray,
    shares: np.ndarray,
    rng: np.random.Generator,
    advance: Callable[[int], None],
) -> float:
    """The larger of two weaker bounds that take linear time.

    The bound is convex in the rows, so it is no larger between the mean rows than under any plan. And the bound
    to a landmark maps graphs to a line without stretching δW, up to twice the allowance.
    """
    from scipy.stats import wasserstein_distance  # slow to import

    ensemble = _certified()
    landmarks = ensemble.embed(pool.take(np.sort(rng.choice(positions, _LANDMARKS))), progress=False)
    means, lines, allowance, done = np.zeros((2, ensemble.n_features)), [], 0.0, 0
    for part in pool.parts(positions):
        rows = ensemble.embed(part, progress=False)
        means += shares[:, done : (done := done + len(part))] @ rows
        lines.append(ensemble.lower_bound(landmarks, rows))
        allowance = max(allowance, ensemble.allowance(rows).max())
        advance(len(part))
    on_lines = max(wasserstein_distance(line, line, *shares) for line in np.hstack(lines)) - 2 * allowance
    return float(max(on_lines, ensemble.lower_bound(means.astype(np.float32))[0, 1], _SLACK) - _SLACK)
