"""Two collections as one numbered pool, in which isomorphic graphs are one graph with a count."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from jaxtyping import Int

from jaxwl._graphs import GraphSet, concatenate
from jaxwl._graphs.labels import mixed
from jaxwl._search.isomorphism import Isomorphisms

# Work goes through the pool in parts of about this many nodes and arcs, which bounds its memory.
_PART_ENTRIES = 2**22
_GRAPH_ENTRIES = 256  # what a graph counts for its embedding
# Fewer copies than this share of a collection may be an accident of how it was put together. More are a
# trait of its distribution, as when a generator has collapsed.
FREQUENT_SHARE = 1 / 20


class Sample(NamedTuple):
    """Equally many graphs of each collection, gathered into units that are held out and permuted whole.

    A unit holds copies of one graph. The copies of most graphs form a single unit, so that repeats can
    neither be learnt by heart nor count as further evidence.
    """

    positions: Int[np.ndarray, " distinct"]  # in the pool, ascending
    counts: Int[np.ndarray, "distinct 2"]  # copies from the reference, and from the other collection
    unit_graphs: Int[np.ndarray, " units"]  # into `positions`
    unit_counts: Int[np.ndarray, "units 2"]


class Pool:
    """The reference's graphs and then the other's.

    `leaders` has, for each position, the first that is isomorphic to it. `counts` has, at each leader, its
    copies in the two collections. `novel` has the leaders that the reference lacks.
    """

    def __init__(self, reference: GraphSet, other: GraphSet) -> None:
        self.reference, self.other = reference, other
        self._entries = np.concatenate([x.sizes + x.arc_counts + _GRAPH_ENTRIES for x in (reference, other)])
        self.leaders = self._find_leaders()
        sides = np.split(self.leaders, [len(reference)])
        self.counts = np.column_stack([np.bincount(side, minlength=len(self.leaders)) for side in sides])
        self.novel = len(reference) + np.flatnonzero(self.counts[len(reference) :, 1])

    def take(self, positions: Int[np.ndarray, " n"]) -> GraphSet:
        """The graphs at ascending positions."""
        first, second = np.split(positions, [np.searchsorted(positions, len(self.reference))])
        return concatenate([self.reference.take(first), self.other.take(second - len(self.reference))])

    def parts(self, positions: Int[np.ndarray, " n"]) -> Iterator[GraphSet]:
        """`take`, a part at a time."""
        part_of = np.cumsum(self._entries[positions]) // _PART_ENTRIES
        return (
            self.take(part) for part in np.split(positions, np.flatnonzero(np.diff(part_of)) + 1) if len(part)
        )

    def places(self, positions: Int[np.ndarray, " n"]) -> list[str]:
        """Where a user finds each graph."""
        start = len(self.reference)
        return [f"reference graph {at}" if at < start else f"other graph {at - start}" for at in positions]

    def _find_leaders(self) -> Int[np.ndarray, " graphs"]:
        leaders = np.arange(len(self._entries))
        digests = np.concatenate([_digests(part) for part in self.parts(leaders)])
        _, kinds, sizes = np.unique(digests, return_inverse=True, return_counts=True)
        # Only graphs of one kind can be isomorphic, so each kind stays within one part.
        parts = np.cumsum(np.bincount(kinds, self._entries) * (sizes > 1)) // _PART_ENTRIES
        for part in np.unique(parts[sizes > 1]):
            positions = np.flatnonzero((sizes[kinds] > 1) & (parts[kinds] == part))
            leaders[positions] = positions[Isomorphisms(self.take(positions)).classes()]
        return leaders

    def sample(self, size: int, rng: np.random.Generator) -> Sample:
        """`size` graphs of each collection, spread evenly over the copies of its distinct graphs."""
        counts = np.zeros_like(self.counts)
        for side, copies in enumerate(self.counts.T):
            order = rng.permutation(len(copies))
            picks = (np.arange(size) * copies.sum() + rng.integers(copies.sum())) // size
            counts[:, side] = np.bincount(np.repeat(order, copies[order])[picks], minlength=len(copies))
        positions = np.flatnonzero(counts.any(axis=1))
        counts = counts[positions]

        # A graph that is frequent, or that both collections repeat, recurs by nature, and how often it does
        # is evidence. Its copies are dealt at random among several units.
        shares = (self.counts[positions] / self.counts.sum(axis=0)).max(axis=1)
        frequent = np.ceil(shares / FREQUENT_SHARE - 1e-9).astype(np.int64)
        units = np.clip(np.maximum(frequent, counts.min(axis=1)), 1, counts.sum(axis=1))
        graphs, sides = np.divmod(rng.permutation(np.repeat(np.arange(counts.size), counts.ravel())), 2)
        order = np.argsort(graphs, kind="stable")
        graphs, sides = graphs[order], sides[order]
        unit_counts = np.zeros((units.sum(), 2), np.int64)
        np.add.at(
            unit_counts,
            ((np.cumsum(units) - units)[graphs] + np.arange(len(graphs)) % units[graphs], sides),
            1,
        )
        return Sample(positions, counts, np.repeat(np.arange(len(positions)), units), unit_counts)


def _digests(graphs: GraphSet) -> Int[np.ndarray, " graphs"]:
    """A hash of labels and degrees within two edges of each node, which isomorphic graphs share."""
    values = graphs.degrees + (0 if graphs.labels is None else graphs.labels * 1_000_003)
    for _ in range(2):
        values = mixed(values + 1)
        sums = np.concatenate([[0], np.cumsum(values[graphs.neighbors])])
        values = values * 31 + np.diff(sums[graphs.arc_offsets])
    return np.add.reduceat(mixed(values), graphs.node_offsets[:-1])
