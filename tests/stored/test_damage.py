"""A seeded fuzz: whatever is wrong with a stored file, loading it raises nothing but `InputError`."""

import json
import shutil
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest

import jaxwl

STORED = Path(__file__).parent / "version1"
ROUNDS = 60
ODD_VALUES = [None, -1, 0, 1.5, "x", [], [7], [[]], {}, {"a": 1}, True, 10**30]
ODD_ARRAYS = [
    lambda array: array.ravel()[:-1],
    lambda array: array.ravel()[:0],
    lambda array: array[None],
    lambda array: np.array(1),
    lambda array: array.astype(str),
    lambda array: np.full(array.shape, np.nan),
    lambda array: np.full(array.shape, -7),
    lambda array: np.full(array.shape, 2**62),
]


def load_embeddings(path):
    return jaxwl.Ensemble.load(STORED / "ensemble.npz").load_embeddings(path)


FILES = {
    "ensemble.npz": lambda path: jaxwl.Ensemble.load(path),
    "embeddings.npz": load_embeddings,
    "index.npz": lambda path: jaxwl.Index.load(path),
    "classifier.npz": lambda path: jaxwl.GraphClassifier.load(path),
    "regressor.npz": lambda path: jaxwl.GraphRegressor.load(path),
}
FOLDERS = {
    "shards": load_embeddings,
    "shards.parquet": load_embeddings,
    "distance_blocks": lambda path: jaxwl.load_distances(path),
}


def spoiled(value, rng):
    """JSON with one value, at any depth, replaced or removed."""
    if not isinstance(value, dict | list) or not value or rng.random() < 0.15:
        return ODD_VALUES[rng.integers(len(ODD_VALUES))]
    value, keys = value.copy(), list(value if isinstance(value, dict) else range(len(value)))
    key = keys[rng.integers(len(keys))]
    if rng.random() < 0.2:
        del value[key]
    else:
        value[key] = spoiled(value[key], rng)
    return value


@pytest.mark.parametrize("name", FILES)
def test_files(name, tmp_path):
    rng, whole = np.random.default_rng(0), dict(np.load(STORED / name))
    for _ in range(ROUNDS):
        arrays, key = whole.copy(), rng.choice(list(whole))
        if rng.random() < 0.4:
            arrays["header"] = json.dumps(spoiled(json.loads(str(whole["header"])), rng))
        elif rng.random() < 0.2:
            del arrays[key]
        else:
            arrays[key] = ODD_ARRAYS[rng.integers(len(ODD_ARRAYS))](arrays[key])
        np.savez(tmp_path / name, **arrays)
        with suppress(jaxwl.InputError):
            FILES[name](tmp_path / name)


@pytest.mark.parametrize("name", FOLDERS)
def test_folders(name, tmp_path):
    rng, folder = np.random.default_rng(0), shutil.copytree(STORED / name, tmp_path / name)
    files = sorted(folder.iterdir())
    for _ in range(ROUNDS):
        file = files[rng.integers(len(files))]
        whole = file.read_bytes()
        if file.suffix == ".json":
            file.write_text(json.dumps(spoiled(json.loads(whole), rng)))
        else:
            at = rng.integers(min(len(whole), rng.choice([128, 2**20])))
            file.write_bytes(whole[:at] + rng.bytes(1) + whole[at + 1 :] * int(rng.random() < 0.8))
        with suppress(jaxwl.InputError):
            FOLDERS[name](folder)
        file.write_bytes(whole)
