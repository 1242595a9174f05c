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

SAMPLE = (
    300  # graphs of each set, for the simplex member; a third as many with attributes, which solve slowly
)
SIMPLEX_SETS = {
    "labels": ("MUTAG", "NCI1", "PROTEINS", "ENZYMES", "Lipophilicity.csv", "tox21.csv"),
    "none": ("MUTAG", "NCI1", "PROTEINS", "IMDB-BINARY", "IMDB-MULTI"),
    "attributes": ("PROTEINS", "ENZYMES"),
}


def run(options: Options) -> None:
    for title, signals, names, baseline in (
        ("structure only", "none", ("MUTAG", "IMDB-BINARY", "PROTEINS", "NCI1", "SBM"), "Degrees"),
        ("node labels", "labels", ("MUTAG", "NCI1"), "Label histogram"),
    ):
        columns = ["Set", "Pairs", "Median", "Fifth percentile", "Largest", baseline, "Euclidean", "Lemma 3"]
        print_table(f"Bound / δW, {title}", columns, _rows(options, signals, options.chosen(*names)))
    columns = [
        "Set",
        "Signals",
        "Local",
        "Fifth percentile",
        "The paper's",
        "Fifth percentile",
        "Scalar members",
    ]
    print_table("Bound / δW for the simplex member, on samples", columns, simplex_rows(options))


def simplex_rows(options: Options) -> Iterator[list[Any]]:
    for signals, names in SIMPLEX_SETS.items():
        for name in (name for name in names if name in options.chosen(name)):
            path = options.data / "molecules" / name if name.endswith(".csv") else options.tu(name)
            graphs = to_graph_set(
                jaxwl.read(path, signals=signals, attribute_scale="auto", skip_invalid=True)
            )
            graphs = graphs.take(
                np.random.default_rng(0).permutation(len(graphs))[
                    : SAMPLE // (3 if signals == "attributes" else 1)
                ]
            )
            row = [name.removesuffix(".csv"), signals]
            for aggregation in ("local", "normalized"):
                exact = jaxwl.pairwise_distances(graphs, aggregation=aggregation)
                row += _shares(jaxwl.Ensemble("simplex", aggregation=aggregation), graphs, exact)
            yield [*row, _shares(jaxwl.Ensemble(), graphs, exact)[0]]


def _shares(ensemble: jaxwl.Ensemble, graphs: GraphSet, exact: np.ndarray) -> list[str]:
    """The median and the fifth percentile of the bound over δW."""
    bounds, apart = ensemble.lower_bound(ensemble.embed(graphs)), np.triu(exact > 1e-12)
    if (bounds > exact).any():
        raise AssertionError(f"a bound of {ensemble} exceeds δW")
    return [f"{share:.3f}" for share in np.percentile(bounds[apart] / exact[apart], [50, 5])]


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
