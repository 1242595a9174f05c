"""The exact distances under aggregation="local"."""

import json
import math
from functools import partial

import networkx as nx
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.linalg import block_diag
from scipy.stats import wasserstein_distance

import jaxwl
from jaxwl import InputError, reference
from tests.random_graphs import (
    KINDS,
    blown_up,
    from_matrix,
    graph_lists,
    random_graph,
    relabelled,
    small_pairs,
    to_matrix,
)

both_metrics = pytest.mark.parametrize("metric", ["wasserstein", "prokhorov"])
distance = partial(jaxwl.distance, aggregation="local")
pairwise_distances = partial(jaxwl.pairwise_distances, aggregation="local")


def disjoint_copies(graph, copies):
    nodes = {name: np.concatenate([values] * copies) for name, values in graph.nodes.items()}
    if "mass" in nodes:
        nodes["mass"] = nodes["mass"] / copies
    return from_matrix(block_diag(*[to_matrix(graph)] * copies), "weight" in graph.edges, **nodes)


@both_metrics
@settings(max_examples=15)
@given(graph_lists(2, max_size=4), st.integers(0, 3))
def test_agrees_with_the_reference(metric, graphs, depth):
    expected = reference.distance(*graphs, depth, metric, aggregation="local")
    assert distance(*graphs, depth, metric) == pytest.approx(expected, abs=1e-9)


@both_metrics
@pytest.mark.parametrize("depth", ["stable", math.inf])
@settings(max_examples=4)
@given(graph_lists(2, max_size=3))
def test_deep_distances_agree_with_the_reference(metric, depth, graphs):
    expected = reference.distance(*graphs, depth, metric, aggregation="local")
    assert distance(*graphs, depth, metric) == pytest.approx(expected, abs=1e-9)


@both_metrics
def test_known_distances(data, metric):
    for row, g, h in small_pairs(data, "local_pairs.csv"):
        assert distance(g, h, int(row["depth"]), metric) == pytest.approx(float(row[metric]), abs=1e-9), row


@both_metrics
@given(graph_lists(5, max_size=9))
def test_is_a_pseudometric_that_grows_with_depth(metric, graphs):
    before = 0
    for depth in (0, 1, 2, 4):
        matrix = pairwise_distances(graphs, None, depth, metric)
        assert np.array_equal(matrix, matrix.T) and not matrix.diagonal().any()
        assert ((matrix >= before - 1e-12) & (matrix <= 1)).all()
        assert (matrix[:, None] <= matrix[:, :, None] + matrix + 1e-12).all()
        before = matrix


@both_metrics
@given(graph_lists(1, max_size=8), st.sampled_from([1, 3, "stable", math.inf]))
def test_relabelled_and_disjoint_copies_are_at_zero(metric, graphs, depth):
    (g,) = graphs
    assert distance(g, relabelled(g), depth, metric) == 0
    assert distance(g, relabelled(disjoint_copies(g, 3)), depth, metric) == 0


def test_blow_ups_are_apart():
    assert distance(nx.path_graph(2), blown_up(nx.path_graph(2), 2), 1) == pytest.approx(2 / 3 - 1 / 2)


def test_depth_one_compares_degrees_and_masses_only_weigh_nodes():
    rng = np.random.default_rng(0)
    g, h = (random_graph(rng, size, ["weight", "mass"]) for size in (50, 30))
    degrees = [to_matrix(graph).sum(axis=1) for graph in (g, h)]
    expected = wasserstein_distance(*(d / (1 + d) for d in degrees), g.nodes["mass"], h.nodes["mass"])
    assert distance(g, h, 1) == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize("kinds", [(), ("label",), KINDS])
def test_matrices_and_couplings_equal_single_pairs(kinds):
    rng = np.random.default_rng(3)
    graphs = [random_graph(rng, size, kinds) for size in rng.integers(1, 9, 7)]
    assert pairwise_distances(graphs).tolist() == [[distance(g, h) for h in graphs] for g in graphs]
    found = jaxwl.node_coupling(*graphs[:2], aggregation="local")
    assert found.masses @ found.costs == pytest.approx(distance(*graphs[:2]), abs=1e-11)


def test_a_folder_names_its_aggregation_and_is_not_resumed_under_the_other(tmp_path):
    graphs = [nx.path_graph(4), nx.star_graph(3), nx.cycle_graph(9)]
    jaxwl.write_distances(graphs, tmp_path, aggregation="local", block_size=2)
    assert np.array_equal(jaxwl.load_distances(tmp_path), pairwise_distances(graphs))
    assert json.loads((tmp_path / "_job.json").read_text())["aggregation"] == "local"
    with pytest.raises(InputError, match="another aggregation"):
        jaxwl.write_distances(graphs, tmp_path, block_size=2)


@pytest.mark.parametrize("call", [jaxwl.distance, reference.distance])
def test_an_unknown_aggregation_is_refused(call):
    with pytest.raises(InputError, match="normalized, local"):
        call(nx.path_graph(2), nx.path_graph(3), aggregation="mean")


@pytest.mark.parametrize("call", [jaxwl.distance, jaxwl.pairwise_distances, reference.distance])
def test_only_local_distances_take_weights_above_one(call):
    g, h = (jaxwl.as_graphs(np.array([[0, w], [w, 0]]), weight=True) for w in (3.0, 9.0))
    assert call(g, h, 1, aggregation="local") == pytest.approx(0.9 - 0.75)
    with pytest.raises(InputError, match="--weight-scale"):
        call(g, h)
