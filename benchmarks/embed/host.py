"""The host's share of embedding on an accelerator. It needs none to be measured."""

from typing import Any

import jax

import jaxwl
from benchmarks.embed import SETS
from benchmarks.harness import Options, print_table, warm_seconds
from jaxwl._device.policy import ACCELERATOR
from jaxwl._inputs import to_graph_set


def run(options: Options) -> None:
    columns = ["Set", "Validation, µs", "Packing on one core, µs", "Bytes to the device", "Bytes back"]
    print_table(
        "For each graph, of certified rows", columns, (_row(options, name) for name in options.chosen(*SETS))
    )


def _row(options: Options, name: str) -> list[Any]:
    ensemble, graphs = jaxwl.Ensemble(), to_graph_set(options.tu(name))
    graphs = graphs.take(
        [*range(len(graphs))] * -(-(2**21) // graphs.node_count)
    )  # enough to fill its batches
    given = jaxwl.as_graphs(graphs)

    def batches() -> list[Any]:
        return [job.batch() for job in ensemble._network.jobs(graphs, ACCELERATOR)]

    times = [1e6 * warm_seconds(work) / len(graphs) for work in (lambda: to_graph_set(given), batches)]
    return [
        name,
        *times,
        sum(leaf.nbytes for leaf in jax.tree.leaves(batches())) // len(graphs),
        4 * ensemble.n_features,
    ]
