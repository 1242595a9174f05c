"""What the commands that list pairs of graphs share."""

import sys
from collections.abc import Iterable, Sequence
from itertools import islice
from typing import TYPE_CHECKING, Annotated, Any

import typer

from jaxwl._cli.inputs import load
from jaxwl._cli.output import Format, note, print_rows
from jaxwl._core.errors import InputError

if TYPE_CHECKING:
    from jaxwl._exact.settings import Depth
    from jaxwl._graphs import GraphSet
    from jaxwl._readers import ReadOptions

AnyDepth = Annotated[str, typer.Option(help="Rounds of message passing: an integer, stable or inf.")]
AGGREGATION_HELP = (
    "normalized (the paper's distance) or local (ignores size; for sparse graphs and molecules)."
)
Aggregation = Annotated[str, typer.Option(help=AGGREGATION_HELP)]
MemoryLimit = Annotated[float, typer.Option(help="Refuse a pair whose tables need more than this many GB.")]
BoundOnly = Annotated[
    bool,
    typer.Option("--bound-only", help="Use the certified lower bound on δW, for graphs too large to solve."),
]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace the file if it exists.")]

_TERMINAL_ROWS = 200


def load_both(path: str, other_path: str | None, inputs: "ReadOptions") -> "tuple[GraphSet, GraphSet | None]":
    """Two inputs on one scale, which the first sets if it is "auto"."""
    from jaxwl._inputs.recipe import Recipe

    recipe, graphs = Recipe.fit(load(path, inputs))
    if other_path is None:
        return graphs, None
    others = load(other_path, recipe.completed(inputs))
    graphs.signals.require(others.signals, path, other_path)
    return graphs, others


def smiles_of(graphs: "GraphSet") -> list[str] | None:
    """Each molecule's SMILES, without a CXSMILES block."""
    return None if graphs.smiles is None else [text.partition(" ")[0] for text in graphs.smiles.tolist()]


def parse_depth(text: str) -> "Depth":
    word = text.strip().lower()
    if word == "stable":
        return "stable"
    try:
        return float("inf") if word in ("inf", "infinity") else int(word)
    except ValueError:
        raise InputError(f"--depth must be an integer, stable or inf, not {text!r}") from None


def explain_zero(depth: "Depth", aggregation: str) -> None:
    scope = f"depth {depth}" if isinstance(depth, int) else "any depth"
    divisor = "1 plus the degree" if aggregation == "local" else "the node count"
    note(
        f"Distance 0 means that no MPNN of this kind (sums divided by {divisor}) and of {scope} can tell "
        "two graphs apart. They need not be isomorphic."
    )


def target_values(graphs: "GraphSet") -> list[tuple[Any, ...]]:
    """Each graph's targets, with None for a blank."""
    if graphs.targets is None:
        return [()] * len(graphs)
    rows = graphs.targets.reshape(len(graphs), -1).tolist()
    return [tuple(None if value != value or value == "" else value for value in row) for row in rows]


def target_cell(values: tuple[Any, ...]) -> Any:
    if len(values) < 2:
        return values[0] if values else None
    return "|".join("" if value is None else str(value) for value in values)


def print_pairs(columns: Sequence[str], rows: Iterable[Sequence[Any]], form: Format) -> None:
    """`print_rows`, but a terminal gets only the first rows unless a format is named."""
    if form is not Format.auto or not sys.stdout.isatty():
        return print_rows(columns, rows, form)
    rows = iter(rows)
    shown = list(islice(rows, _TERMINAL_ROWS))
    left = sum(1 for _ in rows)
    if shown:
        print_rows(columns, shown, form)
    if left:
        note(f"{left:,} more rows are not shown; redirect the output, or pass --format table, csv or json.")
