"""What the input rules come to in rows, distances and duplicates."""

from types import SimpleNamespace

import jax
import networkx as nx
import numpy as np
import pytest

import jaxwl
from tests.random_graphs import from_matrix

PATH = nx.to_numpy_array(nx.path_graph(4))


@pytest.fixture(scope="module")
def features():
    return jaxwl.Ensemble("features", depth=1, members=2, width=8)


def test_edge_labels_count_beside_a_graph_without_any(features):
    plain = from_matrix(PATH)
    graphs = [plain._replace(edges={"label": np.repeat([1, middle, 1], 2)}) for middle in (1, 2)] + [plain]
    rows = features.embed(graphs)
    assert np.abs(rows[0] - rows[1]).max() > 0.01
    np.testing.assert_allclose(rows, [features.embed(graph)[0] for graph in graphs], atol=1e-4)
    assert jaxwl.wl_classes(graphs, edge_labels=True).tolist() == [0, 1, 2]


def test_rows_tell_large_labels_apart_and_survive_the_device(features):
    graphs = jaxwl.as_graphs(
        [from_matrix(PATH, label=[x] * 4) for x in (2**32, 625341585, -1, 2**64 - 1, "C")]
    )
    rows = features.embed(graphs)
    assert len(np.unique(rows.round(2), axis=0)) == len(rows)
    assert np.array_equal(features.embed(jax.device_put(graphs)), rows)


def test_weights_count_as_they_do_in_matrices():
    full = 1 - np.eye(4)
    ends = np.array(np.nonzero(full))
    expected = jaxwl.reference.distance(full, full / 100, 1)
    assert expected == pytest.approx(0.75 * 0.99)
    for form in (
        nx.from_numpy_array,
        lambda x: SimpleNamespace(edge_index=ends, edge_weight=x[*ends], num_nodes=4),
    ):
        assert jaxwl.reference.distance(form(full), form(full / 100), 1) == expected
