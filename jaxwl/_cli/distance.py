"""`jaxwl distance`."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from jaxwl._cli.inputs import InputPath, with_input_options
from jaxwl._cli.models import cache_compilations
from jaxwl._cli.output import Format, FormatOption, note
from jaxwl._cli.pairs import (
    Aggregation,
    AnyDepth,
    BoundOnly,
    MemoryLimit,
    Overwrite,
    explain_zero,
    load_both,
    parse_depth,
    print_pairs,
)
from jaxwl._cli.shards import Scheduler, is_shard_folder, shard_counts
from jaxwl._core.errors import InputError

if TYPE_CHECKING:
    import numpy as np

    from jaxwl._exact.settings import Settings
    from jaxwl._graphs import GraphSet
    from jaxwl._readers import ReadOptions


@with_input_options
def distance(
    path: InputPath,
    other_path: Annotated[
        str | None, typer.Argument(help="Compare with these graphs, not among the first.")
    ] = None,
    depth: AnyDepth = "3",
    metric: Annotated[str, typer.Option(help="wasserstein (δW) or prokhorov (δP).")] = "wasserstein",
    aggregation: Aggregation = "normalized",
    tolerance: Annotated[float, typer.Option(help="The error allowed at --depth inf.")] = 1e-9,
    pair: Annotated[
        tuple[str, str] | None, typer.Option(help="Compare only the graphs with these two ids.")
    ] = None,
    coupling: Annotated[bool, typer.Option("--coupling", help="List the matched nodes of one pair.")] = False,
    bound_only: BoundOnly = False,
    memory_limit: MemoryLimit = 4.0,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", help="FILE.npz, or a folder of blocks, which can be resumed."),
    ] = None,
    block_size: Annotated[
        int, typer.Option(help="Graphs on a side of a block, for a folder or a cluster.")
    ] = 512,
    scheduler: Scheduler = None,
    overwrite: Overwrite = False,
    form: FormatOption = Format.auto,
    *,
    inputs: "ReadOptions",
) -> None:
    """Exact distances between all pairs of graphs, in one input or across two."""
    from jaxwl._core.shard_folder import check_folder
    from jaxwl._core.storage import check_destination, save_record
    from jaxwl._exact.settings import Settings
    from jaxwl._jobs.distances import cluster_distances, write_distances

    settings = Settings(parse_depth(depth), metric, tolerance, memory_limit * 1e9, aggregation)
    if bound_only and (settings.rounds is None or metric != "wasserstein"):
        raise InputError(
            "--bound-only bounds δW at an integer depth; leave out --metric, or give such a --depth"
        )
    if coupling and (bound_only or output):
        raise InputError(
            "--coupling prints the matches of an exact solve; leave out --bound-only and --output"
        )
    folder = output if output is not None and is_shard_folder(output) else None
    if (folder or scheduler is not None) and (bound_only or coupling):
        raise InputError(
            "a folder of blocks and --scheduler are for exact distances, not --bound-only or --coupling"
        )
    if folder is not None:
        check_folder(folder)
    elif output is not None:
        check_destination(output, overwrite=overwrite)
    graphs, others = load_both(path, other_path, inputs)
    if pair is not None:
        graphs, others = _named(graphs, pair[0], path), _named(others or graphs, pair[1], other_path or path)
    if others is None and len(graphs) < 2:
        raise InputError(f"{path}: holds only one graph; name a second input to compare it with")
    if coupling:
        return _print_coupling(graphs, others, settings, form)

    if folder is not None:
        job = {"block_size": block_size, "scheduler": scheduler, "overwrite": overwrite, **vars(settings)}
        summary = write_distances(graphs, folder, others=others, **job)
        return note(f"{folder}: wrote the matrix in {shard_counts(summary)}; jaxwl.load_distances joins them")
    if scheduler is None:
        matrix = _matrix(graphs, others, settings, bound_only)
    else:
        matrix = cluster_distances(graphs, others, settings, scheduler, block_size)
    ids, other_ids = graphs.graph_ids(), (others or graphs).graph_ids()
    if output is not None:
        header = {
            "depth": str(settings.depth),
            "metric": metric,
            "aggregation": aggregation,
            "bound_only": bound_only,
            "signals": graphs.signals,
        }
        arrays = {"distances": matrix, "ids": ids, "other_ids": other_ids}
        save_record(output, "distances", header, arrays, overwrite=overwrite)
        return note(f"{output}: wrote a matrix of {len(ids):,} by {len(other_ids):,}")

    def rows() -> Iterator[tuple[Any, Any, float]]:
        names = other_ids.tolist()
        for row, name in enumerate(ids.tolist()):
            start = row + 1 if others is None else 0
            for other, value in zip(names[start:], matrix[row, start:].tolist(), strict=True):
                yield name, other, value

    print_pairs(("graph", "other", "lower_bound" if bound_only else "distance"), rows(), form)
    if not bound_only and (matrix == 0).sum() > len(graphs) * (others is None):
        explain_zero(settings.depth, aggregation)


def _matrix(
    graphs: "GraphSet", others: "GraphSet | None", settings: "Settings", bound_only: bool
) -> "np.ndarray":
    from jaxwl._exact.distances import check_pair_count, pairwise_distances
    from jaxwl._search.members import tightest_ensemble

    if not bound_only:
        return pairwise_distances(graphs, others, **vars(settings))
    check_pair_count(len(graphs) * len(others or graphs))
    cache_compilations()
    ensemble = tightest_ensemble(settings, graphs.signals)
    return ensemble.lower_bound(ensemble.embed(graphs), others and ensemble.embed(others))


def _named(graphs: "GraphSet", name: str, path: str) -> "GraphSet":
    ids = graphs.graph_ids().astype(str)
    (positions,) = (ids == name).nonzero()
    if len(positions) != 1:
        count = f"{len(positions)} graphs have" if len(positions) else "no graph has"
        raise InputError(f"{path}: {count} the id {name!r}; the ids run from {ids[0]} to {ids[-1]}")
    return replace(graphs.take(positions), ids=graphs.graph_ids()[positions])


def _print_coupling(
    graphs: "GraphSet", others: "GraphSet | None", settings: "Settings", form: Format
) -> None:
    from jaxwl._exact.distances import node_coupling

    if others is None:
        graphs, others = graphs.slice(0, 1), graphs.slice(1, len(graphs))
    if len(graphs) != 1 or len(others) != 1:
        raise InputError("--coupling needs exactly two graphs; choose them with --pair")
    found = node_coupling(graphs, others, **vars(settings))
    columns = (found.g_nodes, found.h_nodes, found.masses, found.costs)
    print_pairs(
        ("node", "other_node", "mass", "cost"), zip(*(x.tolist() for x in columns), strict=True), form
    )
    note(f"The distance is {found.distance}. Nodes count from 0 in each graph.")
