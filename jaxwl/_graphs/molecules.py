"""Molecules, parsed by RDKit. Atoms are the nodes, in RDKit's order, and hydrogens are counted on their atoms."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache, partial
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

import numpy as np

from jaxwl._core.errors import InputError, tell
from jaxwl._core.processes import map_in_processes
from jaxwl._graphs.build import Place, build_graphs, shifted
from jaxwl._graphs.fields import Fields, listed, missing_name
from jaxwl._graphs.graph_set import GraphSet, concatenate, offsets_of
from jaxwl._graphs.labels import Codes, label_codes

if TYPE_CHECKING:
    from rdkit.Chem import Atom, Bond, Mol

Molecule: TypeAlias = "str | Mol"  # text is SMILES, or a mol block if it has several lines

MAX_SMILES = 20_000  # characters; ring perception is far from linear
BATCH_MOLECULES = 1024  # a task of about a seventh of a second
_FEW_BATCHES = 12  # take about as long to parse as worker processes save after starting
_MATRIX_ATOMS = 200  # up to here one dense bond matrix is quicker than a call for each bond
_CIP_STEPS = 1_250_000  # RDKit's advice for about a second; symmetric cages can take for ever
_DESCRIPTORS = ("", "R", "S", "r", "s", "E", "Z", "e", "z", "M", "P", "m", "p")
_SHOWN_PLACES = 3


def _descriptor(part: "Atom | Bond") -> int:
    """The CIP descriptor, which unlike @ and / does not depend on how the molecule is spelled."""
    return _DESCRIPTORS.index(part.GetProp("_CIPCode")) if part.HasProp("_CIPCode") else 0


ATOM_VALUES: dict[str, Callable[["Atom"], Any]] = {
    "element": lambda atom: atom.GetAtomicNum(),
    "aromatic": lambda atom: atom.GetIsAromatic(),
    "hydrogens": lambda atom: atom.GetTotalNumHs(),
    "charge": lambda atom: atom.GetFormalCharge(),
    "ring": lambda atom: atom.IsInRing(),
    "degree": lambda atom: atom.GetDegree(),
    "valence": lambda atom: atom.GetTotalValence(),
    "hybridization": lambda atom: atom.GetHybridization(),
    "isotope": lambda atom: atom.GetIsotope(),
    "atomic_mass": lambda atom: atom.GetMass(),
    "chirality": _descriptor,
}
BOND_VALUES: dict[str, Callable[["Bond"], Any]] = {
    "order": lambda bond: bond.GetBondTypeAsDouble(),
    "conjugated": lambda bond: bond.GetIsConjugated(),
    "ring": lambda bond: bond.IsInRing(),
    "stereo": _descriptor,
}
_LABEL = ("element", "aromatic", "hydrogens", "charge", "ring")
_ATTRIBUTES = ("aromatic", "hydrogens", "charge", "ring", "degree")
# The values that an atom's connectivity invariant and its bond orders settle.
_BY_KIND = frozenset({*_LABEL, *_ATTRIBUTES})
_ATOM_ORDER = re.compile(r"\$_AV:([0-9;]+)\$")


class Parsed(NamedTuple):
    graphs: GraphSet  # whose ids are their positions in the batch
    rejected: dict[int, str]  # what is wrong with each of the others


def is_molecule(item: object) -> bool:
    """Whether `item` is an RDKit molecule."""
    return hasattr(type(item), "GetAtomWithIdx")


def is_smiles(text: str) -> bool:
    """Whether `text` has the syntax of SMILES. Without RDKit, nothing has."""
    if not (text and text.isascii() and len(text) <= MAX_SMILES and find_spec("rdkit")):
        return False
    from rdkit import rdBase

    Chem, parsing, *_ = _toolkit()
    with rdBase.BlockLogs():
        return Chem.MolFromSmiles(text, parsing) is not None


def from_molecules(
    items: Sequence[Molecule], fields: Fields, place: Place, *, skip_invalid: bool = False
) -> GraphSet:
    """SMILES strings or RDKit molecules. If `skip_invalid` leaves some out, ids are the others' positions."""
    starts = range(0, max(len(items), 1), BATCH_MOLECULES)
    batches = (items[start : start + BATCH_MOLECULES] for start in starts)
    sets, skipped = [], []
    for start, (graphs, rejected) in zip(starts, parse_batches(batches, fields, place(0)), strict=True):
        skipped += left_out(rejected, skip_invalid, shifted(place, start))
        sets.append(replace(graphs, ids=graphs.graph_ids() + start))
    if skipped:
        tell(left_out_remark(skipped))
    return concatenate(sets) if skip_invalid else replace(concatenate(sets), ids=None)


def parse_batches(batches: Iterable[Sequence[Molecule]], fields: Fields, place: str) -> Iterator[Parsed]:
    """Each batch of up to `BATCH_MOLECULES`, in order. Many batches are shared among all cores."""
    if find_spec("rdkit") is None:
        raise InputError(f"{place}: reading molecules needs RDKit; pip install 'jaxwl[chem]'")
    # The default attributes repeat the default label, so "all" has no use for them.
    label, attributes = fields.node_signals(_LABEL, None if fields.signals == "all" else _ATTRIBUTES, place)
    names = {"labels": label, "attributes": attributes, "edge_labels": fields.edge_labels("order")}
    for key, chosen in names.items():
        noun, known = ("bond", BOND_VALUES) if key == "edge_labels" else ("atom", ATOM_VALUES)
        if unknown := [name for name in listed(chosen) if name not in known]:
            raise missing_name(f"{place}, each {noun}", unknown[0], known)
    parse = partial(_parse_batch, {key: listed(chosen) for key, chosen in names.items()}, fields)
    return map_in_processes(parse, batches, _FEW_BATCHES)


def left_out(rejected: dict[int, str], skip_invalid: bool, place: Place) -> list[str]:
    """The places of the rejected molecules, if the caller lets them be skipped."""
    if rejected and not skip_invalid:
        position, cause = next(iter(rejected.items()))
        raise InputError(
            f"{place(position)}: {cause}; correct it, or pass --skip-invalid (skip_invalid=True)"
        )
    return list(map(place, rejected))


def left_out_remark(places: list[str]) -> str:
    shown = "; ".join(places[:_SHOWN_PLACES]) + "; ..." * (len(places) > _SHOWN_PLACES)
    return f"left out {len(places):,} unreadable molecule{'s' * (len(places) > 1)} ({shown})"


def molecule_of(smiles: str) -> "Mol":
    """The molecule of an entry of `GraphSet.smiles`, with its atoms in the order of the graph's nodes."""
    from rdkit import Chem, rdBase

    with rdBase.BlockLogs():
        molecule = _molecule(smiles, full=True)
    if match := _ATOM_ORDER.search(smiles):
        nodes = list(map(int, match[1].split(";")))
        if sorted(nodes) == list(range(molecule.GetNumAtoms())):
            return Chem.RenumberAtoms(molecule, np.argsort(nodes).tolist())
    return molecule


def canonical_smiles(smiles: str) -> str:
    """Text that two entries of `GraphSet.smiles` share only if they are one molecule, stereo and isotopes too.

    >>> canonical_smiles("OCC") == canonical_smiles("C([H])CO")
    True
    >>> canonical_smiles("F/C=C/Cl") == canonical_smiles("F/C=C\\\\Cl")
    False
    """
    from rdkit import Chem, rdBase

    with rdBase.BlockLogs():
        molecule = Chem.AddHs(Chem.MolFromSmiles(smiles))
        for atom in molecule.GetAtoms():
            atom.SetAtomMapNum(0)
        Chem.AssignStereochemistry(molecule, cleanIt=True, force=True)
        fields = Chem.CXSmilesFields.CX_ENHANCEDSTEREO | Chem.CXSmilesFields.CX_BOND_ATROPISOMER
        return Chem.MolToCXSmiles(Chem.RemoveHs(molecule), Chem.SmilesWriteParams(), fields)


@cache
def _toolkit() -> tuple[Any, Any, Any, tuple[int, int]]:
    """RDKit's `Chem`, how it parses SMILES and removes hydrogens, and the steps that a graph needs.

    The first set of steps serves SMILES without brackets, which holds no metal.
    """
    from rdkit import Chem

    parsing: Any = Chem.SmilesParserParams()
    parsing.parseName = False  # or "CC O" would pass as ethane named O
    parsing.sanitize = parsing.removeHs = False
    removal: Any = Chem.RemoveHsParameters()
    # By default RDKit keeps these hydrogens as atoms, so the graph would depend on the spelling.
    removal.removeDefiningBondStereo = removal.removeNontetrahedralNeighbors = True
    removal.removeWithQuery = removal.removeInSGroups = True
    spared = Chem.SANITIZE_SETCONJUGATION | Chem.SANITIZE_SETHYBRIDIZATION | Chem.SANITIZE_CLEANUPCHIRALITY
    steps = Chem.SANITIZE_ALL ^ spared ^ Chem.SANITIZE_CLEANUPATROPISOMERS
    return Chem, parsing, removal, (steps ^ Chem.SANITIZE_CLEANUP_ORGANOMETALLICS, steps)


def _molecule(item: Molecule, *, full: bool) -> "Mol":
    """A sanitized molecule without plain hydrogen atoms. A `ValueError` says why there is none.

    Unless it is `full`, SMILES gets no stereo, conjugation or hybridization, which take a third of the time.
    """
    Chem, parsing, removal, steps = _toolkit()
    quick = False
    if not isinstance(item, str) and is_molecule(item):
        molecule = Chem.Mol(item)
    elif not isinstance(item, str) or not item.strip():
        raise ValueError("it is blank")
    elif "\n" in item.strip():
        molecule = Chem.MolFromMolBlock(item, removeHs=False) or Chem.MolFromMolBlock(item, sanitize=False)
    elif len(item) > MAX_SMILES:
        raise ValueError(f"it is over the limit of {MAX_SMILES:,} characters")
    elif not ((item := item.strip()).isascii() and item.isprintable()):
        raise ValueError("it holds a character that SMILES does not have")
    else:
        molecule, quick = Chem.MolFromSmiles(item, parsing), not full
        if full and molecule is not None:
            molecule = Chem.MolFromSmiles(item) or molecule
    if molecule is None or not molecule.GetNumAtoms():
        raise ValueError("its syntax is wrong" if molecule is None else "it has no atoms")
    if molecule.GetNumHeavyAtoms() < molecule.GetNumAtoms():
        return Chem.RemoveHs(molecule, removal)
    Chem.SanitizeMol(molecule, steps["[" in item] if quick else Chem.SANITIZE_ALL)
    return molecule


def _smiles(item: Molecule, molecule: "Mol") -> str:
    """The user's SMILES, or else RDKit's. A CXSMILES block then gives each atom's node, unless they agree."""
    if isinstance(item, str) and "\n" not in (item := item.strip()):
        return item

    from rdkit import Chem

    writing: Any = Chem.SmilesWriteParams()
    writing.canonical = False
    text = Chem.MolToSmiles(molecule, writing)
    if molecule.GetStereoGroups():
        text = Chem.MolToCXSmiles(molecule, writing, Chem.CXSmilesFields.CX_ENHANCEDSTEREO)
    nodes = re.findall("[0-9]+", molecule.GetProp("_smilesAtomOutputOrder"))
    if nodes == list(map(str, range(len(nodes)))):
        return text
    return (text[:-1] + "," if text.endswith("|") else text + " |") + f"$_AV:{';'.join(nodes)}$|"


def _parse_batch(names: dict[str, list[str]], fields: Fields, items: Sequence[Molecule]) -> Parsed:
    from rdkit import rdBase

    batch, rejected = _Batch(names), {}
    with rdBase.BlockLogs():
        for position, item in enumerate(items):
            try:
                batch.add(position, item)
            except (ValueError, RuntimeError) as error:
                name = f"{item[:60]!r} " if isinstance(item, str) and "\n" not in item else "this "
                rejected[position] = f"{name}is not a molecule ({' '.join(str(error).split())[:200]})"
        return Parsed(batch.graphs(items, fields), rejected)


class _Batch:
    """Gathers atoms and bonds. A call into RDKit for each would cost as much as parsing, so it avoids them."""

    def __init__(self, names: dict[str, list[str]]) -> None:
        from rdkit.Chem import GetAdjacencyMatrix, rdCIPLabeler, rdMolDescriptors

        self._bond_matrix, self._label_stereo = GetAdjacencyMatrix, rdCIPLabeler.AssignCIPLabels
        self._invariants_of = rdMolDescriptors.GetConnectivityInvariants
        self._names = names
        atom_names, bond_names = [*names["labels"], *names["attributes"]], ["order", *names["edge_labels"]]
        self._atom_readers = [ATOM_VALUES[name] for name in atom_names]
        self._bond_readers = [BOND_VALUES[name] for name in bond_names]
        self._stereo = _descriptor in self._atom_readers + self._bond_readers
        self._by_kind, self._orders_only = set(atom_names) <= _BY_KIND, set(bond_names) == {"order"}
        self._positions: list[int] = []
        self._smiles: list[str] = []
        self._sizes: list[int] = []
        self._atoms: list[Any] = []  # the invariant of each, or else its values
        self._matrices: list[np.ndarray] = []
        self._listed: list[tuple[float, ...]] = []  # arcs that no matrix holds: molecule, both ends, values

    def add(self, position: int, item: Molecule) -> None:
        molecule = _molecule(item, full=not (self._by_kind and self._orders_only))
        if self._stereo:
            self._label_stereo(molecule, maxRecursiveIterations=_CIP_STEPS)
        self._smiles.append(_smiles(item, molecule))
        size, bond_count = molecule.GetNumAtoms(), molecule.GetNumBonds()
        if self._by_kind:
            self._atoms += self._invariants_of(molecule)
        else:
            self._atoms += map(self._atom_values, map(molecule.GetAtomWithIdx, range(size)))
        small = self._orders_only and size <= _MATRIX_ATOMS
        matrix = self._bond_matrix(molecule, True, 0, True).ravel() if small else np.empty(0)
        # The matrix lacks bonds of order 0, and one arc of a dative bond.
        if np.count_nonzero(matrix) != 2 * bond_count:
            matrix = matrix[:0]
            for bond in map(molecule.GetBondWithIdx, range(bond_count)):
                ends = bond.GetBeginAtomIdx(), bond.GetEndAtomIdx()
                values = [read(bond) for read in self._bond_readers]
                self._listed += [(len(self._sizes), *arc, *values) for arc in (ends, ends[::-1])]
        self._matrices.append(matrix)
        self._positions.append(position)
        self._sizes.append(size)

    def _atom_values(self, atom: "Atom") -> list[float]:
        return [read(atom) for read in self._atom_readers]

    def graphs(self, items: Sequence[Molecule], fields: Fields) -> GraphSet:
        if not self._sizes:
            return build_graphs([], [], [])
        sizes = np.array(self._sizes)
        owners, neighbors, bonds = self._arcs(sizes)
        if self._by_kind:
            atoms, kinds = self._values_by_kind(items, sizes, owners, bonds[:, 0])
        else:
            atoms, kinds = np.array(self._atoms, float), np.arange(len(self._atoms))
        split = len(self._names["labels"])
        values = {"attributes": atoms[kinds, split:], "edge_labels": bonds[:, 1:]}
        if split:
            values["labels"] = label_codes(atoms[:, :split], str)[kinds].view(Codes)
        return build_graphs(
            sizes,
            neighbors,
            owners,
            edge_counts=None if self._listed else np.bincount(_homes(sizes)[owners], minlength=len(sizes)),
            ids=np.array(self._positions),
            smiles=np.array(self._smiles, np.dtypes.StringDType()),
            fields=fields,
            **{key: table for key, table in values.items() if self._names[key]},  # type: ignore[arg-type]
        )

    def _arcs(self, sizes: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Both arcs of every bond, with atoms numbered across the batch, and its order and labels."""
        starts, orders = offsets_of(list(map(len, self._matrices))), np.concatenate(self._matrices)
        filled = np.flatnonzero(orders != 0)
        homes = np.searchsorted(starts, filled, side="right") - 1
        ends = np.divmod(filled - starts[homes], sizes[homes])
        arcs = np.stack([homes, *ends, *[orders[filled]] * len(self._bond_readers)], axis=1)
        arcs = np.concatenate([arcs, np.reshape(self._listed, (-1, arcs.shape[1]))])
        homes, owners, neighbors = arcs[:, :3].T.astype(np.int64)
        firsts = offsets_of(sizes)[homes]
        return owners + firsts, neighbors + firsts, arcs[:, 3:]

    def _values_by_kind(
        self, items: Sequence[Molecule], sizes: np.ndarray, owners: np.ndarray, orders: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The values of each kind of atom, from one molecule that is parsed again, and the kind of each atom.

        An invariant stands for element, charge, isotope, ring, hydrogens and total degree. The counts of bonds
        and of aromatic bonds tell the rest.
        """
        keys = np.array(self._atoms, np.int64)
        for counted in (None, orders == 1.5):
            keys = (keys << 15) + np.bincount(owners, counted, len(keys)).astype(np.int64)
        _, examples, kinds = np.unique(keys, return_index=True, return_inverse=True)
        homes = _homes(sizes)[examples]
        again = cache(lambda home: _molecule(items[self._positions[home]], full=False))
        places = zip(homes.tolist(), (examples - offsets_of(sizes)[homes]).tolist(), strict=True)
        values = [self._atom_values(again(home).GetAtomWithIdx(at)) for home, at in places]
        return np.array(values, float), kinds


def _homes(sizes: np.ndarray) -> np.ndarray:
    return np.repeat(np.arange(len(sizes)), sizes)
