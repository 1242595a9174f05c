import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from jaxwl import InputError
from jaxwl._graphs import cycles
from jaxwl._graphs.cycles import CYCLE_COLUMNS, MAX_RING_DEGREE, cycle_counts
from jaxwl._inputs import to_graph_set


def by_networkx(graph):
    graph = graph.copy()
    graph.remove_edges_from(list(nx.selfloop_edges(graph)))
    graph.remove_edges_from(list(nx.bridges(graph)))
    counts = np.zeros((len(graph), len(CYCLE_COLUMNS)))
    counts[:, 0] = [degree for _, degree in graph.degree]
    thin = graph.subgraph(node for node, degree in graph.degree if degree <= MAX_RING_DEGREE)
    rings = [ring for ring in nx.chordless_cycles(thin, 8) if len(ring) > 4]
    for cycle in [*nx.simple_cycles(graph, 4), *rings]:
        counts[cycle, len(cycle) - 2] += 1
    return counts


@given(
    st.lists(st.tuples(st.integers(1, 18), st.floats(0, 2.5), st.integers(0, 999)), min_size=1, max_size=4)
)
def test_counts_agree_with_networkx(recipes):
    graphs = [nx.gnm_random_graph(size, int(size * ratio), seed) for size, ratio, seed in recipes]
    graphs[0].add_edge(0, 0)
    assert np.array_equal(cycle_counts(to_graph_set(graphs)), np.vstack([by_networkx(g) for g in graphs]))


def test_rings_of_every_length():
    graphs = [nx.cycle_graph(size) for size in range(3, 10)]
    graphs += [nx.dodecahedral_graph(), nx.random_regular_graph(4, 30, 0), nx.random_regular_graph(3, 30, 0)]
    assert np.array_equal(cycle_counts(to_graph_set(graphs)), np.vstack([by_networkx(g) for g in graphs]))


def test_the_matrix_product_agrees_with_the_wedges(monkeypatch):
    graphs = to_graph_set([nx.wheel_graph(6), nx.gnp_random_graph(120, 0.6, 0), nx.path_graph(3)])
    by_product = cycle_counts(graphs)
    monkeypatch.setattr(cycles, "_LEAST_DENSE_STEPS", np.inf)
    assert np.array_equal(by_product, cycle_counts(graphs))


def test_hubs_take_few_steps_and_dense_graphs_are_refused(monkeypatch):
    leaves = 3000
    monkeypatch.setattr(cycles, "MAX_STEPS", 4 * leaves)
    counts = cycle_counts(to_graph_set([nx.complete_bipartite_graph(2, leaves)]))
    assert counts[1:3, 2].tolist() == [leaves * (leaves - 1) / 2, leaves - 1]
    with pytest.raises(InputError, match="100 nodes and 4,950 edges is too dense"):
        cycle_counts(to_graph_set([nx.complete_graph(100)]))
