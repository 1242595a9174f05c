"""Edge lists: one graph a file, or many in a table with a graph-id column, whose rows come in any order."""

import re
import unicodedata
from collections.abc import Iterator
from contextlib import suppress
from itertools import pairwise

import numpy as np

from jaxwl._core.errors import InputError
from jaxwl._graphs import GraphSet, Places, build_graphs
from jaxwl._graphs.fields import listed
from jaxwl._graphs.labels import label_codes
from jaxwl._graphs.weights import IGNORE_WEIGHTS
from jaxwl._readers import cells, chunks
from jaxwl._readers.cells import Batch, Cells, cells_of, distinct, shown
from jaxwl._readers.edge_layout import Layout, columns_hint, find_layout
from jaxwl._readers.options import Report
from jaxwl._readers.table import Table

_WHOLE = re.compile(r"([+-]?(?:0|[1-9][0-9]{0,17}))(?:\.0*)?")
_EXPONENT = re.compile(r"-?[0-9](\.[0-9]+)?[eE]\+[0-9]+")
_SUSPECT = re.compile(rf"{cells.SPREADSHEET_ERROR}|[0-9.+-]+\s+[0-9#%]")  # an error value, or several cells
_INVISIBLE = str.maketrans("\u00a0\u2007\u202f", "   ", "\u200b\ufeff")  # no-break and zero-width spaces
_GRAPHS_IN_CHUNK = 1 << 13


def read_edges(table: Table, report: Report) -> Iterator[GraphSet]:
    options = table.options
    options.refuse(table.file, "an edge list", but=("weight", "edge_label", "target"))
    layout = find_layout(table)
    graphs, nodes = _Graphs(table, layout), _Nodes(table, layout)
    weight = [table.column(name, layout.names) for name in listed(options.weight_name(layout.names))]
    labels = [table.column(name, layout.names) for name in listed(options.edge_label)]
    used = {*layout.ends, layout.graph, *graphs.target_columns, *weight, *labels}
    report.offer([name for at, name in enumerate(layout.names) if name and at not in used])
    with chunks.Buckets(str(table.file)) as buckets:
        for batch in table.batches(len(layout.names)):
            columns = {"lines": batch.lines, "graphs": graphs.number(batch), "ends": nodes.codes(batch)}
            place = chunks.through(table.place, batch.lines)
            for at in weight:
                columns["weights"] = cells.reals(batch.columns[at], place, "weight", f", or {IGNORE_WEIGHTS}")
            if labels:
                columns["edge_labels"] = cells.typed_labels([batch.columns[at] for at in labels], place)
            buckets.add(graphs.chunk_of(columns["graphs"]), columns)
        if not options.columns:
            nodes.check_for_strays()
        ids, targets = np.array(list(graphs.numbers)), graphs.targets()
        report.total = len(ids)
        for chunk, (start, stop) in enumerate(pairwise([*graphs.chunk_starts, len(ids)])):
            edges = buckets.pop(chunk)
            sizes, ends = _renumbered(edges.pop("graphs") - start, edges.pop("ends"), layout.bipartite)
            if nodes.word_rows:
                ends = _by_first_mention(sizes, ends)
            yield build_graphs(
                sizes,
                ends[:, 1],
                ends[:, 0],
                ids=None if layout.graph is None else ids[start:stop],
                targets=None if targets is None else targets[start:stop],
                fields=options,
                places=Places(edge=chunks.through(table.place, edges.pop("lines"))),
                **cells.coded(edges),
            )


def _name(cell: str) -> int | str:
    """A node or graph id. 7, +7, 7.0 and 7e+00 are one id; 007, 7.10 and 7e0 are text."""
    cell = cell if cell.isascii() else unicodedata.normalize("NFC", cell.translate(_INVISIBLE).strip())
    if match := _WHOLE.fullmatch(cell):
        return int(match[1])
    if _EXPONENT.fullmatch(cell) and abs(value := float(cell)) < 2**53 and value.is_integer():
        return int(value)
    return cell


def _integers(column: Cells) -> np.ndarray | None:
    """The ids, if all are whole numbers in their plainest spelling."""
    offsets = np.frombuffer(column.buffers()[1], np.int32)[column.offset :][: len(column) + 1]
    if (lengths := np.diff(offsets)).min() > 0 and lengths.max() <= 18:
        firsts = np.frombuffer(column.buffers()[2], np.uint8).take(offsets[:-1])
        if (((firsts > ord("0")) | (lengths == 1)) & (firsts <= ord("9"))).all():
            with suppress(ValueError):
                return np.from_dlpack(column.cast("int64"))
    return None


class _Nodes:
    """Node ids as 64-bit codes, and the signs that a row taken for an edge was none."""

    def __init__(self, table: Table, layout: Layout) -> None:
        self._table, self._layout = table, layout
        self._rows = self.word_rows = self._highest = self._first_line = 0
        self._first_word = ""
        self._first_edge: list[int] = []

    def codes(self, batch: Batch) -> np.ndarray:
        table, layout = self._table, self._layout
        codes, words = zip(*(self._column(batch, at) for at in layout.ends), strict=True)
        pairs = np.stack(codes, axis=1)
        if (worded := np.count_nonzero(words[0] | words[1])) and table.header and not table.options.columns:
            header = label_codes([_name(layout.names[at]) for at in layout.ends], str)
            if table.header.line and len(lines := batch.lines[(pairs == header).all(axis=1)]):
                raise InputError(f"{table.place(lines[0])}: repeats the header; keep one table in a file")
        if not self._rows:
            self._first_edge, self._first_line = pairs[0].tolist(), int(batch.lines[0])
        self._highest = max(self._highest, int(pairs[not self._rows :].max(initial=0)))
        self._rows, self.word_rows = self._rows + len(pairs), self.word_rows + int(worded)
        return pairs

    def _column(self, batch: Batch, at: int) -> tuple[np.ndarray, np.ndarray]:
        """The codes of one end, and where its ids are text."""
        if (codes := _integers(batch.columns[at])) is not None:
            return codes, np.zeros(len(codes), bool)
        texts, rows = distinct(batch.columns[at])
        names = list(map(_name, texts))
        for number, name in enumerate(names):
            if isinstance(name, str):
                odd = not self._layout.named and _SUSPECT.match(name)
                if odd or not name or not self._first_word:
                    word = f"{self._table.place(batch.lines[rows == number][0])}: {shown(name)}"
                    if odd or not name:
                        hint = columns_hint(self._table, self._layout)
                        raise InputError(f"{word} is not one node id" + f"; if it is, {hint}" * bool(odd))
                    self._first_word = word
        return label_codes(names, str)[rows], np.array([isinstance(name, str) for name in names])[rows]

    def check_for_strays(self) -> None:
        table, layout = self._table, self._layout
        counts = [[self._highest + more, self._rows - 1] for more in (0, 1)]
        if 0 < self.word_rows <= 2 and self._rows >= 4 * self.word_rows:
            doubt = f"{self._first_word} is text among whole numbers; remove the line if it is no edge"
        elif layout.graph is None and not table.header and self._rows > 3 and self._first_edge in counts:
            doubt = f"{table.place(self._first_line)}: may be the counts of nodes and edges; remove it if so"
        elif self.word_rows and table.doubtful_comment and not table.header:
            doubt = f"{table.place(table.doubtful_comment)}: may be no comment; add a header if it is an edge"
        else:
            return
        raise InputError(f"{doubt}, or else {columns_hint(table, layout)}")


class _Graphs:
    """Numbers the graphs as they first appear, and gives each a chunk and its targets."""

    def __init__(self, table: Table, layout: Layout) -> None:
        self._table, self._column = table, layout.graph
        self.target_columns = [table.column(name, layout.names) for name in listed(table.options.target)]
        self.numbers: dict[int | str, int] = {}
        self._targets: dict[int, tuple[int, tuple[str, ...]]] = {}
        self.chunk_starts: list[int] = []
        self._rows_in_chunk = 0

    def number(self, batch: Batch) -> np.ndarray:
        count, known = len(batch.lines), len(self.numbers)
        names: list[int | str] = [0]
        rows: np.ndarray = np.zeros(count, int)
        if self._column is not None:
            encoded = batch.columns[self._column].dictionary_encode()
            rows, integers = np.from_dlpack(encoded.indices), _integers(encoded.dictionary)
            names = (
                list(map(_name, encoded.dictionary.to_pylist())) if integers is None else integers.tolist()
            )
        if blank := [at for at, name in enumerate(names) if isinstance(name, str) and cells.is_blank(name)]:
            raise InputError(f"{self._table.place(batch.lines[rows == blank[0]][0])}: the graph id is blank")
        numbers = np.array([self.numbers.setdefault(name, len(self.numbers)) for name in names], np.int32)
        numbers = numbers[rows]
        if known < len(self.numbers) and (not known or self._rows_in_chunk >= 2 * chunks.CHUNK_NODES):
            self.chunk_starts.append(known)
            self._rows_in_chunk = 0
        while len(self.numbers) - self.chunk_starts[-1] > _GRAPHS_IN_CHUNK:
            self.chunk_starts.append(self.chunk_starts[-1] + _GRAPHS_IN_CHUNK)
        self._rows_in_chunk += count
        targets = zip(*(batch.columns[at].to_pylist() for at in self.target_columns), strict=True)
        for row, line, number in zip(targets, map(int, batch.lines), map(int, numbers), strict=False):
            first_line, first = self._targets.setdefault(number, (line, row))
            if row != first and list(map(cells.typed, row)) != list(map(cells.typed, first)):
                raise InputError(
                    f"{self._table.place(line)}: the graph has another target on line {first_line}"
                )
        return numbers

    def chunk_of(self, numbers: np.ndarray) -> np.ndarray:
        return np.searchsorted(self.chunk_starts, numbers, side="right") - 1

    def targets(self) -> np.ndarray | None:
        if not self._targets:
            return None
        lines, rows = zip(*self._targets.values(), strict=True)
        columns = map(cells_of, zip(*rows, strict=True))
        return cells.typed_targets(columns, lambda graph: self._table.place(lines[graph]))


def _renumbered(graphs: np.ndarray, codes: np.ndarray, bipartite: bool) -> tuple[np.ndarray, np.ndarray]:
    """Graph sizes, and the ends of the edges with nodes numbered graph by graph."""
    names, ranks = _ranks(codes)
    if bipartite:
        names, ranks = _ranks(ranks + np.array([0, len(names)]))
    if not graphs.any():
        return np.array([len(names)]), ranks
    nodes, ranks = _ranks(graphs[:, None].astype(np.int64) * len(names) + ranks)
    return np.bincount(nodes // len(names)), ranks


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
