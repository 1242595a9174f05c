"""The way in: whatever a user passes as graphs becomes a `GraphSet` here."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Literal

from jaxwl._core.errors import InputError
from jaxwl._core.storage import PathLike
from jaxwl._graphs import GraphSet, finished
from jaxwl._graphs.convert import items_of
from jaxwl._graphs.fields import DEFAULTS, Fields
from jaxwl._inputs.items import from_frame, from_items, from_path, is_frame, is_smiles
from jaxwl._inputs.items import is_path as is_path
from jaxwl._readers import ReadOptions

if TYPE_CHECKING:
    from jaxwl._graphs.tagged_tuple import GraphsTuple


def to_graph_set(data: Any, fields: Fields = DEFAULTS) -> GraphSet:
    """What every public call does with its graphs."""
    if isinstance(data, GraphSet) and fields is DEFAULTS:
        return data
    if is_path(data):
        return from_path(data, fields)
    graphs = from_frame(data, fields) if is_frame(data) else from_items(list(items_of(data)), fields)
    if fields is DEFAULTS or fields.remembered:
        return graphs
    if getattr(fields, "target", None) is not None and graphs.targets is None:
        raise InputError(
            "target names a column of a file or a data frame; for other graphs, pass the targets"
        )
    return finished(graphs, fields)


def options_of(options: Mapping[str, Any]) -> Fields:
    """Keyword options of `read`, checked."""
    if unknown := options.keys() - ReadOptions.__dataclass_fields__.keys():
        raise TypeError(
            f"unexpected keyword argument {min(unknown)!r}; the input options are those of jaxwl.read"
        )
    if not (given := ReadOptions(**options).given() if options else {}):
        return DEFAULTS
    return Fields(**given) if given.keys() <= vars(DEFAULTS).keys() else ReadOptions(**given)


def to_one_graph(data: Any, name: str) -> GraphSet:
    """`to_graph_set` for the argument `name`, which takes exactly one graph."""
    graphs = to_graph_set([data] if is_smiles(data) else data)
    if len(graphs) != 1:
        raise InputError(f"{name} must be one graph, but it holds {len(graphs)}")
    return graphs


def as_graphs(
    data: Any,
    *,
    signals: str = "auto",
    label: str | Sequence[str] | None = None,
    attributes: str | Sequence[str] | None = None,
    mass: str | None = None,
    weight: str | bool | None = None,
    edge_label: str | Sequence[str] | None = None,
    symmetrize: bool = False,
    attribute_scale: float | Literal["auto"] = 1.0,
    weight_scale: float = 1.0,
    target: str | Sequence[str] | None = None,
    id_column: str | None = None,
    smiles_column: str | None = None,
    skip_invalid: bool = False,
) -> "GraphsTuple":
    """Validate one graph or many, and return them as one canonical `jraph.GraphsTuple`.

    It takes GraphsTuples, graphs of NetworkX, igraph, rustworkx and PyTorch Geometric, adjacency matrices,
    SMILES, RDKit molecules and paths, in any iterable or in a column of a data frame. The result also has
    `.ids`. To index or split it, see `Graphs`.

    Args:
        signals: "auto", "all", "labels", "attributes", "both" or "none": the node signals to keep, and the role
            of an unnamed array such as PyTorch Geometric's `x`. "none" drops edge labels too.
        label, attributes, mass: the names of the node values to use, where values have names.
        edge_label: the same for an edge value.
        weight: by default a value called `weight` is used if it lies in [0, 1], and left out if it holds counts.
            A name, or True, takes the weights as they are. False ignores them.
        symmetrize: treat arcs as undirected edges, each with the larger weight of its two directions.
        attribute_scale: a factor for all attributes, which count as wholly different when 1 or more apart.
            "auto" fits it, so that two random nodes lie about 0.5 apart.
        weight_scale: a factor for all weights.
        target, id_column, smiles_column: columns of a data frame.
        skip_invalid: leave out the items that are no molecule. `.ids` are then the positions of the others.

    >>> import networkx as nx
    >>> as_graphs([nx.path_graph(3), nx.cycle_graph(4)]).n_node.tolist()
    [3, 4]
    """
    options = {name: value for name, value in locals().items() if name != "data"}
    graphs = to_graph_set(data, options_of(options))
    if graphs.options is None and graphs.weights is not None:
        graphs = replace(graphs, options=DEFAULTS)
    return graphs.to_tuple()


def read(
    path: PathLike,
    *,
    signals: str = "auto",
    format: str | None = None,
    label: str | Sequence[str] | None = None,
    attributes: str | Sequence[str] | None = None,
    mass: str | None = None,
    weight: str | bool | None = None,
    edge_label: str | Sequence[str] | None = None,
    target: str | Sequence[str] | None = None,
    id_column: str | None = None,
    smiles_column: str | None = None,
    columns: Sequence[str] | None = None,
    separator: str | None = None,
    decimal_comma: bool = False,
    skip_invalid: bool = False,
    symmetrize: bool = False,
    attribute_scale: float | Literal["auto"] = 1.0,
    weight_scale: float = 1.0,
) -> "GraphsTuple":
    """Read a file, a folder, a zip archive or `"tu:NAME"` as one `jraph.GraphsTuple`.

    Targets are in `.globals`: integers or text for classes, floats with NaN for blanks otherwise.
    `.ids` names the graphs as their file does. To index or split them, see `Graphs`.

    Args:
        signals: "auto" loads the file's node labels, or else its attributes. The other choices are "all",
            "labels", "attributes", "both" and "none". Edge labels are loaded unless it is "none".
        format: such as "edges" or "smiles", where the file's name does not tell.
        target: the column, graph value or part of a data set that holds the targets. "all" takes every
            column of numbers in a table of molecules.
        id_column: the column that names each graph, in an edge table or a SMILES table.
        smiles_column: the column of molecules, if it is not called "smiles".
        columns: names for the first columns of a table, or those in its header that hold the edges.
        separator: "tab", "semicolon", "comma", "bar" or "space", where a table leaves it open.
        decimal_comma: read 0,5 in a table as 0.5.
        skip_invalid: leave out the rows of a SMILES table that are no molecule, with their targets.
        label, attributes, mass, weight, edge_label, symmetrize, attribute_scale, weight_scale: as in `as_graphs`.

    >>> import pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "edges.csv")
    ...     _ = path.write_text("graph,source,target\\na,1,2\\nb,1,2\\nb,2,3\\n")
    ...     read(path).n_node.tolist()
    [2, 3]
    """
    options = {name: value for name, value in locals().items() if name != "path"}
    return from_path(path, options_of(options)).to_tuple()
