"""Adjacency matrices: in text tables, and in the files of Matrix Market, NumPy and MATLAB."""

import io
import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import dropwhile, pairwise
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
from jaxwl._readers.table import SAMPLE_ROWS, Row, Table

_WIDEST_EDGE_LIST = 4  # source, target, weight and time
_NUMBER_SHARE = 0.7  # of the cells; a few others are faults that the reader will name
_ENTRIES_IN_CHUNK = 1 << 22


def _square(table: Table) -> tuple[Row | None, bool, list[list[str]]] | None:
    """The header, whether rows have names, and the entries of the sample, if it fits a square matrix."""
    rows = list(dropwhile(lambda row: len(row.cells) == 1, table.sample))  # below any title
    if len(rows) < 2:
        return None
    first, width = rows[0].cells, len(rows[-1].cells)
    names = set(first[1 - width :])
    named = len(names) == width - 1 and {row.cells[0] for row in rows[1:]} <= names
    named = named and not (len(first) == width and cells.is_number(first[0]))
    numbered = len(rows) != width and first == list(map(str, range(width)))  # by pandas
    header = named or numbered or not any(map(cells.is_number, first))
    body = [row.cells[named:] for row in rows[header:]]
    numbers = sum(cells.is_number(cell.replace(",", ".")) for row in body for cell in row[:SAMPLE_ROWS])
    square = len(body) == width - named > 1 or width - named > len(body) > SAMPLE_ROWS // 2
    if not square or numbers < _NUMBER_SHARE * len(body) * min(width - named, SAMPLE_ROWS):
        return None
    return rows[0] if header else None, named, body


def has_matrix(table: Table) -> bool:
    """A small square must also be symmetric or have a zero diagonal, or it could be a list of edges."""
    if table.options.columns or not (found := _square(table)):
        return False
    header, named, body = found
    if named or len(body) < 3 or (header and named_ends(header.cells)):
        return named
    mirrored = body == list(map(list, zip(*body, strict=False)))
    hollow = all(row[at:] and cells.typed(row[at]) == 0 for at, row in enumerate(body))
    return len(body) > _WIDEST_EDGE_LIST or mirrored or hollow


def read_matrix_table(table: Table, report: Report) -> Iterator[GraphSet]:
    table.options.refuse(table.file, "a matrix", but=("weight",))
    table.header, named, _ = _square(table) or (None, False, [])
    width, blocks, names = len(table.sample[-1].cells), [], []
    for lines, columns in table.batches(width, "string" if named else "float64"):
        place = chunks.through(table.place, lines)
        names += columns[0].to_pylist() if named else []
        blocks.append(np.stack([cells.reals(column, place, "entry") for column in columns[named:]], axis=1))
    matrix = np.concatenate(blocks)
    if table.header and named:
        positions = {name: at for at, name in enumerate(table.header.cells[1 - width :])}
        if sorted(positions) != sorted(names):
            raise InputError(f"{table.file}: its rows and its columns do not have the same names")
        matrix = matrix[:, [positions[name] for name in names]]
    yield from_matrices([matrix], table.options, graph_place(table.file, 1))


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
