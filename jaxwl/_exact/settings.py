"""The options of an exact computation, checked once."""

import math
from dataclasses import dataclass
from numbers import Real
from typing import TYPE_CHECKING, Literal, TypeAlias

from jaxwl._core.errors import InputError, check_choice, check_integer

if TYPE_CHECKING:
    from jaxwl._graphs import GraphSet
    from jaxwl._graphs.refinement import Weighting

Depth: TypeAlias = int | float | Literal["stable"]

METRICS = ("wasserstein", "prokhorov")
AGGREGATIONS = ("normalized", "local")
MAX_DEPTH = 1_000_000
TOLERANCE = 1e-9
MEMORY_LIMIT = 4e9
_LARGEST_WEIGHT = 1e24  # a node's sum of them, and its reciprocal, fit in float32


@dataclass(frozen=True)
class Settings:
    depth: Depth = 3
    metric: str = "wasserstein"
    tolerance: float = TOLERANCE
    memory_limit: float = MEMORY_LIMIT
    aggregation: str = "normalized"

    def __post_init__(self) -> None:
        check_choice("metric", self.metric, METRICS)
        check_choice("aggregation", self.aggregation, AGGREGATIONS)
        if not isinstance(self.depth, Real | str) or self.depth not in ("stable", math.inf):
            if isinstance(self.depth, str):
                raise InputError(f'depth must be an integer, "stable" or math.inf, not {self.depth!r}')
            check_integer("depth", self.depth, maximum=MAX_DEPTH)
        for name in ("tolerance", "memory_limit"):
            value = getattr(self, name)
            if isinstance(value, bool) or not isinstance(value, Real) or not float(value) > 0:
                raise InputError(f"{name} must be a positive number, not {value!r}")

    @property
    def rounds(self) -> int | None:
        """The depth, if it is the same for every pair."""
        return None if self.depth in ("stable", math.inf) else int(self.depth)

    @property
    def weighting(self) -> "Weighting":
        """The colour refinement whose classes are the nodes at distance 0."""
        return "local" if self.aggregation == "local" else "mass"

    @property
    def entry_bytes(self) -> int:
        """Memory for each pair of classes: the tables that are alive at once, and the solver's copies."""
        return 24 + 8 * (self.metric == "prokhorov") + 16 * (self.rounds is None)

    @property
    def max_entries(self) -> float:
        return self.memory_limit / self.entry_bytes

    def admit(self, *sets: "GraphSet | None") -> None:
        """Refuse edge weights that this aggregation cannot take."""
        for graphs in sets:
            if graphs is None or graphs.weights is None:
                continue
            if self.aggregation == "normalized":
                graphs.require_unit_weights("the paper's distance")
            elif (largest := graphs.weights.max(initial=0)) > _LARGEST_WEIGHT:
                raise InputError(
                    f"the edge weight {largest:g} is above the limit of {_LARGEST_WEIGHT:g}; "
                    "pass --weight-scale (weight_scale=)"
                )

    def check_memory(self, rows: int, columns: int, place: str = "a pair of graphs") -> None:
        if rows * columns > self.max_entries:
            raise InputError(
                f"{place}: {rows:,} by {columns:,} colour classes need "
                f"{_gigabytes(rows * columns * self.entry_bytes)}, above the limit of "
                f"{_gigabytes(self.memory_limit)}; use the certified lower bound (--bound-only, "
                "Ensemble.lower_bound), or raise --memory-limit (memory_limit=)"
            )


def _gigabytes(size: float) -> str:
    return f"{size / 1e9:,.0f} GB" if size >= 1e11 else f"{size / 1e9:.3g} GB"
