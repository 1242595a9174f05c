"""The linear readout: ridge scores, and for classes a calibration that turns them into probabilities."""

from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

import jax
import numpy as np
from jaxtyping import Float
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax
from threadpoolctl import threadpool_limits

from jaxwl._core.errors import InputError
from jaxwl._predict.design import Table
from jaxwl._predict.ridge import INNER_FOLDS, solve, validated_folds

Task: TypeAlias = Literal["classification", "regression"]

MAX_STEPS = 1000
MAX_OUTPUTS = 256
MAX_FLOATS = 2**31  # rows times features; training holds about three copies


@dataclass(frozen=True, eq=False)
class Readout:
    """outputs = (rows − mean) / scale · coefficients + intercept: logits for `classes`, or else values."""

    mean: np.ndarray
    scale: np.ndarray
    coefficients: np.ndarray
    intercept: np.ndarray
    strength: float
    converged: bool
    classes: np.ndarray | None = None

    def outputs(self, rows: np.ndarray) -> Float[np.ndarray, "n outputs"]:
        return ((rows - self.mean) / self.scale) @ self.coefficients + self.intercept

    def probabilities(self, rows: np.ndarray) -> Float[np.ndarray, "n classes"]:
        return softmax(self.outputs(rows), axis=1)

    def predict(self, rows: np.ndarray) -> np.ndarray:
        outputs = self.outputs(rows)
        return outputs if self.classes is None else self.classes[outputs.argmax(axis=1)]


def checked_targets(targets: Any, count: int, task: Task, ids: np.ndarray | None = None) -> np.ndarray:
    """One class, or one value or row of values, for each of `count` graphs."""
    if targets is None:
        raise InputError("the graphs have no targets; pass y, or name a column with --target")
    given = targets
    targets = np.asarray(targets)
    if targets.shape[:1] != (count,):
        raise InputError(
            f"there are {count} graphs, but {len(targets) if targets.ndim else 'no list of'} targets"
        )
    if count < 2:
        raise InputError(f"training needs at least 2 graphs, not {count}")
    if targets.ndim > 2 or (task == "classification" and targets.size != count):
        raise InputError(
            f"targets of shape {targets.shape} are too many for each graph; choose one with --target"
        )
    if targets.dtype.kind in "OUS":
        values = np.asarray(given, object).reshape(count, -1).tolist()
        missing = np.array([any(_is_blank(value) for value in row) for row in values])
    else:
        missing = ~np.isfinite(targets.reshape(count, -1)).all(axis=1)
    if missing.any():
        name = missing.argmax() if ids is None else ids[missing.argmax()]
        raise InputError(
            f"graph {name}: its target is missing or infinite ({missing.sum()} in all); leave such graphs out"
        )
    if task == "regression":
        try:
            targets = targets.astype(np.float64)
        except (TypeError, ValueError) as error:
            raise InputError(f"regression needs numbers as targets: {error}") from None
        outputs = targets.size // count
    else:
        targets = np.array(targets.ravel().tolist()) if targets.dtype.kind == "O" else targets.ravel()
        if targets.dtype.kind == "f" and (targets % 1).any():
            raise InputError("the targets have fractions, so they are not classes; use regression")
        if (outputs := len(np.unique(targets))) < 2:
            raise InputError(
                f"every graph has the class {targets[0].item()!r}; classification needs two or more"
            )
    if outputs > MAX_OUTPUTS:
        raise InputError(
            f"{outputs} classes or outputs are more than the limit of {MAX_OUTPUTS}; is this regression?"
        )
    return targets


def _is_blank(value: Any) -> bool:
    try:
        return value is None or value == "" or bool(value != value)
    except TypeError:  # pandas.NA
        return True


def check_size(count: int, features: int) -> None:
    if count * features > MAX_FLOATS:
        raise InputError(
            f"{count:,} graphs of {features:,} features are more than the readout's limit of {MAX_FLOATS:,} "
            "floats; use fewer members or fewer graphs"
        )


def one_blas_thread() -> Any:
    """A context for training, whose small eigenproblems crawl when LAPACK's threads compete with XLA's."""
    return threadpool_limits(1, "blas")


def dealt(targets: np.ndarray, task: Task, folds: int, rng: np.random.Generator) -> np.ndarray:
    """A fold for each graph. They are shuffled and dealt in turn, class by class, so folds are stratified."""
    order = rng.permutation(len(targets))
    if task == "classification":
        order = order[np.argsort(targets[order], kind="stable")]
    return np.argsort(order) % folds


class Trainer:
    """Holds embeddings on the device, and fits readouts on any subset of them with one compilation."""

    def __init__(self, rows: np.ndarray, targets: np.ndarray, task: Task) -> None:
        self.table, self.targets, self.task = Table.of(rows), targets, task

    def fit(self, training: np.ndarray, seed: int, max_steps: int = MAX_STEPS) -> Readout:
        """A readout from the rows at the positions `training`. Nothing of any other row reaches it."""
        targets, classes = self.targets[training], None
        if self.task == "classification":
            classes, codes = np.unique(targets, return_inverse=True)
            # The indicators add up to 1, so the first follows from the others.
            values = 1.0 * (codes[:, None] == np.arange(1, len(classes)))
            center, unit = np.zeros(1), np.ones(1)
        else:
            values = targets.reshape(len(training), -1)
            center, unit = values.mean(axis=0), values.std(axis=0) + np.finfo(float).tiny
        folds = np.full(len(self.table.rows), -1, np.int32)
        folds[training] = dealt(targets, self.task, INNER_FOLDS, np.random.default_rng(seed))
        wanted = np.zeros((len(self.table.rows), values.shape[1]), np.float32)
        wanted[training] = (values - center) / unit

        with jax.enable_x64(False):  # Optax's state would follow the user's setting
            found = jax.device_get(solve(self.table, wanted, folds, max_steps))
        if classes is None:
            to_outputs, offset = np.diag(unit), center
        else:
            seen = folds[training] < validated_folds(self.table)
            to_outputs, offset = _calibration(
                found.held_out_scores[training[seen]], codes[seen], len(classes)
            )
        return Readout(
            found.mean,
            found.scale,
            found.coefficients @ to_outputs,
            found.intercept @ to_outputs + offset,
            float(found.strength),
            bool(found.converged),
            classes,
        )


def _calibration(scores: np.ndarray, codes: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The affine map from held-out scores to logits: one slope, and an offset for each class (Platt, 1999)."""
    completion = np.eye(count)[-scores.shape[1] :] - np.eye(count)[0]
    estimates, truth = scores @ completion + np.eye(count)[0], np.eye(count)[codes]
    prior, firmness = np.r_[4.0, np.zeros(count)], np.r_[0.02, np.ones(count)]  # they steady small sets

    def loss(point: np.ndarray) -> tuple[float, np.ndarray]:
        logs = log_softmax(point[0] * estimates + point[1:], axis=1)
        errors, pull = np.exp(logs) - truth, firmness * (point - prior)
        return pull @ (point - prior) / 2 - (truth * logs).sum(), pull + np.r_[
            (errors * estimates).sum(), errors.sum(0)
        ]

    point = minimize(
        loss, prior, jac=True, method="L-BFGS-B", bounds=[(0.1, None)] + [(None, None)] * count
    ).x
    return point[0] * completion, point[0] * np.eye(count)[0] + point[1:]
