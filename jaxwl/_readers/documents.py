"""What the formats share that a library parses whole: its errors, and the way from NetworkX graphs."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import chain, islice
from typing import TYPE_CHECKING, Any

import numpy as np

from jaxwl._core.errors import InputError
from jaxwl._graphs import GraphSet
from jaxwl._graphs.build import Place
from jaxwl._graphs.fields import Names, listed, missing_name
from jaxwl._graphs.networkx_graphs import from_networkx
from jaxwl._readers.cells import cells_of, typed_targets
from jaxwl._readers.options import ReadOptions, Report

if TYPE_CHECKING:
    from networkx import Graph


@contextmanager
def parsing(place: object, form: str) -> Iterator[None]:
    """Parsers raise errors of all kinds on a damaged file."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        cause = f"{error} is missing" if isinstance(error, KeyError) else " ".join(str(error).split())[:200]
        raise InputError(f"{place}: is not valid {form} ({cause or type(error).__name__})") from error


def check_nodes(graph: "Graph", declared: Sequence[object]) -> None:
    """NetworkX would add a missing node, merge two with one id, and skip nested graphs."""
    if len(known := set(declared)) < len(declared):
        raise ValueError("two nodes have the same id")
    if missing := [node for node in graph if node not in known]:
        raise ValueError(f"an edge ends at the missing node {missing[0]!r}")
    if len(graph) < len(known):
        raise ValueError("it has nested graphs")


def graph_place(file: object, count: int) -> Place:
    return lambda graph: f"{file}, graph {graph}" if count > 1 else str(file)


def converted(
    graphs: list["Graph"], options: ReadOptions, report: Report, place: Place, label: Names = None
) -> GraphSet:
    """These formats often keep a node's name under "label", so only a choice makes it a signal."""
    asked = options.signals not in ("auto", "all")
    label, attributes = options.node_signals(label or asked * "label", asked * "attributes", place(0))
    first = graphs[0]
    edge_names = list(next(iter(first.edges.values()), ()))
    names = chain(first.graph, *islice(first.nodes.values(), 1), edge_names)
    used = (
        label,
        attributes,
        options.mass,
        options.weight_name(edge_names),
        options.edge_label,
        options.target,
    )
    report.offer([str(name) for name in names if name not in ("id", "mode")], *used)
    chosen = replace(options, label=label or None, attributes=attributes or None, signals="auto")
    targets = targets_of([graph.graph for graph in graphs], options.target, place)
    return replace(from_networkx(graphs, chosen, place), targets=targets)


def targets_of(records: Sequence[Mapping[str, Any]], names: Names, place: Place) -> np.ndarray | None:
    """The named values of each graph. A list counts as several."""
    rows: list[list[str]] = []
    for position, record in enumerate(records if names else ()):
        if absent := [name for name in listed(names) if name not in record]:
            raise missing_name(place(position), absent[0], record)
        values = chain.from_iterable(np.array(record[name], object).ravel() for name in listed(names))
        rows.append(["" if value is None else str(value).strip() for value in values])
        if len(rows[-1]) != len(rows[0]) or not rows[0]:
            raise InputError(
                f"{place(position)}: has {len(rows[-1])} targets; all graphs need the same number"
            )
    return typed_targets(map(cells_of, zip(*rows, strict=True)), place) if rows else None
