import networkx as nx
import numpy as np
import pytest
from scipy.stats import wasserstein_distance

from jaxwl import InputError, reference
from tests.random_graphs import from_matrix, random_graph, small_pairs, to_matrix


@pytest.mark.parametrize("metric", ["wasserstein", "prokhorov"])
def test_known_distances(data, metric):
    for row, g, h in small_pairs(data):
        if metric == "prokhorov" and row["depth"] == "3" and g.n_node * h.n_node > 16:
            continue  # thousands of linear programs; the fast solver meets these rows too
        found = reference.distance(g, h, depth=int(row["depth"]), metric=metric)
        assert found == pytest.approx(float(row[metric]), abs=1e-9), row


def test_depth_one_compares_degree_distributions():
    rng = np.random.default_rng(0)
    g, h = random_graph(rng, 5), random_graph(rng, 7)
    expected = wasserstein_distance(to_matrix(g).mean(axis=1), to_matrix(h).mean(axis=1))
    assert reference.distance(g, h, depth=1) == pytest.approx(expected, abs=1e-9)


def test_stable_is_three_rounds_past_the_last_split():
    g, h = (
        nx.path_graph(4),
        nx.cycle_graph(4),
    )  # degrees split, then the path's middle leaves the cycle's class
    assert reference.distance(g, h, depth="stable") == reference.distance(g, h, depth=5)


def test_infinite_depth_between_constant_graphons():
    g, h = (from_matrix(np.array([[p]]), weighted=True) for p in (0.9, 0.5))
    assert reference.distance(g, h, depth=np.inf) == pytest.approx(0.4)


def test_refuses_mixed_signals():
    with pytest.raises(InputError, match="node labels in g, but no node signals in h"):
        reference.distance(from_matrix(np.eye(1), label=np.array([1])), nx.path_graph(2))
