"""The rules for weights and scales."""

import re
import warnings
from types import SimpleNamespace

import jax
import networkx as nx
import numpy as np
import pytest
import scipy.sparse as sp
from sklearn.metrics.pairwise import cosine_similarity

from jaxwl import InputError, as_graphs
from jaxwl._core.errors import InputWarning, showing_remarks
from jaxwl._inputs import to_graph_set
from tests.random_graphs import from_matrix, to_matrix

pytestmark = pytest.mark.filterwarnings("error::jaxwl.InputWarning")


def as_data(matrix):
    ends = np.array(np.nonzero(matrix))
    return SimpleNamespace(edge_index=ends, edge_weight=matrix[*ends], num_nodes=len(matrix))


FORMS = [np.array, sp.csr_array, nx.from_numpy_array, as_data, lambda matrix: from_matrix(matrix, True)]


def path(first, second):
    return np.array([[0, first, 0], [first, 0, second], [0, second, 0]], float)


@pytest.mark.parametrize("form", FORMS)
def test_every_type_follows_the_same_rules(form):
    def matrix(*weights, **options):
        return to_matrix(as_graphs(form(path(*weights)), **options))

    assert np.array_equal(matrix(0.01, 1 + 1e-9), path(0.01, 1))
    assert np.array_equal(matrix(0.01, 7, weight=False), path(1, 1))
    assert np.array_equal(matrix(0.5, 7, weight=True), path(0.5, 7))
    assert np.array_equal(matrix(2, 4, weight_scale=0.25), path(0.5, 1))
    with pytest.warns(InputWarning, match="counts") as told:
        assert np.array_equal(matrix(1, 7), path(1, 1))
    assert told[0].filename == __file__
    with pytest.raises(
        InputError, match=r"graph 0.* 7 is outside .*weight_scale=.*weight=True.*weight=False"
    ):
        matrix(0.5, 7)
    with pytest.raises(InputError, match=r"-0.5 is negative.*\(w \+ 1\) / 2"):
        matrix(-0.5, 1, weight=True)


@pytest.mark.parametrize("form", FORMS)
def test_counts_are_judged_graph_by_graph(form):
    with pytest.warns(InputWarning):
        graphs = as_graphs([form(path(0.5, 1)), form(path(3, 1))])
    assert graphs.edges["weight"].tolist() == [0.5, 0.5, 1, 1, 1, 1, 1, 1]


def test_an_edge_of_networkx_without_a_weight_has_1():
    graph = nx.Graph([(0, 1, {"weight": 0.5}), (1, 2)])
    assert np.array_equal(to_matrix(as_graphs(graph)), path(0.5, 1))
    assert as_graphs([graph, nx.Graph([(0, 0, {"Weight": 0.25})])]).edges["weight"][-1] == 0.25
    with pytest.raises(InputError, match="graph 1, each edge: has no value named 'weight'"):
        as_graphs([graph, nx.path_graph(2)], weight_scale=0.5)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_rounding_is_no_fault(dtype):
    values = np.random.default_rng(0).random((40, 9)).astype(dtype)
    for matrix in (abs(np.corrcoef(values, dtype=dtype)), cosine_similarity(values)):
        found = to_matrix(as_graphs(matrix))
        assert found.max() <= 1 and np.array_equal(found, found.T)
        np.testing.assert_allclose(found, matrix, rtol=1e-6)


def test_chosen_weights_above_1_stay_chosen_and_the_hint_for_them_works():
    graphs = to_graph_set(jax.device_put(as_graphs([path(1, 1), path(2, 7)], weight=True)))
    assert graphs.weights.max() == 7
    with pytest.raises(InputError, match="graph 1: has the edge weight 7, but δW needs") as error:
        graphs.require_unit_weights("δW")
    scale = float(re.search(r"--weight-scale (\S+)", str(error.value))[1])
    to_graph_set(as_graphs(path(2, 7), weight_scale=scale)).require_unit_weights("δW")


@pytest.mark.parametrize(("unit", "origin"), [(1e-8, 0), (1, 1e9), (1e200, 0)])
def test_a_fitted_scale_puts_nodes_half_apart(unit, origin):
    values = np.random.default_rng(0).normal(size=(30, 3)) * unit + origin
    scaled = as_graphs(from_matrix(np.eye(30), attributes=values), attribute_scale="auto").nodes["attributes"]
    assert np.square(scaled[:, None] - scaled).sum(axis=2).mean() ** 0.5 == pytest.approx(0.5, rel=0.01)


def test_commands_show_each_remark_once():
    shown = []
    with pytest.warns(RuntimeWarning), showing_remarks(shown.append):
        as_graphs([nx.karate_club_graph(), path(2, 2)])
        warnings.warn("another kind", RuntimeWarning, stacklevel=1)
    assert len(shown) == 1 and shown[0].startswith("left out edge weights")
