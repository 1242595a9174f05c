import inspect
import pickle

import jax
import networkx as nx
import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.compose import ColumnTransformer
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.utils import estimator_checks

import jaxwl
from jaxwl import GraphClassifier, GraphEmbedder, GraphRegressor, InputError
from jaxwl._core.storage import load_record, save_record
from tests.predict.samples import GRAPHS, KINDS, MOLECULES, SIZES, SMALL, write_molecules
from tests.random_graphs import from_matrix

ESTIMATORS = {GraphClassifier: KINDS, GraphRegressor: SIZES[:, 0], GraphEmbedder: None}
# The checks that do not make up a table of numbers as X.
CHECKS = [
    "check_estimator_cloneable",
    "check_estimator_repr",
    "check_estimator_tags_renamed",
    "check_valid_tag_types",
    "check_no_attributes_set_in_init",
    "check_parameters_default_constructible",
    "check_do_not_raise_errors_in_init_or_set_params",
    "check_get_params_invariance",
    "check_set_params",
    "check_mixin_order",
    "check_estimators_unfitted",
]


def outputs(estimator, graphs):
    names = ("predict_proba", "predict", "transform")
    return next(getattr(estimator, name) for name in names if hasattr(estimator, name))(graphs)


@pytest.mark.parametrize("kind", ESTIMATORS)
def test_scikit_learn_conventions(kind):
    for check in CHECKS:
        getattr(estimator_checks, check)(kind.__name__, kind())
    estimator = kind(**SMALL)
    assert list(inspect.signature(estimator.fit).parameters)[:2] == ["X", "y"]
    before = dict(vars(estimator))
    assert estimator.fit(GRAPHS, ESTIMATORS[kind]) is estimator and before.items() <= vars(estimator).items()
    assert all(name.endswith("_") for name in vars(estimator).keys() - before.keys())
    fitted, found = dict(vars(estimator)), outputs(estimator, GRAPHS)
    assert vars(estimator) == fitted
    np.testing.assert_array_equal(outputs(pickle.loads(pickle.dumps(estimator)), GRAPHS), found)
    np.testing.assert_allclose(outputs(estimator, GRAPHS[::-7]), found[::-7], atol=1e-3)
    np.testing.assert_array_equal(outputs(estimator.fit(GRAPHS, ESTIMATORS[kind]), GRAPHS), found)


def test_classifier_with_scikit_learn(tmp_path):
    classifier = GraphClassifier(**SMALL)
    with pytest.raises(NotFittedError):
        classifier.explain(GRAPHS)
    assert cross_val_score(classifier, GRAPHS, KINDS, cv=3, scoring="roc_auc").min() == 1
    search = GridSearchCV(clone(classifier), {"seed": [0, 1]}, cv=2).fit(GRAPHS, KINDS)
    unseen = [nx.path_graph(12), nx.watts_strogatz_graph(12, 4, 0.2, seed=99)]
    assert search.predict(unseen).tolist() == ["tree", "ring"]
    search.best_estimator_.save(tmp_path / "model.npz")
    loaded = GraphClassifier.load(tmp_path / "model.npz")
    np.testing.assert_allclose(loaded.predict_proba(unseen), search.predict_proba(unseen), atol=1e-5)
    assert loaded.classes_.tolist() == ["ring", "tree"] and loaded.predict([]).shape == (0,)
    with pytest.raises(InputError, match="different kinds of signal"):
        loaded.predict(from_matrix(np.eye(2), label=np.arange(2)))
    with pytest.raises(InputError, match="only these graphs have edge labels"):
        loaded.predict(from_matrix(np.eye(2))._replace(edges={"label": np.arange(2)}))


@pytest.mark.parametrize("name", ["coefficients", "landmarks", "scale", "intercept", "prior"])
def test_a_damaged_readout_is_refused(name, tmp_path):
    GraphClassifier(**SMALL).fit(GRAPHS, KINDS).save(path := tmp_path / "model.npz")
    header, arrays = load_record(path, None)
    for damaged in (np.concatenate([arrays["readout/" + name]] * 2), arrays["readout/" + name] * np.nan):
        save_record(path, "classifier", header, arrays | {"readout/" + name: damaged}, overwrite=True)
        with pytest.raises(InputError, match=r"model\.npz: the readout is damaged"):
            GraphClassifier.load(path)


def test_a_saved_model_reads_files_as_it_was_trained(tmp_path):
    path = write_molecules(tmp_path / "molecules.csv")
    graphs = jaxwl.read(path, label="element", target="alcohol")
    classifier = GraphClassifier(**SMALL).fit(graphs)
    classifier.save(tmp_path / "model.npz")
    loaded = GraphClassifier.load(tmp_path / "model.npz")
    for same in (path, [smiles for smiles, *_ in MOLECULES]):
        np.testing.assert_allclose(loaded.predict_proba(same), classifier.predict_proba(graphs), atol=1e-5)
    with pytest.raises(InputError, match="read with label='element'"):
        loaded.predict(jaxwl.read(path))


def test_works_where_jax_defaults_to_64_bits():
    with jax.enable_x64(True):
        assert GraphClassifier(**SMALL).fit(GRAPHS, KINDS).score(GRAPHS, KINDS) == 1


@pytest.mark.parametrize("counts", [(1, 1), (40, 5)])
def test_one_graph_a_class_is_enough(counts):
    graphs = GRAPHS[29:30] * counts[0] + GRAPHS[30:31] * counts[1]
    classifier = GraphClassifier(**SMALL).fit(graphs, np.repeat([5, -5], counts))
    assert classifier.predict(GRAPHS[29:31]).tolist() == [5, -5]


@pytest.mark.parametrize("times", [1, 10])
def test_six_graphs_give_no_confidence(times):
    classifier = GraphClassifier(**SMALL).fit(GRAPHS[27:33] * times, np.tile(KINDS[27:33], times))
    assert classifier.predict_proba(GRAPHS).max() <= 0.8 and classifier.score(GRAPHS, KINDS) > 0.9


def test_short_cycles_are_seen():
    """1-WL cannot tell apart regular graphs of one size."""
    ring = [nx.cycle_graph(3 * count) for count in range(3, 13)]
    triangles = [nx.disjoint_union_all([nx.cycle_graph(3)] * count) for count in range(3, 13)]
    graphs, y = ring + triangles, np.repeat([0, 1], 10)
    assert GraphClassifier(**SMALL).fit(graphs[::2], y[::2]).score(graphs[1::2], y[1::2]) == 1


def test_embedder_in_a_pipeline(tmp_path):
    pipeline = make_pipeline(GraphEmbedder(**SMALL), LogisticRegression()).fit(GRAPHS[::2], KINDS[::2])
    assert pipeline.score(GRAPHS[1::2], KINDS[1::2]) == 1
    pipeline[0].save(tmp_path / "embedder.npz")
    loaded = GraphEmbedder.load(tmp_path / "embedder.npz")
    np.testing.assert_allclose(loaded.transform(GRAPHS), pipeline[0].transform(GRAPHS), atol=1e-4)


@pytest.mark.parametrize("column", ["graph", ["graph"]])
def test_embedder_keeps_the_index_of_a_frame(column):
    frame = pd.DataFrame({"graph": pd.Series(GRAPHS, dtype=object), "row": range(60)}).iloc[::-1]
    columns = ColumnTransformer([("rows", GraphEmbedder(**SMALL), column)], remainder="passthrough")
    found = columns.set_output(transform="pandas").fit_transform(frame)
    assert found.index.equals(frame.index) and found.equals(columns.transform(frame))
    expected = GraphEmbedder(**SMALL).fit_transform(GRAPHS)[found["remainder__row"]]
    np.testing.assert_allclose(found.iloc[:, :-1], expected, atol=1e-4)


def test_regressor(tmp_path):
    y = SIZES + np.array([0, 1e6])
    regressor = GraphRegressor(**SMALL).fit(GRAPHS[::2], y[::2])
    assert regressor.score(GRAPHS[1::2], y[1::2]) > 0.9
    GraphRegressor(**SMALL).fit(GRAPHS, np.full(60, 2.5)).save(tmp_path / "constant.npz")
    assert GraphRegressor.load(tmp_path / "constant.npz").predict(GRAPHS[:2]).tolist() == [2.5, 2.5]


@pytest.mark.parametrize("unit", [1e-200, 1e200, 6e306])
def test_targets_of_any_size(unit):
    expected = GraphRegressor(**SMALL).fit(GRAPHS, SIZES[:, 0]).predict(GRAPHS)
    found = GraphRegressor(**SMALL).fit(GRAPHS, SIZES[:, 0] * unit).predict(GRAPHS)
    np.testing.assert_allclose(found / unit, expected, rtol=1e-3)


def test_several_classes_of_targets_with_blanks():
    truth = np.column_stack([KINDS == "tree", SIZES[:, 1] > 11]).astype(float)
    y = pd.DataFrame(np.where(np.arange(120).reshape(60, 2) % 5, truth, np.nan), columns=["tree", "large"])
    classifier = GraphClassifier(**SMALL).fit(GRAPHS, y)
    assert classifier.target_names_ == ("tree", "large") and classifier.predict(GRAPHS).shape == (60, 2)
    assert roc_auc_score(truth, classifier.predict_proba(GRAPHS)) > 0.97


def test_sample_weights():
    graphs, y = GRAPHS * 2, np.r_[KINDS, KINDS[::-1]]
    for heavy, score in ((np.arange(120) < 60, 1), (np.arange(120) >= 60, 0)):
        assert GraphClassifier(**SMALL).fit(graphs, y, 1 + 4 * heavy).score(GRAPHS, KINDS) == score
    found = GraphClassifier(**SMALL).fit(graphs, y, sample_weight=np.arange(120) < 60).predict_proba(GRAPHS)
    np.testing.assert_allclose(found, GraphClassifier(**SMALL).fit(GRAPHS, KINDS).predict_proba(GRAPHS))
    with pytest.raises(InputError, match="graph 0: its sample_weight is negative"):
        GraphClassifier().fit(GRAPHS, KINDS, np.arange(60) - 1)


def test_says_when_it_has_not_converged():
    with pytest.warns(ConvergenceWarning):
        assert not GraphClassifier(**SMALL).fit(GRAPHS, KINDS, max_steps=0).converged_


@pytest.mark.parametrize(
    ("offset", "scale"), [(0, 1e-6), (0, 1), (0, 1e6), (310, 0.5), (2010, 4), (-48.85, 0.01), (1.7e9, 60)]
)
def test_attributes_of_any_scale_and_offset(offset, scale, tmp_path):
    rng, y = np.random.default_rng(0), np.arange(60) % 2
    cycle = nx.to_numpy_array(nx.cycle_graph(12))
    columns = (rng.normal([2 * k - 1, 0], 1, (12, 2)) * [scale, 1] + [offset, 0] for k in y)
    graphs = [from_matrix(cycle, attributes=attributes) for attributes in columns]
    GraphClassifier(**SMALL).fit(graphs[:40], y[:40]).save(tmp_path / "model.npz")
    assert GraphClassifier.load(tmp_path / "model.npz").score(graphs[40:], y[40:]) >= 0.9


@pytest.mark.parametrize(
    ("y", "message"),
    [
        (None, "no targets"),
        ([1] * 60, "every graph has the class 1"),
        ([0, 1] * 29, "60 graphs, but 58 targets"),
        ([0, 1] * 29 + [np.nan, 1], "graph 58: its target is missing"),
        ([0, 1] * 29 + [np.inf, 1], "graph 58: its target is infinite"),
        (["a", "b"] * 29 + ["a", None], "graph 59: its target is missing"),
        (["a", "b"] * 29 + ["a", np.nan], "graph 59: its target is missing"),
        (np.arange(60) / 7, "use regression"),
        ([[0, 1]] * 59 + [[1]], "graph 59: its targets differ in number"),
        (pd.Series([[0, 1]] * 59 + [[1]]), "graph 59: its targets differ in number"),
        ([[0, 1], [1, 2]] * 30, "must share two classes"),
        ([[0, np.nan], [1, np.nan]] * 30, "target 1: training needs at least 2 graphs"),
        (np.arange(60) * 1j, "neither classes nor real numbers"),
        ([{}] * 60, "whole numbers or text"),
    ],
)
def test_bad_targets(y, message):
    with pytest.raises(InputError, match=message):
        GraphClassifier().fit(GRAPHS, y)
