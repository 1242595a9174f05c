"""The public `Index`."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from jaxwl._core.errors import InputError, check_integer
from jaxwl._core.progress import progress_bar
from jaxwl._core.storage import PathLike, load_record, naming_file, save_record
from jaxwl._exact.pairs import listed_pairs
from jaxwl._exact.settings import MEMORY_LIMIT, Settings
from jaxwl._exact.survey import survey
from jaxwl._graphs import GraphSet, offsets_of, ranges
from jaxwl._inputs import to_graph_set
from jaxwl._search.bounds import Bounds
from jaxwl._search.pruning import Search, check_radius, nearest, run_together, within
from jaxwl._search.store import Store, from_arrays, joined, under

if TYPE_CHECKING:
    import jraph

    from jaxwl._embed.ensemble import Ensemble

_QUERIES_TOGETHER = 256
_BOUNDS_TOGETHER = 2**23

# From the rows of some queries to their matrix of bounds and their searches.
_Start: TypeAlias = Callable[[Bounds, np.ndarray], tuple[np.ndarray, list[Search]]]


@dataclass(frozen=True, eq=False)
class Neighbors:
    """What a search found: a row for each query, nearest first. It unpacks as `distances, indices`."""

    distances: Any  # float64: a matrix from `query`, and a list of arrays from `query_radius`
    indices: Any  # int64 positions in the index, laid out likewise
    exact_solves: int  # the pairs that the bound could not rule out

    def __iter__(self) -> Iterator[Any]:
        return iter((self.distances, self.indices))

    def __getitem__(self, position: int) -> Any:
        return (self.distances, self.indices)[position]


class Index:
    """Exact search under δW. The certified bound rules out most graphs, and only the rest are solved.

    Results equal those of a full scan with `pairwise_distances`, with ties in order of position.

    Args:
        graphs: the first graphs; `add` takes more.
        depth: the depth of δW, an integer. By default 3, or that of `ensemble`.
        ensemble: a certified `Ensemble`. It changes how many solves a search needs, never an exact result.
        memory_limit, progress: as in `distance`.

    >>> import networkx as nx
    >>> index = Index([nx.cycle_graph(6), nx.star_graph(5), nx.path_graph(6)])
    >>> distances, indices = index.query(nx.path_graph(6), k=2)
    >>> distances.round(3).tolist(), indices.tolist()
    ([[0.0, 0.068]], [[2, 0]])
    """

    def __init__(
        self,
        graphs: Any = (),
        depth: int | None = None,
        *,
        ensemble: "Ensemble | None" = None,
        memory_limit: float = MEMORY_LIMIT,
        progress: bool | None = None,
    ) -> None:
        from jaxwl._embed.ensemble import Ensemble

        if depth is not None:
            check_integer("the depth of an index", depth)
        ensemble = Ensemble(depth=depth) if ensemble is None else ensemble
        if not isinstance(ensemble, Ensemble) or ensemble.model != "certified":
            raise InputError(f'an index needs the bound of Ensemble(model="certified"), not {ensemble!r}')
        if depth not in (None, ensemble.depth):
            raise InputError(f"depth is {depth}, but the ensemble's is {ensemble.depth}; give only one")
        self._ensemble, self._progress = ensemble, progress
        self._settings = Settings(ensemble.depth, memory_limit=memory_limit)
        self._stores: list[Store] = []
        self.add(graphs)

    def __len__(self) -> int:
        return sum(len(store.graphs) for store in self._stores)

    def __repr__(self) -> str:
        return f"Index({len(self):,} graphs, depth={self.depth})"

    @property
    def ensemble(self) -> "Ensemble":
        return self._ensemble

    @property
    def depth(self) -> int:
        return self._ensemble.depth

    @property
    def graphs(self) -> "jraph.GraphsTuple":
        """The indexed graphs, in the order that results number them."""
        return self.graph_set.to_tuple()

    @property
    def graph_set(self) -> GraphSet:
        """The same in jaxwl's own form, which has their `ids` and `targets`."""
        return self._store.graphs

    def add(self, graphs: Any) -> None:
        """Append graphs. Their positions follow those already there."""
        graphs = self._comparable(graphs, "the added graphs")
        if len(graphs):
            self._stores.append(self._embedded(graphs))
            for name in ("_store", "_bounds"):
                vars(self).pop(name, None)

    def query(self, queries: Any = None, k: int = 10, *, bound_only: bool = False) -> Neighbors:
        """The `k` nearest graphs to each query, or all there are if the index holds fewer.

        Without `queries`, each indexed graph is a query and does not find itself. With `bound_only`, nothing is
        solved: graphs are ranked by the lower bound, which takes the place of the distance.
        """
        k = min(check_integer("k", k, minimum=1), max(len(self) - (queries is None), 0))
        wanted, copies = k + (queries is None), np.bincount(self._store.kinds)

        def start(bounds: Bounds, rows: np.ndarray) -> tuple[np.ndarray, list[Search]]:
            def widen(query: int, reach: float) -> np.ndarray:
                return bounds(rows[query : query + 1], reach)[0][0]

            # Few searches solve more candidates than this.
            matrix, horizons = bounds(
                rows, np.inf, min(wanted if bound_only else 4 * wanted + 24, len(copies))
            )
            return matrix, [
                nearest(matrix[query], horizon, partial(widen, query), copies, wanted)
                for query, horizon in enumerate(horizons)
            ]

        found = self._search(queries, start, k, bound_only)
        shape = len(found.indices), k
        distances, indices = np.array(found.distances, np.float64), np.array(found.indices, np.int64)
        return Neighbors(distances.reshape(shape), indices.reshape(shape), found.exact_solves)

    def query_radius(
        self, queries: Any = None, radius: float = 0.0, *, bound_only: bool = False
    ) -> Neighbors:
        """For each query, all graphs at distance `radius` or less. The other arguments are those of `query`.

        With `bound_only` the result holds every graph within the radius, and maybe more.
        """
        check_radius(radius)

        def start(bounds: Bounds, rows: np.ndarray) -> tuple[np.ndarray, list[Search]]:
            matrix, _ = bounds(rows, radius)
            return matrix, [within(row, radius) for row in matrix]

        return self._search(queries, start, None, bound_only)

    def _search(self, queries: Any, start: _Start, most: int | None, bound_only: bool) -> Neighbors:
        store = self._store
        asking = store if queries is None else self._embedded(self._comparable(queries, "the queries"))
        if not len(self):
            count = len(asking.graphs)
            return Neighbors([np.empty(0)] * count, [np.empty(0, np.int64)] * count, 0)
        members, ends = np.argsort(store.kinds, kind="stable"), offsets_of(np.bincount(store.kinds))
        keep = len(self) if most is None else most + 1
        answers, solves = [], 0

        def solve(rows: np.ndarray, kinds: np.ndarray) -> np.ndarray:
            nonlocal solves
            if bound_only:
                return matrix[rows, kinds]
            solves += len(rows)
            return listed_pairs(
                asking.graphs, asking.firsts[first + rows], store.graphs, store.firsts[kinds], self._settings
            )

        step = int(np.clip(_BOUNDS_TOGETHER // len(store.rows), 32, _QUERIES_TOGETHER))
        with progress_bar("Searching", len(asking.rows), self._progress) as advance:
            for first in range(0, len(asking.rows), step):
                matrix, searches = start(self._bounds, asking.rows[first : first + step])
                for kinds, distances in run_together(searches, solve):
                    counts = np.minimum(ends[kinds + 1] - ends[kinds], keep)
                    indices, distances = members[ranges(ends[kinds], counts)], distances.repeat(counts)
                    order = np.lexsort((indices, distances))[:keep]
                    answers.append((distances[order], indices[order]))
                advance(len(searches))

        result = Neighbors([], [], solves)
        for position, kind in enumerate(asking.kinds.tolist()):
            distances, indices = answers[kind]
            kept = indices != (position if queries is None else -1)
            result.distances.append(distances[kept][:most])
            result.indices.append(indices[kept][:most])
        return result

    def _comparable(self, graphs: Any, name: str) -> GraphSet:
        graphs = to_graph_set(graphs)
        if len(graphs) and self._stores:
            graphs.signals.require(self._stores[0].graphs.signals, name, "the index")
        return graphs

    def _embedded(self, graphs: GraphSet) -> Store:
        kinds, firsts, *_ = survey(graphs, self._settings)
        distinct = graphs if len(firsts) == len(graphs) else graphs.take(firsts)
        return Store(graphs, kinds, firsts, self._ensemble.embed(distinct, progress=self._progress))

    @cached_property
    def _store(self) -> Store:
        """All additions as one. They are joined on first use, so that a run of `add` calls copies once."""
        if not self._stores:
            return self._embedded(to_graph_set(()))
        if len(self._stores) > 1:
            self._stores = [joined(self._stores)]
        return self._stores[0]

    @cached_property
    def _bounds(self) -> Bounds:
        return Bounds(self._store.rows, self._ensemble.members)

    def save(self, path: PathLike, *, overwrite: bool = True) -> None:
        """Write the graphs, their rows and the ensemble to an `.npz` file, whole or not at all."""
        store, (record, weights) = self._store, self._ensemble.record()
        arrays = store.arrays() | {f"ensemble/{name}": array for name, array in weights.items()}
        header = {"ensemble": record, "fingerprint": self._ensemble.fingerprint(store.graphs.signals)}
        save_record(path, "index", header, arrays, overwrite=overwrite)

    @classmethod
    def load(
        cls, path: PathLike, *, memory_limit: float = MEMORY_LIMIT, progress: bool | None = None
    ) -> "Index":
        """Read what `save` wrote."""
        from jaxwl._embed.ensemble import Ensemble

        header, arrays = load_record(path, "index")
        with naming_file(path):
            ensemble = Ensemble.from_record(header["ensemble"], under("ensemble/", arrays))
            store = from_arrays(arrays, ensemble.n_features)
            if header["fingerprint"] != ensemble.fingerprint(store.graphs.signals):
                raise InputError("its rows were made by another ensemble; build the index again")
        index = cls(ensemble=ensemble, memory_limit=memory_limit, progress=progress)
        index._stores = [store] if len(store.graphs) else []
        return index
