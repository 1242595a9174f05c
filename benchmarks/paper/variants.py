"""Tables 1, 2, 4 and 5: the wider networks, and the other aggregations. They take hours on two cores."""

from benchmarks.harness import Options
from benchmarks.paper.tables import print_accuracies


def run(options: Options) -> None:
    for table in (1, 4, 5):
        for kind in ("untrained", "trained"):
            print_accuracies(options, table, kind)
