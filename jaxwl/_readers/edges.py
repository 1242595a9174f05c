"""Edge lists: one graph a file, or many in a table with a graph-id column, whose rows come in any order."""

import ast
import re
import unicodedata
from collections.abc import Iterator
from itertools import compress, pairwise
from typing import Any, NamedTuple

import numpy as np

from jaxwl._core.errors import InputError
from jaxwl._graphs import GraphSet, Places, build_graphs
from jaxwl._graphs.build import Place
from jaxwl._graphs.fields import listed, missing_name
from jaxwl._graphs.labels import label_codes
from jaxwl._readers import chunks
from jaxwl._readers.cells import is_blank, is_number, shown, typed, typed_targets
from jaxwl._readers.edge_layout import ASK, EdgeTable, Layout, find_layout
from jaxwl._readers.files import File
from jaxwl._readers.numbers import plain_integers
from jaxwl._readers.options import ReadOptions, Report
from jaxwl._readers.table import simplified

_WHOLE = re.compile(r"([+-]?(?:0|[1-9][0-9]{0,17}))(?:\.0*)?")
_EXPONENT = re.compile(r"-?[0-9](\.[0-9]+)?[eE]\+[0-9]+")
_SEVERAL_NUMBERS = re.compile(r"[0-9.+-]+(\s+[0-9.+-]+)+")
_GRAPHS_IN_CHUNK = 1 << 13


class _Batch(NamedTuple):
    lines: np.ndarray
    columns: Any  # each an array of integers or a list of text


def read_edges(file: File, options: ReadOptions, report: Report) -> Iterator[GraphSet]:
    options.refuse(file, "an edge list", but=("weight", "edge_label", "target"))
    table = EdgeTable(file)
    if not table.sample:
        return
    layout = find_layout(table, options)
    roles = [layout.names[at] for at in (*layout.ends, layout.graph) if at is not None]
    used = list(
        map(
            simplified,
            [*roles, *listed(options.weight), *listed(options.edge_label), *listed(options.target)],
        )
    )
    report.offer([name for name in layout.names if name and simplified(name) not in used])
    graphs, nodes = _Graphs(table, layout, options), _Nodes(table, layout)
    with chunks.Buckets(str(file)) as buckets:
        for batch in _batches(table, layout):
            columns = {"lines": batch.lines, "graphs": graphs.number(batch)}
            columns["ends"] = nodes.codes(batch)
            columns |= _edge_values(table, layout, batch, options)
            buckets.add(graphs.chunk_of(columns["graphs"]), columns)
            table.data.clear()
        if not options.columns:
            nodes.check_for_strays(single=layout.graph is None)
        ids, targets = graphs.ids(), graphs.targets()
        report.total = len(ids)
        for chunk, (start, stop) in enumerate(pairwise([*graphs.chunk_starts, len(ids)])):
            edges: Any = buckets.pop(chunk)
            sizes, ends = _renumbered(edges.pop("graphs") - start, edges.pop("ends"))
            if nodes.has_words:
                ends = _by_first_mention(sizes, ends)
            places = Places(edge=chunks.through(table.place, edges.pop("lines")))
            yield build_graphs(
                sizes,
                ends[:, 1],
                ends[:, 0],
                ids=None if layout.graph is None else ids[start:stop],
                targets=None if targets is None else targets[start:stop],
                symmetrize=options.symmetrize,
                places=places,
                **edges,
            )


def _batches(table: EdgeTable, layout: Layout) -> Iterator[_Batch]:
    width, separator = len(layout.names), table.separator
    blocks = table.blocks_from(layout.start)
    for first, block in blocks:
        lines = np.arange(first, first + block.count("\n"))
        spacing = separator + " " if separator + " " in block[:200] else separator
        integers = plain_integers(block, spacing, leading_zeros=False)
        if integers is not None and integers.shape[1] == width:
            yield _Batch(lines, integers.T)
        elif (cells := _regular_cells(block, spacing, width)) is not None:
            yield _Batch(lines, [cells[at::width] for at in range(width)])
        elif rows := table.rows(first, block, blocks, width):
            yield _Batch(
                np.array([row.line for row in rows]), list(zip(*(row.cells for row in rows), strict=True))
            )


def _regular_cells(block: str, separator: str, width: int) -> list[str] | None:
    """All cells in order, if every line is `width` bare cells: then no CSV parser is needed."""
    cell = rf"[^\s\"#%{re.escape(separator[0])}]++"
    if re.fullmatch(rf"(?:{cell}(?:{re.escape(separator)}{cell}){{{width - 1}}}\n)*+", block):
        return block.replace(separator, "\n").split("\n")[:-1]
    return None


def _name(cell: str) -> int | str:
    """A node or graph id. 7, +7, 7.0 and 7e+00 are one id; 007, 7.10 and 7e0 are text."""
    if match := _WHOLE.fullmatch(cell):
        return int(match[1])
    if _EXPONENT.fullmatch(cell) and abs(value := float(cell)) < 2**53 and value.is_integer():
        return int(value)
    return unicodedata.normalize("NFC", cell)


def _integers(column: Any) -> np.ndarray | None:
    if isinstance(column, np.ndarray):
        return column
    table = plain_integers("\n".join(column) + "\n", ",", leading_zeros=False)
    return table[:, 0] if table is not None and table.shape == (len(column), 1) else None


class _Nodes:
    """Node ids as 64-bit codes, and the signs that a row taken for an edge was none."""

    def __init__(self, table: EdgeTable, layout: Layout) -> None:
        self._table, self._layout = table, layout
        self._rows = self._word_rows = 0
        self._first_word = (0, "")
        self._first_edge: list[int] = []
        self._first_line = self._highest = 0

    @property
    def has_words(self) -> bool:
        return self._word_rows > 0

    def codes(self, batch: _Batch) -> np.ndarray:
        self._refuse_second_header(batch)
        columns, worded = [], np.zeros(len(batch.lines), bool)
        for at in self._layout.ends:
            cells = batch.columns[at]
            if (codes := _integers(cells)) is None:
                numbers = {cell: number for number, cell in enumerate(dict.fromkeys(cells))}
                rows = np.fromiter(map(numbers.__getitem__, cells), np.int64, len(cells))
                names = list(map(_name, numbers))
                words = np.array([isinstance(name, str) for name in names])
                for cell in compress(numbers, words):
                    if cause := self._fault(cell):
                        raise InputError(
                            f"{self._table.place(batch.lines[cells.index(cell)])}: {shown(cell)} {cause}"
                        )
                if words.any() and not self._first_word[0]:
                    row = int(words[rows].argmax())
                    self._first_word = int(batch.lines[row]), cells[row]
                codes, worded = label_codes(names, str)[rows], worded | words[rows]
            columns.append(codes)
        pairs = np.stack(columns, axis=1)
        if not self._rows:
            self._first_edge, self._first_line = pairs[0].tolist(), int(batch.lines[0])
        self._highest = max(self._highest, int(pairs[not self._rows :].max(initial=0)))
        self._rows, self._word_rows = self._rows + len(pairs), self._word_rows + int(worded.sum())
        return pairs

    def _fault(self, word: str) -> str | None:
        if not word or _SEVERAL_NUMBERS.fullmatch(word):
            return "is not one node id; check the separators"
        if word[0] in "#%" and self._table.tight_comment:
            return f"is a node id, but line {self._table.tight_comment} starts alike and is a comment; quote such ids"
        return None

    def _refuse_second_header(self, batch: _Batch) -> None:
        names = tuple(self._layout.names[at] for at in self._layout.ends)
        columns = [batch.columns[at] for at in self._layout.ends]
        if self._layout.start > 1 and not isinstance(columns[0], np.ndarray) and names[0] in columns[0]:
            for line, *edge in zip(batch.lines, *columns, strict=True):
                if tuple(edge) == names:
                    raise InputError(
                        f"{self._table.place(line)}: repeats the header; keep one table in a file"
                    )

    def check_for_strays(self, *, single: bool) -> None:
        if 0 < self._word_rows <= 2 and self._rows >= 4 * self._word_rows:
            line, word = self._first_word
            cause = f"{shown(word)} is text, where the other node ids are whole numbers"
        elif (
            single
            and self._rows > 3
            and self._first_edge in ([self._highest + more, self._rows - 1] for more in (0, 1))
        ):
            line, cause = self._first_line, "this may be an edge, or the counts of nodes and edges"
        else:
            return
        raise InputError(
            f"{self._table.place(line)}: {cause}; start the line with # if it is no edge, or {ASK}"
        )


class _Graphs:
    """Numbers the graphs as they first appear, and gives each a chunk and its targets."""

    def __init__(self, table: EdgeTable, layout: Layout, options: ReadOptions) -> None:
        self._table, self._column = table, layout.graph
        self._target_columns = [table.column(name, layout.names) for name in listed(options.target)]
        self._numbers: dict[int | str, int] = {}
        self._targets: dict[int, tuple[int, tuple[str, ...]]] = {}
        self.chunk_starts: list[int] = []
        self._rows_in_chunk = 0

    def number(self, batch: _Batch) -> np.ndarray:
        count, known = len(batch.lines), len(self._numbers)
        cells: Any = np.zeros(count, np.int64) if self._column is None else batch.columns[self._column]
        column = np.array(cells, object) if (integers := _integers(cells)) is None else integers
        starts = np.flatnonzero(np.concatenate([[True], column[1:] != column[:-1]]))
        names = column[starts].tolist()
        if integers is None:
            if blanks := list(filter(is_blank, names)):
                raise InputError(
                    f"{self._table.place(batch.lines[cells.index(blanks[0])])}: the graph id is blank"
                )
            names = list(map(_name, names))
        runs = [self._numbers.setdefault(name, len(self._numbers)) for name in names]
        numbers = np.repeat(np.array(runs, np.int32), np.diff(starts, append=count))
        if known < len(self._numbers) and (not known or self._rows_in_chunk >= 2 * chunks.CHUNK_NODES):
            self.chunk_starts.append(known)
            self._rows_in_chunk = 0
        while len(self._numbers) - self.chunk_starts[-1] > _GRAPHS_IN_CHUNK:
            self.chunk_starts.append(self.chunk_starts[-1] + _GRAPHS_IN_CHUNK)
        self._rows_in_chunk += count
        if self._target_columns:
            self._note_targets(batch, numbers)
        return numbers

    def _note_targets(self, batch: _Batch, numbers: np.ndarray) -> None:
        rows = zip(*(map(str, batch.columns[at]) for at in self._target_columns), strict=True)
        for line, number, cells in zip(batch.lines.tolist(), numbers.tolist(), rows, strict=True):
            first_line, first = self._targets.setdefault(number, (line, cells))
            if cells != first and list(map(typed, cells)) != list(map(typed, first)):
                raise InputError(
                    f"{self._table.place(line)}: the graph has another target on line {first_line}"
                )

    def chunk_of(self, numbers: np.ndarray) -> np.ndarray:
        return np.searchsorted(self.chunk_starts, numbers, side="right") - 1

    def ids(self) -> np.ndarray:
        return np.array(list(self._numbers))

    def targets(self) -> np.ndarray | None:
        if not self._targets:
            return None
        lines, rows = zip(*self._targets.values(), strict=True)
        return typed_targets(zip(*rows, strict=True), lambda graph: self._table.place(lines[graph]))


def _edge_values(
    table: EdgeTable, layout: Layout, batch: _Batch, options: ReadOptions
) -> dict[str, np.ndarray]:
    place = chunks.through(table.place, batch.lines)
    values = {}
    for key, names in options.edge_names().items():
        if table.data:
            columns = [_from_dictionaries(table, batch, name, place) for name in listed(names)]
        else:
            columns = [batch.columns[table.column(name, layout.names)] for name in listed(names)]
        if key == "weights":
            values[key] = _reals(columns[0], place)
        else:
            rows = zip(*([typed(str(cell)) for cell in column] for column in columns), strict=True)
            values[key] = label_codes(list(rows), place)
    return values


def _from_dictionaries(table: EdgeTable, batch: _Batch, name: str, place: Place) -> list[str]:
    cells = []
    for row, line in enumerate(batch.lines.tolist()):
        text = table.data.get(line, "{}")
        try:
            record = dict(ast.literal_eval(text[:10_000]))
        except (ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
            raise InputError(f"{place(row)}: {shown(text)} is not a dictionary of plain values") from None
        if name not in record:
            raise missing_name(place(row), name, record)
        cells.append(str(record[name]))
    return cells


def _reals(cells: Any, place: Place) -> np.ndarray:
    try:
        return np.array(cells, np.float64)
    except ValueError:
        row = next(row for row, cell in enumerate(cells) if not is_number(cell))
        raise InputError(f"{place(row)}: the weight {shown(cells[row])} is not a number like 0.25") from None


def _renumbered(graphs: np.ndarray, codes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Graph sizes, and the ends of the edges with nodes numbered graph by graph."""
    distinct, ranks = _ranks(codes)
    if not graphs.any():
        return np.array([len(distinct)]), ranks
    nodes, ranks = _ranks(graphs[:, None].astype(np.int64) * len(distinct) + ranks)
    return np.bincount(nodes // len(distinct)), ranks


def _by_first_mention(sizes: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """Number named nodes in the file's order, since their codes have no order that a user could follow."""
    firsts = np.full(sizes.sum(), ends.size)
    np.minimum.at(firsts, ends.ravel(), np.arange(ends.size))
    return np.argsort(np.lexsort((firsts, np.repeat(np.arange(len(sizes)), sizes))))[ends]


def _ranks(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """`np.unique` with the inverse, and without a sort where the values are dense."""
    low, high = int(values.min()), int(values.max())
    if high - low > 8 * values.size:
        distinct, ranks = np.unique(values, return_inverse=True)
        return distinct, ranks.reshape(values.shape)
    present = np.zeros(high - low + 1, bool)
    present[values := values - low] = True
    return np.flatnonzero(present) + low, (np.cumsum(present, dtype=np.int32) - 1)[values]
