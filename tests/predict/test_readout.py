"""The readout on rows, against direct solutions."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from jaxwl._predict import in_batches, in_memory, training
from jaxwl._predict.in_memory import Products
from jaxwl._predict.targets import Targets
from jaxwl._predict.training import Trainer

SEEN, UNSEEN = np.arange(300), np.arange(300, 400)


def linear_problem():
    rng = np.random.default_rng(0)
    rows = (rng.normal(size=(400, 8)) @ rng.normal(size=(8, 300)) + rng.normal(size=(400, 300))) * 50 + 1000
    return rows.astype(np.float32), rows[:, :40].sum(axis=1) + 300 * rng.normal(size=400)


def fit(rows, y, *, classes=None, weights=None, **settings):
    y = np.asarray(y, float).reshape(len(y), -1)
    weights = ~np.isnan(y) * (np.ones((len(y), 1)) if weights is None else weights[:, None])
    targets = Targets(y, weights, classes, tuple("ab"[: y.shape[1]]), False)
    return Trainer(rows.__getitem__, targets, np.arange(len(y)), **settings).fit(SEEN, seed=0)


def kernel(left, right):
    return 1 / (1 + 2 * cdist(left, right, "sqeuclidean")) + left.astype(float) @ right.T / 2


@pytest.mark.parametrize("way", ["own products", "shared products", "each column", "in turns", "in batches"])
def test_ridge_agrees_with_a_direct_solution(way, monkeypatch):
    rows, y = linear_problem()
    rng = np.random.default_rng(1)
    y = np.column_stack([y, np.where(rng.random(400) < 0.4, np.nan, rows[:, 0] + 40 * rng.normal(size=400))])
    weights = rng.uniform(0.2, 3, 400)
    if way == "in turns":
        monkeypatch.setattr(in_memory, "_MANY_ROWS", 100)
    if way == "in batches":
        monkeypatch.setattr(training, "MAX_IN_MEMORY", 100)
        monkeypatch.setattr(training, "LANDMARKS", 80)
        monkeypatch.setattr(in_batches, "BATCH", 48)
        monkeypatch.setattr(in_batches, "_BYTES_IN_MEMORY", 1000)
    products = Products.of(rows) if way == "shared products" else None
    readout = fit(rows, y, weights=weights, products=products, each_column=way == "each column")
    assert readout.converged and len(readout.landmarks) == (80 if way == "in batches" else 300)

    lifted = kernel((rows - readout.mean) / readout.scale, readout.landmarks)
    penalty = kernel(readout.landmarks, readout.landmarks)
    shares = weights[SEEN, None] * ~np.isnan(y[SEEN])
    shares /= shares[shares > 0].mean()
    for target, (values, own) in enumerate(zip(np.nan_to_num(y[SEEN]).T, shares.T, strict=True)):
        mean, weighed = np.average(values, weights=own), lifted[SEEN].T * own
        system = weighed @ lifted[SEEN] + readout.strength[target] * penalty
        expected = mean + lifted[UNSEEN] @ np.linalg.solve(system, weighed @ (values - mean))
        expected = expected.clip(*readout.limits[:, target] * readout.unit[target])
        found = readout.predictions(rows[UNSEEN])[:, target]
        np.testing.assert_allclose(found, expected, atol=0.01 * np.nanstd(y[:, target]))
        assert np.nanstd(found - y[UNSEEN, target]) < 0.7 * np.nanstd(y[:, target])


def test_nothing_of_the_test_rows_reaches_the_fit():
    rows, y = linear_problem()
    first = fit(rows, y, products=Products.of(rows))
    rows[UNSEEN], y[UNSEEN] = 1e9, -1e9
    second = fit(rows, y, products=Products.of(rows))
    np.testing.assert_allclose(second.predictions(rows[SEEN]), first.predictions(rows[SEEN]), rtol=1e-4)


@pytest.mark.parametrize("each_column", [False, True])
def test_rounding_noise_is_not_learnt(each_column):
    y = np.arange(400) % 2
    rows = (np.linspace(1, 2, 300) * (1 + 2e-7 * y[:, None])).astype(np.float32)
    found = fit(rows, y, classes=np.arange(2), each_column=each_column).predictions(rows[UNSEEN])
    np.testing.assert_allclose(found, 0.5, atol=0.02)


def test_probabilities_are_calibrated():
    rows, _ = linear_problem()
    chances = 1 / (1 + np.exp(1 - (rows[:, :5].mean(axis=1) - 1000) / 40))
    y = np.random.default_rng(1).random(400) < chances
    found = fit(rows, y, classes=np.arange(2)).predictions(rows[UNSEEN])
    assert np.abs(found[:, 0, 1] - chances[UNSEEN]).mean() < 0.1


def test_values_stay_near_the_training_targets():
    rows, y = linear_problem()
    found, margin = fit(rows, y).predictions(1000 + 30 * (rows - 1000)), 0.1 * np.ptp(y[SEEN])
    assert (found.min(), found.max()) == pytest.approx((y[SEEN].min() - margin, y[SEEN].max() + margin))


def test_slopes_account_for_the_prediction():
    """The part that belongs to no feature is the same for all rows."""
    rows, y = linear_problem()
    readout, some = fit(rows, y), rows[UNSEEN]
    parts = readout.unit * (readout.slopes(some, 0, np.zeros(100, int)) * (some - readout.mean)).sum(axis=1)
    rest = readout.predictions(some)[:, 0] - readout.baseline() - parts
    assert np.subtract(*np.percentile(rest, [95, 5])) < 1e-3 * parts.std()
