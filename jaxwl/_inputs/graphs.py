"""The public set of graphs."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from numbers import Integral
from typing import TYPE_CHECKING, Any, overload

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from jaxwl._core.errors import InputError
from jaxwl._graphs import GraphSet
from jaxwl._graphs.arrays import to_numpy
from jaxwl._inputs import options_of, to_graph_set

if TYPE_CHECKING:
    from jaxwl._graphs.tagged_tuple import GraphsTuple


class Graphs:
    """Validated graphs to index, slice and split, with their ids and targets. Every call takes them.

    An integer gives one graph as a `jraph.GraphsTuple`. A slice, a list of positions or a mask gives `Graphs`,
    and so do scikit-learn's splitters. The parts remember the options that the whole was read with.

    Args:
        data: a path, or anything that `as_graphs` takes.
        ids, targets: one for each graph, in place of any that `data` has.
        **options: those of `read` and `as_graphs`.

    >>> import networkx as nx
    >>> graphs = Graphs(nx.cycle_graph(size) for size in range(3, 9))
    >>> large = graphs[graphs.n_node > 6]
    >>> len(large), large.ids.tolist(), large[0].n_node.tolist()
    (2, [4, 5], [7])
    """

    def __init__(
        self, data: Any, *, ids: ArrayLike | None = None, targets: ArrayLike | None = None, **options: Any
    ) -> None:
        graphs = to_graph_set(data, options_of(options))
        given = {name: to_numpy(x) for name, x in (("ids", ids), ("targets", targets)) if x is not None}
        for name, array in given.items():
            if array.shape[: 1 if name == "targets" else None] != (len(graphs),):
                raise InputError(f"there are {len(graphs):,} graphs, but {name} has the shape {array.shape}")
        self._graphs = replace(
            graphs,
            ids=given.get("ids", graphs.graph_ids()),
            targets=given.get("targets", graphs.targets),
            target_names=graphs.target_names if targets is None else (),
        )

    def __repr__(self) -> str:
        graphs = self._graphs
        return f"Graphs({len(graphs):,} graphs, {graphs.node_count:,} nodes, {graphs.signals})"

    def __len__(self) -> int:
        return len(self._graphs)

    @property
    def shape(self) -> tuple[int]:
        return (len(self),)

    @property
    def ids(self) -> np.ndarray:
        """The graphs' names in their file, or else their positions in the first input."""
        return self._graphs.graph_ids()

    @property
    def targets(self) -> np.ndarray | None:
        """A target, or a row of them, for each graph."""
        return self._graphs.targets

    @property
    def target_names(self) -> tuple[str, ...]:
        """The columns or parts of the file that the targets came from."""
        return self._graphs.target_names

    @property
    def n_node(self) -> np.ndarray:
        """The number of nodes in each graph."""
        return self._graphs.sizes.copy()

    @overload
    def __getitem__(self, key: int) -> "GraphsTuple": ...
    @overload
    def __getitem__(self, key: slice | Sequence[int] | np.ndarray) -> "Graphs": ...
    def __getitem__(self, key: slice | ArrayLike) -> "GraphsTuple | Graphs":
        if isinstance(key, Integral | slice):  # these must not cost time for each graph of the set
            positions = np.asarray(range(len(self))[key], np.int64)  # type: ignore[call-overload]
        else:
            positions = np.arange(len(self))[key]  # type: ignore[index]
        if positions.ndim > 1:
            raise IndexError("Graphs have one axis")
        graphs = self._graphs.take(positions.reshape(-1))
        return Graphs(graphs) if positions.ndim else graphs.to_tuple()

    def __iter__(self) -> Iterator["GraphsTuple"]:
        return map(self.__getitem__, range(len(self)))

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> np.ndarray:
        """An object for each graph, as pandas and scikit-learn expect of a column."""
        return np.fromiter(self, object, len(self))

    def to_tuple(self) -> "GraphsTuple":
        """All graphs as one `jraph.GraphsTuple`, as from `read`."""
        return self._graphs.to_tuple()

    def _as_graph_set(self) -> GraphSet:
        return self._graphs
