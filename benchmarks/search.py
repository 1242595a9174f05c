"""Ten nearest neighbours under δW,3: the index beside a full scan with `pairwise_distances`."""

import statistics
import tempfile
from collections.abc import Iterator
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
from sklearn.neighbors import NearestNeighbors

import jaxwl
from benchmarks.harness import Options, print_table, timed, warm_seconds
from jaxwl._graphs import GraphSet, build_graphs
from jaxwl._inputs import to_graph_set

K = 10
BATCH = 30
COLUMNS = [
    "Set",
    "Graphs",
    "Index, ms",
    "Scan, ms",
    "Speed-up",
    "Exact solves",
    "Equal",
    "One query alone, ms",
]


def compared(index: jaxwl.Index, graphs: GraphSet, queries: GraphSet, scanned: int) -> list:
    """Times are per query, and include embedding it. The scan takes the first `scanned` queries in one call."""
    seconds = warm_seconds(lambda: index.query(queries, K), 9, 2) / len(queries)
    found, singles = index.query(queries, K), [queries.take([at]) for at in range(15)]
    alone = statistics.median(warm_seconds(partial(index.query, single, K), 3) for single in singles)
    scan_of = partial(jaxwl.pairwise_distances, aggregation=index.aggregation, progress=False)
    scan_of(*singles[:2])
    scan, matrix = timed(partial(scan_of, queries.slice(0, scanned), graphs))
    order = np.argsort(matrix, kind="stable")[:, :K]
    equal = np.array_equal(order, found.indices[:scanned])
    equal &= np.array_equal(np.take_along_axis(matrix, order, axis=1), found.distances[:scanned])
    scan /= len(matrix)
    solves = found.exact_solves / len(queries)
    return [
        1e3 * seconds,
        1e3 * scan,
        scan / seconds,
        solves,
        "yes" if equal else "NO",
        1e3 * alone,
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


def collections(options: Options, *names: str) -> Iterator[tuple[str, GraphSet, str]]:
    """A title, the graphs and an aggregation."""
    for name in options.chosen(*names):
        for aggregation, signals in product(("normalized", "local"), ("none", "auto")):
            graphs = to_graph_set(jaxwl.read(options.tu(name), signals=signals))
            if signals == "none" or any(graphs.signals):
                yield f"{name}, {graphs.signals}, {aggregation}", graphs, aggregation


def real_sets(options: Options) -> Iterator[list]:
    for title, whole, aggregation in collections(options, "NCI1", "PROTEINS"):
        graphs, queries = held_out(whole, BATCH)
        index = jaxwl.Index(graphs, aggregation=aggregation, progress=False)
        yield [title, len(graphs), *compared(index, graphs, queries, 10 if options.quick else BATCH)]


def vector_stores(options: Options) -> Iterator[list]:
    """The share of the true neighbours among the nearest rows."""
    for title, whole, aggregation in collections(options, "NCI1"):
        graphs, queries = held_out(whole, min(200, len(whole) // 4))
        truth = jaxwl.Index(graphs, aggregation=aggregation, progress=False).query(queries, K).indices
        ensemble, recalls = jaxwl.Ensemble("simplex", aggregation=aggregation), []
        for metric, counts in (("manhattan", (K, 50, 100)), ("euclidean", (50,))):
            store = NearestNeighbors(n_neighbors=max(counts), metric=metric).fit(ensemble.embed(graphs))
            nearest = store.kneighbors(ensemble.embed(queries), return_distance=False)
            recalls += [
                (truth[:, :, None] == nearest[:, None, :count]).any(axis=2).mean() for count in counts
            ]
        yield [title, *(f"{recall:.3f}" for recall in recalls)]


def run(options: Options) -> None:
    print_table(
        f"The {K} nearest, per query, for a batch of {BATCH} held-out queries", COLUMNS, real_sets(options)
    )
    recalls = ["Set", f"Manhattan, {K}", "Manhattan, 50", "Manhattan, 100", "Euclidean, 50"]
    print_table(f"Recall of the true {K} among the nearest simplex rows", recalls, vector_stores(options))
    large_index(options)


def large_index(options: Options) -> None:
    count = 10_000 if options.quick else 100_000
    graphs, queries = held_out(
        variants(to_graph_set(jaxwl.read(options.tu("NCI1"), signals="none")), count + BATCH), BATCH
    )
    build, index = timed(lambda: jaxwl.Index(graphs, progress=False))
    first, _ = timed(lambda: index.query(queries.take([0]), K))
    index.query(graphs.slice(0, count // 50), K)  # enough for it to keep the classes of all its graphs
    row = ["NCI1 with two edges added at random", count, *compared(index, graphs, queries, 10)]
    print_table("A large index", COLUMNS, [row])
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "index.npz"
        times = [build, timed(lambda: index.save(path))[0], timed(lambda: jaxwl.Index.load(path))[0]]
        add = warm_seconds(lambda: (index.add(queries.take([0])), index.query(queries.take([1]), K)), 9)
        print_table(
            "Its upkeep",
            ["Build, s", "Save, s", "Load, s", "File, MB", "First query, s", "One add and one query, ms"],
            [[*times, path.stat().st_size / 1e6, first, 1e3 * add]],
        )
