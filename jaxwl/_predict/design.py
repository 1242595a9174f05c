"""The standardised training rows, as products with them. Folds share one copy of the embeddings."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from jaxwl._device.packing import padded, round_up

_ROUNDING = 1e-6
_LEFT_OUT = 1e30  # a scale that no feature outweighs


class Table(NamedTuple):
    """Embeddings on the device. A product is fastest along contiguous memory, so both layouts are kept."""

    rows: Float[Array, "n f"]
    columns: Float[Array, "f n"]
    origin: Float[Array, " f"]

    @classmethod
    def of(cls, rows: np.ndarray) -> "Table":
        # The origin cancels out of every fit. Measuring from near the data only keeps float32's digits.
        origin = np.median(rows[:: max(len(rows) // 32, 1)], axis=0)
        step = max(round_up(len(rows)) // 32, 64)  # similar sizes share a compilation
        shifted = padded(rows, -(-len(rows) // step) * step, np.float32)
        shifted[: len(rows)] -= origin
        on_device = jax.device_put(shifted)
        return cls(on_device, on_device.T, jax.device_put(origin))


class Design(NamedTuple):
    """(rows − mean) / scale on the training rows, and 0 on the others."""

    table: Table
    training: Any
    mean: Float[Array, " f"]  # from the table's origin
    scale: Float[Array, " f"]

    @classmethod
    def of(cls, table: Table, training: Any) -> "Design":
        shares = training / training.sum()
        mean = table.columns @ shares
        deviations = jnp.where(training[None], table.columns - mean[:, None], 0)
        spread = jnp.sqrt(jnp.square(deviations).sum(axis=1) / training.sum())
        # The floor keeps very rare features from being blown up. One that varies only by rounding is left
        # out: its last bits follow the order of the graphs, which often follows their classes.
        size = jnp.abs(table.origin + mean)
        varies = spread > _ROUNDING * (size + size.mean())
        scale = jnp.where(varies, spread + 0.02 * spread.mean() + 1e-5 * size, _LEFT_OUT)
        return cls(table, training, mean, scale * jnp.maximum(jnp.linalg.norm(spread / scale), 1))

    def scores(self, coefficients: Float[Array, "... f"]) -> Float[Array, "... n"]:
        raw = coefficients.reshape(-1, len(self.scale)) / self.scale[None]
        products = jnp.inner(raw, self.table.rows) - (raw @ self.mean)[:, None]
        return jnp.where(self.training[None], products, 0).reshape(*coefficients.shape[:-1], -1)

    def combine(self, factors: Float[Array, "... n"]) -> Float[Array, "... f"]:
        """Sums of rows. `factors` must be 0 outside the training rows."""
        flat = factors.reshape(-1, len(self.training))
        sums = self._standardized(jnp.inner(flat, self.table.columns), flat.sum(axis=1))
        return sums.reshape(*factors.shape[:-1], -1)

    def _standardized(self, sums: Float[Array, "k f"], counts: Float[Array, " k"]) -> Float[Array, "k f"]:
        return (sums - jnp.outer(counts, self.mean)) / self.scale[None]

    def leading_directions(self) -> tuple[Float[Array, "k f"], Float[Array, " k"]]:
        """Orthonormal directions that hold most of the variance, and the sum of squares along each."""
        # More rows make the problem stiffer and its steps dearer, so they repay more directions.
        rank = min(max(round_up(len(self.training) + 1) // 64, 128), 512, *self.table.rows.shape)
        # Rows summed in groups sketch the row space; one power step then sharpens the sketch.
        groups = jnp.where(self.training, jnp.arange(len(self.training)) % rank, rank)
        sums = (jax.ops.segment_sum(x, groups, rank) for x in (self.table.rows, 1.0 * self.training))
        sketch = _orthonormal(self._standardized(*sums))[0]
        return _orthonormal(self.combine(_orthonormal(self.scores(sketch))[0]))


def _orthonormal(vectors: Float[Array, "k m"]) -> tuple[Float[Array, "k m"], Float[Array, " k"]]:
    """Right singular vectors and squared singular values, ascending; zeros where float32 cannot tell."""
    squares, rotation = jnp.linalg.eigh(jnp.inner(vectors, vectors))
    clear = squares > 1e-5 * squares[-1] + 1e-12
    return (rotation * jnp.where(clear, jax.lax.rsqrt(squares), 0)[None]).T @ vectors, squares * clear
