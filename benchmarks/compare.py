"""`compare` beside PolyGraph's StandardPGD; its false alarms and its response to faults; and 100,000 graphs a side.

PolyGraph pins older NumPy and Numba, so it needs an environment of its own. Without it, its columns are left out.
"""

import statistics
import tempfile
import warnings
from collections.abc import Callable, Iterator
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import networkx as nx
import numpy as np

import jaxwl
from benchmarks.families import DAMAGES, FILES, GENERATORS, rewired, sampler
from benchmarks.harness import Options, print_table, process_usage, timed

SIZE = 200
MAIN_FAMILIES = ("planar", "block models", "lobsters", "molecules")


def run(options: Options) -> None:
    """`--sets` takes the names of families."""
    for part in (scores, speed, false_alarms, faults, scale):
        part(options)


def _polygraph(reference: list[nx.Graph]) -> Callable[[list[nx.Graph]], float]:
    from loguru import logger
    from polygraph.metrics import StandardPGD
    from sklearn.linear_model import LogisticRegression

    logger.disable("polygraph")
    warnings.filterwarnings("ignore", "Input to classifier is constant")
    metric = StandardPGD(reference, classifier=LogisticRegression(max_iter=1000))
    return lambda other: metric.compute(other)["pgd"]


def _halves(family: str, options: Options, rng: np.random.Generator) -> tuple[list[nx.Graph], list[nx.Graph]]:
    graphs = sampler(family, options.data)(2 * SIZE, rng)
    return graphs[:SIZE], graphs[SIZE:]


def scores(options: Options) -> None:
    def rows() -> Iterator[list[Any]]:
        means = []
        for family in options.chosen(
            *(MAIN_FAMILIES if options.quick else dict.fromkeys([*MAIN_FAMILIES, *GENERATORS, *FILES]))
        ):
            reference, fresh = _halves(family, options, rng := np.random.default_rng(0))
            others = [fresh, *([damage(x, share, rng) for x in fresh] for damage, share in DAMAGES.values())]
            table = [[jaxwl.compare(reference, other, progress=False).score for other in others]]
            if find_spec("polygraph"):
                table.append(list(map(_polygraph(reference), others)))
            means.append(np.array(table))
            yield [family, *map(cell, np.transpose(table)), cell(means[-1][:, 1:].mean(axis=1))]
        yield ["mean", *map(cell, np.mean(means, axis=0).T), cell(np.mean(means, axis=0)[:, 1:].mean(axis=1))]

    def cell(values: np.ndarray) -> str:
        return f"{values[0]:.3f}" + "".join(f" ({value:.3f})" for value in values[1:])

    title = f"Score with {SIZE} graphs a side (PolyGraph's in brackets)"
    print_table(title, ["Family", "Fresh", *DAMAGES, "Mean, damaged"], rows())


def speed(options: Options) -> None:
    """From two lists of NetworkX graphs to the result, in turns, after a first call of each."""
    if not find_spec("polygraph"):
        return

    def row(family: str) -> list[Any]:
        reference, fresh = _halves(family, options, rng := np.random.default_rng(0))
        other = [rewired(graph, 0.02, rng) for graph in fresh]
        calls = (
            lambda: jaxwl.compare(reference, other, progress=False),
            lambda: _polygraph(reference)(other),
        )
        seconds = [[timed(call)[0] for call in calls] for _ in range(2 if options.quick else 4)]
        ours, theirs = map(statistics.median, zip(*seconds[1:], strict=True))
        return [family, ours, theirs, f"{theirs / ours:.1f}x"]

    columns = ["Family", "jaxwl", "PolyGraph", "Ratio"]
    print_table("Warm seconds for one comparison", columns, map(row, options.chosen(*MAIN_FAMILIES)))


def false_alarms(options: Options) -> None:
    trials = 10 if options.quick else 100

    def row(family: str) -> list[Any]:
        draw, rng, results = sampler(family, options.data), np.random.default_rng(1), []
        stock = jaxwl.Graphs(draw(10 * SIZE if family in GENERATORS else 3 * SIZE, rng))
        for seed in range(trials):
            reference, fresh = rng.choice(len(stock), (2, SIZE), replace=False)
            results.append(jaxwl.compare(stock[reference], stock[fresh], seed=seed, progress=False))
        values = [result.score for result in results]
        alarms = sum(result.p_value < 0.05 for result in results)
        return [family, np.mean(values), max(values), alarms, sum(x.interval[0] > 0 for x in results)]

    columns = ["Family", "Mean score", "Largest", "p below 0.05", "Interval excludes 0"]
    print_table(f"{trials} pairs of fresh samples", columns, map(row, options.chosen(*MAIN_FAMILIES)))


def faults(options: Options) -> None:
    """The reference has two modes, planar graphs and lobsters, in equal shares."""
    rng = np.random.default_rng(2)

    def draw(count: int, modes: tuple[str, ...] = ("planar", "lobsters")) -> list[nx.Graph]:
        return [GENERATORS[mode](rng) for mode in rng.choice(modes, count)]

    reference, fresh = draw(SIZE), draw(SIZE)
    damaged = [rewired(graph, 0.1, rng) for graph in fresh]
    others = {
        "Fresh": fresh,
        **{f"{k / SIZE:.0%} of the graphs damaged": damaged[:k] + fresh[k:] for k in (20, 50, 100, SIZE)},
        "One mode dropped": draw(SIZE, ("planar",)),
        "Collapsed to five graphs": fresh[:5] * (SIZE // 5),
        "Copies of the reference": reference,
        "Fresh, each five times": fresh * 5,
        "Fresh, 50 graphs": fresh[:50],
        "Fresh, 2,000 graphs": draw(10 * SIZE),
    }
    measures = ("score", "p_value", "precision", "recall", "unique", "novel")
    results = ((name, jaxwl.compare(reference, other, progress=False)) for name, other in others.items())
    rows = ([name, *(f"{getattr(result, x):.3f}" for x in measures)] for name, result in results)
    print_table("Faults of a generator", ["Other collection", *measures], rows)


def scale(options: Options) -> None:
    """The whole command, on graph6 files of random graphs with 20 to 40 nodes and a mean degree of 3."""
    rng = np.random.default_rng(3)

    def graph6() -> bytes:
        nodes = int(rng.integers(20, 41))
        bits = np.pad(rng.random(pairs := nodes * (nodes - 1) // 2) < 3 / nodes, (0, -pairs % 6))
        return bytes(
            [63 + nodes, *(63 + bits.reshape(-1, 6) @ 2 ** np.arange(5, -1, -1)).tolist(), ord("\n")]
        )

    def row(count: int) -> list[Any]:
        with tempfile.TemporaryDirectory() as folder:
            paths = [Path(folder, name) for name in ("reference.g6", "other.g6")]
            for path in paths:
                path.write_bytes(b"".join(graph6() for _ in range(count)))
            return [count, *process_usage(["-m", "jaxwl", "compare", *paths])]

    counts = (SIZE, 10_000) if options.quick else (SIZE, 10_000, 100_000)
    print_table("jaxwl compare", ["Graphs a side", "Seconds", "Peak MB"], map(row, counts))
