"""From a path to graphs: data sets, single files, and folders whose files are joined."""

import os
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path

import numpy as np

from jaxwl._core.errors import InputError, check_choice, tell
from jaxwl._core.storage import PathLike
from jaxwl._graphs import GraphSet, concatenate, finished
from jaxwl._graphs.build import check_size
from jaxwl._graphs.fields import listed
from jaxwl._readers import chunks, formats, smiles, tu
from jaxwl._readers.download import fetch_tu
from jaxwl._readers.edge_layout import NotEdgesError
from jaxwl._readers.files import File, list_files
from jaxwl._readers.options import ReadOptions, Report

_FILES_IN_CHUNK = 256
_NO_OPTIONS = ReadOptions()


def source_files(path: PathLike) -> list[File]:
    """The files at `path`. `tu:NAME` is downloaded first, unless the cache has it."""
    if not (text := os.fspath(path)):
        raise InputError("the path is empty; name a graph file or a folder")
    remote = text[:3].lower() == "tu:" and not os.path.exists(text)
    return list_files(fetch_tu(text[3:]) if remote else Path(os.path.expanduser(text)))


def read_graphs(path: PathLike, options: ReadOptions = _NO_OPTIONS, report: Report | None = None) -> GraphSet:
    """Every graph at `path`, with its id."""
    sets, nodes, arcs = [], 0, 0
    for graphs in read_chunks(path, options, report):
        nodes, arcs = nodes + graphs.node_count, arcs + len(graphs.neighbors)
        check_size(str(path), nodes, arcs // 2)
        sets.append(graphs)
    return finished(concatenate(sets), options)


def read_column(path: PathLike, name: str, options: ReadOptions, report: Report) -> np.ndarray:
    """Another value for each graph that `read_graphs` gave with `options` and `report`, such as its group."""
    if report.format in ("smiles", "sdf") and len(files := source_files(path)) == 1:
        return np.delete(smiles.column(formats.open_table(files[0], options), name), report.skipped_rows)
    sets = read_chunks(path, replace(options, target=name, with_targets=True), Report())
    return np.concatenate([np.asarray(graphs.targets) for graphs in sets])


def read_chunks(path: PathLike, options: ReadOptions, report: Report | None = None) -> Iterator[GraphSet]:
    """The graphs at `path` in order, a bounded amount at a time, all with ids and the same kinds of signal."""
    report, count = report or Report(warn=True), 0
    for graphs in _chunks(path, options, report):
        names = () if graphs.targets is None else tuple(report.target_names or listed(options.target))
        ids = np.arange(count, count + len(graphs)) if graphs.ids is None else graphs.ids
        yield replace(graphs, ids=ids, target_names=names)
        count += len(graphs)
    if not count:
        raise InputError("; ".join([f"{path}: holds no graphs", *report.left_out]))
    # A molecule's other columns are no part of its graph, and who chose the signals knows of the rest.
    chosen = report.format in ("smiles", "sdf") or options.signals != "auto" or options.node_names()
    if report.warn and (remarks := report.left_out + report.unused_remarks() * (not chosen)):
        tell(f"{path}: " + "; ".join(remarks))


def _chunks(path: PathLike, options: ReadOptions, report: Report) -> Iterator[GraphSet]:
    form = options.format and check_choice("the input format", options.format, formats.NAMES)
    files = source_files(path)
    alone = len(files) == 1 and files[0].member is None and not os.path.isdir(path)
    for name, (read, is_key) in formats.DATA_SETS.items():
        if form == name or (not form and any(map(is_key, files))):
            if alone or not any(map(is_key, files)):
                raise InputError(f"{path}: is no whole {name.upper()} data set; name its folder or zip")
            report.format = name
            return read(files, options, report)
    if not form:
        tu.refuse_lone_edges(files)
    return (
        formats.read_file(files[0], options, report) if alone else _many_files(path, files, options, report)
    )


def _graph_files(files: list[File], form: str | None) -> list[File]:
    """Plain tables and arrays may hold anything, so they count only where no other format is report."""
    known = [file for file in files if formats.may_be(file, form)]
    if form:
        return known or files
    tables, arrays = ([x for x in known if x.suffix in kind] for kind in (formats.TEXT, formats.ARRAYS))
    return [x for x in known if x.suffix not in formats.TEXT + formats.ARRAYS] or max(tables, arrays, key=len)


def _many_files(
    path: PathLike, files: list[File], options: ReadOptions, report: Report
) -> Iterator[GraphSet]:
    """A graph's id is its file's name, and also its id there if the file holds several."""
    files = [file for file in files if not file.name.startswith(("readme", "license", "licence"))]
    if not (chosen := _graph_files(files, options.format)):
        raise InputError(f"{path}: holds no graph files; if their names do not tell, pass --input-format")
    root = os.path.commonpath([file.folder for file in chosen])
    skipped = sorted(set(map(str, files)) - set(map(str, chosen)))
    held: list[GraphSet] = []
    size, signals = 0, None
    for file in chosen:
        name, count = Path(os.path.relpath(str(file), root)).as_posix(), 0
        try:
            parts = formats.read_file(file, options, report)
            firsts = list(islice(parts, 2))
            for graphs in chain(firsts, parts):
                report.total, signals = None, signals or graphs.signals
                signals.require(graphs.signals, str(chosen[0]), str(file))
                inner = range(count, count + len(graphs)) if graphs.ids is None else graphs.ids.tolist()
                lone = graphs.ids is None and sum(map(len, firsts)) == 1
                held.append(replace(graphs, ids=np.array([name] if lone else [f"{name}:{x}" for x in inner])))
                count, size = count + len(graphs), size + graphs.node_count + len(graphs.neighbors)
                if size > chunks.CHUNK_NODES or len(held) == _FILES_IN_CHUNK:
                    yield concatenate(held)
                    held, size = [], 0
            if not count:
                raise InputError(f"{file}: holds no graphs")
        except NotEdgesError:
            if len(skipped := [*skipped, str(file)]) == len(files):
                raise
    if skipped:
        count, example = len(skipped), os.path.basename(skipped[0])
        report.left_out.append(f"skipped {count:,} other file{'s' * (count > 1)} ({example})")
    if held:
        yield concatenate(held)
