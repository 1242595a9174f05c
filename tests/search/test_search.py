import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import jaxwl
from jaxwl import Ensemble, Index, InputError, pairwise_distances
from jaxwl._core.storage import load_record, save_record
from jaxwl._inputs import to_graph_set
from jaxwl._search.pruning import nearest, run_together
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


@pytest.mark.parametrize("kinds", [(), KINDS])
def test_searches_equal_a_full_scan(ensemble, kinds):
    graphs = collection(kinds)
    index, queries = Index(graphs[20:], ensemble=ensemble), graphs[:30]
    matrix = pairwise_distances(queries, graphs[20:])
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


def test_real_molecules_need_few_solves(ensemble, data):
    graphs = to_graph_set(jaxwl.read(data / "tu" / "NCI1.zip", signals="none"))
    queries = graphs.take(np.arange(0, 4000, 400))
    found = Index(graphs, ensemble=ensemble).query(queries)
    assert_equals_scan(found, pairwise_distances(queries, graphs), 10)
    assert 0 < found.exact_solves < 50 * len(queries)


@given(st.integers(0, 2**32), st.integers(1, 12))
def test_pruning_is_exact_however_loose_the_bounds(seed, k):
    rng = np.random.default_rng(seed)
    distances, copies = rng.integers(8, size=60) / 8, rng.integers(1, 3, 60)
    bounds = distances * rng.choice([0, 0.5, 1], 60)
    search = nearest(bounds, np.sort(bounds)[k - 1], lambda reach: bounds, copies, k)
    (found,) = run_together([search], lambda _, candidates: distances[candidates])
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
        (lambda: Index(ensemble=Ensemble("gin")), "certified"),
        (lambda: index.query(nx.path_graph(2), k=0), "k must be"),
        (lambda: index.query_radius(nx.path_graph(2), np.nan), "radius must be"),
        (lambda: index.query(labelled), "node labels in the queries"),
        (lambda: index.add(labelled), "node labels in the added graphs"),
    ]:
        with pytest.raises(InputError, match=message):
            call()
