"""The TUDataset text format: NAME_A.txt, NAME_graph_indicator.txt and optional parts."""

import os
from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from jaxwl._core.errors import InputError
from jaxwl._graphs import GraphSet, Places, build_graphs, offsets_of, ranges
from jaxwl._graphs.build import check_size, shifted
from jaxwl._graphs.fields import listed
from jaxwl._readers import chunks
from jaxwl._readers.cells import coded
from jaxwl._readers.files import File
from jaxwl._readers.options import ReadOptions, Report
from jaxwl._readers.parts import Parts, Rows

INDICATOR = "_graph_indicator.txt"


def is_indicator(file: File) -> bool:
    return file.name.endswith(INDICATOR)


def refuse_lone_edges(files: list[File]) -> None:
    names = set(map(str, files))
    for name in sorted(name for name in names if name.endswith("_A.txt")):
        siblings = [f"{name[:-5]}{part}.txt" for part in ("graph_indicator", "graph_labels", "node_labels")]
        if any(map(os.path.exists, siblings)) or names.intersection(siblings):
            raise InputError(
                f"{name}: is one part of a TU data set; name a folder that also has NAME{INDICATOR}, "
                "or pass --input-format edges (format='edges') to read it as one graph"
            )


def read_tu(files: list[File], options: ReadOptions, report: Report) -> Iterator[GraphSet]:
    parts = _find_parts(files, options)
    defaults = parts.first_of("node_labels"), parts.first_of("node_attributes"), parts.first_of("edge_labels")
    target = options.target or parts.first_of("graph_labels", "graph_attributes")
    node_values, edge_values = parts.values(report, defaults, "a", "graph_indicator", target)
    indicator, adjacency = parts.rows("graph_indicator", "integer", 1), parts.rows("A", "integer", 2)
    ids, sizes, order = _graphs_of_nodes(indicator)
    if not len(ids):
        return
    targets = parts.targets(target, int(ids[-1]), real=target == "graph_attributes")
    if empty := (int(ids[-1]) if targets is None else len(targets)) - len(ids):
        report.left_out.append(f"left out {empty:,} graph id{'s' * (empty > 1)} without nodes")

    report.total, report.target_names = len(ids), listed(target)
    offsets = offsets_of(sizes)
    total = int(offsets[-1])
    bounds = chunks.chunk_bounds(sizes, chunks.CHUNK_NODES if order is None else total)
    with chunks.Buckets(str(adjacency.file)) as buckets:
        _file_edges(adjacency, edge_values, offsets[bounds], buckets)
        for chunk, (start, stop) in enumerate(pairwise(bounds.tolist())):
            first, count = int(offsets[start]), int(offsets[stop] - offsets[start])
            check_size(parts.place, count)
            nodes = {key: rows.take(count, total, "nodes") for key, rows in node_values.items()}
            edges = buckets.pop(chunk)
            ends = edges.pop("ends", np.empty((0, 2), np.int32))
            lines = edges.pop("rows", ends[:, 0])
            if order is not None:
                nodes = {key: array[order] for key, array in nodes.items()}
                ends = np.argsort(order)[ends]
            rows = node_values.get("attributes") or node_values.get("masses") or indicator
            places = Places(
                chunks.through(lambda graph: f"{parts.place}, graph {graph}", ids[start:stop]),
                shifted(rows.place, first) if order is None else chunks.through(rows.place, order),
                chunks.through(adjacency.place, lines),
            )
            yield build_graphs(
                sizes[start:stop],
                ends[:, 1],
                ends[:, 0],
                targets=None if targets is None else targets[ids[start:stop] - 1],
                ids=ids[start:stop],
                fields=options,
                places=places,
                **coded(nodes | edges),
            )


def _find_parts(files: list[File], options: ReadOptions) -> Parts:
    found = list(filter(is_indicator, files))
    # PyTorch Geometric keeps a second, filtered copy in raw_cleaned/.
    found = [file for file in found if file.folder.name != "raw_cleaned"] or found
    if len(found) > 1:
        raise InputError(f"{found[0]} and {found[1]} belong to two TU data sets; name the folder of one")
    prefix, folder = found[0].name.removesuffix(INDICATOR) + "_", found[0].folder
    own = [file for file in files if file.folder == folder and file.suffix == ".txt"]
    named = {file.name[len(prefix) : -4]: file for file in own if file.name.startswith(prefix)}
    return Parts(str(folder), named, options)


def _graphs_of_nodes(indicator: Rows) -> tuple[np.ndarray, np.ndarray, np.ndarray | None]:
    """Graph ids and sizes; and, if graphs are interleaved, the order of nodes that groups them."""
    run_ids, run_starts, total, previous = [np.empty(0, np.int64)], [], 0, 0
    for block in indicator:
        column = block[:, 0]
        if column.min() < 1:
            place = indicator.place(total + int((column < 1).argmax()))
            raise InputError(f"{place}: graph ids start at 1 in the TU format")
        starts = np.flatnonzero(np.diff(column, prepend=previous))
        run_ids.append(column[starts])
        run_starts.append(starts + total)
        total, previous = total + len(column), column[-1]
    ids, offsets = np.concatenate(run_ids), np.concatenate([*run_starts, [total]])
    lengths = np.diff(offsets)
    if (ids[1:] > ids[:-1]).all():
        return ids, lengths, None
    check_size(str(indicator.file), total)
    runs = np.argsort(ids, kind="stable")
    ids, firsts = np.unique(ids[runs], return_index=True)
    return ids, np.add.reduceat(lengths[runs], firsts), ranges(offsets[runs], lengths[runs])


def _file_edges(
    adjacency: Rows, values: dict[str, Rows], firsts: np.ndarray, buckets: chunks.Buckets
) -> None:
    """Put each edge in the bucket of its chunk, whose first nodes are `firsts`. Rows come in any order."""
    done = 0
    for ends in adjacency:
        ends -= 1
        low, high = int(ends.min()), int(ends.max())
        if low < 0 or high >= firsts[-1]:
            row, column = np.argwhere((ends < 0) | (ends >= firsts[-1]))[0]
            raise InputError(
                f"{adjacency.place(done + int(row))}: the edge ends at the missing node "
                f"{ends[row, column] + 1}; nodes are numbered from 1 to {firsts[-1]}"
            )
        homes = np.searchsorted(firsts, ends[:, 0], side="right") - 1
        ends -= firsts[homes, None]
        if (strays := (ends[:, 1] < 0) | (ends[:, 1] >= np.diff(firsts)[homes])).any():
            place = adjacency.place(done + int(strays.argmax()))
            raise InputError(f"{place}: the edge leads into another graph")
        columns = {key: rows.take(len(ends), None, "edge rows") for key, rows in values.items()}
        lines = np.arange(done, done + len(ends), dtype=np.min_scalar_type(done + len(ends)))
        buckets.add(homes, {"ends": ends.astype(np.int32), "rows": lines, **columns})
        done += len(ends)
    for rows in values.values():
        rows.take(0, done, "edge rows")
