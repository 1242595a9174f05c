"""`jaxwl distance`, `jaxwl neighbors` and `jaxwl duplicates`."""

import csv
import json
import sys

import networkx as nx
import numpy as np
import pytest

import jaxwl

GRAPHS = [
    nx.cycle_graph(6),
    nx.path_graph(6),
    nx.circulant_graph(6, [2]),
    nx.star_graph(5),
    nx.cycle_graph(6),
]


@pytest.fixture
def five(tmp_path):
    (path := tmp_path / "five.g6").write_bytes(b"".join(nx.to_graph6_bytes(g, header=False) for g in GRAPHS))
    return path


def records(done):
    assert done.returncode == 0, done.stderr
    return list(csv.DictReader(done.stdout.splitlines()))


@pytest.mark.parametrize(("word", "depth"), [("2", 2), ("stable", "stable"), ("inf", np.inf)])
def test_distance_lists_each_pair_once(cli, five, word, depth):
    done = cli("distance", five, "--depth", word, "--metric", "prokhorov")
    expected = jaxwl.pairwise_distances(GRAPHS, depth=depth, metric="prokhorov")
    found = [(int(row["graph"]), int(row["other"]), float(row["distance"])) for row in records(done)]
    assert found == [(i, j, expected[i, j]) for i in range(5) for j in range(i + 1, 5)]
    assert "no MPNN of this kind" in done.stderr


def test_distance_writes_a_matrix_and_keeps_an_old_one(cli, five, tmp_path):
    path = tmp_path / "out.npz"
    assert cli("distance", five, five, "-o", path).returncode == 0
    assert "--overwrite" in cli("distance", five, "--depth", 1, "-o", path).stderr
    with np.load(path) as stored:
        assert np.array_equal(stored["distances"], jaxwl.pairwise_distances(GRAPHS))


def test_distance_of_one_pair_with_its_coupling_and_bound(cli, five):
    expected = jaxwl.distance(GRAPHS[1], GRAPHS[3])
    done = cli("distance", five, "--pair", 1, 3, "--format", "json")
    assert json.loads(done.stdout) == [{"graph": 1, "other": 3, "distance": expected}]
    matches = records(cli("distance", five, "--pair", 1, 3, "--coupling"))
    assert sum(float(row["mass"]) * float(row["cost"]) for row in matches) == pytest.approx(expected)
    (row,) = records(cli("distance", five, "--pair", 1, 3, "--bound-only", "--memory-limit", 1e-9))
    assert expected / 2 < float(row["lower_bound"]) <= expected


def test_a_terminal_gets_the_first_rows_as_a_table(cli, five, monkeypatch):
    monkeypatch.setattr("jaxwl._cli.pairs._TERMINAL_ROWS", 4)
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    done = cli("distance", five)
    assert "," not in done.stdout and "distance" in done.stdout and "6 more rows" in done.stderr


def test_neighbors_from_graphs_and_from_a_saved_index(cli, five, tmp_path):
    done = cli("neighbors", five, "-k", 2)
    assert [row["neighbor"] for row in records(done)[:4]] == ["2", "4", "0", "2"]
    assert "exact solves" in done.stderr
    index = tmp_path / "index.npz"
    assert not records(cli("neighbors", five, "--save-index", index))
    assert cli("neighbors", index, "-k", 2).stdout == done.stdout
    found = records(cli("neighbors", index, five, "--radius", 0, "--add", five))
    assert [row["neighbor_position"] for row in found if row["query"] == "1"] == ["1", "6"]
    assert "lower_bound" in records(cli("neighbors", index, "--bound-only"))[0]
    assert "own ensemble, of depth 3" in cli("neighbors", index, "--depth", 2).stderr


def test_commands_take_local_aggregation_and_files_name_it(cli, five, tmp_path):
    expected, local = jaxwl.distance(GRAPHS[0], GRAPHS[1], aggregation="local"), ("--aggregation", "local")
    assert cli("distance", five, *local, "-o", tmp_path / "out.npz").returncode == 0
    with np.load(tmp_path / "out.npz") as stored:
        assert (stored["distances"][0, 1], json.loads(str(stored["header"]))["aggregation"]) == (
            expected,
            "local",
        )
    assert (
        expected / 2
        < float(records(cli("distance", five, *local, "--bound-only"))[0]["lower_bound"])
        <= expected
    )
    assert float(records(cli("duplicates", five, *local, "--radius", 1))[2]["distance"]) == expected
    assert not records(cli("neighbors", five, *local, "--save-index", index := tmp_path / "index.npz"))
    assert float(records(cli("neighbors", index, "-k", 3))[2]["distance"]) == expected
    assert "and local aggregation" in cli("neighbors", index, "--aggregation", "normalized").stderr


def test_duplicates_marks_isomorphic_pairs(cli, five):
    done = cli("duplicates", five)
    assert done.stdout == "graph,other,distance,isomorphic\n0,2,0.0,no\n0,4,0.0,yes\n2,4,0.0,no\n"
    assert "Truly isomorphic: 1 of the 3" in done.stderr and "no MPNN of this kind" in done.stderr
    assert len(records(cli("duplicates", five, "--radius", 0.1))) == 6


def test_duplicates_shows_leakage_with_conflicting_targets(cli, tmp_path):
    pytest.importorskip("rdkit")
    (train := tmp_path / "train.csv").write_text("name,smiles,y\nethanol,CCO,1\nbenzene,c1ccccc1,0\n")
    (test := tmp_path / "test.csv").write_text("name,smiles,y\n=a,OCC,0\nb,C(O)C,1\nc,OCC,\nd,CCN,0\n")
    arguments = "duplicates", train, test, "--target", "y", "--id-column", "name"
    done = cli(*arguments)
    assert [(row["other"], row["conflict"]) for row in records(done)] == [
        ("'=a", "yes"),
        ("b", "no"),
        ("c", "no"),
    ]
    assert "3 of 4" in done.stderr
    (row,) = json.loads(cli(*arguments, "--conflicts", "--format", "json").stdout)
    assert (row["graph"], row["target"], row["other_target"], row["isomorphic"]) == ("ethanol", 1, 0, "yes")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["distance", "--depth", "deep"], "an integer, stable or inf"),
        (["distance", "--pair", 0, 9], "no graph has the id '9'"),
        (["distance", "--coupling"], "choose them with --pair"),
        (["distance", "--bound-only", "--depth", "inf"], "at an integer depth"),
        (["distance", "--memory-limit", 1e-9], "--bound-only"),
        (["neighbors", "-k", 2, "--radius", 1], "not both"),
        (["neighbors", "--save-index", "index.bin"], "must end in .npz"),
        (["duplicates", "--conflicts"], "needs targets"),
        (["duplicates", "--radius", 0.1, "--depth", "stable"], "must be an integer"),
    ],
)
def test_bad_options_get_one_line(cli, five, arguments, message):
    done = cli(arguments[0], five, *arguments[1:])
    assert done.returncode == 1 and message in done.stderr.splitlines()[-1] and not done.stdout


def test_stereoisomers_are_neither_one_molecule_nor_a_conflict(cli, tmp_path):
    pytest.importorskip("rdkit")
    molecules = ["C[C@H](N)O", "C[C@@H](N)O", "O[C@H](C)N", "F/C=C/Cl", "F/C=C\\Cl"]
    (path := tmp_path / "stereo.csv").write_text(
        "smiles,y\n" + "".join(f"{x},{i}\n" for i, x in enumerate(molecules))
    )
    done = cli("duplicates", path, "--target", "y")
    found = [
        (row["target"], row["other_target"], row["isomorphic"], row["conflict"]) for row in records(done)
    ]
    assert sorted(row[2:] for row in found) == [("no", "no")] * 3 + [("yes", "yes")]
    assert "such as stereoisomers: 3" in done.stderr


def test_a_saved_index_keeps_its_input_options_and_smiles(cli, tmp_path):
    pytest.importorskip("rdkit")
    (library := tmp_path / "library.smi").write_text("CCO\nc1ccccc1\n")
    (queries := tmp_path / "queries.smi").write_text("OCC\n")
    assert not records(
        cli("neighbors", library, "--label", "element", "--save-index", tmp_path / "index.npz")
    )
    (row,) = records(cli("neighbors", tmp_path / "index.npz", queries, "-k", 1))
    assert (row["distance"], row["neighbor_smiles"], row["query_smiles"]) == ("0.0", "CCO", "OCC")
