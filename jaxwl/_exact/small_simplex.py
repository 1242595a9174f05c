"""The simplex method for transport problems so small that a set of basic arcs fits in one word.

Nearly all problems are of this kind. Each node holds its path to the root as a bit mask, so a cycle is one
exclusive or, and there is no tree to mend.
"""

from jaxwl._core.compiled import compiled
from jaxwl._exact.native import Pointer, lowest_bit, shifted

MAX_NODES = 64
BASIS_LENGTH = 4 * MAX_NODES
_CELL = MAX_NODES**2 - 1  # the low bits of a price, which name its row and column
_MAX_PIVOTS = 1000


@compiled(inline="always")
def priced_cell(cost: float, row: int, column: int) -> int:
    """A cost in [0, 1] that carries its cell, so that a minimum finds both."""
    return int(cost * 2.0**45) << 12 | row << 6 | column


@compiled(inline="always")
def cell_of(price: int) -> tuple[int, int]:
    return price >> 6 & 63, price & 63


@compiled(inline="always")
def small_simplex(
    supply: Pointer, rows: int, demand: Pointer, columns: int, prices: Pointer, basis: Pointer
) -> bool:
    """Solve a balanced problem from the north-west corner. `basis` gets the cells and, MAX_NODES on, flows.

    Nothing here rules out cycling, so it gives up and returns False after many pivots.
    """
    nodes = rows + columns
    cells, flow = basis, shifted(basis, MAX_NODES)
    potential, path = shifted(basis, 2 * MAX_NODES), shifted(basis, 3 * MAX_NODES)
    column_potential = shifted(potential, rows)
    row = column = potential[0] = path[0] = 0
    upward = 0  # the arcs that point towards the root
    left, wanted = supply[0], demand[0]
    node, above = rows, 0
    for arc in range(nodes - 1):
        moved = flow[arc] = min(left, wanted)
        cells[arc] = prices[row * columns + column]
        price = cells[arc] & ~_CELL
        potential[node] = potential[above] + (price if node >= rows else -price)
        path[node] = path[above] | 1 << arc
        upward |= (node < rows) << arc
        left, wanted = left - moved, wanted - moved
        if wanted == 0:
            column += 1
            node, above, wanted = rows + column, row, demand[min(column, columns - 1)]
        else:
            row += 1
            node, above, left = row, rows + column, supply[row]

    row = 0
    for _ in range(_MAX_PIVOTS):
        best = scanned = 0
        for _ in range(rows):
            line = shifted(prices, row * columns)
            least = line[0] - column_potential[0]
            for column in range(1, columns):
                least = min(least, line[column] - column_potential[column])
            best = min(best, least + potential[row])
            row = row + 1 if row + 1 < rows else 0
            scanned += columns
            if scanned >= 64 and best < 0:
                break
        if best == 0:
            return True

        source, column = cell_of(best)
        to_source, to_sink = path[source], path[rows + column]
        cycle = to_source ^ to_sink
        falling = cycle & (to_sink ^ upward)
        moved, leaving, bits = 2**62, 0, falling
        while bits:
            arc = lowest_bit(bits)
            leaving = arc if flow[arc] < moved else leaving
            moved = min(moved, flow[arc])
            bits &= bits - 1
        bits = cycle
        while bits:
            arc = lowest_bit(bits)
            flow[arc] += -moved if falling >> arc & 1 else moved
            bits &= bits - 1

        # The new arc takes the bit of the one that leaves. The nodes below it now go round the cycle.
        cells[leaving], flow[leaving] = best, moved
        stem, change = (to_source, -(best & ~_CELL)) if to_source >> leaving & 1 else (to_sink, best & ~_CELL)
        detour, shared = cycle ^ 1 << leaving, stem
        for node in range(nodes):
            below = -(path[node] >> leaving & 1)
            shared &= path[node] | ~below
            path[node] ^= detour & below
            potential[node] += change & below
        upward ^= stem & ~shared
    return False
