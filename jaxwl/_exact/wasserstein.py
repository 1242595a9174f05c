"""W: the difference in mass, plus the least cost of shipping all of a light measure into a heavy one."""

from jaxwl._core.compiled import compiled
from jaxwl._exact.measure import Measure
from jaxwl._exact.native import UNIT, Pointer, shifted
from jaxwl._exact.network_simplex import NODE_ARRAYS, cost_scale, network_simplex
from jaxwl._exact.small_simplex import BASIS_LENGTH, MAX_NODES, cell_of, priced_cell, small_simplex


def work_length(rows: int, columns: int) -> int:
    """Scratch space that serves every solver, for measures of up to so many points."""
    rows, columns = rows + 1, columns + 1
    return BASIS_LENGTH + rows * columns + (NODE_ARRAYS + 1) * (rows + columns)


@compiled(inline="always")
def wasserstein(
    heavy: Measure, light: Measure, on_line: bool, ground: Pointer, work: Pointer, stop: Pointer
) -> float:
    """`on_line`: the ground is D_1 without signals, a distance on the line of the points' own masses."""
    slack = heavy.total - light.total
    if light.total == 0:
        return slack / UNIT
    if on_line:
        cost = line_cost(
            heavy.masses, heavy.places, heavy.size, light.masses, light.places, light.size, slack, work
        )
        return (slack + cost) / UNIT

    # Shipping between labels costs as much as not shipping, so each label is a problem of its own.
    cost, unshipped, i, j = 0.0, heavy.total, 0, 0
    while i < heavy.size and j < light.size:
        label = min(heavy.labels[i], light.labels[j])
        first_i, first_j, a_mass, b_mass = i, j, 0, 0
        while i < heavy.size and heavy.labels[i] == label:
            a_mass, i = a_mass + heavy.masses[i], i + 1
        while j < light.size and light.labels[j] == label:
            b_mass, j = b_mass + light.masses[j], j + 1
        if a_mass and b_mass:
            unshipped -= min(a_mass, b_mass)
            a = shifted(heavy.masses, first_i), shifted(heavy.keys, first_i), i - first_i, heavy.stride
            b = shifted(light.masses, first_j), shifted(light.keys, first_j), j - first_j, light.stride
            if a_mass < b_mass:
                a, b = b, a
            cost += shipping_cost(
                a[0], a[1], a[2], a[3], b[0], b[1], b[2], b[3], abs(a_mass - b_mass), ground, work, stop
            )
    return (unshipped + cost) / UNIT


@compiled(inline="always")
def shipping_cost(
    heavy: Pointer,
    heavy_keys: Pointer,
    rows: int,
    row_stride: int,
    light: Pointer,
    light_keys: Pointer,
    columns: int,
    column_stride: int,
    slack: int,
    ground: Pointer,
    work: Pointer,
    stop: Pointer,
) -> float:
    """The cost times UNIT. `slack` is the difference in mass, and a key times its stride indexes `ground`."""
    total = 0.0
    if rows == 1:
        prices = shifted(ground, heavy_keys[0] * row_stride)
        for column in range(columns):
            total += light[column] * prices[light_keys[column] * column_stride]
        return total
    if columns == 1 and rows <= 16:  # take the nearest points first
        prices = shifted(ground, light_keys[0] * column_stride)
        wanted, used = light[0], 0
        while wanted:
            least, nearest = 2.0, 0
            for row in range(rows):
                price = prices[heavy_keys[row] * row_stride] + 2 * (used >> row & 1)
                if price < least:
                    least, nearest = price, row
            moved = min(wanted, heavy[nearest])
            total += moved * least
            wanted, used = wanted - moved, used | 1 << nearest
        return total

    # A free column takes the slack. The first plan sends it the heavy points between the light ones that
    # lie near the heavy measure's lower end and those near its upper end.
    width, free = columns + (slack > 0), columns
    if slack:
        lowest = shifted(ground, heavy_keys[0] * row_stride)
        highest = shifted(ground, heavy_keys[rows - 1] * row_stride)
        for column in range(columns):
            key = light_keys[column] * column_stride
            free -= highest[key] < lowest[key]
    demand, cost = work, shifted(work, columns + 1)
    basis = shifted(cost, rows * width)
    demand[free] = slack
    for column in range(columns):
        demand[column + (column >= free)] = light[column]

    if rows + width <= MAX_NODES:
        for row in range(rows):
            prices, scaled = shifted(ground, heavy_keys[row] * row_stride), shifted(cost, row * width)
            scaled[free] = priced_cell(0.0, row, free)
            for column in range(columns):
                place = column + (column >= free)
                scaled[place] = priced_cell(prices[light_keys[column] * column_stride], row, place)
        if small_simplex(heavy, rows, demand, width, cost, basis):
            for arc in range(rows + width - 1):
                row, place = cell_of(basis[arc])
                if place != free:
                    key = heavy_keys[row] * row_stride + light_keys[place - (place > free)] * column_stride
                    total += basis[MAX_NODES + arc] * ground[key]
            return total

    scale = cost_scale(rows, width)
    for row in range(rows):
        prices, scaled = shifted(ground, heavy_keys[row] * row_stride), shifted(cost, row * width)
        scaled[free] = 0
        for column in range(columns):
            scaled[column + (column >= free)] = int(prices[light_keys[column] * column_stride] * scale)
    network_simplex(heavy, rows, demand, width, cost, basis, stop)
    for node in range(1, rows + width):
        row, place = min(node, basis[node]), max(node, basis[node]) - rows
        if place != free:
            key = heavy_keys[row] * row_stride + light_keys[place - (place > free)] * column_stride
            total += basis[rows + width + node] * ground[key]
    return total


@compiled(inline="always")
def line_cost(
    heavy: Pointer,
    heavy_places: Pointer,
    rows: int,
    light: Pointer,
    light_places: Pointer,
    columns: int,
    slack: int,
    work: Pointer,
) -> float:
    """The cost times UNIT, for points in ascending order on a line.

    Across each gap flows the surplus to its left, less what has been left unshipped so far. That amount
    rises from 0 to `slack`, so it is the isotonic ℓ1 regression of the surplus, weighted by the gaps.
    """
    levels, lengths = work, shifted(work, rows + columns)  # the regression's breakpoints, in ascending order
    row = column = count = surplus = 0
    place = min(heavy_places[0], light_places[0])
    total = 0.0
    for _ in range(rows + columns):
        heavy_place = heavy_places[row] if row < rows else 2**62
        light_place = light_places[column] if column < columns else 2**62
        gap = min(heavy_place, light_place) - place
        place += gap
        level = min(max(surplus, 0), slack)
        total += float(gap) * abs(surplus - level)
        unmatched = gap
        while count and unmatched and levels[count - 1] > level:
            taken = min(unmatched, lengths[count - 1])
            total += float(taken) * (levels[count - 1] - level)
            unmatched -= taken
            lengths[count - 1] -= taken
            count -= lengths[count - 1] == 0
        if level and gap:
            at = count
            while at and levels[at - 1] > level:
                levels[at], lengths[at] = levels[at - 1], lengths[at - 1]
                at -= 1
            levels[at], lengths[at] = level, 2 * gap - unmatched
            count += 1
        if heavy_place <= light_place:
            surplus, row = surplus + heavy[row], row + 1
        else:
            surplus, column = surplus - light[column], column + 1
    return total / UNIT
