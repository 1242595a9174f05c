"""`compare`."""

from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np
from scipy.special import expit
from threadpoolctl import ThreadpoolController

from jaxwl._compare.classifier import held_out_score
from jaxwl._compare.neighborhoods import anchors_of, atypicality, precision_and_recall, squared_mmd
from jaxwl._compare.plot import SHOWN_STATISTICS, Picture
from jaxwl._compare.pool import Pool, Sample
from jaxwl._compare.result import Comparison
from jaxwl._compare.significance import Difference, permutation_test
from jaxwl._compare.space import Space, View
from jaxwl._compare.transport import transport_bound
from jaxwl._core.errors import InputError, check_integer, tell
from jaxwl._core.progress import progress_bar
from jaxwl._embed.ensemble import Ensemble
from jaxwl._graphs import GraphSet
from jaxwl._inputs import options_of
from jaxwl._inputs.recipe import Recipe

MIN_GRAPHS = 20  # fewer leave the classifier under four of each collection in a fold
MAX_SAMPLE = 4000  # a side; the distances between sampled graphs take quadratic time and memory
_THREADED_SAMPLE = 500  # below it, BLAS threads cost more than they save
_LISTED = 10


@cache
def _default_ensemble() -> Ensemble:
    return Ensemble("motifs", members=16)


@cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()


def compare(
    reference: Any,
    other: Any,
    *,
    ensemble: Ensemble | None = None,
    seed: int = 0,
    progress: bool | None = None,
    **options: Any,
) -> Comparison:
    """Whether the graphs of `other` look like those of `reference`, and how they differ.

    A classifier learns to tell equally many graphs of each apart, from frozen embeddings and from statistics of
    size, degrees, cycles, paths and signals. With its mean held-out log₂-likelihood L,

        score = √max(1 + L, 0)

    estimates a lower bound on the Jensen–Shannon distance (Krimmel et al., "PolyGraph Discrepancy").

    Args:
        reference, other: at least 20 graphs each, in any form that `as_graphs` takes.
        ensemble: gives the embeddings. The default sees cycles, and node and edge signals.
        seed: fixes the sample, the folds and the permutations.
        **options: those of `read`, for both collections. By default all signals are used.

    >>> import networkx as nx
    >>> lattices = [nx.circulant_graph(n, [1, 2]) for n in range(20, 50)]
    >>> result = compare(lattices, [nx.random_regular_graph(4, n, seed=n) for n in range(20, 50)])
    >>> result.score > 0.9, result.p_value, result.differences[0].name.split(":")[0]
    (True, 0.001, 'cycles')
    """
    rng = np.random.default_rng(check_integer("seed", seed))
    if not isinstance(ensemble, Ensemble | None):
        raise InputError(f"ensemble must be a jaxwl.Ensemble, not {ensemble!r}")
    pool = Pool(*_read_both(reference, other, options))
    size = min(len(pool.reference), len(pool.other), MAX_SAMPLE)
    sample = pool.sample(size, rng)
    anchors = anchors_of(pool, sample, rng)
    work = len(np.union1d(np.union1d(sample.positions, anchors), pool.novel)) + pool.counts.any(axis=1).sum()
    with (
        progress_bar("Comparing", int(work), progress) as advance,
        _thread_pools().limit(limits=1 if size < _THREADED_SAMPLE else None, user_api="blas"),
    ):
        space = Space(pool, sample.positions, ensemble or _default_ensemble(), rng, advance)
        views = [_by_unit(view, sample) for view in space.views(len(sample.unit_graphs))]
        score = held_out_score(views, sample.unit_counts, rng)
        p_value, differences = permutation_test(space, views, sample, rng)
        precision, recall = precision_and_recall(space, sample)
        distances, novel = atypicality(pool, sample, space, anchors), pool.novel - len(pool.reference)
        return Comparison(
            score=score.value,
            interval=score.interval,
            p_value=p_value,
            precision=precision,
            recall=recall,
            unique=int(np.count_nonzero(pool.counts[:, 1])) / len(pool.other),
            novel=int(pool.counts[pool.novel, 1].sum()) / len(pool.other),
            mmd2=squared_mmd(space, sample),
            transport_bound=transport_bound(pool, rng, advance),
            differences=differences,
            atypicality=distances,
            least_typical=novel[np.argsort(-distances[novel], kind="stable")[:_LISTED]],
            sample_size=size,
            _picture=_picture(space, sample, views[0], score.log_odds, differences),
        )


def require_enough(graphs: GraphSet, name: str) -> None:
    if len(graphs) < MIN_GRAPHS:
        raise InputError(
            f"{name}: too few graphs to compare, only {len(graphs)} where a collection needs at least {MIN_GRAPHS}; "
            "to compare single graphs, use distance"
        )


def _read_both(reference: Any, other: Any, options: dict[str, Any]) -> tuple[GraphSet, GraphSet]:
    recipe, first = Recipe.fit(reference, options_of({"signals": "all"} | options))
    try:
        second = recipe.apply(other, "these graphs", options_of(options))
    except InputError as error:
        raise InputError(f"the other collection: {error}") from None
    require_enough(first, "the reference")
    require_enough(second, "the other collection")
    labelled = [x.edge_labels is not None for x in (first, second) if len(x.neighbors)]
    if any(labelled) and not all(labelled):
        tell("only one of the collections has edge labels, so they are left out")
        return replace(first, edge_labels=None), replace(second, edge_labels=None)
    return first, second


def _by_unit(view: View, sample: Sample) -> np.ndarray:
    """Centred over the copies, and of mean squared length 1."""
    shares, view = sample.unit_counts.sum(axis=1) / sample.counts.sum(), view[sample.unit_graphs]
    view = view - shares @ view
    return view / (np.sqrt(shares @ np.square(view).sum(axis=1)) or 1)


def _picture(
    space: Space, sample: Sample, view: np.ndarray, log_odds: np.ndarray, differences: list[Difference]
) -> Picture:
    names = dict.fromkeys([*(x.name.removesuffix(", spread") for x in differences), *space.names])
    shown = {
        name: space.table[sample.unit_graphs, space.names.index(name)]
        for name in list(names)[:SHOWN_STATISTICS]
    }
    places = np.pad(view[:, :2], ((0, 0), (0, max(2 - view.shape[1], 0))))
    return Picture(sample.unit_counts, places, expit(log_odds), shown)
