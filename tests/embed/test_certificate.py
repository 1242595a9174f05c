"""The bound never exceeds δW, is 0 where δW is, and comes close to it."""

import jraph
import networkx as nx
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

import jaxwl
from jaxwl import Ensemble, InputError, reference
from jaxwl._inputs import to_graph_set
from jaxwl._theory.block_models import block_models
from tests.random_graphs import KINDS, blown_up, from_matrix, random_graph, relabelled, small_pairs

# Each of these compiles once, so they are a few chosen cases; the graphs and the weights vary within them.
CASES = [
    (3, ()),
    (3, ("label",)),
    (3, ("attributes",)),
    (3, ("mass", "weight")),
    (2, KINDS),
    (0, ("label", "attributes")),
    (1, ("label",)),
    (6, ("weight",)),
]
seeds = st.integers(0, 2**32)


def bounds(ensemble, graphs):
    return ensemble.lower_bound(ensemble.embed(graphs))


@pytest.mark.parametrize(("depth", "kinds"), CASES)
@settings(max_examples=3)
@given(seed=seeds)
def test_bound_is_below_the_reference(depth, kinds, seed):
    rng = np.random.default_rng(seed)
    g, h = (random_graph(rng, rng.integers(1, 5), kinds) for _ in range(2))
    assert bounds(Ensemble(depth=depth, seed=seed), [g, h])[0, 1] <= reference.distance(g, h, depth) + 1e-12


@pytest.mark.parametrize(("depth", "kinds"), CASES)
@settings(max_examples=8)
@given(seed=seeds)
def test_bound_and_euclidean_distance_are_below_the_fast_solver(depth, kinds, seed):
    rng = np.random.default_rng(seed)
    graphs = [random_graph(rng, rng.integers(1, 10), kinds) for _ in range(16)]
    ensemble, exact = Ensemble(depth=depth, seed=seed), jaxwl.pairwise_distances(graphs, depth=depth)
    rows = ensemble.embed(graphs)
    allowance = ensemble.allowance(rows)
    assert (ensemble.lower_bound(rows) <= exact).all()
    assert (cdist(rows, rows) <= exact + allowance[:, None] + allowance).all()
    assert allowance.max() < 3e-5


@pytest.mark.parametrize(("depth", "kinds"), CASES)
@settings(max_examples=8)
@given(seed=seeds)
def test_copies_and_blow_ups_are_at_zero(depth, kinds, seed):
    rng = np.random.default_rng(seed)
    graph = random_graph(rng, rng.integers(1, 12), kinds)
    copies = [graph, relabelled(graph), blown_up(graph, 3), relabelled(blown_up(graph, 2))]
    assert not bounds(Ensemble(depth=depth, seed=seed), copies).any()


def shuffled_pair(size, senders, receivers):
    order = np.random.default_rng(0).permutation(size)
    ends = [np.r_[side, order[side] + size] for side in (receivers, senders)]
    return jraph.GraphsTuple(None, None, *ends, None, np.array([size] * 2), np.array([len(senders)] * 2))


@pytest.mark.parametrize(
    "graph", [nx.random_labeled_tree(3000, seed=0), nx.gnp_random_graph(400, 0.7, seed=0)]
)
def test_large_copies_are_at_zero(graph):
    edges = np.array(graph.edges)
    twice = np.concatenate([2 * edges + shift for shift in ((0, 0), (0, 1), (1, 0), (1, 1))])
    assert not bounds(
        Ensemble(), [shuffled_pair(len(graph), *edges.T), shuffled_pair(2 * len(graph), *twice.T)]
    ).any()


def test_million_nodes_with_a_hub():
    size, ensemble = 1_000_000, Ensemble(members=3)
    # A star with one leaf in ten joined to the next, and the step graphon of its three kinds of node.
    joined = np.arange(1, size // 10, 2)
    graphs = shuffled_pair(size, np.r_[np.zeros(size - 1, int), joined], np.r_[1:size, joined + 1])
    rows = ensemble.embed(graphs)
    counts = np.array([1, 2 * len(joined), size - 1 - 2 * len(joined)])
    quotient = from_matrix(np.array([[0, 1, 1], [1, 1 / counts[1], 0], [1, 0, 0]]), True, mass=counts / size)
    assert np.array_equal(rows[0], rows[1])
    assert not ensemble.lower_bound(rows, ensemble.embed(quotient)).any()
    assert ensemble.lower_bound(rows[0], ensemble.embed(nx.empty_graph(1))).item() > 2e-6


def test_tiny_masses_and_weights():
    rng, graphs = np.random.default_rng(0), []
    for _ in range(12):
        graph = random_graph(rng, 8, ("mass", "weight"))
        masses = 10.0 ** rng.uniform(-45, 0, 8)
        weights = graph.edges["weight"] * 10.0 ** rng.choice([0, -9, -42])
        graphs.append(graph._replace(nodes={"mass": masses / masses.sum()}, edges={"weight": weights}))
    assert (bounds(Ensemble(), graphs) <= jaxwl.pairwise_distances(graphs)).all()


@pytest.mark.parametrize("offset", [0, 1e3, 1e7 + 0.5, -3e12, 1e300])
def test_attributes_beyond_float32(offset):
    graphs = [
        from_matrix(np.eye(1), attributes=offset + np.array([[step, 0.0]])) for step in np.arange(9) / 100
    ]
    found, exact = bounds(Ensemble(), graphs), jaxwl.pairwise_distances(graphs)
    assert (found <= exact).all()
    assert found[0, 8] >= exact[0, 8] / 2


def test_sees_past_degrees(data):
    for row, g, h in small_pairs(data):
        if row["case"].startswith("same degrees") and row["depth"] == "3":
            assert 0 < bounds(Ensemble(), [g, h])[0, 1] <= float(row["wasserstein"])


def test_sees_rewirings():
    first = nx.gnm_random_graph(24, 40, seed=0)
    graphs = [nx.double_edge_swap(first.copy(), nswap=1 + seed % 5, seed=seed) for seed in range(40)]
    assert np.array_equal(bounds(Ensemble(), graphs) > 0, jaxwl.pairwise_distances(graphs) > 1e-12)


def test_sees_which_labels_are_neighbours():
    cycle = nx.to_numpy_array(nx.cycle_graph(8))
    pair = [from_matrix(cycle, label=np.array(labels)) for labels in ([0, 1] * 4, [0] * 4 + [1] * 4)]
    assert all(Ensemble(seed=seed).distinguishes(*pair) for seed in range(10))


def median_ratio(found, exact):
    assert (found <= exact + 1e-6).all()
    return np.median(found[exact > 1e-6] / exact[exact > 1e-6])


def test_tight_on_the_authors_matrix(data):
    graphs = jaxwl.read(data / "tu" / "MUTAG.zip", signals="none")
    assert Ensemble().n_features <= 1024
    assert (
        median_ratio(bounds(Ensemble(), graphs), np.load(data / "expected" / "mutag_wasserstein_depth3.npy"))
        > 0.9
    )


@pytest.mark.parametrize(
    ("name", "signals", "least"),
    [("IMDB-BINARY", "none", 0.9), ("PROTEINS", "none", 0.9), ("NCI1", "none", 0.9), ("NCI1", "labels", 0.8)],
)
def test_tighter_than_the_baselines(data, name, signals, least):
    graphs = to_graph_set(jaxwl.read(data / "tu" / f"{name}.zip", signals=signals))
    graphs = graphs.take(np.random.default_rng(0).permutation(len(graphs))[:60])
    exact, baseline = (jaxwl.pairwise_distances(graphs, depth=depth) for depth in (3, int(signals == "none")))
    assert median_ratio(bounds(Ensemble(), graphs), exact) > max(least, median_ratio(baseline, exact))


def test_tight_on_block_models():
    graphs = block_models().take(range(0, 50, 3))
    assert median_ratio(bounds(Ensemble(), graphs), jaxwl.pairwise_distances(graphs)) > 0.9


def test_node_embeddings_bound_the_node_distances():
    rng = np.random.default_rng(1)
    g, h = random_graph(rng, 7, ("label",)), random_graph(rng, 9, ("label",))
    nodes, coupling = Ensemble().embed_nodes([g, h]), jaxwl.node_coupling(g, h)
    gaps = cdist(nodes[:7], nodes[7:], "chebyshev")[coupling.g_nodes, coupling.h_nodes]
    assert nodes.shape == (16, 12) and gaps.max() > 0
    assert (gaps <= coupling.costs + 1e-6).all()


def test_blocked_bound_equals_its_formula():
    ensemble = Ensemble()
    rows = ensemble.embed([nx.gnp_random_graph(8, 0.4, seed=seed) for seed in range(300)])
    blocks, allowance = rows[:, :-2].reshape(300, 12, -1).astype(float) * 12**0.5, ensemble.allowance(rows)
    formula = np.max([cdist(block, block[:7], "cityblock") for block in blocks.swapaxes(0, 1)], axis=0)
    expected = np.maximum(formula - allowance[:, None] - allowance[:7], 0)
    np.testing.assert_allclose(ensemble.lower_bound(rows)[:, :7], expected, rtol=2e-5, atol=1e-9)
    assert ensemble.lower_bound(rows[:0], rows).shape == (0, 300)


def test_refuses_rows_that_prove_nothing():
    ensemble = Ensemble()
    plain, labelled = (
        ensemble.embed(nx.path_graph(3)),
        ensemble.embed(from_matrix(np.eye(2), label=np.arange(2))),
    )
    for other, message in [
        (labelled, "different kinds of signal"),
        (np.r_[plain, labelled], "rows 0 and 1"),
        (plain[:, :5], "rows of 1022 floats"),
        ([nx.path_graph(3), nx.path_graph(4)], "rows of 1022 floats"),
        (plain.astype(np.float16), "float16"),
        (plain * np.nan, "row 0: holds NaN"),
    ]:
        with pytest.raises(InputError, match=message):
            ensemble.lower_bound(plain, other)


@pytest.mark.parametrize("model", ["gin", "graphconv"])
def test_lemma_3(model):
    rng = np.random.default_rng(0)
    graphs = [random_graph(rng, size, KINDS) for size in range(1, 9)]
    graphs.append(blown_up(graphs[-1], 3))
    found = bounds(Ensemble(model, members=2, width=8), graphs)
    assert (found <= jaxwl.pairwise_distances(graphs)).all() and found.max() > 0 and found[-1, -2] == 0


def test_lemma_3_holds_on_long_sums():
    ensemble = Ensemble("gin", members=1, width=8, depth=1)
    sizes = np.array([1, 4096, 250_000])  # edgeless graphs, whose equal terms drift the most
    attributes = 1 + 1e-15 * np.arange(sizes.sum())[:, None]  # distinct, so that no trees merge
    graphs = jraph.GraphsTuple(attributes, None, sizes[:0], sizes[:0], None, sizes, 0 * sizes)
    applied = [ensemble.apply(batch)[batch.globals["mask"]] for batch in ensemble.pack(graphs)]
    assert not ensemble.lower_bound(np.concatenate([ensemble.embed(graphs), *applied])).any()


@pytest.mark.parametrize("settings", [{"model": "features"}, {"model": "gin", "aggregation": "sum"}])
def test_other_models_refuse_to_bound(settings):
    ensemble = Ensemble(**settings)
    with pytest.raises(InputError, match="model='certified' has one"):
        ensemble.lower_bound(np.zeros((1, ensemble.n_features)))
