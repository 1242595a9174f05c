"""`jaxwl neighbors`."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from jaxwl._cli.inputs import load, with_input_options
from jaxwl._cli.models import Saved, cache_compilations, make_ensemble
from jaxwl._cli.output import Format, FormatOption, note
from jaxwl._cli.pairs import (
    BoundOnly,
    MemoryLimit,
    Overwrite,
    explain_zero,
    print_pairs,
    target_cell,
    target_values,
)
from jaxwl._core.errors import InputError

if TYPE_CHECKING:
    from jaxwl._readers import ReadOptions


@with_input_options
def neighbors(
    path: Annotated[str, typer.Argument(help="The graphs to search: any input, or a saved index (.npz).")],
    query_path: Annotated[
        str | None, typer.Argument(help="The queries. By default, each of those graphs.")
    ] = None,
    k: Annotated[
        int | None, typer.Option("-k", "--k", min=1, help="How many neighbours. Default: 10.")
    ] = None,
    radius: Annotated[
        float | None, typer.Option(min=0, help="Find all within this distance, not the k nearest.")
    ] = None,
    depth: Annotated[int | None, typer.Option(help="Rounds of message passing. Default: 3.")] = None,
    bound_only: BoundOnly = False,
    memory_limit: MemoryLimit = 4.0,
    add: Annotated[list[str] | None, typer.Option(help="More graphs to search. Repeatable.")] = None,
    save_index: Annotated[
        Path | None, typer.Option(help="Write the index to an .npz file. Only named queries run.")
    ] = None,
    overwrite: Overwrite = False,
    saved: Saved = None,
    form: FormatOption = Format.auto,
    *,
    inputs: "ReadOptions",
) -> None:
    """The nearest graphs under δW, exactly."""
    from jaxwl._core.storage import check_destination
    from jaxwl._search.index import Index

    if k is not None and radius is not None:
        raise InputError("give -k or --radius, not both")
    if save_index is not None:
        if not _is_index(save_index):
            raise InputError(f"{save_index}: the name of a saved index must end in .npz")
        check_destination(save_index, overwrite=overwrite)
    parts = [load(name, inputs) for name in [path] * (not _is_index(path)) + (add or [])]
    queries = None if query_path is None else load(query_path, inputs)
    if _is_index(path):
        cache_compilations()
        index = Index.load(path, memory_limit=memory_limit * 1e9)
        if saved is not None or depth not in (None, index.depth):
            raise InputError(
                f"{path}: has its own ensemble, of depth {index.depth}; leave out --depth and --ensemble"
            )
        note(
            f"{path}: an index of {len(index):,} graphs at depth {index.depth}, using {index.graph_set.signals}"
        )
    else:
        index = Index(ensemble=make_ensemble(saved, depth=depth), memory_limit=memory_limit * 1e9)
    for part in parts:
        index.add(part)
    if save_index is not None:
        index.save(save_index, overwrite=overwrite)
        note(f"{save_index}: wrote an index of {len(index):,} graphs")
        if queries is None:
            return

    if radius is None:
        found = index.query(queries, k or 10, bound_only=bound_only)
    else:
        found = index.query_radius(queries, radius, bound_only=bound_only)
    graphs, asking = index.graph_set, queries or index.graph_set
    names, has_targets = graphs.graph_ids().tolist(), graphs.targets is not None
    ids_repeat = len(set(names)) < len(names)  # as when two files each count from 1

    def rows() -> Iterator[list[Any]]:
        targets = list(map(target_cell, target_values(graphs)))
        for name, distances, indices in zip(asking.graph_ids().tolist(), *found, strict=True):
            for rank, (value, at) in enumerate(zip(distances.tolist(), indices.tolist(), strict=True), 1):
                yield [name, rank, names[at], value] + [targets[at]] * has_targets + [at] * ids_repeat

    columns = ["query", "rank", "neighbor", "lower_bound" if bound_only else "distance"]
    columns += ["neighbor_target"] * has_targets + ["neighbor_position"] * ids_repeat
    print_pairs(columns, rows(), form)
    if bound_only:
        return note("Ranked by the lower bound; the true distances may be larger, and in another order.")
    note(f"{found.exact_solves:,} exact solves, where a full scan has {len(asking) * len(index):,} pairs.")
    if any(len(row) and row[0] == 0 for row in found.distances):
        explain_zero(index.depth)


def _is_index(path: str | Path) -> bool:
    return Path(path).suffix.lower() == ".npz"
