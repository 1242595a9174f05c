"""The experiments of "Fine-grained Expressivity of Graph Neural Networks", beside its published figures."""

import importlib

from benchmarks.harness import Options


def run(options: Options) -> None:
    for part in ("untrained", "trained", "ablations", "neighbors", "figures"):
        importlib.import_module(f"benchmarks.paper.{part}").run(options)
