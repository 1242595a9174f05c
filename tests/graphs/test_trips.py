"""No graph changes on a trip through JAX and jraph, or with its companions."""

import pickle

import jax
import jraph
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import jaxwl
from jaxwl import InputError, as_graphs
from jaxwl._graphs.labels import NO_EDGE_LABEL, label_codes, short_codes, version1_codes
from jaxwl._inputs import to_graph_set
from tests.random_graphs import KINDS, from_matrix, random_graph

TRIPS = {
    "device": jax.device_put,
    "jit": jax.jit(lambda graphs: graphs),
    "batch": lambda graphs: jraph.batch([graphs]),
    "unbatch": jraph.unbatch,
    "unbatch_np": jraph.unbatch_np,
    "padded": lambda graphs: jraph.unpad_with_graphs(
        jraph.pad_with_graphs(jax.device_put(graphs), 50, 200, 5)
    ),
    "pickle": lambda graphs: pickle.loads(pickle.dumps(graphs)),
}
LABELS = st.one_of(
    st.integers(-(2**64), 2**65), st.text(max_size=2), st.floats(-9, 9), st.tuples(st.booleans())
)


def meaning(graphs):
    graphs = to_graph_set(graphs)
    filled = {
        "weights": graphs.arc_weights(),
        "masses": graphs.node_masses(),
        "edge_labels": graphs.arc_labels(),
    }
    return graphs.arrays() | filled | {"ids": None, "scale": graphs.attribute_scale}


def with_labels(graph, rng, labels):
    def drawn(count):
        return [labels[at] for at in rng.integers(len(labels), size=count)]

    edges = graph.edges | {"label": drawn(len(graph.senders))}
    return graph._replace(nodes=graph.nodes | {"label": drawn(graph.n_node[0])}, edges=edges)


@pytest.mark.parametrize("trip", TRIPS)
@given(labels=st.lists(LABELS, min_size=1, max_size=4), seed=st.integers(0, 99))
def test_a_trip_changes_nothing(trip, labels, seed):
    shapes, rng = np.random.default_rng(1), np.random.default_rng(seed)  # one shape, so one compilation
    graphs = [with_labels(random_graph(shapes, 5, KINDS), rng, labels) for _ in range(2)]
    graphs = as_graphs(graphs, attribute_scale=10 ** rng.uniform(-30, 30), weight_scale=rng.uniform(0.1, 9))
    before = meaning(graphs)
    assert graphs.nodes["label"].dtype == graphs.edges["label"].dtype == np.int32
    np.testing.assert_equal(meaning(TRIPS[trip](graphs)), before)
    np.testing.assert_equal(meaning(graphs), before)


@given(st.integers(0, 999))
def test_companions_change_nothing(seed):
    rng = np.random.default_rng(seed)
    graphs = []
    for _ in range(4):
        graph = random_graph(
            rng, rng.integers(1, 5), [kind for kind in ("mass", "weight") if rng.random() < 0.5]
        )
        edges = {"label": rng.integers(2, size=len(graph.senders))} if rng.random() < 0.5 else {}
        graphs.append(graph._replace(edges=graph.edges | edges))
    for together in (to_graph_set(graphs), to_graph_set(jax.device_put(as_graphs(graphs)))):
        for at, graph in enumerate(graphs):
            np.testing.assert_equal(meaning(together.take([at])), meaning(graph))


def test_a_molecule_is_at_distance_0_from_itself():
    graphs = as_graphs(["c1ccccc1O"])
    assert jaxwl.reference.distance(graphs, jax.device_put(graphs), 1) == 0


def test_replaced_values_count_and_their_stale_bits_do_not():
    graphs = as_graphs(from_matrix(np.eye(3) / 3, True, label=np.array(["a", "b", "a"])))
    a, b, _ = to_graph_set(graphs).labels
    nodes = graphs.nodes | {
        "label": np.array([graphs.nodes["label"][1], graphs.nodes["label"][1], 7], np.int32)
    }
    edges = graphs.edges | {"weight": np.array([1 / 3, 0.5, 0.5], np.float32)}
    changed = to_graph_set(graphs._replace(nodes=nodes, edges=edges))
    assert a != b and changed.labels.tolist() == [b, b, 7]
    assert changed.weights.tolist() == [1 / 3, 0.5, 0.5]


def test_numbers_that_once_merged_stay_apart_and_version_1_keeps_its_codes():
    numbers = [
        -1,
        2**64 - 1,
        2**32,
        625341585,
        -(2**63),
        2**63,
        -(2**31),
        2**33 + 1,
        2 * 625341585 + 1,
        2**31,
        2**62,
        2**30,
    ]
    codes = label_codes(numbers, str)
    assert len({NO_EDGE_LABEL, *codes}) == len({NO_EDGE_LABEL, *short_codes(codes)}) == len(numbers) + 1
    assert version1_codes(codes).tolist() == [(number + 2**63) % 2**64 - 2**63 for number in numbers]
    for dtype, at in ((np.uint64, 1), (np.int64, 2), (np.float64, 2), (np.int32, 6)):
        assert label_codes(np.array([numbers[at]], dtype), str) == codes[at]


def test_padding_is_refused_with_its_remedy():
    graphs = as_graphs([np.ones((2, 2))] * 2)
    packed = graphs._replace(globals={"mask": np.ones(2, bool), "position": np.arange(2)})
    with pytest.raises(InputError, match=r"Ensemble\.pack.*Ensemble\.apply"):
        as_graphs(packed)
    padded = [jraph.pad_with_graphs(graphs, 8, 16, count) for count in (3, 4)]
    for batches in (*padded, jraph.dynamically_batch(iter(jraph.unbatch_np(graphs)), 4, 8, 3)):
        with pytest.raises(InputError, match="unpad_with_graphs"):
            as_graphs(batches)
