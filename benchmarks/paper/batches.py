"""A data set as padded jraph batches, in which the nodes of a graph that 1-WL cannot tell apart are one node.

Such nodes have equal states in every layer. So with their count as a weight, outputs, batch statistics and
gradients are those of the whole graph, at a fraction of the work.
"""

import math
from collections.abc import Iterator

import jraph
import numpy as np
import scipy.sparse

import jaxwl

BATCH_SIZE = 64
_PADDING_STEP = 1.15  # batches are padded to a power of this times the mean batch, so that few shapes compile


class Dataset:
    """The input of a node is its label, one-hot, or else the constant 1."""

    def __init__(self, graphs: jraph.GraphsTuple) -> None:
        self.classes = np.unique(graphs.globals, return_inverse=True)[1]
        self.class_count = int(self.classes.max()) + 1
        self.sizes = np.asarray(graphs.n_node, np.float32)
        graph_of = np.repeat(np.arange(len(self.classes)), graphs.n_node)
        colors = jaxwl.wl_colors(graphs)
        _, kept, merged, self.counts = np.unique(
            graph_of * len(colors) + colors, return_index=True, return_inverse=True, return_counts=True
        )
        labels = np.unique(graphs.nodes.get("label", 0 * colors), return_inverse=True)[1]
        self.inputs = np.eye(labels.max() + 1, dtype=np.float32)[labels[kept]]
        arcs = (np.ones(len(graphs.senders), np.float32), (graphs.receivers, merged[graphs.senders]))
        self.arcs = scipy.sparse.csr_array(arcs, shape=(len(colors), len(kept)))[kept]
        self.offsets = np.searchsorted(graph_of[kept], np.arange(len(self) + 1))

    def __len__(self) -> int:
        return len(self.classes)

    def batches(self, positions: np.ndarray) -> Iterator[jraph.GraphsTuple]:
        """The graphs at `positions`, in that order."""
        for start in range(0, len(positions), BATCH_SIZE):
            yield self._batch(positions[start : start + BATCH_SIZE])

    def _batch(self, positions: np.ndarray) -> jraph.GraphsTuple:
        n_node = np.diff(self.offsets)[positions]
        shifts = np.repeat(self.offsets[positions] - (np.cumsum(n_node) - n_node), n_node)
        nodes = np.arange(len(shifts)) + shifts
        arcs = self.arcs[nodes].tocoo()
        batch = jraph.GraphsTuple(
            nodes={"inputs": self.inputs[nodes], "count": self.counts[nodes].astype(np.float32)},
            edges=arcs.data,
            senders=(arcs.col - shifts[arcs.row]).astype(np.int32),
            receivers=arcs.row.astype(np.int32),
            globals={"size": self.sizes[positions], "class": self.classes[positions]},
            n_node=n_node,
            n_edge=np.diff(self.arcs.indptr[self.offsets])[positions],
        )
        usual = np.array([len(self.counts), self.arcs.nnz]) * BATCH_SIZE / len(self)
        excess = max(len(nodes) / usual[0], arcs.nnz / usual[1], _PADDING_STEP)
        node_room, arc_room = (usual * _PADDING_STEP ** math.ceil(math.log(excess, _PADDING_STEP))).astype(
            int
        )
        return jraph.pad_with_graphs(batch, node_room + 2, arc_room + 1, BATCH_SIZE + 1)
