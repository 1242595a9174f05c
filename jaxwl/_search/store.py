"""What an index holds: its graphs, sorted into kinds, and a row for each kind."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property, partial

import numpy as np

from jaxwl._core.errors import InputError
from jaxwl._core.threads import map_in_threads, stop_flag
from jaxwl._embed.rows import Layout
from jaxwl._exact.candidates import Side, solve_in_order
from jaxwl._exact.settings import Settings
from jaxwl._graphs import GraphSet, concatenate, offsets_of, ranges
from jaxwl._graphs.stored import arrays_of, graphs_from_arrays
from jaxwl._search.bounds import Bounds
from jaxwl._search.pruning import Found, nearest

# For each neighbour wanted, few searches solve more candidates than this. Those that do scan the rows again.
_EXPECTED_SOLVES = {"normalized": 5, "local": 24}
_SMALLEST_K = 8  # fewer neighbours need hardly fewer solves


@dataclass(frozen=True, eq=False)
class Store:
    """A run of an index's graphs. Those of one kind are at distance 0, so the first stands for all."""

    graphs: GraphSet
    kinds: np.ndarray  # (graphs,)
    firsts: np.ndarray  # (kinds,)
    rows: np.ndarray  # (kinds, features)
    layout: Layout
    settings: Settings
    start: int = 0  # the position of the first graph in the index

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        return Store, tuple(getattr(self, field.name) for field in fields(self))  # without what is cached

    @property
    def end(self) -> int:
        return self.start + len(self.graphs)

    @cached_property
    def _bounds(self) -> Bounds:
        return Bounds(self.rows, self.layout)

    @cached_property
    def _library(self) -> Side:
        return Side(self.graphs, self.firsts, self.settings, self.start, shared=True)

    @cached_property
    def _groups(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The positions in the index, kind after kind; each kind's count; and where its run starts."""
        copies = np.bincount(self.kinds)
        return self.start + np.argsort(self.kinds, kind="stable"), copies, offsets_of(copies)

    def search(self, queries: Side | None, rows: np.ndarray, k: int, reaches: np.ndarray) -> Iterator[Found]:
        """For each of `rows`, the positions of at least its k nearest graphs within its reach, in no order.

        Without `queries` to solve, bounds take the place of distances.
        """
        (positions, copies, starts), library, stop = self._groups, self._library, stop_flag()
        count = k if queries is None else _EXPECTED_SOLVES[self.settings.aggregation] * max(k, _SMALLEST_K)
        matrix, horizons = self._bounds(rows, reaches, count if count < len(copies) else 0)

        def one(query: int) -> Found:
            def widen(reach: float) -> np.ndarray:
                return self._bounds(rows[query : query + 1], np.array([reach]))[0][0]

            solve = (
                _take_bounds if queries is None else partial(solve_in_order, queries, query, library, stop)
            )
            kinds, distances, solves = nearest(
                matrix[query], horizons[query], widen, copies, k, reaches[query], solve
            )
            counts = np.minimum(copies[kinds], k)
            return Found(positions[ranges(starts[kinds], counts)], distances.repeat(counts), solves)

        if queries is None or len(rows) == 1:
            return map(one, range(len(rows)))
        return map_in_threads(one, range(len(rows)), ahead=len(rows), stop=stop)

    def arrays(self) -> dict[str, np.ndarray]:
        """For `from_arrays`."""
        arrays = {f"graphs/{name}": array for name, array in arrays_of(self.graphs).items()}
        if self.graphs.smiles is not None:  # an array of text would pad them all to the longest
            arrays["smiles"] = np.frombuffer("\n".join(self.graphs.smiles.tolist()).encode(), np.uint8)
        return {"kinds": self.kinds, "rows": self.rows, **arrays}


def _take_bounds(_: np.ndarray, bounds: np.ndarray, *__: object) -> np.ndarray:
    return bounds


def joined(stores: Sequence[Store]) -> Store:
    """One store from consecutive ones. Missing ids become positions, and missing targets and SMILES blanks."""
    kind_starts = offsets_of([len(store.firsts) for store in stores])
    sets, start = [store.graphs for store in stores], stores[0].start
    has_ids, has_smiles = (any(getattr(x, name) is not None for x in sets) for name in ("ids", "smiles"))
    known = next((graphs.targets for graphs in sets if graphs.targets is not None), None)
    for at, graphs in enumerate(sets):
        if has_ids and graphs.ids is None:
            graphs = replace(graphs, ids=np.arange(stores[at].start, stores[at].end))
        if has_smiles and graphs.smiles is None:
            graphs = replace(graphs, smiles=np.full(len(graphs), "", np.dtypes.StringDType()))
        if known is not None and graphs.targets is None:
            blank = np.nan if known.dtype.kind in "biuf" else ""
            graphs = replace(graphs, targets=np.full((len(graphs), *known.shape[1:]), blank))
        sets[at] = graphs
    return replace(
        stores[0],
        graphs=concatenate(sets),
        kinds=np.concatenate([store.kinds + kind_starts[at] for at, store in enumerate(stores)]),
        firsts=np.concatenate([store.firsts + store.start - start for store in stores]),
        rows=np.concatenate([store.rows for store in stores]),
    )


def from_arrays(arrays: Mapping[str, np.ndarray], layout: Layout, settings: Settings) -> Store:
    graphs, kinds, rows = graphs_from_arrays(under("graphs/", arrays)), arrays["kinds"], arrays["rows"]
    settings.admit(graphs)
    numbers, firsts = np.unique(kinds, return_index=True)
    if "smiles" in arrays:
        lines = arrays["smiles"].tobytes().decode(errors="replace").split("\n")
        graphs = replace(graphs, smiles=np.array(lines, np.dtypes.StringDType()))
    if (
        (kinds.shape, kinds.dtype.kind) != ((len(graphs),), "i")
        or not np.array_equal(numbers, np.arange(len(firsts)))
        or (np.diff(firsts) < 0).any()
        or (rows.shape, rows.dtype) != ((len(firsts), layout.length), np.float32)
        or not np.isfinite(rows.sum(axis=1)).all()
        or (graphs.smiles is not None and len(graphs.smiles) != len(graphs))
    ):
        raise InputError("is damaged: its graphs and rows do not belong together")
    layout.check(rows, rows[:1])
    return Store(graphs, kinds, firsts, np.ascontiguousarray(rows), layout, settings)


def under(prefix: str, arrays: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    return {name.removeprefix(prefix): array for name, array in arrays.items() if name.startswith(prefix)}
