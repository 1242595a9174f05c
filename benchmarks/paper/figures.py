"""Figures 2 to 7: how width and depth change the preservation of δW, and the accuracy."""

from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

import jaxwl
from benchmarks.harness import Options, print_table
from benchmarks.paper.batches import Dataset
from benchmarks.paper.network import Network
from benchmarks.paper.protocol import FOLDS, cross_validate
from jaxwl._inputs import to_graph_set
from jaxwl._theory.block_models import block_models

FOLDER = Path("benchmark-figures")
MODELS = ("gin", "graphconv")


def run(options: Options) -> None:
    FOLDER.mkdir(exist_ok=True)
    step, folds = (2, 2) if options.quick else (1, FOLDS)
    by_width = [{"width": width, "depth": 3} for width in (2, 8, 32, 128, 512)[::step]]
    by_depth = [{"width": 128, "depth": depth} for depth in (1, 2, 3, 5, 8)[::step]]
    mutag = to_graph_set(jaxwl.read(options.tu("MUTAG"), signals="none"))
    for first, name, graphs in ((2, "SBM", block_models()), (4, "MUTAG", mutag)):
        exact = jaxwl.pairwise_distances(graphs.take([len(graphs) - 1]), graphs, depth="stable")[0]
        _preservation(first, name, graphs, exact, "width", by_width)
        _preservation(first + 1, name, graphs, exact, "depth", by_depth)
    sets = {name: Dataset(jaxwl.read(options.tu(name))) for name in options.chosen("MUTAG")}
    _accuracy(6, sets, "width", by_width, folds)
    _accuracy(7, sets, "depth", by_depth, folds)


def _preservation(
    number: int, name: str, graphs: Any, exact: np.ndarray, varied: str, sweep: list[dict]
) -> None:
    """Each graph's distance to the last one, for five random networks."""
    figure, table = Figure(figsize=(3 * len(sweep), 6), layout="constrained"), []
    for model, panels in zip(MODELS, figure.subplots(2, len(sweep), sharex=True, sharey=True), strict=True):
        table.append([model])
        for settings, panel in zip(sweep, panels, strict=True):
            correlations = []
            for seed in range(5):
                rows = jaxwl.Ensemble(model, seed=seed, members=1, **settings).embed(graphs)
                distances = np.linalg.norm(rows - rows[-1], axis=1)
                alive = distances.max() > 0  # a narrow ReLU network can be constant
                correlations.append(np.corrcoef(exact, distances)[0, 1] if alive else 0)
                panel.plot(
                    exact / exact.max(), distances / (distances.max() if alive else 1), ".", markersize=3
                )
            panel.set(title=f"{model}, {varied} {settings[varied]}")
            table[-1].append(f"{np.mean(correlations):.3f}")
    figure.supxlabel("δW, normalised")
    figure.supylabel("embedding distance, normalised")
    figure.savefig(FOLDER / f"figure{number}.png")
    title = f"Figure {number}: correlation of embedding distance with δW on {name}, by {varied}"
    print_table(title, ["Model", *(str(settings[varied]) for settings in sweep)], table)


def _accuracy(number: int, sets: dict[str, Dataset], varied: str, sweep: list[dict], folds: int) -> None:
    """Of the authors' untrained networks."""
    figure, table, values = Figure(layout="constrained"), [], [settings[varied] for settings in sweep]
    panel = figure.subplots()
    for name, data in sets.items():
        for model in MODELS:
            runs = (cross_validate(Network(model, **settings), data, folds) for settings in sweep)
            scores = [float(np.mean([outcome.accuracy for outcome in run])) for run in runs]
            panel.plot(values, scores, "o-", label=f"{model}, {name}")
            table.append([name, model, *scores])
    panel.set(xlabel=varied, ylabel="accuracy in %", xscale="log" if varied == "width" else "linear")
    panel.legend()
    figure.savefig(FOLDER / f"figure{number}.png")
    print_table(
        f"Figure {number}: untrained accuracy in %, by {varied}", ["Set", "Model", *map(str, values)], table
    )
