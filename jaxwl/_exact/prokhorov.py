"""The Prokhorov distance, as one maximum flow that grows with ε."""

from jaxwl._core.compiled import compiled
from jaxwl._exact.native import UNIT, Pointer, is_set, shifted


@compiled
def prokhorov(
    heavy: Pointer,
    heavy_keys: Pointer,
    rows: int,
    row_stride: int,
    light: Pointer,
    light_keys: Pointer,
    columns: int,
    column_stride: int,
    unshipped: int,
    epsilon: float,
    ground: Pointer,
    work: Pointer,
    reals: Pointer,
    stop: Pointer,
) -> float:
    """max(`epsilon`, P). `unshipped` starts as the heavy mass, and `epsilon` is at least the difference.

    A search from the light points that still hold mass follows entries up to ε. When it is stuck, the flow
    is the largest for every ε below the cheapest entry that leaves the search, so ε rises at least that far.
    """
    room, via, held = work, shifted(work, rows), shifted(work, 2 * rows)
    origin, queue = shifted(held, columns), shifted(held, 2 * columns)
    flow = shifted(held, 3 * columns)
    nearest, cost = reals, shifted(reals, rows)
    for row in range(rows):
        room[row] = heavy[row]
    for column in range(columns):
        prices, left = shifted(ground, light_keys[column] * column_stride), light[column]
        for row in range(rows):
            price = cost[column * rows + row] = prices[heavy_keys[row] * row_stride]
            moved = flow[row * columns + column] = min(left, room[row]) if price <= epsilon else 0
            room[row] -= moved
            left -= moved
        held[column] = left
        unshipped -= light[column] - left

    while unshipped / UNIT > epsilon and not is_set(stop):
        head = tail = 0
        for column in range(columns):
            origin[column] = -1 if held[column] else -2  # a start, or not reached
            queue[tail] = column
            tail += held[column] > 0
        for row in range(rows):
            nearest[row] = 2.0  # -1 once reached
        before = unshipped
        while True:
            least = 2.0
            column, fresh = 0, head < tail
            if fresh:
                column = queue[head]
                head += 1
            prices = shifted(cost, column * rows)
            for row in range(rows):
                if fresh and prices[row] < nearest[row]:
                    nearest[row], via[row] = prices[row], column
                if nearest[row] > epsilon:
                    least = min(least, nearest[row])
                elif nearest[row] >= 0:
                    nearest[row] = -1.0
                    if room[row]:
                        moved, at = room[row], via[row]
                        while origin[at] >= 0:
                            moved, at = min(moved, flow[origin[at] * columns + at]), via[origin[at]]
                        moved = min(moved, held[at])
                        held[at] -= moved
                        room[row] -= moved
                        unshipped -= moved
                        at = row
                        while moved and at >= 0:
                            flow[at * columns + via[at]] += moved
                            if origin[via[at]] >= 0:
                                flow[origin[via[at]] * columns + via[at]] -= moved
                            at = origin[via[at]]
                    for other in range(columns):
                        if flow[row * columns + other] and origin[other] == -2:
                            origin[other], queue[tail] = row, other
                            tail += 1
            if head == tail:
                if unshipped != before:
                    break
                if least >= unshipped / UNIT:
                    return unshipped / UNIT
                epsilon = _least_epsilon(heavy, nearest, rows, unshipped, least)
    return epsilon


@compiled(inline="always")
def _least_epsilon(heavy: Pointer, nearest: Pointer, rows: int, unshipped: int, epsilon: float) -> float:
    """The least ε that could do, were every heavy point within ε of the stuck search to take all it can."""
    while True:
        left, following = unshipped, 2.0
        for row in range(rows):
            if nearest[row] > epsilon:
                following = min(following, nearest[row])
            elif nearest[row] >= 0:
                left -= heavy[row]
        if left / UNIT <= following:
            return max(epsilon, left / UNIT)
        epsilon = following
