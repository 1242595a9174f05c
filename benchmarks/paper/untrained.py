"""The untrained rows of Tables 1, 3, 4 and 5: one frozen network and jaxwl's linear readout."""

from collections.abc import Iterator
from typing import Any

import numpy as np

import jaxwl
from benchmarks.harness import Options, print_table
from benchmarks.paper.published import ACCURACY, beside, chosen_sets, networks
from jaxwl._inputs import to_graph_set


def accuracy(graphs: Any, repeats: int, **settings: Any) -> float:
    """In %. Each repeat draws new weights and new folds."""
    results = [
        jaxwl.evaluate(
            graphs, ensemble=jaxwl.Ensemble(seed=seed, **settings), repeats=1, seed=seed, progress=False
        )
        for seed in range(repeats)
    ]
    return 100 * float(np.mean([result.scores["accuracy"].mean for result in results]))


def run(options: Options) -> None:
    sets, repeats = (
        {name: to_graph_set(options.tu(name)) for name in chosen_sets(options)},
        1 if options.quick else 3,
    )

    def rows() -> Iterator[list[Any]]:
        for table, model, settings in networks():
            published = ACCURACY[table, model, "untrained"]
            yield [
                table,
                model,
                *(beside(accuracy(sets[x], repeats, **settings), published, x) for x in sets),
            ]

    title = f"Untrained networks: accuracy in %, {repeats} x 10 folds (published in brackets)"
    print_table(title, ["Table", "Model", *sets], rows())
