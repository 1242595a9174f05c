import csv
import subprocess
import sys
from itertools import product

import numpy as np
import pytest
from rdkit import Chem
from rdkit.Chem.rdMolDescriptors import GetConnectivityInvariants

from jaxwl._core.errors import InputError, InputWarning
from jaxwl._graphs import molecules
from jaxwl._graphs.fields import Fields
from jaxwl._graphs.labels import label_codes
from jaxwl._graphs.molecules import canonical_smiles, from_molecules, molecule_of

UNUSUAL = [
    *(
        "[NH3]->[Pt](<-[NH3])(Cl)Cl",
        "CN(C)(C)[Fe]",
        "C~C",
        "[Rh]$[Rh]",
        "*c1ccccc1",
        "*1ccccc1",
        "[2H]C([2H])C",
    ),
    *(
        "[H][H]",
        "[H+]",
        "C1:CCCCC1",
        "C1:C:CCCC1",
        "C:C",
        "c1cc#ccc1",
        "[CH2]C",
        "C" * 250,
        "c1ccccc1c1ccccc1",
    ),
]


def graphs_of(items, skip_invalid=False, **options):
    return from_molecules(items, Fields(**options), "item {}".format, skip_invalid=skip_invalid)


def signature(item, **options):
    graph = graphs_of([item], **options)
    ends = graph.labels[graph.arc_owners()], graph.labels[graph.neighbors]
    return sorted(graph.labels), sorted(zip(*ends, graph.arc_labels(), strict=True))


def test_graphs_equal_what_rdkit_says_atom_by_atom(data):
    with open(data / "molecules" / "tox21.csv") as file:
        smiles = [row["smiles"] for row in csv.DictReader(file)][::12] + UNUSUAL
    parsed = {text: molecule for text in smiles if (molecule := Chem.MolFromSmiles(text))}
    graphs = graphs_of(list(parsed))
    assert graphs.smiles.tolist() == list(parsed)
    for position, molecule in enumerate(parsed.values()):
        graph = graphs.slice(position, position + 1)
        atoms = [
            (x.GetAtomicNum(), x.GetIsAromatic(), x.GetTotalNumHs(), x.GetFormalCharge(), x.IsInRing())
            for x in molecule.GetAtoms()
        ]
        assert np.array_equal(graph.labels, label_codes(np.array(atoms), str))
        assert np.array_equal(graph.adjacency(), Chem.GetAdjacencyMatrix(molecule))
        arcs = zip(graph.arc_owners().tolist(), graph.neighbors.tolist(), strict=True)
        orders = [molecule.GetBondBetweenAtoms(*arc).GetBondTypeAsDouble() for arc in arcs]
        assert np.array_equal(graph.edge_labels, label_codes(np.array(orders), str))


def test_no_two_kinds_of_atom_share_an_invariant():
    symbols = [Chem.GetPeriodicTable().GetElementSymbol(number) for number in range(1, 119)]
    seen = set()
    for degree, charge in product(range(1, 7), range(-2, 4)):
        atoms = [f"[{symbol}H{count}{charge:+}]" for symbol, count in product(symbols[1:], range(4))]
        molecule = Chem.MolFromSmiles(".".join(atom + "(F)" * degree for atom in atoms), sanitize=False)
        molecule.UpdatePropertyCache(strict=False)
        Chem.FastFindRings(molecule)
        seen |= {(degree, code) for code in GetConnectivityInvariants(molecule)[:: degree + 1]}
    assert len(seen) == 36 * len(atoms)


@pytest.mark.parametrize(
    "spellings",
    [
        ("FC=C", "F/C=C/[H]", "[H]C([H])=CF", "[CH2:1]=[CH:2]F"),
        ("[CH2]C", "CC |^1:0|"),
        ("c1ccccc1N(=O)=O", "[O-][N+](=O)C1=CC=CC=C1"),
    ],
)
def test_one_molecule_gives_one_graph(spellings):
    objects = [Chem.AddHs(Chem.MolFromSmiles(spellings[0])), Chem.MolFromSmiles(spellings[1], sanitize=False)]
    assert all(signature(item) == signature(spellings[0]) for item in [*spellings, *objects])
    assert len(set(map(canonical_smiles, spellings))) == 1


@pytest.mark.parametrize(
    ("one", "same", "other", "options"),
    [
        ("C[C@H](N)C(=O)O", "OC(=O)[C@@H](N)C", "C[C@@H](N)C(=O)O", {"label": ["element", "chirality"]}),
        ("F/C=C/Cl", "Cl\\C=C\\F", "F/C=C\\Cl", {"edge_label": ["order", "stereo"]}),
    ],
)
def test_stereo_can_be_a_label(one, same, other, options):
    assert signature(one) == signature(other)
    assert signature(one, **options) == signature(same, **options) != signature(other, **options)
    assert signature(one, **options) == signature(Chem.MolFromSmiles(same), **options)
    assert canonical_smiles(one) == canonical_smiles(same) != canonical_smiles(other)


def test_a_molecule_keeps_its_order_of_atoms_and_is_not_edited():
    text = "C[C@H](N)c1ccc(Cl)cc1"
    molecule = Chem.RenumberAtoms(Chem.MolFromSmiles(text), np.random.default_rng(0).permutation(10).tolist())
    elements = [atom.GetAtomicNum() for atom in molecule.GetAtoms()]
    graphs = graphs_of([given := Chem.AddHs(molecule), Chem.MolToMolBlock(molecule)], label="element")
    assert graphs.labels.tolist() == elements * 2 and given.GetNumAtoms() == 20
    for smiles in graphs.smiles.tolist():
        assert np.array_equal(Chem.GetAdjacencyMatrix(molecule_of(smiles)), Chem.GetAdjacencyMatrix(molecule))
        assert canonical_smiles(smiles) == canonical_smiles(text)


def test_unreadable_molecules_are_named_or_counted(monkeypatch):
    monkeypatch.setattr(molecules, "BATCH_MOLECULES", 2)
    items = ["C", "CC", None, "C1CC", "CCC", np.nan]
    with pytest.raises(InputError, match=r"item 2: .* is blank"):
        graphs_of(items)
    with pytest.warns(InputWarning, match="left out 3 unreadable molecules"):
        graphs = graphs_of(items, skip_invalid=True)
    assert (graphs.ids.tolist(), graphs.smiles.tolist()) == ([0, 1, 4], ["C", "CC", "CCC"])


def test_worker_processes_need_no_main_guard(tmp_path):
    (script := tmp_path / "script.py").write_text(
        "from jaxwl._graphs import molecules, fields\n"
        "molecules.BATCH_MOLECULES = molecules._FEW_BATCHES = 2\n"
        "print(*molecules.from_molecules(['C' * size for size in range(1, 10)], fields.Fields(), str).sizes)"
    )
    command = [
        sys.executable,
        "-W",
        "error",
        "-c",
        f"import runpy; runpy.run_path({str(script)!r}, run_name='__main__')",
    ]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.stdout, done.stderr) == ("1 2 3 4 5 6 7 8 9\n", "")
