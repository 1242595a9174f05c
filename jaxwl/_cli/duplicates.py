"""`jaxwl duplicates`."""

from collections import Counter
from collections.abc import Iterator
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
    explain_zero,
    load_both,
    parse_depth,
    print_pairs,
    target_cell,
    target_values,
)
from jaxwl._core.errors import InputError

if TYPE_CHECKING:
    from jaxwl._readers import ReadOptions

_WORDS = {True: "yes", False: "no", None: "unknown"}


@with_input_options
def duplicates(
    path: InputPath,
    other_path: Annotated[str | None, typer.Argument(help="Look for leakage between the two inputs.")] = None,
    radius: Annotated[float, typer.Option(min=0, help="The largest δW of a near-duplicate.")] = 0.0,
    depth: AnyDepth = "3",
    aggregation: Aggregation = "normalized",
    conflicts: Annotated[
        bool, typer.Option("--conflicts", help="List only pairs whose targets differ.")
    ] = False,
    bound_only: BoundOnly = False,
    memory_limit: MemoryLimit = 4.0,
    form: FormatOption = Format.auto,
    *,
    inputs: "ReadOptions",
) -> None:
    """Duplicates within one input, or leakage between two.

    Distance 0 means that no MPNN of this kind and depth can tell two graphs apart. The column `isomorphic`
    says which such pairs are truly one graph, and for molecules one molecule.
    """
    from jaxwl._exact.settings import Settings
    from jaxwl._search.duplicates import marked_duplicates

    settings = Settings(parse_depth(depth), memory_limit=memory_limit * 1e9, aggregation=aggregation)
    graphs, others = load_both(path, other_path, inputs)
    seconds = others or graphs
    targets, other_targets = target_values(graphs), target_values(seconds)
    has_targets = len(targets[0]) == len(other_targets[0]) > 0
    if conflicts and not has_targets:
        raise InputError("--conflicts needs targets, and as many in each input; name them with --target")
    if radius:
        cache_compilations()
    pairs = marked_duplicates(graphs, others, radius, settings, bound_only, None)
    at_zero: Counter[bool | None] = Counter()
    totals: Counter[str] = Counter()
    repeated: set[int] = set()

    def rows() -> Iterator[list[Any]]:
        ids, other_ids = graphs.graph_ids().tolist(), seconds.graph_ids().tolist()
        for (first, second, distance, isomorphic), variants in pairs:
            row = [ids[first], other_ids[second], distance, _WORDS[isomorphic]]
            conflict = (
                has_targets and not variants and any(map(_differ, targets[first], other_targets[second]))
            )
            if has_targets:
                row += target_cell(targets[first]), target_cell(other_targets[second]), _WORDS[conflict]
            totals["pairs"] += 1
            totals["variants"] += variants
            totals["conflicts"] += conflict
            at_zero[isomorphic] += distance == 0
            repeated.add(second)
            if conflict or not conflicts:
                yield row

    measure = "lower_bound" if bound_only and radius else "distance"
    print_pairs(
        ["graph", "other", measure, "isomorphic"] + ["target", "other_target", "conflict"] * has_targets,
        rows(),
        form,
    )
    measure = measure.replace("_", " ")
    facts = [f"Pairs at {measure} {radius:g}{' or less' * bool(radius)}: {totals['pairs']:,}."]
    if totals["pairs"]:
        facts += [f"With conflicting targets: {totals['conflicts']:,}."] * has_targets
        facts.append(
            f"Graphs in {other_path or path} that match {'an earlier one' if others is None else f'one in {path}'}: "
            f"{len(repeated):,} of {len(seconds):,}."
        )
    note(" ".join(facts))
    if at_zero.total():
        undecided = f" Undecided, since the search gave up: {at_zero[None]:,}." * bool(at_zero[None])
        note(f"Truly isomorphic: {at_zero[True]:,} of the {at_zero.total():,} at {measure} 0.{undecided}")
        if totals["variants"]:
            note(
                f"Different molecules with one graph, such as stereoisomers: {totals['variants']:,}. "
                "They count as neither isomorphic nor conflicting."
            )
        if measure == "distance":
            explain_zero(settings.depth, aggregation)


def _differ(target: Any, other: Any) -> bool:
    # One file's class 1 may be another's text "1".
    return target is not None and other is not None and target != other and str(target) != str(other)
