"""The cut tree distance. A mixture of cuts bounds it from below, and a coupling's cut norm from above.

A cut is a pair (f, g), with g the indicator of a set of columns and f that of a set of rows, or minus it.
"""

from collections.abc import Iterator

import numpy as np
from scipy.linalg import null_space, solve_triangular
from scipy.optimize import linprog, nnls

from jaxwl._theory.couplings import Pair
from jaxwl._theory.splitting import Splitting

STEPS_PER_ROUND = 200
_ENUMERATED_ROWS = 14  # up to here the cut norm is found by trying every set of rows
_PROGRAM_ROWS, _PROGRAM_ENTRIES = 12, 144  # up to here cutting planes close the interval
_PROGRAM_MASS = 1e3  # of a coupling in the linear program, whose tolerances are absolute
_PROJECTIONS = 8
_SEARCHES = 48


def closes(pair: Pair) -> bool:
    return len(pair.p) <= _PROGRAM_ROWS and len(pair.p) * len(pair.q) <= _PROGRAM_ENTRIES


def cut_bounds(pair: Pair) -> Iterator[tuple[float, float]]:
    """A lower and an upper bound after each round. The pair's first graph must be the smaller."""
    return _cutting_planes(pair) if closes(pair) else _mixed_cuts(pair)


def _best_cuts(residual: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Every f, its best g, and their value fᵀKg."""
    subsets = (np.arange(1, 2 ** len(residual))[:, None] >> np.arange(len(residual))) & 1
    rows = np.concatenate([subsets, -subsets]).astype(np.float64)
    sums = rows @ residual
    return rows, sums > 0, np.maximum(sums, 0).sum(axis=1)


def _cutting_planes(pair: Pair) -> Iterator[tuple[float, float]]:
    """A linear program minimises the largest of the cuts met so far, which gives a level and a lower bound.

    Its vertices can wander for long around the optimal face. So new cuts come also from a point that takes
    the shortest steps that bring all known cuts down to the level.
    """
    n, m = len(pair.p), len(pair.q)
    scale = 1 / pair.first_bounds().upper
    marginals = np.vstack([np.repeat(np.eye(n), m, axis=1), np.tile(np.eye(m), n)])
    directions = null_space(marginals)
    tests, planes = np.empty((0, n, m)), np.empty((0, n * m))

    def add_cuts(coupling: np.ndarray, level: float) -> float:
        """Keep the cuts that most exceed `level`, and return the cut norm."""
        nonlocal tests, planes
        rows, columns, values = _best_cuts(pair.residual(coupling))
        chosen = np.argsort(-values)[: min(np.count_nonzero(values > level * (1 + 1e-10)), n * m // 2)]
        added = rows[chosen, :, None] * columns[chosen, None, :]
        tests = np.concatenate([tests, added])
        planes = np.concatenate([planes, scale * pair.costs(added).reshape(-1, n * m)])
        return values.max()

    point = np.outer(pair.p, pair.q)
    upper, solved = add_cuts(point, -np.inf), 0
    while solved < len(planes):
        solved = len(planes)
        result = linprog(
            np.r_[np.zeros(n * m), 1],
            A_ub=np.column_stack([planes, -np.ones(solved)]),
            b_ub=np.zeros(solved),
            A_eq=np.column_stack([marginals, np.zeros(n + m)]),
            b_eq=_PROGRAM_MASS * np.r_[pair.p, pair.q],
            options={"presolve": False},
        )
        if not result.success:
            raise RuntimeError(f"the linear program failed: {result.message}")
        mixture = np.maximum(-result.ineqlin.marginals, 0)
        test, prices = np.tensordot(mixture, tests, 1), result.eqlin.marginals[:n] / scale
        lower = pair.least_response(test, prices) / max(mixture.sum(), 1)
        vertex = pair.nearby_coupling(result.x[:-1].reshape(n, m) / _PROGRAM_MASS)
        level = (planes @ vertex.ravel()).max() / scale
        upper = min(upper, add_cuts(vertex, level))
        for _ in range(_PROJECTIONS):
            slack = np.r_[level * scale * (1 + 1e-11) - planes @ point.ravel(), point.ravel() + 1e-14]
            step = _shortest_step(np.vstack([planes @ directions, -directions]), slack)
            if step is None or upper <= level * (1 + 1e-10):
                break
            point = pair.nearby_coupling(point + (directions @ step).reshape(n, m))
            upper = min(upper, add_cuts(point, level))
        yield lower, upper


def _shortest_step(normals: np.ndarray, slack: np.ndarray) -> np.ndarray | None:
    """The shortest x with normals·x ≤ slack, from its dual least-squares problem; None if there is none."""
    system = -np.vstack([normals.T, slack])
    target = np.eye(len(system))[-1]
    try:
        miss = system @ nnls(system, target)[0] - target
    except RuntimeError:  # out of iterations; the linear program goes on alone
        return None
    # The last entry is −1 / (1 + ‖x‖²), and no two couplings lie further than √2 apart.
    return -miss[:-1] / miss[-1] if miss[-1] < -0.3 else None


def _mixed_cuts(pair: Pair) -> Iterator[tuple[float, float]]:
    rng = np.random.default_rng(0)
    splitting = Splitting(pair, _CutHull(pair, rng).approach, exact=False)
    scale = pair.first_bounds().upper
    plan, test, prices = np.zeros_like(splitting.roots), np.zeros_like(splitting.roots), np.zeros(len(pair.p))
    for step, estimate in enumerate(splitting.estimates(np.array([0.3 / scale, 0.1 * scale])), 1):
        # The search for cuts is random, so estimates are averaged, with most weight on the latest.
        for mean, latest in zip((plan, test, prices), estimate, strict=True):
            mean += (latest - mean) * (4 / (step + 3))
        if step % STEPS_PER_ROUND == 0:
            coupling = pair.nearby_coupling(plan)
            upper = min(cut_norm_bound(pair.residual(coupling), rng), pair.spectral_norm(coupling))
            yield pair.least_response(test / splitting.roots, prices), upper


class _CutHull:
    """A point that never leaves the convex hull of the cuts, scaled by √(p qᵀ)."""

    def __init__(self, pair: Pair, rng: np.random.Generator) -> None:
        self.root_p, self.root_q, self.rng = np.sqrt(pair.p), np.sqrt(pair.q), rng
        self.point = np.zeros((len(pair.p), len(pair.q)))
        self.columns = rng.random((_SEARCHES, len(pair.q))) < 0.5

    def approach(self, target: np.ndarray) -> np.ndarray:
        """Move to the mixture nearest `target` of the point and of cuts found by local search."""
        gains = (target - self.point) * np.outer(self.root_p, self.root_q)
        signs = np.resize([1.0, -1.0], (_SEARCHES, 1))
        columns = self.columns ^ (self.rng.random(self.columns.shape) < 0.15)
        for _ in range(3):
            rows = signs * (signs * (columns.astype(np.float64) @ gains.T) > 0)
            columns = rows @ gains > 0
        self.columns = columns
        f, g = rows * self.root_p, columns * self.root_q

        def products(matrix: np.ndarray) -> np.ndarray:
            return np.append(((f @ matrix) * g).sum(axis=1), np.vdot(self.point, matrix))

        gram = np.empty((_SEARCHES + 1,) * 2)
        gram[:-1, :-1] = (f @ f.T) * (g @ g.T)
        gram[-1] = gram[:, -1] = products(self.point)
        aims = products(target)
        gram += np.vdot(target, target) - aims - aims[:, None]
        # Over w ≥ 0, wᵀGw + (Σw − 1)² is least at a multiple of the least point of wᵀGw on the simplex.
        root = np.linalg.cholesky(gram / (gram.max() + 1e-300) + 1 + 1e-10 * np.eye(len(gram)))
        weights = nnls(root.T, solve_triangular(root, np.ones(len(gram)), lower=True), maxiter=10_000)[0]
        weights /= weights.sum()
        self.point = weights[-1] * self.point + (f.T * weights[:-1]) @ g
        return self.point


def cut_norm_bound(residual: np.ndarray, rng: np.random.Generator) -> float:
    """An upper bound on max |Σ_{S×T} K|: the exact value for few rows, else a semidefinite certificate.

    With signs s = (2f − 1, 2g − 1, 1), a cut's value is ΣK/4 + sᵀCs. For any positive diagonal D, sᵀCs is at
    most trace(D) times the top eigenvalue of D^(−1/2)·C·D^(−1/2). A low-rank ascent only picks a good D.
    """
    n, m = residual.shape
    if n <= _ENUMERATED_ROWS:
        return float(_best_cuts(residual)[2].max())
    form = np.zeros((n + m + 1,) * 2)
    form[:n, n:-1], form[:-1, -1] = residual, np.r_[residual.sum(axis=1), residual.sum(axis=0)]
    form = (form + form.T) / 8
    bounds = []
    for sign in (1, -1):
        vectors = rng.normal(size=(len(form), 16))
        for block in (slice(n), slice(n, -1), slice(-1, None)) * 200:
            pulls = sign * (form[block] @ vectors)
            vectors[block] = pulls / (np.linalg.norm(pulls, axis=1, keepdims=True) + 1e-300)
        diagonal = np.linalg.norm(form @ vectors, axis=1)
        diagonal += 1e-6 * diagonal.mean() + 1e-100
        top = np.linalg.eigvalsh(sign * form / np.sqrt(np.outer(diagonal, diagonal)))[-1]
        bounds.append(min(sign * residual.sum() / 4 + diagonal.sum() * top, (sign * residual).clip(0).sum()))
    return float(max(bounds))
