"""The widths and knots of the simplex member. Any would be sound; these are tight, and fit no data.

Stored rows rest on these values.
"""

from typing import NamedTuple, TypeAlias

Knots: TypeAlias = tuple[float, ...]  # they ascend from 0 to 1, and a ramp lies between each two


class Layer(NamedTuple):
    """An average into `width` coordinates, and then ramps."""

    width: int
    knots: Knots  # for each coordinate, as shares of the most that it can be
    blank_knots: Knots  # for the missing mass


class Design(NamedTuple):
    """The layers at depth 3. A smaller depth has the last ones, and a greater one repeats `between`."""

    first: Layer
    between: Layer
    second: Layer
    last: Layer

    def layers(self, depth: int) -> list[Layer]:
        return [self.first, *[self.between] * (depth - 3), self.second, self.last][max(3 - depth, 0) :]


def even(count: int) -> Knots:
    return tuple(step / count for step in range(count + 1))


def _at_degrees(*degrees: float) -> Knots:
    """The missing mass 1 / (1 + degree) under local aggregation. A ramp between two whole degrees loses nothing."""
    return (0, *sorted(1 / (1 + degree) for degree in degrees), 1)


def _around(median: float, count: int, spread: float = 0.55) -> Knots:
    """Quantiles of a law whose log-odds are logistic: dense near the median, and ever wider on each side."""
    odds = (median / (1 - median) * (step / (count - step)) ** spread for step in range(count))
    return (*(round(x / (1 + x), 6) for x in odds), 1)  # rounded, so that every platform agrees


def mirrored(knots: Knots) -> Knots:
    return tuple(1 - knot for knot in reversed(knots))


_WHOLE = even(1)
_DEGREES = _at_degrees(1, 2, 3, 4, 6, 9, 19)
_ALL_DEGREES = _at_degrees(0.1, 0.25, 0.5, *range(1, 16), *(round(16 * 1.25**step) for step in range(18)))
_DENSITY = 0.1  # degree / n in a typical small graph

# By aggregation, and by whether nodes have labels. With labels most coordinates are small or 0, and each width
# is about four times the length of the state before it, so that four consecutive labels never overlap.
DESIGNS = {
    ("local", True): Design(
        Layer(5, _WHOLE, _WHOLE),
        Layer(23, _WHOLE, _WHOLE),
        Layer(23, (0, 0.15, 1), _at_degrees(2, 3)),
        Layer(127, (0, 0.03, 0.1, 1), _at_degrees(1, 2, 3, 4, 6, 12)),
    ),
    ("local", False): Design(
        Layer(1, _WHOLE, _DEGREES),
        Layer(32, _WHOLE, _DEGREES),
        Layer(40, even(4), _DEGREES),
        Layer(168, even(12), _ALL_DEGREES),
    ),
    ("normalized", True): Design(
        Layer(3, _WHOLE, _WHOLE),
        Layer(3, _WHOLE, _WHOLE),
        Layer(3, _WHOLE, mirrored((0, _DENSITY / 2, _DENSITY, 2 * _DENSITY, 1))),
        Layer(23, _around(0.03, 12, 0.9), mirrored(_around(_DENSITY, 40))),
    ),
    ("normalized", False): Design(
        Layer(1, _WHOLE, mirrored(_around(_DENSITY, 8, 1))),
        Layer(24, _WHOLE, _WHOLE),
        Layer(24, _WHOLE, mirrored(_around(_DENSITY, 8, 1))),
        Layer(28, _around(_DENSITY, 32), mirrored(_around(_DENSITY, 120, 0.8))),
    ),
}
