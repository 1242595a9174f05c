"""Molecular properties on three scaffold folds, beside Morgan counts with a random forest."""

from collections.abc import Iterator

import jaxwl
from benchmarks import forest
from benchmarks.harness import Options, print_table
from benchmarks.predict import folds_of
from jaxwl._graphs.molecules import molecule_of
from jaxwl._inputs import to_graph_set

TREES = 300
# Each set's file, and how to read it.
SETS = {
    "BACE": ("bace.csv", {"smiles_column": "mol", "target": "Class"}),
    "Tox21": ("tox21.csv", {"target": "all", "skip_invalid": True}),
    "Lipophilicity": ("Lipophilicity.csv", {"target": "exp"}),
    "ESOL": ("delaney-processed.csv", {"target": "measured log solubility in mols per litre"}),
}


def run(options: Options) -> None:
    columns = ["Set", "Metric", "jaxwl", "Morgan counts and a forest", "Baseline"]
    print_table("Three scaffold folds", columns, _rows(options))


def _rows(options: Options) -> Iterator[list[str]]:
    for name in options.chosen(*SETS):
        file, how = SETS[name]
        graphs = to_graph_set(jaxwl.read(options.data / "molecules" / file, **how))
        scores = jaxwl.evaluate(graphs, split="scaffold", folds=3).scores
        metric = "roc_auc" if "roc_auc" in scores else "rmse"
        molecules, folds = list(map(molecule_of, graphs.smiles)), folds_of(graphs, "scaffold", 3, 1)
        theirs = forest.score(molecules, graphs.targets.astype(float), folds, 20 if options.quick else TREES)
        yield [name, metric, *(f"{x:.3f}" for x in (scores[metric].mean, theirs, scores[metric].baseline))]
