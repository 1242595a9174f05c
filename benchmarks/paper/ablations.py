"""What the accuracy of the untrained networks of Table 3 rests on. All variants run on the same folds."""

from collections.abc import Iterator

import jaxwl
from benchmarks.harness import Options, print_table
from benchmarks.paper.batches import Dataset
from benchmarks.paper.network import Network
from benchmarks.paper.protocol import FOLDS, cross_validate
from benchmarks.paper.published import TABLES
from benchmarks.paper.tables import affordable_folds, summary

_GIN, _GRAPHCONV = (Network(model, TABLES[3][1]) for model in ("gin", "graphconv"))

# The network, and whether its rows are standardised before the head.
VARIANTS = {
    "GIN-m": (_GIN, False),
    "Without batch normalisation": (_GIN.clone(batch_norm=False), False),
    "The same, with standardised rows": (_GIN.clone(batch_norm=False), True),
    "Section 2's GIN: no batch normalisation, sums divided by n": (
        _GIN.clone(batch_norm=False, divide_sums=True),
        False,
    ),
    "Section 2's GIN, with standardised rows": (_GIN.clone(batch_norm=False, divide_sums=True), True),
    "Section 2's GIN, with batch normalisation": (_GIN.clone(divide_sums=True), False),
    "GraphConv-m": (_GRAPHCONV, False),
    "GraphConv-m, with standardised rows": (_GRAPHCONV, True),
}


def run(options: Options) -> None:
    names = options.chosen("MUTAG", "IMDB-BINARY")
    sets = [Dataset(jaxwl.read(options.tu(name))) for name in names]
    folds = [2 if options.quick else min(affordable_folds(_GIN, data, False), FOLDS) for data in sets]

    def rows() -> Iterator[list[str]]:
        for title, (network, standardize) in VARIANTS.items():
            runs = (
                cross_validate(network, *cell, standardize=standardize)
                for cell in zip(sets, folds, strict=True)
            )
            yield [title, *(summary(list(outcomes)) for outcomes in runs)]

    columns = ["Network", *(f"{name}, {count} folds" for name, count in zip(names, folds, strict=True))]
    print_table("Ablations: untrained accuracy in %", columns, rows())
