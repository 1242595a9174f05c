"""Damaged files raise nothing but `InputError`."""

import io
import random
import zipfile
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest

from jaxwl import InputError
from tests.files import random_graphs, read, tu_parts, write_tu

pytestmark = pytest.mark.filterwarnings("ignore::jaxwl._core.errors.InputWarning")

ROUNDS = 25
PIECES = [*(bytes([x]) for x in b'\n\t ,;|"#%-.e0179{}[]*$:\0\xff'), b"9" * 25, b"nan", b"null", "²".encode()]
OPTIONS = [{}] * 4 + [
    {"columns": ["source", "target"]},
    {"target": "y"},
    {"weight": True},
    {"id_column": "1"},
]
OPTIONS += [{"format": name} for name in ("edges", "matrix", "smiles", "adjacency")] + [
    {"decimal_comma": True}
]


def zipped(parts):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in parts.items():
            archive.writestr(zipfile.ZipInfo(name), text)
    return buffer.getvalue()


PARTS = tu_parts(random_graphs(0, 3))
SEEDS = {path.name: path.read_bytes() for path in sorted((Path(__file__).parent / "samples").glob("*.*"))}
del SEEDS["one.mat"]  # SciPy parses all of it
SEEDS |= {"a.g6": b"Bw\n:Fa@x^\n", "a.edgelist": b"a b {'weight': 0.5}\nb c {}\n"}
SEEDS["tu.zip"] = zipped({f"S/S_{part}.txt": text for part, text in PARTS.items()})
SEEDS["a.npz"] = zipped({"a.npy": SEEDS["stack.npy"]})


def damaged(content, rng):
    for _ in range(rng.randint(1, 3)):
        at, piece = rng.randrange(len(content) + 1), rng.choice([*PIECES, rng.randbytes(1), b""])
        content = content[:at] + piece + content[at + rng.choice([0, 1, 1, 1, 4, 30, len(content)]) :]
    return content


@pytest.mark.parametrize("name", SEEDS)
def test_files(tmp_path, name):
    rng, path = random.Random(name), tmp_path / name
    for _ in range(ROUNDS):
        path.write_bytes(damaged(SEEDS[name], rng))
        with suppress(InputError):
            assert np.all(read(path, **rng.choice(OPTIONS)).sizes > 0)


@pytest.mark.parametrize("part", PARTS)
def test_parts_of_a_data_set(tmp_path, part):
    rng = random.Random(part)
    for _ in range(ROUNDS):
        with suppress(InputError):
            assert np.all(
                read(write_tu(tmp_path, PARTS | {part: damaged(PARTS[part].encode(), rng)})).sizes > 0
            )
