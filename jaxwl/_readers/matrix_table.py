"""An adjacency matrix as a table, with or without names for its rows and columns."""

from collections.abc import Iterator
from itertools import chain, dropwhile

import numpy as np

from jaxwl._core.errors import InputError
from jaxwl._graphs import GraphSet
from jaxwl._graphs.arrays import from_matrices
from jaxwl._readers import cells, chunks
from jaxwl._readers.edge_layout import named_ends
from jaxwl._readers.options import Report
from jaxwl._readers.table import SAMPLE_ROWS, Row, Table

_WIDEST_EDGE_LIST = 4  # source, target, weight and time
_NUMBER_SHARE = 0.7  # of the cells; a few others are faults that the reader will name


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
    """A small square could be a list of edges, unless it is symmetric, has a zero diagonal, or is all 0 and 1."""
    if table.options.columns or not (found := _square(table)):
        return False
    header, named, body = found
    values = [list(map(cells.typed, row[:SAMPLE_ROWS])) for row in body]
    two_edges = len(body) == 2 and all(isinstance(value, int) for row in values for value in row)
    if named or two_edges or (header and named_ends(header.cells)):
        return named
    mirrored = values == list(map(list, zip(*values, strict=False)))
    hollow = all(row[at : at + 1] == [0] for at, row in enumerate(values))
    return len(body) > _WIDEST_EDGE_LIST or mirrored or hollow or set(chain(*values)) == {0, 1}


def read_matrix_table(table: Table, report: Report) -> Iterator[GraphSet]:
    table.options.refuse(table.file, "a matrix", but=("weight",))
    table.header, named, _ = _square(table) or (None, False, [])
    width, blocks = len(table.sample[-1].cells), []
    names: list[str] = []
    for lines, columns in table.batches(width, "string" if named else "float64"):
        place = chunks.through(table.place, lines)
        names += columns[0].to_pylist() if named else []
        blocks.append(np.stack([cells.reals(column, place, "entry") for column in columns[named:]], axis=1))
    matrix = np.concatenate(blocks)
    if table.header and named:
        positions = {name: at for at, name in enumerate(table.header.cells[1 - width :])}
        if sorted(positions) != sorted(names):
            raise InputError(f"{table.file}: its rows and its columns do not have the same names")
        matrix = matrix.take([positions[name] for name in names], axis=1)
    yield from_matrices([matrix], table.options, lambda _: str(table.file))
