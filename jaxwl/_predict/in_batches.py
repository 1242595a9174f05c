"""Training on more graphs than memory holds the rows of, with a sample of them as landmarks.

With Φ the lifted rows, W their weights and K the landmarks' own kernel matrix, it solves
(Φᵀ·W·Φ + strength·K)·a = Φᵀ·W·y, as FALKON does (Rudi, Carratino and Rosasco, 2017). Graphs are embedded and
lifted once, batch by batch. Φ waits in a temporary file, and each step of the solver reads it once.
"""

import ctypes
import sys
from collections.abc import Callable, Iterator
from itertools import islice
from tempfile import SpooledTemporaryFile
from typing import IO

import jax
import jax.numpy as jnp
import numpy as np
from jax.tree_util import Partial
from jaxtyping import Array, Float, Int16

from jaxwl._core.progress import progress_bar
from jaxwl._device.packing import padded
from jaxwl._predict.lift import kernel_from_products, squared_lengths
from jaxwl._predict.ridge import NEVER_HELD, Problems, Scores, Solution, Vectors, solve, strengths

BATCH = 4096
_BYTES_IN_MEMORY = 2**28  # a larger Φ moves to disk
_SAMPLED_BATCHES = 3  # they estimate Φᵀ·W·Φ for the preconditioner
_JITTER = 2e-3  # of K's diagonal; it keeps K invertible where landmarks repeat
_LARGEST_LEVEL = np.iinfo(np.int16).max


class _Batches:
    """Φ in 16-bit fixed point, with a step for each row."""

    def __init__(self, file: IO[bytes], width: int) -> None:
        self._file, self._width = file, width
        self._parts: list[tuple[Array, Problems]] = []

    def append(self, levels: Int16[Array, "batch width"], steps: Array, problems: Problems) -> None:
        self._file.write(np.asarray(levels).data)
        self._parts.append((steps, problems))

    def __iter__(self) -> Iterator[tuple[np.ndarray, Array, Problems]]:
        self._file.seek(0)
        for steps, problems in self._parts:
            data = self._file.read(2 * BATCH * self._width)
            yield np.frombuffer(data, np.int16).reshape(BATCH, self._width), steps, problems


def solve_in_batches(
    scaled_rows: Callable[[np.ndarray], np.ndarray],
    landmarks: Float[np.ndarray, "width features"],
    chosen: np.ndarray,
    problems: Problems,
    rng: np.random.Generator,
    max_steps: int,
    progress: bool | None,
) -> Solution:
    """`scaled_rows` gives the rows at some positions, and `landmarks` are those at the positions `chosen`."""
    _release_free_memory()
    count, held = len(problems.folds), problems.folds != NEVER_HELD
    order = rng.permutation(count)
    order = order[np.argsort(~held[order], kind="stable")]  # only the first batches need their scores kept
    validated = -(-int(held.sum()) // BATCH) or 1
    on_device = jax.device_put(landmarks)

    with (
        SpooledTemporaryFile(_BYTES_IN_MEMORY) as file,
        progress_bar("Embedding", count, progress) as advance,
    ):
        batches = _Batches(file, len(landmarks))
        for start in range(0, count, BATCH):
            positions = order[start : start + BATCH]
            rows = padded(scaled_rows(positions), BATCH, np.float32)
            levels, steps = _in_fixed_point(_lift(jax.device_put(rows), on_device))
            batches.append(levels, steps, problems.part(positions, BATCH))
            advance(len(positions))
        basis, curvatures = _basis(batches, on_device, np.isin(order, chosen), count)

        def multiply(vectors: Vectors) -> tuple[Vectors, Scores]:
            coefficients, total, kept = jnp.inner(vectors, basis), jnp.zeros_like(vectors), []
            for number, batch in enumerate(batches):
                total, scores = jax.block_until_ready(_add_product(total, coefficients, *batch))
                kept += [scores] * (number < validated)
            return total @ basis + strengths() * vectors, jnp.concatenate(kept, axis=-1)

        right_sides = sum(jax.block_until_ready(_right_side(*batch)) for batch in batches) @ basis
        shares = problems.weights.mean(axis=0)[None, None, :, None, None]
        precondition = Partial(
            jnp.multiply, (shares * curvatures[None, None, None, None] + strengths()) ** -0.5
        )
        first = order[: validated * BATCH]
        found = solve(right_sides, multiply, precondition, problems.part(first, validated * BATCH), max_steps)
    held_out = np.zeros_like(problems.values)
    held_out[first] = found.held_out[: len(first)]
    return found._replace(coefficients=np.inner(found.coefficients, basis), held_out=held_out)


def _release_free_memory() -> None:
    """A file is read in small chunks, which the C heap keeps after they are joined: as much again as the graphs."""
    if sys.platform == "linux" and hasattr(libc := ctypes.CDLL(None), "malloc_trim"):
        libc.malloc_trim(0)


def _lift(rows: Array, landmarks: Array) -> Array:
    """Compiled as one function, the product is fused with what follows, and takes a CPU five times as long."""
    return jax.jit(kernel_from_products)(
        jnp.inner(rows, landmarks), squared_lengths(rows), squared_lengths(landmarks)
    )


@jax.jit
def _in_fixed_point(features: Array) -> tuple[Array, Array]:
    steps = jnp.abs(features).max(axis=1, keepdims=True) / _LARGEST_LEVEL + jnp.finfo(jnp.float32).tiny
    return jnp.round(features / steps).astype(jnp.int16), steps


@jax.jit
def _right_side(levels: Array, steps: Array, problems: Problems) -> Array:
    return (problems.training_weights() * problems.centered()) @ (levels * steps)


@jax.jit
def _add_product(
    total: Vectors, coefficients: Vectors, levels: Array, steps: Array, problems: Problems
) -> tuple[Vectors, Scores]:
    features = levels * steps
    scores = jnp.inner(coefficients, features)
    return total + (problems.training_weights()[None] * scores) @ features, scores


def _basis(batches: _Batches, landmarks: Array, is_landmark: np.ndarray, count: int) -> tuple[Array, Array]:
    """Columns in which K is the identity and an estimate of Φᵀ·Φ is diagonal; and that diagonal."""
    whitening, gram = _whiten(_lift(landmarks, landmarks))
    # A landmark is far more like itself than any other graph is, so landmarks must not stand in for others.
    others = padded(~is_landmark[: _SAMPLED_BATCHES * BATCH], _SAMPLED_BATCHES * BATCH, np.float32)
    others *= np.sqrt((count - len(landmarks)) / max(others.sum(), 1), dtype=np.float32)
    for (levels, steps, _), roots in zip(
        islice(batches, _SAMPLED_BATCHES), others.reshape(-1, BATCH, 1), strict=False
    ):
        gram = jax.block_until_ready(_add_gram(gram, levels, steps * roots, whitening))
    curvatures, rotation = jnp.linalg.eigh(gram)
    return whitening.T @ rotation, jnp.maximum(curvatures, 0)


@jax.jit
def _whiten(kernel: Array) -> tuple[Array, Array]:
    """L⁻¹ for K = L·Lᵀ, and the landmarks' own share of the whitened Φᵀ·Φ."""
    lower = jnp.linalg.cholesky(kernel + _JITTER * jnp.diag(kernel.diagonal()))
    return jax.scipy.linalg.solve_triangular(lower, jnp.eye(len(lower)), lower=True), lower.T @ lower


@jax.jit
def _add_gram(gram: Array, levels: Array, steps: Array, whitening: Array) -> Array:
    columns = jnp.inner(whitening, levels * steps)
    return gram + jnp.inner(columns, columns)
