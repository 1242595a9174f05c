"""A collection laid out in the plane by local δW, with a score for how far each graph lies from the rest."""

from typing import NamedTuple

import numpy as np

from jaxwl._core.errors import InputError
from jaxwl._exact.settings import Settings
from jaxwl._exact.survey import survey
from jaxwl._graphs import GraphSet
from jaxwl._search.index import Index

OUTLIER_NEIGHBORS = 5
MAX_GRAPHS = 200_000  # distinct ones; finding their neighbours takes time in the square of this
_FEW_GRAPHS = 200  # up to here a picture can show all distances, and not only neighbourhoods
_PERPLEXITY = 10
_NEIGHBORS = 3 * _PERPLEXITY + 2  # as many as t-SNE reads
# In nodes and arcs, of one graph and of all: exact distances up to here take well under a minute.
_EXACT_GRAPH, _EXACT_SET = 10_000, 400_000


class Layout(NamedTuple):
    points: np.ndarray  # (graphs, 2); graphs at distance 0 share one
    outlier_scores: np.ndarray  # (graphs,) the mean distance to the OUTLIER_NEIGHBORS nearest other graphs
    exact: bool  # whether distances were solved, or bounded
    to_scale: bool  # whether all distances in the plane mean something, or only short ones


def lay_out(graphs: GraphSet, depth: int, exact: bool | None = None, seed: int = 0) -> Layout:
    """Metric scaling for few graphs, and t-SNE for many. By default, large inputs get the bound."""
    from scipy.sparse import csr_array
    from sklearn.decomposition import PCA
    from sklearn.manifold import TSNE, smacof

    settings = Settings(depth, aggregation="local")
    settings.admit(graphs)
    kinds, firsts, *_ = survey(graphs, settings)
    if (count := len(firsts)) > MAX_GRAPHS:
        raise InputError(f"{count:,} distinct graphs are above a map's limit of {MAX_GRAPHS:,}; map a sample")
    if count == 1:
        return Layout(np.zeros((len(graphs), 2)), np.zeros(len(graphs)), True, True)
    distinct, few = graphs.take(firsts), count <= _FEW_GRAPHS
    if exact is None:
        efforts = distinct.sizes + distinct.arc_counts
        exact = bool(efforts.max() <= _EXACT_GRAPH and efforts.sum() <= _EXACT_SET)
    index = Index(distinct, depth, aggregation="local")
    distances, indices = index.query(k=count if few else _NEIGHBORS, bound_only=not exact)
    scores = _outlier_scores(distances, indices, np.bincount(kinds))
    if not distances.any():  # the bound sees no difference
        return Layout(np.zeros((len(graphs), 2)), scores[kinds], exact, True)

    # The rows' principal axes place the clusters, and the distances then arrange them.
    start = PCA(2, svd_solver="randomized", random_state=seed).fit_transform(index.ensemble.embed(distinct))
    start = start / (start[:, 0].std() or 1) + np.random.default_rng(seed).normal(0, 1e-3, start.shape)
    near = csr_array(
        (distances.ravel(), indices.ravel(), np.arange(count + 1) * indices.shape[1]), (count, count)
    )
    if few:
        matrix = np.maximum(near.toarray(), near.toarray().T)
        points = smacof(matrix, init=start * matrix.mean(), n_init=1, eps=1e-9)[0]
    else:
        tsne = TSNE(
            perplexity=_PERPLEXITY, metric="precomputed", init=1e-4 * start, max_iter=500, random_state=seed
        )
        points = tsne.fit_transform(near).astype(np.float64)
    return Layout(points[kinds], scores[kinds], exact, few)


def _outlier_scores(distances: np.ndarray, indices: np.ndarray, copies: np.ndarray) -> np.ndarray:
    """A graph's own copies are its nearest neighbours, and every other neighbour counts with its copies."""
    counts = np.minimum(np.column_stack([copies - 1, copies[indices]]).cumsum(axis=1), OUTLIER_NEIGHBORS)
    return (np.diff(counts) * distances).sum(axis=1) / counts[:, -1]
