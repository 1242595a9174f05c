"""Delimited text with an optional header: the separator, comments, quotes and line numbers."""

import csv
import re
from collections import Counter, deque
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from jaxwl._core.errors import InputError
from jaxwl._readers.cells import SPREADSHEET_ERROR, is_number, shown
from jaxwl._readers.files import File

_SEPARATORS = ("\t", ";", ",", "|", " ")
_SAMPLE_ROWS = 50
_ROW = re.compile(r"^[ \t,;|\"]*+[^#%\n].*", re.MULTILINE)


class Row(NamedTuple):
    line: int
    cells: list[str]


def simplified(name: str) -> str:
    """A column name without letter case, spaces and punctuation."""
    return re.sub(r"[\W_]", "", name.casefold())


class Table:
    """A file's separator and first rows, and then all its rows."""

    def __init__(self, file: File, separator: str | None = None) -> None:
        self.file = file
        self.tight_comment = 0  # the latest line like #name, which could be a row
        lines: list[tuple[int, str]] = []
        for first, block in self.blocks():
            for match in islice(_ROW.finditer(block), _SAMPLE_ROWS):
                lines.append((first + block.count("\n", 0, match.start()), match[0]))
            if len(lines) >= _SAMPLE_ROWS:
                break
        self.separator = separator or _separator([line for _, line in lines])
        self.sample = [
            Row(number, cells) for number, line in lines if (cells := _cells(line, self.separator))
        ]

    def blocks(self) -> Iterator[tuple[int, str]]:
        return self.file.blocks()

    def place(self, line: int) -> str:
        return f"{self.file}, line {line}"

    def column(self, name: str, header: Sequence[str]) -> int:
        """The position of the column with that name, or with that number from 1."""
        for form in (str.strip, simplified):
            found = [position for position, other in enumerate(header) if form(other) == form(name)]
            if len(found) > 1:
                raise InputError(f"{self.file}: {len(found)} columns are named {name!r}")
            if found:
                return found[0]
        if name.isdecimal() and 1 <= int(name) <= len(header):
            return int(name) - 1
        raise InputError(f"{self.file}: has no column {name!r} (it has {', '.join(map(shown, header[:20]))})")

    def blocks_from(self, line: int) -> Iterator[tuple[int, str]]:
        for first, block in self.blocks():
            if first >= line:
                yield first, block
            elif block.count("\n") > line - first:
                yield line, block.split("\n", line - first)[-1]

    def rows(
        self,
        first: int,
        block: str,
        following: Iterator[tuple[int, str]],
        width: int,
        *,
        comments: bool = True,
    ) -> list[Row]:
        """The rows in `block`. A quoted cell that runs past its end draws on the `following` blocks.

        Without `comments`, a line that starts with # is a row if it has as many cells as one.
        """
        pending = deque(enumerate(block.split("\n")[:-1], first))

        def feed() -> Iterator[str]:
            while True:
                if not pending:
                    if (more := next(following, None)) is None:
                        return
                    pending.extend(enumerate(more[1].split("\n")[:-1], more[0]))
                yield _tidy(pending.popleft()[1], self.separator) + "\n"

        reader = csv.reader(feed(), delimiter=self.separator, skipinitialspace=True, strict=True)
        rows = []
        while pending:
            number, line = pending[0]
            if line.lstrip()[:1] in ("#", "%") and (comments or len(_split(line, self.separator)) != width):
                if SPREADSHEET_ERROR.match(line):
                    raise InputError(
                        f"{self.place(number)}: {shown(line)} starts with a spreadsheet's error value"
                    )
                if line.lstrip()[1:2].isalnum():
                    self.tight_comment = number
                pending.popleft()
                continue
            try:
                cells = [cell.strip() for cell in next(reader)]
            except csv.Error as error:
                raise InputError(
                    f"{self.place(number)}: a quote is misplaced or a cell too long ({error})"
                ) from None
            if not any(cells):
                continue
            if len(cells) < width or any(cells[width:]):
                raise InputError(
                    f"{self.place(number)}: expected {width} values, but found {len(cells)} in {shown(line)}; "
                    "start a title or a note with #"
                )
            rows.append(Row(number, cells[:width]))
        return rows


def _tidy(line: str, separator: str) -> str:
    return line.replace("\t", " ").strip() if separator == " " else line.rstrip(" ")


def _split(line: str, separator: str) -> list[str]:
    line = _tidy(line[: csv.field_size_limit()], separator)
    return [cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])]


def _cells(line: str, separator: str) -> list[str]:
    """The cells of one line, without the empty ones at its end."""
    cells = _split(line, separator)
    while cells and not cells[-1]:
        cells.pop()
    return cells


def _separator(lines: list[str]) -> str:
    """The first separator that splits most lines alike. Spaces also occur within cells, so they come last."""
    body = [line.split() for line in lines[1:] or lines]
    if len(set(map(len, body))) == 1 and len(body[0]) > 1 and all(is_number(x) for row in body for x in row):
        return "\t" if all(line.count("\t") == len(body[0]) - 1 for line in lines) else " "
    scores = {}
    for separator in _SEPARATORS:
        widths = Counter(len(_split(line, separator)) for line in lines if separator in line)
        scores[separator] = max((count for width, count in widths.items() if width > 1), default=0)
        if scores[separator] > len(lines) / 2:
            return separator
    return max(scores, key=scores.__getitem__) if any(scores.values()) else ","
