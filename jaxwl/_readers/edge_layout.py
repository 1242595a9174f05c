"""What the first rows of an edge list say about its columns. Where two readings are plausible, it asks."""

import re
from collections.abc import Sequence
from itertools import takewhile
from statistics import mode
from typing import NamedTuple

from jaxwl._core.errors import InputError
from jaxwl._graphs.fields import listed
from jaxwl._graphs.molecules import is_smiles
from jaxwl._readers.cells import is_number, shown, typed
from jaxwl._readers.table import Row, Table, simplified

LIST_SUFFIXES = (".edgelist", ".ncol")  # as NetworkX and igraph write them: no header, and weights third
ASK = "if the first two columns hold the edges, pass --columns source,target (columns=)"

_PAIRS = (
    "source/target source/destination origin/destination src/dst src/dest src/tgt src/trg from/to u/v i/j row/col "
    "sender/receiver senders/receivers head/tail start/end parent/child node1/node2 nodea/nodeb vertex1/vertex2 id1/id2"
)
_TWIN = re.compile(r"[012]|(?i:(?<![a-z])[abxy](?![a-z]))|(?<=[a-z])[AB]$")  # protein1 and protein2
_GRAPH = re.compile(r"(graph|network|g|mol|molecule)(id|idx|index|name|no|number)?")
_EDGE_VALUES = ("weight", "w", "value", "score", "label", "type", "time", "timestamp")
_ROW_KEYS = {"id", "node", "nodeid", "name", "index", "idx", "graph", "graphid"}
_KONECT = re.compile(r"%\s*(bip|sym|asym)\b")


class NotEdgesError(InputError):
    """A table of values for nodes or graphs, as often lies beside the edges."""


class Layout(NamedTuple):
    names: list[str]
    ends: tuple[int, int]
    graph: int | None
    bipartite: bool  # the two columns number their nodes apart
    named: bool  # whether the user or the header says which columns are the ends


def named_ends(names: Sequence[str]) -> tuple[int, int] | None:
    # "FromNodeId" and "source_id" are from and source.
    simple = [re.sub(r"(?<=.)(node|vertex)?(id|idx|index|name)?$", "", simplified(x), count=1) for x in names]
    pairs = (pair.split("/") for pair in _PAIRS.split())
    return next(((simple.index(a), simple.index(b)) for a, b in pairs if a in simple and b in simple), None)


def value_names(table: Table) -> list[str]:
    return [name for x in (*table.options.edge_names().values(), table.options.target) for name in listed(x)]


def find_layout(table: Table) -> Layout:
    options, given = table.options, list(table.options.columns or ())
    konect = _KONECT.match(table.comments[0][1]) if table.comments else None
    header = table.header = table.header or _header(table)
    if (above := table.first_rows()[0]).line < table.start and not header and table.comments[-1][1][1] != " ":
        table.doubtful_comment = above.line
    rows = [row for row in table.sample if row.line >= table.start]
    names = list(header.cells) if header else _default_names(table, rows, bool(konect))
    if not set(map(simplified, given)) <= set(map(simplified, names if header else ())):
        names[: len(given)] = given
    graph = next((at for at, name in enumerate(names) if _is_graph(name)), None)
    graph = graph if options.id_column is None else table.column(options.id_column, names)
    taken = [graph, *(table.column(name, names) for name in value_names(table))]
    free = [at for at, name in enumerate(names) if name and at not in taken]
    if given:
        free = [at for at in free if simplified(names[at]) in map(simplified, given)]
    stems = [_TWIN.sub("", names[at]) for at in free]
    twins = [at for at, stem in enumerate(stems) if stem and stems.count(stem) == 2 and not given]
    first, second = (known := named_ends([names[at] for at in free]) or twins[:2]) or (0, 1)
    if not (known or given) and header and _ROW_KEYS & set(map(simplified, names)):
        raise NotEdgesError(f"{table.file}: has a row for each node or graph, and no edges; {ASK}")
    if len(free) < 2 or not (known or given or all(simplified(names[x]) in _EDGE_VALUES for x in free[2:])):
        raise InputError(
            f"{table.file}: cannot tell the two ends of an edge among {', '.join(map(shown, names[:20]))}; "
            f"{ASK}, or else their names; for molecules, name their column with --smiles-column"
        )
    bipartite, named = bool(konect and konect[1] == "bip"), bool(given or (header and known))
    layout = Layout(names, (free[first], free[second]), graph, bipartite, named)
    for at in range(len(names) * (not given)):
        _check_column(table, layout, at, [row.cells[at] for row in rows if len(row.cells) > at])
    return layout


def _is_graph(name: str) -> bool:
    return bool(_GRAPH.fullmatch(simple := simplified(name))) and simple.startswith(("graph", "gid"))


def columns_hint(table: Table, layout: Layout) -> str:
    """The option that confirms `layout`."""
    names = [layout.names[at] for at in layout.ends] if table.header else layout.names
    return f"pass --columns {','.join(map(simplified, names))} (columns=)"


def _check_column(table: Table, layout: Layout, at: int, cells: list[str]) -> None:
    """Any table can be taken for one graph, so ask about a column that seems to hold something else."""
    name, repeats = simplified(layout.names[at]), len(set(cells)) < len(cells)
    numbers = "".join(cells).isdecimal()
    hint = columns_hint(table, layout)
    if at not in layout.ends:
        used = name in (*_EDGE_VALUES, *map(simplified, value_names(table)))
        if (
            layout.graph is None
            and not used
            and (_GRAPH.fullmatch(name) or (repeats and at < min(layout.ends)))
        ):
            raise InputError(
                f"{table.file}: the column {shown(layout.names[at])} may tell several graphs apart; "
                f"if so pass --id-column {at + 1} (id_column=), and if not, {hint}"
            )
    elif not (layout.named or table.file.suffix in LIST_SUFFIXES or (numbers and not table.header)):
        place = f"{table.file}: column {at + 1}"
        if any(len(cell) > 2 and not is_number(cell) for cell in cells) and all(map(is_smiles, cells)):
            raise InputError(
                f"{place} looks like SMILES; if so pass --smiles-column {at + 1}, and if it holds nodes, {hint}"
            )
        if 2 * sum(isinstance(value, float) and value % 1 > 0 for value in map(typed, cells)) > len(cells):
            raise InputError(f"{place} holds fractions, which node ids seldom are; if it holds nodes, {hint}")
        if table.header and not repeats and layout.graph is None:
            raise InputError(
                f"{place} does not repeat, as in a list of values for each node; if it holds nodes, {hint}"
            )


def _header(table: Table) -> Row | None:
    """The row that names the ends or a chosen column, or else a first row of words above a column of numbers."""
    (first, *rest), options, widest = table.sample, table.options, 0
    headless = table.separator == " " and table.file.suffix in LIST_SUFFIXES
    for row in takewhile(lambda row: not all(map(str.isdecimal, row.cells)), table.first_rows()):
        if (filled := sum(map(bool, row.cells))) > widest and (ends := named_ends(row.cells)):
            below = {
                _shape(x)
                for line, cells in table.sample
                if line > row.line and cells != row.cells
                for x in cells
            }
            nodes = _shape(row.cells[ends[0]]) in below or _shape(row.cells[ends[1]]) in below
            if row.line < first.line and abs(ends[0] - ends[1]) > 1:  # prose, such as "# from a to b"
                continue
            if row.line < first.line or below <= {"0", "0.0"}:
                return row
            if not headless and (row.cells[ends[0]].lower() == "source" or not nodes):
                return row
        widest = max(widest, filled * (row.line >= first.line))
    words = set(map(simplified, first.cells))
    named = {simplified(x) for x in [*listed(options.id_column), *value_names(table)] if not x.isdecimal()}
    if named & words or (options.columns and set(map(simplified, options.columns)) <= words):
        return first
    if not first.cells[0] and rest and len(first.cells) > 2:  # above the row numbers of pandas
        return first
    if headless or not rest or any(map(is_number, first.cells)):
        return None
    if all(len(row.cells) != len(first.cells) for row in rest):
        raise InputError(f"{table.place(first.line)}: is no edge, and no header; start a title with #")
    if set(map(_shape, first.cells[:2])) & {_shape(cell) for row in rest for cell in row.cells[:2]}:
        return None
    if any(all(is_number((*row.cells[at:], "")[0]) for row in rest) for at in range(len(first.cells))):
        return first
    again = re.compile(rf"(?<![^\s,;|\"])({'|'.join(map(re.escape, first.cells[:2]))})(?![^\s,;|\"])")
    letters = all(len(cell) == 1 for cell in first.cells[:2] + rest[0].cells[:2])
    if options.columns or letters or len(first.cells) < 2 or is_smiles(first.cells[0]):
        return None
    if any(again.search(x) for at, x in table.file.lines() if at > first.line):
        return None
    raise InputError(
        f"{table.place(first.line)}: {shown(' '.join(first.cells))} may be an edge or a header; for an edge pass "
        f"--columns source,target, and for a header --columns {','.join(map(simplified, first.cells))} (columns=)"
    )


def _shape(cell: str) -> str:
    """What names of one family share, such as n1 and n25."""
    return re.sub("[0-9]+", "0", cell)


def _default_names(table: Table, rows: list[Row], konect: bool) -> list[str]:
    if (width := mode(len(row.cells) for row in rows[::-1])) < 2:
        raise InputError(
            f"{table.place(rows[0].line)}: an edge needs two nodes, but the line holds {shown(rows[0].cells[0])}; "
            "if the file is no edge list, name its format with --input-format (format=)"
        )
    names = [*listed(table.options.id_column), "source", "target", *value_names(table)]
    if table.options.columns or any(name.isdecimal() for name in names):
        return [str(number) for number in range(1, width + 1)]
    if len(names) == width:
        return names
    # Where the third column is of another kind than the first two, they are the edge.
    kinds = {tuple(type(typed(cell)) for cell in row.cells) for row in rows}
    unlike = any(kind[-1] is float for kind in kinds) or kinds == {(str, str, int)}
    weighted = unlike or table.file.suffix in LIST_SUFFIXES or table.options.chooses_weights
    if width == 2 or (konect and width <= 4) or (width == 3 and weighted and len(names) == 2):
        return ["source", "target", "weight", "time"][:width]
    raise InputError(
        f"{table.file}: has {width} columns and no header; {ASK}, or name more of them: "
        "--columns graph,source,target or --columns source,target,weight"
    )
