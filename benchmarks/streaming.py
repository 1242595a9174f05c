"""From a file to shards: reading beside NetworkX, growth to a million graphs, and one very large graph."""

import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import networkx as nx
import numpy as np

from benchmarks.harness import Options, print_table, process_usage, timed
from benchmarks.sample_files import DISTINCT, Molecules, write_large_graph
from jaxwl._readers import read_graphs


def run(options: Options) -> None:
    molecules = Molecules(DISTINCT // 10 if options.quick else DISTINCT)
    print_table(
        "Reading beside NetworkX", ["File", "jaxwl s", "NetworkX s", "Ratio"], _beside_networkx(options)
    )
    print_table(
        "The whole `jaxwl embed` process",
        ["Input", "Output", "Seconds", "Peak MB", "Time over that of a tenth"],
        _growth(molecules, options),
    )


def _beside_networkx(options: Options) -> Iterator[tuple]:
    with tempfile.TemporaryDirectory() as folder:
        edge_list = write_large_graph(Path(folder), 40_000, 200_000)
        for name, path, peer in (
            ("graph8c.g6", options.data / "expressivity" / "graph8c.g6", nx.read_graph6),
            ("200,000 edges", edge_list, partial(nx.read_edgelist, delimiter=",", nodetype=int)),
        ):
            ours, theirs = timed(partial(read_graphs, path))[0], timed(partial(peer, path))[0]
            yield name, ours, theirs, theirs / ours


def _growth(molecules: Molecules, options: Options) -> Iterator[tuple]:
    small = 5 * len(molecules.sizes)
    base = None
    for count, outputs in ((small, ["warm-up", "shards"]), (10 * small, ["shards", "rows.npz"])):
        with tempfile.TemporaryDirectory() as folder:
            path = molecules.tu(Path(folder), count)
            for output in outputs:
                usage = _embed(path, output, count)
                if output != "warm-up":  # which fills the caches of compiled code, so both sizes find them
                    ratio = usage.seconds / base.seconds if base and output == "shards" else ""
                    yield f"{count:,} graphs, TU", output, *usage, ratio
                    base = base or usage
    with tempfile.TemporaryDirectory() as folder:
        nodes = 10 * small
        path = write_large_graph(Path(folder), nodes, 5 * nodes)
        yield f"one graph, {nodes:,} nodes, {5 * nodes:,} edges", "rows.npz", *_embed(path, "rows.npz", 1), ""


def _embed(path: Path, name: str, count: int):
    with tempfile.TemporaryDirectory() as folder:
        usage = process_usage(["-m", "jaxwl", "embed", path, "-o", output := Path(folder, name)])
        ids = [np.load(output)["ids"]] if output.is_file() else map(np.load, output.glob("ids-*"))
        assert sum(map(len, ids)) == count
    return usage
