"""Delimited text: its separator, its first rows, and then all rows as columns, with their line numbers.

pyarrow parses each block of lines. Python's `csv` takes the tiny and the irregular ones, and can name the faulty line.
"""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import reduce
from itertools import islice
from typing import NamedTuple

import numpy as np

from jaxwl._core.errors import InputError
from jaxwl._readers.cells import COMMA_NUMBER, SPREADSHEET_ERROR, Batch, batch_of, is_number, shown
from jaxwl._readers.files import File
from jaxwl._readers.options import SEPARATORS, ReadOptions

SAMPLE_ROWS = 60
_HEADER_ROWS = 10  # titles may lie above a header whose names are known
_SMALL_BLOCK = 1 << 11  # characters; below this, starting pyarrow's parser takes longer than `csv` does
_COMMENT = re.compile(rf"(?m)^[ \t]*(?!{SPREADSHEET_ERROR})[#%].*")
_NOTE = re.compile(r"(?m)(^|[ \t])[#%]+[ \t].*")
_ROW_OR_COMMENT = re.compile(r"(?m)^[#%]\w\S*[ \t]+\S+([ \t]+[-+.e0-9]+)*[ \t]*$")


class Row(NamedTuple):
    line: int
    cells: list[str]  # without the blank ones at the end


def simplified(name: str) -> str:
    """A column name without letter case, spaces and punctuation."""
    return re.sub(r"[\W_]", "", name.casefold())


class Table:
    """`comments` are the lines above the data, and `sample` the rows of the first `lines` below them."""

    header: Row | None = None  # some formats know it; otherwise the reader finds and sets it
    doubtful_comment = 0  # a line like "#name other", which could be a row

    def __init__(self, file: File, options: ReadOptions, sampled: int = SAMPLE_ROWS) -> None:
        self.file, self.options, self._sampled = file, options, sampled
        self.lines: list[tuple[int, str]] = []
        self.comments: list[tuple[int, str]] = []
        self.sample: list[Row] = []
        self.separator = SEPARATORS.get(options.separator or "", options.separator or "")
        self.scan()

    def scan(self) -> None:
        filled = (entry for entry in self.file.lines() if entry[1].strip(' \t,;|"'))
        while (entry := next(filled, None)) and _COMMENT.match(entry[1]):
            self.comments[SAMPLE_ROWS:] = [entry]  # only the first few and the last can matter
        self.lines = lines = [entry, *islice(filled, self._sampled - 1)] if entry else []
        self.separator = self.separator or self._separator([x for _, x in lines if not _NOTE.match(x)])
        whole = self.separator != " "  # so that a cell may hold what would start a note
        lines = [
            (at, x if whole and (self.separator in x or x[0] not in "#%") else _NOTE.sub("", x))
            for at, x in lines
        ]
        rows = (Row(number, self._tidied(cells)) for number, cells in self._records(lines, self.separator))
        self.sample = [row for row in rows if row.cells]

    def place(self, line: int) -> str:
        return f"{self.file}, line {line}"

    def first_rows(self) -> list[Row]:
        """The rows that may be the header. The last comment is one if it has as many cells as the next row."""
        if self.header:
            return [self.header]
        rows = self.sample[:_HEADER_ROWS]
        comment = [(number, line.lstrip("#% ")) for number, line in self.comments[-1:]]
        above = [Row(number, self._tidied(x)) for number, x in self._records(comment, self.separator)]
        return [row for row in above if len(row.cells) == len(rows[0].cells)] + rows

    def column(self, name: str, header: Sequence[str]) -> int:
        """The position of the column with that name, or with that number from 1."""
        for form in (str.strip, simplified):
            found = [position for position, other in enumerate(header) if form(other) == form(name)]
            if len(found) > 1:
                raise InputError(f"{self.file}: {len(found)} columns are named {name!r}")
            if found:
                return found[0]
        if name in map(str, range(1, len(header) + 1)):
            return int(name) - 1
        raise InputError(f"{self.file}: has no column {name!r} (it has {', '.join(map(shown, header[:20]))})")

    @property
    def start(self) -> int:
        """The first line below the header and the comments."""
        if self.header:
            return self.header.line + 1 + sum(cell.count("\n") for cell in self.header.cells)
        return self.comments[-1][0] + 1 if self.comments else 1

    def batches(self, width: int, kind: str = "string", blanks: bool = False) -> Iterator[Batch]:
        """All rows, blank ones too if `blanks`. Cells are text, unless a whole batch is of pyarrow's `kind`."""
        for first, block in (blocks := self._blocks()):
            batch = kind != "string" and self._regular(first, block, width, kind, blanks)
            batch = batch or self._regular(first, block, width, "string", blanks)
            if len((batch := batch or self._irregular(first, block, blocks, width, blanks)).lines):
                yield batch

    def _blocks(self) -> Iterator[tuple[int, str]]:
        """Only a list that is separated by spaces has comments among its rows."""
        for first, block in self.file.blocks():
            if (above := self.start - first) > 0:
                first, block = self.start, "".join(block.split("\n", above)[above:])
            if self.separator == " " and ("#" in block or "%" in block):
                block = _NOTE.sub("", block)
                if not self.header or self.header.line < self.sample[0].line:
                    if match := _ROW_OR_COMMENT.search(block):
                        self.doubtful_comment = first + block.count("\n", 0, match.start())
                    block = _COMMENT.sub("", block)
            if block:
                yield first, block

    def _regular(self, first: int, block: str, width: int, kind: str, blanks: bool) -> Batch | None:
        """The block, if each of its lines is one row."""
        import pyarrow as pa
        from pyarrow import csv as arrow

        if len(block) < _SMALL_BLOCK or self.options.decimal_comma:
            return None
        uneven = self.separator == " " and any(x in f"\n{block}" for x in ("  ", "\t", " \n", "\n "))
        if '"' in block and (uneven or f'{self.separator} "' in block):
            return None
        if uneven:
            block = "\n".join(map(" ".join, map(str.split, block.split("\n"))))
        names, data = list(map(str, range(width))), block.encode()
        try:
            table = arrow.read_csv(
                pa.py_buffer(data),
                arrow.ReadOptions(use_threads=False, block_size=len(data) + 1, column_names=names),
                arrow.ParseOptions(delimiter=self.separator, ignore_empty_lines=False),
                arrow.ConvertOptions(column_types=dict.fromkeys(names, kind), null_values=[]),
                memory_pool=pa.system_memory_pool(),  # its own keeps what it frees
            )
        except pa.ArrowInvalid:
            return None
        lines, columns = first + np.arange(len(table)), [x.chunk(0) for x in table.combine_chunks().columns]
        if kind != "string":
            return Batch(lines, columns)
        if '"' in block and (len(table) != block.count("\n") or columns[-1][-1].as_py().endswith("\n")):
            return None

        import pyarrow.compute as pc

        if " " in block or "\t" in block or not block.isascii():
            columns = list(map(pc.utf8_trim_whitespace, columns))
        if blanks or np.from_dlpack(pc.binary_length(columns[0])).all():
            return Batch(lines, columns)
        filled = pc.indices_nonzero(reduce(pc.add, map(pc.binary_length, columns)))
        return Batch(lines[np.from_dlpack(filled).astype(int)], [column.take(filled) for column in columns])

    def _irregular(
        self, first: int, block: str, following: Iterator[tuple[int, str]], width: int, blanks: bool
    ) -> Batch:
        rows = []
        for number, found in self._records(
            enumerate(block.split("\n")[:-1], first), self.separator, following
        ):
            cells = self._tidied(found)
            if len(cells) <= width <= len(found) or not cells:
                rows += [(number, *cells, *[""] * (width - len(cells)))] * bool(cells or blanks)
            elif not _NOTE.match(cells[0]):
                raise InputError(
                    f"{self.place(number)}: expected {width} values, but found {len(found)} in "
                    f"{shown(self.separator.join(found))}; start a title or a note with # and a space"
                )
        return batch_of(rows)

    def _records(
        self,
        lines: Iterable[tuple[int, str]],
        separator: str,
        following: Iterator[tuple[int, str]] | None = None,
    ) -> Iterator[tuple[int, list[str]]]:
        """Strict if there are `following` blocks, on which a quoted cell draws that runs past the last line."""
        pending, done = list(lines), 0

        def feed() -> Iterator[str]:
            for count, (_, line) in enumerate(pending, 1):
                yield (line.replace("\t", " ").strip() if separator == " " else line.rstrip(" ")) + "\n"
                if count == len(pending) and following and (more := next(following, None)):
                    pending.extend(enumerate(more[1].split("\n")[:-1], more[0]))

        reader = csv.reader(feed(), delimiter=separator, skipinitialspace=True, strict=bool(following))
        while done < len(pending):
            try:
                yield pending[done][0], next(reader)
            except csv.Error as error:
                cause = f"a quote is misplaced or a cell too long ({error})"
                raise InputError(f"{self.place(pending[done][0])}: {cause}") from None
            done = reader.line_num

    def _tidied(self, cells: list[str]) -> list[str]:
        cells = [cell.strip() for cell in cells]
        while cells and not cells[-1]:
            cells.pop()
        if self.options.decimal_comma:
            return [x.replace(".", "").replace(",", ".") if COMMA_NUMBER.fullmatch(x) else x for x in cells]
        return cells

    def _separator(self, lines: list[str]) -> str:
        """The first separator that splits all lines alike, or else most. Cells hold spaces, so those come last."""
        body = [line.split() for line in lines[1:] or lines]
        if body and all(len(row) == len(body[0]) > 1 and all(map(is_number, row)) for row in body):
            return "\t" if all(line.count("\t") == len(body[0]) - 1 for line in lines) else " "
        scores = {}
        for name, mark in SEPARATORS.items():
            marked = (x for x in lines if mark in x and not (mark == " " and re.search("[,;|] ", x)))
            widths = Counter(len(re.sub('"[^"]*"', "_", x).split(mark.strip(" ") or None)) for x in marked)
            scores[name] = max((count for width, count in widths.items() if width > 1), default=0)
        alike = [name for name, score in scores.items() if score == len(lines) > 0]
        if "space" in alike[1:] and alike[0] != "tab" and self.file.suffix not in (".csv", ".smi", ".smiles"):
            raise InputError(
                f"{self.file}: its cells may be separated in two ways; pass --separator {alike[0]} "
                "or --separator space (separator=)"
            )
        most = [name for name, score in scores.items() if score > len(lines) / 2]
        return SEPARATORS[(alike or most or [max(["comma", *scores], key=scores.__getitem__)])[0]]
