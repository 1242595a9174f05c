"""`jaxwl embed`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from jaxwl._cli import models
from jaxwl._cli.inputs import InputPath, summarize, with_input_options
from jaxwl._cli.output import note
from jaxwl._errors import InputError

if TYPE_CHECKING:
    from jaxwl._readers import ReadOptions

Scheduler = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Run on the workers of this dask.distributed scheduler.")
]
_LOOK_LIKE_FILES = (".npy", ".csv", ".tsv", ".txt", ".json", ".h5", ".pt", ".pkl", ".zip", ".gz")


@with_input_options
def embed(
    path: InputPath,
    output: Annotated[
        Path, typer.Option("--output", "-o", help="FILE.npz, or a folder of shards, which can be resumed.")
    ],
    shard_format: Annotated[
        str | None,
        typer.Option("--format", help="For a folder: npy, or parquet (the default for NAME.parquet)."),
    ] = None,
    shard_size: Annotated[
        int | None, typer.Option(help="The most graphs in a shard. Default: 16384.")
    ] = None,
    scheduler: Scheduler = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace an earlier output.")] = False,
    progress: Annotated[bool | None, typer.Option(help="By default, a bar shows on a terminal.")] = None,
    model: models.Model = None,
    depth: models.Depth = None,
    seed: models.Seed = None,
    members: models.Members = None,
    width: models.Width = None,
    aggregation: models.Aggregation = None,
    order: models.Order = None,
    saved: models.Saved = None,
    *,
    inputs: "ReadOptions",
) -> None:
    """Write a row of floats for each graph, with its id. The input may be larger than memory."""
    from jaxwl._shards.embeddings import EmbeddingJob, check_shard_output
    from jaxwl._shards.source import SHARD_GRAPHS
    from jaxwl._storage import check_destination

    suffix = output.suffix.lower()
    if suffix in _LOOK_LIKE_FILES or (suffix == ".npz" and shard_format):
        raise InputError(f"{output}: name either FILE.npz, or a folder for shards in --format npy or parquet")
    shard_format = shard_format or ("parquet" if suffix == ".parquet" else "npy")
    if suffix == ".npz":
        check_destination(output, overwrite=overwrite)
    else:
        check_shard_output(path, output, shard_format)

    job = EmbeddingJob(path, inputs, SHARD_GRAPHS if shard_size is None else shard_size, scheduler, progress)
    ensemble = models.make_ensemble(
        saved,
        model=model,
        depth=depth,
        seed=seed,
        members=members,
        width=width,
        aggregation=aggregation,
        order=order,
    )
    if suffix == ".npz":
        count, detail = job.to_file(ensemble, output, overwrite=overwrite), ""
    else:
        count, shards, resumed = job.to_folder(ensemble, output, shard_format, overwrite=overwrite)
        detail = (
            f" in {shards:,} shard{'s' * (shards > 1)}"
            + f", {resumed:,} kept from an earlier run" * bool(resumed)
        )
    summarize(path, count, job.sample, job.report)
    note(f"{output}: {count:,} row{'s' * (count > 1)}{detail}, by {ensemble!r}")
