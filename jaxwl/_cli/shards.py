"""What the commands that can write shards share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from jaxwl._core.errors import InputError

if TYPE_CHECKING:
    from jaxwl._core.shard_folder import ShardSummary

Scheduler = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Run on the workers of this dask.distributed scheduler.")
]
_LOOK_LIKE_FILES = (".npy", ".csv", ".tsv", ".txt", ".json", ".h5", ".pt", ".pkl", ".zip", ".gz")


def is_shard_folder(output: Path) -> bool:
    """Whether `--output` names a folder of shards, and not one `.npz` file."""
    if output.suffix.lower() in _LOOK_LIKE_FILES:
        raise InputError(f"{output}: name either FILE.npz, or a folder for shards")
    return output.suffix.lower() != ".npz"


def shard_counts(summary: "ShardSummary") -> str:
    kept = f", {summary.resumed:,} kept from an earlier run" * bool(summary.resumed)
    return f"{summary.shards:,} shard{'s' * (summary.shards > 1)}{kept}"
