"""`jaxwl neighbors`."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from jaxwl._cli.inputs import load, with_input_options
from jaxwl._cli.models import Saved, cache_compilations, make_ensemble
from jaxwl._cli.output import Format, FormatOption, note
from jaxwl._cli.pairs import (
    AGGREGATION_HELP,
    BoundOnly,
    MemoryLimit,
    Overwrite,
    explain_zero,
    print_pairs,
    smiles_of,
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
    aggregation: Annotated[str | None, typer.Option(help=f"{AGGREGATION_HELP} Default: normalized.")] = None,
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
    from jaxwl._inputs.recipe import Recipe
    from jaxwl._search.index import Index

    if k is not None and radius is not None:
        raise InputError("give -k or --radius, not both")
    if save_index is not None:
        if not _is_index(save_index):
            raise InputError(f"{save_index}: the name of a saved index must end in .npz")
        check_destination(save_index, overwrite=overwrite)
    cache_compilations()
    if _is_index(path):
        index = Index.load(path, memory_limit=memory_limit * 1e9)
        recipe, parts = index.recipe, []
        if (
            saved is not None
            or depth not in (None, index.depth)
            or aggregation not in (None, index.aggregation)
        ):
            raise InputError(
                f"{path}: has its own ensemble, of depth {index.depth} and {index.aggregation} aggregation; "
                "leave out --depth, --aggregation and --ensemble"
            )
        note(
            f"{path}: an index of {len(index):,} graphs at depth {index.depth} with {index.aggregation} "
            f"aggregation, using {index.graph_set.signals}"
        )
    else:
        ensemble = None if saved is None else make_ensemble(saved)
        index = Index((), depth, aggregation=aggregation, ensemble=ensemble, memory_limit=memory_limit * 1e9)
        recipe, first = Recipe.fit(load(path, inputs))
        parts = [first]
    if recipe is not None:
        inputs = recipe.completed(inputs)
    parts += [load(name, inputs) for name in add or []]
    queries = None if query_path is None else load(query_path, inputs)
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
    names = graphs.graph_ids().tolist()
    # Further columns, by name: a value for each query, and a value for each indexed graph.
    of_query = {"query_smiles": smiles} if (smiles := smiles_of(asking)) else {}
    of_neighbor: dict[str, Sequence[object]] = {}
    if graphs.targets is not None:
        of_neighbor["neighbor_target"] = list(map(target_cell, target_values(graphs)))
    if len(set(names)) < len(names):  # as when two files each count from 1
        of_neighbor["neighbor_position"] = range(len(names))
    if smiles := smiles_of(graphs):
        of_neighbor["neighbor_smiles"] = smiles

    def rows() -> Iterator[list[object]]:
        for query, (name, distances, indices) in enumerate(
            zip(asking.graph_ids().tolist(), *found, strict=True)
        ):
            own = [values[query] for values in of_query.values()]
            for rank, (value, at) in enumerate(zip(distances.tolist(), indices.tolist(), strict=True), 1):
                yield [name, rank, names[at], value, *(values[at] for values in of_neighbor.values()), *own]

    measure = "lower_bound" if bound_only else "distance"
    print_pairs(["query", "rank", "neighbor", measure, *of_neighbor, *of_query], rows(), form)
    if bound_only:
        return note("Ranked by the lower bound; the true distances may be larger, and in another order.")
    note(f"{found.exact_solves:,} exact solves, where a full scan has {len(asking) * len(index):,} pairs.")
    if any(len(row) and row[0] == 0 for row in found.distances):
        explain_zero(index.depth, index.aggregation)


def _is_index(path: str | Path) -> bool:
    return Path(path).suffix.lower() == ".npz"
