"""The peer for prediction: GraKeL's Weisfeiler-Leman subtree kernel, with an SVM tuned on the training fold."""

import sys
import zipfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
from grakel import Graph, VertexHistogram, WeisfeilerLehman
from joblib import Parallel, delayed
from sklearn.model_selection import StratifiedKFold
from sklearn.svm import SVC

COSTS = (0.1, 1, 10, 100, 1000)
ROUNDS = 5


def read(archive: Path) -> tuple[list[Graph], np.ndarray]:
    """A TU zip as GraKeL graphs, labelled by their node labels or else by one constant."""
    with zipfile.ZipFile(archive) as files:
        members = {Path(name).stem.removeprefix(f"{archive.stem}_"): name for name in files.namelist()}
        arcs, homes, targets, labels = (
            np.loadtxt(files.open(members[part]), int, delimiter=",") if part in members else None
            for part in ("A", "graph_indicator", "graph_labels", "node_labels")
        )
    neighbors: list[dict[int, dict[int, float]]] = [{} for _ in targets]
    marks: list[dict[int, int]] = [{} for _ in targets]
    homes = (homes - 1).tolist()
    for node, home in enumerate(homes):
        neighbors[home][node], marks[home][node] = {}, 0 if labels is None else int(labels[node])
    for sender, receiver in (arcs - 1).tolist():
        neighbors[homes[sender]][sender][receiver] = 1.0
    return [Graph(*parts, graph_format="dictionary") for parts in zip(neighbors, marks, strict=True)], targets


def accuracies(
    archive: Path, splits: Iterable[tuple[Any, Any]] | None = None, inner_folds: int = 1
) -> np.ndarray:
    """The test accuracy of each fold. C is chosen on `inner_folds` of five folds of the training graphs."""
    graphs, targets = read(archive)
    kernel = WeisfeilerLehman(n_iter=ROUNDS, base_graph_kernel=VertexHistogram, normalize=True).fit_transform(
        graphs
    )

    def score(cost: float, training: np.ndarray, test: np.ndarray) -> float:
        machine = SVC(C=cost, kernel="precomputed").fit(kernel[np.ix_(training, training)], targets[training])
        return machine.score(kernel[np.ix_(test, training)], targets[test])

    def tuned(training: np.ndarray, test: np.ndarray) -> float:
        dealer = StratifiedKFold(5, shuffle=True, random_state=0).split(training, targets[training])
        inner = [(training[fit], training[check]) for fit, check in dealer][:inner_folds]
        return score(max(COSTS, key=lambda cost: sum(score(cost, *split) for split in inner)), training, test)

    splits = splits or StratifiedKFold(10, shuffle=True, random_state=0).split(targets, targets)
    return np.array(Parallel(n_jobs=-1, prefer="threads")(delayed(tuned)(*split) for split in splits))


if __name__ == "__main__":
    print(accuracies(Path(sys.argv[1]), inner_folds=int(sys.argv[2])).mean())
