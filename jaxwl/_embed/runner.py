"""How the members of an ensemble are run. This base serves any Flax module; subclasses know their model."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeAlias

import jax
import jax.numpy as jnp
import jraph
import numpy as np
from jaxtyping import Array, Float

from jaxwl._core.errors import InputError
from jaxwl._device import packing
from jaxwl._device.devices import on_cpu, run_batches
from jaxwl._graphs import GraphSet

Weights: TypeAlias = dict[str, Any]  # a member's Flax `params`, stacked along a first axis of members

_NOISE = 2.0**-13  # rows of equal graphs differ by less than this share of their length


def side_by_side(outputs: Float[Array, "members n ..."]) -> Float[Array, "n features"]:
    return jnp.moveaxis(outputs, 0, 1).reshape(outputs.shape[1], -1)


def differences(rows: np.ndarray, other_rows: np.ndarray) -> np.ndarray:
    """The Euclidean distances between rows, less what rounding could explain."""
    from scipy.spatial.distance import cdist

    distances = cdist(rows, other_rows)
    distances -= _NOISE * np.linalg.norm(rows, axis=1)[:, None]
    distances -= _NOISE * np.linalg.norm(other_rows, axis=1)
    return np.maximum(distances, 0, out=distances)


@dataclass(frozen=True, eq=False)
class Runner:
    member: Any
    members: int

    def draw(self, seed: int, example: jraph.GraphsTuple) -> Weights:
        """Fresh weights. Those of built-in members do not depend on `example`."""
        if hasattr(self.member, "ranges"):
            return self.member.draw(np.random.default_rng(seed), self.members)
        keys = jax.random.split(jax.random.key(seed), self.members)
        with jax.ensure_compile_time_eval():
            variables = dict(jax.vmap(self.member.init, (0, None))(keys, jax.tree.map(jnp.asarray, example)))
        weights = jax.tree.map(np.asarray, dict(variables.pop("params", {})))
        if variables:
            raise InputError(f"a frozen member can hold only 'params', but this one has {min(variables)!r}")
        return weights

    def each_member(self, weights: Weights, *arguments: Any, method: Any = None) -> Any:
        """The member's `method` on the same arguments for all members, stacked."""

        def one(weights: Weights) -> Any:
            return self.member.apply({"params": weights}, *arguments, method=method)

        with jax.default_matmul_precision("highest"):
            return jax.vmap(one, axis_size=self.members)(weights)

    def apply(self, weights: Weights, batch: jraph.GraphsTuple) -> Float[Array, "graphs features"]:
        outputs = self.each_member(weights, jax.tree.map(jnp.asarray, batch))
        if outputs.shape[1:2] != batch.n_node.shape:
            raise InputError(f"a member must return a row for each graph, not shape {outputs.shape[1:]}")
        return side_by_side(outputs)

    def apply_nodes(self, weights: Weights, batch: jraph.GraphsTuple) -> Float[Array, "nodes features"]:
        if not hasattr(self.member, "node_states"):
            raise InputError("this model has no node embeddings; 'certified' and 'features' do")
        return side_by_side(self.each_member(weights, batch, method="node_states")[-1])

    @cached_property
    def jitted(self) -> Callable[[Weights, jraph.GraphsTuple], Array]:
        return jax.jit(self.apply)

    def pack(self, graphs: GraphSet) -> Iterator[jraph.GraphsTuple]:
        """Batches in input order. On a CPU they are small enough to stay in its cache."""
        usual = packing.usual_capacity(graphs, 2**13 if on_cpu() else 2**16)
        for start, stop, room in packing.split(graphs, usual):
            yield packing.pack(graphs.slice(start, stop), np.arange(start, stop), room)

    def embed(self, weights: Weights, graphs: GraphSet) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """(positions, their rows), in any order."""
        jobs = packing.with_positions(self.pack(graphs))
        for positions, rows in run_batches(self.apply, weights, jobs):
            yield positions, rows[: len(positions)]

    def lower_bound(self, weights: Weights, rows: np.ndarray, other_rows: np.ndarray) -> np.ndarray:
        raise InputError(
            "this model has no certificate, so it bounds nothing; model='certified' has one, "
            "and 'gin' and 'graphconv' have a loose one under aggregation='normalized'"
        )

    def distinguishes(self, weights: Weights, pair: GraphSet, rows: np.ndarray) -> bool:
        """Whether `rows`, the embeddings of the two graphs in `pair`, differ by more than rounding."""
        return bool(differences(rows[:1], rows[1:]).item())
