"""The rules for real values on nodes: attributes, their scale, and masses."""

import math
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from jaxwl._core.errors import InputError

Place: TypeAlias = Callable[[int], str]

_MASS_TOLERANCE = 1e-4  # admits masses typed to five places or held in float32
_SUM_ROUNDING = 1e-14  # of a float64 sum of masses
_TYPICAL_DISTANCE = 0.5  # between two nodes under a fitted scale: half of what counts as wholly different


def finite_rows(values: Any, noun: str, place: Place) -> np.ndarray:
    """`values` as a float64 table with one row each."""
    try:
        if getattr(values, "dtype", None) is not None and np.iscomplexobj(values):
            raise TypeError
        table = np.asarray(values, np.float64)
    except (TypeError, ValueError, OverflowError):
        rows = []
        for position, value in enumerate(values):
            try:
                if np.iscomplexobj(value):
                    raise TypeError from None
                rows.append(np.asarray(value, np.float64).ravel())
            except (TypeError, ValueError, OverflowError):
                raise InputError(f"{place(position)}: the {noun} {value!r} is not a real number") from None
            if len(rows[-1]) != len(rows[0]):
                cause = f"the {noun} has {len(rows[-1])} values, where earlier ones have {len(rows[0])}"
                raise InputError(f"{place(position)}: {cause}") from None
        table = np.array(rows)
    table = table.reshape(len(table), math.prod(table.shape[1:]))
    if not (finite := np.isfinite(table)).all():
        raise InputError(f"{place(int(finite.all(axis=1).argmin()))}: the {noun} is missing, NaN or infinite")
    return table


def finite_column(values: Any, noun: str, place: Place) -> np.ndarray:
    table = finite_rows(values, noun, place)
    if table.shape[1] != 1:
        raise InputError(f"{place(0)}: the {noun} must be one number, not {table.shape[1]}")
    return table[:, 0]


def scaled_attributes(attributes: Any, scale: float, place: Place) -> np.ndarray | None:
    table = finite_rows(attributes, "attribute", place)
    if scale != 1:
        with np.errstate(over="ignore"):
            table = finite_rows(table * scale, "rescaled attribute", place)
    return table if table.shape[1] else None


def fitted_scale(attributes: np.ndarray) -> float:
    """The factor that puts two random nodes `_TYPICAL_DISTANCE` apart, in the root mean square."""
    offsets = attributes / 2 - attributes[:1] / 2  # neither this nor the squares below can overflow
    if not (reach := float(np.abs(offsets).max(initial=0))) > 1e-300:
        return 1.0
    spread = math.sqrt(2 * (offsets / reach).var(axis=0).sum())
    # Three digits, so that the order of the nodes does not show.
    return float(f"{_TYPICAL_DISTANCE / 2 / spread / reach:.3g}")


def checked_masses(masses: Any, offsets: np.ndarray, graph_place: Place, node_place: Place) -> np.ndarray:
    masses = finite_column(masses, "mass", node_place)
    if (masses <= 0).any():
        node = int((masses <= 0).argmax())
        raise InputError(f"{node_place(node)}: the mass {masses[node]:g} is not positive")
    totals = np.add.reduceat(masses, offsets[:-1])
    if (wrong := np.abs(totals - 1) > _MASS_TOLERANCE).any():
        graph = int(wrong.argmax())
        raise InputError(
            f"{graph_place(graph)}: node masses sum to {totals[graph]:g}; divide them by their sum"
        )
    # Summed exactly, so that node order never shows in a mass.
    for at in np.flatnonzero(np.abs(totals - 1) > _SUM_ROUNDING / 2):
        totals[at] = math.fsum(masses[offsets[at] : offsets[at + 1]].tolist())
    # Masses that are already normalised stay bit for bit, whatever order they were summed in.
    return masses / np.repeat(np.where(np.abs(totals - 1) < _SUM_ROUNDING, 1, totals), np.diff(offsets))
