"""What a user can say about a file, and what a reader reports back."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from jaxwl._core.errors import InputError, check_choice
from jaxwl._graphs.fields import Fields, Names, listed

SEPARATORS = {"tab": "\t", "semicolon": ";", "comma": ",", "bar": "|", "space": " "}  # in the order tried
_SHOWN_NAMES = 8


@dataclass(frozen=True)
class ReadOptions(Fields):
    """The options of `jaxwl.read`, which describes each."""

    format: str | None = None
    target: Names = None
    id_column: str | None = None
    smiles_column: str | None = None
    columns: Sequence[str] | None = None
    separator: str | None = None
    decimal_comma: bool = False
    skip_invalid: bool = False
    with_targets: bool = True  # a job that only embeds need not hold them

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.separator not in (None, *SEPARATORS.values()):
            check_choice("the separator", self.separator, SEPARATORS)
        if isinstance(self.format, str):
            object.__setattr__(self, "format", self.format.lower())
        if isinstance(self.columns, str):
            object.__setattr__(self, "columns", tuple(self.columns.split(",")))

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

    warn: bool = False  # whether to tell the caller what was left out, as nobody will look here
    format: str = ""
    total: int | None = None  # graphs, where a format tells before they are read
    target_names: list[str] = field(default_factory=list)  # where no option named them
    remarks: list[str] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)  # remarks on rows, graphs and files that were dropped
    skipped_rows: list[int] = field(default_factory=list)  # of a table of molecules, from 0
    unused: dict[str, None] = field(default_factory=dict)  # an ordered set of names

    def offer(self, available: Collection[str], *used: Names) -> None:
        """Record the values in the file that no option chose."""
        taken = {name for names in used for name in listed(names)}
        self.unused |= dict.fromkeys(name for name in available if name not in taken)

    def unused_remarks(self) -> list[str]:
        names = list(self.unused)
        more = f" and {len(names) - _SHOWN_NAMES} more" * (len(names) > _SHOWN_NAMES)
        return ["not using " + ", ".join(names[:_SHOWN_NAMES]) + more] * bool(names)
