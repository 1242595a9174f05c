"""Ridge regression for every inner fold and strength at once, by Optax's L-BFGS.

Each step is two matrix products that all the problems share. Only rows marked as training take part.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array, Float, Int

from jaxwl._predict.design import Design, Table

INNER_FOLDS = 5
STRENGTHS = 4.0 ** np.arange(3, -5, -1)  # strongest first, for rows scaled to a mean squared length of 1
_TOLERANCE = 1e-3  # on the preconditioned gradient, as a share of its first length
_LOOSE_TOLERANCE = 1e-2  # enough to compare strengths


class Solution(NamedTuple):
    """scores = (rows − mean) / scale · coefficients + intercept, at the strength that validates best."""

    mean: Any
    scale: Any
    coefficients: Any
    intercept: Any
    strength: Any
    held_out_scores: Any  # of each validated row, by the inner model that did not see it
    steps: Any
    converged: Any


class _State(NamedTuple):
    steps: Array
    point: Float[Array, "problems outputs features"]  # before preconditioning
    gradient: Float[Array, "problems outputs features"]
    coefficients: Float[Array, "problems outputs features"]
    scores: Float[Array, "problems outputs rows"]
    optimizer: Any


def validated_folds(table: Table) -> int:
    """How many of the inner folds are held out in turn. Of a large set, one holds graphs enough."""
    return min(max(6000 // len(table.rows), 1), INNER_FOLDS)


@jax.jit
@jax.default_matmul_precision("highest")
def solve(
    table: Table, targets: Float[Array, "n outputs"], folds: Int[Array, " n"], max_steps: int
) -> Solution:
    """`folds` gives each training row its inner fold, and every other row −1."""
    design, training = Design.of(table, folds >= 0), 1.0 * (folds >= 0)
    targets = jnp.where(training[None] > 0, targets.T, 0)[None]

    # One problem for each strength and fold. The last fold holds nothing out: it is the final model.
    grid = (len(STRENGTHS), validated_folds(table) + 1)
    # The squared error grows with the rows. Strengths that keep pace keep the steps from growing too.
    strengths = jnp.repeat(STRENGTHS.astype(np.float32) * max(len(folds) // 4096, 1), grid[1])[:, None, None]
    held_folds = np.tile(np.r_[: grid[1] - 1, INNER_FOLDS], grid[0])[:, None, None]
    held_out = folds[None, None] == held_folds
    used = training[None, None] * ~held_out

    directions, squares = design.leading_directions()
    level = jnp.where(squares > 0, squares, squares[-1]).min()
    shrink = jnp.sqrt((level + strengths) / (jnp.maximum(squares, level)[None, None] + strengths)) - 1

    def precondition(vectors: Array) -> Array:
        """Level the curvature along the leading directions. It changes the path, never the optimum."""
        return vectors + (vectors @ directions.T * shrink) @ directions

    def used_mean(scores: Array) -> Array:
        return (used * scores).sum(-1, keepdims=True) / jnp.maximum(used.sum(-1, keepdims=True), 1)

    def centered(scores: Array) -> Array:
        return used * (scores - used_mean(scores))

    def gradient_at(coefficients: Array, scores: Array) -> Array:
        return precondition(design.combine(centered(scores - targets)) + strengths * coefficients)

    def dot(left: Array, right: Array) -> Array:
        return (left * right).sum((1, 2), keepdims=True)

    optimizer = optax.scale_by_lbfgs(memory_size=1, scale_init_precond=False)
    zeros = jnp.zeros((len(strengths), targets.shape[1], len(design.scale)), jnp.float32)
    no_scores = jnp.zeros((*zeros.shape[:2], len(folds)), jnp.float32)
    start = _State(
        jnp.int32(0), zeros, gradient_at(zeros, no_scores), zeros, no_scores, jax.vmap(optimizer.init)(zeros)
    )
    first_lengths = dot(start.gradient, start.gradient)

    def settled(state: _State, tolerance: float) -> Array:
        return dot(state.gradient, state.gradient) <= tolerance**2 * first_lengths

    def step(state: _State) -> _State:
        direction, memory = jax.vmap(optimizer.update)(state.gradient, state.optimizer, state.point)
        change = precondition(direction)
        score_change = design.scores(change)
        # The loss is quadratic, so the best step along the direction has a closed form.
        curvature = dot(centered(score_change), score_change) + strengths * dot(change, change)
        length = -dot(state.gradient, direction) / curvature
        moving = (curvature > 0) & ~settled(state, _TOLERANCE / 30)  # beyond that lies only rounding noise
        point, coefficients, scores = (
            jnp.where(moving, now + length * move, now)
            for now, move in (
                (state.point, direction),
                (state.coefficients, change),
                (state.scores, score_change),
            )
        )
        return _State(state.steps + 1, point, gradient_at(coefficients, scores), coefficients, scores, memory)

    def validated(state: _State) -> tuple[Array, Array, Array]:
        """The best strength, every strength's held-out scores, and whether the choice can be trusted."""
        fitted = state.scores + used_mean(targets - state.scores)
        scores = (held_out * fitted).reshape(*grid, *targets.shape[1:]).sum(axis=1)
        best = (held_out.any(axis=0)[None] * jnp.square(scores - targets)).sum((1, 2)).argmin()
        # Weaker strengths take longest, and once the error has turned upward they cannot win.
        matters = jnp.arange(grid[0]) <= best + 1
        compared = (settled(state, _LOOSE_TOLERANCE).reshape(grid).all(axis=1) | ~matters).all()
        return best, scores, compared & settled(state, _TOLERANCE).reshape(grid)[best, -1]

    end = jax.lax.while_loop(lambda state: (state.steps < max_steps) & ~validated(state)[2], step, start)
    best, scores, converged = validated(end)
    final = (best + 1) * grid[1] - 1
    intercept = used_mean(targets - end.scores)[final, :, 0]
    return Solution(
        table.origin + design.mean,
        design.scale,
        end.coefficients[final].T,
        intercept,
        strengths[final, 0, 0],
        scores[best].T,
        end.steps,
        converged,
    )
