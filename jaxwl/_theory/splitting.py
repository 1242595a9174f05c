"""Minimise a norm of the residual over couplings, by Douglas-Rachford splitting (ADMM).

With Y = X / √(p qᵀ), the scaled residual is Z = ÃY − YB̃ for Ã = √p·A·√p and B̃ = √q·B·√q. In their eigenbases
that map multiplies entry (i, j) by λ_i − μ_j, so the linear step has a closed form. Nothing here has to be
exact: callers turn the estimates into certified bounds.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple, TypeAlias

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from jaxwl._theory.couplings import Pair

Step: TypeAlias = Callable[[np.ndarray], np.ndarray]

_MEMORY = 10  # of Anderson's extrapolation


class Estimate(NamedTuple):
    plan: np.ndarray  # nearly a coupling
    test: np.ndarray  # a point of the dual unit ball, scaled like Z
    row_prices: np.ndarray  # of the transport problem that the test poses


class Splitting:
    """A state stacks Z, in the eigenbases, and Y, each times the root of its stiffness.

    `project` takes a matrix to the nearest point in the unit ball of the dual norm. If it is `exact`, steps
    are extrapolated.
    """

    def __init__(self, pair: Pair, project: Step, *, exact: bool) -> None:
        self.project, self.exact = project, exact
        self.root_p, self.root_q = np.sqrt(pair.p), np.sqrt(pair.q)
        left_values, self.left = np.linalg.eigh(pair.a * np.outer(self.root_p, self.root_p))
        right_values, self.right = np.linalg.eigh(pair.b * np.outer(self.root_q, self.root_q))
        self.gaps = left_values[:, None] - right_values
        self.roots = np.outer(self.root_p, self.root_q)
        # The marginals are right when the rotated Y takes v to u, and its transpose takes u to v.
        self.u, self.v = self.root_p @ self.left, self.root_q @ self.right

    def estimates(self, stiffness: np.ndarray) -> Iterator[Estimate]:
        """One estimate a step. At growing intervals the stiffness moves towards ‖dual‖ / ‖primal‖."""
        primal = np.stack([self.gaps * np.outer(self.u, self.v), self.roots])
        dual, steps = np.zeros_like(primal), 25
        while True:
            self._factorize(stiffness)
            scales = np.sqrt(stiffness)[:, None, None]
            states = (_extrapolated if self.exact else _plain)(self._move, scales * primal + dual / scales)
            for _, state in zip(range(steps), states, strict=False):  # noqa: B007
                yield self.latest
            nearest = self._proximal(state)[0]
            primal, dual = nearest / scales, (state - nearest) * scales
            ratios = np.linalg.norm(dual, axis=(1, 2)) / (np.linalg.norm(primal, axis=(1, 2)) + 1e-300)
            stiffness = np.sqrt(stiffness * ratios.clip(stiffness / 100, stiffness * 100))
            steps += steps // 2

    def _factorize(self, stiffness: np.ndarray) -> None:
        self.scales = np.sqrt(stiffness)
        self.inverse = 1 / (stiffness[0] * self.gaps**2 + stiffness[1])
        cross = self.inverse * np.outer(self.u, self.v)
        rows, columns = np.diag(self.inverse @ self.v**2), np.diag(self.u**2 @ self.inverse)
        system = np.block([[rows, cross], [cross.T, columns]])
        redundant = np.r_[self.u, -self.v]  # both marginals fix the total
        system += np.outer(redundant, redundant) * self.inverse.mean() + np.diag(1e-13 * system.diagonal())
        self.factor = cho_factor(system)

    def _proximal(self, state: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        test = self.project(self.left @ (self.scales[0] * state[0]) @ self.right.T)
        shrunk = state[0] - self.left.T @ test @ self.right / self.scales[0]
        return np.stack([shrunk, np.maximum(state[1], 0)]), test

    def _move(self, state: np.ndarray) -> np.ndarray:
        nearest, test = self._proximal(state)
        z, y = 2 * nearest - state
        y = self.inverse * (self.scales[0] * self.gaps * z + self.scales[1] * (self.left.T @ y @ self.right))
        errors = np.concatenate([self.u - y @ self.v, self.v - self.u @ y])
        rows, columns = np.split(cho_solve(self.factor, errors, check_finite=False), [len(self.u)])
        y += self.inverse * (np.outer(rows, self.v) + np.outer(self.u, columns))
        self.latest = Estimate(nearest[1] * self.roots / self.scales[1], test, self.left @ rows / self.root_p)
        z, y = self.scales[0] * self.gaps * y, self.scales[1] * (self.left @ y @ self.right.T)
        return (1.6 if self.exact else 1) * (np.stack([z, y]) - nearest)


def _plain(move: Step, state: np.ndarray) -> Iterator[np.ndarray]:
    while True:
        state = state + move(state)
        yield state


def _extrapolated(move: Step, state: np.ndarray) -> Iterator[np.ndarray]:
    """`_plain` with Anderson's extrapolation, which starts afresh whenever it lengthens the move."""
    shifts, changes = np.zeros((2, _MEMORY, state.size))
    gram, held = np.zeros((_MEMORY, _MEMORY)), 0
    current = move(state)
    while True:
        count = min(held, _MEMORY)
        system = gram[:count, :count]
        system = system + np.eye(count) * (1e-9 * np.trace(system) + 1e-300)
        mixture = np.linalg.solve(system, changes[:count] @ current.ravel())
        trial = state + current - (mixture @ shifts[:count]).reshape(state.shape)
        following = move(trial)
        if count and not np.linalg.norm(following) <= np.linalg.norm(current):
            held = 0
        else:
            slot, held = held % _MEMORY, held + 1
            changes[slot] = (following - current).ravel()
            shifts[slot] = (trial - state).ravel() + changes[slot]
            gram[slot] = gram[:, slot] = changes @ changes[slot]
            state, current = trial, following
        yield state
