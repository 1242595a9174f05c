"""The layout of a certified row.

It holds `members` blocks of `width` floats, each divided by √members, and then two entries too small to
move a distance: the row's own rounding allowance, and a tag for its kinds of signal.
"""

import numpy as np

from jaxwl._core.errors import InputError
from jaxwl._graphs import Signals

UNIT_ROUNDOFF = 2.0**-24  # of float32
ALLOWANCE_UNIT = 2.0**-10
_TAG_UNIT = -(2.0**-40)


def allowances(rows: np.ndarray) -> np.ndarray:
    """How far rounding can have moved each row, in units of δW."""
    return np.abs(rows[:, -2], dtype=np.float64) / ALLOWANCE_UNIT


def signal_tag(signals: Signals) -> float:
    return (2 * signals.attribute_width + signals.labels) * _TAG_UNIT


def signals_of(rows: np.ndarray, name: str) -> Signals:
    """The kinds of signal behind one or more rows, which must agree."""
    codes = rows[:, -1].astype(np.float64) / _TAG_UNIT
    codes = np.where((codes > 0) & (codes < 2**24), codes, 0).astype(np.int64)
    if (codes != codes[0]).any():
        raise InputError(
            f"{name}: rows 0 and {(codes != codes[0]).argmax()} are of different kinds of signal"
        )
    return Signals(bool(codes[0] % 2), int(codes[0] // 2))
