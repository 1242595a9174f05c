import argparse
import importlib
import os
import platform
from importlib.metadata import version
from pathlib import Path

from benchmarks.harness import Options
from jaxwl._core.threads import core_count

SUITES = {
    "embed": "the certified ensembles beside PyTorch Geometric, from the same input; or one of the parts below",
    "embed.warm": "batched, as a list, one graph, and from device to device",
    "embed.host": "the host's time and the bytes copied for an accelerator",
    "embed.process": "the whole process: cold start and memory",
    "reading": "every file format at two sizes; SMILES to rows beside RDKit",
    "streaming": "files to shards: a million graphs, and a million nodes",
    "gin": "the same GIN in jaxwl and in PyTorch Geometric, at widths 64 and 512",
    "tightness": "the certified bound over exact δW, beside its baselines",
    "exact": "exact distances beside one POT call per node pair; large pairs; the command's start",
    "search": "the index beside a full scan, with labels too, and at 100,000 graphs",
    "local": "local δW: its cost, and networks and molecules beside NetLSD and Tanimoto",
    "predict": "accuracy, beside the WL subtree kernel and WL-OA on the same folds",
    "evaluate": "from file to score beside GraKeL and a forest; training on a million molecules",
    "molecules": "scaffold folds, beside Morgan counts with a random forest",
    "expressivity": "graph8c, BREC and sr25; PPGN beside plain PyTorch; tree-distance brackets",
    "compare": "two collections: scores and speed beside PolyGraph, false alarms, and 100,000 graphs a side",
    "paper": "Tables 3 and 6, ablations and figures; or one of the parts below",
    "paper.untrained": "Table 3, frozen networks",
    "paper.trained": "Table 3, trained networks",
    "paper.ablations": "what the frozen networks owe to each of their parts",
    "paper.variants": "Tables 1, 2, 4 and 5; hours on two cores",
    "paper.neighbors": "Table 6",
    "paper.figures": "Figures 2 to 7, drawn into benchmark-figures/",
}


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks",
        epilog="suites:\n" + "\n".join(f"  {name:17}{about}" for name, about in SUITES.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("suites", nargs="*", default=["embed"], help="default: embed")
    parser.add_argument("--data", type=Path, default=os.environ.get("JAXWL_DATA"), help="default: JAXWL_DATA")
    parser.add_argument("--quick", action="store_true", help="fewer repeats and smaller samples")
    parser.add_argument("--sets", nargs="+", default=(), help="TU data sets to run in place of the usual")
    arguments = parser.parse_args()
    if unknown := set(arguments.suites) - set(SUITES):
        parser.error(f"unknown suite {unknown.pop()!r}; choose from {', '.join(SUITES)}")
    if arguments.data is None or not arguments.data.is_dir():
        parser.error("name the data folder with --data or JAXWL_DATA; docs/benchmarks.md gives its layout")

    # JAX would otherwise reserve most of a GPU that PyTorch and child processes need too.
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    print(f"{core_count()} cores, Python {platform.python_version()}, jax {version('jax')}")
    options = Options(arguments.data.resolve(), arguments.quick, tuple(arguments.sets))
    for name in arguments.suites:
        importlib.import_module(f"benchmarks.{name}").run(options)


if __name__ == "__main__":
    main()
