"""The distinct computation trees of some graphs, as padded arrays for a device. This is the host's half."""

from collections.abc import Iterator
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from jaxwl._core.threads import core_count, map_in_threads
from jaxwl._device import packing
from jaxwl._device.devices import local_devices, on_cpu
from jaxwl._device.packing import padded, round_up
from jaxwl._graphs import GraphSet
from jaxwl._graphs.refinement import Classes, graph_classes, refine
from jaxwl._models.mpnn import MPNN

TABLE_FLOATS = 2**26  # caps the states of one member at one layer, and so the nodes whose trees are merged
_BLOCK = 4096  # larger tables are multiples of it
_MOST_NODES, _MOST_ARCS, _MOST_GRAPHS = 2**18, 2**21, 2**13


class Sums(NamedTuple):
    """Padded `Classes`: a sparse matrix whose rows weigh the rows of a table. Any array may be a tracer."""

    size: Any
    parents: Any
    totals: Any
    offsets: Any
    owners: Any
    keys: Any
    weights: Any
    edge_labels: Any


class Plan(NamedTuple):
    """The distinct trees of some graphs. Loops run over the real rows only, so padding costs no arithmetic."""

    signals: dict[str, Any]
    signal_count: Any
    layers: list[Sums]
    pools: list[Sums]  # for each pooled layer, the distinct distributions of its trees
    pool_rows: list[Any]  # and which of them each graph has
    sizes: Any


def _padded_sums(classes: Classes, rows: int, entries: int) -> Sums:
    owners = np.repeat(np.arange(classes.size, dtype=np.int32), np.diff(classes.offsets))
    labels = classes.edge_labels
    return Sums(
        np.array(classes.size, np.int32),
        padded(classes.parents, rows, np.int32),
        padded(np.bincount(owners, classes.weights, classes.size), rows, np.float32),
        padded(classes.offsets, rows + 1, np.int32, len(owners)),
        padded(owners, entries, np.int32, -1),
        padded(classes.keys, entries, np.int32),
        padded(classes.weights, entries, np.float32),
        None if labels is None else padded(packing.short_codes(labels), entries, np.int32),
    )


def levels_of(member: MPNN, graphs: GraphSet) -> list[Classes]:
    return list(
        islice(refine(graphs, member.weighting, edge_labels=member.reads_edge_labels), member.depth + 1)
    )


class _Refined(NamedTuple):
    positions: np.ndarray
    graphs: GraphSet
    levels: list[Classes]
    pools: list[Classes]


class _Room(NamedTuple):
    """The static shape of a plan."""

    entries: int
    pool_entries: int
    graphs: int
    trees: tuple[int, ...]  # for each level

    @classmethod
    def around(cls, parts: list[_Refined]) -> "_Room":
        """Coarse while tables are small, so that small inputs share a shape. Large tables cost page faults."""
        counts = np.max(
            [[len(x.levels[-1].keys), len(x.pools[-1].keys), len(x.graphs)] for x in parts], axis=0
        )
        entries, pool_entries, graphs = counts.tolist()
        trees = np.max([[level.size for level in part.levels] for part in parts], axis=0).tolist()
        least = min(max(round_up(trees[-1], 4), 1024), _BLOCK)
        return cls(
            max(2 * round_up(entries // 2 + 1, 4), 8 * least),
            max(2 * round_up(pool_entries // 2 + 1, 4), 8 * least),
            max(round_up(graphs, 4), 64) if graphs <= 1024 else -(-graphs // 1024) * 1024,
            tuple(least if size <= least else _stepped(size) for size in trees),
        )

    def holds(self, other: "_Room") -> bool:
        return all(a >= b for a, b in zip((*self[:3], *self.trees), (*other[:3], *other.trees), strict=True))


def _stepped(size: int) -> int:
    step = max(round_up(size) // 4, _BLOCK)
    return -(-size // step) * step


def _plan(part: _Refined, room: _Room) -> Plan:
    signals = packing.signal_arrays(part.graphs, part.levels[0].first_rows, room.trees[0])
    return Plan(
        signals | {"graph": np.zeros(room.trees[0], np.int32)},
        np.array(part.levels[0].size, np.int32),
        [_padded_sums(*level, room.entries) for level in zip(part.levels[1:], room.trees[1:], strict=True)],
        [_padded_sums(pool, room.graphs, room.pool_entries) for pool in part.pools],
        [padded(pool.colors, room.graphs, np.int32) for pool in part.pools],
        padded(part.graphs.sizes, room.graphs, np.float32),
    )


def plans(member: MPNN, graphs: GraphSet) -> Iterator[tuple[np.ndarray, Plan]]:
    """(positions, their plan) for consecutive parts of `graphs`."""
    # Large parts merge the most trees. An accelerator waits for the host, so there every core refines a part.
    threads = min(core_count(), 8)
    most = max(min(_MOST_NODES, TABLE_FLOATS // member.width), 1024)
    wanted = max(len(local_devices()), 1 if on_cpu() else threads)
    parts = max(-(-graphs.node_count // most), min(wanted, graphs.node_count // 2**13), 1)
    nodes = graphs.node_count // parts + int(min(graphs.sizes.max(), most // 8)) + 1

    def refined(span: tuple[int, int, packing.Capacity]) -> _Refined:
        part = graphs.slice(*span[:2])
        levels = levels_of(member, part)
        pools = [graph_classes(part, levels[index].colors) for index in member.pooled_layers]
        return _Refined(np.arange(*span[:2]), part, levels, pools)

    def with_room() -> Iterator[tuple[_Refined, _Room]]:
        # A room serves several parts, and later ones if it can, so that they share a compilation.
        spans = packing.split(graphs, packing.Capacity(nodes, _MOST_ARCS, _MOST_GRAPHS + 1))
        stream, rooms = map_in_threads(refined, spans, threads), []
        while group := list(islice(stream, 8)):
            rooms.append(_Room.around(group))
            room = next(room for room in rooms if room.holds(rooms[-1]))
            yield from ((part, room) for part in group)

    return map_in_threads(lambda job: (job[0].positions, _plan(*job)), with_room(), max(threads // 2, 1))
