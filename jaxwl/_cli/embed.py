"""`jaxwl embed`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from jaxwl._cli import models
from jaxwl._cli.inputs import InputPath, summarize, with_input_options
from jaxwl._cli.output import note
from jaxwl._cli.shards import Scheduler, is_shard_folder, shard_counts
from jaxwl._core.errors import InputError

if TYPE_CHECKING:
    from jaxwl._readers import ReadOptions


@with_input_options
@models.with_ensemble_options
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
    *,
    settings: dict[str, Any],
    inputs: "ReadOptions",
) -> None:
    """Write a row of floats for each graph, with its id. The input may be larger than memory."""
    from jaxwl._core.storage import check_destination
    from jaxwl._jobs.embeddings import EmbeddingJob, check_shard_output, resuming_options
    from jaxwl._jobs.source import SHARD_GRAPHS

    one_file = not is_shard_folder(output)
    if one_file and shard_format:
        raise InputError(f"{output}: --format is for a folder of shards; name a folder, or leave it out")
    shard_format = shard_format or ("parquet" if output.suffix.lower() == ".parquet" else "npy")
    if one_file:
        check_destination(output, overwrite=overwrite)
    else:
        check_shard_output(path, output, shard_format)
        inputs = inputs if overwrite else resuming_options(output, inputs)

    job = EmbeddingJob(path, inputs, SHARD_GRAPHS if shard_size is None else shard_size, scheduler, progress)
    ensemble = models.make_ensemble(**settings)
    if one_file:
        count, detail = job.to_file(ensemble, output, overwrite=overwrite), ""
    else:
        summary = job.to_folder(ensemble, output, shard_format, overwrite=overwrite)
        count, detail = summary.graphs, f" in {shard_counts(summary)}"
    summarize(path, count, job.sample, job.report)
    note(f"{output}: {count:,} row{'s' * (count > 1)}{detail}, by {ensemble!r}")
