"""The input options: the user's choice among the named values of a graph, and their scales."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields
from numbers import Real
from typing import Any, Literal, TypeAlias

from jaxwl._core.errors import InputError, check_choice
from jaxwl._core.storage import FORMAT_VERSION

Names: TypeAlias = str | Sequence[str] | None

SIGNALS = ("auto", "all", "labels", "attributes", "both", "none")


@dataclass(frozen=True)
class Fields:
    """Which named values of a graph to use, and how. `as_graphs` describes all but the last two."""

    label: Names = None
    attributes: Names = None
    mass: str | None = None
    weight: str | bool | None = None
    edge_label: Names = None
    symmetrize: bool = False
    attribute_scale: float | Literal["auto"] = 1.0
    weight_scale: float = 1.0
    signals: str = "auto"
    remembered: bool = False  # by an index or estimator, so the graphs may have been read with them already
    version: int = FORMAT_VERSION  # whose defaults hold: version 1 read no weights unless they were named

    def __post_init__(self) -> None:
        check_choice("signals", self.signals, SIGNALS)
        for name in ("label", "attributes", "edge_label"):
            if isinstance(names := getattr(self, name), list):
                object.__setattr__(self, name, tuple(names))
        for name, kind in (("label", "labels"), ("attributes", "attributes")):
            if getattr(self, name) is not None and self.signals not in ("auto", "all", "both", kind):
                raise InputError(f"--{name} names a signal that --signals {self.signals} leaves out")
        if not _is_scale(self.weight_scale):
            raise InputError(f"weight_scale must be a positive number, not {self.weight_scale!r}")
        if not (_is_scale(scale := self.attribute_scale) or (isinstance(scale, str) and scale == "auto")):
            raise InputError(f'attribute_scale must be a positive number or "auto", not {scale!r}')

    @property
    def fixed_scale(self) -> float:
        """The factor for attributes as they are read. "auto" is fitted later, once all are there."""
        return 1.0 if isinstance(self.attribute_scale, str) else float(self.attribute_scale)

    @property
    def chooses_weights(self) -> bool:
        """Whether the user asked for the weights, which are then taken as they are."""
        return self.weight is not False and (self.weight is not None or self.weight_scale != 1)

    def given(self) -> dict[str, Any]:
        """The options that differ from their defaults."""
        return {x.name: value for x in fields(self) if (value := getattr(self, x.name)) != x.default}

    def weight_name(self, available: Iterable[object], default: str = "weight") -> str | None:
        """The name of the edge value that holds weights. A chosen one is returned even if it is missing."""
        if not isinstance(self.weight, bool | None):
            return self.weight
        if self.weight is False or (self.version == 1 and not self.chooses_weights):
            return None
        found = [name for name in available if isinstance(name, str) and name.lower() == default]
        # The largest is the one in lower case.
        return max(found, default=default if self.chooses_weights else None)

    def node_names(self) -> dict[str, Names]:
        """The names given for node values, by keyword of `build_graphs`."""
        names = {"labels": self.label, "attributes": self.attributes, "masses": self.mass}
        return {key: name for key, name in names.items() if name is not None and listed(name)}

    def edge_names(self) -> dict[str, Names]:
        names = {"weights": None if isinstance(self.weight, bool) else self.weight}
        return {key: x for key, x in (names | {"edge_labels": self.edge_label}).items() if listed(x)}

    def node_signals(self, label: Names, attributes: Names, place: str) -> tuple[Names, Names]:
        """The names of the labels and attributes to load, given those that an input offers by default."""
        if self.signals in ("auto", "all"):
            if self.label is not None or self.attributes is not None:
                return self.label, self.attributes
            return label, None if label and self.signals == "auto" else attributes
        chosen = []
        for kind, names in (("labels", self.label or label), ("attributes", self.attributes or attributes)):
            wanted = self.signals in (kind, "both")
            if wanted and not names:
                if self.remembered:  # the index or estimator will say what differs
                    return label, attributes
                raise InputError(f"{place}: has no node {kind}, which --signals {self.signals} asks for")
            chosen.append(names if wanted else None)
        return chosen[0], chosen[1]

    def edge_labels(self, default: Names) -> Names:
        return self.edge_label or (None if self.signals == "none" else default)


def _is_scale(value: object) -> bool:
    return isinstance(value, float | Real) and 0 < float(value) < math.inf


DEFAULTS = Fields()
CHOSEN_WEIGHTS = Fields(weight=True)


def listed(names: Names) -> list[str]:
    if names is None:
        return []
    return list(names) if isinstance(names, Sequence) and not isinstance(names, str) else [names]


def missing_name(place: str, name: str, found: Iterable[object]) -> InputError:
    return InputError(
        f"{place}: has no value named {name!r} (it has {', '.join(map(repr, found)) or 'none'})"
    )
