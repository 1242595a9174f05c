"""Table 6: the nearest neighbour under δW as a classifier, on the authors' ten splits."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.model_selection import train_test_split

import jaxwl
from benchmarks.harness import Options, print_table
from benchmarks.paper.published import NEAREST_NEIGHBOR


def run(options: Options) -> None:
    names = options.chosen("MUTAG", *([] if options.quick else ["IMDB-BINARY"]))
    print_table("Table 6: 1-NN accuracy in %", ["Set", "Depth", "Ours", "Published"], _rows(options, names))


def _rows(options: Options, names: tuple[str, ...]) -> Iterator[list[Any]]:
    for name in names:
        graphs = jaxwl.read(options.tu(name), signals="none")
        for depth, published in NEAREST_NEIGHBOR.items():
            distances, y, scores = jaxwl.pairwise_distances(graphs, depth=depth), graphs.globals, []
            for seed in range(10):
                training, test = train_test_split(np.arange(len(y)), test_size=0.1, random_state=seed)
                nearest = training[distances[np.ix_(test, training)].argmin(axis=1)]
                scores.append(100 * np.mean(y[nearest] == y[test]))
            yield [
                name,
                depth,
                f"{np.mean(scores):.2f} ± {np.std(scores):.2f}",
                f"{published.get(name, np.nan):.2f}",
            ]
