"""What graphs in memory mean."""

from types import SimpleNamespace

import jax.numpy as jnp
import jraph
import networkx as nx
import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st

from jaxwl import InputError, as_graphs
from tests.random_graphs import graph_lists, to_matrix

PATH = nx.to_numpy_array(nx.path_graph(3))


def graph(senders, receivers, size=3, nodes=None, edges=None):
    ends = np.array(senders, int), np.array(receivers, int)
    return jraph.GraphsTuple(nodes, edges, ends[1], ends[0], None, np.array([size]), np.array([len(senders)]))


def labels(*values):
    one = nx.Graph()
    one.add_nodes_from((node, {"x": value}) for node, value in enumerate(values))
    return as_graphs(one, label="x").nodes["label"].tolist()


def data_object(edge_index, **values):
    """The attributes of a PyTorch Geometric `Data`."""
    return SimpleNamespace(edge_index=np.array(edge_index), **{"num_nodes": None, **values})


@pytest.mark.parametrize(
    "path",
    [
        graph([0, 1], [1, 2]),
        graph([1, 0, 2, 1], [0, 1, 1, 2]),
        graph([0, 1, 0, 1, 2], [1, 0, 1, 2, 1], edges=np.full(5, 9.0)),
        nx.Graph([("a", (1, 2)), ((1, 2), -70)]),
        nx.MultiGraph([(0, 1), (0, 1), (1, 2)]),
        nx.DiGraph(nx.path_graph(3)),
        nx.Graph([(0, 1, {"weight": 9}), (1, 2, {"weight": 9})]),
        PATH,
        PATH.astype(bool),
        jnp.asarray(PATH),
        *(kind(PATH) for kind in (sp.csr_array, sp.csc_matrix, sp.coo_array, sp.lil_array, sp.dok_array)),
        sp.coo_array(([0.5, 0.5, 1, 1, 1, 0], ([0, 0, 1, 1, 2, 0], [1, 1, 0, 2, 1, 2])), (3, 3)),
        data_object([[0, 1], [1, 2]], num_nodes=3),
    ],
)
def test_forms_of_a_path(path):
    assert np.array_equal(to_matrix(as_graphs(path)), PATH)
    assert as_graphs(path for _ in range(2)).n_edge.tolist() == [4, 4]


@given(seed=st.integers(0, 999), size=st.sampled_from([1, 2, 7, 64, 70_000]))
def test_any_listing_of_edges_gives_scipys_matrix(seed, size):
    rng = np.random.default_rng(seed)
    senders, receivers = rng.choice([0, size - 1, *rng.integers(size, size=5)], (2, 12))
    listed = sp.coo_array((np.ones(12), (senders, receivers)), (size, size))
    rows, columns = (listed + listed.T).tocsr().sorted_indices().nonzero()
    found = as_graphs(graph(senders, receivers, size))
    for graphs in (found, as_graphs(found)):
        assert np.array_equal(graphs.receivers, rows)
        assert np.array_equal(graphs.senders, columns)


@given(graph_lists(5))
def test_a_list_equals_its_batch(graphs):
    joined, batched = as_graphs(graphs), as_graphs(jraph.batch_np(graphs))
    for found, expected in zip(joined, batched, strict=True):
        np.testing.assert_equal(found, expected)
    weighted = as_graphs([to_matrix(one) for one in graphs])
    assert np.array_equal(weighted.senders, joined.senders)
    assert np.all(weighted.edges.get("weight", 1) == joined.edges.get("weight", 1))


def test_loops_isolated_nodes_and_an_edgeless_last_graph():
    graphs = as_graphs([nx.Graph([(0, 0)]), graph([0, 0], [0, 0]), np.zeros((1, 1)), nx.empty_graph(2)])
    assert (graphs.n_node.tolist(), graphs.n_edge.tolist()) == ([1, 3, 1, 2], [1, 1, 0, 0])
    assert len(as_graphs([]).n_node) == 0
    assert as_graphs(np.zeros((2, 3, 3))).n_node.tolist() == [3, 3]


@pytest.mark.parametrize(
    "kind", [np.array, sp.csr_array, lambda x: nx.from_numpy_array(x, create_using=nx.DiGraph)]
)
@pytest.mark.parametrize("reverse", [0, 0.25])
def test_asymmetry_needs_the_option_that_the_error_names(kind, reverse):
    lopsided = kind(np.array([[0, 0.5], [reverse, 0]]))
    with pytest.raises(InputError, match="symmetrize=True"):
        as_graphs(lopsided, weight="weight")
    assert as_graphs(lopsided, weight="weight", symmetrize=True).edges["weight"].tolist() == [0.5, 0.5]


def test_signals_of_tuples():
    assert list(as_graphs(graph([], [], nodes=np.arange(3))).nodes) == ["label", "label_bits"]
    assert (
        as_graphs(graph([], [], nodes=np.ones(3)), attribute_scale=3).nodes["attributes"].tolist()
        == [[3]] * 3
    )
    named = graph([0], [1], nodes={"z": np.arange(3), "other": None}, edges={"w": np.array([0.5])})
    found = as_graphs(named, label="z", weight="w")
    assert (found.nodes["label"].tolist(), found.edges["weight"].tolist()) == ([0, 1, 2], [0.5, 0.5])


def test_pytorch_geometric_values():
    x, y = np.eye(4), np.array([5, 6])
    batch = data_object([[0, 2], [1, 3]], x=x, y=y, ptr=np.array([0, 2, 4]), edge_weight=np.array([0.5, 1]))
    found = as_graphs(batch)
    assert (found.n_node.tolist(), found.globals.tolist()) == ([2, 2], [5, 6])
    assert found.nodes["label"].tolist() == [0, 1, 2, 3]
    assert np.array_equal(as_graphs(batch, signals="attributes").nodes["attributes"], x)
    for found in (as_graphs(batch), as_graphs(batch, weight="edge_weight")):
        assert found.edges["weight"].tolist() == [0.5, 0.5, 1, 1]
    assert list(as_graphs(batch, label="x").nodes) == ["label", "label_bits"]


def test_labels_keep_their_meaning_across_sets():
    assert labels(7, "C", ("C", 1)) == labels("unseen", ["C", 1.0], "C", 7.0)[:0:-1]
    assert labels(0.0) == labels(-0.0) == labels(0)
    assert len(set(labels(1, "1", 1.5, (1, 2), (2, 1), 2**70))) == 6
    assert as_graphs(graph([], [], 1, {"label": np.array([[1, 2]])})).nodes["label"].tolist() == labels(
        (1, 2)
    )
    mixed = [graph([], [], 1, {"label": np.array([value])}) for value in (7, "C", 0.5)]
    assert as_graphs(mixed).nodes["label"].tolist() == labels(7, "C", 0.5)


def test_an_edge_with_several_labels_is_labelled_by_their_set():
    def code(*values):
        return as_graphs(graph([0] * len(values), [1] * len(values), edges={"label": list(values)})).edges[
            "label"
        ][0]

    assert code(1, 2) == code(2, 1, 2) not in (code(1), code(2), code(1, 3))
    assert code(1, 1) == 1


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        (nx.Graph(), "has no nodes"),
        (np.zeros((0, 0)), "has no nodes"),
        (graph([], [], 0), "has no nodes"),
        (graph([0], [3]), "edge 0: .* missing node"),
        (graph([-1], [0]), "edge 0: .* missing node"),
        (graph([0], [1])._replace(n_edge=np.array([2])), "n_edge counts 2 edges"),
        (graph([0], [1])._replace(senders=np.array([0.5])), "senders must be .* integers"),
        (graph([], [], 10**12), "more than the limit"),
        (graph([], [], nodes=np.ones(2)), "3 nodes, but 2 rows of attributes"),
        (graph([], [], nodes=np.array([0, np.nan, 1])), "node 1: .* NaN"),
        (graph([], [], nodes=np.arange(3)), "different kinds of signal"),
        (graph([], [], nodes={"colour": np.arange(3)}), "unknown key 'colour'"),
        (graph([], [], nodes={"mass": np.ones(3)}), "masses sum to 3"),
        (graph([], [], nodes={"label": [{"a": 1}, 1, 2]}), "a label must be"),
        (graph([0, 0], [1, 1], edges={"weight": np.array([0.5, 1])}), "conflicting weights .* ignore"),
        (2.5 * PATH, r"entry \(0, 1\): .* rescale .* ignore"),
        (PATH * np.nan, "NaN"),
        (PATH[:2], "must be square"),
        (PATH * 1j, "real numbers"),
        (sp.coo_array((10**10, 10**10)), "more than the limit"),
        (data_object([[0, 1], [1, 2], [2, 0]], num_nodes=3), r"shape \(2, edges\)"),
        (SimpleNamespace(edge_index=None, adj_t=PATH), "with an edge_index"),
        (7, "cannot read a value of type int"),
    ],
)
def test_errors_name_the_position(bad, message):
    good = graph([0], [1])
    with pytest.raises(InputError, match=message) as error:
        as_graphs([good, good, bad, good])
    assert "graph 2" in str(error.value)
    assert "\n" not in str(error.value)
