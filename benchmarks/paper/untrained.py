"""The untrained rows of Table 3."""

from benchmarks.harness import Options
from benchmarks.paper.tables import print_accuracies


def run(options: Options) -> None:
    print_accuracies(options, 3, "untrained")
