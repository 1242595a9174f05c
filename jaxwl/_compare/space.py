"""Graphs as points, from their statistics and embeddings. Nothing here knows a graph's collection."""

from collections.abc import Callable, Iterable
from typing import NamedTuple, TypeAlias

import numpy as np
from jaxtyping import Float, Float32, Int
from scipy.special import ndtri

from jaxwl._compare.pool import Pool
from jaxwl._compare.statistics import ROUNDING, Statistics
from jaxwl._embed.ensemble import Ensemble
from jaxwl._graphs import GraphSet

Points: TypeAlias = Float32[np.ndarray, "graphs coordinates"]
View: TypeAlias = Float[np.ndarray, "graphs components"]

# Differences below this share of a column's size are rounding. They follow the order of the nodes, and that
# often follows the collection.
_ROW_ROUNDING = 1e-4
_SPREAD_FLOOR = 0.02  # of the mean spread; keeps an embedding's very rare features from being blown up
_LANDMARKS = 1000  # principal components come from this many graphs, at cubic cost
_MAX_COMPONENTS = 256
# With about as many components as graphs, centring lets the others give away a held-out graph's collection.
_GRAPHS_PER_COMPONENT = 3


class _Scaling(NamedTuple):
    """Standardises the columns that vary, to a mean squared length of 1."""

    kept: Int[np.ndarray, " kept"]
    mean: Float[np.ndarray, " kept"]
    scale: Float[np.ndarray, " kept"]

    @classmethod
    def of(cls, table: np.ndarray, noise: np.ndarray | float, floor: float = 0) -> "_Scaling":
        (kept,) = (np.ptp(table, axis=0) > noise).nonzero()
        mean, spread = (x(table[:, kept], axis=0, dtype=np.float64) for x in (np.mean, np.std))
        scale = spread + floor * spread.sum() / max(len(kept), 1)
        return cls(
            kept, mean.astype(table.dtype), (scale * np.linalg.norm(spread / scale)).astype(table.dtype)
        )

    def __call__(self, table: np.ndarray) -> np.ndarray:
        return (table[:, self.kept] - self.mean) / self.scale


class Space:
    """Fitted to the pool's graphs at `positions`. Statistics and embeddings weigh the same in a point."""

    def __init__(
        self,
        pool: Pool,
        positions: Int[np.ndarray, " graphs"],
        ensemble: Ensemble,
        rng: np.random.Generator,
        advance: Callable[[int], None],
    ) -> None:
        self._ensemble, self._rng, self._advance = ensemble, rng, advance
        self._statistics = Statistics(pool.take(positions), pool.places(positions))
        names, tables, embeddings = zip(*map(self._measure, pool.parts(positions)), strict=True)
        table, rows = np.concatenate(tables), np.concatenate(embeddings)
        mantissas, exponents = np.frexp(table)
        table = np.ldexp(np.round(mantissas / ROUNDING) * ROUNDING, exponents)  # or rounding would break ties
        size = np.abs(rows).max(axis=0)
        self._scalings = (
            _Scaling.of(table, 2 * ROUNDING * np.abs(table).max(axis=0)),
            _Scaling.of(rows, _ROW_ROUNDING * (size + size.mean()), _SPREAD_FLOOR),
        )
        self.names: list[str] = [names[0][at] for at in self._scalings[0].kept]
        self.table: Float[np.ndarray, "graphs names"] = table[:, self._scalings[0].kept]
        self.ranks = _normal_ranks(self.table)
        self.points = self._points(table, rows)
        self.distances = distances(self.points, self.points)
        np.fill_diagonal(self.distances, 0)
        self.bandwidth = float(self.distances.mean()) or 1.0

    def _measure(self, graphs: GraphSet) -> tuple[list[str], np.ndarray, np.ndarray]:
        columns, rows = self._statistics(graphs, self._rng), self._ensemble.embed(graphs, progress=False)
        self._advance(len(graphs))
        return list(columns), np.column_stack(list(columns.values())), rows

    def _points(self, table: np.ndarray, rows: np.ndarray) -> Points:
        parts = [self._scalings[0](table), self._scalings[1](rows)]
        return np.hstack([part.clip(-1e15, 1e15) for part in parts], dtype=np.float32)  # squares stay finite

    def locate(self, parts: Iterable[GraphSet]) -> Iterable[Points]:
        """The points of further graphs."""
        return (self._points(*self._measure(graphs)[1:]) for graphs in parts)

    def views(self, units: int) -> list[View]:
        """Principal components: of a Laplacian kernel on the points, of the statistics, and of the embeddings."""
        rank = min(units // _GRAPHS_PER_COMPONENT, _MAX_COMPONENTS)
        landmarks = np.sort(self._rng.permutation(len(self.points))[:_LANDMARKS])
        values, rows = np.split(self.points, [len(self.names)], axis=1)
        # Values keep the linear identities that hold in many families, and ranks tame heavy tails.
        both = np.hstack([values, self.ranks / max(len(self.names), 1) ** 0.5])
        squares, axes = np.linalg.eigh(both.T @ both)
        return [
            _kernel_components(np.exp(-self.distances[:, landmarks] / self.bandwidth), landmarks, rank),
            both @ axes[:, squares > 1e-12 * squares.max(initial=0)][:, ::-1][:, :rank],
            _kernel_components(rows @ rows[landmarks].T, landmarks, rank),
        ]


def distances(
    points: Points, others: Float32[np.ndarray, "others coordinates"]
) -> Float32[np.ndarray, "graphs others"]:
    squares = points @ others.T
    squares *= -2
    squares += np.einsum("ij,ij->i", points, points)[:, None]
    squares += np.einsum("ij,ij->i", others, others)
    return np.sqrt(np.maximum(squares, 0, out=squares), out=squares)


def _kernel_components(
    kernel: Float32[np.ndarray, "graphs landmarks"], landmarks: np.ndarray, rank: int
) -> View:
    """Kernel PCA, which Nyström's formula extends from the landmarks to all graphs."""
    kernel = kernel - kernel[landmarks].mean(axis=0)
    kernel -= kernel.mean(axis=1, keepdims=True)
    squares, axes = np.linalg.eigh(kernel[landmarks])
    kept = np.flatnonzero(squares > 1e-6 * max(squares[-1], 1))[::-1][:rank]
    return (kernel @ (axes[:, kept] / np.sqrt(squares[kept]))).astype(np.float64)


def _normal_ranks(table: Float[np.ndarray, "graphs names"]) -> Float[np.ndarray, "graphs names"]:
    """Each value as the standardised normal quantile of its rank."""
    ranks = np.empty_like(table)
    for at, column in enumerate(table.T):
        ordered = np.sort(column)
        ranks[:, at] = ordered.searchsorted(column, "left") + ordered.searchsorted(column, "right")
    quantiles = ndtri(ranks / (2 * len(table)))
    return (quantiles - quantiles.mean(axis=0)) / quantiles.std(axis=0)
