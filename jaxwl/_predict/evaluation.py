"""Cross-validation of the readout, on embeddings that the folds share."""

import os
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import NamedTuple

import numpy as np
from jaxtyping import Float
from numpy.typing import ArrayLike

from jaxwl._core.errors import InputError, check_integer, tell
from jaxwl._core.interrupts import prompt_interrupts
from jaxwl._core.progress import progress_bar
from jaxwl._core.threads import map_in_threads
from jaxwl._embed.ensemble import Ensemble
from jaxwl._graphs import GraphSet, concatenate
from jaxwl._inputs.recipe import Recipe
from jaxwl._predict.encoder import DEFAULT_MODEL, Encoder, attribute_origin
from jaxwl._predict.in_memory import Products, one_blas_thread
from jaxwl._predict.metrics import chosen_metrics, score
from jaxwl._predict.splits import Fold, Plan, Splitter, make_plan
from jaxwl._predict.targets import Targets, Task, checked_targets, joined, unit_of
from jaxwl._predict.training import Trainer

_MOST_KEPT_ROWS = 2**16  # about 1 GB; each fold of a larger set embeds its graphs anew
_MOST_SHARED_PRODUCTS = 2**14  # rows; their products take 1 GB
_MOST_IN_TWO_THREADS = 2**13  # graphs; two larger fits at once would take too much memory


class Score(NamedTuple):
    """The mean over all folds; and the standard deviation of the repeats' means, or of the folds if one."""

    mean: float
    spread: float  # NaN for a single test set
    baseline: float  # of predicting the training graphs' class shares, or their mean
    folds: Float[np.ndarray, "repeats folds"]


class Evaluation(NamedTuple):
    task: Task
    scores: dict[str, Score]  # by metric; for several targets, the mean over them
    unconverged: int  # fits that stopped at the step limit
    targets: dict[str, dict[str, Score]]  # each target's own scores, by its name
    split: str  # "distinct", "random", "scaffold", "group" or "given"


@prompt_interrupts()
def evaluate(
    graphs: object,
    y: ArrayLike | None = None,
    *,
    ensemble: Ensemble | None = None,
    task: str = "auto",
    split: str | ArrayLike | Splitter = "distinct",
    groups: ArrayLike | None = None,
    test: object = None,
    test_y: ArrayLike | None = None,
    metrics: str | Sequence[str] | None = None,
    sample_weight: ArrayLike | None = None,
    folds: int = 10,
    repeats: int | None = None,
    seed: int = 0,
    progress: bool | None = None,
) -> Evaluation:
    """Score what `GraphClassifier` or `GraphRegressor` learns, on graphs that it has not seen.

    Args:
        y: a target, or a row of targets with NaN for blanks, for each graph; by default the graphs' own.
        ensemble: what embeds the graphs; by default the estimators' model.
        task: "auto", "classification" or "regression".
        split: "distinct" keeps identical graphs in one fold, "random" does not, and "scaffold" keeps molecules
            of one scaffold together. "ogb" is the split in an OGB folder. It may also be a scikit-learn
            splitter, or for each graph "train", "valid" or "test", or the name of its fold.
        groups: a name for each graph. Graphs of one group stay in one fold.
        test, test_y: other graphs to score on, in place of folds, and their targets unless they hold them.
        metrics: of "accuracy", "balanced_accuracy", "roc_auc", "average_precision" and "log_loss"; or of
            "rmse", "mae" and "r2".
        sample_weight: how much each of `graphs` counts, in training and in the scores.
        repeats: by default 10, but 1 for scaffolds and groups, whose folds a shuffle changes little.
        seed: fixes the folds.

    >>> import networkx as nx
    >>> graphs = [make(n) for n in range(5, 15) for make in (nx.cycle_graph, nx.star_graph)]
    >>> evaluate(graphs, ["cycle", "star"] * 10, folds=5, repeats=1).scores["accuracy"].mean
    1.0
    """
    check_integer("folds", folds, minimum=2)
    check_integer("repeats", 1 if repeats is None else repeats, minimum=1)
    source, (recipe, graphs) = graphs, Recipe.fit(graphs, signals="all")
    if isinstance(split, str) and split == "ogb":
        split = _split_of_folder(source)
    targets = checked_targets(graphs, y, task, sample_weight)
    if test is not None:
        if not (isinstance(split, str) and split == "distinct") or groups is not None:
            raise InputError(
                "a test set is a split of its own; leave out either it, or the split and the groups"
            )
        others = recipe.apply(test, "the test graphs")
        targets = joined(targets, others, test_y)
        graphs, split = concatenate([graphs, others]), ["train"] * len(graphs) + ["test"] * len(others)
    elif test_y is not None:
        raise InputError("test_y holds the targets of test, which is missing")
    names = chosen_metrics(metrics, targets)
    plan = make_plan(graphs, targets, split, groups, folds, repeats, check_integer("seed", seed))
    encoder = Encoder(ensemble or Ensemble(DEFAULT_MODEL))
    encoder.require_room(graphs, min(len(graphs), _MOST_KEPT_ROWS))

    shape = (len(plan.repeats), len(plan.repeats[0]))
    table, unconverged = np.empty((shape[0] * shape[1], len(names), len(targets.names), 2)), 0
    for number, found, converged in _scored_folds(graphs, targets, plan, encoder, names, seed, progress):
        table[number], unconverged = found, unconverged + (not converged)
    by_metric = dict(zip(names, np.moveaxis(table.reshape(*shape, *table.shape[1:]), 2, 0), strict=True))
    for name, values in by_metric.items():
        if undefined := int(np.isnan(values[..., 0]).sum()):
            tell(
                f"left out {undefined} of {values[..., 0].size} values of {name}: their test targets are all alike"
            )
    each = {
        target: {name: _summary(values[:, :, at]) for name, values in by_metric.items()}
        for at, target in enumerate(targets.names)
    }
    scores = {name: _summary(_mean(values, axis=2)) for name, values in by_metric.items()}
    return Evaluation(targets.task, scores, unconverged, each, plan.name)


def _split_of_folder(source: object) -> np.ndarray:
    if not isinstance(source, str | os.PathLike):
        raise InputError(
            "split='ogb' reads the split from the data set's folder; pass its path as the graphs"
        )
    from jaxwl._readers import ReadOptions, Report, read_column

    return read_column(source, "split", ReadOptions(), Report())


def _scored_folds(
    graphs: GraphSet,
    targets: Targets,
    plan: Plan,
    encoder: Encoder,
    names: Sequence[str],
    seed: int,
    progress: bool | None,
) -> Iterator[tuple[int, np.ndarray, bool]]:
    """Each fold's number, its scores, and whether its fit converged. Folds with one origin share their rows."""
    by_origin: dict[bytes, tuple[Encoder, list[tuple[int, Fold]]]] = {}
    for number, fold in enumerate(chain(*plan.repeats)):
        origin = attribute_origin(graphs, fold[0])
        key = b"" if origin is None else origin.tobytes()
        by_origin.setdefault(key, (replace(encoder, origin=origin), []))[1].append((number, fold))

    with progress_bar("Cross-validating", sum(map(len, plan.repeats)), progress) as advance:
        for own, pending in by_origin.values():
            run = partial(_score_fold, _trainer(graphs, targets, plan.groups, own), names, seed)
            # The first fold compiles alone. Then a second thread fills the gaps that a fit's serial steps leave,
            # and BLAS's own threads would only compete with it.
            is_small = len(graphs) <= _MOST_IN_TWO_THREADS
            with one_blas_thread() if is_small else nullcontext():
                rest = map_in_threads(run, pending[1:], threads=2) if is_small else map(run, pending[1:])
                for result in chain([run(pending[0])], rest):
                    yield result
                    advance(1)


def _trainer(graphs: GraphSet, targets: Targets, groups: np.ndarray, encoder: Encoder) -> Trainer:
    each_column = not encoder.counts_nodes
    if len(graphs) > _MOST_KEPT_ROWS:
        return Trainer(lambda positions: encoder.rows(graphs.take(positions)), targets, groups, each_column)
    rows = encoder.rows(graphs)
    products = None if each_column or len(rows) > _MOST_SHARED_PRODUCTS else Products.of(rows)
    return Trainer(rows.__getitem__, targets, groups, each_column, products)


def _score_fold(
    trainer: Trainer, names: Sequence[str], seed: int, numbered: tuple[int, Fold]
) -> tuple[int, Float[np.ndarray, "metrics targets 2"], bool]:
    """The readout's scores, each beside the baseline's."""
    number, (training, test) = numbered
    readout = trainer.fit(training, seed)
    predictions = trainer.predictions(readout, training, test)
    truth, seen = trainer.targets.take(test), trainer.targets.take(training)
    found = np.empty((len(names), len(truth.names), 2))
    for at, unit in enumerate(trainer.targets.unit()):
        known = truth.weights[:, at] > 0
        ours = predictions[known, at]
        for column, predicted in enumerate([ours, np.broadcast_to(_constant(seen, at, unit), ours.shape)]):
            arguments = (truth.values[known, at], predicted, truth.weights[known, at], unit)
            found[:, at, column] = [score(name, *arguments) for name in names]
    return number, found, readout.converged


def _constant(targets: Targets, at: int, unit: float) -> np.ndarray:
    """The mean of one target, or the shares of its classes."""
    values, weights = np.nan_to_num(targets.values[:, at]), targets.weights[:, at]
    weights = weights / weights.sum() if weights.any() else np.full(len(weights), 1 / len(weights))
    if targets.classes is None:
        return weights @ (values / unit) * unit
    return np.bincount(values.astype(int), weights, len(targets.classes)).clip(0, 1)


def _mean(values: np.ndarray, axis: int | None = None) -> np.ndarray:
    """Without NaN, and without overflow."""
    counts = (~np.isnan(values)).sum(axis=axis, keepdims=True)
    unit = unit_of(values, axis)
    sums = np.nansum(values / unit, axis=axis, keepdims=True)
    return (sums / np.where(counts > 0, counts, np.nan) * unit).squeeze(axis)


def _summary(values: Float[np.ndarray, "repeats folds 2"]) -> Score:
    table, mean = values[..., 0], float(_mean(values[..., 0]))
    samples = _mean(table, axis=1) if len(table) > 1 else table[0]
    samples, unit = samples[~np.isnan(samples)], abs(mean) or 1.0
    spread = float((samples / unit).std(ddof=1) * unit) if len(samples) > 1 else np.nan
    return Score(mean, spread, float(_mean(values[..., 1])), table)
