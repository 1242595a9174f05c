"""`jaxwl evaluate`."""

from typing import TYPE_CHECKING, Annotated

import typer

from jaxwl._cli import models
from jaxwl._cli.inputs import InputPath, load, with_input_options
from jaxwl._cli.output import Format, FormatOption, note, print_rows

if TYPE_CHECKING:
    from jaxwl._readers import ReadOptions


@with_input_options
def evaluate(
    path: InputPath,
    task: Annotated[str, typer.Option(help="auto, classification or regression.")] = "auto",
    folds: Annotated[int, typer.Option(help="Folds in each repeat.")] = 10,
    repeats: Annotated[int, typer.Option(help="How many times to shuffle and split.")] = 10,
    split_seed: Annotated[int, typer.Option(help="Fixes the folds.")] = 0,
    form: FormatOption = Format.auto,
    model: models.Model = None,
    depth: models.Depth = None,
    seed: models.Seed = None,
    members: models.Members = None,
    width: models.Width = None,
    aggregation: models.Aggregation = None,
    order: models.Order = None,
    saved: models.Saved = None,
    *,
    inputs: "ReadOptions",
) -> None:
    """Cross-validate a linear readout on frozen embeddings; by default those of the model features."""
    graphs = load(path, inputs)
    settings = {"depth": depth, "seed": seed, "members": members, "width": width, "order": order}
    ensemble = models.make_ensemble(
        saved, default_model="features", model=model, aggregation=aggregation, **settings
    )

    from jaxwl._readout.evaluation import evaluate
    from jaxwl._storage import naming_file

    with naming_file(path):
        result = evaluate(graphs, ensemble=ensemble, task=task, folds=folds, repeats=repeats, seed=split_seed)
    baseline = "the commonest class" if result.task == "classification" else "the mean"
    note(
        f"{result.task} with model {ensemble.model}, {repeats} x {folds} folds; the baseline predicts {baseline}"
    )
    if result.unconverged:
        note(f"the readout did not converge in {result.unconverged} of {folds * repeats} folds")
    rows = [(name, score.mean, score.spread, score.baseline) for name, score in result.scores.items()]
    print_rows(("metric", "mean", "spread", "baseline"), rows, form)
