"""Random graphs for property tests, and the changes that must not move a distance."""

import csv

import jraph
import networkx as nx
import numpy as np
from hypothesis import strategies as st

import jaxwl

KINDS = ("label", "attributes", "mass", "weight")


def from_matrix(matrix, weighted=False, **nodes):
    receivers, senders = np.nonzero(matrix)
    edges = {"weight": matrix[receivers, senders]} if weighted else {}
    return jraph.GraphsTuple(
        nodes, edges, receivers, senders, None, np.array([len(matrix)]), np.array([len(senders)])
    )


def to_matrix(graph):
    matrix = np.zeros((graph.n_node[0],) * 2)
    matrix[graph.receivers, graph.senders] = graph.edges.get("weight", 1)
    return matrix


def random_graph(rng, size, kinds=()):
    """A GraphsTuple with self-loops, isolated nodes and the chosen KINDS of value."""
    upper = np.triu(rng.random((size, size)) < rng.random(), k=rng.integers(2)).astype(float)
    if "weight" in kinds:
        upper *= rng.choice([0.25, 1.0, rng.random(), rng.random()], (size, size))
    nodes = {}
    if "label" in kinds:
        nodes["label"] = rng.integers(3, size=size)
    if "attributes" in kinds:
        nodes["attributes"] = rng.normal(size=(size, 2)) * rng.choice([0.05, 0.4])
    if "mass" in kinds:
        nodes["mass"] = rng.dirichlet(np.full(size, 2.0))
    return from_matrix(np.maximum(upper, upper.T), "weight" in kinds, **nodes)


@st.composite
def graph_lists(draw, count, max_size=5, kinds=KINDS):
    """`count` random graphs that carry the same subset of `kinds`."""
    chosen = draw(st.sets(st.sampled_from(kinds))) if kinds else ()
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    return [random_graph(rng, rng.integers(1, max_size + 1), chosen) for _ in range(count)]


def _pulled_back(graph, origins):
    nodes = {key: value[origins] for key, value in graph.nodes.items()}
    if "mass" in nodes:
        nodes["mass"] = nodes["mass"] / np.bincount(origins)[origins]
    return from_matrix(to_matrix(graph)[np.ix_(origins, origins)], "weight" in graph.edges, **nodes)


def relabelled(graph, seed=0):
    graph = jaxwl.as_graphs(graph)
    return _pulled_back(graph, np.random.default_rng(seed).permutation(graph.n_node[0]))


def blown_up(graph, copies):
    graph = jaxwl.as_graphs(graph)
    return _pulled_back(graph, np.repeat(np.arange(graph.n_node[0]), copies))


def small_pairs(data, name="small_pairs.csv"):
    """(row, g, h) for each row of a table of known distances."""
    with open(data / "expected" / name, newline="") as file:
        for row in csv.DictReader(file):
            pair = []
            for side in "ab":
                matrix = nx.to_numpy_array(nx.from_graph6_bytes(row[f"graph6_{side}"].encode()))
                labels = np.array(row[f"labels_{side}"].split(), int)
                pair.append(from_matrix(matrix, **({"label": labels} if len(labels) else {})))
            yield row, *pair
