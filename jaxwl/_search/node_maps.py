"""The search for an isomorphism between two node-coloured graphs: individualise, refine, backtrack."""

from dataclasses import dataclass, field, replace

import numpy as np

from jaxwl._core.compiled import compiled
from jaxwl._graphs import GraphSet, concatenate
from jaxwl._graphs.refinement import refine_until_stable

_STEP_COST = 4_000  # what a pass over the graphs costs before its first arc
_MAX_NESTING = 40


class GaveUp(Exception):
    pass


@dataclass
class Budget:
    """The nodes and arcs that a search may still visit. It counts work and not time, so results repeat."""

    left: int

    def spend(self, graphs: GraphSet, passes: int) -> None:
        self.left -= passes * (_STEP_COST + graphs.node_count + len(graphs.neighbors))
        if self.left < 0:
            raise GaveUp


@dataclass
class _Choice:
    """A node of g, and the nodes of h that it may map to. All are numbered across the pair."""

    colors: np.ndarray
    node: int
    images: list[int]
    first: int | None = None
    failed: set[int] = field(default_factory=set)
    symmetries: list[np.ndarray] = field(default_factory=list)
    misses: int = 0


def find_map(
    g: GraphSet, h: GraphSet, colors: np.ndarray, budget: Budget, nesting: int = 0
) -> np.ndarray | None:
    """The image in h of each node of g under an isomorphism that keeps `colors` and edge labels, or None.

    `colors` covers the nodes of g and then as many of h.
    """
    pair, size = concatenate([g, h]), g.node_count
    choices: list[_Choice] = []
    while True:
        if (stable := _refined(pair, colors, budget)) is not None:
            budget.spend(pair, 6)
            ranks = node_ranks(pair, stable)
            image = np.argsort(ranks[size:])[ranks[:size]]
            suspects = _at_broken_arcs(g, h, image)
            if not len(suspects):
                return image
            # Stable colours break no arc at a node that is alone in its class, so there is a choice here.
            node = int(suspects[np.bincount(stable)[stable[suspects]].argmin()])
            images = size + np.flatnonzero(stable[size:] == stable[node])
            choices.append(_Choice(stable, node, images.tolist()))
        while choices and (other := _next_image(choices[-1], h, budget, nesting)) is None:
            choices.pop()
        if not choices:
            return None
        colors = _singled_out(choices[-1].colors, [choices[-1].node, other])


def _next_image(choice: _Choice, h: GraphSet, budget: Budget, nesting: int) -> int | None:
    """All earlier images failed. So would any that a symmetry of h maps one of them to, and these are skipped."""
    size = h.node_count
    while choice.images:
        image = choice.images.pop()
        if image in choice.failed:
            continue
        symmetry = None
        if choice.first is None:
            choice.first = image
        elif choice.misses < 2 and nesting < _MAX_NESTING:
            colors = _singled_out(np.tile(choice.colors[size:], 2), [choice.first - size, image])
            symmetry = find_map(h, h, colors, budget, nesting + 1)
            choice.misses += symmetry is None
        if symmetry is not None:
            choice.symmetries.append(symmetry)
        fresh = {image} if symmetry is None else set(choice.failed)
        while fresh:
            choice.failed |= fresh
            fresh = {
                size + int(move[node - size]) for move in choice.symmetries for node in fresh
            } - choice.failed
        if symmetry is None:
            return image
    return None


def _singled_out(colors: np.ndarray, nodes: list) -> np.ndarray:
    colors = colors.astype(np.int64)
    colors[nodes] = colors.max() + 1
    return colors


def _refined(pair: GraphSet, colors: np.ndarray, budget: Budget) -> np.ndarray | None:
    """The stable colours, or None as soon as the two graphs differ in them."""
    for classes in refine_until_stable(replace(pair, labels=colors), "count", edge_labels=True):
        budget.spend(pair, 1 if pair.edge_labels is None else 4)
        mine, theirs = (np.bincount(half, minlength=classes.size) for half in classes.colors.reshape(2, -1))
        if (mine != theirs).any():
            return None
    return classes.colors


def _at_broken_arcs(g: GraphSet, h: GraphSet, image: np.ndarray) -> np.ndarray:
    """The nodes of g that own an arc which `image` does not carry to an equal arc of h."""
    owners, theirs = g.arc_owners(), h.arc_owners().astype(np.int64) << 32 | h.neighbors
    mapped = image[owners] << 32 | image[g.neighbors]
    places = np.minimum(np.searchsorted(theirs, mapped), len(theirs) - 1)
    broken = theirs[places] != mapped
    if g.edge_labels is not None and h.edge_labels is not None:
        broken |= g.edge_labels != h.edge_labels[places]
    return owners[broken]


def node_ranks(graphs: GraphSet, colors: np.ndarray) -> np.ndarray:
    """Each node's place when sorted by graph, by colour, and then along a walk that prefers rare colours.

    Matching equal places is an isomorphism for most pairs that have one, forests, cycles and cliques included.
    """
    homes = np.repeat(np.arange(len(graphs)), graphs.sizes)
    _, colors, counts = np.unique(colors, return_inverse=True, return_counts=True)
    preference = counts[colors] * len(counts) + colors
    owners = graphs.arc_owners().astype(np.int64)
    neighbors = graphs.neighbors[np.lexsort((preference[graphs.neighbors], owners))]
    times = np.full(len(colors), -1)
    _walk(
        graphs.arc_offsets.copy(),
        graphs.arc_offsets[1:].copy(),
        neighbors,
        preference.argsort(),
        times,
        times.copy(),
    )
    return np.lexsort((times, colors, homes)).argsort()


@compiled
def _walk(
    cursors: np.ndarray,
    ends: np.ndarray,
    neighbors: np.ndarray,
    roots: np.ndarray,
    times: np.ndarray,
    parents: np.ndarray,
) -> None:
    """Number the nodes depth first."""
    time = 0
    for root in roots:
        node = root if times[root] < 0 else -1
        while node >= 0:
            if times[node] < 0:
                times[node], time = time, time + 1
            if cursors[node] == ends[node]:
                node = parents[node]
                continue
            following = neighbors[cursors[node]]
            cursors[node] += 1
            if times[following] < 0:
                parents[following] = node
                node = following
