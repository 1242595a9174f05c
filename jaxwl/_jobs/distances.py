"""Exact distances in square blocks, for matrices too slow for one run or one machine."""

from collections.abc import Callable, Iterator
from dataclasses import asdict, replace
from typing import Any, NamedTuple

import numpy as np

from jaxwl._core.errors import InputError, check_integer
from jaxwl._core.progress import progress_bar
from jaxwl._core.shard_folder import ShardSummary, open_complete, open_job
from jaxwl._core.storage import PathLike, naming_file
from jaxwl._exact.settings import MEMORY_LIMIT, TOLERANCE, Depth, Settings
from jaxwl._graphs import GraphSet
from jaxwl._jobs.runner import connected, run_tasks, write_behind
from jaxwl._jobs.source import graphs_digest

BLOCK_GRAPHS = 512
_KIND = "distances"


class _Block(NamedTuple):
    rows: range
    columns: range

    @property
    def name(self) -> str:
        return f"distances-{self.rows.start:08}-{self.columns.start:08}.npy"

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.rows), len(self.columns)


class _Grid(NamedTuple):
    """The blocks of a matrix. Of a symmetric one, those on and above the diagonal."""

    shape: tuple[int, int]
    block_size: int
    symmetric: bool

    def blocks(self) -> Iterator[_Block]:
        (height, width), size = self.shape, self.block_size
        for row in range(0, height, size):
            for column in range(row if self.symmetric else 0, width, size):
                yield _Block(range(row, min(row + size, height)), range(column, min(column + size, width)))

    def assembled(self, parts: Iterator[tuple[_Block, np.ndarray]]) -> np.ndarray:
        matrix = np.empty(self.shape)
        for block, values in parts:
            rows, columns = (slice(part.start, part.stop) for part in block)
            matrix[rows, columns] = values
            if self.symmetric:
                matrix[columns, rows] = values.T
        return matrix


def write_distances(
    graphs: Any,
    folder: PathLike,
    *,
    others: Any = None,
    depth: Depth = 3,
    metric: str = "wasserstein",
    aggregation: str = "normalized",
    tolerance: float = TOLERANCE,
    memory_limit: float = MEMORY_LIMIT,
    block_size: int = BLOCK_GRAPHS,
    scheduler: Any = None,
    overwrite: bool = False,
    progress: bool | None = None,
) -> ShardSummary:
    """Write the matrix of `pairwise_distances` into `folder`, in `.npy` blocks of `block_size` graphs a side.

    Called again, it computes only the missing blocks. `scheduler` and `overwrite` are as in `write_embeddings`.

    >>> import networkx as nx, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     write_distances([nx.path_graph(4), nx.star_graph(3), nx.cycle_graph(4)], folder, depth=1, block_size=2)
    ...     load_distances(folder)[0].tolist()
    ShardSummary(graphs=3, shards=3, resumed=0)
    [0.0, 0.125, 0.125]
    """
    settings = Settings(depth, metric, tolerance, memory_limit, aggregation)
    graphs, others, grid = _prepared(graphs, others, settings, block_size)
    sides = [side for side in (graphs, others) if side is not None]
    job = {
        "input": list(map(graphs_digest, sides)),
        "settings": {"depth": str(settings.depth), "metric": metric, "tolerance": tolerance},
        "aggregation": aggregation,
        **grid._asdict(),
    }
    version1 = {"input": [graphs_digest(replace(side, ids=None)) for side in sides]}  # its `read` kept no ids
    with (
        connected(scheduler) as client,
        open_job(folder, _KIND, job, overwrite=overwrite, version1=version1) as stored,
    ):
        stored.write_array("ids-rows.npy", graphs.graph_ids())
        stored.write_array("ids-columns.npy", (graphs if others is None else others).graph_ids())
        present = [stored.has(block.name) for block in grid.blocks()]
        parts = _solved(
            graphs, others, grid, settings, client, progress, lambda block: stored.has(block.name)
        )
        write_behind(parts, lambda block, values: stored.write_array(block.name, values))
    return ShardSummary(len(graphs), len(present), sum(present))


def load_distances(folder: PathLike) -> np.ndarray:
    """The float64 matrix that `write_distances` or `jaxwl distance` wrote into `folder`."""
    stored = open_complete(folder, _KIND)
    with naming_file(folder):
        shape, size, symmetric = (stored.manifest[name] for name in _Grid._fields)
        if not isinstance(shape, list) or len(shape) != 2 or (symmetric and shape[0] != shape[1]):
            raise InputError(f"is damaged: {shape!r} is not the shape of its matrix")
        height, width = (check_integer("a side of its matrix", side) for side in shape)
        grid = _Grid((height, width), check_integer("its block size", size, minimum=1), symmetric)
    for name, count in (("ids-rows.npy", height), ("ids-columns.npy", width)):  # before memory is taken
        if stored.read_array(name).shape != (count,):
            raise stored.damaged(name)

    def parts() -> Iterator[tuple[_Block, np.ndarray]]:
        for block in grid.blocks():
            if (values := stored.read_array(block.name)).shape != block.shape:
                raise stored.damaged(block.name)
            yield block, values

    return grid.assembled(parts())


def cluster_distances(
    graphs: Any, others: Any, settings: Settings, scheduler: Any, block_size: int = BLOCK_GRAPHS
) -> np.ndarray:
    """The matrix of `pairwise_distances`, computed by the workers of `scheduler` and held in memory."""
    from jaxwl._exact.distances import check_pair_count

    graphs, others, grid = _prepared(graphs, others, settings, block_size)
    check_pair_count(grid.shape[0] * grid.shape[1])
    with connected(scheduler) as client:
        return grid.assembled(_solved(graphs, others, grid, settings, client, None, lambda block: False))


def _prepared(
    graphs: Any, others: Any, settings: Settings, block_size: int
) -> tuple[GraphSet, GraphSet | None, _Grid]:
    from jaxwl._exact.distances import comparable_sets

    size = check_integer("the block size", block_size, minimum=1)
    graphs, others = comparable_sets(graphs, others, settings)
    return (
        graphs,
        others,
        _Grid((len(graphs), len(graphs if others is None else others)), size, others is None),
    )


def _solved(
    graphs: GraphSet,
    others: GraphSet | None,
    grid: _Grid,
    settings: Settings,
    client: Any,
    progress: bool | None,
    is_done: Callable[[_Block], bool],
) -> Iterator[tuple[_Block, np.ndarray]]:
    def tasks() -> Iterator[tuple[_Block, tuple[Any, ...]]]:
        for block in grid.blocks():
            if is_done(block):
                advance(1)
                continue
            columns = (graphs if others is None else others).slice(block.columns.start, block.columns.stop)
            diagonal = grid.symmetric and block.rows == block.columns
            rows = graphs.slice(block.rows.start, block.rows.stop)
            yield block, (rows, None if diagonal else columns, settings)

    with progress_bar("Solving blocks", sum(1 for _ in grid.blocks()), progress) as advance:
        for block, values in run_tasks(_solve_block, tasks(), client):
            advance(1)
            yield block, values


def _solve_block(rows: GraphSet, columns: GraphSet | None, settings: Settings) -> np.ndarray:
    from jaxwl._exact.distances import pairwise_distances

    return pairwise_distances(rows, columns, **asdict(settings), progress=False)
