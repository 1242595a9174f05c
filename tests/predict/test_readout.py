import jax
import networkx as nx
import numpy as np
import pytest
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline

import jaxwl
from jaxwl import Ensemble, GraphClassifier, GraphEmbedder, GraphRegressor, InputError
from jaxwl._predict.readout import Trainer
from tests.random_graphs import from_matrix

SMALL = {"members": 8, "width": 16, "depth": 2}
TREES = [nx.random_labeled_tree(8 + seed % 7, seed=seed) for seed in range(30)]
RINGS = [nx.watts_strogatz_graph(8 + seed % 7, 4, 0.2, seed=seed) for seed in range(30)]
GRAPHS, KINDS = TREES + RINGS, np.repeat(["tree", "ring"], 30)


def linear_problem():
    rng = np.random.default_rng(0)
    rows = (rng.normal(size=(400, 8)) @ rng.normal(size=(8, 300)) + rng.normal(size=(400, 300))) * 50 + 1000
    return rows.astype(np.float32), rows[:, :40].sum(axis=1) + 300 * rng.normal(size=400)


def test_ridge_agrees_with_scikit_learn():
    rows, y = linear_problem()
    readout = Trainer(rows, y, "regression").fit(np.arange(300), seed=0)
    scaled = (rows - readout.mean) / readout.scale
    expected = Ridge(readout.strength).fit(scaled[:300], y[:300]).predict(scaled[300:])
    assert readout.converged
    np.testing.assert_allclose(readout.predict(rows[300:])[:, 0], expected, atol=0.005 * y.std())


def test_nothing_of_the_test_rows_reaches_the_fit():
    rows, y = linear_problem()
    first = Trainer(rows, y, "regression").fit(np.arange(300), seed=0)
    rows[300:], y[300:] = 1e9, -1e9
    second = Trainer(rows, y, "regression").fit(np.arange(300), seed=0)
    np.testing.assert_allclose(second.predict(rows[:300]), first.predict(rows[:300]), rtol=1e-4)


def test_rounding_noise_is_not_learnt():
    y = np.arange(400) % 2
    rows = (np.linspace(1, 2, 300) * (1 + 2e-7 * y[:, None])).astype(np.float32)
    found = Trainer(rows, y, "classification").fit(np.arange(300), seed=0).probabilities(rows[300:])
    np.testing.assert_allclose(found, 0.5, atol=0.01)


def test_probabilities_are_calibrated():
    rows, _ = linear_problem()
    chances = 1 / (1 + np.exp(1 - (rows[:, :5].mean(axis=1) - 1000) / 40))
    y = np.random.default_rng(1).random(400) < chances
    found = Trainer(rows, y, "classification").fit(np.arange(300), seed=0).probabilities(rows[300:])
    assert np.abs(found[:, 1] - chances[300:]).mean() < 0.1


def test_classifier_with_scikit_learn(tmp_path):
    classifier = GraphClassifier(**SMALL)
    with pytest.raises(NotFittedError):
        classifier.predict(GRAPHS)
    assert cross_val_score(classifier, GRAPHS, KINDS, cv=3, scoring="roc_auc").min() == 1
    search = GridSearchCV(clone(classifier), {"seed": [0, 1]}, cv=2).fit(GRAPHS, KINDS)
    unseen = [nx.path_graph(12), nx.watts_strogatz_graph(12, 4, 0.2, seed=99)]
    assert search.predict(unseen).tolist() == ["tree", "ring"]
    search.best_estimator_.save(tmp_path / "model.npz")
    loaded = GraphClassifier.load(tmp_path / "model.npz")
    np.testing.assert_allclose(loaded.predict_proba(unseen), search.predict_proba(unseen), atol=1e-5)
    assert loaded.classes_.tolist() == ["ring", "tree"] and loaded.predict([]).shape == (0,)
    with pytest.raises(InputError, match="no node signals in the training graphs"):
        loaded.predict(from_matrix(np.eye(2), label=np.arange(2)))
    with pytest.raises(InputError, match="only these graphs have edge labels"):
        loaded.predict(from_matrix(np.eye(2))._replace(edges={"label": np.arange(2)}))


def test_works_where_jax_defaults_to_64_bits():
    with jax.enable_x64(True):
        assert GraphClassifier(**SMALL).fit(GRAPHS, KINDS).score(GRAPHS, KINDS) == 1


def test_one_graph_a_class_is_enough():
    assert GraphClassifier(**SMALL).fit(GRAPHS[29:31], [5, -5]).predict(GRAPHS[29:31]).tolist() == [5, -5]


def test_embedder_in_a_pipeline(tmp_path):
    pipeline = make_pipeline(GraphEmbedder(**SMALL), LogisticRegression()).fit(GRAPHS[::2], KINDS[::2])
    assert pipeline.score(GRAPHS[1::2], KINDS[1::2]) == 1
    pipeline[0].save(tmp_path / "embedder.npz")
    loaded = GraphEmbedder.load(tmp_path / "embedder.npz")
    np.testing.assert_allclose(loaded.transform(GRAPHS), pipeline[0].transform(GRAPHS), atol=1e-4)


def test_regressor(tmp_path):
    y = np.array([[graph.number_of_edges(), 1e6 + len(graph)] for graph in GRAPHS])
    regressor = GraphRegressor(**SMALL).fit(GRAPHS[::2], y[::2])
    assert regressor.score(GRAPHS[1::2], y[1::2]) > 0.9
    GraphRegressor(**SMALL).fit(GRAPHS, np.full(60, 2.5)).save(tmp_path / "constant.npz")
    assert GraphRegressor.load(tmp_path / "constant.npz").predict(GRAPHS[:2]).tolist() == [2.5, 2.5]


def test_says_when_it_has_not_converged():
    with pytest.warns(ConvergenceWarning):
        assert not GraphClassifier(**SMALL).fit(GRAPHS, KINDS, max_steps=0).converged_


@pytest.mark.parametrize("scale", [1e-6, 1, 1e6])
def test_attributes_of_any_scale(scale):
    rng, y = np.random.default_rng(0), np.arange(60) % 2
    cycle = nx.to_numpy_array(nx.cycle_graph(12))
    graphs = [from_matrix(cycle, attributes=rng.normal([4 + 2 * k, 0], 1, (12, 2)) * [scale, 1]) for k in y]
    assert (
        GraphClassifier(**SMALL | {"members": 24}).fit(graphs[:40], y[:40]).score(graphs[40:], y[40:]) >= 0.9
    )


@pytest.mark.parametrize(
    ("y", "message"),
    [
        (None, "no targets"),
        ([1] * 60, "every graph has the class 1"),
        ([0, 1] * 29, "60 graphs, but 58 targets"),
        ([0, 1] * 29 + [np.nan, 1], "graph 58: its target is missing"),
        (["a", "b"] * 29 + ["a", None], "graph 59: its target is missing"),
        (["a", "b"] * 29 + ["a", np.nan], "graph 59: its target is missing"),
        (np.arange(60) / 7, "use regression"),
    ],
)
def test_bad_targets(y, message):
    with pytest.raises(InputError, match=message):
        GraphClassifier().fit(GRAPHS, y)


def test_too_rare_a_class():
    with pytest.raises(InputError, match="class 1 has only 3 graphs"):
        jaxwl.evaluate(GRAPHS, [0] * 57 + [1] * 3)


def test_mutag_is_learnt_and_shuffled_targets_are_not(data):
    graphs, ensemble = jaxwl.read(data / "tu" / "MUTAG.zip"), Ensemble("features", members=16)
    real = jaxwl.evaluate(graphs, ensemble=ensemble, repeats=1)
    assert real.scores["accuracy"].mean > 0.83 and real.unconverged == 0
    assert real.scores["accuracy"].baseline == pytest.approx(125 / 188, abs=0.001)
    assert real.scores["roc_auc"].baseline == 0.5
    shuffles = [np.random.default_rng(seed).permutation(graphs.globals) for seed in range(3)]
    chance = [
        jaxwl.evaluate(graphs, y, ensemble=ensemble, repeats=1).scores["roc_auc"].mean for y in shuffles
    ]
    assert np.mean(chance) == pytest.approx(0.5, abs=0.08)
