"""What an index or estimator remembers of how its graphs were read, so that later ones are read alike."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from typing import Any, TypeVar

import numpy as np

from jaxwl._core.errors import InputError
from jaxwl._core.storage import PathLike
from jaxwl._graphs import GraphSet, Signals
from jaxwl._graphs.fields import DEFAULTS, Fields, listed
from jaxwl._graphs.labels import version1_codes
from jaxwl._graphs.options import rescaled
from jaxwl._inputs import options_of, to_graph_set
from jaxwl._inputs.items import is_frame, is_path, is_smiles
from jaxwl._readers import ReadOptions, Report, read_chunks

Result = TypeVar("Result")

# Options that say what a graph is. Others, such as `target` and `skip_invalid`, hold for one file only.
_MEANING = frozenset(vars(DEFAULTS)) - {"remembered"}
_LAYOUT = ("format", "columns", "smiles_column", "separator", "decimal_comma")  # a later file may differ
_NAMES = ("label", "attributes", "mass", "weight", "edge_label")
_COMMON_LABELS = 64  # how many label codes are kept
_SAMPLED_LABELS = 4096
_TELLING_NODES = 100  # so many nodes without one common label are no accident


@dataclass(frozen=True)
class Recipe:
    """The input options of the first graphs, their kinds of signal, and their most common labels."""

    options: Mapping[str, Any]  # keywords of `ReadOptions`, as JSON holds them
    signals: Signals
    common_labels: tuple[int, ...] = ()
    known: bool = False  # whether `options` made the labels, or the graphs came with them
    common_edge_labels: tuple[int, ...] = ()

    @classmethod
    def fit(cls, data: Any, fields: Fields = DEFAULTS, **options: Any) -> tuple["Recipe", GraphSet]:
        """Read the first graphs. Those that are read already bring their own options."""
        graphs = to_graph_set(data, options_of(fields.given() | options))
        given = (graphs.options or DEFAULTS).given()
        kept = {name: x for name, x in given.items() if name in _MEANING - {"version"} or name in _LAYOUT}
        kept["attribute_scale"] = graphs.attribute_scale
        if kept.get("signals", "auto") in ("auto", "all"):
            kept["signals"] = "auto" if {"label", "attributes"} & kept.keys() else _choice_of(graphs.signals)
        known = isinstance(graphs.options, ReadOptions) or "label" in kept
        return cls(
            kept, graphs.signals, _most_common(graphs.labels), known, _most_common(graphs.edge_labels)
        ), graphs

    def to_json(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "signals"}

    @classmethod
    def from_json(
        cls, stored: Mapping[str, Any] | None, signals: Signals, graphs: GraphSet | None = None
    ) -> "Recipe":
        """What `to_json` gave. A version 1 file has nothing, and gets the defaults of its release."""
        if stored is None:
            labels = () if graphs is None else _most_common(graphs.labels)
            return cls({"version": 1, "signals": _choice_of(signals)}, signals, labels)
        try:
            options: dict[str, Any] = {
                name: tuple(x) if isinstance(x, list) else x for name, x in stored["options"].items()
            }
            labels, edge_labels = (
                tuple(np.array(stored[name], np.int64).reshape(-1).tolist())
                for name in ("common_labels", "common_edge_labels")
            )
            ReadOptions(**options)
            return cls(options, signals, labels, bool(stored["known"]), edge_labels)
        except (AttributeError, KeyError, OverflowError, TypeError, ValueError) as error:
            raise InputError(f"its input options are damaged ({error})") from error

    def completed(self, fields: Fields = DEFAULTS) -> ReadOptions:
        """The remembered options, for whatever `fields` leaves open."""
        options: dict[str, Any] = {
            name: value for name, value in self.options.items() if name in _MEANING
        } | fields.given()
        if fields.attribute_scale == "auto":
            options["attribute_scale"] = self.options.get("attribute_scale", 1.0)
        return replace(ReadOptions(**options), remembered=True)

    def apply(self, data: Any, name: str, fields: Fields = DEFAULTS) -> GraphSet:
        """Later graphs, read like the first, or refused if they cannot compare. Errors call them `name`."""
        data = [data] if is_smiles(data) else data
        if is_path(data) or is_frame(data):
            return self._checked(self._laid_out(partial(to_graph_set, data), fields), name)
        return self._checked(to_graph_set(data, self.completed(fields)), name)

    def stream(
        self, path: PathLike, name: str, fields: Fields = DEFAULTS, report: Report | None = None
    ) -> Iterator[GraphSet]:
        """`apply` for a file that may be larger than memory, a chunk at a time."""

        def started(options: ReadOptions) -> Iterator[GraphSet]:
            chunks = (replace(chunk, options=options) for chunk in read_chunks(path, options, report))
            return chain([next(chunks)], chunks)

        return (self._checked(chunk, name) for chunk in self._laid_out(started, fields))

    def _laid_out(self, read: Callable[[ReadOptions], Result], fields: Fields) -> Result:
        """Read a later table as it is, or else as laid out like the first."""
        options = self.completed(fields)
        layout = {key: x for key, x in self.options.items() if key in _LAYOUT and key not in options.given()}
        attempts = [options, replace(options, **layout)][: 1 + bool(layout)]
        errors = []
        # A named column comes first, since the table may have one called "smiles" too.
        for attempt in attempts[:: -1 if "smiles_column" in layout else 1]:
            try:
                return read(attempt)
            except InputError as error:
                errors.append(error)
        raise errors[0]

    def _checked(self, graphs: GraphSet, name: str) -> GraphSet:
        if not len(graphs):
            return graphs
        graphs = rescaled(graphs, self.options.get("attribute_scale", 1.0))  # whatever `fields` asked for
        if self.options.get("version") == 1:
            graphs = _as_in_version1(graphs)
        self.signals.require(graphs.signals, "the first graphs", name)
        self._require_same_options(graphs, name)
        self._require_same_labels(graphs, name)
        return graphs

    def _require_same_options(self, graphs: GraphSet, name: str) -> None:
        if graphs.options is None:
            return
        for option in _NAMES:
            mine, theirs = self.options.get(option), getattr(graphs.options, option)
            if (
                isinstance(mine, str | tuple)
                and isinstance(theirs, str | tuple)
                and listed(mine) != listed(theirs)
            ):
                raise self._differ(name, f"were read with {option}={theirs!r}", option)
        theirs = graphs.options
        if self.options.get("version") == 1 or not self.options.keys() & {"weight", "weight_scale"}:
            return
        if self.options.get("weight") is not False:
            if theirs.weight_scale != self.options.get("weight_scale", 1):
                raise self._differ(
                    name, f"were read with weight_scale={theirs.weight_scale!r}", "weight_scale"
                )
            if graphs.weights is None and len(graphs.neighbors) and not theirs.chooses_weights:
                raise self._differ(name, "were read without weights", "weight")

    def _require_same_labels(self, graphs: GraphSet, name: str) -> None:
        """Unseen labels are fine. None in common, with a sign that they were made otherwise, is not."""
        own = graphs.options
        renamed = own is not None and listed(own.edge_label) != listed(self.options.get("edge_label"))
        if renamed and _shares_none(graphs.edge_labels, self.common_edge_labels):
            raise self._differ(name, "have edge labels that were plainly built another way", "edge_label")
        if graphs.labels is None or not _shares_none(graphs.labels, self.common_labels):
            return
        common = np.array(self.common_labels)
        mine, theirs = _is_whole(common), _is_whole(graphs.labels)
        differ = (mine.all() and not theirs.any()) or (theirs.all() and not mine.any())
        if self.known and graphs.options is not None:
            differ |= listed(graphs.options.label) != listed(self.options.get("label"))
        elif graphs.node_count >= _TELLING_NODES and len(common) < _COMMON_LABELS:
            differ |= not mine.any()
        if differ:
            raise self._differ(name, "have labels that were plainly built another way", "label")

    def _differ(self, name: str, cause: str, option: str) -> InputError:
        flag = "--" + option.replace("_", "-")
        if option not in self.options:
            return InputError(
                f"{name} {cause}, unlike the first graphs; read both with the same {flag} ({option}=)"
            )
        return InputError(
            f"{name} {cause}, but the first graphs were read with {option}={self.options[option]!r}; "
            f"read both with the same {flag} ({option}=), or pass the file or the raw graphs"
        )


def _choice_of(signals: Signals) -> str:
    """The value of `signals=` that loads these from an input that has more."""
    return "auto" if not signals.attribute_width else "both" if signals.labels else "attributes"


def _sample(codes: np.ndarray) -> np.ndarray:
    return codes[:: 1 + len(codes) // _SAMPLED_LABELS]


def _most_common(codes: np.ndarray | None) -> tuple[int, ...]:
    if codes is None:
        return ()
    codes, counts = np.unique(_sample(codes), return_counts=True)
    return tuple(codes[np.argsort(-counts, kind="stable")[:_COMMON_LABELS]].tolist())


def _shares_none(codes: np.ndarray | None, common: tuple[int, ...]) -> bool:
    if codes is None or not len(codes) or not common:
        return False
    return not np.isin(_sample(codes), common).any()


def _is_whole(codes: np.ndarray) -> np.ndarray:
    """Whether codes stand for whole numbers, and are no digests of text or rows."""
    return (codes > -(2**32)) & (codes < 2**32)


def _as_in_version1(graphs: GraphSet) -> GraphSet:
    """That release coded large numbers otherwise, and read no weights that were not named."""
    labels = {name: version1_codes(x) for name, x in graphs.arrays().items() if name.endswith("labels")}
    own = graphs.options
    unnamed = own is not None and own.version > 1 and not own.chooses_weights
    return replace(graphs, weights=None if unnamed else graphs.weights, **labels)  # type: ignore[arg-type]
