"""`jaxwl embed` beside a script that does the same with PyTorch Geometric's 3x64 GIN."""

import os
import tempfile
from pathlib import Path
from typing import Any

from benchmarks import pyg
from benchmarks.embed.warm import Inputs
from benchmarks.harness import Options, Usage, print_table, process_usage


def run(options: Options) -> None:
    columns = ["Set", "jaxwl first run, s", "jaxwl, s", "PyG, s", "Ratio", "jaxwl, MB", "PyG, MB"]
    rows = (_row(options, name) for name in options.chosen("NCI1", "REDDIT-BINARY"))
    print_table("Whole process, from the zip to an .npz file", columns, rows)


def _row(options: Options, name: str) -> list[Any]:
    def median(arguments: list[Any], env: dict[str, str] | None = None) -> Usage:
        runs = sorted(process_usage(arguments, env) for _ in range(1 if options.quick else 3))
        return runs[len(runs) // 2]

    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder) / "rows.npz"
        command = ["-m", "jaxwl", "embed", options.tu(name), "-o", output, "--overwrite"]
        empty_caches = {**os.environ, "XDG_CACHE_HOME": folder, "NUMBA_CACHE_DIR": folder}
        first, ours = process_usage(command, empty_caches), median(command, empty_caches)
        theirs = median([pyg.__file__, options.tu(name), output, Inputs(options, name).size])
    ratio = theirs.seconds / ours.seconds
    return [name, first.seconds, ours.seconds, theirs.seconds, ratio, ours.megabytes, theirs.megabytes]
