"""The adjacency lists of GIN and DGCNN: the number of graphs; for each, its size and class, and a line a node."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from jaxwl._core.errors import InputError
from jaxwl._graphs import GraphSet
from jaxwl._readers.cells import shown
from jaxwl._readers.json_graphs import from_records
from jaxwl._readers.options import Report
from jaxwl._readers.table import Table


def has_adjacency_lists(table: Table) -> bool:
    count, graph, node = ([" ".join(row.cells).split() for row in table.sample[:3]] + [[]] * 2)[:3]
    numbers = len(count) == 1 and len(graph) == 2 and len(node) > 1 and (count[0] + node[1]).isdecimal()
    return numbers and float(node[1]) <= len(node) - 2


def read_adjacency_lists(table: Table, report: Report) -> Iterator[GraphSet]:
    node = " ".join(table.sample[2].cells).split() if has_adjacency_lists(table) else ["0", "0"]
    has_values = len(node) > 2 + float(node[1])
    label, attributes = table.options.node_signals("x", "attributes" if has_values else None, str(table.file))
    signals = "auto" if label or attributes else "none"
    options = replace(table.options, label=label, attributes=attributes, signals=signals)
    return from_records(_records(table), options, report)


def _records(table: Table) -> Iterator[tuple[str, dict[str, Any]]]:
    rows, number, line = (row for row in table.file.lines() if row[0] >= table.start), 0, ""
    try:
        for _ in range(int(line := next(rows)[1])):
            number, line = next(rows)
            start = number
            (size, target), tags, values = line.split(), [], []
            arcs: list[tuple[int, int]] = []
            for node in range(int(size)):
                number, line = next(rows)
                tag, degree, *rest = line.split()
                arcs += zip([node] * int(degree), map(int, rest[: int(degree)]), strict=True)
                tags.append(int(tag))
                values.append(list(map(float, rest[int(degree) :])))
            record = {"edge_index": list(zip(*arcs, strict=True)), "x": tags, "y": target}
            yield table.place(start), record | ({"attributes": values} if any(values) else {})
        for number, line in rows:  # noqa: B007
            raise ValueError
    except (ValueError, OverflowError, MemoryError, StopIteration):
        raise InputError(
            f"{table.place(number or 1)}: {shown(line)} does not fit the counts above it"
        ) from None
