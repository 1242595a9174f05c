from collections import Counter

import jax
import networkx as nx
import numpy as np
import pytest
from hypothesis import given

import jaxwl
from tests.hard_pairs import HEXAGON, TRIANGLES
from tests.random_graphs import blown_up, graph_lists, to_matrix


def by_every_map(tree, graph):
    matrix = to_matrix(graph)
    masses = graph.nodes.get("mass", np.full(len(matrix), 1 / len(matrix)))
    images = np.indices((len(matrix),) * len(tree)).reshape(len(tree), -1)
    return (
        masses[images].prod(axis=0) * np.prod([matrix[images[u], images[v]] for u, v in tree.edges], 0)
    ).sum()


def test_all_trees_lists_each_shape_once():
    trees = jaxwl.all_trees(12)
    assert list(Counter(map(len, trees)).values()) == [1, 1, 1, 2, 3, 6, 11, 23, 47, 106, 235, 551]
    assert all(map(nx.is_tree, trees))
    assert len(set(jaxwl.wl_classes(trees))) == len(trees)  # 1-WL identifies trees


@given(graph_lists(2))
def test_densities_are_the_sum_over_all_maps(graphs):
    expected = [[by_every_map(tree, graph) for tree in jaxwl.all_trees(6)] for graph in graphs]
    np.testing.assert_allclose(jaxwl.tree_densities(graphs), expected, rtol=1e-12)
    np.testing.assert_allclose(
        jaxwl.tree_densities([blown_up(graph, 2) for graph in graphs]), expected, rtol=1e-12
    )


@given(graph_lists(2, max_size=7, kinds=("mass", "weight")))
def test_lemma_39(graphs):
    gaps = np.abs(np.subtract(*jaxwl.tree_densities(graphs)))
    for tree, gap in zip(jaxwl.all_trees(), gaps, strict=True):
        assert gap <= len(tree) * jaxwl.distance(*graphs, depth=nx.radius(tree)) + 1e-12


def test_given_trees_and_tiny_values():
    trees = [nx.path_graph(40), nx.star_graph(30), nx.empty_graph(1), nx.random_labeled_tree(25, seed=0)]
    graphs = [nx.cycle_graph(size) for size in (3, 20_000, 5, 600, 700)]
    expected = [[(2 / len(graph)) ** (len(tree) - 1) for tree in trees] for graph in graphs]
    np.testing.assert_allclose(jaxwl.tree_densities(graphs, trees=trees), expected, rtol=1e-11)
    assert jax.numpy.zeros(1).dtype == np.float32
    assert jaxwl.tree_densities([]).shape == (0, 14)
    assert jaxwl.tree_densities(HEXAGON, 1).tolist() == [[1]]


@pytest.mark.parametrize(
    "edges", [HEXAGON.edges, [(0, 1), (2, 3)], [(0, 0)], [(0, 1), (1, 1)], [*TRIANGLES.edges, (7, 8)]]
)
def test_only_trees_are_taken(edges):
    with pytest.raises(jaxwl.InputError, match="graph 1: is not a tree"):
        jaxwl.tree_densities(HEXAGON, trees=[nx.path_graph(2), nx.Graph(list(edges))])


def test_too_many_trees_are_refused():
    with pytest.raises(jaxwl.InputError, match="limit of 16"):
        jaxwl.tree_densities(HEXAGON, 17)


def test_samples_converge_to_their_graphon_in_every_notion():
    graphon = jaxwl.step_graphon([[0.8, 0.1], [0.1, 0.4]], masses=[0.3, 0.7])
    ensemble = jaxwl.Ensemble()

    def gaps(size):
        sample = jaxwl.sample_graphs(graphon, size)
        rows = ensemble.embed([sample, graphon])
        return np.array(
            [
                jaxwl.distance(sample, graphon),
                ensemble.lower_bound(rows)[0, 1],
                np.linalg.norm(rows[0] - rows[1]),
                np.abs(np.subtract(*jaxwl.tree_densities([sample, graphon]))).max(),
                jaxwl.tree_distance(sample, graphon, norm="spectral", tolerance=0.05).upper,
            ]
        )

    assert (gaps(250) < np.minimum(gaps(12) / 2, 0.06)).all()
