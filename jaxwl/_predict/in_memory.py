"""Training where every graph is a landmark, and the kernel matrix K fits the device: kernel ridge regression.

With D the square roots of the rows' weights, it solves (D·K·D + strength)·x = D·y. The coefficients are D·x.
A row that is blank or held out has the weight 0.
"""

from contextlib import AbstractContextManager
from functools import cache, partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.tree_util import Partial
from jaxtyping import Array, Float, Int
from threadpoolctl import ThreadpoolController

from jaxwl._device.packing import padded, round_up
from jaxwl._predict.lift import kernel_from_products, squared_lengths
from jaxwl._predict.ridge import STRENGTHS, Problems, Scores, Solution, Vectors, solve, strengths

_RANK = 128  # how many of the leading directions of K the preconditioner levels
_SIZES_IN_OCTAVE = 16  # sets of similar size share a compilation
_ORIGIN_ROWS = 32
# Past so many rows the product with K is most of a step, and only one problem in `_WAITING` moves in each.
_MANY_ROWS, _WAITING = 2048, 4
_CHEAP_COLUMNS = 32  # a product with this many costs little more than reading K
_FLOAT32_RANGE = 1e-6  # an eigenvalue below this share of the largest is rounding
_thread_pools = cache(ThreadpoolController)  # finding them takes longer than a small fit


def one_blas_thread() -> AbstractContextManager[object]:
    """Small eigenproblems crawl when LAPACK's threads compete with XLA's."""
    return _thread_pools().limit(limits=1, user_api="blas")


def _room(count: int) -> int:
    step = max(round_up(count) // (2 * _SIZES_IN_OCTAVE), _RANK)
    return -(-count // step) * step


class Scaled(NamedTuple):
    positions: Int[np.ndarray, " n"]
    rows: Float[np.ndarray, "n features"]


class Products(NamedTuple):
    """The inner products of all pairs of rows, measured from `origin`. Folds can share them.

    The origin cancels out of every fit. Measuring from near the data only keeps float32's digits.
    """

    table: Float[Array, "room room"]
    origin: Float[np.ndarray, " features"]

    @classmethod
    def of(cls, rows: np.ndarray) -> "Products":
        origin = np.median(rows[:: max(len(rows) // _ORIGIN_ROWS, 1)], axis=0)
        shifted = padded(rows, _room(len(rows)), np.float32)
        shifted[: len(rows)] -= origin
        return cls(jax.device_put(shifted @ shifted.T), origin)  # BLAS sees the symmetry, and halves the work

    def kernel(
        self, rows: Scaled, landmarks: Scaled, mean: np.ndarray | float = 0.0, scale: float = 1.0
    ) -> Float[Array, "row_room landmark_room"]:
        """The lifted rows, padded. Both sets were scaled as (rows − mean) / scale."""
        shift = (mean - self.origin) / np.float32(scale)

        def side(positions: np.ndarray, scaled: np.ndarray) -> list[np.ndarray]:
            parts = (positions.astype(np.int32), scaled @ shift + shift @ shift / 2, squared_lengths(scaled))
            # The padding repeats the first row, so that no other row's values get in.
            return [padded(x, _room(len(x)), x.dtype.type, x[0]) for x in parts]

        own = side(*rows)
        return _kernel(self.table, own, own if landmarks is rows else side(*landmarks), float(scale) ** -2)


@jax.jit
def _kernel(table: Array, rows: list[Array], landmarks: list[Array], factor: float) -> Array:
    """Each side lists its positions, what centring takes from its products, and its squared lengths."""
    for axis, (positions, _, _) in enumerate((rows, landmarks)):
        table = jnp.take(table, positions, axis, mode="clip")
    products = factor * table - rows[1][:, None] - landmarks[1][None]
    return kernel_from_products(products, rows[2], landmarks[2])


def solve_in_memory(kernel: Float[Array, "room room"], problems: Problems, max_steps: int) -> Solution:
    count = len(problems.folds)
    problems = problems.part(slice(None), len(kernel))
    with one_blas_thread():
        roots, right_sides, factor, rotations, shrinks = jax.block_until_ready(
            _prepare(kernel, problems, count)
        )
    precondition = Partial(_precondition, roots, factor, rotations, shrinks)
    total = len(STRENGTHS) * right_sides[..., 0].size
    at_once = min(total, max(_CHEAP_COLUMNS, total // _WAITING) if count > _MANY_ROWS else total)
    found = solve(
        right_sides, partial(_multiply, at_once, kernel, roots), precondition, problems, max_steps, at_once
    )
    coefficients = found.coefficients * np.asarray(roots)[-1]
    return found._replace(coefficients=coefficients[..., :count], held_out=found.held_out[:count])


@partial(jax.jit, static_argnums=0)
def _multiply(at_once: int, kernel: Array, roots: Array, vectors: Vectors) -> tuple[Vectors, Scores]:
    """At most `at_once` of the vectors are not zero."""
    listed = (roots[None] * vectors).reshape(-1, len(kernel))
    moving = jnp.argsort(~listed.any(axis=1))[:at_once]
    scores = jnp.zeros_like(listed).at[moving].set(jnp.inner(listed[moving], kernel)).reshape(vectors.shape)
    return roots[None] * scores + strengths() * vectors, scores


def _precondition(roots: Array, factor: Array, rotations: Array, shrinks: Array, vectors: Vectors) -> Vectors:
    leading = jnp.einsum("smtcr,mtrk->smtck", jnp.inner(roots[None] * vectors, factor), rotations)
    return vectors + roots[None] * (jnp.einsum("smtck,mtrk->smtcr", shrinks * leading, rotations) @ factor)


@jax.jit
def _prepare(kernel: Array, problems: Problems, count: int) -> tuple[Array, ...]:
    """D, D·y, and the parts of a Nyström preconditioner (Frangella, Tropp and Udell, 2023).

    K is near Fᵀ·F for a thin F. The preconditioner shrinks the directions of F·D to the curvature of the weakest.
    """
    weights = problems.training_weights()
    roots, real = jnp.sqrt(weights), jnp.arange(len(kernel))[None] < count
    # Evenly spaced rows sketch the range of K, and one product with K sharpens the sketch.
    sketch = jnp.linalg.qr((kernel[jnp.arange(_RANK) * count // _RANK] * real).T)[0].T * real
    image = jnp.inner(sketch, kernel) * real
    core, rotation = jnp.linalg.eigh(jnp.inner(image, sketch))
    factor = (rotation * jnp.where(core > _FLOAT32_RANGE * core[-1], core**-0.5, 0)[None]).T @ image

    def spectrum(row_weights: Array) -> tuple[Array, Array]:
        curvatures, directions = jnp.linalg.eigh(jnp.inner(factor * row_weights, factor))
        return jnp.maximum(curvatures, _FLOAT32_RANGE * jnp.maximum(curvatures[-1], 1)), directions

    curvatures, rotations = jax.lax.map(spectrum, weights.reshape(-1, 1, len(kernel)))
    curvatures = curvatures.reshape(1, *weights.shape[:3], _RANK)
    shrinks = (jnp.sqrt((curvatures[..., :1] + strengths()) / (curvatures + strengths())) - 1) / curvatures
    rotations = rotations.reshape(*weights.shape[:2], _RANK, _RANK)
    return roots, roots * problems.centered(), factor, rotations, shrinks
