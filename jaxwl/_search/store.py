"""What an index holds: its graphs, sorted into kinds, and a row for each kind."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from jaxwl._core.errors import InputError
from jaxwl._graphs import GraphSet, build_graphs, concatenate, offsets_of


class Store(NamedTuple):
    """Graphs of one kind are at distance 0, so the first stands for all."""

    graphs: GraphSet
    kinds: np.ndarray  # (graphs,)
    firsts: np.ndarray  # (kinds,)
    rows: np.ndarray  # (kinds, features)

    def arrays(self) -> dict[str, np.ndarray]:
        """For `from_arrays`. Python objects among ids and targets become text."""
        graphs = {
            name: x.astype(str) if x.dtype.kind in "OT" else x for name, x in self.graphs.arrays().items()
        }
        return {"kinds": self.kinds, "rows": self.rows} | {f"graphs/{name}": x for name, x in graphs.items()}


def joined(stores: Sequence[Store]) -> Store:
    """One store from several. Where only some have ids or targets, the rest get positions and blanks."""
    starts = offsets_of([len(store.graphs) for store in stores])
    kind_starts = offsets_of([len(store.firsts) for store in stores])
    sets = [store.graphs for store in stores]
    has_ids = any(graphs.ids is not None for graphs in sets)
    known = next((graphs.targets for graphs in sets if graphs.targets is not None), None)
    for at, graphs in enumerate(sets):
        if has_ids and graphs.ids is None:
            graphs = replace(graphs, ids=np.arange(starts[at], starts[at + 1]))
        if known is not None and graphs.targets is None:
            blank = np.nan if known.dtype.kind in "biuf" else ""
            graphs = replace(graphs, targets=np.full((len(graphs), *known.shape[1:]), blank))
        sets[at] = graphs
    return Store(
        concatenate(sets),
        np.concatenate([store.kinds + kind_starts[at] for at, store in enumerate(stores)]),
        np.concatenate([store.firsts + starts[at] for at, store in enumerate(stores)]),
        np.concatenate([store.rows for store in stores]),
    )


def from_arrays(arrays: Mapping[str, np.ndarray], features: int) -> Store:
    """Stored arrays pass the input rules again, since compiled loops trust what they are given."""
    values, kinds, rows = under("graphs/", arrays), arrays["kinds"], arrays["rows"]
    sizes, degrees = np.diff(values.pop("node_offsets")), np.diff(values.pop("arc_offsets"))
    neighbors, (numbers, firsts) = values.pop("neighbors"), np.unique(kinds, return_index=True)
    if (
        (degrees < 0).any()
        or degrees.sum() != len(neighbors)
        or (kinds.shape, kinds.dtype.kind) != (sizes.shape, "i")
        or not np.array_equal(numbers, np.arange(len(firsts)))
        or (rows.shape, rows.dtype) != ((len(firsts), features), np.float32)
        or not np.isfinite(rows.sum(axis=1)).all()
    ):
        raise InputError("is damaged: its graphs and rows do not belong together")
    owners = np.repeat(np.arange(len(degrees), dtype=np.int32), degrees)
    graphs = build_graphs(sizes, neighbors, owners, **values)  # type: ignore[arg-type]
    return Store(graphs, kinds, firsts, np.ascontiguousarray(rows))


def under(prefix: str, arrays: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    return {name.removeprefix(prefix): array for name, array in arrays.items() if name.startswith(prefix)}
