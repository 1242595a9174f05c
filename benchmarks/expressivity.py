"""What each test and frozen model tells apart, the speed of the PPGN, and how well the tree distance is bracketed."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import combinations
from typing import Any

import jax
import networkx as nx
import numpy as np

import jaxwl
from benchmarks.harness import Options, print_table, timed, warm_seconds
from jaxwl._graphs import GraphSet, build_graphs
from jaxwl._inputs import to_graph_set

MODELS: dict[str, dict[str, Any]] = {
    "features, depth 8": {"model": "features", "depth": 8},
    "2-IGN": {"model": "ign"},
    "PPGN": {"model": "ppgn"},
}


def relabelled(graphs: GraphSet) -> GraphSet:
    homes = np.repeat(np.arange(len(graphs)), graphs.sizes)
    names = np.lexsort((np.random.default_rng(0).random(len(homes)), homes))
    return build_graphs(graphs.sizes, names[graphs.neighbors], names[graphs.arc_owners()])


def separated(test: Callable[[Any, Any], bool], graphs: GraphSet, pairs: Any) -> list[bool]:
    return [test(graphs.take([first]), graphs.take([second])) for first, second in pairs]


def pairs_within(classes: np.ndarray) -> list[tuple[int, int]]:
    shared = np.flatnonzero(np.bincount(classes) > 1)
    return [pair for one in shared for pair in combinations(np.flatnonzero(classes == one).tolist(), 2)]


def separation_rows(graph8c: GraphSet, brec: GraphSet, sr25: GraphSet) -> Iterator[tuple[Any, ...]]:
    brec_pairs, sr25_pairs = np.arange(len(brec)).reshape(-1, 2), list(combinations(range(len(sr25)), 2))
    tests = {
        f"{k}-WL": (partial(jaxwl.wl_distinguishes, k=k), partial(jaxwl.wl_classes, k=k)) for k in (1, 3)
    }
    known = {}
    for name in (*tests, *MODELS):
        if name in tests:
            test, alike = tests[name][0], set(pairs_within(tests[name][1](graph8c)))
        else:
            ensemble = jaxwl.Ensemble(**MODELS[name])
            test = ensemble.distinguishes
            # A pair counts as separated when its rows differ; those that 1-WL leaves go to `distinguishes`.
            alike = set(
                pairs_within(np.unique(ensemble.embed(graph8c), axis=0, return_inverse=True)[1].ravel())
            )
            hard = sorted(alike | known["1-WL"][0])
            alike = {
                pair for pair, apart in zip(hard, separated(test, graph8c, hard), strict=True) if not apart
            }
        seconds, found = timed(partial(separated, test, brec, brec_pairs))
        known[name] = alike, found
        same = next((other for other in tests if known.get(other) == known[name]), "neither")
        yield name, len(alike), sum(found), seconds, sum(separated(test, sr25, sr25_pairs)), same
    seconds, classes = timed(partial(jaxwl.wl_classes, sr25, 4))
    yield "4-WL", "", "", "", len(sr25_pairs) - len(pairs_within(classes)), ""


def seed_rows(brec: GraphSet, seeds: range) -> Iterator[tuple[Any, ...]]:
    classes = jaxwl.wl_classes(brec, 3)
    for seed in seeds:
        ensemble = jaxwl.Ensemble("ppgn", seed=seed)
        seconds, rows = timed(partial(ensemble.embed, brec))
        by_member = (rows[::2] != rows[1::2]).reshape(len(rows) // 2, ensemble.members, -1).any(axis=2)
        found, expected = by_member.any(axis=1), classes[::2] != classes[1::2]
        enough = int((by_member == expected[:, None]).all(axis=0).sum())
        copies = int((ensemble.embed(relabelled(brec)) != rows).any(axis=1).sum())
        yield seed, int(found.sum()), "yes" if (found == expected).all() else "no", enough, copies, seconds


def speed_rows(sets: dict[str, GraphSet], repeats: int) -> Iterator[tuple[Any, ...]]:
    from benchmarks.torch_ppgn import TorchPPGN

    ensemble = jaxwl.Ensemble("ppgn")
    on_gpu = jax.default_backend() == "gpu"
    peer = TorchPPGN(ensemble, "cuda" if on_gpu else "cpu")
    for name, graphs in sets.items():
        ours = warm_seconds(partial(ensemble.embed, graphs), repeats)
        peer.embed(graphs.slice(0, 8), 1)
        runs = [
            timed(partial(peer.embed, graphs, 2**bits)) for bits in ((18, 20, 22) if on_gpu else (13, 15, 17))
        ]
        if not np.array_equal(runs[0][1], ensemble.embed(graphs)):
            raise AssertionError(f"{name}: PyTorch and jaxwl give different rows")
        theirs = min(seconds for seconds, _ in runs)
        yield name, len(graphs), ours, theirs, theirs / ours


def bracket_rows(sizes: tuple[int, ...]) -> Iterator[tuple[Any, ...]]:
    jaxwl.tree_distance(nx.path_graph(3), nx.path_graph(4))
    for size in sizes:
        pairs = {
            "G(n, 1/2) twice": [nx.gnp_random_graph(size, 0.5, seed) for seed in (1, 2)],
            "random trees": [nx.random_labeled_tree(size, seed=seed) for seed in (1, 2)],
            "scale-free, small-world": [
                nx.barabasi_albert_graph(size, 3, 1),
                nx.watts_strogatz_graph(size, 4, 0.3, 1),
            ],
        }
        for name, pair in pairs.items():
            for norm in ("cut", "spectral"):
                seconds, (lower, upper) = timed(partial(jaxwl.tree_distance, *pair, norm=norm))
                yield name, size, norm, f"{lower:.7f}", f"{upper:.7f}", f"{upper / lower:.4f}", seconds


def run(options: Options) -> None:
    graph8c, brec, sr25 = (
        to_graph_set(jaxwl.read(options.data / "expressivity" / f"{name}.g6"))
        for name in ("graph8c", "brec", "sr251256")
    )
    print_table(
        "Pairs told apart (BREC: one call a pair, compilation included)",
        ("Test", "graph8c: not separated", "BREC: separated", "BREC, s", "sr25: separated", "Same pairs as"),
        separation_rows(graph8c, brec, sr25),
    )
    print_table(
        "The frozen PPGN on BREC, by seed",
        ("Seed", "Separated", "Same as 3-WL", "Members that suffice alone", "Copies separated", "embed, s"),
        seed_rows(brec, range(1, 2 if options.quick else 4)),
    )
    sets = {"graph8c": graph8c, "BREC": brec}
    for name in options.chosen("IMDB-BINARY", *() if options.quick else ("NCI1",)):
        sets[name] = to_graph_set(jaxwl.read(options.tu(name), signals="none"))
    print_table(
        "PPGN beside the same network in plain PyTorch at its best batch size; rows are equal bit for bit",
        ("Set", "Graphs", "jaxwl, s", "PyTorch, s", "Ratio"),
        speed_rows(sets, 1 if options.quick else 2),
    )
    print_table(
        "Tree distance",
        ("Pair", "Nodes", "Norm", "Lower", "Upper", "Upper / lower", "s"),
        bracket_rows((8, 100) if options.quick else (8, 30, 100)),
    )
