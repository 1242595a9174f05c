"""How close the certified bound comes to exact δW at depth 3, over all pairs."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy.spatial.distance import cdist

import jaxwl
from benchmarks.harness import Options, print_table
from jaxwl._graphs import GraphSet
from jaxwl._inputs import to_graph_set
from jaxwl._theory.block_models import block_models


def run(options: Options) -> None:
    for title, signals, names, baseline in (
        ("structure only", "none", ("MUTAG", "IMDB-BINARY", "PROTEINS", "NCI1", "SBM"), "Degrees"),
        ("node labels", "labels", ("MUTAG", "NCI1"), "Label histogram"),
    ):
        columns = ["Set", "Pairs", "Median", "Fifth percentile", "Largest", baseline, "Euclidean", "Lemma 3"]
        print_table(f"Bound / δW, {title}", columns, _rows(options, signals, options.chosen(*names)))


def _load(options: Options, name: str, signals: str) -> GraphSet:
    graphs = block_models() if name == "SBM" else to_graph_set(jaxwl.read(options.tu(name), signals=signals))
    return graphs.take(np.random.default_rng(0).permutation(len(graphs))[:200]) if options.quick else graphs


def _rows(options: Options, signals: str, names: tuple[str, ...]) -> Iterator[list[Any]]:
    certified, relu = jaxwl.Ensemble(), jaxwl.Ensemble("graphconv", members=1, width=64)
    for name in names:
        graphs = _load(options, name, signals)
        exact = jaxwl.pairwise_distances(graphs)
        rows = certified.embed(graphs)
        bounds = certified.lower_bound(rows)
        if (bounds > exact).any():
            raise AssertionError(f"{name}: a bound exceeds δW")
        # δW at depth 1 compares degrees, and at depth 0 label histograms.
        baseline = jaxwl.pairwise_distances(graphs, depth=int(signals == "none"))
        apart = np.triu(exact > 1e-12)
        others = (baseline, cdist(rows, rows), relu.lower_bound(relu.embed(graphs)))
        ours = np.percentile(bounds[apart] / exact[apart], [50, 5, 100])
        medians = [float(np.median(other[apart] / exact[apart])) for other in others]
        yield [name, int(apart.sum()), f"{ours[0]:.3f}", f"{ours[1]:.3f}", f"{ours[2]:.6f}", *medians]
