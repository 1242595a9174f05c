"""Statistics of graphs that have names, so that a comparison can say what differs."""

from collections.abc import Iterator
from typing import TypeAlias

import numpy as np
from jaxtyping import Float, Shaped
from scipy.sparse import csgraph, csr_array

from jaxwl._compare.paths import path_statistics
from jaxwl._graphs import GraphSet
from jaxwl._graphs.cycles import CYCLE_COLUMNS, cycle_counts
from jaxwl._graphs.molecules import molecule_of

Columns: TypeAlias = dict[str, Float[np.ndarray, " graphs"]]

ROUNDING = 2.0**-19  # of a value; one collection may have passed through float32, and the other not
_NAMED_LABELS, _NAMED_ATTRIBUTES = 24, 24  # the embeddings see the others
_LEAST_DIGEST = 2**32  # smaller codes are the labels themselves
_LARGEST_VALUE = 1e100  # so that squares do not overflow


class Statistics:
    """Calling it gives the same columns for any graphs. They follow the signals of the first `graphs`."""

    def __init__(self, graphs: GraphSet, places: list[str]) -> None:
        """`places` names each of the graphs, which serves to point at a label that is not a plain number."""
        self._weighted = graphs.weights is not None
        self._labels = {
            f"labels: share of nodes with {_label_name(graphs, code, [node], places)}": code
            for code, node in _commonest(graphs.labels)
        }
        self._edge_labels = {}
        for code, arc in _commonest(graphs.edge_labels):
            ends = [int(np.searchsorted(graphs.arc_offsets, arc, "right")) - 1, int(graphs.neighbors[arc])]
            self._edge_labels[f"labels: share of edges with {_label_name(graphs, code, ends, places)}"] = code

    def __call__(self, graphs: GraphSet, rng: np.random.Generator) -> Columns:
        return _structure(graphs) | path_statistics(graphs, rng) | dict(self._signals(graphs))

    def _signals(self, graphs: GraphSet) -> Iterator[tuple[str, Float[np.ndarray, " graphs"]]]:
        if graphs.labels is not None:
            for name, code in self._labels.items():
                yield name, _sums(graphs, graphs.labels == code) / graphs.sizes
            rare = np.isin(graphs.labels, list(self._labels.values()), invert=True)
            yield "labels: share of nodes with rarer labels", _sums(graphs, rare) / graphs.sizes
        if graphs.attributes is not None:
            for index, values in enumerate(graphs.attributes.T[:_NAMED_ATTRIBUTES]):
                values = values.clip(-_LARGEST_VALUE, _LARGEST_VALUE)
                means = _sums(graphs, values) / graphs.sizes
                spreads = np.sqrt(
                    _sums(graphs, np.square(values - means.repeat(graphs.sizes))) / graphs.sizes
                )
                # Centred coordinates have a mean of pure rounding, and constants such a spread.
                noise = ROUNDING * (np.abs(means) + spreads)
                for name, column in (("mean", means), ("standard deviation", spreads)):
                    yield f"attributes: {name} of column {index}", column * (np.abs(column) > noise)
        by_arc = {name: graphs.arc_labels() == code for name, code in self._edge_labels.items()}
        if self._weighted:
            by_arc["weights: mean"] = graphs.arc_weights().clip(max=_LARGEST_VALUE)
        owners = np.repeat(np.arange(len(graphs)), graphs.arc_counts) if by_arc else graphs.arc_counts
        for name, values in by_arc.items():
            yield name, _ratio(np.bincount(owners, values, len(graphs)), graphs.arc_counts)


def _commonest(labels: np.ndarray | None) -> list[tuple[int, int]]:
    """The commonest labels, each with its first position."""
    if labels is None:
        return []
    codes, firsts, counts = np.unique(labels, return_index=True, return_counts=True)
    return [(int(codes[at]), int(firsts[at])) for at in np.argsort(-counts, kind="stable")[:_NAMED_LABELS]]


def _label_name(graphs: GraphSet, code: int, nodes: list[int], places: list[str]) -> str:
    """Text and rows are known only by their digests, so the node or edge at `nodes` stands for such a label."""
    if abs(code) < _LEAST_DIGEST and graphs.smiles is None:
        return f"label {code}"
    graph = int(np.searchsorted(graphs.node_offsets, nodes[0], "right")) - 1
    nodes = [node - int(graphs.node_offsets[graph]) for node in nodes]
    place = f"{'edge' if nodes[1:] else 'node'} {'-'.join(map(str, nodes))} of {places[graph]}"
    if graphs.smiles is None:
        return f"the label of {place}"
    molecule = molecule_of(str(graphs.smiles[graph]))
    if nodes[1:]:
        return f"the label {molecule.GetBondBetweenAtoms(*nodes).GetBondType().name.lower()}, as at {place}"
    atom = molecule.GetAtomWithIdx(nodes[0])
    kind = "aromatic " if atom.GetIsAromatic() else "ring " * atom.IsInRing()
    hydrogens, charge = atom.GetTotalNumHs(), atom.GetFormalCharge()
    formula = (
        atom.GetSymbol() + f"H{hydrogens}".removesuffix("1") * bool(hydrogens) + "+" * charge + "-" * -charge
    )
    return f"the label {kind}{formula}, as at {place}"


def _sums(graphs: GraphSet, values: Shaped[np.ndarray, " nodes"]) -> Float[np.ndarray, " graphs"]:
    return np.add.reduceat(values, graphs.node_offsets[:-1], dtype=np.float64)


def _ratio(top: Shaped[np.ndarray, " n"], bottom: Shaped[np.ndarray, " n"]) -> Float[np.ndarray, " n"]:
    return np.divide(top, bottom, out=np.zeros(len(top)), where=bottom > 0)


def _structure(graphs: GraphSet) -> Columns:
    nodes, starts, arcs = graphs.sizes, graphs.node_offsets[:-1], graphs.arc_counts
    shape = (graphs.node_count, graphs.node_count)
    adjacency = csr_array((np.ones(len(graphs.neighbors)), graphs.neighbors, graphs.arc_offsets), shape)
    # Strong components are the same here, and are found without a transposed copy.
    component_of = csgraph.connected_components(adjacency, connection="strong")[1]
    component_sizes = np.bincount(component_of)[component_of]
    components = _sums(graphs, 1 / component_sizes).round()
    loops = _sums(graphs, adjacency.diagonal())
    edges = (arcs - loops) / 2

    degrees = graphs.degrees.astype(np.float64)
    neighbor_degrees = adjacency @ degrees
    squares, cubes, products = (_sums(graphs, degrees * x) for x in (degrees, degrees**2, neighbor_degrees))
    cycle_edges, triangles, four_cycles, *_ = cycles = cycle_counts(graphs).T
    wedges, three_paths = degrees * (degrees - 1) / 2, (degrees - 1) * (neighbor_degrees - degrees) / 2
    return {
        "size: nodes": nodes,
        "size: edges": edges,
        "size: self-loops": loops,
        "degrees: mean": arcs / nodes,
        "degrees: standard deviation": np.sqrt(np.maximum(squares * nodes - arcs**2, 0)) / nodes,
        "degrees: smallest": np.minimum.reduceat(degrees, starts),
        "degrees: largest": np.maximum.reduceat(degrees, starts),
        **{f"degrees: share of nodes of degree {k}": _sums(graphs, degrees == k) / nodes for k in range(3)},
        "degrees: assortativity": _ratio(products * arcs - squares**2, cubes * arcs - squares**2),
        "degrees: pairs of adjacent edges": _sums(graphs, wedges),
        "components: number": components,
        "components: share of nodes in the largest": np.maximum.reduceat(component_sizes, starts) / nodes,
        "cycles: independent cycles": edges - nodes + components,
        "cycles: edges on no cycle": edges - _sums(graphs, cycle_edges) / 2,
        **{
            f"cycles: {name}": _sums(graphs, counts) / length
            for length, (name, counts) in enumerate(zip(CYCLE_COLUMNS[1:], cycles[1:], strict=True), 3)
        },
        "cycles: share of nodes on a triangle": _sums(graphs, triangles > 0) / nodes,
        "cycles: mean clustering": _sums(graphs, _ratio(triangles, wedges)) / nodes,
        "cycles: transitivity": _ratio(_sums(graphs, triangles), _sums(graphs, wedges)),
        "cycles: mean 4-cycle clustering": _sums(graphs, _ratio(four_cycles, three_paths)) / nodes,
        "cycles: 4-cycle transitivity": _ratio(_sums(graphs, four_cycles), _sums(graphs, three_paths)),
    }
