import csv
import io
import json
import pickle

import networkx as nx
import numpy as np
import pytest
from scipy.optimize import linear_sum_assignment

import jaxwl
from jaxwl._compare import comparison, neighborhoods, pool, space, transport

SIZE = 60


def rings(count, seed):
    return [nx.watts_strogatz_graph(16, 4, 0.2, seed * 1000 + at) for at in range(count)]


def trees(count, seed):
    return [nx.random_labeled_tree(18, seed=seed * 1000 + at) for at in range(count)]


def shuffled(graph, seed=0):
    order = np.random.default_rng(seed).permutation(len(graph))
    return nx.from_numpy_array(nx.to_numpy_array(graph)[np.ix_(order, order)])


def with_values(graphs, node=None, edge=None):
    graphs = [graph.copy() for graph in graphs]
    for graph in graphs:
        for values in graph.nodes.values():
            values.update(node() if node else {})
        for values in graph.edges.values():
            values.update(edge() if edge else {})
    return graphs


REFERENCE, FRESH, TREES = rings(SIZE, 0), rings(SIZE, 1), trees(SIZE, 2)


def test_fresh_samples_pass_and_p_values_are_uniform():
    results = [jaxwl.compare(rings(SIZE, seed), rings(SIZE, seed + 50), seed=seed) for seed in range(20)]
    p_values = np.array([result.p_value for result in results])
    assert (p_values < 0.05).sum() <= 3 and 0.3 < p_values.mean() < 0.7
    assert np.mean([result.score for result in results]) < 0.08
    assert sum(result.interval[0] > 0 for result in results) <= 1
    assert abs(np.mean([result.mmd2 for result in results])) < 0.004
    assert all(bool(result.differences) <= (result.p_value < 0.05) for result in results)
    assert min(min(result.precision, result.recall) for result in results) > 0.75


def test_cycles_tell_apart_what_the_distance_cannot():
    lattices = [nx.circulant_graph(size, [1, 2]) for size in range(12, 42)]
    result = jaxwl.compare(lattices, [nx.random_regular_graph(4, size, size) for size in range(12, 42)])
    assert result.score > 0.9 and result.p_value == 0.001 and result.transport_bound == 0
    assert result.differences[0].name.startswith("cycles")
    assert not any(x.name.startswith(("size", "degrees")) for x in result.differences)


@pytest.mark.parametrize("share", [0.25, 0.5, 1])
def test_the_score_estimates_the_jensen_shannon_distance(share):
    count = round(share * 100)
    result = jaxwl.compare(rings(100, 0), trees(count, 2) + rings(100 - count, 1))
    kept = 1 - share
    exact = (
        np.log2(2 / (1 + kept)) + share + (kept and kept * np.log2(2 * kept / (1 + kept)))
    ) ** 0.5 / 2**0.5
    assert result.score == pytest.approx(exact, abs=0.08)
    assert result.interval[0] <= exact <= result.interval[1]
    assert 0.8 * kept <= result.precision <= kept


def test_a_dropped_mode_lowers_recall_and_not_precision():
    result = jaxwl.compare(REFERENCE[:30] + TREES[:30], FRESH)
    assert result.precision > 0.85 and 0.4 < result.recall <= 0.5


def test_copies_of_the_reference_are_not_novel():
    result = jaxwl.compare(REFERENCE, map(shuffled, REFERENCE))
    assert (result.score, result.p_value, result.novel, result.transport_bound) == (0, 1, 0, 0)
    assert (result.precision, result.recall, result.unique) == (1, 1, 1)
    assert not result.atypicality.any() and not len(result.least_typical)
    result = jaxwl.compare(REFERENCE, REFERENCE[:15] + FRESH[:15] * 3)
    assert (result.unique, result.novel) == (0.5, 0.75)


@pytest.mark.parametrize("other", [FRESH * 5, FRESH[:20] * 3, FRESH[:20], rings(180, 1)], ids=len)
def test_repeats_and_unequal_sizes_raise_no_alarm(other):
    for result in (jaxwl.compare(REFERENCE, other), jaxwl.compare(other, REFERENCE)):
        assert result.p_value > 0.05 and result.interval[0] == 0
        assert result.sample_size == min(len(other), SIZE)


def test_frequencies_count_where_graphs_recur_by_nature():
    hexagon, triangles = nx.cycle_graph(6), nx.circulant_graph(6, [2])
    mostly_hexagons = [hexagon] * 54 + [triangles] * 6
    result = jaxwl.compare(mostly_hexagons, [hexagon] * 6 + [triangles] * 54)
    assert result.score == pytest.approx(0.729, abs=0.06) and result.p_value == 0.001
    assert jaxwl.compare(mostly_hexagons, mostly_hexagons * 2).score == 0
    assert jaxwl.compare([hexagon] * 20, [triangles] * 20).score > 0.95
    collapsed = jaxwl.compare(REFERENCE, FRESH[:1] * SIZE)
    assert collapsed.score > 0.8 and collapsed.recall < 0.3 and collapsed.unique == 1 / SIZE


@pytest.mark.parametrize("graph", [nx.empty_graph(1), nx.petersen_graph()], ids=len)
def test_collections_of_one_graph(graph):
    result = jaxwl.compare([graph] * 20, [shuffled(graph, seed) for seed in range(25)])
    assert (result.score, result.p_value, result.precision, result.recall, result.novel) == (0, 1, 1, 1, 0)
    assert result.mmd2 == pytest.approx(0, abs=1e-6) and len(result.plot().axes) == 2


def test_the_order_of_nodes_plays_no_part():
    first, second = (jaxwl.compare(REFERENCE, x) for x in (FRESH, map(shuffled, FRESH)))
    assert first.p_value == pytest.approx(second.p_value, abs=0.01)
    assert first.atypicality == pytest.approx(second.atypicality, abs=0.01)


def test_signals_are_seen_and_named():
    rng = np.random.default_rng(0)

    def dressed(graphs, label=0.5, bond=0.5, position=0.0, weight=1.0):
        return with_values(
            graphs,
            lambda: {"label": int(rng.random() < label), "position": rng.normal(position)},
            lambda: {"bond": "ab"[int(rng.random() < bond)], "weight": weight * rng.uniform(0.5, 1)},
        )

    options = {"label": "label", "attributes": "position", "edge_label": "bond", "weight": "weight"}
    reference = dressed(REFERENCE)
    assert jaxwl.compare(reference, dressed(FRESH), **options).p_value > 0.05
    for change, start in (
        ({"label": 0.9}, "labels: share of nodes with label "),
        ({"bond": 0.9}, "labels: share of edges with "),
        ({"position": 1}, "attributes: mean of column 0"),
        ({"weight": 3}, "weights: mean"),
    ):
        result = jaxwl.compare(reference, dressed(FRESH, **change), **options)
        assert result.score > 0.8 and result.differences[0].name.startswith(start)
        assert (result.transport_bound is None) == ("weight" in change)
    assert "not defined" in str(result)


def test_the_least_typical_graphs_are_found_outside_the_sample_too(monkeypatch):
    monkeypatch.setattr(comparison, "MAX_SAMPLE", 30)
    monkeypatch.setattr(pool, "_PART_ENTRIES", 10_000)
    monkeypatch.setattr(space, "_LANDMARKS", 40)
    monkeypatch.setattr(neighborhoods, "_ANCHORS", 45)
    other = [*FRESH, TREES[0], *REFERENCE[:5], TREES[1], TREES[0]]
    result = jaxwl.compare(REFERENCE, other)
    assert set(result.least_typical[:2]) == {60, 66} and result.atypicality[67] == result.atypicality[60] > 3
    assert np.median(result.atypicality) == pytest.approx(1, abs=0.2)
    assert (result.unique, result.novel, result.sample_size) == (67 / 68, 63 / 68, 30)


def test_the_transport_bound_lies_just_below_the_exact_cost(monkeypatch):
    reference, other = REFERENCE[:20], TREES[:20] + FRESH[:20]
    costs = jaxwl.pairwise_distances(reference * 2, other)
    exact = costs[linear_sum_assignment(costs)].mean()
    solved = jaxwl.compare(reference, other).transport_bound
    monkeypatch.setattr(transport, "MAX_SOLVED_PAIRS", 0)
    assert 0.7 * exact < jaxwl.compare(reference, other).transport_bound <= solved <= exact
    assert jaxwl.compare(reference, reference).transport_bound == 0


def test_bad_input_is_named():
    with pytest.raises(jaxwl.InputError, match=r"the other collection: too few graphs.* only 19 .* least 20"):
        jaxwl.compare(REFERENCE, FRESH[:19])
    with pytest.raises(jaxwl.InputError, match="the reference: too few"):
        jaxwl.compare([], FRESH)
    with pytest.raises(jaxwl.InputError, match=r"the other collection: .* no value named 'k'"):
        jaxwl.compare(
            jaxwl.as_graphs(with_values(REFERENCE, lambda: {"k": 1}), label="k"), jaxwl.as_graphs(FRESH)
        )
    bonded = jaxwl.as_graphs(with_values(FRESH, edge=lambda: {"bond": 1}), edge_label="bond")
    with pytest.warns(UserWarning, match="only one of the collections has edge labels"):
        assert jaxwl.compare(REFERENCE, bonded).p_value > 0.05


def test_a_result_survives_pickle_and_plots(tmp_path):
    result = jaxwl.compare(REFERENCE, TREES)
    copy = pickle.loads(pickle.dumps(result))
    assert str(copy) == str(result) == str(jaxwl.compare(REFERENCE, TREES))
    assert result.differences[0].name in copy.plot(tmp_path / "plot.png").axes[2].get_xlabel().replace(
        "\n", " "
    )
    assert (tmp_path / "plot.png").read_bytes().startswith(b"\x89PNG")


def test_the_command(cli, tmp_path):
    paths = [tmp_path / name for name in ("real.g6", "good.g6", "$bad_{$.g6", "few.g6")]
    for path, graphs in zip(paths, (REFERENCE, FRESH, TREES, FRESH[:3]), strict=True):
        path.write_bytes(b"".join(nx.to_graph6_bytes(graph, header=False) for graph in graphs))
    done = cli("compare", *paths[:3], "--plot", tmp_path / "plot.svg")
    good, bad = csv.DictReader(io.StringIO(done.stdout))
    assert float(good["p_value"]) > 0.05 and not good["differences"]
    assert float(bad["score"]) == jaxwl.compare(REFERENCE, TREES).score and "cycles" in bad["differences"]
    assert "<svg" in (tmp_path / "plot.svg").read_text()
    assert "already exists" in cli("compare", *paths[:2], "--plot", tmp_path / "plot.svg").stderr

    (record,) = json.loads(cli("compare", paths[0], paths[2], "--format", "json").stdout)
    assert len(record["least_typical"]) == 10
    assert {"name": "size: nodes", "reference": 16, "other": 18, "p_value": 0.001} in record["differences"]
    assert "nothing significant" in cli("compare", *paths[:2], "--format", "table").stdout
    assert "few.g6: too few graphs" in cli("compare", paths[0], paths[3]).stderr
