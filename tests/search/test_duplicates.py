import networkx as nx
import numpy as np
import pytest

import jaxwl
from jaxwl import find_duplicates, pairwise_distances
from jaxwl._inputs import to_graph_set
from jaxwl._search.isomorphism import Isomorphisms
from tests.random_graphs import blown_up, from_matrix, random_graph, relabelled


def shuffled(graph, seed=0):
    result = nx.Graph()
    nodes = list(graph.nodes(data=True))
    result.add_nodes_from(nodes[at] for at in np.random.default_rng(seed).permutation(len(nodes)))
    result.add_edges_from(graph.edges(data=True))
    return result


def isomorphic(g, h, **names):
    return Isomorphisms(to_graph_set(jaxwl.as_graphs([g, h], **names))).between(0, 1)


@pytest.mark.parametrize("radius", [0, 0.1])
def test_pairs_equal_those_of_the_distance_matrix(radius):
    rng = np.random.default_rng(0)
    graphs = [random_graph(rng, size) for size in rng.integers(1, 6, 60)]
    close = (matrix := pairwise_distances(graphs)) <= radius
    found = sorted(find_duplicates(graphs, radius=radius))
    assert [pair[:3] for pair in found] == [(i, j, matrix[i, j]) for i, j in np.argwhere(np.triu(close, 1))]
    across = sorted(find_duplicates(graphs[:25], graphs[25:], radius=radius))
    assert across == [
        pair._replace(second=pair.second - 25) for pair in found if pair.first < 25 <= pair.second
    ]


def test_a_blow_up_is_at_zero_but_not_isomorphic():
    g = random_graph(np.random.default_rng(1), 6, ["label", "attributes", "mass", "weight"])
    found = list(find_duplicates(g, [blown_up(g, 2), relabelled(g)], depth="stable"))
    assert found == [(0, 0, 0, False), (0, 1, 0, True)]
    assert not list(find_duplicates([])) and not list(find_duplicates(g))


@pytest.mark.parametrize("profiles", [True, False])
def test_isomorphism_agrees_with_networkx_on_regular_graphs(monkeypatch, profiles):
    if not profiles:  # the search alone must decide
        monkeypatch.setattr("jaxwl._search.isomorphism._profiled", lambda graph: graph)
    graphs = [shuffled(nx.random_regular_graph(3, 10, seed), seed) for seed in range(30)]
    found = list(find_duplicates(graphs))
    assert len(found) == 435 and 0 < sum(pair.isomorphic for pair in found) < 435
    for first, second, _, same in found:
        assert same == nx.is_isomorphic(graphs[first], graphs[second])


@pytest.mark.parametrize("name", ["label", "attributes", "mass", "weight", "edge_label"])
def test_isomorphism_respects_every_kind_of_value(name):
    """Refinement sees one value, then two of another, around each ring. Only the ring lengths differ."""

    def rings(*lengths):
        graph = nx.disjoint_union_all(map(nx.cycle_graph, lengths))
        for node in graph:
            graph.nodes[node]["x"] = (1 + (node % 3 == 0)) / 16
        for u, v in graph.edges:
            graph.edges[u, v]["x"] = 0.5 if u % 3 and v % 3 else 1.0
        return graph

    assert isomorphic(rings(3, 9), shuffled(rings(9, 3)), **{name: "x"}) is True
    assert isomorphic(rings(3, 9), rings(6, 6), **{name: "x"}) is False
    moved = rings(12)
    moved.nodes[0]["x"], moved.nodes[1]["x"] = moved.nodes[1]["x"], moved.nodes[0]["x"]
    moved.edges[0, 1]["x"], moved.edges[1, 2]["x"] = 0.5, 1.0
    assert isomorphic(rings(12), moved) is True
    assert isomorphic(rings(12), moved, **{name: "x"}) is False


def test_weights_that_refinement_cannot_see_still_count():
    hexagon, triangles = (nx.to_numpy_array(nx.circulant_graph(6, [step])) for step in (1, 2))
    complete = [from_matrix((1 - np.eye(6) + heavy) / 2, True) for heavy in (hexagon, triangles)]
    found = find_duplicates([*complete, relabelled(complete[0])])
    assert [pair.isomorphic for pair in found] == [False, True, False]


@pytest.mark.parametrize(
    "make",
    [
        lambda: nx.cycle_graph(5000),
        lambda: nx.path_graph(5000),
        lambda: nx.empty_graph(5000),
        lambda: nx.balanced_tree(2, 10),
        lambda: nx.complete_bipartite_graph(80, 80),
        lambda: nx.hypercube_graph(7),
        lambda: nx.random_regular_graph(3, 2000, 0),
        lambda: nx.disjoint_union_all([nx.petersen_graph()] * 20),
    ],
)
def test_large_symmetric_graphs_are_decided(make):
    graph = make()
    assert isomorphic(graph, shuffled(graph)) is True


def test_hard_pairs_of_brec(data):
    graphs = nx.read_graph6(data / "expressivity" / "brec.g6")
    for pair in (0, 70, 115, 159, 200, 265, 320, 359, 370, 399):
        g, h = graphs[2 * pair : 2 * pair + 2]
        assert (isomorphic(g, shuffled(h)), isomorphic(g, shuffled(g))) == (False, True), pair


def test_classes_name_the_first_isomorphic_graph():
    hexagon, triangles = nx.cycle_graph(6), nx.circulant_graph(6, [2])
    graphs = [hexagon, nx.path_graph(6), triangles, shuffled(hexagon), shuffled(triangles)]
    assert Isomorphisms(to_graph_set(graphs)).classes().tolist() == [0, 1, 2, 0, 2]


def test_a_spent_budget_is_unknown_and_never_a_guess():
    graph = nx.random_regular_graph(4, 50, 0)
    assert Isomorphisms(to_graph_set([graph, shuffled(graph)]), budget=10).between(0, 1) is None


def test_a_companion_without_edge_labels_changes_no_verdict():
    graphs = [nx.path_graph(4), nx.path_graph(4)]
    for graph, middle in zip(graphs, (1, 2), strict=True):
        nx.set_edge_attributes(graph, {(0, 1): 1, (1, 2): middle, (2, 3): 1}, "kind")
    labelled = [jaxwl.as_graphs(graph, edge_label="kind") for graph in graphs]
    assert list(find_duplicates([*labelled, nx.cycle_graph(3)])) == [(0, 1, 0, False)]
