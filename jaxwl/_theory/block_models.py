"""The paper's sequence of stochastic block models, and a picture of how closely the bound follows δW on it."""

from typing import IO

import numpy as np

from jaxwl._graphs import GraphSet, build_graphs

_COUNT, _SIZE, _WITHIN = 50, 30, 0.5
BETWEEN = np.linspace(0.1, 0.5, _COUNT)


def block_models(seed: int = 0) -> GraphSet:
    """Graphs of two equal blocks, whose edges between blocks grow likelier until the blocks vanish."""
    block = np.arange(_SIZE) < _SIZE // 2
    chances = np.where(block[:, None] == block, _WITHIN, BETWEEN[:, None, None])
    graph, low, high = np.nonzero(np.triu(np.random.default_rng(seed).random(chances.shape) < chances, 1))
    return build_graphs(np.full(_COUNT, _SIZE), graph * _SIZE + low, graph * _SIZE + high)


def plot(exact: np.ndarray, bounds: np.ndarray, file: IO[bytes], image_format: str) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(10, 4.4), layout="constrained")
    sequence, pairs = figure.subplots(1, 2)
    sequence.plot(BETWEEN, exact[-1], "-", color="0.3", label="exact δW")
    sequence.plot(BETWEEN, bounds[-1], "o", markersize=4, label="certified bound")
    sequence.set(xlabel="q, the chance of an edge between blocks", ylabel="distance at depth 3")
    sequence.set_title("Distance to the last graph")
    sequence.legend()
    upper = np.triu_indices(len(exact), 1)
    pairs.axline((0, 0), slope=1, color="0.3", linewidth=1, label="bound = δW")
    pairs.plot(exact[upper], bounds[upper], ".", markersize=3, alpha=0.6)
    pairs.set(xlabel="exact δW", ylabel="certified bound", title=f"All {len(upper[0]):,} pairs")
    pairs.legend()
    figure.savefig(file, format=image_format, dpi=130)
