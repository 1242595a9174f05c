import pickle
from concurrent.futures import ThreadPoolExecutor

import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import jaxwl
from jaxwl import Ensemble, Index, InputError, pairwise_distances
from jaxwl._core.storage import load_record, save_record
from jaxwl._exact import candidates
from jaxwl._inputs import to_graph_set
from jaxwl._search.pruning import nearest
from tests.random_graphs import KINDS, from_matrix, random_graph, relabelled


@pytest.fixture(scope="module")
def ensemble():
    return Ensemble()


def collection(kinds=(), count=150):
    """Small graphs, so that copies and ties abound."""
    rng = np.random.default_rng(0)
    graphs = [random_graph(rng, size, kinds) for size in rng.integers(1, 8, count)]
    return graphs + [relabelled(graph) for graph in graphs[:10]]


def assert_equals_scan(found, matrix, k):
    order = np.argsort(matrix, kind="stable")[:, :k]
    assert np.array_equal(found.indices, order)
    assert np.array_equal(found.distances, np.take_along_axis(matrix, order, axis=1))


@pytest.mark.parametrize("aggregation", ["normalized", "local"])
@pytest.mark.parametrize("kinds", [(), ("label",), KINDS])
def test_searches_equal_a_full_scan(aggregation, kinds):
    graphs = collection(kinds)
    index, queries = Index(graphs[20:], aggregation=aggregation), graphs[:30]
    matrix = pairwise_distances(queries, graphs[20:], aggregation=aggregation)
    for k in (1, 10, 1000):
        assert_equals_scan(index.query(queries, k), matrix, k)
    for radius in (0, matrix[0, 5], np.inf):
        for row, distances, indices in zip(matrix, *index.query_radius(queries, radius), strict=True):
            assert indices.tolist() == np.argsort(row, kind="stable")[: (row <= radius).sum()].tolist()
            assert np.array_equal(distances, row[indices])


def test_without_queries_a_graph_finds_its_copies_but_not_itself(ensemble):
    graphs = collection()
    matrix = pairwise_distances(graphs) + np.diag(np.full(len(graphs), 2))
    index = Index(graphs, ensemble=ensemble)
    assert_equals_scan(index.query(k=3), matrix, 3)
    assert [row.tolist() for row in index.query_radius().indices] == [
        np.flatnonzero(row == 0).tolist() for row in matrix
    ]


@pytest.mark.parametrize(
    ("signals", "aggregation", "most"), [("none", "normalized", 30), ("labels", "local", 300)]
)
def test_real_molecules_need_few_solves(data, signals, aggregation, most):
    graphs = to_graph_set(jaxwl.read(data / "tu" / "NCI1.zip", signals=signals))
    queries = graphs.take(np.arange(0, 4000, 400))
    found = Index(graphs, aggregation=aggregation).query(queries)
    assert_equals_scan(found, pairwise_distances(queries, graphs, aggregation=aggregation), 10)
    assert 0 < found.exact_solves < most * len(queries)


@given(st.integers(0, 2**32), st.integers(1, 12))
def test_pruning_is_exact_however_loose_the_bounds(seed, k):
    rng = np.random.default_rng(seed)
    distances, copies = rng.integers(8, size=60) / 8, rng.integers(1, 3, 60)
    bounds = distances * rng.choice([0, 0.5, 1], 60)
    found = nearest(
        bounds, np.sort(bounds)[k - 1], lambda _: bounds, copies, k, np.inf, lambda some, *_: distances[some]
    )
    assert (
        sorted(found.candidates)
        == np.flatnonzero(distances <= np.sort(distances.repeat(copies))[k - 1]).tolist()
    )


def test_bound_only_ranks_by_the_ensembles_bound_and_solves_nothing(ensemble):
    graphs = collection()
    index = Index(graphs, ensemble=ensemble, memory_limit=1)
    rows = ensemble.embed(graphs)
    bounds = ensemble.lower_bound(rows[:20], rows)
    found = index.query(graphs[:20], 30, bound_only=True)
    assert found.exact_solves == 0
    np.testing.assert_allclose(found.distances, np.sort(bounds)[:, :30], 1e-5, 1e-7)
    np.testing.assert_allclose(found.distances, np.take_along_axis(bounds, found.indices, axis=1), 1e-5, 1e-7)
    candidates = index.query_radius(graphs[:20], 0.1, bound_only=True).indices
    for row, indices in zip(pairwise_distances(graphs[:20], graphs), candidates, strict=True):
        assert set(np.flatnonzero(row <= 0.1)) <= set(indices)
    with pytest.raises(InputError, match="--bound-only"):
        index.query(graphs[0])


def test_a_saved_index_keeps_its_aggregation(tmp_path):
    graphs = collection()
    Index(graphs, aggregation="local").save(path := tmp_path / "index.npz")
    assert_equals_scan(
        Index.load(path).query(graphs[:9]), pairwise_distances(graphs[:9], graphs, aggregation="local"), 10
    )
    header, arrays = load_record(path, "index")
    save_record(path, "index", header | {"aggregation": "normalized"}, arrays, overwrite=True)
    with pytest.raises(InputError, match="the ensemble's is 'local'"):
        Index.load(path)


@pytest.mark.parametrize("kinds", [(), KINDS])
def test_add_save_and_load(ensemble, tmp_path, kinds):
    graphs = collection(kinds)
    index = Index(ensemble=ensemble)
    assert index.query(graphs[:20]).indices.shape == (20, 0)
    index.save(tmp_path / "index.npz")
    index.add(jaxwl.as_graphs(graphs[:70])._replace(globals=np.arange(70)))
    index.query(graphs[:20])
    index.add([])
    index.add(graphs[70:140])
    assert len(Index.load(tmp_path / "index.npz")) == 0
    index.save(tmp_path / "index.npz")
    loaded = Index.load(tmp_path / "index.npz")
    assert (len(loaded), loaded.ensemble.fingerprint()) == (140, ensemble.fingerprint())
    np.testing.assert_array_equal(loaded.graphs.globals, np.r_[:70, np.full(70, np.nan)])
    loaded.add(graphs[140:])
    assert_equals_scan(loaded.query(graphs[:20]), pairwise_distances(graphs[:20], graphs), 10)


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("graphs/neighbors", lambda x: x + 10_000),
        ("graphs/arc_offsets", lambda x: x[::-1]),
        ("kinds", lambda x: x + 1),
        ("rows", lambda x: x[1:]),
        ("rows", lambda x: x * np.nan),
    ],
)
def test_a_damaged_file_is_refused(ensemble, tmp_path, name, change):
    Index(collection(), ensemble=ensemble).save(path := tmp_path / "index.npz")
    header, arrays = load_record(path, "index")
    save_record(path, "index", header, arrays | {name: change(arrays[name])}, overwrite=True)
    with pytest.raises(InputError, match=r"index\.npz: "):
        Index.load(path)


def test_bad_arguments(ensemble):
    index, labelled = Index(collection(), ensemble=ensemble), from_matrix(np.eye(1), label=np.array([1]))
    for call, message in [
        (lambda: Index(depth="stable"), "must be an integer"),
        (lambda: Index(depth=2, ensemble=ensemble), "the ensemble's is 3"),
        (lambda: Index(aggregation="local", ensemble=ensemble), "the ensemble's is 'normalized'"),
        (lambda: Index(ensemble=Ensemble("gin")), "certified"),
        (lambda: index.query(nx.path_graph(2), k=0), "k must be"),
        (lambda: index.query_radius(nx.path_graph(2), np.nan), "radius must be"),
        (lambda: index.query(labelled), "node labels in the queries"),
        (lambda: index.add(labelled), "node labels in the added graphs"),
    ]:
        with pytest.raises(InputError, match=message):
            call()


@pytest.mark.parametrize("kinds", [(), KINDS])
@pytest.mark.parametrize(
    ("name", "value"), [("_RUN_EFFORT", 2000), ("_TABLE_ENTRIES", 1), ("_LARGEST_FOREST", 0)]
)
def test_large_pairs_full_tables_and_partial_forests_change_no_bit(monkeypatch, ensemble, kinds, name, value):
    monkeypatch.setattr(candidates, name, value)
    graphs = collection(kinds)
    found = Index(graphs[20:], ensemble=ensemble).query(graphs[:5])
    assert_equals_scan(found, pairwise_distances(graphs[:5], graphs[20:]), 10)


def test_a_plain_query_finds_its_copy_among_weighted_graphs(ensemble):
    path = nx.to_numpy_array(nx.path_graph(7))
    assert Index([path / 3, path], ensemble=ensemble).query_radius(nx.path_graph(7)).indices[0].tolist() == [
        1
    ]


def test_searches_between_small_additions_equal_a_scan_and_leave_the_first_rows_alone(ensemble):
    graphs = collection()
    matrix, index = pairwise_distances(graphs[:20], graphs), Index(graphs[:130], ensemble=ensemble)
    first = index._stores[0]
    for end in range(133, len(graphs), 3):
        index.add(graphs[len(index) : end])
        assert_equals_scan(index.query(graphs[:20]), matrix[:, :end], 10)
    assert index._stores[0] is first and 1 < len(index._stores) < 4
    copy = pickle.loads(pickle.dumps(index))
    copy.add(graphs[len(index) :])
    assert_equals_scan(copy.query(graphs[:20]), matrix, 10)


def test_threads_that_add_and_search_lose_nothing(ensemble):
    index = Index(ensemble=ensemble)

    def add_and_find(size):
        index.add(nx.path_graph(size))
        return index.query(nx.path_graph(size), 1)

    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(add_and_find, sizes := [2, 3, 4, 5, 6, 7] * 8))
    assert sorted(index.graphs.n_node) == sorted(sizes) and not any(one.distances.any() for one in found)
    assert index.graphs.n_node[[one.indices.item() for one in found]].tolist() == sizes


def test_a_saved_index_reads_queries_as_it_read_its_graphs(tmp_path):
    pytest.importorskip("rdkit")
    (path := tmp_path / "molecules.smi").write_text("CCO\nc1ccccc1\nCC(=O)N\n")
    for index in (Index(path, label="element"), Index(jaxwl.read(path, label="element"))):
        index.save(tmp_path / "index.npz")
        distances, indices = Index.load(tmp_path / "index.npz").query(path, 1)
        assert not distances.any() and indices.ravel().tolist() == [0, 1, 2]
    with pytest.raises(InputError, match="label"):
        index.query(jaxwl.read(path))


def test_added_graphs_without_edge_labels_leave_those_of_the_others(ensemble):
    graph = jaxwl.as_graphs(nx.path_graph(3))
    index = Index(graph._replace(edges={"label": np.array([1, 1, 2, 2])}), ensemble=ensemble)
    index.add(graph)
    assert index.graphs.edges["label"][:4].tolist() == [1, 1, 2, 2]
