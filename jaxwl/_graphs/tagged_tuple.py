"""The GraphsTuple that `read` and `as_graphs` return. Importing this module imports JAX."""

import jraph
import numpy as np
from numpy.typing import ArrayLike

from jaxwl._graphs.bits import SCALE_KEY, to_bits, with_bits
from jaxwl._graphs.fields import Fields
from jaxwl._graphs.graph_set import EDGE_FIELDS, NODE_FIELDS, GraphSet


class GraphsTuple(jraph.GraphsTuple):
    """A `jraph.GraphsTuple` that also knows its graphs' `ids`, and the options they were read with.

    Tuples that JAX or jraph make from it hold the same graphs, without these.
    """

    ids: np.ndarray | None = None
    smiles: np.ndarray | None = None
    target_names: tuple[str, ...] = ()
    options: Fields | None = None


class _Ends(np.ndarray):
    """`jraph.unbatch_np` renumbers nodes by `-=` on views of its argument. This makes that a copy."""

    def __isub__(self, other: ArrayLike) -> np.ndarray:  # type: ignore[misc, override]
        return np.asarray(self) - other  # type: ignore[operator]

    def __repr__(self) -> str:
        return repr(np.asarray(self))

    def __array_wrap__(  # type: ignore[override]
        self, array: np.ndarray, context: object = None, return_scalar: bool = False
    ) -> np.ndarray:
        """Whatever is computed from these is a plain array or number."""
        return array[()] if return_scalar else np.asarray(array)


def tuple_of(graphs: GraphSet) -> GraphsTuple:
    arrays = graphs.arrays()
    nodes = with_bits({key: arrays[name] for key, name in NODE_FIELDS.items() if name in arrays})
    if graphs.attributes is not None:
        nodes[SCALE_KEY] = to_bits(np.array([graphs.attribute_scale])).repeat(graphs.node_count, axis=0)
    result = GraphsTuple(
        nodes=nodes,
        edges=with_bits({key: arrays[name] for key, name in EDGE_FIELDS.items() if name in arrays}),
        senders=graphs.neighbors.view(_Ends),
        receivers=graphs.arc_owners().view(_Ends),
        globals=graphs.targets,
        n_node=graphs.sizes.astype(np.int32),
        n_edge=graphs.arc_counts.astype(np.int32),
    )
    result.ids, result.smiles, result.options = graphs.ids, graphs.smiles, graphs.options
    result.target_names = graphs.target_names
    return result
