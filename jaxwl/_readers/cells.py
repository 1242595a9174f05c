"""From columns of text, held by pyarrow, to numbers, labels and targets."""

import re
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

import numpy as np

from jaxwl._core.errors import InputError
from jaxwl._graphs import offsets_of
from jaxwl._graphs.build import Place
from jaxwl._graphs.labels import Codes, label_codes

if TYPE_CHECKING:
    import pyarrow as pa

Cells: TypeAlias = "pa.Array"

SPREADSHEET_ERROR = r"#(?:N/A|NAME\?|(?:REF|VALUE|NUM|NULL|DIV/0)!)"  # starts like a comment
COMMA_NUMBER = re.compile(r"[+-]?([0-9]*|[0-9]{1,3}(\.[0-9]{3})+)(,[0-9]+)?([eE][+-]?[0-9]+)?")
_INTEGER = re.compile(r"[+-]?[0-9]{1,18}")
_REAL = re.compile(r"[+-]?(([0-9]+\.?[0-9]*|\.[0-9]+)(e[+-]?[0-9]+)?|inf|infinity|nan)", re.IGNORECASE)
_LOCAL_NUMBER = re.compile(r"[+−-]?[0-9]+([,.'\s][0-9]+)*(e[+-]?[0-9]+)?\s?%?", re.IGNORECASE)
_BLANKS = frozenset({"", "na", "n/a", "#n/a", "nan", "null", "?"})


class Batch(NamedTuple):
    lines: np.ndarray
    columns: list[Cells]


def typed(cell: str) -> int | float | str:
    """The number that a cell spells, or else its text."""
    if _INTEGER.fullmatch(cell := cell.strip()):
        return int(cell)
    return float(cell) if _REAL.fullmatch(cell) and not cell.lstrip("+-").isdigit() else cell


def is_number(cell: str) -> bool:
    return (cell.isascii() and cell.isdecimal()) or bool(_REAL.fullmatch(cell.strip()))


def is_blank(cell: str) -> bool:
    return cell.strip().lower() in _BLANKS


def shown(text: str) -> str:
    """Text from a file, quoted and cut short for a message."""
    return repr(text if len(text) <= 60 else text[:57] + "...")


def cells_of(texts: Iterable[str]) -> Cells:
    """`pyarrow.array(texts)`, which would import pandas."""
    import pyarrow as pa

    encoded = [text.encode(errors="replace") for text in texts]
    offsets = offsets_of(list(map(len, encoded))).astype(np.int32)
    return pa.StringArray.from_buffers(len(encoded), pa.py_buffer(offsets), pa.py_buffer(b"".join(encoded)))


def batch_of(rows: Sequence[Sequence[Any]]) -> Batch:
    """From rows that each start with their line number."""
    lines, *columns = zip(*rows, strict=True) if rows else [()]
    return Batch(np.array(lines, int), list(map(cells_of, columns)))


def distinct(cells: Cells) -> tuple[list[str], np.ndarray]:
    """The distinct cells in order of appearance, and the position of each cell among them."""
    encoded = cells.dictionary_encode()
    return encoded.dictionary.to_pylist(), np.from_dlpack(encoded.indices)


def reals(cells: Cells, place: Place, noun: str, remedy: str = "") -> np.ndarray:
    try:
        return np.from_dlpack(cells if cells.type == "float64" else cells.cast("float64"))
    except ValueError:
        texts = cells.to_pylist()
        row = next(row for row, text in enumerate(texts) if not is_number(text))
        raise _not_a_number(place(row), noun, texts[row], remedy) from None


def _not_a_number(place: str, noun: str, cell: str, remedy: str) -> InputError:
    if "," in cell and COMMA_NUMBER.fullmatch(cell):
        remedy = ", or if the comma marks decimals pass --decimal-comma (decimal_comma=True)"
    return InputError(
        f"{place}: the {noun} {shown(cell)} is not a plain number; write it like -1234.5{remedy}"
    )


def joined(batches: Iterable[Batch], chosen: Sequence[int] | None = None) -> Batch:
    """One batch of the `chosen` columns, or of all."""
    import pyarrow as pa

    kept = [
        (lines, columns if chosen is None else [columns[at] for at in chosen]) for lines, columns in batches
    ]
    columns = zip(*(columns for _, columns in kept), strict=True)
    return Batch(
        np.concatenate([np.empty(0, int), *(x for x, _ in kept)]), list(map(pa.concat_arrays, columns))
    )


def typed_labels(columns: Sequence[Cells], place: Place, *, blanks: bool = True) -> np.ndarray:
    """One label code for each row."""
    values = [np.array(list(map(typed, texts)), object)[rows] for texts, rows in map(distinct, columns)]
    if not blanks and (blank := np.equal(values, "").any(axis=0)).any():
        raise InputError(f"{place(int(blank.argmax()))}: the label is blank")
    return label_codes(list(zip(*values, strict=True)), place)


def coded(values: dict[str, np.ndarray]) -> dict[str, Any]:
    """Keywords of `build_graphs`, with the labels marked as codes already."""
    return {key: x.ravel().view(Codes) if key.endswith("labels") else x for key, x in values.items()}


def typed_targets(columns: Iterable[Cells], place: Place) -> np.ndarray:
    """Columns of targets as integers, as floats with NaN for blanks, or as text. One column is 1-D."""
    typed_columns = [_typed_column(cells, place) for cells in columns]
    return typed_columns[0] if len(typed_columns) == 1 else np.stack(typed_columns, axis=1)


def _typed_column(cells: Cells, place: Place) -> np.ndarray:
    texts, rows = distinct(cells)
    values = [np.nan if is_blank(text) else typed(text) for text in texts]
    words = np.array([isinstance(value, str) for value in values], bool)
    if not words.any():
        return np.array(values)[rows]
    suspects = words
    if not any(isinstance(value, float) and value == value for value in values):
        # "<3" among whole numbers is a censored value; among words it is a class.
        marks = "<>=≤≥~ " * any(isinstance(value, int) for value in values)
        suspects = words & [bool(_LOCAL_NUMBER.fullmatch(text.lstrip(marks))) for text in texts]
    if suspects.any():
        row = int(suspects[rows].argmax())
        raise _not_a_number(place(row), "target", texts[rows[row]], ", or leave it blank")
    return np.array(texts)[rows]
