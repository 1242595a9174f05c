"""The layout of a certified row. It needs no JAX.

A row holds `members` blocks of `width` floats, each divided by √members, and then entries too small to move a
distance: a stamp of the ensemble if the model has one, the row's rounding allowance, and a tag for its signals.
"""

import hashlib
import json
from collections.abc import Mapping
from typing import NamedTuple, TypeVar

import numpy as np

from jaxwl._core.errors import InputError
from jaxwl._graphs import Signals

Rows = TypeVar("Rows", bound=np.ndarray)  # or a JAX array

ALLOWANCE_UNIT = 2.0**-10
_TAG_UNIT = -(2.0**-40)
_STAMP_UNIT = 2.0**-64
_FLOAT32_BITS = 24


class Layout(NamedTuple):
    members: int
    width: int
    stamp: float | None = None

    @property
    def length(self) -> int:
        return self.members * self.width + (self.stamp is not None) + 2

    @property
    def factor(self) -> float:
        """For the ℓ1 distance of two blocks. It undoes √members, and covers the rounding of the sum and result."""
        return self.members**0.5 * (1 - (self.width + 4) * 2.0**-_FLOAT32_BITS)

    def blocks(self, rows: Rows) -> Rows:
        """Shape (rows, members, width)."""
        return rows[:, : self.members * self.width].reshape(len(rows), self.members, self.width)  # type: ignore[return-value]

    def check(self, rows: np.ndarray, other_rows: np.ndarray) -> None:
        """Refuse rows that plainly prove nothing about each other."""
        for name, array in (("rows", rows), ("other_rows", other_rows)):
            if self.stamp is not None and (foreign := array[:, -3] != self.stamp).any():
                raise InputError(f"{name}, row {foreign.argmax()}: was made by another ensemble")
        if len(rows) and len(other_rows):
            signals_of(rows, "rows").require(signals_of(other_rows, "other_rows"), "rows", "other_rows")


def stamp_of(settings: Mapping[str, object]) -> float:
    """A digest of an ensemble's settings that float32 holds exactly."""
    digest = hashlib.sha256(json.dumps(settings, sort_keys=True).encode()).digest()
    return int.from_bytes(digest[: _FLOAT32_BITS // 8], "little") * _STAMP_UNIT


def allowances(rows: Rows) -> Rows:
    """How far rounding can have moved each row, in units of δW."""
    return abs(rows[:, -2]) * (1 / ALLOWANCE_UNIT)  # type: ignore[return-value]


def signal_tag(signals: Signals) -> float:
    return (2 * signals.attribute_width + signals.labels) * _TAG_UNIT


def signals_of(rows: np.ndarray, name: str) -> Signals:
    """The kinds of signal behind one or more rows, which must agree."""
    codes = rows[:, -1].astype(np.float64) / _TAG_UNIT
    codes = np.where((codes > 0) & (codes < 2**_FLOAT32_BITS), codes, 0).astype(np.int64)
    if (codes != codes[0]).any():
        raise InputError(
            f"{name}: rows 0 and {(codes != codes[0]).argmax()} are of different kinds of signal"
        )
    return Signals(bool(codes[0] % 2), int(codes[0] // 2))
