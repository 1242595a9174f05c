"""Exact δW,3 and δP,3, beside the obvious program: one POT `emd2` call for each pair of nodes."""

import os
import statistics
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

import jaxwl
from benchmarks.harness import Options, print_table, process_usage, timed, warm_seconds
from jaxwl._graphs import GraphSet
from jaxwl._inputs import to_graph_set

DEPTH = 3
METRICS = ("wasserstein", "prokhorov")


def pot_distance(g: GraphSet, h: GraphSet) -> float:
    import ot

    def wasserstein(a: np.ndarray, b: np.ndarray, ground: np.ndarray) -> float:
        """An extra point on each side, at cost 1 from the rest, takes the difference in mass."""
        cost = np.ones((len(a) + 1, len(b) + 1))
        cost[:-1, :-1], cost[-1, -1] = ground, 0
        excess = a.sum() - b.sum()
        if not len(a) or not len(b):
            return abs(excess)
        return ot.emd2(
            np.append(a, max(-excess, 0)),
            np.append(b, max(excess, 0)),
            cost,
            check_marginals=False,
            center_dual=False,
        )

    mine, theirs = ([np.flatnonzero(row) for row in graph.adjacency()] for graph in (g, h))
    m, n = g.node_masses(), h.node_masses()
    ground = np.zeros((len(m), len(n)))
    for _ in range(DEPTH):
        ground = np.array([[wasserstein(m[x], n[y], ground[np.ix_(x, y)]) for y in theirs] for x in mine])
    return wasserstein(m, n, ground)


def pot_seconds(graphs: GraphSet, matrix: np.ndarray, budget: float) -> tuple[float, int, float]:
    """The estimated time for all pairs, the size of the sample, and its largest difference from `matrix`.

    The time of a pair follows its number of node pairs, so the sample is scaled by that and not by its count.
    """
    rng, sizes = np.random.default_rng(0), graphs.sizes
    pot_distance(*[graphs.take([sizes.argmin()])] * 2)
    seconds, node_pairs, errors = 0.0, 0, []
    while seconds < budget:
        i, j = rng.choice(len(graphs), 2, replace=False)
        took, value = timed(partial(pot_distance, graphs.take([i]), graphs.take([j])))
        seconds, node_pairs = seconds + took, node_pairs + sizes[i] * sizes[j]
        errors.append(abs(value - matrix[i, j]))
    return seconds / node_pairs * (sizes.sum() ** 2 - sizes @ sizes) / 2, len(errors), max(errors)


def all_pairs(options: Options, ratios: list[float]) -> Iterator[list]:
    for name in options.chosen("MUTAG", "IMDB-BINARY", "PROTEINS"):
        graphs = to_graph_set(jaxwl.read(options.tu(name), signals="none"))
        if options.quick and graphs.node_count > 20_000:
            graphs, name = graphs.take(np.arange(0, len(graphs), 5)), f"{name}, every fifth graph"
        seconds, matrices = {}, {}
        for metric in METRICS:
            jaxwl.pairwise_distances(graphs.slice(0, 2), None, DEPTH, metric)
            solve = partial(jaxwl.pairwise_distances, graphs, None, DEPTH, metric, progress=False)
            seconds[metric], matrices[metric] = timed(solve)
            if seconds[metric] < 1:
                seconds[metric] = warm_seconds(solve, budget=2)
        baseline, sample, error = pot_seconds(graphs, matrices["wasserstein"], 1 if options.quick else 4)
        w, p = seconds.values()
        ratios.append(baseline / w)
        count = len(graphs) * (len(graphs) - 1) // 2
        yield [name, count, w, 1e6 * w / count, 1e3 * baseline / count, sample, baseline / w, p, p / w, error]


def large_pairs(options: Options) -> Iterator[list]:
    import networkx as nx

    graphs = to_graph_set(jaxwl.read(options.tu("REDDIT-BINARY"), signals="none"))
    order, middle = np.argsort(graphs.sizes, kind="stable"), len(graphs) // 2

    def ranked(rank: int) -> tuple[GraphSet, GraphSet]:
        return graphs.take([order[rank]]), graphs.take([order[rank + 1]])

    def random(size: int, density: float) -> list[list[GraphSet]]:
        return [[to_graph_set(nx.fast_gnp_random_graph(size, density, seed)) for seed in (0, 1)]]

    cases = {
        "REDDIT-BINARY, the slowest of 10 median pairs": [
            ranked(rank) for rank in range(middle - 10, middle + 10, 2)
        ],
        "REDDIT-BINARY, the two largest": [ranked(-2)],
        "Random, mean degree 5": random(2000, 0.0025),
        "Random, density 0.5": random(100, 0.5),
    }
    for name, pairs in cases.items():
        solve = partial(jaxwl.distance, depth=DEPTH, progress=False)
        times = [
            [warm_seconds(partial(solve, *pair, metric=metric), 3, 0.5) for metric in METRICS]
            for pair in pairs
        ]
        slowest = max(range(len(pairs)), key=times.__getitem__)
        yield [name, "{:,} and {:,}".format(*(graph.node_count for graph in pairs[slowest])), *times[slowest]]


def command_start() -> Iterator[list]:
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder) / "pair.g6").write_text("Ch\nCs\n")
        env = os.environ | {"NUMBA_CACHE_DIR": folder}
        for name in ("First run, which compiles", "Later runs"):
            yield [name, *process_usage(["-m", "jaxwl", "distance", path], env)]


def run(options: Options) -> None:
    ratios: list[float] = []
    columns = ["Set", "Pairs", "δW, s", "δW, µs a pair", "POT, ms a pair", "POT sample", "Speed-up", "δP, s"]
    print_table(
        "All pairs at depth 3, structure only",
        [*columns, "δP / δW", "Largest difference from POT"],
        all_pairs(options, ratios),
    )
    print(f"\nGeometric mean of the speed-ups: {statistics.geometric_mean(ratios):,.0f}x")
    print_table("Single large pairs at depth 3", ["Pair", "Nodes", "δW, s", "δP, s"], large_pairs(options))
    print_table("`jaxwl distance` on two small graphs", ["Process", "Seconds", "Peak MB"], command_start())
