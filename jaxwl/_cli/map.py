"""`jaxwl map`."""

import warnings
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from jaxwl._cli.inputs import InputPath, with_input_options
from jaxwl._cli.models import cache_compilations
from jaxwl._cli.output import Format, FormatOption, note, printable
from jaxwl._cli.pairs import Overwrite, load_both, print_pairs, smiles_of, target_cell, target_values
from jaxwl._core.errors import InputError, check_integer

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from jaxwl._graphs import GraphSet
    from jaxwl._readers import ReadOptions
    from jaxwl._search.layout import Layout

_CLASS_COLORS = ("C0", "C1", "C2", "C3", "C4", "C5", "C6", "C8", "C9")  # C7 is the grey of the rest
_GREY = "0.75"
_NAMED_OUTLIERS = 5
_LONGEST_TEXT = 40
_VECTOR_POINTS = 20_000  # more would make an .svg or .pdf slow to open


@with_input_options
def map_graphs(
    path: InputPath,
    output: Annotated[Path, typer.Option("--output", "-o", help="A .png, .svg or .pdf file.")] = Path(
        "map.png"
    ),
    depth: Annotated[int, typer.Option(help="Rounds of message passing.")] = 3,
    exact: Annotated[
        bool | None,
        typer.Option(
            "--exact/--bound-only", help="Solve distances, or bound them. Default: by the input's size."
        ),
    ] = None,
    seed: Annotated[int, typer.Option(help="Fixes the layout.")] = 0,
    overwrite: Overwrite = False,
    form: FormatOption = Format.auto,
    *,
    inputs: "ReadOptions",
) -> None:
    """Draw a collection in the plane by local δW, and list each graph's place and outlier score."""
    from jaxwl._core.storage import atomic_write, check_destination, image_format
    from jaxwl._search.layout import OUTLIER_NEIGHBORS, lay_out

    ending = image_format(output)
    check_destination(output, overwrite=overwrite)
    check_integer("--seed", seed, maximum=2**32 - 1)
    graphs, _ = load_both(path, None, inputs)
    if len(graphs) < 2:
        raise InputError(f"{path}: holds only one graph, and a map places the graphs of a collection")
    cache_compilations()
    layout = lay_out(graphs, depth, exact, seed)
    measure = "local δW" if layout.exact else "the lower bound on local δW"
    with atomic_write(output, overwrite=overwrite) as file, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # a character that the font lacks is drawn as a box
        _picture(graphs, layout, f"{_shown(Path(path).name)}: {len(graphs):,} graphs by {measure}").savefig(
            file, format=ending
        )

    columns = {
        "graph": graphs.graph_ids().tolist(),
        "x": layout.points[:, 0].tolist(),
        "y": layout.points[:, 1].tolist(),
        "outlier_score": layout.outlier_scores.tolist(),
    }
    if graphs.targets is not None:
        columns["target"] = list(map(target_cell, target_values(graphs)))
    if smiles := smiles_of(graphs):
        columns["smiles"] = smiles
    print_pairs(list(columns), zip(*columns.values(), strict=True), form)
    note(
        f"{output}: wrote the map. An outlier score is {measure} to the {OUTLIER_NEIGHBORS} nearest graphs, averaged."
    )


def _shown(value: object) -> str:
    """Users' text, short and with no mathematics for Matplotlib to parse."""
    text = printable(f"{value:g}" if isinstance(value, float) else str(value))
    return (text if len(text) <= _LONGEST_TEXT else text[: _LONGEST_TEXT - 1] + "…").replace("$", r"\$")


def _picture(graphs: "GraphSet", layout: "Layout", title: str) -> "Figure":
    from matplotlib.figure import Figure

    figure = Figure((9, 7.5), dpi=130, layout="constrained")
    axes = figure.subplots()
    _scatter(axes, graphs, layout)
    ids = graphs.graph_ids()
    for at in (-layout.outlier_scores).argsort(kind="stable")[: min(_NAMED_OUTLIERS, len(graphs) // 10)]:
        if layout.outlier_scores[at]:
            x, y = layout.points[at]
            axes.scatter(x, y, s=130, facecolors="none", edgecolors="black", linewidths=0.8)
            axes.annotate(_shown(ids[at]), (x, y), (7, 5), textcoords="offset points", fontsize=8)
    axes.set_title(title)
    axes.set_aspect("equal", "datalim")
    if not layout.to_scale:
        axes.set(xticks=[], yticks=[])
    meaning = (
        "Distances are roughly to scale"
        if layout.to_scale
        else "Near points are alike; long distances mean little"
    )
    axes.set_xlabel(f"{meaning}. Rings mark the highest outlier scores.", color="0.35")
    return figure


def _scatter(axes: "Axes", graphs: "GraphSet", layout: "Layout") -> None:
    """The points, coloured by the first target: as classes if it is text or few whole numbers."""
    import numpy as np
    from matplotlib.lines import Line2D

    order = np.random.default_rng(0).permutation(len(graphs))  # so that no class hides another
    targets = target_values(graphs)
    values, (x, y) = [next(iter(targets[at]), None) for at in order], layout.points[order].T
    name = _shown(graphs.target_names[0]) if graphs.target_names else "target"
    counts = Counter(value for value in values if value is not None)
    style = {
        "s": np.clip(25_000 / len(graphs), 2, 45),
        "linewidths": 0,
        "rasterized": len(graphs) > _VECTOR_POINTS,
    }
    if not any(isinstance(value, str) for value in counts) and (
        len(counts) > len(_CLASS_COLORS) or any(value % 1 for value in counts)
    ):
        numbers = np.array(values, float)
        low, high = np.percentile(numbers[known := np.isfinite(numbers)], [1, 99])
        axes.scatter(x[~known], y[~known], color=_GREY, **style)
        drawn = axes.scatter(x[known], y[known], c=numbers[known], vmin=low, vmax=high, **style)
        axes.figure.colorbar(drawn, label=name, shrink=0.7, extend="both")
        return
    colors = dict(zip(sorted(dict(counts.most_common(len(_CLASS_COLORS)))), _CLASS_COLORS, strict=False))
    axes.scatter(x, y, c=[colors.get(value, _GREY) for value in values] if colors else "C0", **style)
    if entries := [(_shown(value), color) for value, color in colors.items()]:
        entries += [("other or blank", _GREY)] * any(value not in colors for value in values)
        marks = [Line2D([], [], color=color, marker="o", linestyle="") for _, color in entries]
        axes.legend(marks, [text for text, _ in entries], title=name, loc="upper left", bbox_to_anchor=(1, 1))
