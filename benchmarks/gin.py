"""Like for like: one GIN with the same weights and batched input, in jaxwl and in PyTorch Geometric."""

from functools import partial
from typing import Any

import numpy as np
import torch

import jaxwl
from benchmarks import pyg
from benchmarks.embed import SETS
from benchmarks.embed.warm import Inputs, compared, on_device, print_devices
from benchmarks.harness import Options, print_table, with_geometric_means
from jaxwl._models.codes import unit_inputs

_TOLERANCE = 1e-4  # of the largest entry


def run(options: Options) -> None:
    print_devices()
    for width in (64,) if options.quick else (64, 512):
        ensemble = jaxwl.Ensemble(model="gin", members=1, width=width)
        sets = [_with_same_weights(Inputs(options, name, width), ensemble) for name in options.chosen(*SETS)]
        columns = ["Set", "PyG, ms", "jaxwl, ms", "Ratio", "Largest difference / largest entry"]
        rows = with_geometric_means((_row(x, ensemble) for x in sets), [3])
        print_table(f"The same 3x{width} GIN, warm", columns, rows)
        if pyg.DEVICE.type != "cpu":
            rows = with_geometric_means((on_device(x, ensemble) for x in sets), [3, 5])
            print_table(
                "From device to device", ["Set", "PyG, ms", "embed, ms", "Ratio", "apply, ms", "Ratio"], rows
            )


def _with_same_weights(x: Inputs, ensemble: jaxwl.Ensemble) -> Inputs:
    """PyG's input is one-hot, so the label codes join its first layer."""
    first_label = x.tuple.nodes["label"].min() if "label" in x.tuple.nodes else 0
    codes = unit_inputs({"label": first_label + np.arange(max(x.data_set.num_features, 1), dtype=np.int32)})
    weights = {name: stack[0] for name, stack in ensemble.weights().items()}
    weights["inner1"] = np.asarray(codes) @ weights["inner1"]
    for index, conv in enumerate(x.network.convs, 1):
        for name, linear in (("inner", conv.nn[0]), ("outer", conv.nn[2])):
            linear.weight.data = torch.tensor(weights[f"{name}{index}"].T.copy(), device=pyg.DEVICE)
            linear.bias.data = torch.tensor(weights[f"{name}{index}_bias"], device=pyg.DEVICE)
    return x


def _row(x: Inputs, ensemble: jaxwl.Ensemble) -> list[Any]:
    expected = pyg.embed(x.network, x.batches[:4])
    error = float(np.abs(ensemble.embed(x.tuple)[: len(expected)] - expected).max() / np.abs(expected).max())
    if error > _TOLERANCE:
        raise AssertionError(f"{x.name}: the outputs differ by {error:.2g}")
    return [
        *compared(x.name, partial(pyg.embed, x.network, x.batches), partial(ensemble.embed, x.tuple)),
        error,
    ]
