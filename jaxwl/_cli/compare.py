"""`jaxwl compare`."""

import sys
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from jaxwl._cli import models
from jaxwl._cli.inputs import load, with_input_options
from jaxwl._cli.output import Format, FormatOption, print_rows, printable
from jaxwl._cli.pairs import Overwrite
from jaxwl._core.errors import InputError

if TYPE_CHECKING:
    from jaxwl._compare.result import Comparison
    from jaxwl._readers import ReadOptions

_MEASURES = ("p_value", "precision", "recall", "unique", "novel", "mmd2", "transport_bound", "sample_size")


@with_input_options
def compare(
    reference: Annotated[str, typer.Argument(help="The real graphs: a file, a folder or tu:NAME.")],
    others: Annotated[list[str], typer.Argument(help="One or more collections to judge against them.")],
    plot: Annotated[
        Path | None, typer.Option(help="Draw the comparisons into a .png, .svg or .pdf file.")
    ] = None,
    overwrite: Overwrite = False,
    seed: Annotated[int, typer.Option(help="Fixes the sample, the folds and the permutations.")] = 0,
    saved: models.Saved = None,
    form: FormatOption = Format.auto,
    *,
    inputs: "ReadOptions",
) -> None:
    """Whether generated or new graphs look like the reference, and what differs.

    The score runs from 0, for collections that a classifier cannot tell apart, to 1. Precision is fidelity and
    recall is diversity. All node and edge signals are used, unless --signals says otherwise.
    """
    from jaxwl._compare.comparison import compare, require_enough
    from jaxwl._compare.result import plot_comparisons
    from jaxwl._core.storage import check_destination, image_format
    from jaxwl._inputs.recipe import Recipe

    if plot is not None:
        image_format(plot)
        check_destination(plot, overwrite=overwrite)
    models.cache_compilations()
    ensemble = None if saved is None else models.make_ensemble(saved)
    recipe, first = Recipe.fit(
        load(reference, replace(inputs, signals="all") if inputs.signals == "auto" else inputs)
    )
    require_enough(first, reference)
    collections, results = [(path, load(path, recipe.completed(inputs))) for path in others], []
    for path, graphs in collections:  # before any long work
        require_enough(graphs, path)
        first.signals.require(graphs.signals, reference, path)
    for path, graphs in collections:
        try:
            result = compare(first, graphs, ensemble=ensemble, seed=seed)
        except InputError as error:
            raise InputError(f"{path}: {error}") from None
        results.append((path, result, graphs.graph_ids()[result.least_typical].tolist()))

    if form is Format.table or (form is Format.auto and sys.stdout.isatty()):
        reports = (
            f"{printable(path)}\n{x.report([printable(str(i)) for i in ids])}" for path, x, ids in results
        )
        print("\n\n".join(reports))
    else:
        columns = ("collection", "score", "low", "high", *_MEASURES, "differences", "least_typical")
        print_rows(columns, (_row(*entry, nested=form is Format.json) for entry in results), form)
    if plot is not None:
        plot_comparisons(
            [(printable(path), result) for path, result, _ in results], plot, overwrite=overwrite
        )


def _row(path: str, result: "Comparison", ids: list[Any], *, nested: bool) -> list[Any]:
    """JSON holds lists as they are, and CSV joins each into one cell."""
    numbers = [result.score, *result.interval, *(getattr(result, name) for name in _MEASURES)]
    if nested:
        return [path, *numbers, [difference._asdict() for difference in result.differences], ids]
    return [path, *numbers, *("; ".join(map(str, items)) for items in (result.differences, ids))]
