"""What NetworkX, pandas, NumPy, SciPy and RDKit write reads back the same, whatever the names hold."""

import json
import unicodedata

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import scipy.io
import scipy.sparse
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from rdkit import Chem

from tests.files import read

pytestmark = pytest.mark.filterwarnings("ignore::jaxwl._core.errors.InputWarning")

AWKWARD = [
    "#a",
    "# b",
    "%c",
    "a,b",
    "a;b",
    "a|b",
    'say "x"',
    '"',
    "'",
    "NA",
    "null",
    "nan",
    "007",
    "1e-05",
    "0.5",
]
AWKWARD += [
    "{}",
    "a # b",
    "1999 12",
    "*Edges",
    "CCO",
    "smiles",
    "u",
    "v",
    "node1",
    "<a&b>",
    "\\",
    "é",
    "graph [",
]
# Tables drop the spaces around a cell, and give one id to 7 and 7.0, and to both spellings of é.
NAMES = st.sampled_from(AWKWARD) | st.text(
    st.characters(categories=("L", "P", "S")), min_size=1, max_size=4
).map(lambda name: unicodedata.normalize("NFC", name))


@st.composite
def graphs(draw, names=NAMES):
    nodes = draw(st.lists(names, min_size=3, max_size=7, unique=True))
    graph = nx.path_graph(nodes)
    graph.add_edges_from(draw(st.lists(st.tuples(*[st.sampled_from(nodes)] * 2), max_size=5)))
    for data in graph.edges.values():
        data["weight"] = draw(st.sampled_from([1e-5, 0.25, 1 / 3, 1.0]))
    return graph


def assert_reads_back(path, graph, **options):
    found = nx.from_numpy_array(read(path, **options).adjacency())
    assert nx.is_isomorphic(found, graph, edge_match=lambda a, b: a["weight"] == b["weight"])


def records(graph):
    arcs = scipy.sparse.coo_array(nx.to_numpy_array(graph))
    row = {"edge_index": [arcs.row.tolist(), arcs.col.tolist()], "edge_weight": arcs.data.tolist()}
    return pd.DataFrame([row | {"num_nodes": len(graph)}])


WRITERS = {
    "g.graphml": nx.write_graphml,
    "g.gml": nx.write_gml,
    "g.gexf": nx.write_gexf,
    "g.net": nx.write_pajek,
    "g.json": lambda graph, path: path.write_text(json.dumps(nx.node_link_data(graph, edges="edges"))),
    "edges.csv": lambda graph, path: nx.to_pandas_edgelist(graph).to_csv(path),
    "edges.tsv.gz": lambda graph, path: nx.to_pandas_edgelist(graph).to_csv(path, sep="\t", index=False),
    "edges.txt": lambda graph, path: nx.to_pandas_edgelist(graph).to_csv(path, sep=";", index=False),
    "edges.parquet": lambda graph, path: nx.to_pandas_edgelist(graph).to_parquet(path),
    "named.csv": lambda graph, path: nx.to_pandas_adjacency(graph).to_csv(path),
    "named.parquet": lambda graph, path: nx.to_pandas_adjacency(graph).to_parquet(path),
    "records.parquet": lambda graph, path: records(graph).to_parquet(path),
    "records.jsonl": lambda graph, path: path.write_text(json.dumps(records(graph).to_dict("records")[0])),
    "numbered.csv": lambda graph, path: pd.DataFrame(nx.to_numpy_array(graph)).to_csv(path, index=False),
    "bare.txt": lambda graph, path: np.savetxt(path, nx.to_numpy_array(graph)),
    "g.npy": lambda graph, path: np.save(path, nx.to_numpy_array(graph)),
    "g.npz": lambda graph, path: np.savez_compressed(path, a=nx.to_numpy_array(graph), note=np.arange(3)),
    "sparse.npz": lambda graph, path: scipy.sparse.save_npz(path, nx.to_scipy_sparse_array(graph)),
    "g.mtx": lambda graph, path: scipy.io.mmwrite(path, nx.to_scipy_sparse_array(graph)),
    "g.mat": lambda graph, path: scipy.io.savemat(
        path, {"P": {"A": nx.to_scipy_sparse_array(graph), "id": 3}}
    ),
}


@pytest.mark.parametrize("name", WRITERS)
@settings(max_examples=8, phases=[Phase.generate])
@given(graph=graphs())
def test_graphs(tmp_path_factory, name, graph):
    WRITERS[name](graph, path := tmp_path_factory.mktemp("written") / name)
    assert_reads_back(path, graph)


@settings(max_examples=25)
@given(graph=graphs(NAMES.filter(lambda name: " " not in name)), delimiter=st.sampled_from(" \t"))
def test_networkx_edge_lists(tmp_path_factory, graph, delimiter):
    nx.write_edgelist(graph, path := tmp_path_factory.mktemp("written") / "g.txt", delimiter=delimiter)
    assert_reads_back(path, graph)


@pytest.mark.parametrize("suffix", ["sdf", "v3000.sdf", "smi", "csv", "parquet"])
def test_molecules(tmp_path, suffix):
    smiles, names = ["C[C@H](N)C(=O)[O-]", "c1ccncc1.Cl", "[13CH4]"], ["# 1", 'a, "b"', "test_smiles"]
    path = tmp_path / f"a.{suffix}"
    if suffix in ("csv", "parquet"):
        getattr(pd.DataFrame({"name": names, "SMILES": smiles, "y": [0.5, 1, 2]}), f"to_{suffix}")(path)
    else:
        writer = (Chem.SmilesWriter if suffix == "smi" else Chem.SDWriter)(str(path))
        if "v3000" in suffix:
            writer.SetForceV3000(True)
        for text, name, y in zip(smiles, names, ("0.5", "1", "2"), strict=True):
            molecule = Chem.AddHs(Chem.MolFromSmiles(text))
            molecule.SetProp("_Name", name)
            molecule.SetProp("y", y)
            writer.write(molecule)
        writer.close()
    found = read(path, id_column="name", label=["element", "hydrogens", "charge", "isotope", "chirality"])
    (plain := tmp_path / "plain.smi").write_text("\n".join(smiles))
    expected = read(plain, label=["element", "hydrogens", "charge", "isotope", "chirality"])
    assert (found.ids.tolist(), sorted(found.labels)) == (names, sorted(expected.labels))
    assert suffix == "smi" or found.targets.tolist() == [0.5, 1, 2]
