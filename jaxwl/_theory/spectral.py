"""The spectral tree distance. A coupling bounds it from above, and a matrix of nuclear norm 1 from below."""

from collections.abc import Iterator
from itertools import islice

import numpy as np

from jaxwl._theory.couplings import Pair
from jaxwl._theory.splitting import Splitting

STEPS_PER_ROUND = 25


def spectral_bounds(pair: Pair) -> Iterator[tuple[float, float]]:
    """A lower and an upper bound after each round, without end."""
    splitting = Splitting(pair, _into_nuclear_ball, exact=True)
    scale = pair.first_bounds().upper
    estimates = splitting.estimates(np.array([1 / (scale * min(splitting.roots.shape)), scale]))
    for plan, test, prices in islice(estimates, STEPS_PER_ROUND - 1, None, STEPS_PER_ROUND):
        size = max(float(np.linalg.norm(test, "nuc")), 1.0)
        lower = pair.least_response(test / splitting.roots, prices) / size
        yield lower, pair.spectral_norm(pair.nearby_coupling(plan))


def _into_nuclear_ball(matrix: np.ndarray) -> np.ndarray:
    """Lower all singular values by the one level that leaves them summing to at most 1."""
    if len(matrix) > matrix.shape[1]:
        return _into_nuclear_ball(matrix.T).T
    squares, vectors = np.linalg.eigh(matrix @ matrix.T)  # faster than an SVD, and exact for the top values
    values = np.sqrt(np.maximum(squares, 0))
    level = max(((np.cumsum(values[::-1]) - 1) / np.arange(1, len(values) + 1)).max(), 0)
    top = values > level
    return (vectors[:, top] * (1 - level / values[top])) @ (vectors[:, top].T @ matrix)
