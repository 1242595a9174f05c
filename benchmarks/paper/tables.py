"""The tables of accuracies, with as many folds as two cores can run."""

from collections.abc import Iterator, Sequence
from itertools import product

import numpy as np

import jaxwl
from benchmarks.harness import Options, print_table
from benchmarks.paper.batches import Dataset
from benchmarks.paper.network import Network
from benchmarks.paper.protocol import FOLDS, Outcome, cross_validate
from benchmarks.paper.published import ACCURACY, EPOCH_MILLISECONDS, SETS, TABLES

_NODE_BUDGET = 420_000  # merged nodes times folds for one cell: about four minutes of a core at width 128
_FEWEST_FOLDS, _MOST_FOLDS = 2, 3 * FOLDS
_TRAINING_COST = 3  # of a forward and backward pass, in forward passes


def affordable_folds(network: Network, data: Dataset, trained: bool) -> int:
    """Whole repeats if there is room for one, so that every graph is tested equally often."""
    if not trained and not network.follows_data:
        return _MOST_FOLDS
    cost = len(data.counts) * (network.width / 128) ** 2 * (_TRAINING_COST if trained else 1)
    folds = int(np.clip(_NODE_BUDGET / cost, _FEWEST_FOLDS, _MOST_FOLDS))
    return folds // FOLDS * FOLDS or folds


def summary(outcomes: Sequence[Outcome]) -> str:
    """The mean accuracy, and the folds' standard deviation over the root of their number."""
    scores = [outcome.accuracy for outcome in outcomes]
    return f"{np.mean(scores):.1f} ± {np.std(scores, ddof=1) / len(scores) ** 0.5:.1f}"


def print_accuracies(options: Options, table: int, kind: str) -> None:
    """The rows of a table for the `kind` "trained" or "untrained". Table 2 has the times of Table 1."""
    aggregation, width = TABLES[table]

    def rows() -> Iterator[list[object]]:
        for name, model in product(
            options.chosen(*SETS[: 2 if options.quick else None]), ("gin", "graphconv")
        ):
            data, network = Dataset(jaxwl.read(options.tu(name))), Network(model, width, aggregation)
            folds = _FEWEST_FOLDS if options.quick else affordable_folds(network, data, kind == "trained")
            outcomes = list(cross_validate(network, data, folds, trained=kind == "trained"))
            published = dict(zip(SETS, ACCURACY[table, model, kind], strict=True)).get(name, "")
            times = dict(zip(SETS, EPOCH_MILLISECONDS[model, kind], strict=True)) if table == 1 else {}
            milliseconds = 1e3 * float(np.median([outcome.epoch_seconds for outcome in outcomes]))
            yield [name, model, folds, summary(outcomes), published, milliseconds, times.get(name, "")]

    columns = ["Set", "Model", "Folds", "Accuracy in %", "Published", "ms an epoch", "Published, RTX A5000"]
    print_table(f"Table {table}, {kind}: {aggregation} aggregation at width {width}", columns, rows())
