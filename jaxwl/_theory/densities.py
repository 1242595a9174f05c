"""Homomorphism densities of trees, by one pass over each distinct branch."""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from jaxwl._core.errors import InputError, check_integer
from jaxwl._core.progress import progress_bar
from jaxwl._core.threads import map_in_threads
from jaxwl._device.packing import Capacity, padded, split, usual_capacity
from jaxwl._device.policy import current_policy, local_devices
from jaxwl._device.segments import rows_at
from jaxwl._inputs import to_graph_set
from jaxwl._theory.shapes import Program, program_of, program_up_to

MAX_VALUES = 2**30  # of the result, and of one graph's nodes times the distinct branches


def tree_densities(
    graphs: Any, max_order: int | None = None, *, trees: Any = None, progress: bool | None = None
) -> Float[np.ndarray, "graphs trees"]:
    """t(T, G) = Σ_φ Π_{v ∈ V(T)} m(φ(v)) Π_{uv ∈ E(T)} w(φ(u), φ(v)), over all maps φ: V(T) → V(G).

    For a plain graph that is hom(T, G) / n^|V(T)|. Node signals play no part. Values are float64, since those
    of sparse graphs are tiny.

    Args:
        max_order: a column for each of `all_trees(max_order)`. The default is 6.
        trees: instead, a column for this tree or for each of these.

    >>> import networkx as nx
    >>> tree_densities([nx.complete_graph(2), nx.star_graph(3)], max_order=3).tolist()
    [[1.0, 0.5, 0.25], [1.0, 0.375, 0.1875]]
    >>> tree_densities(nx.complete_graph(2), trees=nx.path_graph(5)).tolist()
    [[0.0625]]
    """
    if trees is not None and max_order is not None:
        raise InputError("give either max_order or trees, not both")
    if trees is None:
        program = program_up_to(check_integer("max_order", 6 if max_order is None else max_order, minimum=1))
    else:
        program = program_of(trees)
    graphs = to_graph_set(graphs)
    graphs.require_unit_weights("a tree density")
    branches, columns = len(program.branch_offsets) - 1, len(program.tree_offsets) - 1
    if (values := max(len(graphs) * columns, int(graphs.sizes.max(initial=0)) * branches)) > MAX_VALUES:
        raise InputError(
            f"the densities need {values:,} values, above the limit of {MAX_VALUES:,}; use fewer trees"
        )
    rows = np.ones((len(graphs), columns))
    if not rows.size or not branches:
        return rows
    devices = local_devices()

    def run(job: tuple[int, tuple[int, int, Capacity]]) -> int:
        number, (start, stop, room) = job
        part = graphs.slice(start, stop)
        masses = part.node_masses()
        batch = (
            padded(masses, room.nodes, np.float64),
            padded(np.repeat(np.arange(len(part)), part.sizes), room.nodes, np.int32, len(part)),
            padded(part.arc_weights() * masses[part.neighbors], room.arcs, np.float64),
            *(
                padded(ends, room.arcs, np.int32, part.node_count)
                for ends in (part.neighbors, part.arc_owners())
            ),
        )
        with jax.enable_x64(True), jax.default_device(devices[number % len(devices)]):
            rows[start:stop] = np.asarray(_densities(program, *batch, room.graphs))[:, : len(part)].T
        return len(part)

    with progress_bar("Tree densities", len(graphs), progress) as advance:
        for count in map_in_threads(
            run, enumerate(split(graphs, usual_capacity(graphs, current_policy().batch_nodes)))
        ):
            advance(count)
    return rows


@partial(jax.jit, static_argnums=6)
def _densities(
    program: Program,
    masses: Float[Array, " nodes"],
    homes: Array,
    alpha: Float[Array, " arcs"],
    senders: Array,
    receivers: Array,
    count: int,
) -> Float[Array, "trees graphs"]:
    """A branch sends u the value Σ_x α_u(x)·f(x), where f is the product of what its own branches send."""
    summed = partial(jax.ops.segment_sum, indices_are_sorted=True, mode="promise_in_bounds")

    def product(sent: Array, offsets: Any, shape: Array, first: Array) -> Array:
        children: Any = program.children
        return jax.lax.fori_loop(
            offsets[shape], offsets[shape + 1], lambda at, f: f * sent[children[at]], first
        )

    def send(branch: Array, sent: Array) -> Array:
        rooted = product(sent, program.branch_offsets, branch, jnp.ones_like(masses))
        return sent.at[branch].set(summed(alpha * rows_at(rooted, senders), receivers, len(masses)))

    branches = len(program.branch_offsets) - 1
    sent = jax.lax.fori_loop(0, branches, send, jnp.zeros((branches, len(masses))))
    return jax.lax.map(
        lambda tree: summed(product(sent, program.tree_offsets, tree, masses), homes, count),
        jnp.arange(len(program.tree_offsets) - 1),
    )
