"""Trees as a program in which each distinct branch appears once."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import networkx as nx
import numpy as np

from jaxwl._core.errors import InputError, check_integer
from jaxwl._graphs import GraphSet, offsets_of
from jaxwl._inputs import to_graph_set

MAX_ORDER = 16  # there are 32,508 trees up to this order


class Program(NamedTuple):
    """Rooted shapes, each a list of earlier branches: first the branches, then the trees that were asked for."""

    branch_offsets: np.ndarray  # (branches + 1,) into `children`
    tree_offsets: np.ndarray  # (trees + 1,)
    children: np.ndarray


def all_trees(max_order: int = 6) -> list[nx.Graph]:
    """One tree of each shape with 1 to `max_order` nodes: the columns of `tree_densities`, in their order.

    >>> [len(tree) for tree in all_trees(5)]
    [1, 2, 3, 4, 4, 5, 5, 5]
    """
    max_order = check_integer("max_order", max_order, minimum=1, maximum=MAX_ORDER)
    # Each shape is a sorted tuple of branches. Growing them here keeps the order apart from NetworkX's version.
    branches: list[tuple[int, tuple[int, ...]]] = []

    def forests(nodes: int, below: int) -> list[tuple[int, ...]]:
        """Multisets of the first `below` branches with `nodes` nodes in all."""
        if not nodes:
            return [()]
        fitting = [at for at in range(below) if branches[at][0] <= nodes]
        return [(at, *rest) for at in fitting for rest in forests(nodes - branches[at][0], at + 1)]

    def drawn(shape: tuple[int, ...]) -> nx.Graph:
        tree, waiting = nx.empty_graph(1), [(0, shape)]
        for parent, children in waiting:
            for child in children:
                waiting.append((len(tree), branches[child][1]))
                tree.add_edge(parent, len(tree))
        return tree

    shapes = []
    for order in range(1, max_order + 1):
        # A tree has one node whose branches all hold under half of it, or else one edge that halves it.
        smaller = len(branches)
        shapes += forests(order - 1, smaller)
        if order % 2 == 0:
            branches += [(order // 2, shape) for shape in forests(order // 2 - 1, smaller)]
            halves = range(smaller, len(branches))
            shapes += [(one, *branches[other][1]) for one in halves for other in halves if other <= one]
    return [drawn(shape) for shape in shapes]


@lru_cache(maxsize=MAX_ORDER)
def program_up_to(max_order: int) -> Program:
    return program_of(all_trees(max_order))


def program_of(trees: Any) -> Program:
    trees = to_graph_set(trees)
    numbers: dict[tuple[int, ...], int] = {}
    roots = [_rooted(trees.slice(at, at + 1), at, numbers) for at in range(len(trees))]
    shapes: Sequence[tuple[int, ...]] = [*numbers, *roots]
    offsets = offsets_of([len(shape) for shape in shapes])
    children = np.array([child for shape in shapes for child in shape], np.int64)
    return Program(offsets[: len(numbers) + 1], offsets[len(numbers) :], children)


def _rooted(tree: GraphSet, position: int, numbers: dict[tuple[int, ...], int]) -> tuple[int, ...]:
    """The branches at a centre of `tree`, found by plucking leaves. New branches join `numbers`."""
    around = [set(row.tolist()) for row in np.split(tree.neighbors, tree.arc_offsets[1:-1])]
    below: list[list[int]] = [[] for _ in around]
    leaves = [node for node, others in enumerate(around) if len(others) <= 1]
    for plucked, leaf in enumerate(leaves):
        shape = tuple(sorted(below[leaf]))
        if not around[leaf]:
            if plucked == len(around) - 1:
                return shape
            break
        if (parent := around[leaf].pop()) == leaf:
            break
        below[parent].append(numbers.setdefault(shape, len(numbers)))
        around[parent].remove(leaf)
        if len(around[parent]) == 1:
            leaves.append(parent)
    raise InputError(f"trees, graph {position}: is not a tree, since it has a cycle or is not connected")
