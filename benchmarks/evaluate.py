"""One 10-fold evaluation from file to score, beside GraKeL; and its growth with the number of graphs."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

import jaxwl
from benchmarks import wl_kernel
from benchmarks.harness import Options, print_table, process_usage, timed
from jaxwl._graphs import GraphSet, build_graphs
from jaxwl._inputs import to_graph_set


def run(options: Options) -> None:
    columns = [
        "Set",
        "The SVM's inner folds",
        "jaxwl, s",
        "GraKeL and SVM, s",
        "Ratio",
        "jaxwl, MB",
        "GraKeL, MB",
    ]
    print_table("One 10-fold evaluation, as a whole process", columns, _processes(options))
    print_table("Growth, on perturbed NCI1 graphs", ["Graphs", "Seconds", "ms a graph"], _growth(options))


def _processes(options: Options) -> Iterator[list[Any]]:
    for name in options.chosen("NCI1"):
        command = ["-m", "jaxwl", "evaluate", options.tu(name), "--repeats", "1"]
        process_usage(command)  # fills the compilation caches
        ours = sorted(process_usage(command) for _ in range(3))[1]
        for inner_folds in (1, 5):
            theirs = process_usage([wl_kernel.__file__, options.tu(name), inner_folds])
            ratio = theirs.seconds / ours.seconds
            yield [name, inner_folds, ours.seconds, theirs.seconds, ratio, ours.megabytes, theirs.megabytes]


def _perturbed(graphs: GraphSet, count: int) -> GraphSet:
    """Graphs drawn with replacement, with one node label in twenty changed so that few are copies."""
    rng = np.random.default_rng(0)
    drawn = graphs.take(rng.integers(len(graphs), size=count))
    labels = np.where(rng.random(drawn.node_count) < 0.05, rng.permutation(drawn.labels), drawn.labels)
    return build_graphs(
        drawn.sizes, drawn.neighbors, drawn.arc_owners(), labels=labels, targets=drawn.targets
    )


def _growth(options: Options) -> Iterator[list[Any]]:
    graphs = to_graph_set(options.tu("NCI1"))
    for count in (2000, 8000) if options.quick else (4000, 12000, 40000):
        seconds, _ = timed(partial(jaxwl.evaluate, _perturbed(graphs, count), repeats=1))
        yield [count, seconds, 1e3 * seconds / count]
