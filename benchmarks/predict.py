"""Accuracy with one configuration for all sets, beside GraKeL's WL kernels on the same folds."""

from collections.abc import Iterator
from itertools import chain
from pathlib import Path

import numpy as np

import jaxwl
from benchmarks import wl_kernel
from benchmarks.harness import Options, print_table
from benchmarks.paper.published import SETS
from jaxwl._graphs import GraphSet
from jaxwl._inputs import to_graph_set
from jaxwl._predict.splits import Fold, make_plan
from jaxwl._predict.targets import checked_targets

OTHER_SETS = ("PTC_MR", "ENZYMES")


def folds_of(graphs: GraphSet, split: str, folds: int, repeats: int) -> list[Fold]:
    """The folds that `jaxwl.evaluate` uses."""
    plan = make_plan(graphs, checked_targets(graphs, None, "auto"), split, None, folds, repeats, 0)
    return list(chain(*plan.repeats))


def run(options: Options) -> None:
    columns = ["Set", "Random folds", "Default folds", "jaxwl", "WL subtree", "WL-OA"]
    print_table("Accuracy in %; the last three columns on the first random repeat", columns, _rows(options))
    if "ENZYMES" in options.chosen("ENZYMES"):
        score = jaxwl.evaluate(options.tu("ENZYMES"), repeats=1).scores["accuracy"]
        print_table("With attributes too", ["Set", "Default folds"], [["ENZYMES", _cell(score.folds)]])


def _cell(folds: np.ndarray) -> str:
    means = 100 * folds.reshape(-1, 10).mean(axis=1)
    return f"{means.mean():.1f}" + (f" ± {means.std(ddof=1):.1f}" if len(means) > 1 else "")


def peer_folds(archive: Path) -> list[np.ndarray]:
    """The accuracies of the subtree kernel and of WL-OA on the first random repeat."""
    graphs, targets = wl_kernel.read(archive)
    folds = folds_of(to_graph_set(archive), "random", 10, 1)
    return [wl_kernel.accuracies(kernels, targets, folds) for kernels in wl_kernel.both_kernels(graphs)]


def _rows(options: Options) -> Iterator[list[str]]:
    means = {}
    for name in options.chosen(*SETS, *OTHER_SETS):
        graphs = jaxwl.read(options.tu(name))  # node labels, and no attributes
        ours = [
            jaxwl.evaluate(graphs, split=split, repeats=1 if options.quick else repeats)
            .scores["accuracy"]
            .folds
            for split, repeats in (("random", 10), ("distinct", 3))
        ]
        columns = [*ours, ours[0][0], *peer_folds(options.tu(name))]
        means[name] = [100 * folds.mean() for folds in columns]
        yield [name, *map(_cell, columns)]
    if means.keys() >= set(SETS):
        yield [
            "Mean of the paper's six",
            *(f"{x:.2f}" for x in np.mean([means[name] for name in SETS], axis=0)),
        ]
