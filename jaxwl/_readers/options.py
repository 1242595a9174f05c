"""What a user can say about a file, and what a reader reports back."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from jaxwl._core.errors import InputError, check_choice
from jaxwl._graphs.fields import Fields, Names, listed

SIGNALS = ("auto", "labels", "attributes", "both", "none")


@dataclass(frozen=True)
class ReadOptions(Fields):
    """The options of `jaxwl.read`, which describes each."""

    signals: str = "auto"
    format: str | None = None
    target: Names = None
    id_column: str | None = None
    smiles_column: str | None = None
    columns: Sequence[str] | None = None
    skip_invalid: bool = False
    with_targets: bool = True  # a job that only embeds need not hold them

    def __post_init__(self) -> None:
        check_choice("signals", self.signals, SIGNALS)
        for name, kind in (("label", "labels"), ("attributes", "attributes")):
            if getattr(self, name) is not None and self.signals not in ("auto", "both", kind):
                raise InputError(f"--{name} names a signal that --signals {self.signals} leaves out")

    def node_signals(self, label: Names, attributes: Names, place: str) -> tuple[Names, Names]:
        """The names of the labels and attributes to load, given those that a file offers by default."""
        if self.signals == "auto":
            if self.label is not None or self.attributes is not None:
                return self.label, self.attributes
            return label, None if label else attributes
        chosen = []
        for kind, names in (("labels", self.label or label), ("attributes", self.attributes or attributes)):
            wanted = self.signals in (kind, "both")
            if wanted and not names:
                raise InputError(f"{place}: has no node {kind}, which --signals {self.signals} asks for")
            chosen.append(names if wanted else None)
        return chosen[0], chosen[1]

    def refuse(self, place: object, form: str, *, but: Collection[str] = ()) -> None:
        """Refuse the options that name values, except those in `but`: a format that lacks them ignores none."""
        for name in ("label", "attributes", "mass", "weight", "edge_label", "target"):
            if name not in but and getattr(self, name) is not None:
                raise InputError(f"{place}: {form} has no values for --{name.replace('_', '-')} to name")
        if "label" not in but:
            self.node_signals(None, None, str(place))

    def edge_labels(self, default: Names) -> Names:
        return self.edge_label or (None if self.signals == "none" else default)


@dataclass
class Report:
    """What a reader found beside the graphs."""

    format: str = ""
    total: int | None = None  # graphs, where a format tells before they are read
    remarks: list[str] = field(default_factory=list)
    unused: dict[str, None] = field(default_factory=dict)  # an ordered set of names

    def offer(self, available: Collection[str], *used: Names) -> None:
        """Record the values in the file that no option chose."""
        taken = {name for names in used for name in listed(names)}
        self.unused |= dict.fromkeys(name for name in available if name not in taken)
