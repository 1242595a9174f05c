"""Repeated cross-validation of the readout, on embeddings that are computed once."""

from collections.abc import Iterator
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from scipy.special import softmax

from jaxwl._core.errors import InputError, check_choice, check_integer
from jaxwl._core.progress import progress_bar
from jaxwl._core.threads import map_in_threads
from jaxwl._embed.ensemble import Ensemble
from jaxwl._inputs import to_graph_set
from jaxwl._predict.readout import Readout, Task, Trainer, check_size, checked_targets, dealt, one_blas_thread

_MOST_GUESSED_CLASSES = 20
_UNBALANCED = 1.4  # the largest class over the smallest


class Score(NamedTuple):
    """The mean over all folds; and the standard deviation of the repeats' means, or of the folds if one."""

    mean: float
    spread: float
    baseline: float  # of predicting the training folds' commonest class, or their mean
    folds: np.ndarray  # (repeats, folds)


class Evaluation(NamedTuple):
    task: Task
    scores: dict[str, Score]  # "accuracy" and, for unbalanced classes, "roc_auc"; or "rmse" and "mae"
    unconverged: int  # fits that stopped at the step limit


def guess_task(targets: np.ndarray | None) -> Task:
    """Text, and a few distinct whole numbers, are classes."""
    if targets is None or targets.dtype.kind not in "iuf":
        return "classification"
    values = np.unique(targets[np.isfinite(targets)])
    fits = targets.size == len(targets) and len(values) <= _MOST_GUESSED_CLASSES and not (values % 1).any()
    return "classification" if fits else "regression"


def splits(targets: np.ndarray, task: Task, folds: int, repeats: int, seed: int) -> Iterator[tuple[Any, Any]]:
    """(training, test) positions, fold after fold and repeat after repeat."""
    rng = np.random.default_rng([seed, 1])  # apart from the stream that deals the inner folds
    for _ in range(repeats):
        homes = dealt(targets, task, folds, rng)
        yield from ((np.flatnonzero(homes != fold), np.flatnonzero(homes == fold)) for fold in range(folds))


def evaluate(
    graphs: Any,
    y: Any = None,
    *,
    ensemble: Ensemble | None = None,
    task: str = "auto",
    folds: int = 10,
    repeats: int = 10,
    seed: int = 0,
    progress: bool | None = None,
) -> Evaluation:
    """Cross-validate a linear readout on `ensemble`'s rows; by default on the model "features".

    `y` defaults to the graphs' own targets. Scaling, strength and calibration come from the training folds.

    >>> import networkx as nx
    >>> graphs = [make(n) for n in range(5, 15) for make in (nx.cycle_graph, nx.star_graph)]
    >>> evaluate(graphs, ["cycle", "star"] * 10, folds=5, repeats=1).scores["accuracy"].mean
    1.0
    """
    check_choice("task", task, ("auto", "classification", "regression"))
    check_integer("folds", folds, minimum=2)
    check_integer("repeats", repeats, minimum=1)
    graphs, ensemble = to_graph_set(graphs), ensemble or Ensemble("features")
    y = graphs.targets if y is None else y
    chosen: Any = guess_task(None if y is None else np.atleast_1d(y)) if task == "auto" else task
    targets = checked_targets(y, len(graphs), chosen, graphs.ids)
    metrics = _metrics(targets, chosen, folds)
    check_size(len(graphs), ensemble.n_features)

    rows = ensemble.embed(graphs, progress=progress)
    trainer, results, unconverged = Trainer(rows, targets, chosen), [], 0

    def run(split: tuple[np.ndarray, np.ndarray]) -> tuple[list[list[float]], bool]:
        training, test = split
        readout = trainer.fit(training, seed)
        candidates = (readout.outputs(rows[test]), _constant_outputs(readout, targets[training], len(test)))
        return [
            [_METRICS[name](readout, x, targets[test]) for x in candidates] for name in metrics
        ], readout.converged

    pending = splits(targets, chosen, folds, repeats, check_integer("seed", seed))
    with progress_bar("Cross-validating", folds * repeats, progress) as advance, one_blas_thread():
        # The first fold compiles alone. Then a second thread fills the gaps that a fit's serial steps leave.
        for result, converged in chain([run(next(pending))], map_in_threads(run, pending, threads=2)):
            results.append(result)
            unconverged += not converged
            advance(1)
    scores = {}
    for name, (ours, baseline) in zip(metrics, np.transpose(results, (1, 2, 0)), strict=True):
        table = ours.reshape(repeats, folds)
        spread = (table.mean(axis=1) if repeats > 1 else table).std(ddof=1)
        scores[name] = Score(float(table.mean()), float(spread), float(baseline.mean()), table)
    return Evaluation(chosen, scores, unconverged)


def _metrics(targets: np.ndarray, task: Task, folds: int) -> tuple[str, ...]:
    if len(targets) < max(folds, 4):
        raise InputError(f"{len(targets)} graphs are too few for {folds} folds")
    if task == "regression":
        return "rmse", "mae"
    classes, counts = np.unique(targets, return_counts=True)
    if counts.min() < folds:
        raise InputError(
            f"class {classes[counts.argmin()].item()!r} has only {counts.min()} graphs, too few for {folds} "
            "folds; lower --folds, leave the class out, or pass --task regression"
        )
    return ("accuracy", "roc_auc") if counts.max() > _UNBALANCED * counts.min() else ("accuracy",)


def _constant_outputs(readout: Readout, training_targets: np.ndarray, count: int) -> np.ndarray:
    if readout.classes is None:
        return np.tile(training_targets.mean(axis=0), (count, 1))
    return np.tile(np.log(np.unique(training_targets, return_counts=True)[1]), (count, 1))


def _accuracy(readout: Any, outputs: np.ndarray, truth: np.ndarray) -> float:
    return float(np.mean(readout.classes[outputs.argmax(axis=1)] == truth))


def _roc_auc(readout: Any, outputs: np.ndarray, truth: np.ndarray) -> float:
    """Each class against the rest, averaged."""
    from sklearn.metrics import roc_auc_score  # a second to import, so only where it is needed

    return float(roc_auc_score(truth[:, None] == readout.classes, softmax(outputs, axis=1)))


def _rmse(readout: Any, outputs: np.ndarray, truth: np.ndarray) -> float:
    return float(np.sqrt(np.mean(np.square(outputs - truth.reshape(outputs.shape)))))


def _mae(readout: Any, outputs: np.ndarray, truth: np.ndarray) -> float:
    return float(np.mean(np.abs(outputs - truth.reshape(outputs.shape))))


_METRICS = {"accuracy": _accuracy, "roc_auc": _roc_auc, "rmse": _rmse, "mae": _mae}
