import networkx as nx
import numpy as np
import pytest
from scipy.spatial.distance import pdist, squareform

import jaxwl
from tests.cli.test_cli_pairs import records

GRAPHS = [nx.random_labeled_tree(12, seed=seed) for seed in range(20)]
GRAPHS += [nx.gnm_random_graph(12, 30, seed) for seed in range(20)] + [GRAPHS[0], nx.empty_graph(3)]


@pytest.fixture
def path(tmp_path):
    (path := tmp_path / "$x_$.g6").write_bytes(b"".join(nx.to_graph6_bytes(g, header=False) for g in GRAPHS))
    return path


def columns(done, *names):
    return np.array([[float(row[name]) for name in names] for row in records(done)])


def test_a_small_map_keeps_distances_and_scores_outliers(cli, path, tmp_path):
    done = cli("map", path, "-o", tmp_path / "map.svg")
    exact = jaxwl.pairwise_distances(GRAPHS, aggregation="local")
    np.testing.assert_allclose(columns(done, "outlier_score")[:, 0], np.sort(exact)[:, 1:6].mean(axis=1))
    np.testing.assert_allclose(pdist(columns(done, "x", "y")), squareform(exact), atol=0.1)
    assert "42 graphs by local δW" in (tmp_path / "map.svg").read_text(encoding="utf-8")
    assert "--overwrite" in cli("map", path, "-o", tmp_path / "map.svg").stderr


def test_a_large_map_uses_the_bound_and_keeps_kinds_together(cli, path, tmp_path, monkeypatch):
    monkeypatch.setattr("jaxwl._search.layout._FEW_GRAPHS", 35)
    monkeypatch.setattr("jaxwl._search.layout._EXACT_SET", 100)
    done = cli("map", path, "-o", tmp_path / "map.png")
    points = columns(done, "x", "y")
    nearest = squareform(pdist(points[:40])).argsort()[:, 1]
    assert ((nearest < 20) == (np.arange(40) < 20)).all() and (points[0] == points[40]).all()
    assert "lower bound" in done.stderr and columns(done, "outlier_score").argmax() == 41


@pytest.mark.parametrize("targets", [["_a", "$b^$", "", "_a"], [0.5, "", 2, 3]])
def test_any_targets_are_drawn_as_they_are(cli, tmp_path, targets):
    pytest.importorskip("rdkit")
    molecules = ["C", "CC", "CCC", "CC(C)C"]
    (path := tmp_path / "m.csv").write_text("smiles,y\n" + "".join(map("{},{}\n".format, molecules, targets)))
    rows = records(cli("map", path, "--target", "y", "--signals", "none", "-o", tmp_path / "map.svg"))
    assert [row["smiles"] for row in rows] == molecules and rows[0]["target"] == str(targets[0])
    assert ("_a" in (tmp_path / "map.svg").read_text(encoding="utf-8")) == ("_a" in targets)


@pytest.mark.parametrize(
    ("lines", "message"), [("Ch\n", "only one graph"), ("Ch\nCh\n", "wrote"), ("Ch\nCs\n", "wrote")]
)
def test_the_smallest_collections(cli, tmp_path, lines, message):
    (path := tmp_path / "few.g6").write_text(lines)
    assert message in cli("map", path, "-o", tmp_path / "map.pdf").stderr
