"""The public `Index`."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from threading import RLock
from typing import TYPE_CHECKING, Any

import numpy as np

from jaxwl._core.errors import InputError, check_integer
from jaxwl._core.progress import progress_bar
from jaxwl._core.storage import PathLike, load_record, naming_file, save_record
from jaxwl._exact.candidates import Side
from jaxwl._exact.settings import MEMORY_LIMIT, Settings
from jaxwl._exact.survey import survey
from jaxwl._graphs import GraphSet, Signals
from jaxwl._inputs import options_of, to_graph_set
from jaxwl._inputs.recipe import Recipe
from jaxwl._search.members import aggregation_of, layout_of, tightest_ensemble
from jaxwl._search.pruning import check_radius
from jaxwl._search.store import Store, from_arrays, joined, under

if TYPE_CHECKING:
    import jraph

    from jaxwl._embed.ensemble import Ensemble

_QUERIES_TOGETHER = (32, 256)  # at least, so that they share each pass over the rows, and at most
_BOUNDS_TOGETHER = 2**23
# A store stays apart while it is this many times larger than all later ones. So there are few stores, and a
# graph is copied a logarithmic number of times.
_STORE_RATIO = 4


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

    Results equal those of a full scan with `pairwise_distances`, with ties in order of position. Threads may
    add and search at once.

    Args:
        graphs: the first graphs; `add` takes more.
        depth: the depth of δW, an integer. By default 3, or that of `ensemble`.
        aggregation: "normalized" for the paper's δW, or "local". By default the former, or that of `ensemble`.
        ensemble: a certified `Ensemble`. It changes how many solves a search needs, never an exact result.
        memory_limit, progress: as in `distance`.
        **options: the input options of `read`. They, or those that `graphs` were read with, are stored, and
            apply to all later graphs and queries.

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
        aggregation: str | None = None,
        ensemble: "Ensemble | None" = None,
        memory_limit: float = MEMORY_LIMIT,
        progress: bool | None = None,
        **options: Any,
    ) -> None:
        if depth is not None:
            check_integer("the depth of an index", depth)
        given = {"depth": depth, "aggregation": aggregation}
        given = {name: value for name, value in given.items() if value is not None}
        if ensemble is not None:
            for name, own in (("aggregation", aggregation_of(ensemble)), ("depth", ensemble.depth)):
                if given.setdefault(name, own) != own:
                    raise InputError(
                        f"{name} is {given[name]!r}, but the ensemble's is {own!r}; give only one"
                    )
        self._settings = Settings(**given, memory_limit=memory_limit)  # type: ignore[arg-type]
        self._ensemble, self._progress, self._options = ensemble, progress, options_of(options)
        # The first graphs set the recipe. Stores never change, so a search needs the lock only to list them.
        self._recipe: Recipe | None = None
        self._stores: list[Store] = []
        self._lock = RLock()
        self.add(graphs)

    def __getstate__(self) -> dict[str, object]:
        with self._lock:
            return {**vars(self), "_stores": list(self._stores), "_lock": None}

    def __setstate__(self, state: dict[str, object]) -> None:
        vars(self).update(state, _lock=RLock())

    def __len__(self) -> int:
        return sum(store.end for store in self._stores[-1:])

    def __repr__(self) -> str:
        return f"Index({len(self):,} graphs, depth={self.depth}, aggregation={self.aggregation!r})"

    @property
    def ensemble(self) -> "Ensemble":
        """The members that prune. Unless one was given, the signals of the first graphs decide."""
        return self._ensemble or tightest_ensemble(self._settings, Signals())

    @property
    def depth(self) -> int:
        return int(self._settings.depth)

    @property
    def aggregation(self) -> str:
        return self._settings.aggregation

    @property
    def recipe(self) -> Recipe | None:
        """How the first graphs were read, and so how later ones are."""
        return self._recipe

    @property
    def graphs(self) -> "jraph.GraphsTuple":
        """The indexed graphs, in the order that results number them."""
        return self.graph_set.to_tuple()

    @property
    def graph_set(self) -> GraphSet:
        """The same in jaxwl's own form, which has their `ids`, `targets` and `smiles`."""
        return self._whole().graphs

    def add(self, graphs: Any) -> None:
        """Append graphs. Their positions follow those already there."""
        with self._lock:
            if self._recipe is None:
                recipe, graphs = Recipe.fit(graphs, self._options)
                if len(graphs):
                    ensemble = self._ensemble or tightest_ensemble(self._settings, graphs.signals)
                    store = self._stored(graphs, ensemble)
                    self._ensemble, self._recipe, self._stores = ensemble, recipe, [store]
                return
        if len(graphs := self._recipe.apply(graphs, "the added graphs")):
            store = self._stored(graphs, self.ensemble)
            with self._lock:
                self._stores.append(replace(store, start=len(self)))

    def query(self, queries: Any = None, k: int = 10, *, bound_only: bool = False) -> Neighbors:
        """The `k` nearest graphs to each query, or all there are if the index holds fewer.

        Without `queries`, each indexed graph is a query and does not find itself. With `bound_only`, nothing is
        solved: graphs are ranked by the lower bound, which takes the place of the distance.
        """
        found = self._search(queries, check_integer("k", k, minimum=1), np.inf, bound_only)
        shape = len(found.indices), len(found.indices[0]) if found.indices else min(k, len(self))
        distances, indices = np.array(found.distances, np.float64), np.array(found.indices, np.int64)
        return Neighbors(distances.reshape(shape), indices.reshape(shape), found.exact_solves)

    def query_radius(
        self, queries: Any = None, radius: float = 0.0, *, bound_only: bool = False
    ) -> Neighbors:
        """For each query, all graphs at distance `radius` or less. The other arguments are those of `query`.

        With `bound_only` the result holds every graph within the radius, and maybe more.
        """
        check_radius(radius)
        return self._search(queries, None, float(radius), bound_only)

    def _search(self, queries: Any, k: int | None, radius: float, bound_only: bool) -> Neighbors:
        if not len(self):
            count = 0 if queries is None else len(to_graph_set(queries, self._options))
            return Neighbors([np.empty(0)] * count, [np.empty(0, np.int64)] * count, 0)
        if queries is None:
            stores = [asking := self._whole()]
            graphs, kinds, firsts, rows = asking.graphs, asking.kinds, asking.firsts, asking.rows
        else:
            assert self._recipe is not None
            stores, graphs = self._few_stores(), self._recipe.apply(queries, "the queries")
            self._settings.admit(graphs)
            kinds = firsts = np.arange(len(graphs))
            rows = self.ensemble.embed(graphs, progress=self._progress)
        k = min(k or stores[-1].end, stores[-1].end)
        wanted, solves = k + (queries is None), 0
        answers: list[tuple[np.ndarray, np.ndarray]] = [(np.empty(0), np.empty(0, np.int64))] * len(rows)

        least, most = _QUERIES_TOGETHER
        step = min(max(_BOUNDS_TOGETHER // len(stores[0].rows), least), most)
        with progress_bar("Searching", len(rows), self._progress) as advance:
            for first in range(0, len(rows), step):
                batch = slice(first, first + step)
                side = None if bound_only else Side(graphs, firsts[batch], self._settings)
                reaches = np.full(len(rows[batch]), radius)
                for store in stores:
                    for at, found in enumerate(store.search(side, rows[batch], wanted, reaches.copy())):
                        distances, indices = map(
                            np.concatenate,
                            zip(answers[first + at], (found.distances, found.candidates), strict=True),
                        )
                        order = np.lexsort((indices, distances))[:wanted]
                        answers[first + at], solves = (
                            (distances[order], indices[order]),
                            solves + found.solves,
                        )
                        if len(order) == wanted:
                            reaches[at] = distances[order[-1]]
                        advance(store is stores[-1])

        result = Neighbors([], [], 0 if bound_only else solves)
        for position, kind in enumerate(kinds.tolist()):
            distances, indices = answers[kind]
            kept = indices != (position if queries is None else -1)
            result.distances.append(distances[kept][:k])
            result.indices.append(indices[kept][:k])
        return result

    def _stored(self, graphs: GraphSet, ensemble: "Ensemble") -> Store:
        self._settings.admit(graphs)
        kinds, firsts, *_ = survey(graphs, self._settings)
        distinct = graphs if len(firsts) == len(graphs) else graphs.take(firsts)
        rows = ensemble.embed(distinct, progress=self._progress)
        return Store(graphs, kinds, firsts, rows, layout_of(ensemble), self._settings)

    def _few_stores(self, ratio: float = _STORE_RATIO) -> list[Store]:
        """The stores, once the small ones at the end are joined. A run of `add` calls thus copies once."""
        with self._lock:
            for at, store in enumerate(self._stores[:-1]):
                if len(store.graphs) <= ratio * (len(self) - store.end):
                    self._stores[at:] = [joined(self._stores[at:])]
                    break
            return list(self._stores)

    def _whole(self) -> Store:
        stores = self._few_stores(np.inf)
        return stores[0] if stores else self._stored(to_graph_set(()), self.ensemble)

    def save(self, path: PathLike, *, overwrite: bool = True) -> None:
        """Write the graphs, their input options, their rows and the ensemble to an `.npz` file, whole or not at all."""
        with self._lock:
            store, recipe, ensemble = self._whole(), self._recipe, self.ensemble
        record, weights = ensemble.record()
        arrays = store.arrays() | {f"ensemble/{name}": array for name, array in weights.items()}
        header = {
            "aggregation": self.aggregation,
            "inputs": recipe.to_json() if recipe else {"options": self._options.given()},
            "ensemble": record,
            "fingerprint": ensemble.fingerprint(store.graphs.signals),
        }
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
            aggregation, inputs = header.get("aggregation", "normalized"), header.get("inputs")
            index = cls(
                aggregation=aggregation, ensemble=ensemble, memory_limit=memory_limit, progress=progress
            )
            store = from_arrays(arrays, layout_of(ensemble), index._settings)
            if header["fingerprint"] != ensemble.fingerprint(store.graphs.signals):
                raise InputError("its rows were made by another ensemble; build the index again")
            if len(store.graphs):
                index._recipe = Recipe.from_json(inputs, store.graphs.signals, store.graphs)
                index._stores = [store]
            elif inputs is not None:
                index._options = options_of(inputs["options"])
        return index
