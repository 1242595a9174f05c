"""scikit-learn's scores, for one target on one test set."""

from collections.abc import Callable, Sequence

import numpy as np
from sklearn import metrics

from jaxwl._core.errors import InputError, check_choice
from jaxwl._predict.targets import Targets

_UNBALANCED = 1.4  # the largest class over the smallest

# Each takes the truth, the prediction and `sample_weight`.
_OF_VALUES = {
    "rmse": metrics.root_mean_squared_error,
    "mae": metrics.mean_absolute_error,
    "r2": metrics.r2_score,
}
_OF_RANKS = {"roc_auc": metrics.roc_auc_score, "average_precision": metrics.average_precision_score}
_OF_CLASSES = ("accuracy", "balanced_accuracy", "log_loss", *_OF_RANKS)


def chosen_metrics(wanted: str | Sequence[str] | None, targets: Targets) -> tuple[str, ...]:
    if wanted is not None:
        names = [wanted] if isinstance(wanted, str) else list(wanted)
        if not names:
            raise InputError("name at least one metric")
        choices = _OF_VALUES if targets.classes is None else _OF_CLASSES
        return tuple({check_choice(f"a metric for {targets.task}", name, choices): None for name in names})
    if targets.classes is None:
        return tuple(_OF_VALUES)
    if len(targets.classes) == 2:
        return ("accuracy", *_OF_RANKS)
    counts = np.bincount(targets.strata()[targets.known()])
    return ("accuracy", "roc_auc") if counts.max() > _UNBALANCED * counts.min() else ("accuracy",)


def score(name: str, truth: np.ndarray, predicted: np.ndarray, weights: np.ndarray, unit: float) -> float:
    """`predicted` holds values, or a column of probabilities for each class. NaN where the score has no meaning."""
    if not len(truth) or (name == "r2" and truth.min() == truth.max()):
        return np.nan
    if name in _OF_VALUES:
        found = _OF_VALUES[name](truth / unit, predicted / unit, sample_weight=weights)
        return float(found if name == "r2" else found * unit)
    if name in _OF_RANKS:
        return _each_against_the_rest(_OF_RANKS[name], truth, predicted, weights)
    if name == "log_loss":
        return float(
            metrics.log_loss(truth, predicted, sample_weight=weights, labels=range(predicted.shape[1]))
        )
    if name == "balanced_accuracy":
        weights = weights / np.bincount(truth.astype(int), weights)[truth.astype(int)]
    return float(metrics.accuracy_score(truth, predicted.argmax(axis=1), sample_weight=weights))


def _each_against_the_rest(
    measure: Callable[..., float], truth: np.ndarray, probabilities: np.ndarray, weights: np.ndarray
) -> float:
    """The mean over the classes that are present. Of two classes, the second is the positive one."""
    present = np.unique(truth).astype(int)
    if len(present) < 2:
        return np.nan
    codes = present[1:] if probabilities.shape[1] == 2 else present
    return float(
        np.mean([measure(truth == code, probabilities[:, code], sample_weight=weights) for code in codes])
    )
