"""What the first rows of an edge list say about its columns. Where two readings are plausible, it asks."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from jaxwl._core.errors import InputError
from jaxwl._graphs.fields import listed
from jaxwl._readers.cells import is_number, shown, typed
from jaxwl._readers.files import File
from jaxwl._readers.options import ReadOptions
from jaxwl._readers.table import Row, Table, simplified

_PAIRS = [
    pair.split("/")
    for pair in (
        *(
            "source/target",
            "source/destination",
            "origin/destination",
            "src/dst",
            "src/dest",
            "src/tgt",
            "src/trg",
        ),
        *("from/to", "sender/receiver", "senders/receivers", "head/tail", "start/end", "parent/child"),
        *("row/col", "u/v", "i/j"),
    )
]
_NUMBERED = re.compile(r"(?:node|vertex|id|nodeid)([12ab])")
_GRAPH = re.compile(r"(graph|network|g|mol|molecule)(id|idx|index|name|no|number)?")
_EDGE_VALUES = ("weight", "w", "value", "score", "label", "type", "time", "timestamp")
# What NetworkX appends to an edge by default, and a comment after one.
_DATA = re.compile(r"[ \t,;](\{.*\})[ \t]*$", re.MULTILINE)
_REMARK = re.compile(r"[ \t][#%][ \t].*")
_ATOM = re.compile(r"\[[A-Z][a-z]?H?[0-9]?[+-]\]|Cl|Br|[BCNOPSFIcnos]")
_SMILES = re.compile(
    r"(?:\[[^\]]+\]|Cl|Br|[BCNOPSFIcnos])(?:\[[^\]]+\]|Cl|Br|[BCNOPSFIcnosp0-9%()=#/\\.-])*+"
)
ASK = "name the columns, as in --columns source,target or --columns graph,source,target (columns=)"


class EdgeTable(Table):
    def __init__(self, file: File) -> None:
        self.data: dict[int, str] = {}  # the dictionaries in the latest blocks, by line
        super().__init__(file)

    def blocks(self) -> Iterator[tuple[int, str]]:
        for first, block in self.file.blocks():
            if first == 1 and block.lower().startswith(("%%matrixmarket", "*vertices", "*network")):
                raise InputError(f"{self.file}: is Matrix Market or Pajek; load it with SciPy or NetworkX")
            if "#" in block or "%" in block:
                block = _REMARK.sub("", block)
            if "{" in block:
                lines = enumerate(map(_DATA.search, block.split("\n")), first)
                self.data |= {number: match[1] for number, match in lines if match}
                block = _DATA.sub("", block)
            yield first, block


@dataclass(frozen=True)
class Layout:
    start: int  # the line after the header
    names: list[str]
    ends: tuple[int, int]
    graph: int | None


def find_layout(table: EdgeTable, options: ReadOptions) -> Layout:
    header = _header(table, options)
    rows = [row for row in table.sample if header is None or row.line > header.line]
    if (
        header
        and rows
        and not _named_ends(header.cells)
        and len(header.cells) not in (len(x.cells) for x in rows)
    ):
        raise InputError(
            f"{table.place(header.line)}: {shown(' '.join(header.cells))} is no edge, and no header for the rows "
            "below; start a title with #"
        )
    names = list(options.columns or (header.cells if header else _default_names(table, rows, options)))
    graph = None if options.id_column is None else table.column(options.id_column, names)
    if graph is None:
        graph = next((at for at, name in enumerate(names) if _GRAPH.fullmatch(simplified(name))), None)
    ends = _named_ends(names)
    if ends is None:
        taken = [graph, *(table.column(name, names) for name in _value_names(options) if not table.data)]
        free = [at for at, name in enumerate(names) if at not in taken and name]
        if len(free) < 2 or (header and any(simplified(names[at]) not in _EDGE_VALUES for at in free[2:])):
            raise InputError(
                f"{table.file}: cannot tell the two ends of an edge among {', '.join(map(shown, names[:20]))}; "
                f"{ASK}; for molecules, pass --smiles-column"
            )
        ends = free[0], free[1]
    if graph is None and not options.columns:
        for at in range(min(ends)):
            values = [row.cells[at] for row in rows if len(row.cells) > at]
            named = simplified(names[at]) in (*_EDGE_VALUES, *map(simplified, _value_names(options)))
            if len(set(values)) < len(values) and not named:
                raise InputError(
                    f"{table.file}: the column {shown(names[at])} may tell several graphs apart; "
                    f"if so pass it as --id-column (id_column=), and if not, {ASK}"
                )
    if not options.columns:
        _check_node_columns(table, rows, ends)
    return Layout(header.line + 1 if header else 1, names, ends, graph)


def _check_node_columns(table: EdgeTable, rows: list[Row], ends: tuple[int, int]) -> None:
    """Any table of two columns can be taken for a graph, so refuse those that plainly hold something else."""
    for at in ends:
        cells = [row.cells[at] for row in rows if len(row.cells) > at]
        if all(map(_SMILES.fullmatch, cells)) and any(len(_ATOM.findall(cell)) > 2 for cell in cells):
            raise InputError(
                f"{table.file}: column {at + 1} looks like SMILES; if so pass --smiles-column (smiles_column=) "
                f"with its name or number, and if it holds nodes, {ASK}"
            )
        if 2 * sum(isinstance(value, float) and value % 1 > 0 for value in map(typed, cells)) > len(cells):
            raise InputError(f"{table.file}: column {at + 1} holds fractions; if they are node ids, {ASK}")


def _value_names(options: ReadOptions) -> list[str]:
    return [*listed(options.weight), *listed(options.edge_label), *listed(options.target)]


def _named_ends(names: list[str]) -> tuple[int, int] | None:
    # "FromNodeId" and "source_id" are from and source.
    simple = [
        re.sub(r"(?<=.)(node|vertex)?(id|idx|index|name)?$", "", simplified(name), count=1) for name in names
    ]
    for pair in _PAIRS:
        if set(pair) <= set(simple):
            return simple.index(pair[0]), simple.index(pair[1])
    numbered = [at for at, name in enumerate(names) if _NUMBERED.fullmatch(simplified(name))]
    return (numbered[0], numbered[1]) if len(numbered) == 2 else None


def _header(table: EdgeTable, options: ReadOptions) -> Row | None:
    """The row of column names, if there is one. Titles may lie above a header whose names are known."""
    first, *rest = table.sample
    widest = 0
    for position, row in enumerate(table.sample[:10]):
        filled = sum(map(bool, row.cells))
        if filled > widest and (ends := _named_ends(row.cells)):
            later = {
                cell
                for other in table.sample[position + 1 :]
                if other.cells != row.cells
                for cell in other.cells
            }
            if not any(row.cells[at] in later for at in ends) or row.cells[ends[0]].lower() == "source":
                return row
        widest = max(widest, filled)
    if any(map(is_number, first.cells)):
        return None
    numbers_below = rest and any(
        all(len(row.cells) > at and is_number(row.cells[at]) for row in rest)
        for at in range(len(first.cells))
    )
    named = {
        simplified(name)
        for name in [*(options.columns or ()), *listed(options.id_column), *_value_names(options)]
    }
    reused = set(first.cells[:2]) & {cell for row in rest for cell in row.cells}
    if (numbers_below and not reused) or named & set(map(simplified, first.cells)):
        return first
    if options.columns or not rest or _looks_like_edge(table, first, rest):
        return None
    raise InputError(
        f"{table.place(first.line)}: {shown(' '.join(first.cells))} may be an edge or a heading; "
        f"start a heading with #, or {ASK}"
    )


def _shape(cell: str) -> str:
    return "a" if len(cell) == 1 else re.sub("[0-9]+", "0", cell)


def _looks_like_edge(table: EdgeTable, first: Row, rest: list[Row]) -> bool:
    """Whether a first row of words names nodes: one is written like those below, or comes again."""
    if {_shape(cell) for row in rest for cell in row.cells[:2]} & set(map(_shape, first.cells[:2])):
        return True
    again = re.compile(rf"(?<![^\s,;|\"])({'|'.join(map(re.escape, first.cells[:2]))})(?![^\s,;|\"])")
    return any(again.search(block) for _, block in table.blocks_from(first.line + 1))


def _default_names(table: EdgeTable, rows: list[Row], options: ReadOptions) -> list[str]:
    widths = [len(row.cells) for row in rows]
    width = max(widths[::-1], key=widths.count)
    if width < 2:
        raise InputError(
            f"{table.place(rows[0].line)}: an edge needs two nodes, but the line holds {shown(rows[0].cells[0])}; "
            "if the file is no edge list, pass --input-format (format=)"
        )
    given = [*listed(options.id_column), *(() if table.data else _value_names(options))]
    if any(name.isdecimal() for name in given):
        return [str(number) for number in range(1, width + 1)]
    names = [*listed(options.id_column), "source", "target"]
    if len(names) + len(values := given[len(names) - 2 :]) == width:
        return names + values
    # Fractions cannot be node ids, so the columns before them are the edge.
    thirds = [typed(row.cells[2]) for row in rows if len(row.cells) > 2]
    if width == 2 or (width == 3 and not given and any(isinstance(value, float) for value in thirds)):
        return ["source", "target", "weight"][:width]
    raise InputError(f"{table.file}: has {width} columns and no header; {ASK}")
