"""What TU and OGB data sets share: a table without a header for each kind of value, chosen by its name."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from jaxwl._core.errors import InputError
from jaxwl._graphs.build import Place
from jaxwl._graphs.fields import Names, listed
from jaxwl._graphs.labels import label_codes
from jaxwl._readers import cells
from jaxwl._readers.cells import Batch, Cells, is_number, shown
from jaxwl._readers.chunks import through
from jaxwl._readers.files import File
from jaxwl._readers.options import ReadOptions, Report
from jaxwl._readers.table import Table


class Rows:
    """The rows of a part, in order. `kind` is "integer", "real" or "label", which is one code a row."""

    def __init__(self, file: File, options: ReadOptions, kind: str, width: int | None = None) -> None:
        self.file, self.kind, self._table = file, kind, Table(file, options, sampled=3)
        first = self._table.lines[0][1] if self._table.lines else ""
        if self._table.separator == " " and not all(map(is_number, first.split())):
            self._table.separator = ","  # words with spaces between them are one label
        self._width = width or len(first.split(self._table.separator.strip(" ") or None)) or 1
        self._taken, self._blocks = 0, self._parsed()
        self._rest: list[np.ndarray] = []

    def __iter__(self) -> Iterator[np.ndarray]:
        return self._blocks

    def batches(self, kind: str = "string", blanks: bool = False) -> Iterator[Batch]:
        return self._table.batches(self._width, kind, blanks)

    def place(self, row: int) -> str:
        """File and line of a row. It reads the file again, so that only errors pay for line numbers."""
        for batch in self.batches():
            if row < len(batch.lines):
                return f"{self.file}, line {batch.lines[row]}"
            row -= len(batch.lines)
        return str(self.file)

    def whole(self) -> np.ndarray:
        return np.concatenate(list(self) or [np.empty((0, self._width), np.int64)])

    def take(self, count: int, total: int | None, noun: str) -> np.ndarray:
        """The next `count` rows of a file that must hold one for each of `total` things, if known."""
        parts, held = self._rest, sum(map(len, self._rest))
        self._taken += count
        last = self._taken == total
        while (held < count or (last and held == count)) and (block := next(self._blocks, None)) is not None:
            parts.append(block)
            held += len(block)
        if held < count or (last and held > count):
            found = self._taken - count + held + sum(map(len, self._blocks))
            expected = "more" if total is None else f"{total:,}"
            raise InputError(f"{self.file}: has {found:,} rows, but there are {expected} {noun}")
        rows = (
            parts[0] if len(parts) == 1 else np.concatenate(parts or [np.empty((0, self._width), np.int64)])
        )
        self._rest = [rows[count:]] * (len(rows) > count)
        return rows[:count]

    def _parsed(self) -> Iterator[np.ndarray]:
        for lines, columns in self.batches("float64" if self.kind == "real" else "int64"):
            place = through(self._table.place, lines)
            if columns[0].type != "string":
                table = np.stack(list(map(np.from_dlpack, columns)), axis=1)
                yield label_codes(table, place)[:, None] if self.kind == "label" else table
            elif self.kind == "label":
                yield cells.typed_labels(columns, place, blanks=False)[:, None]
            else:
                yield np.stack([self._numbers(column, place) for column in columns], axis=1)

    def _numbers(self, column: Cells, place: Place) -> np.ndarray:
        if self.kind == "real":
            return cells.reals(column, place, "value")
        values = list(map(cells.typed, column.to_pylist()))
        for row, value in enumerate(values):
            if isinstance(value, str) or not (abs(value) < 1e18 and value == int(value)):
                raise InputError(
                    f"{place(row)}: {shown(column[row].as_py())} is not a whole number of up to 18 digits"
                )
        return np.array(values, np.int64)


@dataclass(frozen=True)
class Parts:
    place: str
    files: Mapping[str, File]
    options: ReadOptions

    def first_of(self, *names: str) -> str | None:
        return next((name for name in names if name in self.files), None)

    def rows(self, names: Names, kind: str, width: int | None = None) -> Rows:
        name, *others = listed(names)
        if others:
            raise InputError(f"{self.place}: an option can name one part of this data set, not several")
        if name.lower() not in self.files:
            raise InputError(f"{self.place}: has no part named {name!r} (it has {', '.join(self.files)})")
        return Rows(self.files[name.lower()], self.options, kind, width)

    def values(
        self, report: Report, defaults: tuple[Names, Names, Names], *structure: Names
    ) -> tuple[dict[str, Rows], dict[str, Rows]]:
        """Node and edge values by keyword of `build_graphs`. `defaults`: labels, attributes, edge labels."""
        options = self.options
        label, attributes = options.node_signals(*defaults[:2], self.place)
        edge_label, weight = options.edge_labels(defaults[2]), options.weight_name(self.files)
        report.offer(self.files, label, attributes, edge_label, options.mass, weight, *structure)

        def opened(**wanted: Names) -> dict[str, Rows]:
            return {
                k: self.rows(x, "label" if k.endswith("labels") else "real") for k, x in wanted.items() if x
            }

        return (
            opened(labels=label, attributes=attributes, masses=options.mass),
            opened(weights=weight, edge_labels=edge_label),
        )

    def targets(self, name: Names, count: int, *, real: bool = False) -> np.ndarray | None:
        """One target, or a row of them, for each of at least `count` graphs."""
        if name is None:
            return None
        with suppress(InputError):  # complete tables of whole numbers, which are the rule, parse much faster
            if len(numbers := self.rows(name, "integer").whole()) >= count:
                numbers = numbers.astype(np.float64) if real else numbers
                return numbers[:, 0] if numbers.shape[1] == 1 else numbers
        rows = self.rows(name, "label")
        lines, columns = cells.joined(rows.batches())
        if len(lines) < count:
            # A missing target is a blank line, which counts only where the file would be too short without.
            filled, (lines, columns) = lines, cells.joined(rows.batches(blanks=True))
            if len(lines) < count or filled.max(initial=0) > lines[count - 1]:
                raise InputError(f"{rows.file}: has {len(filled):,} rows, but there are {count:,} graphs")
            columns = [column[:count] for column in columns]
        elif len(lines) > count and not is_number(title := columns[0][0].as_py()):
            raise InputError(
                f"{rows.place(0)}: {shown(title)} looks like a title, as there are {count:,} graphs"
            )
        targets = cells.typed_targets(columns, lambda row: f"{rows.file}, line {lines[row]}")
        return targets.astype(np.float64) if real and targets.dtype.kind == "i" else targets
