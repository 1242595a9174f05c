"""Running the members that hold a dense tensor for each graph."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import jax
import jraph
import numpy as np

from jaxwl._core.errors import InputError
from jaxwl._device import packing
from jaxwl._device.devices import on_cpu
from jaxwl._embed.runner import Runner, Weights
from jaxwl._graphs import GraphSet, offsets_of

_SIDES = np.array(
    [8, 12, 16, 20, 24, 32, 40, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 384, 512, 768, 1024]
)
_COMPILATION_ENTRIES = 2**16  # a few runs of so many take as long on a CPU as one shape takes to compile


def _padded_sides(sizes: np.ndarray, axes: int) -> np.ndarray:
    """Powers of two, and the sides between and below them that spare more work than their compilation costs."""
    snug = _SIDES[np.searchsorted(_SIDES, sizes)]
    sides = snug.copy()
    worthwhile = _COMPILATION_ENTRIES if on_cpu() else 256 * _COMPILATION_ENTRIES
    for side, larger in pairwise(_SIDES.tolist()):
        usual = packing.round_up(max(side, 32 if axes == 2 else 16))
        if side < usual and np.count_nonzero(sides == side) * (usual**axes - side**axes) < worthwhile:
            sides[sides == side] = larger
    if (
        sides**axes
    ).sum() > 4 * worthwhile:  # a long job gains more from a fit than from sharing shapes with others
        for side in np.unique(sides):
            sides[sides == side] = snug[sides == side].max()
    return sides


class DenseRunner(Runner):
    def each_member(self, weights: Weights, *arguments: Any, method: Any = None) -> Any:
        """One member after another, so that memory does not grow with their number."""
        return jax.lax.map(lambda one: self.member.apply({"params": one}, *arguments, method=method), weights)

    def _check_sizes(self, graphs: GraphSet) -> None:
        if (large := graphs.sizes > self.member.max_nodes).any():
            at = int(large.argmax())
            raise InputError(
                f"graph {graphs.graph_ids()[at]}: has {graphs.sizes[at]:,} nodes, above this dense model's limit of "
                f"{self.member.max_nodes:,}; 'features' and 'certified' take any size"
            )

    def pack(self, graphs: GraphSet) -> Iterator[jraph.GraphsTuple]:
        self._check_sizes(graphs)
        return self._batches(graphs)

    def _batches(self, graphs: GraphSet) -> Iterator[jraph.GraphsTuple]:
        """Consecutive graphs, padded to the side of their largest. `slots` lists each tensor's nodes."""
        sides = _padded_sides(graphs.sizes, self.member.axes)
        large = not on_cpu() and (sides**self.member.axes).sum() > 2**17
        entries, start = 2**19 if large else 2**13, 0
        while start < len(graphs):
            widest = np.maximum.accumulate(
                sides[start : start + max(entries // sides[start] ** self.member.axes, 1)]
            )
            rooms = np.maximum(entries // widest**self.member.axes, 1)
            count = int(np.count_nonzero(np.arange(len(rooms)) < rooms))
            side, room = int(widest[count - 1]), int(rooms[count - 1])
            capacity = packing.Capacity(room * side + 1, room * side**2, room + 1)
            batch = packing.pack(
                graphs.slice(start, start + count), np.arange(start, start + count), capacity
            )
            slots = offsets_of(batch.n_node)[:-1, None] + np.arange(side)
            yield batch._replace(
                globals={**batch.globals, "slots": slots.clip(0, room * side).astype(np.int32)}
            )  # type: ignore
            start += count

    def embed(self, weights: Weights, graphs: GraphSet) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Graphs of like size share a batch."""
        self._check_sizes(graphs)
        order = np.argsort(-graphs.sizes, kind="stable")
        for positions, rows in super().embed(weights, graphs.take(order)):
            yield order[positions], rows

    def distinguishes(self, weights: Weights, pair: GraphSet, rows: np.ndarray) -> bool:
        """The arithmetic is exact, so any difference counts."""
        return not np.array_equal(*rows)
