"""From rows and targets to a readout: inner folds, ridge regression, and for classes a calibration."""

from collections.abc import Callable
from dataclasses import dataclass

import jax
import numpy as np
from jaxtyping import Float
from scipy.optimize import minimize
from scipy.special import log_softmax

from jaxwl._predict.groups import dealt
from jaxwl._predict.in_batches import BATCH, solve_in_batches
from jaxwl._predict.in_memory import Products, Scaled, solve_in_memory
from jaxwl._predict.lift import fit_scaling
from jaxwl._predict.readout import Readout
from jaxwl._predict.ridge import NEVER_HELD, Problems
from jaxwl._predict.targets import Targets

MAX_STEPS = 1000
MAX_IN_MEMORY = 12288  # graphs; their kernel matrix takes 600 MB
LANDMARKS = 4096  # for more graphs than that
_INNER_FOLDS = 5
_ENOUGH_VALIDATED = 1200  # graphs; folds are held out in turn until about this many were
_MOST_VALIDATED = 30_000
_MARGIN = 0.1  # how far past the training targets a value may lie, as a share of their range
_LEAST_SHARE = 1e-9  # of a class that the training graphs lack
_UNSEEN_GRAPHS = (
    4  # probabilities allow for this many more of unknown class, as Agresti and Coull's interval does
)


@dataclass(frozen=True, eq=False)
class Trainer:
    """Fits readouts on any subset of some graphs.

    Attributes:
        rows_at: gives the rows at some positions. It is never asked for more than `MAX_IN_MEMORY`.
        groups: graphs of one group stay in one inner fold, and count as one piece of evidence.
        each_column: whether the columns need a common spread first.
        products: of all rows, which spares each fit its own. Not with `each_column`.
    """

    rows_at: Callable[[np.ndarray], np.ndarray]
    targets: Targets
    groups: np.ndarray
    each_column: bool = False
    products: Products | None = None

    def fit(
        self, training: np.ndarray, seed: int, max_steps: int = MAX_STEPS, progress: bool | None = False
    ) -> Readout:
        """A readout from the graphs at the positions `training`. Nothing of any other graph reaches it."""
        targets, groups, rng = self.targets.take(training), self.groups[training], np.random.default_rng(seed)
        values, center, spread = _standardized(targets)
        weights = (targets.weights / targets.weights[targets.weights > 0].mean()).astype(np.float32)
        problems = Problems.of(values, weights, *_inner_folds(targets, groups, rng))

        count = len(training)
        chosen = np.arange(count) if count <= MAX_IN_MEMORY else rng.choice(count, LANDMARKS, replace=False)
        mean, scale, landmarks = fit_scaling(self.rows_at(training[chosen]), each_column=self.each_column)

        def scaled_rows(positions: np.ndarray) -> np.ndarray:
            return (self.rows_at(training[positions]) - mean) / scale

        # Optax's state would follow the user's 64-bit setting, and accelerators would multiply in 16 bits.
        with jax.enable_x64(False), jax.default_matmul_precision("highest"):
            if count > MAX_IN_MEMORY:
                found = solve_in_batches(scaled_rows, landmarks, chosen, problems, rng, max_steps, progress)
            elif self.products is None:
                own = Scaled(chosen, landmarks)
                found = solve_in_memory(Products.of(landmarks).kernel(own, own), problems, max_steps)
            else:
                own = Scaled(training, landmarks)
                found = solve_in_memory(self.products.kernel(own, own, mean, scale[0]), problems, max_steps)

        means = problems.means[-1].astype(float)
        if targets.classes is None:
            maps, offsets = spread[:, None, None], center[:, None]
            finish = {
                "unit": targets.unit(),
                "limits": _limits(targets),
                "prior": center + spread * means[:, 0],
            }
        else:
            evidence = np.array([len(np.unique(groups[known])) for known in weights.T > 0])
            maps, offsets = _calibrations(found.held_out, problems, targets, evidence)
            shares = np.column_stack([1 - means.sum(axis=1), means]).clip(_LEAST_SHARE)
            finish = {"doubt": _UNSEEN_GRAPHS / (evidence + _UNSEEN_GRAPHS), "prior": np.log(shares).ravel()}
        coefficients = np.einsum("tcm,tco->mto", found.coefficients, maps).reshape(len(landmarks), -1)
        intercept = (np.einsum("tc,tco->to", means, maps) + offsets).ravel()
        parts = (mean, scale, coefficients, intercept, found.strengths, found.converged)
        return Readout(*parts, targets.classes, landmarks, **finish)

    def predictions(self, readout: Readout, training: np.ndarray, test: np.ndarray) -> np.ndarray:
        """What a readout that was fitted on `training` predicts for `test`."""
        found = []
        for start in range(0, len(test), BATCH):
            rows = self.rows_at(part := test[start : start + BATCH])
            lifted = None
            if self.products is not None and readout.landmarks is not None and len(training) <= MAX_IN_MEMORY:
                sides = (
                    Scaled(part, (rows - readout.mean) / readout.scale),
                    Scaled(training, readout.landmarks),
                )
                lifted = np.asarray(self.products.kernel(*sides, readout.mean, readout.scale[0]))
                lifted = lifted[: len(part), : len(training)]
            found.append(readout.predictions(rows, lifted))
        return np.concatenate(found)


def _standardized(targets: Targets) -> tuple[Float[np.ndarray, "n targets columns"], np.ndarray, np.ndarray]:
    """What ridge regression fits, and for values the centre and spread that were taken out."""
    if targets.classes is not None:
        # The indicators add up to 1, so the first follows from the others.
        indicators = targets.values[..., None] == np.arange(1, len(targets.classes))
        return indicators.astype(np.float32), np.zeros(0), np.ones(0)
    values = np.ma.masked_array(targets.values / targets.unit(), targets.weights == 0)
    center, spread = values.mean(axis=0).filled(0), values.std(axis=0).filled(0)
    standard = (values - center).filled(0) / np.where(spread > 0, spread, 1)
    return standard[..., None].astype(np.float32), center, spread


def _limits(targets: Targets) -> Float[np.ndarray, "2 targets"]:
    unit = targets.unit()
    values = np.ma.masked_array(targets.values / unit, targets.weights == 0)
    low, high = values.min(axis=0).filled(0), values.max(axis=0).filled(0)
    largest = np.finfo(float).max / np.maximum(unit, 1)
    return np.array([low - _MARGIN * (high - low), high + _MARGIN * (high - low)]).clip(-largest, largest)


def _inner_folds(targets: Targets, groups: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, int]:
    """The model that holds each graph out, and the number of models with the final one."""
    count, strata = len(groups), targets.strata()
    # A class of one group could never be both learnt and validated, so there its graphs part.
    kinds = np.unique(np.column_stack([strata, groups]), axis=0)[:, 0]
    alone = (np.bincount(kinds) == 1)[strata]
    groups = np.where(alone, groups.max() + 1 + np.arange(count), groups)
    folds = dealt(groups, strata, _INNER_FOLDS, rng)
    validated = int(np.clip(_INNER_FOLDS * _ENOUGH_VALIDATED // count, 1, _INNER_FOLDS))
    spared = rng.random(groups.max() + 1)[groups] > _INNER_FOLDS * _MOST_VALIDATED / count
    return np.where((folds < validated) & ~spared, folds, NEVER_HELD).astype(np.int32), validated + 1


def _calibrations(
    held_out: np.ndarray, problems: Problems, targets: Targets, evidence: np.ndarray
) -> tuple[Float[np.ndarray, "targets columns classes"], Float[np.ndarray, "targets classes"]]:
    found = []
    for target, weights in enumerate(problems.weights.T):
        seen = (problems.folds != NEVER_HELD) & (weights > 0)
        shares = weights[seen].astype(float) * (evidence[target] / (weights.sum() or 1))
        found.append(_calibration(held_out[seen, target], targets.values[seen, target].astype(int), shares))
    return np.array([each[0] for each in found]), np.array([each[1] for each in found])


def _calibration(scores: np.ndarray, codes: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The affine map from held-out scores to logits: one slope, and an offset for each class (Platt, 1999)."""
    count = scores.shape[1] + 1
    units = np.eye(count)
    completion = units[1:] - units[0]
    estimates, truth = scores @ completion + units[0], units[codes]
    prior, firmness = np.r_[4.0, np.zeros(count)], np.r_[0.02, np.ones(count)]  # they steady small sets

    def loss(point: np.ndarray) -> tuple[float, np.ndarray]:
        logs = log_softmax(point[0] * estimates + point[1:], axis=1)
        errors, pull = weights[:, None] * (np.exp(logs) - truth), firmness * (point - prior)
        gradient = pull + np.r_[(errors * estimates).sum(), errors.sum(axis=0)]
        return pull @ (point - prior) / 2 - weights @ (truth * logs).sum(axis=1), gradient

    bounds = [(0.1, None)] + [(None, None)] * count  # a positive slope keeps the order of the scores
    point = minimize(loss, prior, jac=True, method="L-BFGS-B", bounds=bounds).x
    return point[0] * completion, point[0] * units[0] + point[1:]
