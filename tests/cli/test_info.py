"""`jaxwl info` on all that jaxwl stores, and `jaxwl ensemble`."""

from pathlib import Path

import numpy as np
import pytest

import jaxwl

STORED = Path(__file__).parents[1] / "stored" / "version1"


def facts(done):
    assert done.returncode == 0, done.stderr
    return {line[:15].strip(): line[16:] for line in done.stdout.splitlines()}


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("ensemble.npz", {"kind": "ensemble", "model": "certified"}),
        ("embeddings.npz", {"kind": "embeddings", "signals": "node labels"}),
        ("shards", {"kind": "embeddings", "rows": "16 in 2 shards", "complete": "True"}),
        ("shards.parquet", {"kind": "embeddings"}),
        ("distances.npz", {"kind": "distances", "distances": "16 x 16"}),
        ("distance_blocks", {"metric": "wasserstein", "distances": "16 x 16"}),
        ("index.npz", {"kind": "index", "graphs": "16", "model": "certified"}),
        ("classifier.npz", {"kind": "classifier", "classes": "large, small"}),
    ],
)
def test_stored_kinds(cli, name, expected):
    assert expected.items() <= facts(cli("info", STORED / name)).items()


def test_an_npz_of_matrices_is_a_data_set(cli, tmp_path):
    np.savez(tmp_path / "a.npz", np.ones((2, 3, 3)))
    assert facts(cli("info", tmp_path / "a.npz"))["graphs"] == "2"


def test_a_saved_ensemble_is_the_one_that_its_settings_give(cli, tmp_path):
    assert cli("ensemble", "-o", path := tmp_path / "e.npz", "--depth", 2, "--seed", 5).returncode == 0
    assert jaxwl.Ensemble.load(path).settings == jaxwl.Ensemble(depth=2, seed=5).settings
    assert "already exists" in cli("ensemble", "-o", path).stderr
