"""Reading alone: every format at two sizes, and molecules beside RDKit's fingerprints."""

import json
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks.harness import Options, print_table, timed
from benchmarks.sample_files import Molecules, write_sdf, write_smiles, write_smiles_parquet
from jaxwl._readers import ReadOptions, Report, read_chunks

USUAL = 1000  # graphs in a file; a folder has a tenth as many files

# Threads take their cores when JAX starts, so each count of cores needs a process of its own.
_BESIDE_RDKIT = """
import csv, json, os, statistics, sys, time, warnings
path, cores, repeats = sys.argv[1], int(sys.argv[2]), int(sys.argv[3])
if cores:
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[-cores:])
import jaxwl
from rdkit import Chem, RDLogger
from rdkit.Chem.rdFingerprintGenerator import GetMorganGenerator
RDLogger.DisableLog("rdApp.*")
warnings.simplefilter("ignore")
ensemble, morgan = jaxwl.Ensemble(), GetMorganGenerator(radius=2, fpSize=2048)

def ours():
    return len(ensemble.embed(jaxwl.read(path, skip_invalid=True)))

def theirs():
    with open(path, newline="") as file:
        molecules = (Chem.MolFromSmiles(row["smiles"]) for row in csv.DictReader(file))
        return len([morgan.GetFingerprint(molecule) for molecule in molecules if molecule is not None])

count, times = ours(), {ours: [], theirs: []}
for _ in range(repeats):
    for run, seconds in times.items():
        start = time.perf_counter()
        assert run() == count
        seconds.append(time.perf_counter() - start)
print(json.dumps([count, *map(statistics.median, times.values())]))
"""


def run(options: Options) -> None:
    parts = options.chosen("formats", "molecules")
    if "formats" in parts:
        columns = ["Format", "Graphs", "Graphs/s", "Graphs/s at ten times as many"]
        print_table("Reading graphs of about 25 nodes, warm", columns, _formats(options))
    if "molecules" in parts and sys.platform == "linux":
        columns = ["File", "Molecules", "Cores", "jaxwl, molecules/s", "RDKit, molecules/s", "Ratio"]
        print_table(
            "SMILES to certified rows, beside RDKit's parse and Morgan bits", columns, _molecules(options)
        )


def _formats(options: Options) -> Iterator[tuple]:
    usual = USUAL // 10 if options.quick else USUAL
    graphs, esol = Molecules(usual), options.data / "molecules" / "delaney-processed.csv"
    files = {
        "TU": graphs.tu,
        "OGB": graphs.ogb,
        "graph6": graphs.graph6,
        "sparse6": graphs.sparse6,
        "Edge table, CSV": graphs.edge_table,
        "Edge table, Parquet": graphs.edge_parquet,
        "SMILES": partial(write_smiles, esol),
        "SMILES, Parquet": partial(write_smiles_parquet, esol),
        "SDF": partial(write_sdf, esol),
        "Node-link JSON lines": graphs.json_lines,
        "JSON collection": graphs.json_collection,
        "Records, JSON lines": graphs.record_lines,
        "Records, Parquet": graphs.record_parquet,
        "Adjacency lists": graphs.adjacency_lists,
        "Stack, .npy": partial(graphs.stack, suffix="npy"),
        "Stack, .npz": partial(graphs.stack, suffix="npz"),
        "Stack, .mat": partial(graphs.stack, suffix="mat"),
    }
    folders = {f"Folder of .{suffix}": partial(graphs.folder, suffix=suffix) for suffix in graphs.WRITERS}
    for name, write in (files | folders).items():
        count, speeds = usual // 10 if name in folders else usual, []
        for size in (count, 10 * count):
            with tempfile.TemporaryDirectory() as folder:
                read = partial(_count, write(Path(folder), size))
                assert size > count or read() == size  # which also imports the format's library
                speeds.append(size / timed(read)[0])
        yield name, count, *speeds


def _count(path: Path) -> int:
    return sum(map(len, read_chunks(path, ReadOptions(), Report())))


def _molecules(options: Options) -> Iterator[tuple]:
    with tempfile.TemporaryDirectory() as folder:
        sets = options.data / "molecules"
        mixtures = write_smiles(
            sets / "delaney-processed.csv", Path(folder), 4000 if options.quick else 50_000
        )
        (large := Path(folder, "mixtures.csv")).write_text("smiles\n" + mixtures.read_text())
        for path, cores, repeats in (
            (sets / "Lipophilicity.csv", 1, 3),
            (sets / "tox21.csv", 1, 3),
            (large, 0, 1),
        ):
            command = [sys.executable, "-c", _BESIDE_RDKIT, path, str(cores), str(repeats)]
            count, ours, theirs = json.loads(subprocess.check_output(command))
            yield path.name, count, cores or "all", count / ours, count / theirs, theirs / ours
