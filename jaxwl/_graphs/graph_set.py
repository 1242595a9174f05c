"""The canonical form of a collection of graphs."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from decimal import ROUND_DOWN, Context
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from jaxwl._core.errors import InputError
from jaxwl._graphs.fields import Fields
from jaxwl._graphs.labels import NO_EDGE_LABEL

if TYPE_CHECKING:
    from jaxwl._graphs.tagged_tuple import GraphsTuple

# GraphSet field by key of GraphsTuple.nodes and .edges.
NODE_FIELDS = {"label": "labels", "attributes": "attributes", "mass": "masses"}
EDGE_FIELDS = {"weight": "weights", "label": "edge_labels"}
_OF_GRAPHS = ("targets", "ids", "smiles")
# In the order in which the digests of stored jobs took them.
_ARRAYS = (
    "node_offsets",
    "arc_offsets",
    "neighbors",
    *EDGE_FIELDS.values(),
    *NODE_FIELDS.values(),
    *_OF_GRAPHS,
)


def offsets_of(counts: Any) -> np.ndarray:
    """Where each of consecutive runs starts, and where the last ends."""
    offsets = np.zeros(len(counts) + 1, np.int64)
    np.cumsum(counts, out=offsets[1:])
    return offsets


def ranges(starts: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """`arange(start, start + count)` for each pair, joined."""
    offsets = offsets_of(counts)
    return np.arange(offsets[-1]) + np.repeat(starts - offsets[:-1], counts)


class Signals(NamedTuple):
    """The kinds of node signal that graphs carry."""

    labels: bool = False
    attribute_width: int = 0

    def __str__(self) -> str:
        kinds = ["node labels"] * self.labels
        kinds += [f"node attributes of width {self.attribute_width}"] * bool(self.attribute_width)
        return " and ".join(kinds) or "no node signals"

    def require(self, other: "Signals", mine: str, theirs: str) -> None:
        """Refuse to compare `mine` with `theirs` if their kinds of signal differ."""
        if self != other:
            raise InputError(
                f"different kinds of signal: {self} in {mine}, but {other} in {theirs}; "
                "load both with the same --signals (signals=)"
            )


@dataclass(frozen=True, eq=False)
class GraphSet:
    """Validated undirected graphs, as one block-diagonal CSR matrix. `build_graphs` makes them.

    Nodes are numbered across the set. An edge is two arcs and a self-loop is one. Each node's neighbours
    ascend without repeats, and every graph has a node.
    """

    node_offsets: np.ndarray  # int64 (graphs + 1,)
    arc_offsets: np.ndarray  # int64 (nodes + 1,)
    neighbors: np.ndarray  # int32 (arcs,)
    weights: np.ndarray | None = None  # float64 (arcs,) positive; None is all 1
    edge_labels: np.ndarray | None = None  # int64 (arcs,) label codes; None is all NO_EDGE_LABEL
    labels: np.ndarray | None = None  # int64 (nodes,) label codes
    attributes: np.ndarray | None = None  # float64 (nodes, width), finite
    masses: np.ndarray | None = None  # float64 (nodes,), positive, 1 a graph; None is uniform
    targets: np.ndarray | None = None  # (graphs, ...), numbers or text
    ids: np.ndarray | None = None  # (graphs,) integers or text that name the graphs in their file
    smiles: np.ndarray | None = None  # (graphs,) text, where the graphs are molecules
    target_names: tuple[str, ...] = ()  # of the columns or parts that the targets came from
    attribute_scale: float = 1.0  # the factor between the source's attributes and these
    options: Fields | None = None  # what the graphs were read with, where that is known

    def __len__(self) -> int:
        return len(self.node_offsets) - 1

    @property
    def node_count(self) -> int:
        return int(self.node_offsets[-1])

    @cached_property
    def sizes(self) -> np.ndarray:
        """Nodes in each graph."""
        return np.diff(self.node_offsets)

    @cached_property
    def arc_counts(self) -> np.ndarray:
        """Arcs in each graph."""
        return np.diff(self.arc_offsets[self.node_offsets])

    @cached_property
    def degrees(self) -> np.ndarray:
        return np.diff(self.arc_offsets)

    @property
    def signals(self) -> Signals:
        return Signals(self.labels is not None, 0 if self.attributes is None else self.attributes.shape[1])

    def graph_ids(self) -> np.ndarray:
        """The names from the file, or else positions from 0."""
        return np.arange(len(self)) if self.ids is None else self.ids

    def node_masses(self) -> np.ndarray:
        return np.repeat(1 / self.sizes, self.sizes) if self.masses is None else self.masses

    def arc_weights(self) -> np.ndarray:
        return np.ones(len(self.neighbors)) if self.weights is None else self.weights

    def arc_labels(self) -> np.ndarray:
        return np.full(len(self.neighbors), NO_EDGE_LABEL) if self.edge_labels is None else self.edge_labels

    def require_unit_weights(self, purpose: str) -> None:
        """Refuse weights above 1 on behalf of `purpose`, such as "δW", whose mathematics needs [0, 1]."""
        if self.weights is None or (largest := self.weights.max(initial=0)) <= 1:
            return
        graph = np.searchsorted(self.arc_offsets[self.node_offsets], self.weights.argmax(), side="right") - 1
        # Rounded down, so that the hint works.
        scale = (self.options.weight_scale if self.options else 1) / largest
        scale = Context(3, ROUND_DOWN).create_decimal(repr(float(scale)))
        raise InputError(
            f"graph {self.graph_ids()[graph]}: has the edge weight {largest:g}, but {purpose} needs weights "
            f"in [0, 1]; pass --weight-scale {scale:g} (weight_scale=), ignore them with --no-weight "
            '(weight=False), or use --aggregation local (aggregation="local") where it is offered'
        )

    def arc_owners(self) -> np.ndarray:
        """The node in whose row each arc lies."""
        return np.repeat(np.arange(self.node_count, dtype=np.int32), self.degrees)

    def adjacency(self) -> np.ndarray:
        """The dense weight matrix. Meant for a set of one graph."""
        matrix = np.zeros((self.node_count, self.node_count))
        matrix[self.arc_owners(), self.neighbors] = self.arc_weights()
        return matrix

    def slice(self, start: int, stop: int) -> "GraphSet":
        """Graphs `start` to `stop`, sharing memory where they can."""
        stop = min(stop, len(self))
        if (start, stop) == (0, len(self)):
            return self
        first, last = self.node_offsets[[start, stop]].tolist()
        arcs = slice(*self.arc_offsets[[first, last]].tolist())
        return GraphSet(
            self.node_offsets[start : stop + 1] - first,
            self.arc_offsets[first : last + 1] - arcs.start,
            self.neighbors[arcs] - first,
            **self._values_at(slice(start, stop), slice(first, last), arcs),
        )

    def take(self, positions: Any) -> "GraphSet":
        """The graphs at `positions`, in that order."""
        positions = np.asarray(positions, np.int64)
        starts, sizes, arc_counts = (x[positions] for x in (self.node_offsets, self.sizes, self.arc_counts))
        nodes, arcs = ranges(starts, sizes), ranges(self.arc_offsets[starts], arc_counts)
        node_offsets = offsets_of(sizes)
        shifts = np.repeat((node_offsets[:-1] - starts).astype(np.int32), arc_counts)
        return GraphSet(
            node_offsets,
            offsets_of(self.degrees[nodes]),
            self.neighbors[arcs] + shifts,
            **self._values_at(positions, nodes, arcs),
        )

    def _values_at(self, graphs: Any, nodes: Any, arcs: Any) -> dict[str, Any]:
        index = dict.fromkeys(_OF_GRAPHS, graphs)
        index |= dict.fromkeys(NODE_FIELDS.values(), nodes) | dict.fromkeys(EDGE_FIELDS.values(), arcs)
        values = {name: array[index[name]] for name, array in self.arrays().items() if name in index}
        return values | self._origin()

    def _origin(self) -> dict[str, Any]:
        """The fields that hold for every part of the set."""
        return {name: getattr(self, name) for name in ("target_names", "attribute_scale", "options")}

    def arrays(self) -> dict[str, np.ndarray]:
        """The arrays that are set, by field."""
        return {name: array for name in _ARRAYS if (array := getattr(self, name)) is not None}

    def to_tuple(self) -> "GraphsTuple":
        from jaxwl._graphs.tagged_tuple import tuple_of

        return tuple_of(self)


def concatenate(sets: Sequence[GraphSet], names: Sequence[str] | None = None) -> GraphSet:
    """One set from one or more, which must carry the same kinds of signal. `names` serve the error.

    Targets, ids and SMILES are kept if every set has them. The input options are those of the first set.
    """
    if len(sets) > 1 and not all(map(len, sets)):  # an empty set has no say in the kinds of signal
        kept = [position for position, graphs in enumerate(sets) if len(graphs)] or [0]
        sets, names = [sets[at] for at in kept], names and [names[at] for at in kept]
    if len(sets) == 1:
        return sets[0]
    starts = offsets_of([len(graphs) for graphs in sets])
    for position, graphs in enumerate(sets):
        if graphs.signals != sets[0].signals:
            names = names or [f"graph {start}" for start in starts]
            sets[0].signals.require(graphs.signals, names[0], names[position])

    def if_all_have(name: str) -> np.ndarray | None:
        parts = [getattr(graphs, name) for graphs in sets]
        if any(part is None or part.shape[1:] != parts[0].shape[1:] for part in parts):
            return None
        return np.concatenate(parts)

    def if_any_has(name: str, filled: Callable[[GraphSet], np.ndarray]) -> np.ndarray | None:
        if all(getattr(graphs, name) is None for graphs in sets):
            return None
        return np.concatenate([filled(graphs) for graphs in sets])

    values: dict[str, Any] = {name: if_all_have(name) for name in ("labels", "attributes", *_OF_GRAPHS)}
    shifts = offsets_of([graphs.node_count for graphs in sets]).tolist()
    return GraphSet(
        offsets_of(np.concatenate([graphs.sizes for graphs in sets])),
        offsets_of(np.concatenate([graphs.degrees for graphs in sets])),
        np.concatenate([graphs.neighbors + shift for graphs, shift in zip(sets, shifts, strict=False)]),
        weights=if_any_has("weights", GraphSet.arc_weights),
        masses=if_any_has("masses", GraphSet.node_masses),
        edge_labels=if_any_has("edge_labels", GraphSet.arc_labels),
        **values,
        **sets[0]._origin(),
    )
