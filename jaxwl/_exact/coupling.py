"""The optimal coupling of two graphs' nodes."""

from collections import deque
from dataclasses import dataclass

import numpy as np

from jaxwl._exact.levels import graph_measures
from jaxwl._exact.native import UNIT
from jaxwl._exact.pairs import one_pair
from jaxwl._exact.rounds import Advance
from jaxwl._exact.settings import Settings
from jaxwl._exact.transport import optimal_flows, whole_masses
from jaxwl._graphs import GraphSet, concatenate

_NOISE = 1e-13  # a smaller match is left over from rounding


@dataclass(frozen=True, eq=False)
class Coupling:
    """Match k pairs `masses[k]` of node `g_nodes[k]` with node `h_nodes[k]`, at ground distance `costs[k]`.

    Nodes are positions in their graph, from 0. There are fewer matches than nodes in the two graphs.
    """

    distance: float
    g_nodes: np.ndarray
    h_nodes: np.ndarray
    masses: np.ndarray
    costs: np.ndarray
    shape: tuple[int, int]

    def matrix(self) -> np.ndarray:
        """The masses as a dense matrix, whose row and column sums are the node masses of g and h."""
        matrix = np.zeros(self.shape)
        matrix[self.g_nodes, self.h_nodes] = self.masses
        return matrix


def couple(g: GraphSet, h: GraphSet, settings: Settings, advance: Advance) -> Coupling:
    (distance,), level, table = one_pair(g, h, settings, advance)
    pair, blocks = concatenate([g, h]), np.arange(3)
    # Number the classes in the solvers' order, which is a good first plan.
    measures = graph_measures(pair, blocks, level)
    rows, columns = np.split(measures.keys, measures.offsets[1:2])
    g_classes = np.argsort(rows)[level.colors[: g.node_count]]
    h_classes = np.argsort(columns)[level.colors[g.node_count :] - len(rows)]
    table = table.reshape(len(rows), len(columns))
    cost = table[np.ix_(rows, columns)]
    if settings.metric == "prokhorov":  # first the least mass beyond δP, and then the nearest matches
        cost /= min(cost.shape) + 1
        cost += cost > (distance + 10 * _NOISE) / (min(cost.shape) + 1)
        cost /= 2
    (supply, g_queues), (demand, h_queues) = _holdings(g, g_classes), _holdings(h, h_classes)

    matches = []
    for row, column, flow in np.transpose(optimal_flows(supply, demand, cost)).tolist():
        while flow:
            ends = g_queues[row], h_queues[column]
            moved = min(flow, ends[0][0][1], ends[1][0][1])
            if moved > _NOISE * UNIT:
                matches.append((ends[0][0][0], ends[1][0][0], moved))
            flow -= moved
            for queue in ends:
                queue[0][1] -= moved
                if not queue[0][1]:
                    queue.popleft()
    g_nodes, h_nodes, masses = np.array(sorted(matches)).T
    costs = table[rows[g_classes[g_nodes]], columns[h_classes[h_nodes]]]
    return Coupling(float(distance), g_nodes, h_nodes, masses / UNIT, costs, (g.node_count, h.node_count))


def _holdings(graph: GraphSet, classes: np.ndarray) -> tuple[np.ndarray, list[deque[list[int]]]]:
    """The mass of each class, and its nodes with their masses, as integers that sum to UNIT exactly."""
    masses = whole_masses(graph.node_masses())
    totals = np.zeros(classes.max() + 1, np.int64)
    np.add.at(totals, classes, masses)
    queues: list[deque[list[int]]] = [deque() for _ in totals]
    for node, (color, mass) in enumerate(zip(classes.tolist(), masses.tolist(), strict=True)):
        queues[color].append([node, mass])
    return totals, queues
