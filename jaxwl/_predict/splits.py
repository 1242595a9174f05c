"""The ways to part graphs into training and test sets."""

from collections.abc import Callable, Iterable
from typing import NamedTuple, Protocol, TypeAlias, runtime_checkable

import numpy as np
from numpy.typing import ArrayLike
from sklearn.model_selection import GroupKFold, KFold, PredefinedSplit, StratifiedKFold

from jaxwl._core.errors import InputError, check_choice, tell
from jaxwl._graphs import GraphSet
from jaxwl._predict.groups import copies, dealt, scaffolds
from jaxwl._predict.targets import Targets, blanks

SPLITS = ("distinct", "random", "scaffold", "ogb")
_REPEATS = 10  # of the splits that a shuffle changes much
_FEWEST_GRAPHS = 4
_TRAINING, _TEST = ("train", "training"), ("test", "testing")
_VALIDATION = ("valid", "validation", "val", "dev")

Fold: TypeAlias = tuple[np.ndarray, np.ndarray]  # the positions of the training and the test graphs


@runtime_checkable
class Splitter(Protocol):
    def get_n_splits(self) -> int: ...

    def split(self, X: np.ndarray, y: np.ndarray, groups: ArrayLike | None) -> Iterable[Fold]: ...


class Plan(NamedTuple):
    name: str
    repeats: list[list[Fold]]
    groups: np.ndarray  # what the inner folds keep together


def make_plan(
    graphs: GraphSet,
    targets: Targets,
    split: str | ArrayLike | Splitter,
    groups: ArrayLike | None,
    folds: int,
    repeats: int | None,
    seed: int,
) -> Plan:
    """The folds of `evaluate`, which describes the arguments. Graphs without a target are in none."""
    known, count = targets.known(), len(graphs)
    strata, rng = (
        targets.strata()[known],
        np.random.default_rng([seed, 1]),
    )  # apart from the inner folds' stream
    named = None if groups is None else _codes(groups, graphs, "group")[1]

    def repeated(times: int, deal: Callable[[], Iterable[Fold]]) -> list[list[Fold]]:
        return [[(known[training], known[test]) for training, test in deal()] for _ in range(times)]

    if not isinstance(split, str):
        same = copies(graphs)
        if isinstance(split, Splitter):
            labels = strata if targets.classes is not None else targets.values[known, 0]
            parts = repeated(1, lambda: split.split(known, labels, None if named is None else named[known]))
        else:
            parts = repeated(1, lambda: _given(split, graphs, known))
        return _checked(Plan("given", parts, same if named is None else named), targets, same)

    if check_choice("split", split, SPLITS) != "distinct" and named is not None:
        raise InputError(f"groups choose the folds themselves; leave out either them or the split {split!r}")
    _require_graphs(targets.take(known), folds)
    if split == "scaffold" or named is not None:
        name, named = (
            ("scaffold", _codes(scaffolds(graphs), graphs)[1]) if named is None else ("group", named)
        )
        _require_groups(named[known], folds, f"{name}s")
        # It makes folds as equal in size as the groups allow, so only groups of one size can change places.
        grouped, size = GroupKFold(folds), named.max() + 1
        parts = repeated(
            repeats or 1, lambda: grouped.split(known, None, rng.permutation(size)[named[known]])
        )
        return _checked(Plan(name, parts, named), targets, copies(graphs) if name == "group" else None)
    if split == "random":
        kind = KFold if targets.classes is None or len(targets.names) > 1 else StratifiedKFold
        splitter = kind(folds, shuffle=True, random_state=np.random.RandomState(rng.integers(2**32)))
        return Plan(
            split, repeated(repeats or _REPEATS, lambda: splitter.split(known, strata)), np.arange(count)
        )
    same = copies(graphs)
    _require_groups(same[known], folds, "distinct graphs")
    parts = repeated(
        repeats or _REPEATS, lambda: PredefinedSplit(dealt(same[known], strata, folds, rng)).split()
    )
    return _checked(Plan(split, parts, same), targets, None)


def _codes(values: ArrayLike, graphs: GraphSet, what: str = "") -> tuple[list[str], np.ndarray]:
    """The distinct values as text, and each graph's place among them. `what` must not be blank."""
    column = np.asarray(values, object)
    if column.shape != (len(graphs),):
        raise InputError(f"there are {len(graphs)} graphs, but the {what}s have the shape {column.shape}")
    if what and (blank := blanks(column)).any():
        raise InputError(f"graph {graphs.graph_ids()[blank.argmax()]}: its {what} is missing")
    texts: dict[str, int] = {}
    codes = np.array([texts.setdefault(str(value), len(texts)) for value in column])
    return list(texts), codes


def _given(split: ArrayLike, graphs: GraphSet, known: np.ndarray) -> Iterable[Fold]:
    """A column of train, valid and test; or of fold names, each of which is the test set in turn."""
    texts, codes = _codes(split, graphs, "split name")
    names, codes = [text.strip().lower() for text in texts], codes[known]
    if not set(names) & {*_TRAINING, *_TEST, *_VALIDATION}:
        if len(np.unique(codes)) < 2:
            raise InputError("the split puts every graph in one fold; name train and test, or several folds")
        return PredefinedSplit(codes).split()
    if odd := set(names) - {*_TRAINING, *_TEST, *_VALIDATION}:
        raise InputError(f"the split holds {min(odd)!r}, which is none of train, valid and test")
    training, test, unused = (np.isin(names, part)[codes] for part in (_TRAINING, _TEST, _VALIDATION))
    if unused.any():
        tell(
            f"left out the {unused.sum():,} validation graphs; the readout validates within the training set"
        )
    return [(np.flatnonzero(training), np.flatnonzero(test))]


def _require_graphs(targets: Targets, folds: int) -> None:
    if (count := len(targets.values)) < max(folds, _FEWEST_GRAPHS):
        raise InputError(f"{count} graphs are too few for {folds} folds")
    if targets.classes is not None and len(targets.names) == 1:
        present, counts = np.unique(targets.strata(), return_counts=True)
        if counts.min() < folds:
            raise InputError(
                f"class {targets.classes.tolist()[present[counts.argmin()]]!r} has only {counts.min()} graphs, too "
                f"few for {folds} folds; lower --folds, leave the class out, or pass --task regression"
            )


def _require_groups(groups: np.ndarray, folds: int, what: str) -> None:
    if (count := len(np.unique(groups))) < folds:
        raise InputError(
            f"{count} {what} are too few for {folds} folds; lower --folds, or pass --split random (split='random')"
        )


def _checked(plan: Plan, targets: Targets, same: np.ndarray | None) -> Plan:
    """Refuse folds that cannot be scored, and say what makes a score mislead."""
    leaked = unseen = 0
    for training, test in plan.repeats[0]:
        if len(training) < 2 or not len(test):
            raise InputError(
                f"the split has {len(training)} training and {len(test)} test graphs, which is too few"
            )
        if same is not None:
            leaked += np.isin(same[test], same[training]).sum()
        if targets.classes is not None and len(targets.names) == 1:
            unseen += np.isin(targets.values[test], targets.values[training], invert=True).sum()
    if leaked:
        tell(f"{leaked:,} test graphs are identical to a training graph, which flatters the scores")
    if unseen:
        hint = "; --split random (split='random') parts identical graphs" * (plan.name == "distinct")
        tell(f"{unseen:,} test graphs are of a class that their training set lacks{hint}")
    return plan
