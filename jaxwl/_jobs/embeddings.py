"""Embedding more graphs than fit in memory."""

import json
import os
import tempfile
import threading
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from jaxwl._core.errors import InputError, check_choice, check_integer
from jaxwl._core.progress import progress_bar
from jaxwl._core.shard_folder import ShardSummary, check_folder, open_job, read_manifest
from jaxwl._core.storage import ArrayBlocks, PathLike, storable
from jaxwl._core.stored_rows import FORMATS, KIND, has_rows, stated_counts, write_rows
from jaxwl._graphs import GraphSet
from jaxwl._inputs import is_path, options_of
from jaxwl._jobs import source
from jaxwl._jobs.runner import connected, run_tasks, write_behind
from jaxwl._readers import ReadOptions, Report

if TYPE_CHECKING:
    from jaxwl._embed.ensemble import Ensemble

_SPOOL_BYTES = 1 << 26


class EmbeddedBatch(NamedTuple):
    """Consecutive graphs: their ids, and a float32 row for each."""

    ids: np.ndarray
    rows: np.ndarray


def embed_stream(
    graphs: Any,
    ensemble: "Ensemble | None" = None,
    *,
    batch_size: int = source.SHARD_GRAPHS,
    scheduler: Any = None,
    **options: Any,
) -> Iterator[EmbeddedBatch]:
    """Embed a path or an iterable of graphs in bounded memory, reading one batch while another is embedded.

    Args:
        ensemble: by default `Ensemble()`.
        batch_size: the most graphs in a batch. Batches of large graphs hold fewer.
        scheduler: the address of a dask.distributed scheduler, or a client, to embed on its workers.
        **options: those of `read` for a path, or of `as_graphs`.

    >>> import networkx as nx
    >>> cycles = (nx.cycle_graph(size) for size in range(3, 8))
    >>> [batch.ids.tolist() for batch in embed_stream(cycles, batch_size=3)]
    [[0, 1, 2], [3, 4]]
    """
    size = check_integer("batch_size", batch_size, minimum=1)
    shards = source.shards_of(graphs, _read_options(options), Report(warn=True), size)
    chosen = _or_default(ensemble)

    def batches() -> Iterator[EmbeddedBatch]:
        with connected(scheduler) as client:
            yield from (batch for _, batch in _embedded(enumerate(shards), chosen, client))

    return batches()


def write_embeddings(
    path: PathLike,
    folder: PathLike,
    ensemble: "Ensemble | None" = None,
    *,
    shard_format: str = "npy",
    shard_size: int = source.SHARD_GRAPHS,
    scheduler: Any = None,
    overwrite: bool = False,
    progress: bool | None = None,
    **options: Any,
) -> ShardSummary:
    """Embed the graphs at `path` into a `folder` of "npy" or "parquet" shards, as `jaxwl embed` does.

    Called again, it computes only the missing shards. It refuses the folder of another input, ensemble or
    options, unless `overwrite` is set. `Ensemble.load_embeddings(folder)` joins the rows. The other arguments
    are those of `embed_stream`.

    >>> import pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as home:
    ...     _ = pathlib.Path(home, "graphs.g6").write_text("Bw\\nCh\\nCs\\n")
    ...     write_embeddings(f"{home}/graphs.g6", f"{home}/rows", shard_size=2)
    ShardSummary(graphs=3, shards=2, resumed=0)
    """
    if not is_path(path):
        raise InputError(
            "write_embeddings takes a path, whose content it checks on resuming; use embed_stream"
        )
    check_shard_output(path, folder, shard_format)
    inputs = _read_options(options) if overwrite else resuming_options(folder, _read_options(options))
    job = EmbeddingJob(path, inputs, shard_size, scheduler, progress)
    job.report.warn = True
    return job.to_folder(_or_default(ensemble), folder, shard_format, overwrite=overwrite)


def check_shard_output(path: PathLike, folder: PathLike, shard_format: str) -> None:
    check_choice("the shard format", shard_format, FORMATS)
    check_folder(folder)
    if os.path.isdir(path) and Path(folder).resolve().is_relative_to(Path(path).resolve()):
        raise InputError(f"{folder}: lies within the input {path}; name a folder outside it")


def resuming_options(folder: PathLike, options: ReadOptions) -> ReadOptions:
    """`options`, with the defaults of its own release if `folder` holds their job in format version 1."""
    if (stored := _version1_options(folder)) is None:
        return options
    given, defaults = json.loads(json.dumps(options.given())), vars(ReadOptions())
    same = given == {name: value for name, value in stored.items() if value != defaults.get(name)}
    return replace(options, version=1) if same else options


def _version1_options(folder: PathLike) -> dict[str, Any] | None:
    manifest = read_manifest(Path(folder)) or {}
    options = manifest.get("options") if manifest.get("format_version") == 1 else None
    return options if isinstance(options, dict) else None


class EmbeddingJob:
    """The graphs at a path, ready to run once. The first shard is read at once, so that bad input fails early."""

    def __init__(
        self, path: PathLike, options: ReadOptions, shard_size: int, scheduler: Any, progress: bool | None
    ) -> None:
        self._path, self._options, self._scheduler, self._progress = path, options, scheduler, progress
        self._size = check_integer("the shard size", shard_size, minimum=1)
        self.report = Report()
        shards = source.shards_of(path, options, self.report, self._size)
        first = next(shards)
        self.sample = first.take([0])
        self._shards = enumerate(chain(iter([first]), shards))

    def to_file(self, ensemble: "Ensemble", path: PathLike, *, overwrite: bool) -> int:
        """Write one `.npz`, and return the number of graphs. Many rows wait in a nameless file beside it."""
        ids = []
        with (
            connected(self._scheduler) as client,
            tempfile.SpooledTemporaryFile(_SPOOL_BYTES, dir=str(Path(path).parent)) as spool,
        ):

            def write(_: int, batch: EmbeddedBatch) -> None:
                try:
                    spool.write(batch.rows.data)
                except OSError as error:
                    raise OSError(error.errno, error.strerror, os.fspath(path)) from error
                ids.append(batch.ids)

            with progress_bar("Embedding", self.report.total, self._progress) as advance:
                write_behind(_embedded(self._shards, ensemble, client, advance), write)
            count = sum(map(len, ids))
            shape = count, spool.tell() // 4 // count
            spool.seek(0)
            rows = ArrayBlocks(shape, np.dtype(np.float32), iter(lambda: spool.read(1 << 22), b""))
            signals = self.sample.signals
            ensemble.save_embeddings(
                path, rows, ids=storable(np.concatenate(ids)), signals=signals, overwrite=overwrite
            )
        return count

    def to_folder(
        self, ensemble: "Ensemble", path: PathLike, shard_format: str, *, overwrite: bool
    ) -> ShardSummary:
        former = {"options": _version1_options(path)} if self._options.version == 1 else None
        job = {
            "input": source.file_digest(self._path),
            "options": self._options.given(),
            "fingerprint": ensemble.fingerprint(self.sample.signals),
            "settings": ensemble.settings,
            "signals": self.sample.signals,
            "shard_format": shard_format,
            "shard_size": self._size,
            "shard_elements": source.SHARD_ELEMENTS,
        }
        with (
            connected(self._scheduler) as client,
            open_job(path, KIND, job, overwrite=overwrite, version1=former) as folder,
            progress_bar("Embedding", self.report.total, self._progress) as advance,
        ):
            counts = stated_counts(folder)
            if counts and all(has_rows(folder, *shard) for shard in enumerate(counts)):
                return ShardSummary(sum(counts), len(counts), len(counts))
            counts, resumed = [], []

            def missing() -> Iterator[tuple[int, GraphSet]]:
                for number, shard in self._shards:
                    counts.append(len(shard))
                    if has_rows(folder, number, len(shard)):
                        resumed.append(number)
                        advance(len(shard))
                    else:
                        yield number, shard

            batches = _embedded(missing(), ensemble, client, advance)
            write_behind(batches, lambda number, batch: write_rows(folder, number, *batch))
            folder.manifest["counts"] = counts
        return ShardSummary(sum(counts), len(counts), len(resumed))


def _embedded(
    shards: Iterable[tuple[int, GraphSet]],
    ensemble: "Ensemble",
    client: Any,
    advance: Callable[[int], None] = lambda count: None,
) -> Iterator[tuple[int, EmbeddedBatch]]:
    def tasks() -> Iterator[tuple[Any, tuple[Any, ...]]]:
        shipped = None
        for number, graphs in shards:
            if client is not None and shipped is None:
                shipped = (ensemble.fingerprint(graphs.signals), ensemble.record())
            yield (number, graphs.ids), (shipped or ensemble, graphs, number)

    for (number, ids), rows in run_tasks(_embed_shard, tasks(), client):
        advance(len(rows))
        yield number, EmbeddedBatch(ids, rows)


def _embed_shard(ensemble: Any, graphs: GraphSet, number: int) -> np.ndarray:
    ensemble = _unpacked(*ensemble) if isinstance(ensemble, tuple) else ensemble
    try:
        return ensemble.embed(graphs, progress=False)
    except InputError as error:
        raise (
            InputError(f"counting from graph {graphs.graph_ids()[0]}, {error}") if number else error
        ) from None


_worker_ensembles: dict[str, "Ensemble"] = {}
_worker_lock = threading.Lock()


def _unpacked(fingerprint: str, record: tuple[Any, Any]) -> "Ensemble":
    """A worker keeps its latest ensemble, and with it the compiled code."""
    from jaxwl._embed.ensemble import Ensemble

    with _worker_lock:
        if fingerprint not in _worker_ensembles:
            _worker_ensembles.clear()
            _worker_ensembles[fingerprint] = Ensemble.from_record(*record)
        return _worker_ensembles[fingerprint]


def _or_default(ensemble: "Ensemble | None") -> "Ensemble":
    from jaxwl._embed.ensemble import Ensemble

    if not isinstance(ensemble, Ensemble | None):
        raise InputError(f"ensemble must be a jaxwl.Ensemble, not a {type(ensemble).__name__}")
    return ensemble or Ensemble()


def _read_options(options: dict[str, Any]) -> ReadOptions:
    return ReadOptions(**options_of(options).given())
