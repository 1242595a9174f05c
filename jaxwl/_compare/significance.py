"""One permutation test of all views and statistics together, by their largest standardised gap.

Comparing each gap with the permuted maxima (Westfall and Young, 1993) corrects for their number. So a statistic
is named only where the collections differ as a whole.
"""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

from jaxwl._compare.pool import Sample
from jaxwl._compare.space import Space

PERMUTATIONS = 999
LEVEL = 0.05
_STRENGTHS = np.array([0.1, 3, np.inf])  # from Hotelling's T² to the plain gap between the means
_TIE = 1e-9
_ECHO = 0.9  # statistics that correlate this well within each collection say the same


class Difference(NamedTuple):
    """A statistic of a graph, with its mean in each collection; or its standard deviation, for a "spread"."""

    name: str  # starts with size, degrees, components, cycles, paths, labels, attributes or weights
    reference: float
    other: float
    p_value: float  # corrected for all the statistics tested

    def __str__(self) -> str:
        return f"{self.name} ({self.reference:.4g} → {self.other:.4g})"


def permutation_test(
    space: Space, views: list[Float[np.ndarray, "units _"]], sample: Sample, rng: np.random.Generator
) -> tuple[float, list[Difference]]:
    """The p-value, and the statistics that differ, the clearest first."""
    ranks = space.ranks[sample.unit_graphs]
    columns = np.hstack([ranks, space.points[sample.unit_graphs, : len(space.names)], np.abs(ranks)])
    # Permuting copies is exact if each was drawn anew, and permuting units if the repeats were added later.
    # The larger p-value holds either way.
    shuffles = [_shuffled_units] + [_shuffled_copies] * bool(sample.unit_counts.sum(axis=1).max() > 1)
    excess = sample.unit_counts[:, 1] - sample.unit_counts[:, 0]
    p_values = np.zeros(columns.shape[1] + len(views) * len(_STRENGTHS))
    for shuffle in shuffles:
        gaps = _gaps(np.vstack([excess, shuffle(sample.unit_counts, rng)], dtype=np.float64), columns, views)
        p_values = np.maximum(p_values, (gaps.max(axis=1)[:, None] >= gaps[0] - _TIE).mean(axis=0))

    shares = sample.counts.T / sample.counts[:, 0].sum()
    means = sample.counts.T @ space.table / sample.counts[:, 0].sum()
    spreads = np.sqrt(
        [share @ np.square(space.table - mean) for share, mean in zip(shares, means, strict=True)]
    )
    by_rank, by_value, by_spread = p_values[: columns.shape[1]].reshape(3, -1)
    differences = []
    clarity = gaps[0, : columns.shape[1]].reshape(3, -1).max(axis=0)
    significant = np.minimum.reduce([by_rank, by_value, by_spread]) < LEVEL
    for at in _in_telling_order(np.flatnonzero(significant).tolist(), clarity, space.ranks, shares):
        name, values, p_value = space.names[at], means[:, at], min(by_rank[at], by_value[at])
        if p_value >= LEVEL:
            name, values, p_value = f"{name}, spread", spreads[:, at], by_spread[at]
        differences.append(Difference(name, float(values[0]), float(values[1]), float(p_value)))
    return float(p_values.min()), differences


def _in_telling_order(
    columns: list[int],
    clarity: Float[np.ndarray, " names"],
    ranks: Float[np.ndarray, "graphs names"],
    shares: Float[np.ndarray, "2 graphs"],
) -> list[int]:
    """The clearest first, but those that only echo another last. Of near equals, the earlier is the plainer."""
    deviations = np.vstack([(ranks - share @ ranks) * np.sqrt(share)[:, None] for share in shares])
    deviations /= np.linalg.norm(deviations, axis=0) + _TIE**0.5
    alike = np.abs(deviations.T @ deviations) > _ECHO
    np.fill_diagonal(alike, True)
    left, leading, echoes = sorted(columns, key=lambda at: -clarity[at]), [], []
    while left:
        group = [at for at in left if alike[left[0], at]]
        leading.append(min(at for at in group if clarity[at] >= _ECHO * clarity[left[0]]))
        echoes += [at for at in group if at != leading[-1]]
        left = [at for at in left if at not in group]
    return leading + echoes


def _shuffled_units(
    counts: Int[np.ndarray, "units 2"], rng: np.random.Generator
) -> Int[np.ndarray, "draws units"]:
    return rng.permuted(np.tile(counts[:, 1] - counts[:, 0], (PERMUTATIONS, 1)), axis=1)


def _shuffled_copies(
    counts: Int[np.ndarray, "units 2"], rng: np.random.Generator
) -> Int[np.ndarray, "draws units"]:
    signs = rng.permuted(np.tile(np.repeat([-1, 1], counts.sum(axis=0)), (PERMUTATIONS, 1)), axis=1)
    copies = counts.sum(axis=1)
    return np.add.reduceat(signs, np.cumsum(copies) - copies, axis=1)


def _gaps(
    excesses: Float[np.ndarray, "draws units"],
    columns: Float[np.ndarray, "units columns"],
    views: list[Float[np.ndarray, "units _"]],
) -> Float[np.ndarray, "draws tests"]:
    """How far apart the collections are, in standard deviations over the draws: by column, and then by view."""
    by_column = np.abs(excesses @ columns)
    gaps = [by_column / (np.sqrt(np.square(by_column).mean(axis=0)) + _TIE**0.5)]
    for view in views:
        damping = 1 / (1 + np.square(view).sum(axis=0)[:, None] / _STRENGTHS)
        roots = np.cbrt(np.square(excesses @ view) @ damping)  # makes a sum of squares nearly normal
        gaps.append((roots - roots.mean(axis=0)) / (roots.std(axis=0) + _TIE**0.5))
    return np.hstack(gaps)
