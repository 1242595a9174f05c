import flax.linen as nn
import jax
import networkx as nx
import numpy as np
import pytest
from sklearn import metrics
from sklearn.model_selection import KFold

import jaxwl
from jaxwl import Ensemble, GraphClassifier, GraphRegressor, InputError
from jaxwl._core.errors import InputWarning
from jaxwl._inputs import to_graph_set
from jaxwl._predict import groups
from jaxwl._predict.encoder import DEFAULT_MODEL
from jaxwl._predict.splits import make_plan
from jaxwl._predict.targets import checked_targets
from tests.predict.samples import GRAPHS, KINDS, MOLECULES, SIZES, SMALL
from tests.random_graphs import from_matrix

ENSEMBLE = Ensemble(DEFAULT_MODEL, **SMALL)


def evaluate(*arguments, **options):
    return jaxwl.evaluate(*arguments, **{"ensemble": ENSEMBLE, "folds": 3, "repeats": 1} | options)


def shuffled(graph, seed):
    return nx.to_numpy_array(graph, np.random.default_rng(seed).permutation(len(graph)).tolist())


def test_copies_of_a_graph_teach_nothing():
    rng = np.random.default_rng(0)
    distinct = [nx.gnm_random_graph(12, 20, seed) for seed in range(80)]
    graphs, y = (
        [shuffled(graph, seed) for seed in range(3) for graph in distinct[:40]],
        np.tile(rng.permutation(40) % 2, 3),
    )
    assert evaluate(graphs, y, folds=5, repeats=2).scores["accuracy"].mean < 0.65
    assert evaluate(graphs, y, folds=5, split="random").scores["accuracy"].mean > 0.85
    assert GraphClassifier(**SMALL).fit(graphs, y).predict_proba(distinct[40:]).max(axis=1).mean() < 0.62


def test_copies_are_the_isomorphic_graphs(monkeypatch):
    monkeypatch.setattr(groups, "_NODES_AT_ONCE", 500)
    atlas = nx.graph_atlas_g()[1:209]  # all graphs of up to six nodes, some of which 1-WL cannot tell apart
    found = groups.copies(to_graph_set([shuffled(graph, seed) for seed in range(2) for graph in atlas]))
    np.testing.assert_array_equal(found, np.tile(np.arange(len(atlas)), 2))


@pytest.mark.parametrize("way", ["scaffold", "groups", "column"])
def test_groups_stay_in_one_fold(way):
    smiles, y, cores = map(np.array, zip(*MOLECULES, strict=True))
    graphs = to_graph_set(smiles.tolist())
    split, named = {"scaffold": ("scaffold", None), "groups": ("distinct", cores), "column": (cores, None)}[
        way
    ]
    (folds,) = make_plan(graphs, checked_targets(graphs, y, "auto"), split, named, 6, None, 0).repeats
    assert sorted(tuple(set(cores[test])) for _, test in folds) == sorted((core,) for core in set(cores))
    assert all(
        len(training) == 50 and not set(cores[training]) & set(cores[test]) for training, test in folds
    )


def test_a_given_split_scores_what_an_estimator_predicts():
    y = (SIZES[:, 1] + np.arange(60) % 5 > 13).astype(int)
    classifier = GraphClassifier(**SMALL).fit(GRAPHS[::2], y[::2])
    chances, truth = classifier.predict_proba(GRAPHS[1::2])[:, 1], y[1::2]
    expected = {
        "accuracy": metrics.accuracy_score(truth, chances > 0.5),
        "balanced_accuracy": metrics.balanced_accuracy_score(truth, chances > 0.5),
        "roc_auc": metrics.roc_auc_score(truth, chances),
        "average_precision": metrics.average_precision_score(truth, chances),
        "log_loss": metrics.log_loss(truth, chances),
    }
    for found in (
        evaluate(GRAPHS, y, split=["train", "Test"] * 30, metrics=list(expected)),
        evaluate(GRAPHS[::2], y[::2], test=GRAPHS[1::2], test_y=truth, metrics=list(expected)),
    ):
        assert {name: score.mean for name, score in found.scores.items()} == pytest.approx(expected, abs=0.01)


@pytest.mark.filterwarnings("ignore:.*identical to a training graph")
def test_several_values_with_blanks_and_weights():
    y, weights = (
        np.where(np.arange(120).reshape(60, 2) % 7, SIZES * [1, 1e200], np.nan),
        1 + np.arange(60) % 4,
    )
    result = evaluate(GRAPHS, y, split=KFold(3, shuffle=True, random_state=0), sample_weight=weights)
    training, test = next(KFold(3, shuffle=True, random_state=0).split(y))
    regressor = GraphRegressor(**SMALL).fit([GRAPHS[at] for at in training], y[training], weights[training])
    test = test[~np.isnan(y[test, 1])]
    misses = (regressor.predict(GRAPHS)[test, 1] - y[test, 1]) / 1e200
    expected = np.sqrt(np.average(misses**2, weights=weights[test]))
    assert result.targets["1"]["rmse"].folds[0, 0] / 1e200 == pytest.approx(expected, rel=0.02)
    assert (
        result.scores["r2"].mean > 0.9 and np.isfinite([score[:3] for score in result.scores.values()]).all()
    )


def test_says_what_it_leaves_out_and_what_leaks():
    with pytest.warns(InputWarning) as caught:
        evaluate(GRAPHS * 2, np.tile(KINDS, 2), split=["train"] * 60 + ["valid", "test"] * 30)
    first, second = (str(warning.message) for warning in caught)
    assert "30 validation graphs" in first and "30 test graphs are identical" in second


def test_class_ids_of_a_tu_set_are_classes(tmp_path):
    (tmp_path / "S_A.txt").write_text("1, 2\n2, 1\n")
    (tmp_path / "S_graph_indicator.txt").write_text("1\n" + "".join(f"{at + 1}\n" for at in range(200)))
    (tmp_path / "S_graph_labels.txt").write_text("".join(f"{at % 100}\n" for at in range(200)))
    for source in (tmp_path, jaxwl.read(tmp_path)):
        assert len(checked_targets(to_graph_set(source), None, "auto").classes) == 100
    assert checked_targets(to_graph_set(tmp_path), np.arange(200) % 100, "auto").task == "regression"


class AttributeSums(nn.Module):
    @nn.compact
    def __call__(self, batch):
        states = nn.tanh(nn.Dense(8)(batch.nodes["attributes"]))
        return jax.ops.segment_sum(states, batch.nodes["graph"], len(batch.n_node))


def test_a_custom_module_that_reads_attributes():
    rng, y = np.random.default_rng(0), np.arange(60) % 2
    graphs = [from_matrix(np.ones((4, 4)), attributes=rng.normal(310 + 3 * k, 1, (4, 2))) for k in y]
    assert evaluate(graphs, y, ensemble=Ensemble(AttributeSums())).scores["accuracy"].mean > 0.95


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"y": [0] * 58 + [1] * 2}, "class 1 has only 2 graphs"),
        ({"split": "scaffold"}, "needs molecules"),
        ({"split": "ogb"}, "pass its path"),
        ({"split": ["train"] * 60}, "0 test graphs"),
        ({"split": ["train", "tset"] * 30}, "holds 'tset'"),
        ({"groups": KINDS}, "2 groups are too few for 3 folds"),
        ({"groups": [None] + [1] * 59}, "graph 0: its group is missing"),
        ({"groups": KINDS, "split": "random"}, "groups choose the folds"),
        ({"test": GRAPHS[:1], "test_y": ["star"]}, "no training graph has the class 'star'"),
        ({"metrics": "r2"}, "a metric for classification must be one of"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(InputError, match=message):
        evaluate(GRAPHS, **{"y": KINDS} | options)


def test_mutag_is_learnt_and_shuffled_targets_are_not(data):
    graphs = jaxwl.read(data / "tu" / "MUTAG.zip")
    real = evaluate(graphs, repeats=2)
    assert real.scores["accuracy"].mean > 0.83 and real.unconverged == 0
    assert real.scores["accuracy"].baseline == pytest.approx(125 / 188, abs=0.005)
    assert real.scores["roc_auc"].baseline == 0.5
    shuffles = [np.random.default_rng(seed).permutation(graphs.globals) for seed in range(5)]
    assert np.mean([evaluate(graphs, y).scores["roc_auc"].mean for y in shuffles]) == pytest.approx(
        0.5, abs=0.08
    )
