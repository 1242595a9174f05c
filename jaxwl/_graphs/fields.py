"""The user's choice among the named values of a graph."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from jaxwl._core.errors import InputError

Names: TypeAlias = str | Sequence[str] | None


@dataclass(frozen=True)
class Fields:
    """Which named values of a graph to use, and how. `as_graphs` describes each."""

    label: Names = None
    attributes: Names = None
    mass: str | None = None
    weight: str | None = None
    edge_label: Names = None
    symmetrize: bool = False
    attribute_scale: float = 1.0

    def node_names(self) -> dict[str, Names]:
        """The names given for node values, by keyword of `build_graphs`."""
        names = {"labels": self.label, "attributes": self.attributes, "masses": self.mass}
        return {key: name for key, name in names.items() if listed(name)}

    def edge_names(self) -> dict[str, Names]:
        names = {"weights": self.weight, "edge_labels": self.edge_label}
        return {key: name for key, name in names.items() if listed(name)}


def listed(names: Names) -> list[str]:
    if names is None:
        return []
    return list(names) if isinstance(names, Sequence) and not isinstance(names, str) else [names]


def missing_name(place: str, name: str, found: Iterable[object]) -> InputError:
    return InputError(
        f"{place}: has no value named {name!r} (it has {', '.join(map(repr, found)) or 'none'})"
    )
