"""The peers for prediction: GraKeL's Weisfeiler-Leman kernels, with an SVM tuned on the training fold."""

import sys
import zipfile
from collections.abc import Iterable, Iterator
from itertools import accumulate, islice, product
from pathlib import Path

import numpy as np
from grakel import Graph, VertexHistogram, WeisfeilerLehman, WeisfeilerLehmanOptimalAssignment
from joblib import Parallel, delayed
from scipy import sparse
from sklearn.model_selection import StratifiedKFold
from sklearn.svm import SVC

COSTS = (0.1, 1, 10, 100, 1000)
ROUNDS = 5
_CHECKED_GRAPHS = 20

Fold = tuple[np.ndarray, np.ndarray]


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


def histograms(graphs: list[Graph]) -> list[sparse.csr_array]:
    """GraKeL's counts of colours after 0 to `ROUNDS` rounds. One refinement serves every number of rounds."""
    fitted = WeisfeilerLehman(n_iter=ROUNDS, base_graph_kernel=VertexHistogram).fit(graphs)
    return [sparse.csr_array(base.X) for base in fitted.X.values()]


def kernels(counts: Iterable[sparse.csr_array], fewest_rounds: int = 1) -> list[np.ndarray]:
    """The normalised kernel for each number of rounds."""
    sums = islice(accumulate((each @ each.T).toarray() for each in counts), fewest_rounds, None)
    return [total / np.sqrt(np.outer(total.diagonal(), total.diagonal())) for total in sums]


def both_kernels(graphs: list[Graph]) -> Iterator[list[np.ndarray]]:
    """The subtree kernels, and then those of WL-OA."""
    counts = histograms(graphs)
    yield kernels(counts)
    found = kernels(map(_in_unary, counts))
    # GraKeL's own WL-OA compares dense histograms pair by pair, so it only checks a corner.
    own = WeisfeilerLehmanOptimalAssignment(n_iter=ROUNDS, normalize=True).fit_transform(
        graphs[:_CHECKED_GRAPHS]
    )
    np.testing.assert_allclose(found[-1][:_CHECKED_GRAPHS, :_CHECKED_GRAPHS], own, atol=1e-9)
    yield found


def _in_unary(counts: sparse.csr_array) -> sparse.csr_array:
    """A count c as c ones, so that the inner product of two rows is the sum of their minima."""
    cells = counts.tocoo()
    times = cells.data.astype(int)
    ranks = np.arange(times.sum()) - np.repeat(times.cumsum() - times, times)
    columns = np.unique(ranks * counts.shape[1] + cells.col.repeat(times), return_inverse=True)[1]
    return sparse.csr_array((np.ones(len(columns)), (cells.row.repeat(times), columns)))


def accuracies(candidates: list[np.ndarray], targets: np.ndarray, folds: Iterable[Fold]) -> np.ndarray:
    """The test accuracy of each fold, for the kernel and the C that do best within its training graphs.

    As in jaxwl's readout, all five inner folds are held out in a small set, and only one in a large set.
    """

    def right(
        kernel: np.ndarray, costs: Iterable[float], training: np.ndarray, test: np.ndarray
    ) -> list[float]:
        seen, unseen = kernel[np.ix_(training, training)], kernel[np.ix_(test, training)]
        machines = (SVC(C=cost, kernel="precomputed").fit(seen, targets[training]) for cost in costs)
        return [machine.score(unseen, targets[test]) for machine in machines]

    def tuned(training: np.ndarray, test: np.ndarray) -> float:
        dealer = StratifiedKFold(5, shuffle=True, random_state=0).split(training, targets[training])
        inner = [(training[fit], training[check]) for fit, check in dealer][: max(6000 // len(training), 1)]
        table = [np.sum([right(kernel, COSTS, *fold) for fold in inner], axis=0) for kernel in candidates]
        kernel, cost = list(product(candidates, COSTS))[np.argmax(table)]
        return right(kernel, [cost], training, test)[0]

    return np.array(Parallel(n_jobs=-1, prefer="threads")(delayed(tuned)(*fold) for fold in folds))


if __name__ == "__main__":  # ARCHIVE, and whether the rounds are "tuned" or "fixed"
    graphs, targets = read(Path(sys.argv[1]))
    candidates = kernels(histograms(graphs), 1 if sys.argv[2] == "tuned" else ROUNDS)
    folds = StratifiedKFold(10, shuffle=True, random_state=0).split(targets, targets)
    print(accuracies(candidates, targets, folds).mean())
