"""`jaxwl ensemble`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from jaxwl._cli import models
from jaxwl._cli.output import note


@models.with_ensemble_options
def ensemble(
    output: Annotated[Path, typer.Option("--output", "-o", help="Where to write it, as FILE.npz.")],
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace an earlier output.")] = False,
    *,
    settings: dict[str, Any],
) -> None:
    """Save an ensemble, for the --ensemble option of other commands and for Ensemble.load."""
    from jaxwl._core.storage import check_destination

    check_destination(output, overwrite=overwrite)
    (made := models.make_ensemble(**settings)).save(output, overwrite=overwrite)
    note(f"{output}: {made!r}")
