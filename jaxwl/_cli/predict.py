"""`jaxwl predict`."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from jaxwl._cli import models
from jaxwl._cli.inputs import InputPath, summarize, with_input_options
from jaxwl._cli.output import Format, FormatOption, note, print_rows, printable
from jaxwl._core.errors import InputError

if TYPE_CHECKING:
    from jaxwl._graphs import GraphSet
    from jaxwl._predict.estimators import GraphPredictor
    from jaxwl._predict.pictures import Panel
    from jaxwl._readers import ReadOptions

_TITLE_LENGTH = 40


@with_input_options
def predict(
    model: Annotated[Path, typer.Argument(help="What `jaxwl train` wrote.")],
    path: InputPath,
    explain: Annotated[
        bool,
        typer.Option("--explain", help="Print a score for each node. They add up to prediction − baseline."),
    ] = False,
    explain_target: Annotated[
        str | None, typer.Option(help="The class, or the one of several targets, to explain.")
    ] = None,
    picture: Annotated[
        Path | None, typer.Option(help="Explain, and draw the first 12 graphs in this PNG, SVG or PDF file.")
    ] = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace an earlier picture.")] = False,
    form: FormatOption = Format.auto,
    *,
    inputs: "ReadOptions",
) -> None:
    """Print a prediction for each graph, read as the training graphs were. The input may be larger than memory."""
    from jaxwl._core.storage import check_destination, image_format

    if picture is not None:
        image_format(picture)
        check_destination(picture, overwrite=overwrite)

    from jaxwl._predict.estimators import load_predictor

    models.cache_compilations()
    predictor = load_predictor(model)
    chunks = _chunks(predictor, path, replace(inputs, with_targets=False))
    panels: list[Panel] = []
    if explain or picture is not None or explain_target is not None:
        records = _explained(predictor, chunks, explain_target, None if picture is None else panels)
    else:
        records = _predicted(predictor, chunks)
    first = next(records)  # so that an error in the input comes before the header
    print_rows(list(first), (list(record.values()) for record in chain([first], records)), form)
    if picture is not None:
        _draw(panels, picture, overwrite)


def _chunks(predictor: "GraphPredictor", path: str, inputs: "ReadOptions") -> Iterator["GraphSet"]:
    from jaxwl._readers import Report

    count, report = 0, Report()
    for graphs in predictor.recipe_.stream(path, f"the graphs in {path}", inputs, report):
        count += len(graphs)
        yield graphs
    summarize(path, count, graphs, report)


def _predicted(predictor: "GraphPredictor", chunks: Iterable["GraphSet"]) -> Iterator[dict[str, object]]:
    from jaxwl._predict.estimators import prediction_columns

    for graphs in chunks:
        columns = {"id": graphs.graph_ids().tolist()}
        if graphs.smiles is not None:
            columns["smiles"] = [text.partition(" ")[0] for text in graphs.smiles.tolist()]
        columns |= prediction_columns(predictor, graphs)
        yield from (dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True))


def _explained(
    predictor: "GraphPredictor",
    chunks: Iterable["GraphSet"],
    target: str | None,
    panels: "list[Panel] | None",
) -> Iterator[dict[str, object]]:
    """A record for each node. The first graphs that are small enough also go into `panels`."""
    from jaxwl._graphs.molecules import molecule_of
    from jaxwl._predict.estimators import explanations
    from jaxwl._predict.pictures import MAX_NODES, MAX_PANELS, Panel

    for graphs in chunks:
        found = zip(graphs.graph_ids().tolist(), explanations(predictor, graphs, target), strict=True)
        for at, (name, (scores, prediction, baseline, subject)) in enumerate(found):
            if panels is not None and len(panels) < MAX_PANELS and len(scores) <= MAX_NODES:
                title = (
                    f"{_short(name)}\n{_short(subject)}\n{prediction:.3g}, from a baseline of {baseline:.3g}"
                )
                panels.append(Panel(graphs.slice(at, at + 1), scores, title))
            molecule = None if graphs.smiles is None else molecule_of(graphs.smiles[at])
            shared = {"explains": subject, "prediction": prediction, "baseline": baseline}
            for node, score in enumerate(scores.tolist()):
                atom = {} if molecule is None else {"atom": molecule.GetAtomWithIdx(node).GetSymbol()}
                yield {"id": name, "node": node, **atom, "score": score, **shared}


def _short(name: object) -> str:
    text = printable(str(name))
    return text if len(text) <= _TITLE_LENGTH else text[: _TITLE_LENGTH - 1] + "…"


def _draw(panels: "list[Panel]", picture: Path, overwrite: bool) -> None:
    from jaxwl._core.storage import atomic_write, image_format
    from jaxwl._predict.pictures import MAX_NODES, draw

    if not panels:
        raise InputError(f"{picture}: every graph has more than {MAX_NODES} nodes, which is too many to draw")
    with atomic_write(picture, overwrite=overwrite) as file:
        draw(panels, file, image_format(picture))
    note(f"{picture}: drew {len(panels)} graph{'s' * (len(panels) > 1)}")
