"""Accuracy of the default ensembles, beside GraKeL's WL kernel on the same folds."""

from collections.abc import Iterator
from typing import Any

import numpy as np

import jaxwl
from benchmarks import wl_kernel
from benchmarks.harness import Options, print_table
from benchmarks.paper.published import ACCURACY, SETS
from jaxwl._predict.evaluation import splits

HELD_BACK = ("PTC_MR", "ENZYMES")


def run(options: Options) -> None:
    repeats = 1 if options.quick else 10
    columns = ["Set", "features", "certified", "WL kernel", "The paper's untrained GIN", "Commonest class"]
    print_table(f"Accuracy in %, {repeats} x 10 folds", columns, _rows(options, repeats))


def _rows(options: Options, repeats: int) -> Iterator[list[Any]]:
    published, means = dict(zip(SETS, ACCURACY[1, "gin", "untrained"], strict=True)), {}
    for name in options.chosen(*SETS, *HELD_BACK):
        graphs = jaxwl.read(options.tu(name))
        ours = [
            jaxwl.evaluate(graphs, ensemble=jaxwl.Ensemble(model), repeats=repeats).scores["accuracy"]
            for model in ("features", "certified")
        ]
        same_folds = splits(graphs.globals, "classification", 10, repeats, 0)
        inner_folds = 5 if len(graphs.globals) <= 1200 else 1  # large sets need less, as in our own readout
        theirs = wl_kernel.accuracies(options.tu(name), same_folds, inner_folds)
        by_repeat = [
            100 * folds.reshape(repeats, -1).mean(axis=1) for folds in (ours[0].folds, ours[1].folds, theirs)
        ]
        means[name] = [values.mean() for values in by_repeat]
        cells = [f"{x.mean():.1f}" + (f" ± {x.std(ddof=1):.1f}" if repeats > 1 else "") for x in by_repeat]
        yield [name, *cells, published.get(name, ""), f"{100 * ours[0].baseline:.1f}"]
    if means.keys() >= set(SETS):
        six = np.mean([[*means[name], published[name]] for name in SETS], axis=0)
        yield ["Mean of the paper's six", *(f"{value:.2f}" for value in six), ""]
