"""What a user can say about a file, and what a reader reports back."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from jaxwl._core.errors import InputError
from jaxwl._graphs.fields import Fields, Names, listed


@dataclass(frozen=True)
class ReadOptions(Fields):
    """The options of `jaxwl.read`, which describes each."""

    format: str | None = None
    target: Names = None
    id_column: str | None = None
    smiles_column: str | None = None
    columns: Sequence[str] | None = None
    skip_invalid: bool = False
    with_targets: bool = True  # a job that only embeds need not hold them

    def refuse(self, place: object, form: str, *, but: Collection[str] = ()) -> None:
        """Refuse the options that name values, except those in `but`: a format that lacks them ignores none."""
        for name in ("label", "attributes", "mass", "weight", "edge_label", "target"):
            if name not in but and not isinstance(getattr(self, name), bool | None):
                raise InputError(f"{place}: {form} has no values for --{name.replace('_', '-')} to name")
        if "label" not in but:
            self.node_signals(None, None, str(place))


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
