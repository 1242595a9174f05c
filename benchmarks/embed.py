"""The certified ensemble beside PyTorch Geometric's GIN, on whichever device each library finds."""

import os
import statistics
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import jax

import jaxwl
from benchmarks import pyg
from benchmarks.harness import Options, Usage, print_table, process_usage, warm_seconds

SETS = ("IMDB-BINARY", "PROTEINS", "NCI1", "REDDIT-BINARY")


def print_devices() -> None:
    print(f"jaxwl on {jax.local_device_count()} x {jax.devices()[0].device_kind}; PyTorch on {pyg.DEVICE}")


def run(options: Options) -> None:
    print_devices()
    best_sizes: dict[str, int] = {}
    columns = ["Set", "jaxwl, ms", "PyG 3x512, ms", "Batch", "Ratio", "PyG 3x64, ms", "Ratio"]
    print_table(
        "Warm embedding, from graphs in host memory to rows in host memory",
        columns,
        _warm(options, best_sizes),
    )
    columns = ["Set", "jaxwl first run, s", "jaxwl, s", "PyG, s", "Ratio", "jaxwl, MB", "PyG, MB"]
    print_table("Whole process, from the zip to an .npz file", columns, _processes(options, best_sizes))


def _warm(options: Options, best_sizes: dict[str, int]) -> Iterator[list[Any]]:
    ensemble, ratios = jaxwl.Ensemble(), []
    for name in options.chosen(*SETS):
        graphs, theirs = jaxwl.read(options.tu(name)), pyg.read(options.tu(name))
        wide, best_sizes[name] = pyg.best_seconds(pyg.GIN(theirs[0].num_features, 512), theirs, options.quick)
        narrow, _ = pyg.best_seconds(pyg.GIN(theirs[0].num_features, 64), theirs, options.quick)
        ours = warm_seconds(partial(ensemble.embed, graphs), repeats=9)
        ratios.append((wide / ours, narrow / ours))
        yield [name, 1e3 * ours, 1e3 * wide, best_sizes[name], wide / ours, 1e3 * narrow, narrow / ours]
    means = [statistics.geometric_mean(column) for column in zip(*ratios, strict=True)]
    yield ["Geometric mean", "", "", "", means[0], "", means[1]]


def _processes(options: Options, best_sizes: dict[str, int]) -> Iterator[list[Any]]:
    def median(arguments: list[Any], env: dict[str, str] | None = None) -> Usage:
        return sorted(process_usage(arguments, env) for _ in range(1 if options.quick else 3))[
            not options.quick
        ]

    for name in options.chosen("NCI1", "REDDIT-BINARY"):
        with tempfile.TemporaryDirectory() as folder:
            output = Path(folder) / "rows.npz"
            command = ["-m", "jaxwl", "embed", options.tu(name), "-o", output, "--overwrite"]
            empty_caches = {**os.environ, "XDG_CACHE_HOME": folder, "NUMBA_CACHE_DIR": folder}
            first, ours = process_usage(command, empty_caches), median(command, empty_caches)
            theirs = median([pyg.__file__, options.tu(name), output, best_sizes[name]])
        ratio = theirs.seconds / ours.seconds
        yield [name, first.seconds, ours.seconds, theirs.seconds, ratio, ours.megabytes, theirs.megabytes]
