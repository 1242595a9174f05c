"""`jaxwl train`, and what it shares with `jaxwl evaluate`."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from jaxwl._cli import models
from jaxwl._cli.inputs import InputPath, summarize, with_input_options
from jaxwl._cli.output import note
from jaxwl._core.errors import InputError

if TYPE_CHECKING:
    import numpy as np

    from jaxwl._graphs import GraphSet
    from jaxwl._readers import ReadOptions

TaskOption = Annotated[str, typer.Option(help="auto, classification or regression.")]
WeightColumn = Annotated[str | None, typer.Option(help="The column that says how much each graph counts.")]


def load_for_training(
    path: str, inputs: "ReadOptions", *names: str | None
) -> "tuple[GraphSet, list[np.ndarray | None]]":
    """The graphs, with all their signals unless the user chose some; and the columns `names`."""
    from jaxwl._readers import Report, read_column, read_graphs

    inputs, report = replace(inputs, signals="all") if inputs.signals == "auto" else inputs, Report()
    graphs = read_graphs(path, inputs, report)
    columns = [None if name is None else read_column(path, name, inputs, report) for name in names]
    taken = {name.casefold() for name in names if name is not None}
    report.unused = {name: x for name, x in report.unused.items() if name.casefold() not in taken}
    summarize(path, len(graphs), graphs, report)
    # A column of folds or weights holds numbers, but is no target unless it was named as one.
    kept = {at: name for at, name in enumerate(graphs.target_names) if name.casefold() not in taken}
    if graphs.targets is not None and inputs.target in (None, "all") and len(kept) < len(graphs.target_names):
        targets = graphs.targets[:, list(kept)] if kept else None
        graphs = replace(graphs, targets=targets, target_names=tuple(kept.values()))
    return graphs, columns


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
    graphs, (weights,) = load_for_training(path, inputs, sample_weight)

    from jaxwl._predict import estimators

    ensemble = models.make_ensemble(default_model=estimators.DEFAULT_MODEL, **settings)
    with about_file(path):
        predictor = estimators.train(graphs, ensemble, task, weights)
    predictor.save(output, overwrite=overwrite)
    classes, count = predictor.readout_.classes, len(predictor.target_names_)
    kind = "a regressor" if classes is None else f"a classifier of {len(classes)} classes"
    note(f"{output}: {kind}{f' for {count} targets' * (count > 1)}, on {ensemble!r}")
