"""Local δW: its cost, and its use on networks and molecules beside NetLSD and Tanimoto."""

import csv
from collections.abc import Callable, Iterator
from functools import partial

import networkx as nx
import numpy as np
from scipy import sparse
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial.distance import pdist, squareform
from sklearn.metrics import adjusted_rand_score, roc_auc_score, root_mean_squared_error

import jaxwl
from benchmarks.harness import Options, print_table, timed
from jaxwl._core.threads import map_in_threads
from jaxwl._inputs import to_graph_set

GENERATORS: dict[str, Callable[[int, int], nx.Graph]] = {  # each has a mean degree of about 6
    "preferential attachment": lambda n, seed: nx.barabasi_albert_graph(n, 3, seed),
    "small world": lambda n, seed: nx.watts_strogatz_graph(n, 6, 0.1, seed),
    "uniform": lambda n, seed: nx.gnm_random_graph(n, 3 * n, seed),
    "geometric": lambda n, seed: nx.random_geometric_graph(n, (6 / np.pi / n) ** 0.5, seed=seed),
}
HEAT_TIMES = np.logspace(-2, 2, 250)  # NetLSD's
LANCZOS_STEPS = 10
NEIGHBORS = 5


def all_pairs(options: Options) -> Iterator[list]:
    for name in options.chosen("MUTAG", "IMDB-BINARY", "PROTEINS", "NCI1"):
        for signals in ("none", "auto"):
            graphs = to_graph_set(jaxwl.read(options.tu(name), signals=signals))
            if signals == "none" or any(graphs.signals):
                graphs = graphs.take(np.random.default_rng(0).permutation(len(graphs))[:300])
                solve = partial(jaxwl.pairwise_distances, graphs, progress=False)
                jaxwl.pairwise_distances(graphs.slice(0, 2))
                paper, local = (timed(partial(solve, aggregation=x))[0] for x in ("normalized", "local"))
                yield [f"{name}, {graphs.signals}", len(graphs), paper, local, local / paper]


def networks() -> tuple[list[sparse.csr_array], np.ndarray]:
    """Sixty adjacency matrices of 500 to 20,000 nodes, and the generator of each."""
    sizes = np.exp(np.random.default_rng(0).uniform(np.log(500), np.log(20_000), 60)).astype(int).tolist()
    kinds, makers = np.arange(60) % len(GENERATORS), list(GENERATORS.values())
    graphs = (makers[kind](size, seed) for seed, (kind, size) in enumerate(zip(kinds, sizes, strict=True)))
    return [nx.to_scipy_sparse_array(graph, dtype=np.float32) for graph in graphs], kinds


def heat_trace(matrix: sparse.csr_array, probes: int) -> np.ndarray:
    """NetLSD's signature over the node count, by stochastic Lanczos quadrature on all probes at once."""
    degrees = matrix.sum(axis=1)
    scale = sparse.diags_array(np.maximum(degrees, 1) ** -0.5)
    laplacian = (sparse.diags_array((degrees > 0).astype(np.float32)) - scale @ matrix @ scale).tocsr()
    signs = np.random.default_rng(0).integers(2, size=(len(degrees), probes), dtype=np.int8)
    vectors, before = (2 * signs - 1) * np.float32(len(degrees) ** -0.5), None
    bands = np.zeros((probes, LANCZOS_STEPS + 1, LANCZOS_STEPS))
    for step in range(LANCZOS_STEPS):
        following = laplacian @ vectors
        bands[:, step, step] = alpha = np.einsum("ij,ij->j", following, vectors)
        following -= alpha * vectors
        if before is not None:
            following -= before
        bands[:, step + 1, step] = beta = np.sqrt(np.einsum("ij,ij->j", following, following))
        vectors *= beta
        following /= beta
        vectors, before = following, vectors
    values, bases = np.linalg.eigh(bands[:, :-1])
    return np.exp(-HEAT_TIMES[:, None] * values.ravel()) @ (bases[:, 0] ** 2).ravel() / probes


def clustering(options: Options) -> Iterator[list]:
    import netlsd

    matrices, kinds = networks()

    def bounds(ensemble: jaxwl.Ensemble) -> np.ndarray:
        return squareform(ensemble.lower_bound(ensemble.embed(matrices)), checks=False)

    def approximation(probes: int) -> np.ndarray:
        return pdist(list(map_in_threads(partial(heat_trace, probes=probes), matrices)))

    methods = {
        "The bound on local δW": partial(bounds, jaxwl.Ensemble(aggregation="local")),
        "The bound on the paper's δW": partial(bounds, jaxwl.Ensemble()),
        **{f"NetLSD by Lanczos, {probes} probes": partial(approximation, probes) for probes in (100, 10)},
    }
    for name, method in methods.items():
        clusters = fcluster(linkage(method(), "ward"), len(GENERATORS), "maxclust")
        yield [name, adjusted_rand_score(kinds, clusters), min(timed(method)[0] for _ in range(3))]
    smallest = sorted(matrices, key=lambda matrix: matrix.shape[0])[: 10 if options.quick else 20]
    seconds, _ = timed(lambda: [netlsd.heat(sparse.csr_matrix(matrix, dtype=float)) for matrix in smallest])
    yield [f"The netlsd package, on the {len(smallest)} smallest alone", "", seconds]


def molecules(options: Options) -> Iterator[list]:
    from rdkit import Chem, DataStructs
    from rdkit.Chem import rdFingerprintGenerator

    for name, file, column, target, score in (
        ("BACE, ROC-AUC", "bace.csv", "mol", "Class", roc_auc_score),
        ("Lipophilicity, RMSE", "Lipophilicity.csv", "smiles", "exp", root_mean_squared_error),
    ):
        with open(options.data / "molecules" / file, newline="") as lines:
            rows = list(csv.DictReader(lines))
        if options.quick:
            rows = [rows[at] for at in np.random.default_rng(0).permutation(len(rows))[:1500]]
        parsed, y = (
            [Chem.MolFromSmiles(row[column]) for row in rows],
            np.array([float(row[target]) for row in rows]),
        )
        prints = rdFingerprintGenerator.GetMorganGenerator(radius=2, fpSize=2048).GetFingerprints(parsed)
        similar = np.array([DataStructs.BulkTanimotoSimilarity(one, prints) for one in prints])
        np.fill_diagonal(similar, -1)
        found = [np.argsort(-similar, kind="stable")[:, :NEIGHBORS]]
        graphs = jaxwl.as_graphs(parsed)
        found += [
            jaxwl.Index(graphs, aggregation=x).query(k=NEIGHBORS).indices for x in ("normalized", "local")
        ]
        unrelated = [f"{(np.take_along_axis(similar, near, 1) < 0.2).mean():.1%}" for near in found]
        yield [
            name,
            len(y),
            *(f"{score(y, y[near].mean(axis=1)):.4f}" for near in found),
            ", ".join(unrelated),
        ]


def run(options: Options) -> None:
    columns = ["Set", "Graphs", "The paper's δW, s", "Local δW, s", "Ratio"]
    print_table("All pairs at depth 3", columns, all_pairs(options))
    print_table(
        "Ward's clusters of sixty networks",
        ["Distance", "Adjusted Rand index", "Seconds"],
        clustering(options),
    )
    columns = ["Set", "Molecules", "Tanimoto", "The paper's δW", "Local δW", "Unrelated neighbours"]
    print_table(f"The mean target of the {NEIGHBORS} nearest other molecules", columns, molecules(options))
