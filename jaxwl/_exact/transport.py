"""One balanced transport problem, solved from Python."""

import numpy as np

from jaxwl._core.compiled import compiled
from jaxwl._core.threads import map_in_threads, stop_flag
from jaxwl._exact.native import UNIT, pointer
from jaxwl._exact.network_simplex import NODE_ARRAYS, cost_scale, network_simplex


def optimal_plan(
    supply: np.ndarray, demand: np.ndarray, costs: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The rows, columns and masses of a cheapest plan. Each side's masses sum to 1, and costs lie in [0, 1]."""
    rows, columns, flows = optimal_flows(whole_masses(supply), whole_masses(demand), costs)
    return rows, columns, flows / UNIT


def whole_masses(masses: np.ndarray) -> np.ndarray:
    """Masses that sum to 1, as positive integers that sum to UNIT exactly."""
    whole = np.maximum(masses * UNIT, 1).astype(np.int64)
    whole[whole.argmax()] += int(UNIT) - whole.sum()
    return whole


def optimal_flows(
    supply: np.ndarray, demand: np.ndarray, costs: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """`optimal_plan` for `whole_masses`. It is quickest if the diagonal is a good first plan."""
    scaled = (costs * cost_scale.py_func(*costs.shape)).astype(np.int64, order="C")
    tree, stop = np.empty((NODE_ARRAYS, len(supply) + len(demand)), np.int64), stop_flag()
    # In a thread, so that this one sees Ctrl-C.
    list(map_in_threads(lambda cost: _solve(supply, demand, cost, tree, stop), [scaled], stop=stop))
    parents, flows = tree[:2]
    (nodes,) = flows.nonzero()
    return np.minimum(nodes, parents[nodes]), np.maximum(nodes, parents[nodes]) - len(supply), flows[nodes]


@compiled
def _solve(
    supply: np.ndarray, demand: np.ndarray, cost: np.ndarray, tree: np.ndarray, stop: np.ndarray
) -> None:
    network_simplex(
        pointer(supply),
        len(supply),
        pointer(demand),
        len(demand),
        pointer(cost),
        pointer(tree),
        pointer(stop),
    )
