import csv

import networkx as nx
import numpy as np
import pytest

from jaxwl import InputError
from tests.files import assert_isomorphic, read, write

TABLE = 'name,smiles,y\n"ethanol, pure", CCO ,-0.5\n#2 salt,[Na+].[Cl-],\nbenzene,c1ccccc1,2\n'
SHAPES = [nx.path_graph(3), nx.empty_graph(2), nx.cycle_graph(6)]


@pytest.mark.parametrize(
    "text",
    [
        TABLE,
        "\ufeff" + TABLE.replace("\n", "\r\n").replace("smiles", "SMILES"),
        TABLE.replace(",", ";"),
        TABLE.replace(",", "\t"),
        "SMILES of three compounds\n\n" + TABLE,
        "# a note\n" + TABLE.replace("\n", "\n\n,,\n"),
        TABLE.replace(", pure", "\npure").replace("smiles", "canonical_smiles"),
    ],
)
def test_spellings(tmp_path, text):
    graphs = read(write(tmp_path / "molecules.csv", text))
    assert_isomorphic(graphs, SHAPES)
    np.testing.assert_array_equal(graphs.targets, [-0.5, np.nan, 2])


def test_a_smi_file(tmp_path):
    path = write(tmp_path / "a.smi", "CCO ethyl alcohol\n\n[Na+].[Cl-]\tsalt\nc1ccccc1\n")
    assert_isomorphic(read(path), SHAPES)
    assert read(path, id_column="name").ids.tolist() == ["ethyl alcohol", "salt", ""]


def test_atoms_and_bonds(tmp_path):
    path = write(tmp_path / "a.smi", "C=CC[O-]\nc1ccccc1\nC1=CC=CC=C1\n")
    graphs = read(path, label="element", attributes=["hydrogens", "charge"])
    assert graphs.labels[:4].tolist() == [6, 6, 6, 8]
    assert graphs.attributes[:4].tolist() == [[2, 0], [1, 0], [2, 0], [0, -1]]
    assert graphs.edge_labels[:6].tolist() == [2, 2, 1, 1, 1, 1]
    default = read(path)
    assert (len(set(default.labels[:4])), len(set(default.labels[4:])), default.signals) == (3, 1, (True, 0))
    assert read(path, signals="none").labels is None


def test_the_target_is_never_guessed_among_several(tmp_path):
    path = write(tmp_path / "a.csv", "Compound ID,mol,a,b,class\n1,C,0.5,1,x\n2,N,1.5,0,y\n")
    assert read(path, smiles_column="mol").targets is None
    assert read(path, smiles_column="mol", target="b").targets.dtype == np.int64
    assert read(path, smiles_column="mol", target="class").targets.tolist() == ["x", "y"]
    assert read(path, smiles_column="mol", target=["a", "b"]).targets.tolist() == [[0.5, 1], [1.5, 0]]
    assert read(write(path, "Compound ID,smiles\n1,C\n")).targets is None


@pytest.mark.parametrize("smiles", ["C1CC", "CC O", "", "C(C)(C)(C)(C)C", "CCé", "C" * 30_000], ids=range(6))
def test_an_unreadable_molecule_is_named_and_shifts_nothing(tmp_path, smiles, capfd):
    path = write(tmp_path / "a.csv", f"smiles,y\nC,1\n\n{smiles},2\nCC,3\n")
    with pytest.raises(InputError, match=r"a.csv, line 4: .* is not a molecule"):
        read(path)
    graphs = read(path, skip_invalid=True)
    assert (graphs.ids.tolist(), graphs.targets.tolist(), graphs.sizes.tolist()) == ([0, 2], [1, 3], [1, 2])
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("smiles;y\nC;1\nN;-0,5\n", "line 3: the target '-0,5' is not a plain number"),
        ("smiles,y\nC,1.5\nN,<3\n", "line 3: the target '<3'"),
        ("smiles,y\nC,1\nN,2\nO,<3\n", "line 4: the target '<3'"),
        ("name,smiles,y\n1,2-diol,OCCO,1\n", "line 2: expected 3 values"),
        ("smiles,y,y\nC,1,2\n", "2 columns are named 'y'"),
        ("smiles,z\nC,1\n", "has no column 'y'"),
    ],
)
def test_errors(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read(write(tmp_path / "a.csv", text), target="y")


def test_esol(data):
    path, target = data / "molecules" / "delaney-processed.csv", "measured log solubility in mols per litre"
    with open(path, newline="") as file:
        rows = list(csv.DictReader(file))
    graphs = read(path, target=target, id_column="Compound ID")
    assert graphs.targets.tolist() == [float(row[target]) for row in rows]
    assert graphs.ids.tolist() == [row["Compound ID"].strip() for row in rows]
    least = np.minimum.reduceat(graphs.degrees, graphs.node_offsets[:-1])
    assert least.tolist() == [int(row["Minimum Degree"]) for row in rows]
