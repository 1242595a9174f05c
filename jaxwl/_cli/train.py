"""`jaxwl train`, and what it shares with `jaxwl evaluate`."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from jaxwl._cli import models
from jaxwl._cli.inputs import InputPath, load, with_input_options
from jaxwl._cli.output import note
from jaxwl._core.errors import InputError

if TYPE_CHECKING:
    import numpy as np

    from jaxwl._graphs import GraphSet
    from jaxwl._readers import ReadOptions

TaskOption = Annotated[str, typer.Option(help="auto, classification or regression.")]
WeightColumn = Annotated[str | None, typer.Option(help="The column that says how much each graph counts.")]


def load_for_training(path: str, inputs: "ReadOptions") -> "GraphSet":
    """Unless the user chooses, prediction takes all the signals that a file has."""
    return load(path, replace(inputs, signals="all") if inputs.signals == "auto" else inputs)


def column(path: str, name: str | None, inputs: "ReadOptions") -> "np.ndarray | None":
    if name is None:
        return None
    from jaxwl._readers import Report, read_column

    return read_column(path, name, inputs, Report())


@contextmanager
def about_file(path: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


@with_input_options
@models.with_ensemble_options
def train(
    path: InputPath,
    output: Annotated[Path, typer.Option("--output", "-o", help="Where to write the model, as FILE.npz.")],
    task: TaskOption = "auto",
    sample_weight: WeightColumn = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace an earlier model.")] = False,
    *,
    settings: dict[str, Any],
    inputs: "ReadOptions",
) -> None:
    """Learn the graphs' targets, and save a model for `jaxwl predict`. It remembers the input options."""
    from jaxwl._core.storage import check_destination

    check_destination(output, overwrite=overwrite)
    graphs, weights = load_for_training(path, inputs), column(path, sample_weight, inputs)

    from jaxwl._predict import estimators

    ensemble = models.make_ensemble(default_model=estimators.DEFAULT_MODEL, **settings)
    with about_file(path):
        predictor = estimators.train(graphs, ensemble, task, weights)
    predictor.save(output, overwrite=overwrite)
    classes, count = predictor.readout_.classes, len(predictor.target_names_)
    kind = "a regressor" if classes is None else f"a classifier of {len(classes)} classes"
    note(f"{output}: {kind}{f' for {count} targets' * (count > 1)}, on {ensemble!r}")
