"""The benchmark's version of the paper's GIN-m, which merges equal nodes, against its definition."""

import jax
import networkx as nx
import numpy as np

import jaxwl
from benchmarks.paper.batches import Dataset
from benchmarks.paper.network import Network


def test_merged_nodes_give_the_rows_of_whole_graphs():
    graphs = [nx.star_graph(5), nx.lollipop_graph(4, 3), nx.cycle_graph(5), nx.path_graph(7)]
    data, order = Dataset(jaxwl.as_graphs(graphs)._replace(globals=np.array([0, 1, 0, 1]))), [3, 0, 1]
    network, batch = Network("gin", 8), next(data.batches(np.array(order)))
    variables = jax.jit(network.init)(jax.random.key(0), batch)
    rows = jax.jit(lambda: network.apply(variables, batch, True, mutable="batch_stats")[0])()

    sizes = np.array([len(graphs[at]) for at in order])
    adjacency = nx.to_numpy_array(nx.disjoint_union_all(graphs[at] for at in order))
    states = np.ones((sizes.sum(), 1))
    for layer in range(3):
        states = states + adjacency @ states
        for index in (2 * layer, 2 * layer + 1):
            dense = jax.device_get(variables["params"][f"Dense_{index}"])
            states = np.maximum(states @ dense["kernel"] + dense["bias"], 0)
        states = (
            (states - states.mean(axis=0)) / np.sqrt(states.var(axis=0) + 1e-5) / sizes.repeat(sizes)[:, None]
        )
    expected = np.add.reduceat(states, sizes.cumsum() - sizes) / sizes[:, None]
    assert len(data.counts) == 12 and np.allclose(rows[:3], expected, atol=1e-4)
