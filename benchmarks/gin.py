"""Like for like: one 3x512 GIN with the same weights, in jaxwl and in PyTorch Geometric."""

import statistics
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import torch

import jaxwl
from benchmarks import pyg
from benchmarks.embed import SETS, print_devices
from benchmarks.harness import Options, print_table, warm_seconds
from jaxwl._device.packing import short_codes
from jaxwl._models.codes import unit_inputs


def run(options: Options) -> None:
    print_devices()
    columns = ["Set", "jaxwl, ms", "PyG, ms", "Ratio", "Largest difference / largest entry"]
    print_table("The same GIN, warm", columns, _rows(options))


def same_network(ensemble: jaxwl.Ensemble, labels: np.ndarray) -> pyg.GIN:
    """PyG's GIN with the ensemble's weights. Its input is one-hot, so the label codes join the first layer."""
    weights = {name: stack[0] for name, stack in ensemble.weights().items()}
    codes = unit_inputs({"label": short_codes(labels), "graph": labels})
    weights["inner1"] = np.asarray(codes) @ weights["inner1"]
    network = pyg.GIN(len(labels), ensemble.width, ensemble.depth)
    for index, conv in enumerate(network.convs, 1):
        for name, linear in (("inner", conv.nn[0]), ("outer", conv.nn[2])):
            linear.weight.data = torch.tensor(weights[f"{name}{index}"].T.copy())
            linear.bias.data = torch.tensor(weights[f"{name}{index}_bias"])
    return network


def _rows(options: Options) -> Iterator[list[Any]]:
    ensemble, ratios = jaxwl.Ensemble(model="gin", members=1, width=512), []
    for name in options.chosen(*SETS):
        graphs, theirs = jaxwl.read(options.tu(name)), pyg.read(options.tu(name))
        first_label = graphs.nodes["label"].min() if "label" in graphs.nodes else 0
        network = same_network(ensemble, first_label + np.arange(theirs[0].num_features))
        seconds, size = pyg.best_seconds(network, theirs, options.quick)
        ours = warm_seconds(partial(ensemble.embed, graphs))
        expected = pyg.embed(network, pyg.DataLoader(theirs[:300], size))
        error = np.abs(ensemble.embed(graphs)[:300] - expected).max() / np.abs(expected).max()
        if error > 1e-4:
            raise AssertionError(f"{name}: the outputs differ by {error:.2g}")
        ratios.append(seconds / ours)
        yield [name, 1e3 * ours, 1e3 * seconds, ratios[-1], float(error)]
    yield ["Geometric mean", "", "", statistics.geometric_mean(ratios), ""]
