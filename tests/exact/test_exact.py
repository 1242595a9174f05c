import math
import os
import signal
import subprocess
import sys
import threading
import time

import networkx as nx
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import wasserstein_distance

import jaxwl
from jaxwl import InputError, distance, node_coupling, pairwise_distances, reference
from jaxwl._core import threads
from jaxwl._exact import pairs, rounds
from jaxwl._exact.transport import optimal_plan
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


def points(masses, attributes):
    """An edgeless graph, whose distances at depth 0 are between plain measures."""
    return from_matrix(np.zeros((len(masses),) * 2), mass=masses / masses.sum(), attributes=attributes)


@both_metrics
@given(graph_lists(2, max_size=4), st.integers(0, 3))
def test_agrees_with_the_reference(metric, graphs, depth):
    expected = reference.distance(*graphs, depth, metric)
    assert distance(*graphs, depth, metric) == pytest.approx(expected, abs=1e-9)


@both_metrics
@pytest.mark.parametrize("depth", ["stable", math.inf, 14])
@settings(max_examples=6)
@given(graph_lists(2, max_size=3))
def test_deep_distances_agree_with_the_reference(metric, depth, graphs):
    expected = reference.distance(*graphs, depth, metric)
    assert distance(*graphs, depth, metric) == pytest.approx(expected, abs=1e-9)


@both_metrics
def test_known_distances(data, metric):
    for row, g, h in small_pairs(data):
        assert distance(g, h, int(row["depth"]), metric) == pytest.approx(float(row[metric]), abs=1e-9), row


def test_the_authors_mutag_matrix(data):
    found = pairwise_distances(jaxwl.read(data / "tu" / "MUTAG.zip", signals="none"))
    np.testing.assert_allclose(found, np.load(data / "expected" / "mutag_wasserstein_depth3.npy"), 0, 1e-6)


@both_metrics
@pytest.mark.parametrize("shape", [(2, 90), (31, 32), (32, 32), (32, 33), (70, 55)])
@pytest.mark.parametrize("kind", ["generic", "degenerate", "tiny masses"])
def test_transport_problems_of_every_size(metric, shape, kind):
    rng = np.random.default_rng(shape)
    if kind == "degenerate":  # equal masses and few distinct costs: most pivots move nothing
        g, h = (
            points(np.ones(n), np.c_[rng.integers(2, size=(n, 4)) / 4, np.arange(n) * 1e-30]) for n in shape
        )
    else:
        g, h = (points(rng.random(n) ** (1 if kind == "generic" else 30), rng.random((n, 2))) for n in shape)
    assert distance(g, h, 0, metric) == pytest.approx(reference.distance(g, h, 0, metric), abs=1e-9)


@both_metrics
@pytest.mark.parametrize("signals", [False, True])
def test_large_neighbourhoods_of_unequal_mass(metric, signals):
    """Stars have two classes of neighbourhood, so the linear programs of the definition stay few."""
    rng = np.random.default_rng(1)
    g, h = (nx.to_numpy_array(nx.star_graph(n)) for n in (45, 30))
    for matrix in (g, h):
        matrix[0] = matrix[:, 0] = matrix[0] * rng.random(len(matrix))
    values = [rng.random((len(matrix), 2)) / 20 * signals for matrix in (g, h)]
    ground = np.linalg.norm(values[0][:, None] - values[1], axis=2)
    if not signals:
        ground = np.abs(g.mean(axis=1)[:, None] - h.mean(axis=1))
    hubs = max(ground[0, 0], getattr(reference, metric)(g[0] / len(g), h[0] / len(h), ground))
    graphs = [
        from_matrix(m, True, **({"attributes": x} if signals else {}))
        for m, x in zip((g, h), values, strict=True)
    ]
    found = node_coupling(*graphs, 1 if signals else 2, metric)
    assert found.costs[(found.g_nodes == 0) & (found.h_nodes == 0)] == pytest.approx([hubs], abs=1e-9)


@both_metrics
@given(graph_lists(5, max_size=9), st.sampled_from([0, 1, 2, 3, 5, math.inf]))
def test_is_a_pseudometric(metric, graphs, depth):
    matrix = pairwise_distances(graphs, None, depth, metric)
    assert np.array_equal(matrix, matrix.T) and not matrix.diagonal().any()
    assert ((matrix >= 0) & (matrix <= 1)).all()
    slack = 2e-9 if depth == math.inf else 1e-12
    assert (matrix[:, None] <= matrix[:, :, None] + matrix + slack).all()


@both_metrics
@given(graph_lists(2, max_size=9))
def test_grows_with_depth_and_bounds_the_limit(metric, graphs):
    values = np.array([distance(*graphs, depth, metric) for depth in range(6)])
    assert (np.diff(values) >= -1e-12).all()
    assert (values[1:] / np.arange(1, 6) <= distance(*graphs, math.inf, metric) + 1e-9).all()


@given(graph_lists(2, max_size=12, kinds=("attributes", "mass", "label")))
def test_wasserstein_and_prokhorov_bound_each_other(graphs):
    w, p = (distance(*graphs, 0, metric) for metric in ("wasserstein", "prokhorov"))
    assert w <= 2 * p + 1e-12 <= 4 * math.sqrt(w) + 2e-12


@both_metrics
@given(graph_lists(1, max_size=8), st.sampled_from([1, 3, "stable", math.inf]))
def test_relabellings_and_blow_ups_are_at_zero(metric, graphs, depth):
    (g,) = graphs
    assert distance(g, relabelled(g), depth, metric) == 0
    assert distance(g, blown_up(g, 3), depth, metric) == pytest.approx(0, abs=1e-12)


@both_metrics
def test_equivalent_graphs_are_at_zero_and_others_are_not(metric):
    assert distance(nx.cycle_graph(6), nx.circulant_graph(6, [2]), "stable", metric) == 0
    path, shorter = nx.path_graph(2000), nx.disjoint_union(nx.path_graph(5), nx.cycle_graph(1995))
    assert distance(path, shorter, 2, metric) == 0 < distance(path, shorter, 3, metric)


def test_depth_one_compares_degree_distributions():
    rng = np.random.default_rng(0)
    g, h = random_graph(rng, 150, ["weight"]), random_graph(rng, 90, ["weight"])
    expected = wasserstein_distance(to_matrix(g).mean(axis=1), to_matrix(h).mean(axis=1))
    assert distance(g, h, 1) == pytest.approx(expected, abs=1e-12)


@given(graph_lists(2, max_size=40, kinds=("mass", "weight")), st.integers(1, 3))
def test_constant_signals_give_the_structural_distance(graphs, depth):
    """With signals no closed form applies, so this also checks the one for the line against the simplex."""
    labelled = [g._replace(nodes={**g.nodes, "label": np.full(g.n_node[0], 7)}) for g in graphs]
    assert distance(*labelled, depth) == pytest.approx(distance(*graphs, depth), abs=1e-12)


@both_metrics
@pytest.mark.parametrize("depth", [0, 2, 3, "stable", math.inf])
@pytest.mark.parametrize("kinds", [(), ("label",), KINDS])
def test_matrices_equal_single_pairs(monkeypatch, metric, depth, kinds):
    monkeypatch.setattr(pairs, "_BLOCK_CLASSES", 48 if depth in ("stable", math.inf) else 12)
    monkeypatch.setattr(rounds, "_QUICK_WORK", 20)
    rng = np.random.default_rng(3)
    graphs = [random_graph(rng, size, kinds) for size in rng.integers(1, 8, 7)]
    graphs += [relabelled(graphs[0]), graphs[4]]
    expected = np.array([[distance(g, h, depth, metric) for h in graphs] for g in graphs])
    tolerance = {"stable": 1e-12, math.inf: 1e-9}.get(depth, 0)  # an integer depth repeats to the last bit
    np.testing.assert_allclose(pairwise_distances(graphs, None, depth, metric), expected, 0, tolerance)
    np.testing.assert_allclose(
        pairwise_distances(graphs[6:], graphs, depth, metric), expected[6:], 0, tolerance
    )


def test_stable_depth_differs_by_pair():
    graphs = [nx.path_graph(4), nx.cycle_graph(4), nx.complete_graph(4)]
    found = pairwise_distances(graphs, depth="stable")
    assert (found[0, 1], found[1, 2]) == (distance(*graphs[:2], 5), distance(*graphs[1:], 4))


def test_refinement_longer_than_the_survey_merges_nothing():
    far = [nx.disjoint_union(nx.path_graph(n), nx.path_graph(400 - n)) for n in (150, 200)]
    assert pairwise_distances(far, depth=100)[0, 1] == distance(*far, 100) > 0


def test_a_loose_tolerance_errs_low_by_no_more_than_itself():
    g, h = nx.path_graph(9), nx.lollipop_graph(3, 6)
    assert -1e-9 <= distance(g, h, math.inf) - distance(g, h, math.inf, tolerance=0.05) <= 0.05


def test_empty_sets():
    assert pairwise_distances([]).shape == (0, 0)
    assert pairwise_distances([], [from_matrix(np.eye(1), label=np.array([1]))]).shape == (0, 1)


@both_metrics
@given(graph_lists(2, max_size=40), st.sampled_from([0, 2, "stable", math.inf]))
@settings(max_examples=12)
def test_couplings_attain_the_distance(metric, graphs, depth):
    found = node_coupling(*graphs, depth, metric)
    assert found.distance == distance(*graphs, depth, metric)
    for graph, sums in zip(graphs, (found.matrix().sum(axis=1), found.matrix().sum(axis=0)), strict=True):
        np.testing.assert_allclose(sums, graph.nodes.get("mass", 1 / len(sums)), 0, 1e-11)
    if metric == "wasserstein":
        assert found.masses @ found.costs == pytest.approx(found.distance, abs=1e-11)
    else:
        assert found.masses[found.costs > found.distance + 1e-11].sum() <= found.distance + 1e-11


def test_a_plan_costs_what_the_linear_program_does():
    rng = np.random.default_rng(0)
    supply, demand, costs = rng.dirichlet(np.ones(9)), np.full(7, 1 / 7), rng.random((7, 9)).T
    rows, columns, masses = optimal_plan(supply, demand, costs)
    assert masses @ costs[rows, columns] == pytest.approx(reference.wasserstein(supply, demand, costs))
    np.testing.assert_allclose(np.bincount(rows, masses), supply)


def test_a_coupling_recovers_a_relabelling():
    matrix = nx.to_numpy_array(nx.gnp_random_graph(30, 0.3, seed=0))
    order = np.random.default_rng(0).permutation(30)
    found = node_coupling(from_matrix(matrix[np.ix_(order, order)]), from_matrix(matrix))
    assert found.h_nodes.tolist() == order.tolist()


@pytest.mark.parametrize("call", [distance, pairwise_distances, node_coupling])
def test_a_pair_past_the_memory_limit_is_refused_before_any_solve(monkeypatch, call):
    monkeypatch.delattr(rounds.Rounds, "solve")
    rng = np.random.default_rng(0)
    g, h = (jaxwl.as_graphs(nx.empty_graph(n))._replace(nodes=rng.random((n, 1))) for n in (20_000, 15_000))
    with pytest.raises(InputError, match=r"20,000 by 15,000 colour classes need 7.2 GB.*lower bound"):
        call(g, h)


def test_the_memory_limit_counts_classes_and_not_nodes():
    assert distance(nx.cycle_graph(1000), nx.cycle_graph(2000), 1, memory_limit=1000) == 0.001
    graphs = [nx.path_graph(n) for n in range(2, 12)]
    assert np.array_equal(pairwise_distances(graphs, memory_limit=400), pairwise_distances(graphs))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"depth": -1}, "depth must be an integer"),
        ({"depth": 2.5}, "depth must be an integer"),
        ({"depth": None}, "depth must be an integer"),
        ({"depth": "deep"}, '"stable" or math.inf'),
        ({"metric": "l2"}, "wasserstein, prokhorov"),
        ({"tolerance": 0}, "tolerance must be a positive"),
        ({"memory_limit": math.nan}, "memory_limit must be a positive"),
        ({"h": from_matrix(np.eye(1), label=np.array([1]))}, "no node signals in g, but node labels in h"),
        ({"h": [nx.path_graph(2)] * 2}, "h must be one graph"),
    ],
)
def test_bad_arguments(options, message):
    with pytest.raises(InputError, match=message):
        distance(**{"g": nx.path_graph(2), "h": nx.path_graph(3), **options})


def test_progress_reaches_the_number_of_pairs(capsys):
    pairwise_distances([nx.path_graph(n) for n in range(2, 9)], progress=True)
    assert "21/21" in capsys.readouterr().err


@both_metrics
@pytest.mark.skipif(os.name != "posix", reason="sends a signal to the main thread")
def test_ctrl_c_stops_a_single_transport_problem(monkeypatch, metric):
    rng = np.random.default_rng(0)
    g, h = (points(rng.random(800), rng.random((800, 2))) for _ in range(2))
    loop, main, left = rounds.tables.RAISE_ENTRIES[metric], threading.get_ident(), []
    deadline = time.monotonic() + 60  # only so that a failure ends

    def interrupted(measures, on_line, tasks, ground, out, work, reals, stop):
        signal.pthread_kill(main, signal.SIGINT)
        while not stop[0] and time.monotonic() < deadline:
            time.sleep(0.001)
        loop(measures, on_line, tasks, ground, out, work, reals, stop)
        left.append(out[0])

    monkeypatch.setitem(rounds.tables.RAISE_ENTRIES, metric, interrupted)
    with pytest.raises(KeyboardInterrupt):
        distance(g, h, 0, metric)
    for thread in threading.enumerate():
        if thread.name.startswith(threads.THREAD_NAME):
            thread.join()
    assert left == [0]


def test_the_command_loads_no_library_it_does_not_use_and_compiles_once(tmp_path):
    distance(nx.path_graph(4), nx.star_graph(3))
    (tmp_path / "pair.g6").write_text("Ch\nCs\n")
    command = [sys.executable, "-X", "importtime", "-m", "jaxwl", "distance", tmp_path / "pair.g6"]
    done = subprocess.run(
        command, capture_output=True, text=True, env=os.environ | {"NUMBA_DEBUG_CACHE": "1"}
    )
    assert (
        "0,1,0.20703125" in done.stdout and "data loaded" in done.stdout and "data saved" not in done.stdout
    )
    loaded = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert "numba" in loaded and not loaded & {"jax", "jraph", "flax", "sklearn", "networkx", "matplotlib"}
