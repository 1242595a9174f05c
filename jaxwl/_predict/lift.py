"""The lift, which gives a linear readout curved features: a graph's likeness to each of some landmark graphs.

    k(z, l) = 1 / (1 + 2·‖z − l‖²) + z·l / 2

Rows z are centred, and scaled so that two typical ones lie 1 apart. The first term, a rational quadratic
kernel, learns from near neighbours. The second, the linear kernel, carries trends to graphs that have none.
"""

from typing import TypeVar

import numpy as np
from jaxtyping import Array, Float

Matrix = TypeVar("Matrix", np.ndarray, Array)

_SHARPNESS = 2.0
_LINEAR_SHARE = 0.5
_ROUNDING = 1e-5  # rows of equal graphs differ by less than this share of their size
_RARE_FLOOR = 0.02  # of the mean spread; it keeps very rare features from being blown up
_LEFT_OUT = 1e30  # a scale that no feature outweighs


def squared_lengths(rows: Matrix) -> Matrix:
    return np.einsum("nf,nf->n", rows, rows) if isinstance(rows, np.ndarray) else (rows * rows).sum(axis=1)


def fit_scaling(
    rows: Float[np.ndarray, "n f"], *, each_column: bool
) -> tuple[Float[np.ndarray, " f"], Float[np.ndarray, " f"], Float[np.ndarray, "n f"]]:
    """`mean`, `scale` and (rows − mean) / scale. `each_column` first gives all columns the same spread.

    What varies only by rounding is left out: its last bits follow the order of the graphs, which often
    follows their classes.
    """
    mean = rows.mean(axis=0, dtype=np.float64).astype(np.float32)
    centered, scale = rows - mean, np.ones_like(mean)
    noise = _ROUNDING**2 * np.square(mean, dtype=np.float64).sum()
    if each_column:
        spread, size = centered.std(axis=0, dtype=np.float64), np.abs(mean)
        varies = spread > _ROUNDING * (size + size.mean())
        scale[:] = np.where(varies, spread + _RARE_FLOOR * spread.mean(), _LEFT_OUT)
        centered, noise = centered / scale, _ROUNDING**2
    squares = squared_lengths(centered)
    squares = squares[squares > noise]
    typical = np.sqrt(2 * np.median(squares)) if len(squares) else np.float32(_LEFT_OUT)
    centered /= typical
    return mean, np.minimum(scale * np.float64(typical), _LEFT_OUT).astype(np.float32), centered


def _nearness(squared_distances: Matrix) -> Matrix:
    return 1 / (1 + _SHARPNESS * squared_distances.clip(0))


def kernel_from_products(products: Matrix, squares: Matrix, landmark_squares: Matrix) -> Matrix:
    """k for each row and landmark, from their inner products and squared lengths."""
    return _nearness(squares[:, None] + landmark_squares[None] - 2 * products) + _LINEAR_SHARE * products


def lift(rows: Float[np.ndarray, "n f"], landmarks: Float[np.ndarray, "m f"]) -> Float[np.ndarray, "n m"]:
    """k for each scaled row and landmark."""
    return kernel_from_products(rows @ landmarks.T, squared_lengths(rows), squared_lengths(landmarks))


def secant_slopes(
    rows: Float[np.ndarray, "n f"], landmarks: Float[np.ndarray, "m f"], factors: Float[np.ndarray, "n m"]
) -> Float[np.ndarray, "n f"]:
    """For each row z, a vector g with g·z = Σ_l factor_l·(k(z, l) − k(0, l)).

    It is exact, since 1/(1 + a) − 1/(1 + b) = (b − a) / ((1 + a)(1 + b)) and ‖z − l‖² − ‖l‖² = z·(z − 2l).
    """
    at_mean = squared_lengths(landmarks)[None]
    at_row = squared_lengths(rows)[:, None] + at_mean - 2 * rows @ landmarks.T
    pulls = _SHARPNESS * factors * _nearness(at_row) * _nearness(at_mean)
    return (2 * pulls + _LINEAR_SHARE * factors) @ landmarks - pulls.sum(axis=1, keepdims=True) * rows
