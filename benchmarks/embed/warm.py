"""Warm embedding. Both libraries get the same input, and validation counts for jaxwl."""

from collections.abc import Callable, Iterator
from functools import cached_property, partial
from typing import Any

import jax

import jaxwl
from benchmarks import pyg
from benchmarks.embed import SETS
from benchmarks.harness import Options, paired_seconds, print_table, with_geometric_means

_SMALL_GRAPH_CALLS = 50  # timed together, since one is too short


class Inputs:
    """One data set in every form, and PyG's network at its best batch size."""

    def __init__(self, options: Options, name: str, width: int = 64) -> None:
        self.name, self.tuple, self.data_set = name, jaxwl.read(options.tu(name)), pyg.read(options.tu(name))
        self.list, self.network = pyg.as_list(self.data_set), pyg.network(self.data_set, width)
        self.size = pyg.best_batch_size(self.network, self.list)

    @cached_property
    def batches(self) -> list[pyg.Data]:
        return list(pyg.DataLoader(self.list, self.size))


def print_devices() -> None:
    print(f"jaxwl on {jax.local_device_count()} x {jax.devices()[0].device_kind}; PyTorch on {pyg.DEVICE}")


def compared(name: str, theirs: Callable[[], Any], *ours: Callable[[], Any]) -> list[Any]:
    """The name and PyG's time in ms, and then each of our times with its ratio."""
    peer, *times = paired_seconds([theirs, *ours])
    return [name, 1e3 * peer, *(value for seconds in times for value in (1e3 * seconds, peer / seconds))]


def run(options: Options) -> None:
    print_devices()
    sets = [Inputs(options, name) for name in options.chosen(*SETS)]
    certified, local = jaxwl.Ensemble(), jaxwl.Ensemble(aggregation="local")

    def table(title: str, ours: list[str], rows: Iterator[list[Any]]) -> None:
        columns = ["Set", "PyG, ms", *(cell for name in ours for cell in (f"{name}, ms", "Ratio"))]
        print_table(title, columns, with_geometric_means(rows, range(3, len(columns), 2)))

    def batched(x: Inputs) -> list[Any]:
        ours = [partial(ensemble.embed, x.tuple) for ensemble in (certified, local)]
        return compared(
            x.name, partial(pyg.embed, x.network, x.batches), *ours, partial(certified.embed, x.data_set)
        )

    def listed(x: Inputs) -> list[Any]:
        return compared(
            x.name,
            partial(pyg.embed, x.network, pyg.DataLoader(x.list, x.size)),
            partial(certified.embed, x.list),
        )

    def one_graph(x: Inputs) -> list[Any]:
        graph = min(x.list, key=lambda graph: abs(graph.num_nodes - 30))
        batch = list(pyg.DataLoader([graph]))
        calls = [partial(pyg.embed, x.network, batch), partial(certified.embed, graph)]
        _, theirs, ours, ratio = compared("", *(partial(_repeated, call) for call in calls))
        return [x.name, theirs / _SMALL_GRAPH_CALLS, ours / _SMALL_GRAPH_CALLS, ratio]

    table("Both batched", ["certified", "local", "certified from an InMemoryDataset"], map(batched, sets))
    table("Both from a list of Data", ["certified"], map(listed, sets))
    table("One graph of about 30 nodes", ["certified"], map(one_graph, sets))
    if pyg.DEVICE.type != "cpu":
        table("From device to device", ["embed", "apply"], (on_device(x, certified) for x in sets))


def _repeated(call: Callable[[], Any]) -> None:
    for _ in range(_SMALL_GRAPH_CALLS):
        call()


def on_device(x: Inputs, ensemble: jaxwl.Ensemble) -> list[Any]:
    """`embed` validates, which takes the graphs through the host. `apply` does not, and neither does PyG."""
    theirs = [batch.clone().to(pyg.DEVICE) for batch in x.batches]
    graphs, batches = jax.device_put((x.tuple, list(ensemble.pack(x.tuple))))
    return compared(
        x.name,
        partial(pyg.embed, x.network, theirs, fetch=False),
        lambda: ensemble.embed(graphs, on_device=True).block_until_ready(),
        lambda: jax.block_until_ready([ensemble.apply(batch) for batch in batches]),
    )
