"""Tables of molecules in SMILES, parsed by RDKit. Atoms other than hydrogen are the nodes."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import tee
from typing import Any

import numpy as np

from jaxwl._core.errors import InputError
from jaxwl._graphs import GraphSet, molecules
from jaxwl._graphs.fields import listed
from jaxwl._readers.cells import is_blank, is_number, shown, typed_targets
from jaxwl._readers.files import File
from jaxwl._readers.options import ReadOptions, Report
from jaxwl._readers.table import Row, Table, simplified

_ROW_NUMBERS = ("", "index", "idx", "num", "no", "number", "row", "unnamed0", "name")
_MOLECULES_IN_CHUNK = molecules.BATCH_MOLECULES


def has_molecules(file: File, options: ReadOptions) -> bool:
    if options.smiles_column is not None:
        return True
    rows = [options.columns] if options.columns else [row.cells for row in Table(file).sample[:10]]
    return any(_smiles_columns(cells) for cells in rows)


def read_smiles(file: File, options: ReadOptions, report: Report) -> Iterator[GraphSet]:
    options.refuse(file, "a SMILES table", but=("label", "attributes", "edge_label", "target"))
    table = _MoleculeTable(file, options, report)
    targets = table.targets() if options.with_targets else None
    batches, sources = tee(table.batches())
    texts = ([row.cells[table.smiles] for row in rows] for rows in sources)
    done, invalid = 0, []
    for (graphs, rejected), rows in zip(
        molecules.parse_batches(texts, options, str(file)), batches, strict=True
    ):
        invalid += molecules.left_out(
            rejected, options.skip_invalid, lambda at, rows=rows: table.place(rows[at].line)
        )
        if len(kept := graphs.graph_ids()):
            ids = done + kept if table.id is None else np.array([rows[at].cells[table.id] for at in kept])
            yield replace(graphs, ids=ids, targets=None if targets is None else targets[done + kept])
        done += len(rows)
    if invalid:
        report.remarks.append(molecules.left_out_remark(invalid))


def _smiles_columns(names: Any) -> list[int]:
    simple = list(map(simplified, names))
    exact = [position for position, name in enumerate(simple) if name == "smiles"]
    return exact or [position for position, name in enumerate(simple) if "smiles" in name]


class _MoleculeTable(Table):
    def __init__(self, file: File, options: ReadOptions, report: Report) -> None:
        super().__init__(file)
        self.options, self.report = options, report
        wanted = options.smiles_column

        def is_header(row: Row) -> bool:
            if wanted is not None and not wanted.isdecimal():
                return simplified(wanted) in map(simplified, row.cells)
            return bool(_smiles_columns(row.cells))

        # A title may mention SMILES too, but it has fewer cells than the header.
        header = max(filter(is_header, self.sample[:10]), key=lambda row: len(row.cells), default=None)
        above = [row for row in self.sample if header and row.line < header.line]
        if header and any(len(row.cells) >= max(len(header.cells), 2) for row in above):
            raise InputError(f"{self.place(above[-1].line)}: lies above the header; start a title with #")
        self.start = header.line + 1 if header else 1
        # The classic .smi has no header, and all that follows the first blank is the name.
        self.free_names = not (header or options.columns or wanted)
        self.header = list(options.columns or (header.cells if header else ("smiles", "name")))
        if wanted is not None and not (header or options.columns) and self.sample:
            self.header = self.sample[0].cells
            if wanted.isdecimal():
                self.header = [str(number + 1) for number in range(len(self.header))]
        found = _smiles_columns(self.header) if wanted is None else [self.column(wanted, self.header)]
        if len(found) != 1:
            raise InputError(
                f"{file}: name the one column of molecules with --smiles-column (smiles_column=)"
            )
        self.smiles = found[0]
        self.id = None if options.id_column is None else self.column(options.id_column, self.header)

    def batches(self) -> Iterator[list[Row]]:
        blocks = self.blocks_from(self.start)
        for first, block in blocks:
            if self.free_names:
                lines = enumerate((line.split(None, 1) for line in block.split("\n")), first)
                rows = [Row(number, [*map(str.strip, cells), ""][:2]) for number, cells in lines if cells]
                rows = [row for row in rows if not row.cells[0].startswith(("#", "%"))]
            else:
                rows = self.rows(first, block, blocks, len(self.header), comments=self.smiles == 0)
            for start in range(0, len(rows), _MOLECULES_IN_CHUNK):
                yield rows[start : start + _MOLECULES_IN_CHUNK]

    def targets(self) -> np.ndarray | None:
        """The named columns, or else the only column of numbers if there is just one."""
        named = [self.column(name, self.header) for name in listed(self.options.target)]
        others = [
            at for at in range(len(self.header)) if at not in (self.smiles, self.id) and not self.free_names
        ]
        columns = named or self._only_numbers(others)
        self.report.offer([self.header[at] for at in others if at not in columns and self.header[at]])
        if not columns:
            return None
        lines, cells = [], []
        for rows in self.batches():
            lines.append(np.array([row.line for row in rows]))
            cells.append(np.array([[row.cells[at] for at in columns] for row in rows]))
        if not cells:
            return None
        if not named:
            self.report.remarks.append(f"the target is {shown(self.header[columns[0]])}")
        return typed_targets(np.concatenate(cells).T, lambda row: self.place(np.concatenate(lines)[row]))

    def _only_numbers(self, columns: list[int]) -> list[int]:
        names = {at: simplified(self.header[at]) for at in columns}
        columns = [at for at in columns if names[at] not in _ROW_NUMBERS and not _is_id(self.header[at])]
        numeric, mixed = set(), set()
        for rows in self.batches():
            for at in columns:
                kinds = {is_number(cell) for cell in {row.cells[at] for row in rows} if not is_blank(cell)}
                numeric |= {at} if True in kinds else set()
                mixed |= {at} if False in kinds else set()
            if len(numeric) != 1 and (numeric or not columns):
                return []
        return [] if numeric & mixed else list(numeric)


def _is_id(name: str) -> bool:
    return name.lower().replace("_", " ").split()[-1] in ("id", "cid", "sid") or name.endswith(("ID", "Id"))
