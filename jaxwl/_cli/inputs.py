"""The input options that every command shares, and the summary of what was read.

@with_input_options
def command(path: InputPath, *, inputs: "ReadOptions") -> None:
    graphs = load(path, inputs)
"""

from typing import TYPE_CHECKING, Annotated, Any

import typer

from jaxwl._cli.groups import option_group
from jaxwl._cli.output import note

if TYPE_CHECKING:
    from jaxwl._core.storage import PathLike
    from jaxwl._graphs import GraphSet
    from jaxwl._readers import ReadOptions, Report

# Text and not a Path, since it may be tu:NAME.
InputPath = Annotated[str, typer.Argument(help="A graph file, a folder, a zip archive, or tu:NAME.")]

_SHOWN_NAMES = 8


def _option(name: str, kind: Any, default: Any, about: str, flag: str | None = None) -> tuple[str, Any]:
    option = typer.Option(flag or "--" + name.replace("_", "-"), help=about, rich_help_panel="Input")
    return name, (Annotated[kind, option], default)


_OPTIONS = (
    _option("signals", str, "auto", "auto (labels, or else attributes), labels, attributes, both or none."),
    _option("label", list[str] | None, None, "The node value to use as a label. Repeat it for several."),
    _option("attributes", list[str] | None, None, "A node value to use as an attribute. Repeatable."),
    _option("attribute_scale", float, 1.0, "A factor for all attributes; 1 apart is wholly different."),
    _option("mass", str | None, None, "The node value that holds masses, which sum to 1 in a graph."),
    _option("weight", str | None, None, "The edge value or column that holds weights from 0 to 1."),
    _option("edge_label", list[str] | None, None, "The edge value or column to use as a label. Repeatable."),
    _option("target", list[str] | None, None, "The column or graph value to predict."),
    _option("symmetrize", bool, False, "Treat the arcs of a directed graph as undirected edges."),
    _option("id_column", str | None, None, "The column that names each graph in a table."),
    _option("smiles_column", str | None, None, "The column of molecules, if it is not called smiles."),
    _option("skip_invalid", bool, False, "Leave out the rows of a SMILES table that are no molecule."),
    _option("columns", str | None, None, "Names for a table without a header, such as graph,source,target."),
    _option(
        "format", str | None, None, "tu, ogb, graph6, edges, smiles, graphml, gml or json.", "--input-format"
    ),
)


def _read_options(given: dict[str, Any]) -> "ReadOptions":
    from jaxwl._readers import ReadOptions

    for name, value in given.items():
        if isinstance(value, list):
            given[name] = value[0] if len(value) == 1 else tuple(value) or None
    if given["columns"] is not None:
        given["columns"] = tuple(given["columns"].split(","))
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
    if unused := list(report.unused):
        more = f" and {len(unused) - _SHOWN_NAMES} more" * (len(unused) > _SHOWN_NAMES)
        facts.append("not using " + ", ".join(unused[:_SHOWN_NAMES]) + more)
    note(f"{path}: " + "; ".join(facts + report.remarks))
