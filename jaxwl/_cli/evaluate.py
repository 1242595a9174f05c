"""`jaxwl evaluate`."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

from jaxwl._cli import models
from jaxwl._cli.inputs import InputPath, load, with_input_options
from jaxwl._cli.output import Format, FormatOption, note, print_rows
from jaxwl._core.errors import InputError

if TYPE_CHECKING:
    from jaxwl._readers import ReadOptions


@with_input_options
@models.with_ensemble_options
def evaluate(
    path: InputPath,
    task: Annotated[str, typer.Option(help="auto, classification or regression.")] = "auto",
    folds: Annotated[int, typer.Option(help="Folds in each repeat.")] = 10,
    repeats: Annotated[int, typer.Option(help="How many times to shuffle and split.")] = 10,
    split_seed: Annotated[int, typer.Option(help="Fixes the folds.")] = 0,
    form: FormatOption = Format.auto,
    *,
    settings: dict[str, Any],
    inputs: "ReadOptions",
) -> None:
    """Cross-validate a linear readout on frozen embeddings; by default those of the model features."""
    graphs = load(path, inputs)
    ensemble = models.make_ensemble(default_model="features", **settings)

    from jaxwl._predict.evaluation import evaluate

    try:
        result = evaluate(graphs, ensemble=ensemble, task=task, folds=folds, repeats=repeats, seed=split_seed)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    baseline = "the commonest class" if result.task == "classification" else "the mean"
    note(
        f"{result.task} with model {ensemble.model}, {repeats} x {folds} folds; the baseline predicts {baseline}"
    )
    if result.unconverged:
        note(f"the readout did not converge in {result.unconverged} of {folds * repeats} folds")
    rows = [(name, score.mean, score.spread, score.baseline) for name, score in result.scores.items()]
    print_rows(("metric", "mean", "spread", "baseline"), rows, form)
