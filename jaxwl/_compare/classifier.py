"""The score: how well a classifier tells the collections apart on graphs that it has not seen.

Each view gets a ridge regression, whose leave-one-out predictions have a closed form. They choose its strength,
and train a logistic regression that joins the views. All of that sees only the training folds.
"""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int
from scipy.special import expit

_FOLDS = 5
_STRENGTHS = np.array([1e-3, 0.03, 0.3, 3, 30])  # for views of mean squared length 1
# Where only some graphs are damaged, the log-odds level off on the side of the sound ones. Hinges allow that.
_HINGE = 0.5
_FIRM, _LOOSE = 1.0, 0.003  # penalties of the logistic regressions
_NEWTON_STEPS, _NEWTON_TOLERANCE = 30, 1e-2
_ODDS_PER_UNIT = (
    10  # a small sample cannot vouch for long odds, and one error at them would outweigh all else
)
_NORMAL_95 = 1.96


class Score(NamedTuple):
    value: float
    interval: tuple[float, float]
    log_odds: Float[np.ndarray, " units"]  # held out; of being from the other collection


def held_out_score(
    views: list[Float[np.ndarray, "units _"]], counts: Int[np.ndarray, "units 2"], rng: np.random.Generator
) -> Score:
    """√max(1 + L, 0) for the mean held-out log₂-likelihood L. Views are centred, of mean squared length 1."""
    order = rng.permutation(len(counts))
    order = order[np.argsort((counts[:, 1] / counts.sum(axis=1))[order], kind="stable")]
    log_odds = np.zeros(len(counts))
    for fold in range(_FOLDS):
        weights = counts.astype(np.float64)
        weights[held_out := order[fold::_FOLDS]] = 0
        # The two collections weigh the same, and a unit weighs 1 on average.
        weights *= (len(counts) - len(held_out)) / 2 / weights.sum(axis=0)
        log_odds[held_out] = _fitted_log_odds(views, weights)[held_out]
    limit = np.log(_ODDS_PER_UNIT * len(counts))
    log_odds = log_odds.clip(-limit, limit)

    bits = 1 - np.logaddexp(0, np.outer(log_odds, [1, -1])) / np.log(2)
    shares = counts / counts.sum()
    divergence = (shares * bits).sum()
    # The folds share their training graphs, which doubles the variance where the collections are alike.
    variance = 2 * np.square((shares * (bits - divergence)).sum(axis=1)).sum()
    # Even with no error seen, one graph of each collection might have been one.
    margin = _NORMAL_95 * variance**0.5 + 2 * np.square(shares).sum()
    value = max(divergence, 0)
    low, value, high = np.sqrt(np.clip([value - margin, value, value + margin], 0, 1)).tolist()
    return Score(value, (low, high), log_odds)


def _fitted_log_odds(
    views: list[Float[np.ndarray, "units _"]], weights: Float[np.ndarray, "units 2"]
) -> Float[np.ndarray, " units"]:
    """For every unit, from a fit to those that have weight."""
    ones = np.ones(len(weights))
    scores = [_ridge_scores(view, weights) for view in views]
    joined = _logistic(np.column_stack([*scores, ones]), weights, [*[_FIRM] * len(views), _LOOSE])
    bent = np.column_stack([joined, ones, np.maximum(joined - _HINGE, 0), np.minimum(joined + _HINGE, 0)])
    return _logistic(bent, weights, [_LOOSE, _LOOSE, _FIRM, _FIRM])


def _ridge_scores(
    view: Float[np.ndarray, "units components"], weights: Float[np.ndarray, "units 2"]
) -> Float[np.ndarray, " units"]:
    """Each unit's prediction from the others, of unit size; or zeros, if it is no better than chance."""
    totals, signed = weights.sum(axis=1), weights[:, 1] - weights[:, 0]
    weighted = view * np.sqrt(totals)[:, None]
    squares, axes = np.linalg.eigh(weighted.T @ weighted)
    rotated, inverses = view @ axes, 1 / (squares[:, None] + _STRENGTHS)
    reach = np.square(rotated) @ inverses
    fits = rotated @ ((signed @ rotated)[:, None] * inverses)
    scores = (fits - reach * signed[:, None]) / (1 - reach * totals[:, None])
    scores /= np.sqrt(totals @ np.square(scores) / totals.sum()) + 1e-9
    agreement = signed @ scores
    return scores[:, agreement.argmax()] * (agreement.max() > 0)


def _logistic(
    inputs: Float[np.ndarray, "units inputs"], weights: Float[np.ndarray, "units 2"], penalties: list[float]
) -> Float[np.ndarray, " units"]:
    """The log-odds of a ridge-penalised logistic regression, by Newton's method with step halving."""
    totals, ridge = weights.sum(axis=1), np.diag(penalties)

    def loss(coefficients: np.ndarray) -> float:
        log_odds = inputs @ coefficients
        return (
            totals @ np.logaddexp(0, log_odds)
            - weights[:, 1] @ log_odds
            + coefficients @ ridge @ coefficients / 2
        )

    coefficients = np.zeros(len(penalties))
    for _ in range(_NEWTON_STEPS):
        chances = expit(inputs @ coefficients)
        gradient = (totals * chances - weights[:, 1]) @ inputs + ridge @ coefficients
        step = np.linalg.solve(inputs.T * (totals * chances * (1 - chances)) @ inputs + ridge, gradient)
        before = loss(coefficients)
        while loss(coefficients - step) > before:
            step /= 2
        coefficients -= step
        if np.abs(step).max() < _NEWTON_TOLERANCE:
            break
    return inputs @ coefficients
