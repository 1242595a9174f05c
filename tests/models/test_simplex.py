import jax
import networkx as nx
import numpy as np
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist

import jaxwl
from jaxwl import Ensemble, InputError, pairwise_distances
from jaxwl._inputs import to_graph_set
from jaxwl._models import simplex
from jaxwl._models.simplex_layers import DESIGNS
from jaxwl._models.simplex_sums import rotated_sums, slots_for
from tests.random_graphs import KINDS, from_matrix, random_graph, relabelled

LOCAL = Ensemble(aggregation="local")


@pytest.mark.parametrize(
    ("aggregation", "kinds", "settings"),
    [
        ("local", (), {}),
        ("local", ("label",), {}),
        ("local", KINDS, {}),
        ("local", ("weight",), {"depth": 1, "width": 7}),
        ("local", ("label",), {"depth": 0}),
        ("normalized", ("attributes", "mass"), {"depth": 4, "seed": 1}),
        ("normalized", ("label",), {}),
    ],
)
def test_the_manhattan_distance_is_the_bound_and_never_exceeds_the_distance(aggregation, kinds, settings):
    rng, ensemble = np.random.default_rng(0), Ensemble("simplex", aggregation=aggregation, **settings)
    graphs = [random_graph(rng, size, kinds) for size in rng.integers(1, 9, 60)]
    graphs += [relabelled(graph) for graph in graphs[:20]]
    exact, rows = (
        pairwise_distances(graphs, None, ensemble.depth, aggregation=aggregation),
        ensemble.embed(graphs),
    )
    bounds, manhattan = ensemble.lower_bound(rows), cdist(rows, rows, "cityblock")
    slack = np.add.outer(*[ensemble.allowance(rows)] * 2)
    assert (bounds <= exact).all() and (manhattan <= exact + slack).all() and slack.max() < 1e-4
    np.testing.assert_allclose(bounds, manhattan, 2e-4, 1e-4)
    assert np.median(bounds[exact > 0] / exact[exact > 0]) > (
        0.2 if "attributes" in kinds or settings else 0.7
    )


def test_weights_above_one_need_local_aggregation():
    graphs = jaxwl.as_graphs([np.array([[0, w], [w, 0]]) for w in (3.0, 9.0)], weight=True)
    ensemble = Ensemble(aggregation="local", depth=1)
    assert ensemble.lower_bound(ensemble.embed(graphs))[0, 1] == pytest.approx(0.9 - 0.75, rel=1e-3)
    with pytest.raises(InputError, match="--weight-scale"):
        Ensemble("simplex").embed(graphs)
    with pytest.raises(InputError, match="above the limit"):
        ensemble.embed(jaxwl.as_graphs(np.array([[1e38]]), weight=True))


def test_shuffled_disjoint_copies_of_a_graph_with_a_hub_are_at_zero():
    graph = nx.barabasi_albert_graph(1500, 1, seed=0)
    nx.add_star(graph, range(1400))
    one = nx.to_scipy_sparse_array(graph)
    order = np.random.default_rng(0).permutation(3 * len(graph))
    rows = LOCAL.embed([one, sparse.block_diag([one] * 3, "csr")[order][:, order], nx.star_graph(1499)])
    bounds = LOCAL.lower_bound(rows)
    assert bounds[0, 1] == 0 and bounds[0, 2] > 0.1 and LOCAL.allowance(rows).max() < 2e-4


@pytest.mark.parametrize("in_order", [True, False])
def test_long_sums_are_right_and_count_their_additions(in_order):
    rng = np.random.default_rng(0)
    segments = rng.permutation(np.repeat(np.arange(6), [3000, 0, 5, 513, 700, 90]))  # the last is dropped
    segments = np.sort(segments) if in_order else segments
    terms, offsets = rng.random((len(segments), 70), np.float32), rng.integers(9, size=len(segments))

    @jax.jit
    def run(terms, offsets, segments):
        slots = slots_for(segments, 5)
        return rotated_sums(
            lambda x: [x[None, :, :66], x[:, 66:].T[:, :, None]], [terms], offsets, slots, 9
        ), slots.additions

    expected = np.zeros((6, 9))
    np.add.at(expected, (segments[:, None], (offsets[:, None] + np.arange(70)) % 9), terms)
    sums, additions = run(terms, offsets, segments)
    np.testing.assert_allclose(sums, expected[:5], 1e-5)
    assert additions[1:3].tolist() == [0, 5] and (
        512 < additions[0] < 520 if in_order else 520 < additions[0] < 3000
    )


def test_no_design_pools_more_than_the_allowance_assumes():
    codes = simplex._CODE_WIDTH * (len(simplex._CODE_KNOTS) - 1)
    for *_, last in DESIGNS.values():
        assert last.width * (len(last.knots) - 1) + len(last.blank_knots) + codes <= simplex._LONGEST_STATE


def test_rows_of_another_ensemble_are_refused():
    graph = from_matrix(np.eye(2), label=np.arange(2))
    for other in (Ensemble(aggregation="local", seed=1), Ensemble("simplex", width=LOCAL.width)):
        with pytest.raises(InputError, match="another ensemble"):
            other.lower_bound(LOCAL.embed([graph] * 9))


@pytest.mark.parametrize(
    ("aggregation", "signals", "least"),
    [("local", "labels", 0.85), ("local", "none", 0.78), ("normalized", "labels", 0.95)],
)
def test_real_molecules_are_bounded_tightly(data, aggregation, signals, least):
    graphs = to_graph_set(jaxwl.read(data / "tu" / "NCI1.zip", signals=signals)).take(np.arange(0, 4110, 41))
    ensemble, exact = (
        Ensemble("simplex", aggregation=aggregation),
        pairwise_distances(graphs, aggregation=aggregation),
    )
    ratios = ensemble.lower_bound(ensemble.embed(graphs))[exact > 0] / exact[exact > 0]
    assert np.median(ratios) >= least and ratios.max() <= 1
