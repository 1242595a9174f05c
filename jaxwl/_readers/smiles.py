"""Tables of molecules. `_graphs.molecules` turns them into graphs."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import filterfalse, tee

import numpy as np

from jaxwl._core.errors import InputError
from jaxwl._graphs import GraphSet, molecules
from jaxwl._graphs.fields import listed
from jaxwl._readers import cells
from jaxwl._readers.cells import Batch
from jaxwl._readers.chunks import through
from jaxwl._readers.edge_layout import named_ends
from jaxwl._readers.options import Report
from jaxwl._readers.table import Row, Table, simplified

SUFFIXES = (".smi", ".smiles", ".cxsmiles")
_ROW_NUMBERS = ("", "index", "idx", "num", "no", "number", "row", "unnamed0", "name")
_ID = re.compile(r"(\b|_)(?i:[cs]?id)$|I[Dd]$")
# A classic line: the molecule, perhaps with a CXSMILES block, and then its name.
_NAMED_MOLECULE = re.compile(r"\s*([^\s#%]\S*(?: \|[^|]*\|(?!\S))?)\s*(.*)")


def has_molecules(table: Table) -> bool:
    rows = [table.options.columns] if table.options.columns else [row.cells for row in table.first_rows()]
    if table.options.smiles_column is not None or table.file.suffix in SUFFIXES:
        return True
    # A node may be called "smiles" too: below the header of an edge list, or above the numbers of a matrix.
    found = next(filter(None, map(_smiles_columns, rows[:1] if named_ends(rows[0]) else rows)), [])
    below = [cell for row in table.sample[1:] for at in found for cell in row.cells[at : at + 1]]
    return bool(found) and not (below and all(map(cells.is_number, below)))


def _smiles_columns(names: Sequence[str]) -> list[int]:
    found = [at for at, name in enumerate(names) if "smiles" in name.lower()]
    exact = [at for at in found if simplified(names[at]) == "smiles"]
    return exact or ([] if found and molecules.is_smiles(names[0]) else found)


def read_smiles(table: Table, report: Report) -> Iterator[GraphSet]:
    options = table.options
    options.refuse(table.file, "a table of molecules", but=("label", "attributes", "edge_label", "target"))
    layout = _Layout(table)
    targets = layout.targets(report) if options.with_targets else None
    step = molecules.BATCH_MOLECULES
    batches, sources = tee(
        Batch(lines[at : at + step], [column[at : at + step] for column in columns])
        for lines, columns in layout.batches()
        for at in range(0, len(lines), step)
    )
    texts = (batch.columns[layout.smiles].to_pylist() for batch in sources)
    done, invalid = 0, []
    parsed = molecules.parse_batches(texts, options, str(table.file))
    for (graphs, rejected), batch in zip(parsed, batches, strict=True):
        invalid += molecules.left_out(rejected, options.skip_invalid, through(table.place, batch.lines))
        report.skipped_rows += [done + row for row in rejected]
        if len(kept := graphs.graph_ids()):
            ids = done + kept if layout.id is None else np.array(batch.columns[layout.id].to_pylist())[kept]
            yield replace(graphs, ids=ids, targets=None if targets is None else targets[done + kept])
        done += len(batch.lines)
    if lines := [place.removeprefix(f"{table.file}, ") for place in invalid]:
        report.left_out.append(molecules.left_out_remark(lines))


def column(table: Table, name: str) -> np.ndarray:
    """The column `name`, as numbers if it holds nothing else."""
    layout = _Layout(table)
    _, columns = cells.joined(layout.batches(), [table.column(name, layout.names)])
    try:
        return cells.typed_targets(columns, str)
    except InputError:
        return np.array(columns[0].to_pylist())


class _Layout:
    def __init__(self, table: Table) -> None:
        self.table, options, first = table, table.options, table.sample[0]
        wanted = options.smiles_column

        def is_header(row: Row) -> bool:
            if wanted is not None and not wanted.isdecimal():
                return simplified(wanted) in map(simplified, row.cells)
            if wanted is not None and row is first and len(table.sample) > 1:
                return not any(map(molecules.is_smiles, row.cells))
            return bool(_smiles_columns(row.cells))

        # A title may mention SMILES too, but it has fewer cells than the header.
        titled = filter(is_header, table.first_rows()[::-1])
        header = table.header or max(
            titled, key=lambda row: (len(row.cells), row.line == first.line), default=None
        )
        above = [row for row in table.sample if header and row.line < header.line]
        if header and any(len(row.cells) >= max(len(header.cells), 2) for row in above):
            raise InputError(f"{table.place(above[-1].line)}: lies above the header; start a title with #")
        table.header = header
        width = max(len(row.cells) for row in table.sample)
        self.names = list(header.cells) if header else [str(number + 1) for number in range(width)]
        self.names[: len(options.columns or ())] = options.columns or ()
        found = _smiles_columns(self.names) if wanted is None else [table.column(wanted, self.names)]
        self.classic = header is not None and table.separator == " " and found == [0] and len(self.names) == 2
        if not (header or options.columns or wanted):
            firsts = [line.split()[0] for _, line in table.lines]
            others = (at for row in table.sample for at, x in enumerate(row.cells) if molecules.is_smiles(x))
            found = [] if any(map(molecules.is_smiles, firsts)) else sorted(set(others))
            self.classic, found = not found, found or [0]
            if self.classic or width == 2:
                self.names = ["smiles", "name"] if found == [0] else ["name", "smiles"]
        if len(found) != 1:
            example = f" {found[0] + 1}" if found else ""
            raise InputError(f"{table.file}: name the one column of molecules: --smiles-column{example}")
        self.smiles = found[0]
        self.id = None if options.id_column is None else table.column(options.id_column, self.names)

    def batches(self) -> Iterator[Batch]:
        if not self.classic:
            yield from self.table.batches(len(self.names))
            return
        for first, block in self.table.file.blocks():
            matches = enumerate(map(_NAMED_MOLECULE.match, block.split("\n")), first)
            if rows := [(line, x[1], x[2].strip()) for line, x in matches if x and line >= self.table.start]:
                yield cells.batch_of(rows)

    def targets(self, report: Report) -> np.ndarray | None:
        """The named columns; all columns of numbers for "all"; or else the only such column."""
        table, named = self.table, listed(self.table.options.target)
        others = [at for at, name in enumerate(self.names) if at not in (self.smiles, self.id) and name]
        if named and (named != ["all"] or "all" in self.names):
            chosen = [table.column(name, self.names) for name in named]
        elif len(chosen := self._columns_of_numbers(others, bool(named))) > 1 and not named:
            report.remarks.append("no target; name one with --target, or pass --target all")
            chosen = []
        elif chosen and not named:
            report.remarks.append(f"the target is {cells.shown(self.names[chosen[0]])}")
        elif named and not chosen:
            raise InputError(f"{table.file}: has no column of numbers for --target all")
        report.offer([self.names[at] for at in others if at not in chosen and self.names[at] != "name"])
        report.target_names = [self.names[at] for at in chosen]
        lines, columns = cells.joined(self.batches() if chosen else (), chosen)
        return cells.typed_targets(columns, through(table.place, lines)) if columns else None

    def _columns_of_numbers(self, columns: list[int], every: bool) -> list[int]:
        """Without `every`, it stops at two. Ids, row numbers and columns that also hold words do not count."""
        columns = [at for at in columns if simplified(self.names[at]) not in _ROW_NUMBERS]
        columns = [at for at in columns if not _ID.search(self.names[at])]
        numeric, mixed = set(), set()
        for batch in self.batches() if columns else ():
            for at in columns:
                texts = filterfalse(cells.is_blank, batch.columns[at].unique().to_pylist())
                kinds = set(map(cells.is_number, texts))
                numeric |= {at} if True in kinds else set()
                mixed |= {at} if False in kinds else set()
            if len(numeric) > 1 and not every:
                return sorted(numeric)
        return sorted(numeric - mixed)
