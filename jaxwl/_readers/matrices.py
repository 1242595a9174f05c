"""Adjacency matrices in the files of Matrix Market, NumPy and MATLAB, read by NumPy and SciPy."""

import io
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np

from jaxwl._core.errors import InputError
from jaxwl._graphs import GraphSet
from jaxwl._graphs.arrays import from_matrices
from jaxwl._graphs.build import shifted
from jaxwl._graphs.fields import listed, missing_name
from jaxwl._readers import chunks
from jaxwl._readers.documents import graph_place, parsing
from jaxwl._readers.files import File, list_files
from jaxwl._readers.options import ReadOptions, Report

_NUMBER_LINES = re.compile(r"(?:\s*%.*\n)*+[-+.0-9eE \t\n]*+")
_ENTRIES_IN_CHUNK = 1 << 22


def read_matrix_market(file: File, options: ReadOptions, report: Report) -> Iterator[GraphSet]:
    from scipy.io import mminfo, mmread

    # Some collections write the banner with one percent sign, and SciPy crashes on a stray character.
    text = re.sub(r"(?i)^\s*%+MatrixMarket", "%%MatrixMarket", file.text() + "\n", count=1)
    if stray := _NUMBER_LINES.sub("", text, count=1):
        line = text.count("\n") - stray.count("\n") + 1
        raise InputError(f"{file}, line {line}: {stray[0]!r} is no part of a number")
    content = text.encode()
    with parsing(file, "Matrix Market"):
        size, _, entries, *_ = mminfo(io.BytesIO(content))
        if entries > len(content):
            raise ValueError(f"it is too short for {entries:,} entries")
        chunks.check_isolated(str(file), size, entries)
        matrix = mmread(io.BytesIO(content))
    return _graphs(file, {"": matrix}, options, report)


def _arrays(file: File) -> dict[str, np.ndarray]:
    """The arrays in a `.npy` or `.npz` file. Pickles are refused."""
    arrays = {}
    with parsing(file, "NumPy data without pickles"), file.open() as stream:
        zipped = stream.read(2) == b"PK"
        for member in list_files(file.path, stream) if zipped else [file]:
            with member.open() as part:
                name = (member.member or "").removesuffix(".npy") if zipped else ""
                arrays[name] = np.lib.format.read_array(part, allow_pickle=False)
    return arrays


def read_numpy(file: File, options: ReadOptions, report: Report) -> Iterator[GraphSet]:
    arrays: dict[str, Any] = _arrays(file)
    if "header" in arrays:
        raise InputError(f"{file}: is a file that jaxwl wrote, and no graphs; `jaxwl info` describes it")
    if {"format", "shape", "data"} <= arrays.keys():
        from scipy.sparse import load_npz

        with parsing(file, "as a SciPy matrix"), file.open() as stream:
            chunks.check_isolated(str(file), int(arrays["shape"].max()), len(arrays["data"]))
            arrays = {"": load_npz(stream)}
    return _graphs(file, arrays, options, report)


def read_matlab(file: File, options: ReadOptions, report: Report) -> Iterator[GraphSet]:
    from scipy.io import loadmat

    with parsing(file, "MATLAB data of version 7 or earlier"):
        variables = loadmat(io.BytesIO(file.content())).items()
        arrays = dict(_unnested((name, value) for name, value in variables if not name.startswith("__")))
    return _graphs(file, arrays, options, report)


def _unnested(values: Iterable[tuple[str, Any]]) -> Iterator[tuple[str, Any]]:
    """The arrays in MATLAB's cells and structs. It stacks matrices along the last axis."""
    for name, value in values:
        if value.dtype.names:
            yield from _unnested((f"{name}.{field}", value[field]) for field in value.dtype.names)
        elif value.dtype == object:
            yield from _unnested((f"{name}.{at}", cell) for at, cell in enumerate(value.flat, 1))
        elif value.shape != (1, 1) or name.partition(".")[2].isdecimal():  # a scalar, unless it is in a cell
            stacked = value.ndim == 3 and value.shape[0] == value.shape[1]
            yield name, np.moveaxis(value, 2, 0) if stacked else value


def _graphs(
    file: File, arrays: Mapping[str, Any], options: ReadOptions, report: Report
) -> Iterator[GraphSet]:
    """Every square matrix and every stack of them, in the file's order. `target` names another array."""
    options.refuse(file, "a file of matrices", but=("weight", "target"))
    wanted = listed(options.target)
    if absent := [name for name in wanted if name not in arrays]:
        raise missing_name(str(file), absent[0], filter(None, arrays))
    shapes = {name: array.shape for name, array in arrays.items() if name not in wanted}
    if not (chosen := [name for name, x in shapes.items() if len(x) in (2, 3) and x[-1] == x[-2] > 0]):
        raise InputError(f"{file}: holds no square matrix; its shapes are {str(list(shapes.values()))[:200]}")
    report.offer(shapes, chosen)
    with parsing(file, "as a sparse matrix"):
        for array in filter(lambda array: hasattr(array, "check_format"), arrays.values()):
            array.check_format()
    matrices = [x for name in chosen for x in (arrays[name] if len(shapes[name]) == 3 else [arrays[name]])]
    targets = np.column_stack([np.squeeze(arrays[name]) for name in wanted]) if wanted else None
    if targets is not None and len(targets) != len(matrices):
        raise InputError(f"{file}: has {len(targets):,} targets for {len(matrices):,} graphs")
    targets = targets[:, 0] if targets is not None and targets.shape[1] == 1 else targets
    place, report.total = graph_place(file, len(matrices)), len(matrices)
    bounds = chunks.chunk_bounds(np.array([x.size for x in matrices], np.int64), _ENTRIES_IN_CHUNK).tolist()
    for start, stop in pairwise(bounds):
        graphs = from_matrices(matrices[start:stop], options, shifted(place, start))
        yield replace(graphs, targets=None if targets is None else targets[start:stop])
