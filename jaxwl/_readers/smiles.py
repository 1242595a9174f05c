"""Tables of molecules in SMILES, parsed by RDKit. Atoms other than hydrogen are the nodes."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from jaxwl._core.errors import InputError
from jaxwl._graphs import GraphSet, build_graphs
from jaxwl._graphs.fields import Names, listed, missing_name
from jaxwl._readers.cells import is_blank, is_number, shown, typed_targets
from jaxwl._readers.files import File
from jaxwl._readers.options import ReadOptions, Report
from jaxwl._readers.table import Row, Table, simplified

MAX_SMILES = 20_000  # characters; ring perception is far from linear

# The method of an RDKit atom, by the name that --label and --attributes take.
ATOM_VALUES = {
    "element": "GetAtomicNum",
    "aromatic": "GetIsAromatic",
    "hydrogens": "GetTotalNumHs",
    "charge": "GetFormalCharge",
    "ring": "IsInRing",
    "degree": "GetDegree",
    "valence": "GetTotalValence",
    "hybridization": "GetHybridization",
    "isotope": "GetIsotope",
    "atomic_mass": "GetMass",
}
BOND_VALUES = {"order": "GetBondTypeAsDouble", "conjugated": "GetIsConjugated", "ring": "IsInRing"}
_LABEL = ("element", "aromatic", "hydrogens", "charge", "ring")
_ATTRIBUTES = ("aromatic", "hydrogens", "charge", "ring", "degree")
_ROW_NUMBERS = ("", "index", "idx", "num", "no", "number", "row", "unnamed0", "name")
_MOLECULES_IN_CHUNK = 4096


def has_molecules(file: File, options: ReadOptions) -> bool:
    if options.smiles_column is not None:
        return True
    rows = [options.columns] if options.columns else [row.cells for row in Table(file).sample[:10]]
    return any(_smiles_columns(cells) for cells in rows)


def read_smiles(file: File, options: ReadOptions, report: Report) -> Iterator[GraphSet]:
    options.refuse(file, "a SMILES table", but=("label", "attributes", "edge_label", "target"))
    table = _MoleculeTable(file, options, report)
    targets = table.targets() if options.with_targets else None
    parser = _Parser(file, options)
    done, invalid = 0, []
    for rows in table.batches():
        kept = []
        for position, row in enumerate(rows):
            if (cause := parser.add(row.cells[table.smiles])) is None:
                kept.append(position)
            elif options.skip_invalid:
                invalid.append(row.line)
            else:
                raise InputError(
                    f"{table.place(row.line)}: {shown(row.cells[table.smiles])} is not a molecule ({cause}); "
                    "correct it, or pass --skip-invalid (skip_invalid=True)"
                )
        if kept:
            positions = done + np.array(kept)
            ids = positions if table.id is None else [rows[position].cells[table.id] for position in kept]
            yield parser.finish(ids=ids, targets=None if targets is None else targets[positions])
        done += len(rows)
    if invalid:
        lines = ", ".join(map(str, invalid[:5])) + ", ..." * (len(invalid) > 5)
        report.remarks.append(f"left out {len(invalid):,} unreadable molecules (lines {lines})")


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


class _Parser:
    """Gathers the atoms and bonds of molecules until `finish` turns them into graphs."""

    def __init__(self, file: File, options: ReadOptions) -> None:
        try:
            from rdkit import Chem, rdBase
        except ImportError:
            raise InputError(f"{file}: reading SMILES needs RDKit; pip install 'jaxwl[chem]'") from None
        self._chem, self._silence, self._options = Chem, rdBase.BlockLogs, options
        settings: Any = Chem.SmilesParserParams()
        settings.parseName = False  # or "CC O" would pass as ethane named O
        self._settings = settings

        def methods(names: Names, known: dict[str, str], owner: type) -> list[Any]:
            if unknown := [name for name in listed(names) if name not in known]:
                raise missing_name(f"{file}, each {owner.__name__.lower()}", unknown[0], known)
            return [getattr(owner, known[name]) for name in listed(names)]

        label, attributes = options.node_signals(_LABEL, _ATTRIBUTES, str(file))
        self._methods = {
            "labels": methods(label, ATOM_VALUES, Chem.Atom),
            "attributes": methods(attributes, ATOM_VALUES, Chem.Atom),
            "edge_labels": methods(options.edge_labels("order"), BOND_VALUES, Chem.Bond),
            "ends": [Chem.Bond.GetBeginAtomIdx, Chem.Bond.GetEndAtomIdx],
        }
        self._clear()

    def _clear(self) -> None:
        self._counts: list[tuple[int, int]] = []
        self._columns: dict[str, list[list[Any]]] = {key: [[] for _ in x] for key, x in self._methods.items()}

    def add(self, smiles: str) -> str | None:
        """Take one molecule, or say why it is none."""
        if not smiles:
            return "the cell is blank"
        if len(smiles) > MAX_SMILES:
            return f"it is over the limit of {MAX_SMILES:,} characters"
        if not (smiles.isascii() and smiles.isprintable()):
            return "it holds a character that SMILES does not have"
        with self._silence():
            molecule = self._chem.MolFromSmiles(smiles, self._settings)
            if molecule is None or not molecule.GetNumAtoms():
                raw = self._chem.MolFromSmiles(smiles, sanitize=False)
                problems = self._chem.DetectChemistryProblems(raw) if raw else ()
                return " ".join(problems[0].Message().split()) if problems else "its syntax is wrong"
        atoms = list(map(molecule.GetAtomWithIdx, range(molecule.GetNumAtoms())))
        bonds = list(map(molecule.GetBondWithIdx, range(molecule.GetNumBonds())))
        self._counts.append((len(atoms), len(bonds)))
        for key, methods in self._methods.items():
            for method, column in zip(methods, self._columns[key], strict=True):
                column.extend(map(method, atoms if key in ("labels", "attributes") else bonds))
        return None

    def finish(self, **of_graphs: Any) -> GraphSet:
        sizes, counts = np.array(self._counts).T
        values: Any = {
            key: np.array(columns, np.float64).T for key, columns in self._columns.items() if columns
        }
        ends = values.pop("ends").astype(np.int64) + np.repeat(np.cumsum(sizes) - sizes, counts)[:, None]
        self._clear()
        scale = self._options.attribute_scale
        return build_graphs(
            sizes, ends[:, 0], ends[:, 1], edge_counts=counts, attribute_scale=scale, **values, **of_graphs
        )
