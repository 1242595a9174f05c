"""One class's measure, as the compiled solvers hold it."""

from typing import NamedTuple

from jaxwl._core.compiled import compiled
from jaxwl._exact.levels import Measures
from jaxwl._exact.native import UNIT, Pointer, pointer, shifted


class Measure(NamedTuple):
    """A row of `Measures`. A key times `stride`, plus the same for another measure, indexes their ground table."""

    keys: Pointer
    stride: int
    masses: Pointer
    labels: Pointer
    places: Pointer
    size: int
    total: int
    digest: int


@compiled(inline="always")
def pointers_of(measures: Measures) -> tuple[Pointer, ...]:
    """For `measure_at`. Taking them once keeps reference counts out of the loops."""
    offsets, keys, masses, labels, places, totals, digests = measures
    return (
        pointer(offsets), pointer(keys), pointer(masses), pointer(labels), pointer(places),
        pointer(totals), pointer(digests),
    )  # fmt: skip


@compiled(inline="always")
def measure_at(pointers: tuple[Pointer, ...], row: int, stride: int) -> Measure:
    offsets, keys, masses, labels, places, totals, digests = pointers
    at = offsets[row]
    return Measure(
        shifted(keys, at), int(stride), shifted(masses, at), shifted(labels, at), shifted(places, at),
        offsets[row + 1] - at, totals[row], digests[row],
    )  # fmt: skip


@compiled(inline="always")
def heavy_first(a: Measure, b: Measure) -> tuple[Measure, Measure]:
    """Ties go by the trees, so that the order of the two graphs never shows in a distance."""
    if a.total < b.total or (a.total == b.total and a.digest < b.digest):
        return b, a
    return a, b


@compiled(inline="always")
def ceiling(total: int, other_total: int) -> float:
    """No distance between measures of these masses is larger."""
    return min(max(total, other_total) / UNIT, 1.0)
