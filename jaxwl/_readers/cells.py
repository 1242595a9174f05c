"""From the text of cells to labels and targets."""

import re
from collections.abc import Iterable
from typing import Any

import numpy as np

from jaxwl._core.errors import InputError
from jaxwl._graphs.build import Place

_INTEGER = re.compile(r"[+-]?[0-9]{1,18}")
_REAL = re.compile(r"[+-]?(([0-9]+\.?[0-9]*|\.[0-9]+)(e[+-]?[0-9]+)?|inf|infinity|nan)", re.IGNORECASE)
_LOCAL_NUMBER = re.compile(r"[+−-]?[0-9]+([,.'\s][0-9]+)*(e[+-]?[0-9]+)?\s?%?", re.IGNORECASE)
SPREADSHEET_ERROR = re.compile(r"\s*#(N/A|NAME\?|(REF|VALUE|NUM|NULL|DIV/0)!)")  # starts like a comment
_BLANKS = frozenset({"", "na", "n/a", "#n/a", "nan", "null", "?"})


def typed(cell: str) -> int | float | str:
    """The number that a cell spells, or else its text."""
    cell = cell.strip()
    if _INTEGER.fullmatch(cell):
        return int(cell)
    return float(cell) if _REAL.fullmatch(cell) and not cell.lstrip("+-").isdigit() else cell


def is_number(cell: str) -> bool:
    return bool(_REAL.fullmatch(cell.strip()))


def typed_targets(columns: Iterable[Any], place: Place) -> np.ndarray:
    """Columns of targets as integers, as floats with NaN for blanks, or as text. One column is 1-D."""
    typed_columns = [_typed_column(cells, place) for cells in columns]
    return typed_columns[0] if len(typed_columns) == 1 else np.stack(typed_columns, axis=1)


def is_blank(cell: str) -> bool:
    return cell.strip().lower() in _BLANKS


def _typed_column(cells: Any, place: Place) -> np.ndarray:
    distinct, codes = np.unique(np.asarray(cells, str), return_inverse=True)
    values = [np.nan if is_blank(cell) else typed(cell) for cell in distinct.tolist()]
    words = np.array([isinstance(value, str) for value in values], bool)
    if not words.any():
        return np.array(values)[codes]
    if any(isinstance(value, float) and value == value for value in values):
        suspects = words
    else:
        # "<3" among whole numbers is a censored value; among words it is a class.
        marks = "<>=≤≥~ " * any(isinstance(value, int) for value in values)
        suspects = np.array(
            [isinstance(x, str) and bool(_LOCAL_NUMBER.fullmatch(x.lstrip(marks))) for x in values]
        )
    if suspects.any():
        row = int(suspects[codes].argmax())
        raise InputError(
            f"{place(row)}: the target {shown(str(cells[row]))} is not a plain number; "
            "write it like -1234.5, or leave it blank"
        )
    return np.char.strip(distinct)[codes]


def shown(text: str) -> str:
    """Text from a file, quoted and cut short for a message."""
    return repr(text if len(text) <= 60 else text[:57] + "...")
