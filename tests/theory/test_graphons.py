import math

import networkx as nx
import numpy as np
import pytest

import jaxwl
from jaxwl._inputs import to_graph_set
from tests.random_graphs import to_matrix

BLOCKS = np.array([[0.9, 0.05, 0.0], [0.05, 0.2, 1.0], [0.0, 1.0, 0.5]])


def test_a_graph_is_at_distance_zero_from_its_step_graphon():
    graphon = jaxwl.step_graphon([[0, 1], [1, 0]], masses=[0.25, 0.75])
    assert jaxwl.reference.distance(graphon, nx.star_graph(3)) == pytest.approx(0, abs=1e-12)


@pytest.mark.parametrize("kernel", [np.minimum, min, lambda x, y: x if x < y else y])
def test_functions_of_arrays_or_of_numbers_are_averaged_over_cells(kernel):
    means = to_matrix(jaxwl.step_graphon(kernel, masses=[0.25, 0.75]))
    np.testing.assert_allclose(means, [[1 / 12, 1 / 8], [1 / 8, 1 / 2]], atol=1e-4)


def test_each_pair_of_steps_is_joined_at_its_own_rate():
    graphon = jaxwl.step_graphon(BLOCKS, masses=[0.2, 0.5, 0.3], labels=[0, 1, 2])
    samples = to_graph_set(jaxwl.sample_graphs(graphon, 12, count=2000))
    members = np.eye(3)[samples.labels].reshape(-1, 12, 3).sum(axis=1)
    pairs = members.T @ members - np.diag(members.sum(axis=0))
    arcs = np.zeros((3, 3))
    np.add.at(arcs, (samples.labels[samples.arc_owners()], samples.labels[samples.neighbors]), 1)
    np.testing.assert_allclose(members.mean(axis=0) / 12, [0.2, 0.5, 0.3], atol=0.01)
    assert (np.abs(arcs / pairs - BLOCKS) <= 4 * np.sqrt(2 * BLOCKS * (1 - BLOCKS) / pairs)).all()


def test_large_samples_are_whole():
    assert jaxwl.sample_graphs(jaxwl.step_graphon([[1]]), 1500).n_edge[0] == 1500 * 1499
    assert jaxwl.sample_graphs(lambda x, y: x * 0 + 1, 1500).n_edge[0] == 1500 * 1499
    sparse = jaxwl.sample_graphs(jaxwl.step_graphon([[1e-5]]), 200_000)
    assert sparse.n_edge[0] / 200_000 == pytest.approx(2, rel=0.01)


def test_a_function_is_sampled_at_its_own_points():
    degrees = to_graph_set(jaxwl.sample_graphs(lambda x, y: x * y, 1000)).degrees / 1000
    assert np.abs(degrees - np.linspace(0, 0.5, 1000)).mean() < 0.02


def test_the_seed_fixes_the_sample():
    first, again, other = (jaxwl.sample_graphs(lambda x, y: 0.5, 20, seed=seed) for seed in (1, 1, 2))
    assert np.array_equal(first.senders, again.senders)
    assert not np.array_equal(first.senders, other.senders)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: jaxwl.step_graphon([[0, 1], [0.5, 0]]), "not symmetric"),
        (lambda: jaxwl.step_graphon(lambda x, y: x), "not symmetric"),
        (lambda: jaxwl.step_graphon(lambda x, y: x + y), "not a probability"),
        (lambda: jaxwl.step_graphon([[math.nan]]), "not a probability"),
        (lambda: jaxwl.step_graphon([0.5, 0.5]), "square"),
        (lambda: jaxwl.step_graphon([[1, 0], [0]]), "real number"),
        (lambda: jaxwl.step_graphon(BLOCKS, masses=[1, 2, 3]), "sum to 6"),
        (lambda: jaxwl.step_graphon(BLOCKS, steps=3), "applies to a function"),
        (lambda: jaxwl.sample_graphs(nx.path_graph(2), 0), "n_nodes"),
        (lambda: jaxwl.sample_graphs(nx.path_graph(2), 10**6), "limit"),
        (lambda: jaxwl.sample_graphs(np.minimum, 10**6), "limit"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(jaxwl.InputError, match=message):
        call()
