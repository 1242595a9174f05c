"""The input options that every command shares, and the summary of what was read.

@with_input_options
def command(path: InputPath, *, inputs: "ReadOptions") -> None:
    graphs = load(path, inputs)
"""

from contextlib import suppress
from typing import TYPE_CHECKING, Annotated, Any

import typer

from jaxwl._cli.groups import option_group
from jaxwl._cli.output import note
from jaxwl._core.errors import InputError

if TYPE_CHECKING:
    from jaxwl._core.storage import PathLike
    from jaxwl._graphs import GraphSet
    from jaxwl._readers import ReadOptions, Report

# Text and not a Path, since it may be tu:NAME.
InputPath = Annotated[str, typer.Argument(help="A graph file, a folder, a zip archive, or tu:NAME.")]

_FORMATS = (
    "Where the name does not tell: tu, ogb, graph6, graphml, gexf, gml, pajek, json, sdf, mtx, numpy, matlab, "
    "smiles, records, adjacency, matrix or edges."
)


def _option(name: str, kind: Any, default: Any, about: str, flag: str | None = None) -> tuple[str, Any]:
    option = typer.Option(flag or "--" + name.replace("_", "-"), help=about, rich_help_panel="Input")
    return name, (Annotated[kind, option], default)


_OPTIONS = (
    _option(
        "signals", str, "auto", "auto (labels, or else attributes), all, labels, attributes, both or none."
    ),
    _option("label", list[str] | None, None, "The node value to use as a label. Repeat it for several."),
    _option("attributes", list[str] | None, None, "A node value to use as an attribute. Repeatable."),
    _option(
        "attribute_scale", str, "1", "A factor for all attributes, or auto; 1 apart is wholly different."
    ),
    _option("mass", str | None, None, "The node value that holds masses, which sum to 1 in a graph."),
    _option("weight", str | None, None, "The edge value or column of weights, if it is not called weight."),
    _option("weight_scale", float, 1.0, "A factor for all edge weights."),
    _option("no_weight", bool, False, "Ignore edge weights."),
    _option("edge_label", list[str] | None, None, "The edge value or column to use as a label. Repeatable."),
    _option("target", list[str] | None, None, "The column or graph value to predict. Repeatable, or all."),
    _option("symmetrize", bool, False, "Treat the arcs of a directed graph as undirected edges."),
    _option("id_column", str | None, None, "The column that names each graph in a table."),
    _option("smiles_column", str | None, None, "The column of molecules, if it is not called smiles."),
    _option("skip_invalid", bool, False, "Leave out the rows of a SMILES table that are no molecule."),
    _option(
        "columns", str | None, None, "Names for the first columns of a table, such as graph,source,target."
    ),
    _option(
        "separator", str | None, None, "tab, semicolon, comma, bar or space, where a table leaves it open."
    ),
    _option("decimal_comma", bool, False, "Read 0,5 in a table as 0.5."),
    _option("format", str | None, None, _FORMATS, "--input-format"),
)


def _read_options(given: dict[str, Any]) -> "ReadOptions":
    from jaxwl._readers import ReadOptions

    for name, value in given.items():
        if isinstance(value, list):
            given[name] = value[0] if len(value) == 1 else tuple(value) or None
    if given.pop("no_weight"):
        if given["weight"] is not None or given["weight_scale"] != 1:
            raise InputError("--no-weight leaves no weights for --weight or --weight-scale")
        given["weight"] = False
    with suppress(ValueError):  # ReadOptions refuses any word but auto
        given["attribute_scale"] = float(given["attribute_scale"])
    return ReadOptions(**given)


with_input_options = option_group("inputs", dict(_OPTIONS), _read_options)


def load(path: "PathLike", options: "ReadOptions") -> "GraphSet":
    """Read `path`, and say on stderr what was read, what is used and what is left out."""
    from jaxwl._readers import Report, read_graphs

    graphs = read_graphs(path, options, report := Report())
    summarize(path, len(graphs), graphs, report)
    return graphs


def summarize(path: "PathLike", count: int, sample: "GraphSet", report: "Report") -> None:
    """One line on `count` graphs that carry the same values as `sample`."""
    extras = {"node masses": sample.masses, "edge weights": sample.weights, "edge labels": sample.edge_labels}
    used = [str(sample.signals), *(name for name, array in extras.items() if array is not None)]
    facts = [f"{count:,} graph{'s' * (count != 1)} ({report.format})", "using " + ", ".join(used)]
    note(f"{path}: " + "; ".join(facts + report.unused_remarks() + report.remarks + report.left_out))
