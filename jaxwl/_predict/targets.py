"""Targets and sample weights, checked and put in one form."""

from typing import Literal, NamedTuple, TypeAlias

import numpy as np
from jaxtyping import Float
from numpy.typing import ArrayLike

from jaxwl._core.errors import InputError, check_choice, tell
from jaxwl._graphs import GraphSet

Task: TypeAlias = Literal["classification", "regression"]

MAX_OUTPUTS = 256
_MOST_GUESSED_CLASSES = 20
_CLASS_FILES = (("graph_labels",), ("graph-label",))  # TU and OGB keep class ids there, however many


class Targets(NamedTuple):
    values: Float[np.ndarray, "graphs targets"]  # numbers, or positions in `classes`; NaN for a blank
    weights: Float[np.ndarray, "graphs targets"]  # 0 for a blank
    classes: np.ndarray | None  # None for regression; several targets share two
    names: tuple[str, ...]
    flat: bool  # whether the user's targets had no second axis

    @property
    def task(self) -> Task:
        return "regression" if self.classes is None else "classification"

    def known(self) -> np.ndarray:
        """The positions of the graphs that have anything to teach."""
        return np.flatnonzero(self.weights.any(axis=1))

    def take(self, positions: np.ndarray) -> "Targets":
        return self._replace(values=self.values[positions], weights=self.weights[positions])

    def strata(self) -> np.ndarray:
        """What folds should have equal shares of: the class, or of several targets the rarer one in any."""
        if self.classes is None:
            return np.zeros(len(self.values), int)
        if len(self.names) == 1:
            return np.nan_to_num(self.values[:, 0]).astype(int)
        return (self.values == float(np.nanmean(self.values) < 0.5)).any(axis=1).astype(int)

    def unit(self) -> Float[np.ndarray, " targets"]:
        return unit_of(self.values, axis=0)[0]


def unit_of(values: np.ndarray, axis: int | None) -> np.ndarray:
    """A power of two near the largest value along `axis`, which is kept. In it, squares do not overflow."""
    return np.ldexp(0.5, np.frexp(np.abs(np.nan_to_num(values)).max(axis=axis, keepdims=True))[1])


def checked_targets(
    graphs: GraphSet, y: ArrayLike | None, task: str, sample_weight: ArrayLike | None = None
) -> Targets:
    """`y`, or else the graphs' own targets. `task` may be "auto"."""
    check_choice("task", task, ("auto", "classification", "regression"))
    cells, blank, names, flat = _cells(graphs, y)
    ids = graphs.graph_ids()
    if len(graphs) < 2:
        raise InputError(f"training needs at least 2 graphs, not {len(graphs)}")
    if task == "auto":
        task = _guess_task(cells, names)
    classes = None if task == "regression" else _classes(cells, len(names))
    if (outputs := max(len(names), 0 if classes is None else len(classes))) > MAX_OUTPUTS:
        raise InputError(
            f"{outputs} classes or outputs are more than the limit of {MAX_OUTPUTS}; is this regression?"
        )
    weights = _weights(sample_weight, ids)[:, None] * ~blank
    targets = Targets(_values(cells, blank, classes), weights, classes, names, flat)
    _require_enough(targets)
    return targets


def joined(targets: Targets, graphs: GraphSet, y: ArrayLike | None) -> Targets:
    """`targets`, and after them those of some test graphs."""
    try:
        cells, blank, names, _ = _cells(graphs, y)
        if len(names) != len(targets.names):
            raise InputError(f"each has {len(names)} targets, but a training graph has {len(targets.names)}")
        order = [names.index(name) for name in targets.names] if {*names} == {*targets.names} else slice(None)
        values = _values(cells, blank, targets.classes)[:, order]
    except InputError as error:
        raise InputError(f"the test graphs: {error}") from None
    weights = np.vstack([targets.weights, ~blank[:, order]])
    return targets._replace(values=np.vstack([targets.values, values]), weights=weights)


def _cells(graphs: GraphSet, y: ArrayLike | None) -> tuple[np.ndarray, np.ndarray, tuple[str, ...], bool]:
    """The cells that are filled, where the blanks are, the columns' names, and whether there was one axis."""
    table, flat = _table(graphs.targets if y is None else y, len(graphs))
    names = graphs.target_names if y is None else tuple(map(str, getattr(y, "columns", ())))
    if len(set(names)) != table.shape[1]:
        names = tuple(map(str, range(table.shape[1])))
    blank, ids = blanks(table), graphs.graph_ids()
    # A file's column may have gaps, and so may one target among several. In a plain y, a gap is a mistake.
    if blank.any() and y is not None and table.shape[1] == 1:
        raise InputError(
            f"graph {ids[blank.argmax()]}: its target is missing ({blank.sum()} in all); leave such graphs out"
        )
    cells = np.array(table[~blank].tolist()) if table.dtype.kind in "OT" else table[~blank]
    if cells.dtype.kind == "f" and np.isinf(cells).any():
        raise InputError(
            f"graph {ids[np.nonzero(~blank)[0][np.isinf(cells).argmax()]]}: its target is infinite"
        )
    if left_out := int(blank.all(axis=1).sum()):
        tell(f"left out {left_out:,} of {len(graphs):,} graphs, which have no target")
    return cells, blank, names, flat


def _values(cells: np.ndarray, blank: np.ndarray, classes: np.ndarray | None) -> np.ndarray:
    values = np.full(blank.shape, np.nan)
    if classes is None:
        values[~blank] = _numbers(cells, "regression needs numbers as targets")
        if not np.isfinite(values[~blank]).all():
            raise InputError("regression needs finite numbers as targets")
        return values
    present, places = np.unique(cells, return_inverse=True)
    codes = {name: code for code, name in enumerate(classes.tolist())}
    if unknown := [name for name in present.tolist() if name not in codes]:
        raise InputError(f"no training graph has the class {unknown[0]!r}")
    values[~blank] = np.array([codes[name] for name in present.tolist()])[places]
    return values


def _table(given: ArrayLike | None, count: int) -> tuple[np.ndarray, bool]:
    if given is None:
        raise InputError("the graphs have no targets; pass y, or name a column with --target")
    try:
        table = np.asarray(given)
        if table.dtype.kind in "US" and not isinstance(given, np.ndarray):
            table = np.asarray(given, object)  # or a NaN among text would become the class "nan"
        if table.dtype.kind == "O" and any(map(np.ndim, table.flat)):  # such as a column of lists
            table = np.asarray(table.tolist())
    except ValueError:
        lengths = [np.shape(np.asarray(row, object)) for row in given]  # type: ignore[union-attr]
        odd = next((at for at, length in enumerate(lengths) if length != lengths[0]), 0)
        raise InputError(f"graph {odd}: its targets differ in number from the others; pad with NaN") from None
    if table.shape[:1] != (count,):
        raise InputError(
            f"there are {count} graphs, but {len(table) if table.ndim else 'no list of'} targets"
        )
    if table.ndim > 2 or 0 in table.shape[1:]:
        raise InputError(f"targets of shape {table.shape} are no table; give each graph a value or a row")
    if table.dtype.kind in "cmMV":
        raise InputError(f"targets of type {table.dtype} are neither classes nor real numbers")
    return table[:, None] if table.ndim == 1 else table, table.ndim == 1


def blanks(table: np.ndarray) -> np.ndarray:
    def is_blank(value: object) -> bool:
        try:
            return value is None or value == "" or bool(value != value)
        except TypeError:  # pandas.NA
            return True

    return np.vectorize(is_blank, [bool])(table) if table.dtype.kind in "OUST" else table != table


def _guess_task(cells: np.ndarray, names: tuple[str, ...]) -> Task:
    """Text, a few distinct whole numbers, and a data set's class ids are classes."""
    if cells.dtype.kind not in "iuf" or (names in _CLASS_FILES and cells.dtype.kind != "f"):
        return "classification"
    values = np.unique(cells)
    few = len(values) <= (_MOST_GUESSED_CLASSES if len(names) == 1 else 2)
    return "classification" if few and _are_class_ids(values) else "regression"


def _are_class_ids(values: np.ndarray) -> bool:
    """Past 2⁵³, every float is whole."""
    return values.dtype.kind != "f" or bool(((values % 1 == 0) & (np.abs(values) <= 2.0**53)).all())


def _numbers(cells: ArrayLike, demand: str) -> np.ndarray:
    try:
        return np.asarray(cells, np.float64)
    except (OverflowError, TypeError, ValueError) as error:
        raise InputError(f"{demand}: {error}") from None


def _classes(cells: np.ndarray, targets: int) -> np.ndarray:
    if cells.dtype.kind not in "biufUS":
        raise InputError("classes must be whole numbers or text")
    classes = np.unique(cells)
    if not _are_class_ids(classes):
        raise InputError("the targets are continuous, so they are not classes; use regression")
    if targets > 1 and len(classes) > 2:
        raise InputError(
            f"several targets must share two classes, but these have {len(classes)}; choose one with --target"
        )
    return classes


def _weights(given: ArrayLike | None, ids: np.ndarray) -> np.ndarray:
    if given is None:
        return np.ones(len(ids))
    weights = _numbers(given, "sample_weight must be numbers")
    if weights.shape not in ((), ids.shape):
        raise InputError(f"there are {len(ids)} graphs, but sample_weight has the shape {weights.shape}")
    weights = np.broadcast_to(weights, ids.shape)
    if not (valid := np.isfinite(weights) & (weights >= 0)).all():
        raise InputError(f"graph {ids[valid.argmin()]}: its sample_weight is negative, missing or infinite")
    if not weights.any():
        raise InputError("every sample_weight is zero")
    return weights / weights.max()


def _require_enough(targets: Targets) -> None:
    for name, values, weights in zip(targets.names, targets.values.T, targets.weights.T, strict=True):
        known, place = values[weights > 0], f"target {name}: " * (len(targets.names) > 1)
        if len(known) < 2:
            raise InputError(f"{place}training needs at least 2 graphs with a target, not {len(known)}")
        if targets.classes is not None and len(targets.names) == 1 and not np.ptp(known):
            only = targets.classes.tolist()[int(known[0])]
            raise InputError(f"every graph has the class {only!r}; classification needs two or more")
    if targets.classes is not None and len(targets.classes) < 2:
        raise InputError("all targets have one class; classification needs two")
