"""Pairs of graphs that are at distance 0, or nearly so."""

from collections.abc import Iterator
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from jaxwl._core.errors import check_integer
from jaxwl._core.progress import progress_bar
from jaxwl._exact.settings import MEMORY_LIMIT, Depth, Settings
from jaxwl._exact.survey import survey
from jaxwl._graphs import GraphSet, concatenate
from jaxwl._graphs.molecules import canonical_smiles
from jaxwl._inputs.recipe import Recipe
from jaxwl._search.isomorphism import Isomorphisms
from jaxwl._search.pruning import check_radius


class Duplicate(NamedTuple):
    first: int  # a position in `graphs`
    second: int  # a position in `others`, or a later one in `graphs`
    distance: float
    isomorphic: bool | None  # None if the search for a map gave up


def find_duplicates(
    graphs: Any,
    others: Any = None,
    *,
    radius: float = 0.0,
    depth: Depth = 3,
    aggregation: str = "normalized",
    bound_only: bool = False,
    memory_limit: float = MEMORY_LIMIT,
    progress: bool | None = None,
) -> Iterator[Duplicate]:
    """The pairs with δW ≤ `radius` within `graphs`, or between `graphs` and `others`, one at a time.

    Distance 0 means that no MPNN of this kind and depth can tell two graphs apart. `isomorphic` says whether
    they are truly one graph, and for molecules one molecule: stereoisomers are not. Radius 0 needs only colour
    refinement, so it takes graphs of any size, and `depth` may be "stable" or `math.inf`. The other options
    are those of `Index`.

    >>> import networkx as nx
    >>> graphs = [nx.cycle_graph(6), nx.path_graph(6), nx.circulant_graph(6, [2]), nx.cycle_graph("abcdef")]
    >>> [(pair.first, pair.second, pair.isomorphic) for pair in find_duplicates(graphs)]
    [(0, 2, False), (0, 3, True), (2, 3, False)]
    """
    settings = Settings(depth, memory_limit=memory_limit, aggregation=aggregation)
    return (pair for pair, _ in marked_duplicates(graphs, others, radius, settings, bound_only, progress))


def marked_duplicates(
    graphs: Any, others: Any, radius: float, settings: Settings, bound_only: bool, progress: bool | None
) -> Iterator[tuple[Duplicate, bool]]:
    """The pairs of `find_duplicates`, and whether each is two molecules with one graph, as stereoisomers are."""
    check_radius(radius)
    recipe, graphs = Recipe.fit(graphs)
    if not len(graphs):
        return iter(())
    sets = [graphs] if others is None else [graphs, recipe.apply(others, "others")]
    if not len(sets[-1]):
        return iter(())
    settings.admit(*sets)
    both, start = concatenate(sets), len(graphs) * (others is not None)
    if radius:
        from jaxwl._search.index import Index

        depth = check_integer("with a radius above 0, depth", settings.depth)
        # Slices of one set have one set of input options, so the index changes neither.
        index = Index(
            both.slice(start, len(both)),
            depth,
            aggregation=settings.aggregation,
            memory_limit=settings.memory_limit,
            progress=progress,
        )
        found = index.query_radius(both.slice(0, start) if start else None, radius, bound_only=bound_only)
        near = list(zip(found.indices, found.distances, strict=True))
    else:
        near = _equivalents(both, len(graphs), start, settings)
    return _marked(both, near, start, progress)


def _equivalents(
    both: GraphSet, count: int, start: int, settings: Settings
) -> list[tuple[np.ndarray, np.ndarray]]:
    """For each of the first `count` graphs, the graphs from `start` on that are of its kind."""
    kinds = survey(both, settings, patience=None).kinds
    members, zeros = np.argsort(kinds[start:], kind="stable"), np.zeros(len(both))
    lows, highs = (np.searchsorted(kinds[start:][members], kinds[:count], side) for side in ("left", "right"))
    return [
        (members[low:high], zeros[low:high]) for low, high in zip(lows.tolist(), highs.tolist(), strict=True)
    ]


def _marked(
    both: GraphSet, near: list[tuple[np.ndarray, np.ndarray]], start: int, progress: bool | None
) -> Iterator[tuple[Duplicate, bool]]:
    @cache
    def molecule(position: int) -> str:
        return (
            ""
            if both.smiles is None or not both.smiles[position]
            else canonical_smiles(both.smiles[position])
        )

    is_twin = np.zeros(len(both), bool)  # only graphs at distance 0 from another can be isomorphic
    for first, (seconds, distances) in enumerate(near):
        twins = start + seconds[distances == 0]
        if (twins != first).any():
            is_twin[first] = is_twin[twins] = True
    isomorphisms, places = Isomorphisms(both.take(np.flatnonzero(is_twin))), (is_twin.cumsum() - 1).tolist()
    with progress_bar("Comparing", len(near), progress) as advance:
        for first, (seconds, distances) in enumerate(near):
            for second, distance in zip(seconds.tolist(), distances.tolist(), strict=True):
                if start + second > first:
                    same = distance == 0 and isomorphisms.between(places[first], places[start + second])
                    variants = bool(same) and len({molecule(first), molecule(start + second)} - {""}) > 1
                    yield Duplicate(first, second, distance, same and not variants), variants
            advance(1)
