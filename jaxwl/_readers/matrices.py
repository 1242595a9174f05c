"""Adjacency matrices: in text tables, and in the files of Matrix Market, NumPy and MATLAB."""

import io
import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np

from jaxwl._core.errors import InputError
from jaxwl._graphs import GraphSet
from jaxwl._graphs.arrays import from_matrices
from jaxwl._graphs.build import shifted
from jaxwl._graphs.fields import listed, missing_name
from jaxwl._readers import cells, chunks
from jaxwl._readers.documents import graph_place, parsing
from jaxwl._readers.edge_layout import named_ends
from jaxwl._readers.files import File, list_files
from jaxwl._readers.options import ReadOptions, Report
from jaxwl._readers.table import SAMPLE_ROWS, Table

_WIDEST_EDGE_LIST = 4  # source, target, weight and time
_ENTRIES_IN_CHUNK = 1 << 22


def _margins(table: Table) -> tuple[int, int] | None:
    """The rows and columns of names around a square of numbers, if the sample fits one."""
    rows = [row.cells for row in table.sample]
    numbered = len(rows) != len(rows[0]) and rows[0] == list(map(str, range(len(rows[0]))))  # by pandas
    for top, left in ((0, 0), (1, 1), (1, 0), (0, 1))[numbered:]:
        body, size = [row[left:] for row in rows[top:]], len(rows[-1]) - left
        square = len(body) == size > 1 or size > len(body) > SAMPLE_ROWS // 2
        numbers = square and all(len(row) == size and all(map(cells.is_number, row[:99])) for row in body)
        if numbers and (not top * left or [row[0] for row in rows[1:]] == rows[0][-size:][: len(body)]):
            return top, left
    return None


def has_matrix(table: Table) -> bool:
    """A small square must also be symmetric or have a zero diagonal, or it could be a list of edges."""
    if table.options.columns or not (margins := _margins(table)):
        return False
    top, left = margins
    body = [row.cells[left:] for row in table.sample[top:]]
    if top * left or len(body[0]) < 3 or named_ends(table.sample[0].cells):
        return bool(top * left)
    square = np.array(body, float) if len(body[0]) <= _WIDEST_EDGE_LIST else np.zeros((1, 1))
    return bool((square == square.T).all() or not square.diagonal().any())


def read_matrix_table(table: Table, report: Report) -> Iterator[GraphSet]:
    table.options.refuse(table.file, "a matrix", but=("weight",))
    top, left = _margins(table) or (0, 0)
    width = len(table.sample[-1].cells)
    table.header = table.sample[0] if top else None
    names, blocks = table.sample[0].cells[left - width :], []
    for lines, columns in table.batches(width, "string" if left else "float64"):
        place = chunks.through(table.place, lines)
        if top * left and (found := columns[0].to_pylist()) != names[sum(map(len, blocks)) :][: len(lines)]:
            raise InputError(
                f"{place(0)}: the rows from {cells.shown(found[0])} are not named as the columns are"
            )
        blocks.append(np.stack([cells.reals(column, place, "entry") for column in columns[left:]], axis=1))
    yield from_matrices([np.concatenate(blocks)], table.options, graph_place(table.file, 1))


def read_matrix_market(file: File, options: ReadOptions, report: Report) -> Iterator[GraphSet]:
    from scipy.io import mminfo, mmread

    # Some collections write the banner with one percent sign, and SciPy crashes on a stray character.
    text = re.sub(r"(?i)^\s*%+MatrixMarket", "%%MatrixMarket", file.text() + "\n", count=1)
    if stray := re.compile(r"[^-+.0-9eE \t\n]").search(text, re.match(r"(\s*%.*\n)*+", text).end()):  # type: ignore
        raise InputError(
            f"{file}, line {text.count(chr(10), 0, stray.start()) + 1}: {stray[0]!r} is no number"
        )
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

    def opened(name: str, value: Any) -> dict[str, Any]:
        """The arrays in a variable, through its cells and structs. MATLAB stacks along the last axis."""
        if value.dtype.names or value.dtype == object:
            parts = (
                [(x, value[x]) for x in value.dtype.names] if value.dtype.names else enumerate(value.flat, 1)
            )
            return {key: x for at, part in parts for key, x in opened(f"{name}.{at}", part).items()}
        return {
            name: np.moveaxis(value, 2, 0) if value.ndim == 3 and value.shape[0] == value.shape[1] else value
        }

    with parsing(file, "MATLAB data of version 7 or earlier"):
        variables = loadmat(io.BytesIO(file.content())).items()
        arrays = {
            key: x for name, value in variables if name[:2] != "__" for key, x in opened(name, value).items()
        }
    return _graphs(file, arrays, options, report)


def _graphs(
    file: File, arrays: Mapping[str, Any], options: ReadOptions, report: Report
) -> Iterator[GraphSet]:
    """Every square matrix and every stack of them, in the file's order. `target` names another array."""
    options.refuse(file, "a file of matrices", but=("weight", "target"))
    wanted = listed(options.target)
    if absent := [name for name in wanted if name not in arrays]:
        raise missing_name(str(file), absent[0], filter(None, arrays))
    shapes = {name: array.shape for name, array in arrays.items() if name not in wanted}
    square = [name for name, x in shapes.items() if len(x) in (2, 3) and x[-1] == x[-2] > 0]
    chosen = [
        name for name in square if shapes[name] != (1, 1) or name.partition(".")[2].isdecimal()
    ] or square  # MATLAB's scalars
    if not chosen:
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
