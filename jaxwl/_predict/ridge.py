"""The solver: ridge regression for every strength, inner fold and target at once.

Each problem is a linear system H·x = b with H positive definite, and the solver is the method of conjugate
gradients. Optax supplies the directions: on a quadratic loss, L-BFGS with a memory of one step and exact step
lengths takes the same steps as conjugate gradients (Nocedal and Wright, "Numerical Optimization", 7.2). There
is no learning rate and no randomness. A step needs one product with H, which all the problems share.
`in_memory.py` and `in_batches.py` say what H is.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple, TypeAlias

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax.tree_util import Partial
from jaxtyping import Array, Bool, Float, Int

from jaxwl._device.packing import padded

STRENGTHS = 4.0 ** np.arange(2, -6, -1, dtype=np.float32)  # strongest first
NEVER_HELD = -1  # the fold of a row that trains every model
_TOLERANCE = 2e-3  # on the preconditioned gradient, as a share of its first length
_LOOSE_TOLERANCE = 3e-2  # enough to compare strengths
_ALWAYS_COMPARED = 4  # strengths; the strongest learn so little that noise decides between them
_NOISE = _TOLERANCE / 30  # a problem stops here, since beyond it lies only rounding

# A vector for each problem. The last model holds no fold out: it is the final one.
Vectors: TypeAlias = Float[Array, "strengths models targets columns size"]
Scores: TypeAlias = Float[Array, "strengths models targets columns rows"]


class Problems(NamedTuple):
    """What to fit. A target has one column, or one for each class but the first."""

    values: Float[np.ndarray, "rows targets columns"]
    weights: Float[np.ndarray, "rows targets"]  # 0 for a blank
    folds: Int[np.ndarray, " rows"]  # the model that holds each row out
    means: Float[np.ndarray, "models targets columns"]  # over each model's own rows: its intercept

    @classmethod
    def of(cls, values: np.ndarray, weights: np.ndarray, folds: np.ndarray, models: int) -> "Problems":
        used = (weights * (folds != model)[:, None] for model in range(models))
        means = [np.einsum("nt,ntc->tc", x, values) / np.maximum(x.sum(axis=0), 1e-30)[:, None] for x in used]
        return cls(values, weights, folds, np.array(means, np.float32))

    def part(self, rows: slice | np.ndarray, length: int) -> "Problems":
        """Some rows, padded to `length` with rows that weigh nothing."""
        values, weights = (padded(x[rows], length, np.float32) for x in (self.values, self.weights))
        return Problems(values, weights, padded(self.folds[rows], length, np.int32, NEVER_HELD), self.means)

    def held(self) -> Bool[Array, "models 1 1 rows"]:
        return (self.folds[None] == jnp.arange(len(self.means))[:, None])[:, None, None]

    def training_weights(self) -> Float[Array, "models targets 1 rows"]:
        return jnp.where(self.held(), 0, self.weights.T[None, :, None])

    def centered(self) -> Float[Array, "models targets columns rows"]:
        return jnp.moveaxis(self.values, 0, -1)[None] - self.means[..., None]


class Solution(NamedTuple):
    """Each target's final model, at the strength with the least held-out squared error."""

    coefficients: Float[np.ndarray, "targets columns size"]
    strengths: Float[np.ndarray, " targets"]
    held_out: Float[
        np.ndarray, "rows targets columns"
    ]  # each validated row, by the model that did not see it
    converged: bool


class _State(NamedTuple):
    point: Vectors  # in the preconditioned coordinates, like the gradient
    gradient: Vectors
    first_squares: Vectors
    solution: Vectors
    scores: Scores
    memory: optax.OptState


_LBFGS = optax.scale_by_lbfgs(memory_size=1, scale_init_precond=False)


def strengths() -> Float[Array, "strengths 1 1 1 1"]:
    return jnp.asarray(STRENGTHS)[:, None, None, None, None]


def solve(
    right_sides: Float[Array, "models targets columns size"],
    multiply: Callable[[Vectors], tuple[Vectors, Scores]],
    precondition: Partial,
    validated: Problems,
    max_steps: int,
    at_once: int | None = None,
) -> Solution:
    """Solve H·x = `right_sides`, and choose each target's strength.

    Args:
        multiply: gives H·x, and the scores that x gives the rows of `validated`.
        precondition: a symmetric map near H^(−1/2). It changes the path, never the solution.
        at_once: how many problems a step may move, the most urgent first. The others get x = 0 in `multiply`.
    """
    validated = jax.device_put(validated)
    state = _start(right_sides, precondition, validated)
    for steps in range(max_steps + 1):
        best, converged, queue = _verdict(state, validated)
        if converged or steps == max_steps:
            break
        direction, change, memory = _propose(state, precondition, queue, at_once or queue.size)
        state = _advance(state._replace(memory=memory), precondition, direction, change, *multiply(change))
    coefficients, held_out = jax.device_get(_chosen(state, validated, best))
    return Solution(coefficients, STRENGTHS[np.asarray(best)], held_out, bool(converged))


def _dot(left: Vectors, right: Vectors) -> Vectors:
    return (left * right).sum(axis=-1, keepdims=True)


def _listed(vectors: Vectors) -> Float[Array, "problems size"]:
    return vectors.reshape(-1, vectors.shape[-1])


def _settled(state: _State, tolerance: float) -> Array:
    return _dot(state.gradient, state.gradient) <= tolerance**2 * state.first_squares


@jax.jit
def _start(right_sides: Array, precondition: Partial, validated: Problems) -> _State:
    zeros = jnp.zeros((len(STRENGTHS), *right_sides.shape), jnp.float32)
    gradient = precondition(zeros - right_sides[None])
    scores = jnp.zeros((*zeros.shape[:-1], len(validated.folds)), jnp.float32)
    return _State(
        zeros, gradient, _dot(gradient, gradient), zeros, scores, jax.vmap(_LBFGS.init)(_listed(zeros))
    )


@jax.jit
def _propose(
    state: _State, precondition: Partial, queue: Int[Array, " problems"], at_once: int
) -> tuple[Vectors, Vectors, optax.OptState]:
    """The next directions, before and after preconditioning. A problem that waits keeps its memory."""

    def propose(
        gradient: Array, memory: optax.OptState, point: Array, place: Array
    ) -> tuple[Array, optax.OptState]:
        proposed, waiting = _LBFGS.update(gradient, memory, point), (jnp.zeros_like(point), memory)
        return jax.tree.map(partial(jnp.where, place < at_once), proposed, waiting)

    listed, memory = jax.vmap(propose)(_listed(state.gradient), state.memory, _listed(state.point), queue)
    direction = listed.reshape(state.point.shape)
    return direction, precondition(direction), memory


@jax.jit
def _advance(
    state: _State,
    precondition: Partial,
    direction: Vectors,
    change: Vectors,
    product: Vectors,
    scores: Scores,
) -> _State:
    """The loss is quadratic, so the best step along a direction has a closed form."""
    curvature = _dot(change, product)
    moving = (curvature > 0) & ~_settled(state, _NOISE)
    length = -_dot(state.gradient, direction) / curvature

    def moved(now: Array, rate: Array) -> Array:
        return jnp.where(moving, now + length * rate, now)

    return state._replace(
        point=moved(state.point, direction),
        gradient=moved(state.gradient, precondition(product)),
        solution=moved(state.solution, change),
        scores=moved(state.scores, scores),
    )


def _held_out(state: _State, validated: Problems) -> Float[Array, "strengths targets columns rows"]:
    return (validated.held()[None] * (state.scores + validated.means[None, ..., None])).sum(axis=1)


@jax.jit
def _verdict(state: _State, validated: Problems) -> tuple[Array, Array, Array]:
    """Each target's best strength, whether those choices can be trusted, and the problems' order of urgency."""
    misses = _held_out(state, validated) - jnp.moveaxis(validated.values, 0, -1)[None]
    weights = jnp.where(validated.folds[None] == NEVER_HELD, 0, validated.weights.T)
    best = jnp.einsum("stcn,tn->st", jnp.square(misses), weights).argmin(axis=0)
    strength, model, target, *_ = jnp.indices(state.first_squares.shape)
    is_final = model == len(validated.means) - 1
    # Weaker strengths take longest, and once the error has turned upward they cannot win.
    is_rival = strength <= jnp.maximum(best[target] + 1, _ALWAYS_COMPARED - 1)
    is_open = ~jnp.where(is_final, _settled(state, _TOLERANCE), _settled(state, _LOOSE_TOLERANCE))
    is_needed = is_open & jnp.where(is_final, strength == best[target], is_rival)
    # With room to spare, those that may be needed next go on too.
    delay = jnp.where(is_open, jnp.abs(strength - best[target]) + is_final, len(STRENGTHS) + 1)
    return best, ~is_needed.any(), jnp.where(is_needed, is_final - 2, delay).ravel().argsort().argsort()


@jax.jit
def _chosen(state: _State, validated: Problems, best: Array) -> tuple[Array, Array]:
    targets = jnp.arange(len(best))
    return state.solution[best, -1, targets], jnp.moveaxis(_held_out(state, validated)[best, targets], -1, 0)
