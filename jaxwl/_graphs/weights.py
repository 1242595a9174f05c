"""The rules for edge weights."""

import numpy as np
from numpy.typing import ArrayLike

from jaxwl._core.errors import InputError, tell
from jaxwl._graphs.fields import Fields
from jaxwl._graphs.values import Place, finite_column

ROUNDING = 1e-6  # the relative error of a correlation or a cosine in float32
NEGLIGIBLE = 1e-12  # what float64 leaves of a weight that should be 0
IGNORE_WEIGHTS = "ignore the weights with --no-weight (weight=False)"


def differ(weights: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Where two listings of a weight are further apart than rounding explains."""
    return np.abs(weights - others) > ROUNDING * np.maximum(weights, others) + NEGLIGIBLE


def checked_weights(
    values: ArrayLike, owners: np.ndarray, node_offsets: np.ndarray, fields: Fields, place: Place
) -> np.ndarray | None:
    """The weights of edges that end at the nodes `owners`; None where nobody chose them and all are 1."""
    try:
        weights = finite_column(values, "edge weight", place)
        if fields.weight_scale != 1:
            with np.errstate(over="ignore"):
                weights = finite_column(weights * fields.weight_scale, "rescaled edge weight", place)
    except InputError as error:
        raise InputError(f"{error}; correct it, or {IGNORE_WEIGHTS}") from None
    least, most = weights.min(initial=1), weights.max(initial=1)
    if least < -ROUNDING:
        edge = int((weights < -ROUNDING).argmax())
        raise InputError(
            f"{place(edge)}: the edge weight {weights[edge]:g} is negative; map all weights into [0, 1] "
            f"first, as (w + 1) / 2 or abs(w) does for correlations, or {IGNORE_WEIGHTS}"
        )
    if least < 0 or most > 1:
        weights = np.where(weights > 1 + ROUNDING, weights, weights.clip(0, 1))
    if fields.chooses_weights:
        return weights
    if most > 1 + ROUNDING:
        weights = _without_counts(weights, np.searchsorted(node_offsets, owners, side="right"), place)
    return None if weights.min(initial=1) == 1 else weights


def _without_counts(weights: np.ndarray, graphs: np.ndarray, place: Place) -> np.ndarray:
    """Each graph with a weight above 1 must hold counts, and gets plain edges."""
    above = np.isin(graphs, graphs[weights > 1], kind="table")
    if (fractions := above & (weights != np.trunc(weights))).any():
        edge = int(((graphs == graphs[fractions.argmax()]) & (weights > 1)).argmax())
        raise InputError(
            f"{place(edge)}: the edge weight {weights[edge]:g} is outside [0, 1], and the graph's weights are "
            "not counts; rescale them with --weight-scale (weight_scale=), choose them as they are with "
            f"--weight NAME (weight=True), or {IGNORE_WEIGHTS}"
        )
    tell(
        "left out edge weights that are counts above 1; use them with --weight NAME or --weight-scale "
        "(weight=True, weight_scale=), or pass --no-weight (weight=False)"
    )
    return np.where(above, 1, weights)
