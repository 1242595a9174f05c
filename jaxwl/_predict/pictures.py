"""Molecules and small graphs, with each node coloured by its score."""

from collections.abc import Sequence
from typing import IO, TYPE_CHECKING, NamedTuple

import numpy as np
from jaxtyping import Float

from jaxwl._graphs import GraphSet

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MAX_PANELS = 12
MAX_NODES = 200
_COLUMNS = 3
_PANEL_INCHES = 4.2
_RADIUS = 0.3  # of a node, where a usual edge has the length 1
_LINE_GAP = 0.11  # between the lines of a multiple bond
_LEAST_SPAN = 7.0  # so that the nodes of a tiny graph do not fill the panel


class Panel(NamedTuple):
    graph: GraphSet  # of one graph
    scores: Float[np.ndarray, " nodes"]
    title: str


class _Drawing(NamedTuple):
    places: Float[np.ndarray, "nodes 2"]
    names: list[str]
    edges: list[tuple[int, int, int]]  # the two ends, and how many lines join them


def draw(panels: Sequence[Panel], file: IO[bytes], image_format: str) -> None:
    """All panels share one scale: red raises the prediction, and blue lowers it."""
    from matplotlib.cm import ScalarMappable
    from matplotlib.colors import Normalize
    from matplotlib.figure import Figure

    columns = min(len(panels), _COLUMNS)
    rows = -(-len(panels) // columns)
    figure = Figure(figsize=(_PANEL_INCHES * columns + 1, _PANEL_INCHES * rows), layout="constrained")
    grid = figure.subplots(rows, columns, squeeze=False).ravel()
    limit = max(np.abs(panel.scores).max() for panel in panels) or 1.0
    colors = ScalarMappable(Normalize(-limit, limit), "coolwarm")
    for axes in grid:
        axes.set_axis_off()
    for axes, panel in zip(grid, panels, strict=False):
        drawing = (
            _of_graph(panel.graph) if panel.graph.smiles is None else _of_molecule(panel.graph.smiles[0])
        )
        _paint(axes, drawing, colors.to_rgba(panel.scores))
        axes.set_title(panel.title, fontsize=10, parse_math=False, usetex=False)
    figure.colorbar(colors, ax=grid, label="the node's score", shrink=min(1.5 / rows, 0.8))
    figure.savefig(file, format=image_format, dpi=130)


def _of_molecule(smiles: str) -> _Drawing:
    from rdkit import Chem
    from rdkit.Chem import rdDepictor

    from jaxwl._graphs.molecules import molecule_of

    molecule = molecule_of(smiles)
    Chem.KekulizeIfPossible(molecule)
    rdDepictor.Compute2DCoords(molecule, bondLength=1.0)
    names = [
        atom.GetSymbol() + "+" * atom.GetFormalCharge() + "−" * -atom.GetFormalCharge()
        for atom in molecule.GetAtoms()
    ]
    bonds = [
        (x.GetBeginAtomIdx(), x.GetEndAtomIdx(), int(x.GetBondTypeAsDouble()) or 1)
        for x in molecule.GetBonds()
    ]
    return _Drawing(molecule.GetConformer().GetPositions()[:, :2], names, bonds)


def _of_graph(graph: GraphSet) -> _Drawing:
    import networkx as nx

    network = nx.from_numpy_array(graph.adjacency() > 0)
    # Separate parts lie a step beyond the longest path, so they neither overlap nor drift away.
    steps = nx.floyd_warshall_numpy(network)
    steps[np.isinf(steps)] = steps[np.isfinite(steps)].max() + 1
    layout = nx.kamada_kawai_layout(network, dist={at: dict(enumerate(row)) for at, row in enumerate(steps)})
    places = np.array([layout[node] for node in network])
    if len(places) > 1:
        gaps = np.linalg.norm(places[:, None] - places, axis=2) + np.diag(np.full(len(places), np.inf))
        places /= np.median(gaps.min(axis=1)) or 1
    return _Drawing(places, list(map(str, network)), [(u, v, 1) for u, v in network.edges if u != v])


def _paint(axes: "Axes", drawing: _Drawing, colors: np.ndarray) -> None:
    from matplotlib.collections import LineCollection
    from matplotlib.patches import Circle

    places, lines = drawing.places, []
    for first, second, count in drawing.edges:
        along = places[second] - places[first]
        across = np.array([-along[1], along[0]]) * _LINE_GAP / (np.hypot(*along) or 1)
        lines += [places[[first, second]] + (line - (count - 1) / 2) * across for line in range(count)]
    axes.add_collection(LineCollection(lines, colors="0.35", linewidths=0.9, zorder=1))
    span = max(np.ptp(places, axis=0).max() + 1, _LEAST_SPAN)
    points = _RADIUS * 72 * _PANEL_INCHES / span
    for (x, y), name, color in zip(places, drawing.names, colors, strict=True):
        axes.add_patch(Circle((x, y), _RADIUS, facecolor=color, edgecolor="0.35", linewidth=0.5, zorder=2))
        axes.text(x, y, name, ha="center", va="center_baseline", fontsize=points, zorder=3)
    x, y = (places.min(axis=0) + places.max(axis=0)) / 2
    axes.set(xlim=(x - span / 2, x + span / 2), ylim=(y - span / 2, y + span / 2), aspect="equal")
