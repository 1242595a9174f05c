"""`jaxwl demo`."""

from collections.abc import Callable
from itertools import count
from pathlib import Path
from typing import Annotated

import typer

from jaxwl._cli import models
from jaxwl._core.errors import check_choice, check_integer


def demo(
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", help="A .png, .svg or .pdf file. Default: jaxwl-demo.png."),
    ] = None,
    seed: Annotated[int, typer.Option(help="Fixes the random graphs.")] = 0,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace an earlier plot.")] = False,
) -> None:
    """Embed 50 generated graphs, and plot the certified bound against the exact distance δW."""
    import numpy as np

    from jaxwl._core.storage import atomic_write, check_destination
    from jaxwl._core.threads import map_in_threads
    from jaxwl._exact.distances import pairwise_distances
    from jaxwl._theory.block_models import block_models, plot

    if output is None:
        names = (Path(f"jaxwl-demo{f'-{number}' * (number > 1)}.png") for number in count(1))
        output = next(name for name in names if overwrite or not name.exists())
    image_format = check_choice(f"{output}: the ending", output.suffix[1:].lower(), ("png", "svg", "pdf"))
    check_destination(output, overwrite=overwrite)

    graphs = block_models(check_integer("--seed", seed))
    print(f"{len(graphs)} stochastic block models of 30 nodes, with p = 0.5 and q from 0.1 to 0.5.")
    print("Embedding them, and solving δW for every pair. A first run also compiles the solver.", flush=True)
    ensemble = models.make_ensemble()
    jobs: list[Callable[..., np.ndarray]] = [pairwise_distances, ensemble.embed]
    exact, rows = map_in_threads(lambda job: job(graphs), jobs, join=False)
    bounds = ensemble.lower_bound(rows)
    with atomic_write(output, overwrite=overwrite) as file:
        plot(exact, bounds, file, image_format)
    ratios = (bounds / np.where(exact > 0, exact, np.nan))[np.triu_indices(len(graphs), 1)]
    low, median, high = np.nanpercentile(ratios, [5, 50, 100])
    print(
        f"bound / δW over {len(ratios):,} pairs: median {median:.3f}, fifth percentile {low:.3f}, largest {high:.4f}"
    )
    print(f"The plot is in {output}")
