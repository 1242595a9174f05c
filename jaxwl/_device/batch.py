"""The form in which models see graphs."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, Protocol, TypeAlias, TypedDict, TypeVar, runtime_checkable

import jax
import jax.numpy as jnp
import jraph
import numpy as np
from jaxtyping import Array, Float, Int

from jaxwl._device.policy import Policy
from jaxwl._device.segments import accurate_sums, reciprocal, rows_at
from jaxwl._graphs import GraphSet

AnyArray: TypeAlias = Array | np.ndarray
Tables = TypeVar("Tables")  # a pytree of arrays, each with a row for every node
States: TypeAlias = tuple[Float[Array, "n _"], ...]  # what a node keeps comes first, and what it sends last
Message: TypeAlias = Callable[[Array, Array | None], Array]  # of the sent states and the edge labels
Weighting: TypeAlias = Literal["mass", "count"]  # a neighbour weighs w·m, or n times that: 1 in a plain graph


@runtime_checkable
class Structure(Protocol):
    """A row for each node, computed on the host from the edges alone."""

    def __call__(self, graphs: GraphSet, /) -> np.ndarray: ...


class NodeValues(TypedDict, total=False):
    label: Int[AnyArray, " nodes"]
    attributes: Float[AnyArray, "nodes columns"]
    attribute_rest: Float[AnyArray, "nodes columns"]  # what float32 lost
    mass: Float[AnyArray, " nodes"]
    structure: Float[AnyArray, "nodes counts"]


class EdgeValues(TypedDict, total=False):
    label: Int[AnyArray, " arcs"]
    weight: Float[AnyArray, " arcs"]


class Limits(NamedTuple):
    degree: int
    size: int


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Batch:
    """Graphs in arrays of static shape. Nodes lie graph after graph, and arcs in any order.

    A padding graph has size 0 and nodes without mass. A padding arc has a receiver past the last node, so sums
    drop it.
    """

    nodes: NodeValues
    edges: EdgeValues
    senders: Int[AnyArray, " arcs"]
    receivers: Int[AnyArray, " arcs"]
    graph: Int[AnyArray, " nodes"]
    sizes: Int[AnyArray, " graphs"]
    starts: Int[AnyArray, " graphs+1"]  # where each graph's nodes begin
    policy: Policy = field(metadata={"static": True})
    side: int | None = field(
        default=None, metadata={"static": True}
    )  # a bound on the sizes, for dense models
    # Bounds that let sums take fewer limbs, or None where the number of nodes is the only one known.
    limits: Limits | None = field(default=None, metadata={"static": True})
    copies: Float[Array, " nodes"] | None = None  # if some nodes stand for several

    @property
    def node_count(self) -> int:
        return len(self.graph)

    @property
    def uniform(self) -> bool:
        """Whether all nodes of a graph have one mass."""
        return "mass" not in self.nodes and self.copies is None

    def ranks(self) -> Int[Array, " nodes"]:
        """Each node's place in its graph."""
        return jnp.arange(self.node_count, dtype=jnp.int32) - rows_at(self.starts, self.graph)

    def lengths(self) -> Int[Array, " nodes"]:
        """How many nodes the batch holds of each node's graph; 0 for padding."""
        return rows_at(jnp.where(self.sizes > 0, jnp.diff(self.starts), 0), self.graph)

    def shares(self) -> Float[Array, " graphs"]:
        """1 / n, or 0 for padding."""
        return jnp.where(self.sizes > 0, reciprocal(jnp.maximum(self.sizes, 1).astype(jnp.float32)), 0)

    def masses(self) -> Float[Array, " nodes"]:
        if "mass" in self.nodes:
            return jnp.where(rows_at(self.sizes, self.graph) > 0, self.nodes["mass"], 0)
        return rows_at(self.shares(), self.graph) * (1 if self.copies is None else self.copies)

    # A message-passing network needs only the next three methods, which `TreeBatch` has too.

    def map_nodes(self, function: Callable[[NodeValues], Tables]) -> Tables:
        """`function` of the nodes' values. It may return one row for all."""
        rows = function(self.nodes)
        return jax.tree.map(lambda x: jnp.broadcast_to(x, (self.node_count, x.shape[1])), rows)

    def propagate(
        self,
        layer: int,
        states: States,
        message: Message,
        update: Callable[[Array, Array, Array], Tables],
        weighting: Weighting,
    ) -> Tables:
        """update(kept state, Σ_x α(x)·message(state sent by x), Σ_x α(x)) at every node."""
        alpha = jnp.ones(self.node_count, jnp.float32) if weighting == "count" else self.masses()
        if weighting == "count" and not self.uniform:
            alpha = self.masses() * rows_at(self.sizes, self.graph)
        alpha = (rows_at(alpha, self.senders) * self.edges.get("weight", 1))[:, None]
        labels = jnp.asarray(self.edges["label"]) if self.has_edge_labels else None
        terms = alpha * message(rows_at(states[-1], self.senders), labels)
        return update(states[0], *(accurate_sums(x, self.receivers, self.node_count) for x in (terms, alpha)))

    def mean(self, layer: int, values: Float[Array, "nodes width"]) -> Float[Array, "graphs width"]:
        """The mean of a layer's values over each graph, under its masses."""
        graph = jnp.where(self.lengths() > 0, self.graph, len(self.sizes))
        return accurate_sums(self.masses()[:, None] * values, graph, len(self.sizes))

    @property
    def has_edge_labels(self) -> bool:
        return "label" in self.edges


AnyBatch: TypeAlias = Batch | jraph.GraphsTuple
