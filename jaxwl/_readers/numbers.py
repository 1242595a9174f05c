"""Files of rows without a header, as the TU and OGB formats have them."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np

from jaxwl._core.errors import InputError
from jaxwl._graphs.labels import label_codes
from jaxwl._readers.cells import SPREADSHEET_ERROR, is_number, shown, typed
from jaxwl._readers.files import File

_DIGITS = b"0123456789"
_DTYPES: dict[str, tuple[type, ...]] = {
    "integer": (np.int64,),
    "label": (np.int64,),
    "plain": (np.int64, np.float64),
    "real": (np.float64,),
    "text": (),
}


def plain_integers(block: str, separator: str, *, leading_zeros: bool = True) -> np.ndarray | None:
    """The table in `block` if it is nothing but unsigned integers, at several times a CSV parser's speed."""
    text, mark = block.encode(), separator.encode()
    if len(mark) > 1:
        text, mark = text.replace(mark, mark[:1]), mark[:1]
    skeleton = text.translate(None, _DIGITS)
    width = skeleton.index(b"\n") + 1
    rows = len(skeleton) // width
    if skeleton != (mark * (width - 1) + b"\n") * rows or len(text) < 2 * len(skeleton):
        return None
    text = text.replace(mark, b" ")
    if not leading_zeros:
        characters = np.frombuffer(b" " + text, np.uint8)
        zero = _DIGITS[0]
        if ((characters[:-2] < zero) & (characters[1:-1] == zero) & (characters[2:] >= zero)).any():
            return None
    values = np.fromstring(text, np.int64, sep=" ")
    return values.reshape(rows, width) if len(values) == rows * width and values.max() < 10**18 else None


def _lines(block: str) -> Iterator[str]:
    return (match[0] for match in re.finditer(".+", block))


def _is_row(line: str) -> bool:
    return line.strip().strip(" \t,;")[:1] not in ("", "#", "%") or bool(SPREADSHEET_ERROR.match(line))


class Rows:
    """The rows of a file, in order.

    `kind` is "integer", "real", "plain" (either, as written), "label" (one code a row) or "text".
    """

    def __init__(self, file: File, kind: str, width: int | None = None, *, keep_blanks: bool = False) -> None:
        self.file, self.kind, self.width = file, kind, width
        self._keep_blanks = keep_blanks
        self._separator: str | None = None
        self._taken = 0
        self._rest: np.ndarray | None = None
        self._blocks = self._parsed()

    def __iter__(self) -> Iterator[np.ndarray]:
        return self._blocks

    def place(self, row: int) -> str:
        """File and line of a row. It reads the file again, so that only errors pay for line numbers."""
        for first, block in self.file.blocks():
            numbered = enumerate(block.split("\n")[:-1], first)
            lines = [number for number, line in numbered if self._keep_blanks or _is_row(line)]
            if row < len(lines):
                return f"{self.file}, line {lines[row]}"
            row -= len(lines)
        return str(self.file)

    def whole(self) -> np.ndarray:
        return self._joined(list(self))

    def take(self, count: int, total: int | None, noun: str) -> np.ndarray:
        """The next `count` rows of a file that must hold one for each of `total` things, if known."""
        parts = [] if self._rest is None else [self._rest]
        held = sum(map(len, parts))
        self._taken += count
        last = self._taken == total
        while (held < count or (last and held == count)) and (block := next(self._blocks, None)) is not None:
            parts.append(block)
            held += len(block)
        if held < count or (last and held > count):
            found = self._taken - count + held + sum(map(len, self._blocks))
            expected = "more" if total is None else f"{total:,}"
            raise InputError(f"{self.file}: has {found:,} rows, but there are {expected} {noun}")
        rows = self._joined(parts)
        self._rest = rows[count:]
        return rows[:count]

    def _joined(self, parts: list[np.ndarray]) -> np.ndarray:
        if not parts:
            return np.empty((0, self.width or 1), np.int64)
        return parts[0] if len(parts) == 1 else np.concatenate(parts)

    def _parsed(self) -> Iterator[np.ndarray]:
        done = 0
        for _, block in self.file.blocks():
            if self._separator is None:
                if (first := next(filter(_is_row, _lines(block)), None)) is None:
                    continue
                self._separator = next((mark for mark in (";", ", ", ",", "\t") if mark in first), " ")
                self.width = self.width or len(self._cells(first))

            def place(row: int, done: int = done) -> str:
                return self.place(done + row)

            table = None if self.kind == "text" else plain_integers(block, self._separator)
            if table is None or table.shape[1] != self.width:
                lines = block.split("\n")[:-1]
                if not (lines := lines if self._keep_blanks else list(filter(_is_row, lines))):
                    continue
                table = self._table(lines, place)
            done += len(table)
            yield label_codes(table, place)[:, None] if self.kind == "label" else table

    def _delimiter(self) -> str | None:
        return (self._separator or "").strip() or None

    def _cells(self, line: str) -> list[str]:
        if (delimiter := self._delimiter()) is None:
            return [cell.strip('"') for cell in line.split()]
        return [cell.strip().strip('"') for cell in line.split(delimiter)]

    def _table(self, lines: list[str], place: Callable[[int], str]) -> Any:
        for dtype in _DTYPES[self.kind]:
            with suppress(ValueError):  # the loop below finds the line, or reads forms that loadtxt does not
                table: Any = np.loadtxt(lines, dtype, delimiter=self._delimiter(), comments=None, ndmin=2)
                if table.shape[1] == self.width:
                    return table
        rows: list[Any] = []
        for row, line in enumerate(lines):
            cells: list[Any] = self._cells(line) if _is_row(line) else [""] * (self.width or 1)
            if len(cells) != self.width:
                cause = f"expected {self.width} values on the line, but found {len(cells)}"
                raise InputError(f"{place(row)}: {cause} in {shown(line)}")
            if self.kind != "text":
                cells = [self._value(cell, partial(place, row)) for cell in cells]
            rows.append(tuple(cells))
        return rows if self.kind == "label" else np.array(rows, np.int64 if self.kind == "integer" else None)

    def _value(self, cell: str, place: Callable[[], str]) -> int | float | str:
        value = typed(cell)
        if self.kind == "label":
            if not cell:
                raise InputError(f"{place()}: the label is blank")
        elif self.kind == "integer":
            if isinstance(value, str) or not (abs(value) < 1e18 and value == int(value)):
                raise InputError(f"{place()}: {shown(cell)} is not a whole number of up to 18 digits")
        elif not is_number(cell):
            raise InputError(f"{place()}: {shown(cell)} is not a number")
        elif isinstance(value, str):
            return float(cell)
        return value
