"""What commands print. Text from users' files stays text in every format."""

import csv
import json
import sys
from collections.abc import Iterable, Sequence
from enum import StrEnum
from typing import Annotated, Any

import typer


class Format(StrEnum):
    auto = "auto"
    table = "table"
    csv = "csv"
    json = "json"


FormatOption = Annotated[Format, typer.Option("--format", help="auto: a table on a terminal, CSV in a pipe.")]


def printable(text: str) -> str:
    """One line, with control characters spelled out so that a terminal does not obey them."""
    return text if text.isprintable() else "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def note(text: str) -> None:
    """A remark for the user, kept out of the results on stdout."""
    print(printable(text), file=sys.stderr)


def print_rows(columns: Sequence[str], rows: Iterable[Sequence[Any]], form: Format) -> None:
    """Print rows of plain Python values. CSV and JSON stream, and keep every digit."""
    if form is Format.json:
        sys.stdout.write("[")
        for position, row in enumerate(rows):
            record = {name: None if x != x else x for name, x in zip(columns, row, strict=True)}
            sys.stdout.write(("," if position else "") + "\n" + json.dumps(record))
        sys.stdout.write("\n]\n")
    elif form is Format.csv or (form is Format.auto and not sys.stdout.isatty()):
        writer = csv.writer(sys.stdout, lineterminator="\n")
        writer.writerow(map(_csv_cell, columns))
        writer.writerows(map(_csv_cell, row) for row in rows)
    else:
        from rich import box
        from rich.console import Console
        from rich.table import Column, Table
        from rich.text import Text

        table = Table(
            *(Column(Text(printable(name)), overflow="fold") for name in columns), box=box.SIMPLE_HEAD
        )
        for row in rows:
            table.add_row(*(Text(_table_cell(value)) for value in row))
        Console().print(table)


def _csv_cell(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    # A spreadsheet would run a cell that starts like a formula.
    return "'" * value.lstrip().startswith(("=", "+", "-", "@")) + printable(value)


def _table_cell(value: Any) -> str:
    return "" if value is None else f"{value:.6g}" if isinstance(value, float) else printable(str(value))
