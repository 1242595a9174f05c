"""What the distances between points tell: precision, recall, MMD², and the least typical graphs."""

import numpy as np
from jaxtyping import Float, Int

from jaxwl._compare.pool import Pool, Sample
from jaxwl._compare.space import Space, distances

NEIGHBORS = 5
_ANCHORS = 1000  # reference graphs that every other graph is measured against


def precision_and_recall(space: Space, sample: Sample) -> tuple[float, float]:
    """Each reference graph has a ball that reaches its fifth nearest distinct one.

    Precision is the share of the other graphs in some ball (Kynkäänniemi et al., 2019). Recall is the share of
    the balls that hold one (the coverage of Naeem et al., 2020), which stray graphs cannot inflate.
    """
    mine, theirs = (np.flatnonzero(counts) for counts in sample.counts.T)
    rank = min(NEIGHBORS, len(mine) - 1)
    radii = np.partition(space.distances[np.ix_(mine, mine)], rank, axis=1)[:, rank]
    inside = space.distances[np.ix_(mine, theirs)] <= radii[:, None]
    precision = np.average(inside.any(axis=0), weights=sample.counts[theirs, 1])
    return float(precision), float(np.average(inside.any(axis=1), weights=sample.counts[mine, 0]))


def squared_mmd(space: Space, sample: Sample) -> float:
    """The U-statistic under a Gaussian kernel. It leaves out the pairs within a unit, and may be below 0."""
    kernel = np.square(space.distances)
    kernel *= -0.5 / space.bandwidth**2
    np.exp(kernel, out=kernel)
    within = sample.unit_counts.T @ sample.unit_counts
    sums = sample.counts.T @ (kernel @ sample.counts.astype(np.float32)) - within
    means = sums / (sample.counts[:, 0].sum() ** 2 - within)
    return float(means[0, 0] + means[1, 1] - 2 * means[0, 1])


def anchors_of(pool: Pool, sample: Sample, rng: np.random.Generator) -> Int[np.ndarray, " anchors"]:
    """Distinct reference graphs, the sampled ones first, since those have their points."""
    positions = rng.permutation(np.flatnonzero(pool.counts[:, 0]))
    return np.sort(positions[np.argsort(~np.isin(positions, sample.positions), kind="stable")[:_ANCHORS]])


def atypicality(
    pool: Pool, sample: Sample, space: Space, anchors: Int[np.ndarray, " anchors"]
) -> Float[np.ndarray, " others"]:
    """Each other graph's distance to the nearest anchor, over the median of that among the anchors."""
    unsampled = np.setdiff1d(anchors, sample.positions)
    points = np.vstack(
        [space.points[np.isin(sample.positions, anchors)], *space.locate(pool.parts(unsampled))]
    )
    between = distances(points, points)
    np.fill_diagonal(between, np.inf)
    usual = np.median(between.min(axis=1))

    nearest = np.zeros(len(pool.leaders))
    nearest[sample.positions] = distances(space.points, points).min(axis=1)
    unsampled = np.setdiff1d(pool.novel, sample.positions)
    found = [distances(part, points).min(axis=1) for part in space.locate(pool.parts(unsampled))]
    nearest[unsampled] = np.concatenate([[], *found])
    nearest[: len(pool.reference)] = 0
    # A reference of one graph, or of graphs that all look alike, has no usual distance.
    return nearest[pool.leaders[len(pool.reference) :]] / (usual if 0 < usual < np.inf else space.bandwidth)
