"""From file to score beside GraKeL and a random forest; and how training grows with the number of graphs."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from rdkit import Chem, rdBase
from rdkit.Chem.Crippen import MolLogP

from benchmarks import forest, wl_kernel
from benchmarks.harness import Options, print_table, process_usage

_LARGEST_PART = 20  # atoms


def run(options: Options) -> None:
    parts = options.chosen("NCI1", "Tox21", "growth")
    columns = ["Set", "Peer", "jaxwl, s", "Peer, s", "Ratio", "jaxwl, MB", "Peer, MB"]
    print_table("From file to score, as whole processes", columns, _processes(options, parts))
    if "growth" in parts:
        print_table(
            "jaxwl train on SMILES", ["Molecules", "Seconds", "ms a molecule", "MB"], _growth(options)
        )


def _processes(options: Options, parts: tuple[str, ...]) -> Iterator[list[object]]:
    archive, table = options.tu("NCI1"), options.data / "molecules" / "tox21.csv"
    contests = {
        "NCI1": (
            [archive, "--split=random", "--repeats=1"],
            {f"GraKeL, rounds {how}": [wl_kernel.__file__, archive, how] for how in ("tuned", "fixed")},
        ),
        "Tox21": (
            [table, "--target=all", "--skip-invalid", "--split=scaffold", "--folds=3"],
            {"Forests of 100 trees": [forest.__file__, table, 100]},
        ),
    }
    for name in filter(contests.__contains__, parts):
        arguments, peers = contests[name]
        command = ["-m", "jaxwl", "evaluate", *arguments]
        process_usage(command)  # fills the compilation caches
        ours = process_usage(command)
        for peer, their_command in peers.items():
            theirs = process_usage(their_command)
            ratio = theirs.seconds / ours.seconds
            yield [name, peer, ours.seconds, theirs.seconds, ratio, ours.megabytes, theirs.megabytes]


def write_mixtures(source: Path, path: Path, count: int) -> None:
    """Random pairs of small molecules, so that few are copies. The target is their logP, with some noise."""
    with rdBase.BlockLogs():
        molecules = [Chem.MolFromSmiles(text) for text in pd.read_csv(source)["smiles"]]
    molecules = [x for x in molecules if x is not None and x.GetNumAtoms() <= _LARGEST_PART]
    smiles, values = (np.array(list(map(each, molecules)), object) for each in (Chem.MolToSmiles, MolLogP))
    rng = np.random.default_rng(0)
    first, second = rng.integers(len(molecules), size=(2, count))
    targets = values[first] + values[second] + rng.normal(0, 0.3, count)
    pd.DataFrame({"smiles": smiles[first] + "." + smiles[second], "logp": targets}).to_csv(path, index=False)


def _growth(options: Options) -> Iterator[list[object]]:
    with tempfile.TemporaryDirectory() as folder:
        table, model = Path(folder, "molecules.csv"), Path(folder, "model.npz")
        for count in (2000, 20_000) if options.quick else (10_000, 100_000, 1_000_000):
            write_mixtures(options.data / "molecules" / "tox21.csv", table, count)
            usage = process_usage(["-m", "jaxwl", "train", table, "-o", model, "--overwrite"])
            yield [count, usage.seconds, 1e3 * usage.seconds / count, usage.megabytes]
