"""Files that release 0.1.0 stored open, and give the results that it gave, which `results.npz` holds."""

from pathlib import Path

import numpy as np
import pytest

import jaxwl
from tests.random_graphs import KINDS, random_graph

STORED = Path(__file__).parent / "version1"
MOLECULES = STORED / "molecules.csv"
RESULTS = dict(np.load(STORED / "results.npz"))
# The rounding that the manual states, as a share of the largest entry.
ROUNDING = {"features": 1e-4, "gin": 1e-5, "graphconv": 1e-5, "ign": 0, "ppgn": 0}


@pytest.mark.parametrize("model", ["certified", *ROUNDING])
@pytest.mark.parametrize(("name", "kinds"), [("plain", ()), ("labels", ("label",)), ("all", KINDS)])
def test_rows(model, name, kinds):
    rng, expected = np.random.default_rng(0), RESULTS[f"{model}/{name}"]
    ensemble = jaxwl.Ensemble(model, members=None if model == "certified" else 2)
    rows = ensemble.embed([random_graph(rng, size, kinds) for size in (1, 4, 9, 30)])
    if model == "certified":
        assert not ensemble.lower_bound(rows, expected).diagonal().any()
        np.testing.assert_allclose(ensemble.allowance(rows), ensemble.allowance(expected), rtol=1e-5)
    else:
        np.testing.assert_allclose(rows, expected, rtol=0, atol=ROUNDING[model] * np.abs(expected).max())


@pytest.mark.parametrize("name", ["embeddings.npz", "shards", "shards.parquet"])
def test_embeddings(name):
    ensemble = jaxwl.Ensemble.load(STORED / "ensemble.npz")
    bounds = ensemble.lower_bound(ensemble.load_embeddings(STORED / name), ensemble.embed(MOLECULES))
    assert not bounds.diagonal().any() and bounds.max() > 0.5


def test_distances():
    for found in (jaxwl.load_distances(STORED / "distance_blocks"), jaxwl.pairwise_distances(MOLECULES)):
        np.testing.assert_allclose(found, RESULTS["distances"], rtol=0, atol=1e-12)


def test_index():
    distances, indices = jaxwl.Index.load(STORED / "index.npz").query(MOLECULES, k=3)
    np.testing.assert_allclose(distances, RESULTS["neighbor_distances"], rtol=0, atol=1e-12)
    np.testing.assert_array_equal(indices, RESULTS["neighbor_indices"])


def test_estimators():
    found = {
        "probabilities": jaxwl.GraphClassifier.load(STORED / "classifier.npz").predict_proba(MOLECULES),
        "values": jaxwl.GraphRegressor.load(STORED / "regressor.npz").predict(MOLECULES),
        "embedder": jaxwl.GraphEmbedder.load(STORED / "embedder.npz").transform(MOLECULES),
    }
    for name, values in found.items():
        np.testing.assert_allclose(values, RESULTS[name], rtol=0, atol=1e-3 * np.abs(RESULTS[name]).max())
