"""Which reader serves a path, and how the files of a folder are joined."""

import importlib
import os
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np

from jaxwl._core.errors import InputError, check_choice
from jaxwl._core.storage import PathLike
from jaxwl._graphs import GraphSet, concatenate, finished
from jaxwl._graphs.build import check_size
from jaxwl._readers.files import File, list_files
from jaxwl._readers.options import ReadOptions, Report

# Formats that take a whole folder, by the ending of the one file that each must have.
DATA_SETS = {"tu": "_graph_indicator.txt", "ogb": "num-node-list.csv"}
_TABLES = (".csv", ".tsv", ".txt", ".tab", ".dat")
SUFFIXES = {
    "graph6": (".g6", ".s6", ".graph6", ".sparse6"),
    "graphml": (".graphml", ".graphmlz", ".xml"),
    "gml": (".gml",),
    "json": (".json", ".jsonl", ".ndjson"),
    "edges": (".edges", ".edgelist", ".edge", ".el", ".ncol", *_TABLES),
    "smiles": (".smi", ".smiles", *_TABLES),
}
_MODULES = {"graphml": "documents", "gml": "documents", "json": "documents"}
_FILES_IN_CHUNK = 256


def source_files(path: PathLike) -> list[File]:
    """The files at `path`. `tu:NAME` is downloaded first, unless the cache has it."""
    text = os.fspath(path)
    if not text:
        raise InputError("the path is empty; name a graph file or a folder")
    if text[:3].lower() == "tu:" and not os.path.exists(text):
        from jaxwl._readers.download import fetch_tu

        return list_files(fetch_tu(text[3:]))
    return list_files(Path(os.path.expanduser(text)))


def read_graphs(
    path: PathLike,
    options: ReadOptions = ReadOptions(),  # noqa: B008
    report: Report | None = None,
) -> GraphSet:
    """Every graph at `path`, with its id."""
    sets, nodes, arcs = [], 0, 0
    for graphs in read_chunks(path, options, report or Report()):
        nodes, arcs = nodes + graphs.node_count, arcs + len(graphs.neighbors)
        check_size(str(path), nodes, arcs // 2)
        sets.append(graphs)
    return finished(concatenate(sets), options)


def read_chunks(path: PathLike, options: ReadOptions, report: Report) -> Iterator[GraphSet]:
    """The graphs at `path` in order, a bounded amount at a time, all with ids and the same kinds of signal."""
    count = 0
    for graphs in _chunks(path, options, report):
        yield replace(graphs, ids=np.arange(count, count + len(graphs))) if graphs.ids is None else graphs
        count += len(graphs)
    if not count:
        raise InputError(f"{path}: holds no graphs")


def _chunks(path: PathLike, options: ReadOptions, report: Report) -> Iterator[GraphSet]:
    form = options.format and check_choice(
        "the input format", options.format.lower(), [*DATA_SETS, *SUFFIXES]
    )
    files = source_files(path)
    alone = len(files) == 1 and files[0].member is None and not os.path.isdir(path)
    for name, ending in DATA_SETS.items():
        if form == name or (not form and any(file.name.endswith(ending) for file in files)):
            if alone or not any(file.name.endswith(ending) for file in files):
                raise InputError(f"{path}: name the data set's folder or zip, with a file ending in {ending}")
            report.format = name
            return _reader(name)(files, options, report)
    if not form and (stray := next((file for file in files if _is_tu_edges(file, files)), None)):
        raise InputError(
            f"{stray}: is one part of a TU data set; name a folder that also has NAME{DATA_SETS['tu']}, "
            "or pass --input-format edges (format='edges') to read it as one graph"
        )
    if alone:
        return _one_file(files[0], form, options, report)
    return _many_files(_graph_files(path, files, form, report), form, options, report)


def _is_tu_edges(file: File, files: list[File]) -> bool:
    if not str(file).endswith("_A.txt"):
        return False
    siblings = [
        str(file)[:-5] + part for part in ("graph_indicator.txt", "graph_labels.txt", "node_labels.txt")
    ]
    return any(map(os.path.exists, siblings)) or any(str(other) in siblings for other in files)


def _reader(form: str) -> Any:
    module = importlib.import_module(f"jaxwl._readers.{_MODULES.get(form, form)}")
    return getattr(module, f"read_{form}")


def _one_file(file: File, form: str | None, options: ReadOptions, report: Report) -> Iterator[GraphSet]:
    if not form and file.suffix in _TABLES:
        from jaxwl._readers.smiles import has_molecules

        form = "smiles" if has_molecules(file, options) else "edges"
    form = form or next((name for name, suffixes in SUFFIXES.items() if file.suffix in suffixes), None)
    if form is None:
        raise InputError(
            f"{file}: its name does not tell the format; pass --input-format (format=) with one of "
            + ", ".join(SUFFIXES)
        )
    report.format = ", ".join(dict.fromkeys([*filter(None, report.format.split(", ")), form]))
    return _reader(form)(file, options, report)


def _graph_files(path: PathLike, files: list[File], form: str | None, report: Report) -> list[File]:
    """The files of a folder that hold graphs. A plain table or text beside graph formats is taken for notes."""
    files = [file for file in files if not file.name.startswith(("readme", "license", "licence"))]
    if form:
        chosen = [file for file in files if file.suffix in SUFFIXES[form]] or files
    else:
        known = {suffix for suffixes in SUFFIXES.values() for suffix in suffixes}
        chosen = [file for file in files if file.suffix in known and file.suffix not in _TABLES]
        chosen = chosen or [file for file in files if file.suffix in _TABLES]
    if not chosen:
        raise InputError(f"{path}: holds no graph files; if their names do not tell, pass --input-format")
    if skipped := sorted(set(map(str, files)) - set(map(str, chosen))):
        example = PurePosixPath(skipped[0]).name
        report.remarks.append(f"skipped {len(skipped):,} other file{'s' * (len(skipped) > 1)} ({example})")
    return chosen


def _many_files(
    files: list[File], form: str | None, options: ReadOptions, report: Report
) -> Iterator[GraphSet]:
    """A graph's id is its file's name, and also its id there if the file holds several."""
    from jaxwl._readers.chunks import CHUNK_NODES

    root = os.path.commonpath([str(file.folder) for file in files])
    held: list[GraphSet] = []
    size, signals = 0, None
    for file in files:
        name, count = os.path.relpath(str(file), root), 0
        for graphs in _one_file(file, form, options, report):
            report.total = None
            signals = signals or graphs.signals
            signals.require(graphs.signals, str(files[0]), str(file))
            if graphs.ids is None and not count and len(graphs) == 1:
                ids = [name]
            else:
                inner = range(count, count + len(graphs)) if graphs.ids is None else graphs.ids.tolist()
                ids = [f"{name}:{graph}" for graph in inner]
            held.append(replace(graphs, ids=np.array(ids)))
            count, size = count + len(graphs), size + graphs.node_count + len(graphs.neighbors)
            if size > CHUNK_NODES or len(held) == _FILES_IN_CHUNK:
                yield concatenate(held)
                held, size = [], 0
        if not count:
            raise InputError(f"{file}: holds no graphs")
    if held:
        yield concatenate(held)
