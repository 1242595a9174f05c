"""`jaxwl evaluate`."""

from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, Any

import typer

from jaxwl._cli import models
from jaxwl._cli.inputs import InputPath, summarize, with_input_options
from jaxwl._cli.output import Format, FormatOption, note, print_rows
from jaxwl._cli.train import TaskOption, WeightColumn, about_file, load_for_training
from jaxwl._core.errors import InputError

if TYPE_CHECKING:
    from jaxwl._graphs import GraphSet
    from jaxwl._predict.evaluation import Score
    from jaxwl._readers import ReadOptions


def _split_option(about: str) -> Any:
    return typer.Option(help=about, rich_help_panel="Split", show_default=False)


@with_input_options
@models.with_ensemble_options
def evaluate(
    path: InputPath,
    task: TaskOption = "auto",
    metric: Annotated[
        list[str] | None,
        typer.Option(
            help="accuracy, balanced_accuracy, roc_auc, average_precision or log_loss; rmse, mae or r2. Repeatable."
        ),
    ] = None,
    each_target: Annotated[
        bool, typer.Option("--each-target", help="Score several targets one by one.")
    ] = False,
    sample_weight: WeightColumn = None,
    split: Annotated[
        str | None,
        _split_option("distinct (the default: identical graphs stay together), random, scaffold or ogb."),
    ] = None,
    groups: Annotated[
        str | None, _split_option("A column of groups, each of which stays in one fold.")
    ] = None,
    split_column: Annotated[
        str | None, _split_option("A column of train, valid and test, or of folds.")
    ] = None,
    test: Annotated[str | None, _split_option("A file of test graphs, in place of folds.")] = None,
    folds: Annotated[int, _split_option("Folds in each repeat. Default: 10.")] = 10,
    repeats: Annotated[
        int | None, _split_option("How many times to shuffle and split: 10, but 1 for scaffolds and groups.")
    ] = None,
    split_seed: Annotated[int, _split_option("Fixes the folds. Default: 0.")] = 0,
    form: FormatOption = Format.auto,
    *,
    settings: dict[str, Any],
    inputs: "ReadOptions",
) -> None:
    """Score what `jaxwl train` would learn, on graphs that it has not seen."""
    if sum(option is not None for option in (split, groups, split_column, test)) > 1:
        raise InputError("choose only one of --split, --groups, --split-column and --test")
    split_column = "split" if split == "ogb" else split_column
    graphs, (given, named, weights) = load_for_training(path, inputs, split_column, groups, sample_weight)
    arguments: dict[str, Any] = {
        "split": (split or "distinct") if given is None else given,
        "groups": named,
        "sample_weight": weights,
        "test": None if test is None else _load_like(test, graphs, inputs),
    }

    from jaxwl._predict.evaluation import DEFAULT_MODEL, evaluate

    ensemble = models.make_ensemble(default_model=DEFAULT_MODEL, **settings)
    with about_file(path):
        result = evaluate(
            graphs,
            ensemble=ensemble,
            task=task,
            metrics=metric,
            folds=folds,
            repeats=repeats,
            seed=split_seed,
            **arguments,
        )
    repeats, folds = next(iter(result.scores.values())).folds.shape
    baseline = "the commonest class" if result.task == "classification" else "the mean"
    subject = f"{result.task} of {len(result.targets)} targets" if len(result.targets) > 1 else result.task
    parts = f"{repeats} x {folds} {result.split} folds" if folds > 1 else "one test set"
    note(f"{subject} with model {ensemble.model}, {parts}; the baseline predicts {baseline}")
    if result.unconverged:
        note(f"the readout did not converge in {result.unconverged} of {folds * repeats} folds")
    columns = ("metric", "mean", "spread", "baseline")
    if each_target:
        rows = [(name, *row) for name, scores in result.targets.items() for row in _rows(scores)]
        print_rows(("target", *columns), rows, form)
    else:
        print_rows(columns, _rows(result.scores), form)


def _rows(scores: "dict[str, Score]") -> list[tuple[str | float | None, ...]]:
    return [(name, *(None if x != x else x for x in score[:3])) for name, score in scores.items()]


def _load_like(path: str, graphs: "GraphSet", inputs: "ReadOptions") -> "GraphSet":
    from jaxwl._graphs import concatenate
    from jaxwl._inputs.recipe import Recipe
    from jaxwl._readers import Report

    report, inputs = Report(), replace(inputs, signals="auto")
    others = concatenate(list(Recipe.fit(graphs)[0].stream(path, path, inputs, report)))
    summarize(path, len(others), others, report)
    return others
