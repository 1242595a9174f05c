"""What TU and OGB data sets share: one file for each kind of value, chosen by its name."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from jaxwl._core.errors import InputError
from jaxwl._graphs.fields import Names, listed
from jaxwl._readers.cells import is_number, shown, typed_targets
from jaxwl._readers.files import File
from jaxwl._readers.numbers import Rows
from jaxwl._readers.options import ReadOptions, Report


@dataclass(frozen=True)
class Parts:
    place: str
    files: Mapping[str, File]

    def first_of(self, *names: str) -> str | None:
        return next((name for name in names if name in self.files), None)

    def rows(self, names: Names, kind: str, width: int | None = None) -> Rows:
        name, *others = listed(names)
        if others:
            raise InputError(f"{self.place}: an option can name one part of this data set, not several")
        if name.lower() not in self.files:
            raise InputError(f"{self.place}: has no part named {name!r} (it has {', '.join(self.files)})")
        return Rows(self.files[name.lower()], kind, width)

    def values(
        self, options: ReadOptions, report: Report, defaults: tuple[Names, Names, Names], *structure: Names
    ) -> tuple[dict[str, Rows], dict[str, Rows]]:
        """Node and edge values by keyword of `build_graphs`. `defaults`: labels, attributes, edge labels."""
        label, attributes = options.node_signals(*defaults[:2], self.place)
        edge_label = options.edge_labels(defaults[2])
        report.offer(self.files, label, attributes, edge_label, options.mass, options.weight, *structure)

        def opened(**wanted: Names) -> dict[str, Rows]:
            kinds = {key: "label" if key.endswith("labels") else "real" for key in wanted}
            return {key: self.rows(name, kinds[key]) for key, name in wanted.items() if name}

        return (
            opened(labels=label, attributes=attributes, masses=options.mass),
            opened(weights=options.weight, edge_labels=edge_label),
        )

    def targets(self, name: Names, count: int, *, real: bool = False) -> np.ndarray | None:
        """One target, or a row of them, for each of at least `count` graphs."""
        if name is None:
            return None
        with suppress(InputError):  # complete tables of numbers, which are the rule, parse much faster
            numbers = self.rows(name, "plain").whole()
            if len(numbers) >= count:
                numbers = numbers.astype(np.float64) if real else numbers
                return numbers[:, 0] if numbers.shape[1] == 1 else numbers
        rows = self.rows(name, "text")
        cells = rows.whole()
        if len(cells) < count:
            # A missing target is a blank line, which counts only where the file would be too short without.
            rows = Rows(rows.file, "text", keep_blanks=True)
            if len(padded := rows.whole()) < count or any(padded[count:].ravel().tolist()):
                raise InputError(f"{rows.file}: has {len(cells):,} rows, but there are {count:,} graphs")
            cells = padded[:count]
        elif len(cells) > count and not is_number(str(cells[0, 0])):
            raise InputError(
                f"{rows.place(0)}: {shown(str(cells[0, 0]))} looks like a title, since the file has "
                f"{len(cells):,} rows for {count:,} graphs"
            )
        targets = typed_targets(cells.T, rows.place)
        return targets.astype(np.float64) if real and targets.dtype.kind == "i" else targets
