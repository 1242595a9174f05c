"""An ensemble without its weights: a module, how many members share it, and the batches that suit it."""

import dataclasses
from collections.abc import Callable, Iterable, Iterator
from functools import cache, lru_cache, partial
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import jraph
import numpy as np
from jaxtyping import Array, Float

from jaxwl._core.errors import InputError, check_choice, check_integer
from jaxwl._device import packing
from jaxwl._device.batch import Batch
from jaxwl._device.executor import Job, Weights, compile_for, run_members
from jaxwl._device.packing import Capacity
from jaxwl._device.policy import Policy, current_policy
from jaxwl._device.tensors import split_by_side
from jaxwl._device.tree_batch import TreeBatch
from jaxwl._device.tuples import as_batch, as_tuple
from jaxwl._embed.rows import ALLOWANCE_UNIT, signal_tag
from jaxwl._graphs import GraphSet, Signals
from jaxwl._models import MODELS
from jaxwl._models.dense import Dense
from jaxwl._models.member import CertifiedMember, Member
from jaxwl._models.mpnn import MPNN

CUSTOM = "custom"  # the model of a user's own module
_SORTING_FLOATS = 256  # a node; below it, reordering graphs takes longer than the trees that it saves
# The least and the most of each integer setting.
LIMITS = {"members": (1, 4096), "depth": (0, 64), "width": (1, 8192)}


class Network:
    """`rows` is the compiled function of the weights and a batch, and `streamed(policy)` its form for long jobs."""

    def __init__(self, member: Any, members: int) -> None:
        self.member, self.members = member, members
        self.built_in = isinstance(member, Member)
        self.structure = member.structure if self.built_in else None
        self._tree_shapes: dict[tuple[Any, ...], list[Any]] = {}
        self.rows = jax.jit(self._rows, static_argnames="method")
        self.streamed = cache(lambda policy: compile_for(policy, self._rows, "method"))

    def __reduce__(self) -> tuple[Any, ...]:
        return network_of, (self.member, self.members)

    def draw(self, seed: int, signals: Signals) -> Weights:
        """Fresh weights. Those of built-in members do not depend on the signals."""
        if self.built_in:
            return self.member.draw(np.random.default_rng(seed), self.members)
        with jax.ensure_compile_time_eval():
            graphs = jax.tree.map(jnp.asarray, as_tuple(self.example(signals)))
            keys = jax.random.split(jax.random.key(seed), self.members)
            variables = dict(jax.vmap(self.member.init, (0, None))(keys, graphs))
        weights = jax.tree.map(np.asarray, dict(variables.pop("params", {})))
        if variables:
            raise InputError(f"a frozen member can hold only 'params', but this one has {min(variables)!r}")
        return weights

    def draw_traced(self, key: Array, signals: Signals, seed_of: Callable[[Any], int]) -> Weights:
        """The same weights from a traced key. The host draws them, so they agree on every device."""
        key = jax.random.key_data(key) if jnp.issubdtype(key.dtype, jax.dtypes.prng_key) else key
        shapes = jax.tree.map(lambda x: jax.ShapeDtypeStruct(x.shape, x.dtype), self.draw(0, signals))
        return jax.pure_callback(
            lambda key: self.draw(seed_of(key), signals), shapes, key, vmap_method="sequential"
        )

    def _outputs(
        self, weights: Weights, graphs: Any, method: str | None = None
    ) -> Float[Array, "n features"]:
        """The members' outputs side by side."""
        if self.built_in:
            batch = graphs if isinstance(graphs, TreeBatch) else as_batch(graphs, self.structure)
            together = batch.policy.vmap_floats // self.member.working_floats(batch)
        else:
            batch, together = _for_custom_module(graphs), self.members
        rows = run_members(self.member, weights, self.members, together, batch, method)
        if not self.built_in and not method and len(rows) != len(batch.n_node):  # type: ignore[union-attr]
            raise InputError(f"a member must return a row for each graph, not {len(rows)} rows")
        return rows

    def _rows(
        self, weights: Weights, graphs: Any, stamp: Any = None, method: str | None = None
    ) -> Float[Array, "n features"]:
        if method or not isinstance(self.member, CertifiedMember):
            return self._outputs(weights, graphs, method)
        batch = as_batch(graphs)
        allowance = self.member.allowance(jax.lax.stop_gradient(batch)) * ALLOWANCE_UNIT
        tail = [stamp] * self.member.stamped + [allowance, signal_tag(signals_in(batch.nodes))]
        columns = [jnp.full(len(allowance), entry, jnp.float32)[:, None] for entry in tail]
        return jnp.concatenate([self._outputs(weights, batch) * self.members**-0.5, *columns], axis=1)

    def check(self, graphs: GraphSet) -> None:
        if self.built_in:
            self.member.check(graphs)

    def jobs(self, graphs: GraphSet, policy: Policy) -> Iterable[Job]:
        """The fastest way through `graphs`, in any order."""
        member = self.member
        if isinstance(member, Dense):
            return _by_size(graphs, partial(self.packed, policy=policy))
        worthwhile = isinstance(member, MPNN) and self.members * member.width >= policy.merging_floats
        if not worthwhile or packing.TINY.holds(graphs):
            return self.packed(graphs, policy)
        from jaxwl._device.merging import tree_jobs  # it loads Numba, which takes a while

        values = (graphs.signals, graphs.edge_labels is None)
        shapes = self._tree_shapes.setdefault((policy, *values), [])
        merged = partial(tree_jobs, merging=member, members=self.members, policy=policy, shapes=shapes)
        # A neighbour that weighs 1/n makes trees equal only among graphs of one size.
        sorting_pays = member.weighting == "mass" and self.members * member.width >= _SORTING_FLOATS
        return _by_size(graphs, merged) if sorting_pays else merged(graphs)

    def packed(self, graphs: GraphSet, policy: Policy, capacity: Capacity | None = None) -> list[Job]:
        """Plain batches in input order, all of `capacity` if it is given."""
        nodes = policy.batch_nodes * (self.member.batch_factor(graphs.signals) if self.built_in else 1)
        limits = packing.usual_limits(graphs) if isinstance(self.member, CertifiedMember) else None

        def batch(start: int, stop: int, capacity: Capacity, side: int | None = None) -> Batch:
            return packing.pack(graphs.slice(start, stop), capacity, policy, self.structure, limits, side)

        spans: Iterator[Any] = packing.split(graphs, capacity or packing.usual_capacity(graphs, nodes))
        if isinstance(self.member, Dense) and capacity:
            spans = ((*span, int(graphs.sizes.max())) for span in spans)
        elif isinstance(self.member, Dense):
            spans = split_by_side(graphs.sizes, self.member.axes, policy)
        return [Job(slice(*span[:2]), span[1] - span[0], partial(batch, *span)) for span in spans]

    def example(self, signals: Signals) -> Batch:
        """A batch with these signals, for the shapes of weights and rows."""
        labels = np.zeros(1, np.int64) if signals.labels else None
        attributes = np.zeros((1, signals.attribute_width)) if signals.attribute_width else None
        loop = GraphSet(
            np.arange(2), np.arange(2), np.zeros(1, np.int32), labels=labels, attributes=attributes
        )
        return self.packed(loop, current_policy())[0].batch()


def _by_size(graphs: GraphSet, jobs: Callable[[GraphSet], Iterable[Job]]) -> Iterable[Job]:
    """Jobs in which graphs of like size share a batch."""
    order = np.argsort(-graphs.sizes, kind="stable")
    found = jobs(graphs.take(order) if len(graphs) > 1 else graphs)
    placed = (job._replace(positions=order[job.positions]) for job in found)
    return list(placed) if isinstance(found, list) else placed


def signals_in(nodes: Any) -> Signals:
    """The kinds of signal among a batch's node values."""
    width = int(np.prod(nodes["attributes"].shape[1:])) if "attributes" in nodes else 0
    return Signals("label" in nodes, width)


def _for_custom_module(graphs: Batch | jraph.GraphsTuple) -> jraph.GraphsTuple:
    """A packed GraphsTuple, with any further values that the caller put in."""
    packed: Any = as_tuple(as_batch(graphs))
    if isinstance(graphs, Batch):
        return packed
    given: Any = graphs
    return packed._replace(
        nodes=given.nodes | packed.nodes,
        edges=given.edges | packed.edges,
        globals=packed.globals | given.globals,
    )


def network_of(member: nn.Module, members: int) -> Network:
    """Ensembles of equal modules share a network, and with it their compiled code."""
    try:
        return _shared_network(member, members)
    except TypeError:  # a module with a list among its fields
        return Network(member, members)


_shared_network = lru_cache(maxsize=64)(Network)


def member_settings(member: Any) -> dict[str, Any]:
    """The settings of a built-in member, or the defaults of its class."""
    names = [field.name for field in dataclasses.fields(member) if field.name not in ("parent", "name")]
    return {name: getattr(member, name) for name in names}


def chosen_network(model: str | nn.Module, settings: dict[str, Any]) -> tuple[str, Network]:
    """The name and network of a model or module, under settings that are None where they were not given."""
    given = {name: value for name, value in settings.items() if value is not None}
    for name in given.keys() & LIMITS.keys():
        given[name] = check_integer(name, given[name], minimum=LIMITS[name][0], maximum=LIMITS[name][1])
    if isinstance(model, nn.Module):
        if misplaced := given.keys() - {"members"}:
            raise InputError(f"set {min(misplaced)} on your module, not on the ensemble")
        return CUSTOM, network_of(model, given.get("members", 1))
    if check_choice("model", model, MODELS) == "certified" and "aggregation" in given:
        if check_choice("aggregation", given["aggregation"], ("normalized", "local")) == "local":
            model = "simplex"  # scalar members are too weak for local δW
        else:
            del given["aggregation"]
    member_class = MODELS[model]
    known = {"members": member_class.default_members, **member_settings(member_class)}
    if unknown := given.keys() - known.keys():
        raise InputError(f"model {model!r} has no setting {min(unknown)!r}; it has {', '.join(known)}")
    members = (given := known | given).pop("members")
    return model, network_of(member_class(**given), members)
