"""Families of graphs that generators are judged on, and ways to damage them."""

from collections.abc import Callable
from pathlib import Path

import networkx as nx
import numpy as np
from numpy.random import Generator
from scipy.spatial import Delaunay

import jaxwl


def planar(rng: Generator) -> nx.Graph:
    triangles = Delaunay(rng.random((64, 2))).simplices.tolist()
    return nx.Graph(edge for a, b, c in triangles for edge in ((a, b), (b, c), (c, a)))


def block_model(rng: Generator) -> nx.Graph:
    sizes = rng.integers(20, 41, rng.integers(2, 6))
    blocks = np.repeat(np.arange(len(sizes)), sizes)
    chances = np.where(blocks[:, None] == blocks, 0.3, 0.005)
    return nx.from_numpy_array(np.triu(rng.random(chances.shape) < chances, 1), edge_attr=None)


def lobster(rng: Generator) -> nx.Graph:
    while not 10 <= len(graph := nx.random_lobster_graph(80, 0.7, 0.7, _seed(rng))) <= 100:
        pass
    return graph


def _seed(rng: Generator) -> int:
    return int(rng.integers(2**31))


def _size(rng: Generator) -> int:
    return int(rng.integers(40, 81))


# The first three have the parameters of PolyGraph's procedural data sets.
GENERATORS: dict[str, Callable[[Generator], nx.Graph]] = {
    "planar": planar,
    "block models": block_model,
    "lobsters": lobster,
    "small worlds": lambda rng: nx.watts_strogatz_graph(_size(rng), 4, 0.1, _seed(rng)),
    "preferential": lambda rng: nx.barabasi_albert_graph(_size(rng), 2, _seed(rng)),
    "geometric": lambda rng: nx.Graph(nx.random_geometric_graph(_size(rng), 0.25, seed=_seed(rng)).edges),
    "cubic": lambda rng: nx.random_regular_graph(3, _size(rng) // 2 * 2, _seed(rng)),
}
FILES = {
    "molecules": "molecules/Lipophilicity.csv",
    "enzymes": "tu/ENZYMES.zip",
    "ego networks": "tu/IMDB-BINARY.zip",
}


def sampler(family: str, data: Path) -> Callable[[int, Generator], list[nx.Graph]]:
    """Draws graphs without signals. One draw from a file takes no graph twice."""
    if family in GENERATORS:
        return lambda count, rng: [GENERATORS[family](rng) for _ in range(count)]
    graphs = jaxwl.read(data / FILES[family], signals="none")
    firsts, ends = (
        np.cumsum(graphs.n_node) - graphs.n_node,
        np.column_stack([graphs.senders, graphs.receivers]),
    )
    arcs = np.split(ends, np.cumsum(graphs.n_edge))

    def graph_at(position: int) -> nx.Graph:
        graph = nx.empty_graph(graphs.n_node[position])
        graph.add_edges_from((arcs[position] - firsts[position]).tolist())
        return graph

    return lambda count, rng: [graph_at(at) for at in rng.choice(len(firsts), count, replace=False)]


def rewired(graph: nx.Graph, share: float, rng: Generator) -> nx.Graph:
    """Moves `share` of the edges, and at least one, to random free pairs of nodes."""
    graph, edges, nodes = graph.copy(), list(graph.edges), list(graph)
    for at in rng.permutation(len(edges))[: max(round(share * len(edges)), 1)]:
        graph.remove_edge(*edges[at])
        while graph.has_edge(*(pair := [nodes[end] for end in rng.choice(len(nodes), 2, replace=False)])):
            pass
        graph.add_edge(*pair)
    return graph


def swapped(graph: nx.Graph, share: float, rng: Generator) -> nx.Graph:
    """Exchanges the ends of `share` of the edges, and of at least two. Degrees stay; a clique cannot change."""
    graph, edges = graph.copy(), list(graph.edges)
    left = max(round(share * len(edges) / 2), 1)
    for _ in range(100 * left):
        first, second = rng.integers(len(edges), size=2)
        (a, b), (c, d) = edges[first], edges[second][:: rng.choice([1, -1])]
        if len({a, b, c, d}) == 4 and not graph.has_edge(a, c) and not graph.has_edge(b, d):
            graph.remove_edges_from([(a, b), (c, d)])
            edges[first], edges[second] = (a, c), (b, d)
            graph.add_edges_from([(a, c), (b, d)])
            if not (left := left - 1):
                break
    return graph


DAMAGES = {
    f"{share:.0%} {damage.__name__}": (damage, share)
    for damage in (rewired, swapped)
    for share in (0.02, 0.1)
}
