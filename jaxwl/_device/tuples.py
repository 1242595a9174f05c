"""Between jraph's GraphsTuples and batches. Nothing here is validated, so it all works on tracers."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import jax
import jax.numpy as jnp
import jraph
import numpy as np
from jaxtyping import Array

from jaxwl._core.errors import InputError
from jaxwl._device.batch import AnyBatch, Batch, EdgeValues, NodeValues, Structure
from jaxwl._device.packing import attribute_arrays, padded
from jaxwl._device.policy import current_policy
from jaxwl._device.segments import rows_at
from jaxwl._graphs import bits, build_graphs
from jaxwl._graphs.arrays import bare_signals
from jaxwl._graphs.fields import DEFAULTS
from jaxwl._graphs.labels import label_codes, short_codes

_NOWHERE = np.iinfo(np.int32).max  # the receiver of a padding arc
_NODE_KEYS = {*NodeValues.__annotations__, "graph", "rank"}


def numeric_tuple(graphs: jraph.GraphsTuple, *, strict: bool = True) -> jraph.GraphsTuple:
    """The same graphs with named values that JAX can hold. `strict` refuses a value whose role is unknown."""
    if not (hasattr(graphs, "n_node") and hasattr(graphs, "senders")):
        raise InputError(
            f"apply takes a jraph.GraphsTuple, not a {type(graphs).__name__}; embed takes any graphs"
        )
    nodes, edges, found = graphs.nodes, graphs.edges, graphs.globals
    if nodes is not None and not isinstance(nodes, Mapping):
        nodes = {"label" if "labels" in bare_signals(nodes, DEFAULTS) else "attributes": nodes}
    nodes, edges, found = (
        {key: array for key, array in values.items() if array is not None}
        if isinstance(values, Mapping)
        else {}
        for values in (nodes, edges, found)
    )
    for values, known in ((nodes, _NODE_KEYS), (edges, EdgeValues.__annotations__)):
        unknown = [key for key in values if key not in known and not key.endswith(bits.SUFFIX)]
        if unknown and strict and "position" not in found:
            raise InputError(
                f"the batch has the unknown key {unknown[0]!r}; call node values label, attributes or mass, "
                "and edge values weight or label"
            )
        if "label" in values:
            values["label"] = _codes(values["label"])
    if isinstance(attributes := nodes.get("attributes"), np.ndarray) and attributes.dtype == np.float64:
        nodes |= attribute_arrays(attributes, len(attributes))
    if not nodes and not isinstance(graphs.n_node, jax.core.Tracer):
        nodes["graph"] = np.zeros(np.asarray(graphs.n_node).sum(), np.int32)  # its length counts the nodes
    senders, receivers = (
        np.zeros(0, np.int32) if x is None else x for x in (graphs.senders, graphs.receivers)
    )
    return jraph.GraphsTuple(nodes, edges, receivers, senders, found, graphs.n_node, graphs.n_edge)


def _codes(labels: Any) -> Any:
    if labels.ndim == 1 and labels.dtype == np.int32:
        return labels
    if not isinstance(labels, jax.core.Tracer):
        return short_codes(label_codes(labels, lambda position: f"label {position}"))
    if labels.size != len(labels):
        raise InputError(
            "a traced label must be one whole number; jaxwl.as_graphs turns other labels into those"
        )
    return labels.reshape(-1).astype(jnp.int32)


def as_batch(graphs: AnyBatch, structure: Structure | None = None) -> Batch:
    """Any GraphsTuple that lists both directions of its edges, with the `structure` that a model asks for."""
    batch = graphs if isinstance(graphs, Batch) else _from_tuple(numeric_tuple(graphs, strict=False))
    if structure is None or "structure" in batch.nodes:
        return batch
    return replace(batch, nodes={**batch.nodes, "structure": _on_host(structure, batch)})


def _from_tuple(graphs: Any) -> Batch:
    n_node, n_edge, senders, receivers = (
        jnp.asarray(x, jnp.int32).reshape(-1)
        for x in (graphs.n_node, graphs.n_edge, graphs.senders, graphs.receivers)
    )
    nodes: Any = {key: jnp.asarray(x) for key, x in graphs.nodes.items() if key in NodeValues.__annotations__}
    edges: Any = {key: jnp.asarray(x) for key, x in graphs.edges.items() if key in EdgeValues.__annotations__}
    for values in (nodes, edges):
        for key in values.keys() - {"label"}:
            shape = (len(values[key]),) if key in ("mass", "weight") else (len(values[key]), -1)
            values[key] = values[key].astype(jnp.float32).reshape(shape)
    if not nodes.get("attributes", np.ones(1)).size:
        nodes = {key: x for key, x in nodes.items() if not key.startswith("attribute")}
    if edgeless := not len(senders):  # XLA cannot gather from an empty array
        senders, receivers, edges = jnp.zeros(1, jnp.int32), jnp.full(1, _NOWHERE), {}
    starts = jnp.pad(jnp.cumsum(n_node), (1, 0))
    packed = graphs.globals if "position" in graphs.globals else {}
    padding = _is_padding(senders, receivers, starts, n_edge)
    sizes = jnp.where(~padding & packed.get("mask", True), n_node, 0)
    side = packed["present"].shape[1] if "present" in packed else None

    if graphs.nodes:
        count, copies = len(jax.tree.leaves(graphs.nodes)[0]), None
        graph = jnp.repeat(jnp.arange(len(sizes), dtype=jnp.int32), n_node, total_repeat_length=count)
    else:
        senders, receivers, graph, starts, copies = _without_node_count(senders, receivers, starts)
    receivers = jnp.where((rows_at(rows_at(sizes, graph), senders) > 0) & (not edgeless), receivers, _NOWHERE)
    return Batch(
        nodes, edges, senders, receivers, graph, sizes, starts, current_policy(), side, copies=copies
    )


def _is_padding(senders: Array, receivers: Array, starts: Array, n_edge: Array) -> Array:
    """jraph pads with loops at the first node of a graph, and a real graph lists no arc twice."""
    stops = jnp.cumsum(n_edge)
    ends = [x.at[arc].get(mode="clip") for x in (senders, receivers) for arc in (stops - n_edge, stops - 1)]
    return (n_edge > 1) & (jnp.stack(ends) == starts[None, :-1]).all(axis=0)


def _without_node_count(senders: Array, receivers: Array, starts: Array) -> tuple[Array, ...]:
    """A traced batch without node values has no static number of nodes, but the arcs bound those that have one.

    Those are renumbered, and in each graph one last node stands for all the isolated ones.
    """
    graphs, count = jnp.arange(len(starts), dtype=jnp.int32), len(senders) + len(starts)
    linked = jnp.unique(receivers, size=len(receivers), fill_value=_NOWHERE)
    before = jnp.searchsorted(linked, starts)
    senders, receivers = (
        jnp.searchsorted(linked, ends) + jnp.searchsorted(starts[1:], ends, side="right")
        for ends in (senders, receivers)
    )
    graph = jnp.repeat(graphs[:-1], jnp.diff(before) + 1, total_repeat_length=count)
    copies = (jnp.arange(count) < (before + graphs)[-1]).astype(jnp.float32)
    copies = copies.at[(before + graphs)[1:] - 1].set(jnp.diff(starts - before).astype(jnp.float32))
    return senders, receivers, graph, (before + graphs).at[-1].set(count), copies


def _on_host(structure: Structure, batch: Batch) -> Array:
    count, width = batch.node_count, structure(build_graphs([1], [], [])).shape[1]

    def compute(*arrays: Any) -> np.ndarray:
        starts, senders, receivers = map(np.asarray, arrays)
        sizes, real = np.diff(starts), receivers < count
        return padded(
            structure(build_graphs(sizes[sizes > 0], senders[real], receivers[real])), count, np.float32
        )

    receivers = jnp.where(jax.lax.stop_gradient(batch.edges.get("weight", 1)) > 0, batch.receivers, _NOWHERE)
    shape = jax.ShapeDtypeStruct((count, width), jnp.float32)
    return jax.pure_callback(compute, shape, batch.starts, batch.senders, receivers, vmap_method="sequential")


def as_tuple(batch: Batch, first: int = 0) -> jraph.GraphsTuple:
    """A batch as the manual describes it, whose graphs count from `first`. NumPy arrays stay NumPy arrays."""
    if batch.copies is not None:
        raise InputError("a traced batch needs an array of node values, which tells a custom module its size")
    xp = batch.graph.__array_namespace__()
    found = {"mask": batch.sizes > 0}
    found["position"] = xp.where(found["mask"], first + xp.arange(len(batch.sizes), dtype=np.int32), -1)
    if batch.side is not None:
        found["present"] = xp.arange(batch.side)[None] < batch.sizes[:, None]
    ranks = xp.arange(batch.node_count, dtype=np.int32) - batch.starts[batch.graph]
    length = {"minlength" if xp is np else "length": len(batch.sizes)}
    return jraph.GraphsTuple(
        nodes={**batch.nodes, "graph": batch.graph, "rank": ranks},
        edges=dict(batch.edges),
        senders=batch.senders,
        receivers=xp.where(batch.receivers < batch.node_count, batch.receivers, batch.senders),
        globals=found,
        n_node=xp.diff(batch.starts),
        n_edge=xp.bincount(batch.graph[batch.senders], **length).astype(np.int32),
    )
