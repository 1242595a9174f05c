"""The network simplex method for dense transport problems.

Flows and costs are integers, so there is no tolerance. The basis is a strongly feasible tree (only arcs
that point away from the root may be empty), which rules out cycling.
"""

import numpy as np

from jaxwl._core.compiled import compiled
from jaxwl._exact.native import Pointer, is_set, shifted

NODE_ARRAYS = 7  # the length of `tree`, in nodes


@compiled(inline="always")
def cost_scale(rows: int, columns: int) -> float:
    """The largest factor for costs in [0, 1] under which no sum around a cycle overflows."""
    return 2.0**62 / (min(rows, columns) + 1)


@compiled
def network_simplex(
    supply: Pointer, rows: int, demand: Pointer, columns: int, cost: Pointer, tree: Pointer, stop: Pointer
) -> None:
    """Solve a balanced problem with positive masses, starting from the north-west corner.

    Nodes are the rows and then the columns. On return `tree` starts with each node's parent (the root is
    node 0), followed by the flow between each node and its parent.
    """
    nodes = rows + columns
    parent, flow, potential = tree, shifted(tree, nodes), shifted(tree, 2 * nodes)
    size, after = shifted(tree, 3 * nodes), shifted(tree, 4 * nodes)
    before, last = shifted(tree, 5 * nodes), shifted(tree, 6 * nodes)
    column_potential = shifted(potential, rows)

    # The staircase, whose order of arrival is a depth-first order. `after` and `before` link that order,
    # and the subtree of a node runs from it to `last`.
    row = column = previous = 0
    left, wanted = supply[0], demand[0]
    parent[0], flow[0], potential[0], size[0] = -1, 0, 0, 1
    node, above = rows, 0
    for step in range(1, nodes):
        moved = min(left, wanted)
        parent[node], flow[node], size[node], last[node] = above, moved, 1, node
        price = cost[row * columns + column]
        potential[node] = potential[above] + (price if node >= rows else -price)
        after[previous], before[node], previous = node, previous, node
        left, wanted = left - moved, wanted - moved
        if step == nodes - 1:
            break
        if wanted == 0:
            column += 1
            node, above, wanted = rows + column, row, demand[column]
        else:
            row += 1
            node, above, left = row, rows + column, supply[row]
    after[previous], before[0] = 0, previous
    node = previous
    while node:
        size[parent[node]] += size[node]
        last[parent[node]] = previous
        node = before[node]

    block = int(4 * np.sqrt(rows * columns))
    row = 0
    while not is_set(stop):
        # Price whole rows in turn, until a block of them offers an arc.
        best = source = scanned = 0
        for _ in range(rows):
            prices = shifted(cost, row * columns)
            least = prices[0] - column_potential[0]
            for column in range(1, columns):
                least = min(least, prices[column] - column_potential[column])
            least += potential[row]
            if least < best:
                best, source = least, row
            row = row + 1 if row + 1 < rows else 0
            scanned += columns
            if scanned >= block and best < 0:
                break
        if best == 0:
            return
        prices, column = shifted(cost, source * columns), 0
        while prices[column] - column_potential[column] + potential[source] != best:
            column += 1
        sink = rows + column

        # Flow falls above rows on the source's side of the cycle, and above columns on the sink's.
        # Of the arcs that empty, the first one met from the apex along the new arc leaves.
        source_room = sink_room = 2**62
        source_exit = sink_exit = 0
        apex, other = source, sink
        while apex != other:
            if size[apex] < size[other]:
                if apex < rows and flow[apex] <= source_room:
                    source_room, source_exit = flow[apex], apex
                apex = parent[apex]
            else:
                if other >= rows and flow[other] < sink_room:
                    sink_room, sink_exit = flow[other], other
                other = parent[other]
        if source_room <= sink_room:
            moved, leaving, inner, outer, change = source_room, source_exit, source, sink, -best
        else:
            moved, leaving, inner, outer, change = sink_room, sink_exit, sink, source, best
        cut = size[leaving]
        signed = moved if inner == source else -moved
        node = inner
        while node != apex:
            flow[node] += -signed if node < rows else signed
            node = parent[node]
        node = outer
        while node != apex:
            flow[node] += signed if node < rows else -signed
            size[node] += cut
            node = parent[node]
        node = parent[leaving]
        while node != apex:
            size[node] -= cut
            node = parent[node]

        # Take the subtree of `leaving` out of the order.
        end, previous = last[leaving], before[leaving]
        after[previous], before[after[end]] = after[end], previous
        node = parent[leaving]
        while node >= 0 and last[node] == end:
            last[node], node = previous, parent[node]

        # Turn it to hang from `inner`. Each node on the stem follows the one that was its child, and
        # brings what came before and after that child's subtree.
        node, above, carried, below = inner, outer, moved, 0
        end = child_last = last[inner]
        child_before, child_after = before[inner], after[end]
        while True:
            higher = parent[node]
            parent[node] = above
            flow[node], carried = carried, flow[node]
            size[node], below = cut - below, size[node]
            if node == leaving:
                break
            above, node = node, higher
            node_before = before[node]
            after[end], before[node], end = node, end, child_before
            if last[node] != child_last:
                after[end], before[child_after] = child_after, end
                end = child_last = last[node]
                child_after = after[end]
            child_before = node_before
        while node != outer:
            last[node], node = end, parent[node]

        # Put it back as the first child of `outer`.
        following = after[outer]
        after[outer], before[inner], after[end], before[following] = inner, outer, following, end
        while node >= 0 and last[node] == outer:
            last[node], node = end, parent[node]
        node = inner
        for _ in range(cut):
            potential[node] += change
            node = after[node]
