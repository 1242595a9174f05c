"""What both forms of the tree distance share: the couplings of two step graphons, and their residuals."""

from typing import NamedTuple

import numpy as np


class TreeDistance(NamedTuple):
    """An interval that is certain to hold the tree distance."""

    lower: float
    upper: float

    def narrowed(self, lower: float, upper: float) -> "TreeDistance":
        """The part of this interval that lies in another."""
        return TreeDistance(max(self.lower, float(lower)), min(self.upper, float(upper)))

    def within(self, tolerance: float) -> bool:
        """Whether the width is at most `tolerance` times the upper end, or is down to rounding."""
        return self.upper - self.lower <= tolerance * self.upper + 1e-14


class Pair(NamedTuple):
    """Step graphons with weights a, b and masses p, q. A coupling is X ≥ 0 with the marginals p and q."""

    a: np.ndarray
    p: np.ndarray
    b: np.ndarray
    q: np.ndarray

    @property
    def density_gap(self) -> float:
        """The sum of every residual."""
        return float(self.p @ self.a @ self.p - self.q @ self.b @ self.q)

    def residual(self, coupling: np.ndarray) -> np.ndarray:
        """K(X) = diag(p)·A·X − X·B·diag(q)."""
        return self.p[:, None] * (self.a @ coupling) - (coupling @ self.b) * self.q

    def costs(self, test: np.ndarray) -> np.ndarray:
        """The C with ⟨C, X⟩ = ⟨test, K(X)⟩ for every X. Tests may be stacked."""
        return self.a @ (self.p[:, None] * test) - (test * self.q) @ self.b

    def spectral_norm(self, coupling: np.ndarray) -> float:
        return float(np.linalg.norm(self.residual(coupling) / np.sqrt(np.outer(self.p, self.q)), 2))

    def first_bounds(self) -> TreeDistance:
        """Bounds on both forms: the gap in edge density, and the value of the independent coupling."""
        return TreeDistance(abs(self.density_gap), self.spectral_norm(np.outer(self.p, self.q)))

    def nearby_coupling(self, plan: np.ndarray) -> np.ndarray:
        """Scale `plan` towards the marginals, trim what exceeds them, and spread what is missing."""
        plan = np.maximum(plan, 1e-30 * np.outer(self.p, self.q))
        for _ in range(10):
            plan *= (self.p / plan.sum(axis=1))[:, None]
            plan *= self.q / plan.sum(axis=0)
        plan *= np.minimum(1, self.p / plan.sum(axis=1))[:, None]
        plan *= np.minimum(1, self.q / plan.sum(axis=0))
        rows, columns = np.maximum(self.p - plan.sum(axis=1), 0), np.maximum(self.q - plan.sum(axis=0), 0)
        return plan + np.outer(rows, columns) / max(rows.sum(), columns.sum(), 1e-300)

    def least_response(self, test: np.ndarray, row_prices: np.ndarray) -> float:
        """A lower bound on ⟨test, K(X)⟩ over all couplings X.

        That is a transport problem, so weak duality gives a bound for any prices, however they were found.
        """
        costs = self.costs(test)
        column_prices = (costs - row_prices[:, None]).min(axis=0)
        return float(self.p @ (costs - column_prices).min(axis=1) + self.q @ column_prices)
