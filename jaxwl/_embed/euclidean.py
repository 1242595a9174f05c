"""Comparing the rows of models without a tight certificate."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxwl._graphs import GraphSet
from jaxwl._models.mpnn import MPNN

_NOISE = 2.0**-13  # rows of equal graphs differ by less than this share of their length
_LAST_BITS = 2.0**-22  # of the largest entry


def differences(rows: Any, other_rows: Any) -> Any:
    """The Euclidean distances between rows, less what rounding could explain. JAX arrays may be traced."""
    if isinstance(rows, np.ndarray):
        from scipy.spatial.distance import cdist

        distances, mine, theirs = (
            cdist(rows, other_rows),
            *(np.linalg.norm(x, axis=1) for x in (rows, other_rows)),
        )
    else:
        distances, mine, theirs = (
            jax.lax.map(lambda row: _lengths(row[None] - other_rows), rows),
            *map(_lengths, (rows, other_rows)),
        )
    return (distances - _NOISE * (mine[:, None] + theirs[None])).clip(0)


def _lengths(rows: jax.Array) -> jax.Array:
    """With the gradient 0 at 0, where the square root has none."""
    squares = jnp.square(rows).sum(axis=1)
    return jnp.where(squares > 0, jnp.sqrt(jnp.where(squares > 0, squares, 1)), 0)


def tells_apart(member: Any, pair: GraphSet, rows: np.ndarray) -> bool:
    """Whether `rows`, the embeddings of the two graphs in `pair`, differ by more than rounding."""
    clearly = bool(differences(rows[:1], rows[1:]).item())
    if not isinstance(member, MPNN):
        return clearly
    from jaxwl._device.merging import refined_levels  # it loads Numba, which takes a while
    from jaxwl._graphs.refinement import graph_classes

    trees = refined_levels(pair, member, member.structure(pair) if member.structure else None)[-1]
    if graph_classes(pair, trees.colors, member.weighting).size == 1:
        return False
    # Whole numbers of unequal trees are no accident of rounding, so a fainter difference counts.
    whole = pair.masses is None and pair.weights is None and pair.attributes is None
    return clearly or (whole and bool(np.abs(rows[0] - rows[1]).max() > _LAST_BITS * np.abs(rows).max()))
