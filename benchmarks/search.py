"""Ten nearest neighbours under δW,3: the index beside a full scan with `pairwise_distances`."""

import statistics
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

import jaxwl
from benchmarks.harness import Options, print_table, timed, warm_seconds
from jaxwl._graphs import GraphSet, build_graphs
from jaxwl._inputs import to_graph_set

K = 10


def compared(index: jaxwl.Index, graphs: GraphSet, queries: GraphSet, scanned: int) -> list:
    """Times are per query, and include embedding it. The scan takes the first `scanned` queries in one call."""
    seconds = warm_seconds(lambda: index.query(queries, K), budget=3) / len(queries)
    found, bounded = index.query(queries, K), index.query(queries, K, bound_only=True)
    alone = statistics.median(
        warm_seconds(lambda at=at: index.query(queries.take([at]), K), 1) for at in range(9)
    )
    scan, matrix = timed(lambda: jaxwl.pairwise_distances(queries.slice(0, scanned), graphs, progress=False))
    order = np.argsort(matrix, kind="stable")[:, :K]
    equal = np.array_equal(order, found.indices[:scanned])
    equal &= np.array_equal(np.take_along_axis(matrix, order, axis=1), found.distances[:scanned])
    recall = np.mean(
        [np.isin(exact, bound).mean() for exact, bound in zip(found.indices, bounded.indices, strict=True)]
    )
    scan /= len(matrix)
    solves = found.exact_solves / len(queries)
    return [
        1e3 * seconds,
        1e3 * scan,
        scan / seconds,
        solves,
        "yes" if equal else "NO",
        1e3 * alone,
        float(recall),
    ]


def held_out(graphs: GraphSet, count: int) -> tuple[GraphSet, GraphSet]:
    order = np.random.default_rng(0).permutation(len(graphs))
    return graphs.take(np.sort(order[count:])), graphs.take(order[:count])


def variants(graphs: GraphSet, count: int) -> GraphSet:
    """Graphs drawn from a set, each with two random edges added, so that few are equivalent."""
    rng = np.random.default_rng(0)
    drawn = graphs.take(rng.integers(len(graphs), size=count))
    ends = drawn.node_offsets[:-1] + rng.integers(drawn.sizes, size=(2, 2, count))
    senders, receivers = np.r_[drawn.neighbors, ends[0].ravel()], np.r_[drawn.arc_owners(), ends[1].ravel()]
    return build_graphs(drawn.sizes, senders, receivers)


def real_sets(options: Options) -> Iterator[list]:
    for name in options.chosen("NCI1", "PROTEINS"):
        for signals in ("none", "auto"):
            graphs = to_graph_set(jaxwl.read(options.tu(name), signals=signals))
            if signals == "none" or any(graphs.signals):
                graphs, queries = held_out(graphs, min(100, len(graphs) // 4))
                index = jaxwl.Index(graphs, progress=False)
                yield [
                    f"{name}, {graphs.signals}",
                    len(graphs),
                    *compared(index, graphs, queries, 10 if options.quick else 100),
                ]


def run(options: Options) -> None:
    columns = [
        "Set",
        "Graphs",
        "Index, ms",
        "Scan, ms",
        "Speed-up",
        "Exact solves",
        "Equal",
        "One query alone, ms",
        "Bound-only recall",
    ]
    print_table(f"The {K} nearest, per query, for a batch of held-out queries", columns, real_sets(options))

    count = 10_000 if options.quick else 100_000
    graphs, queries = held_out(
        variants(to_graph_set(jaxwl.read(options.tu("NCI1"), signals="none")), count + 100), 100
    )
    build, index = timed(lambda: jaxwl.Index(graphs, progress=False))
    row = ["NCI1 with two edges added at random", count, *compared(index, graphs, queries, 10)]
    print_table("A large index", columns, [row])
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "index.npz"
        times = [build, timed(lambda: index.save(path))[0], timed(lambda: jaxwl.Index.load(path))[0]]
        print_table(
            "Its upkeep",
            ["Build, s", "Save, s", "Load, s", "File, MB"],
            [[*times, path.stat().st_size / 1e6]],
        )
