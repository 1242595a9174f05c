"""Accuracy with one configuration for all sets, beside GraKeL's WL kernels on the same folds."""

from collections.abc import Iterator
from itertools import chain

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
_SMALL_SET = 600  # graphs; the SVMs get three repeats up to here, and one beyond


def folds_of(graphs: GraphSet, split: str, folds: int, repeats: int) -> list[Fold]:
    """The folds that `jaxwl.evaluate` uses."""
    plan = make_plan(graphs, checked_targets(graphs, None, "auto"), split, None, folds, repeats, 0)
    return list(chain(*plan.repeats))


def run(options: Options) -> None:
    repeats, names = 1 if options.quick else 10, options.chosen(*SETS, *OTHER_SETS)
    columns = ["Set", "Random folds", "Default folds", "Commonest class"]
    print_table(f"Accuracy in %, {repeats} x 10 folds", columns, _with_mean(_ours(options, names, repeats)))
    columns = ["Set", "jaxwl", "WL subtree", "WL-OA", "Repeats"]
    print_table("Accuracy in %, on the same random folds", columns, _with_mean(_beside_peers(options, names)))
    paths = {name: options.tu(name) for name in names if name in ("PROTEINS", "ENZYMES")}
    scores = {name: jaxwl.evaluate(path, repeats=min(repeats, 3)).scores for name, path in paths.items()}
    rows = [[name, _cell(found["accuracy"].folds)] for name, found in scores.items()]
    print_table("With all defaults, so with attributes", ["Set", "Accuracy in %"], rows)


def _cell(folds: np.ndarray) -> str:
    means = 100 * folds.reshape(-1, 10).mean(axis=1)
    return f"{means.mean():.1f}" + (f" ± {means.std(ddof=1):.1f}" if len(means) > 1 else "")


def _with_mean(rows: Iterator[tuple[str, list[np.ndarray], object]]) -> Iterator[list[object]]:
    means = {}
    for name, columns, last in rows:
        means[name] = [100 * folds.mean() for folds in columns]
        yield [name, *map(_cell, columns), last]
    if means.keys() >= set(SETS):
        yield [
            "Mean of the paper's six",
            *(f"{x:.2f}" for x in np.mean([means[name] for name in SETS], 0)),
            "",
        ]


def _ours(
    options: Options, names: tuple[str, ...], repeats: int
) -> Iterator[tuple[str, list[np.ndarray], str]]:
    for name in names:
        graphs = jaxwl.read(options.tu(name))  # node labels, and no attributes
        scores = [
            jaxwl.evaluate(graphs, split=split, repeats=repeats, metrics="accuracy").scores["accuracy"]
            for split in ("random", "distinct")
        ]
        yield name, [score.folds for score in scores], f"{100 * scores[0].baseline:.1f}"


def _beside_peers(options: Options, names: tuple[str, ...]) -> Iterator[tuple[str, list[np.ndarray], int]]:
    for name in names:
        graphs, (theirs, targets) = to_graph_set(options.tu(name)), wl_kernel.read(options.tu(name))
        repeats = 3 if len(graphs) <= _SMALL_SET and not options.quick else 1
        ours = jaxwl.evaluate(graphs, split="random", repeats=repeats).scores["accuracy"].folds
        folds = folds_of(graphs, "random", 10, repeats)
        peers = [wl_kernel.accuracies(wl_kernel.kernels(theirs, oa), targets, folds) for oa in (False, True)]
        yield name, [ours, *peers], repeats
