"""A prediction, shared out among the nodes of its graph.

The readout gives each feature its part of prediction − baseline. A feature is a compressed count of nodes, so
its part goes to the nodes that it counted. The rest, such as what the graph lacks, is spread evenly.
"""

from collections.abc import Iterator

import numpy as np
from jaxtyping import Float, Int

from jaxwl._core.errors import InputError
from jaxwl._graphs import GraphSet
from jaxwl._predict.encoder import Encoder
from jaxwl._predict.readout import Readout

_NODES_AT_ONCE = 2**13  # each has a term for every feature


def node_scores(
    encoder: Encoder,
    readout: Readout,
    graphs: GraphSet,
    rows: Float[np.ndarray, "graphs features"],
    target: int,
    codes: Int[np.ndarray, " graphs"],
    totals: Float[np.ndarray, " graphs"],
) -> Iterator[Float[np.ndarray, " nodes"]]:
    """Each graph's scores for `target` and, for classes, its class in `codes`. They add up to its total."""
    if not encoder.counts_nodes:
        raise InputError(f"the model {encoder.ensemble.model!r} cannot explain; 'motifs' and 'features' can")
    unit = np.broadcast_to(readout.unit, readout.target_count)[target]
    parts = readout.slopes(rows, target, codes) * rows
    starts = np.unique(graphs.node_offsets[:-1] // _NODES_AT_ONCE, return_index=True)[1].tolist()
    for start, stop in zip(starts, [*starts[1:], len(graphs)], strict=False):
        some = encoder.centered(graphs.slice(start, stop))
        terms = np.split(encoder.ensemble.embed_nodes(some, method="node_terms"), some.node_offsets[1:-1])
        for own, part, total in zip(terms, parts[start:stop], totals[start:stop], strict=True):
            counts = own.sum(axis=0, dtype=np.float64)
            scores = own @ np.divide(part, counts, out=np.zeros_like(counts), where=counts > 0)
            yield unit * (scores + (total / unit - scores.sum()) / len(scores))
