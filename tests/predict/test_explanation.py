import networkx as nx
import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from jaxwl import GraphClassifier, GraphRegressor, InputError
from tests.predict.samples import GRAPHS, SIZES, SMALL
from tests.random_graphs import from_matrix
from tests.stored.test_version1 import MOLECULES, STORED


def sums(scores):
    return np.array([each.sum() for each in scores])


def test_scores_add_up_to_probabilities():
    classifier = GraphClassifier(**SMALL).fit(GRAPHS, np.array(list("abc"))[SIZES[:, 0].astype(int) // 10])
    gains = classifier.predict_proba(GRAPHS) - classifier.baseline_
    np.testing.assert_allclose(sums(classifier.explain(GRAPHS, "c")), gains[:, 2], atol=1e-9)
    predicted = classifier.predict(GRAPHS)[:, None] == classifier.classes_
    np.testing.assert_allclose(sums(classifier.explain(GRAPHS)), gains[predicted], atol=1e-9)
    assert classifier.explain([]) == []
    with pytest.raises(InputError, match="one of a, b, c"):
        classifier.explain(GRAPHS, "d")


def test_scores_add_up_to_values_and_respect_symmetry():
    regressor, graphs = (
        GraphRegressor(**SMALL).fit(GRAPHS, SIZES),
        [nx.barbell_graph(4, 3), nx.path_graph(300)],
    )
    np.testing.assert_allclose(regressor.baseline_, SIZES.mean(axis=0), rtol=1e-6)
    scores = regressor.explain(graphs, target=1)
    np.testing.assert_allclose(sums(scores), regressor.predict(graphs)[:, 1] - regressor.baseline_[1])
    for each in scores:
        np.testing.assert_allclose(each, each[::-1], atol=1e-4 * np.abs(each).max())
    assert len(np.unique(scores[0].round(3))) == 4
    with pytest.raises(InputError, match="name the target"):
        regressor.explain(graphs)


def test_a_stored_model_of_the_first_release_explains():
    regressor = GraphRegressor.load(STORED / "regressor.npz")
    gains = np.reshape(regressor.predict(MOLECULES) - regressor.baseline_, (-1, len(regressor.target_names_)))
    np.testing.assert_allclose(sums(regressor.explain(MOLECULES, 0)), gains[:, 0], atol=1e-6)


def test_scores_find_a_planted_pair():
    rng, graphs, pairs = np.random.default_rng(0), [], []
    while len(graphs) < 160:
        tree, labels = nx.random_labeled_tree(14, seed=int(rng.integers(2**31))), rng.integers(5, size=14)
        edges = np.array(tree.edges)
        if (labels[edges].sum(axis=1) == 1).any():
            continue
        if len(graphs) % 2:
            labels[rng.choice(edges)] = 0, 1
        graphs.append(from_matrix(nx.to_numpy_array(tree, range(14)), label=labels))
        pairs.append(np.isin(np.arange(14), edges[labels[edges].sum(axis=1) == 1]))
    scores = GraphClassifier(**SMALL).fit(graphs[:120], np.arange(120) % 2).explain(graphs[121::2])
    assert roc_auc_score(np.concatenate(pairs[121::2]), np.concatenate(scores)) > 0.9
