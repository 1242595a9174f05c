"""The edge lists that NetworkX writes by default: two names, never quoted, and a dictionary of values."""

import ast
import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from jaxwl._core.errors import InputError
from jaxwl._graphs.fields import missing_name
from jaxwl._readers.cells import Batch, batch_of, shown
from jaxwl._readers.edge_layout import value_names
from jaxwl._readers.table import Row, Table

_DICTIONARY = re.compile(r"([ \t,;|])(\{(?:['\"].*)?\})$")


def edge_of(line: str) -> list[str] | None:
    """Both names and the dictionary, if the line holds just these."""
    match = (line := line.strip()).endswith("}") and _DICTIONARY.search(line)
    return [*names, match[2]] if match and len(names := line[: match.start()].split(match[1])) == 2 else None


class DictionaryTable(Table):
    """Has a column for the weight, and one for each value that an option names."""

    def scan(self) -> None:
        self.header = Row(0, list(dict.fromkeys(["source", "target", "weight", *value_names(self)])))
        self.sample, self.separator = [self.header], " "

    def batches(self, width: int, kind: str = "string", blanks: bool = False) -> Iterator[Batch]:
        values = lru_cache(maxsize=1 << 12)(self._values)
        for first, block in self.file.blocks():
            plain = block.replace(" {}\n", " 1\n").replace(" {'weight': ", " ").replace("}\n", "\n")
            usual = width == 3 and not any(mark in plain for mark in '"#({')  # at most a weight
            if usual and (batch := self._regular(first, plain, width, kind, blanks)):
                yield batch
                continue
            rows = []
            for number, line in enumerate(block.split("\n"), first):
                try:
                    if edge := edge_of(line):
                        rows.append((number, edge[0], edge[1], *values(edge[2])))
                    elif line.strip()[:1] not in "#":
                        raise ValueError
                except InputError as error:
                    raise InputError(f"{self.place(number)}{error}") from None
                except (ValueError, SyntaxError, AttributeError, IndexError, MemoryError, RecursionError):
                    cause = "is not two names and a dictionary; write names that hold spaces with tabs between them"
                    raise InputError(f"{self.place(number)}: {shown(line)} {cause}") from None
            yield from [batch_of(rows)] * bool(rows)

    def _values(self, text: str) -> list[str]:
        """Python parses the dictionary, and does not run it. A call is a NumPy scalar, as in np.float64(0.5)."""
        if "weight" not in text and not value_names(self):
            return ["1"]
        tree: Any = ast.parse(text[:10_000], mode="eval").body
        record = {key.value: value for key, value in zip(tree.keys, tree.values, strict=True)}
        if absent := [name for name in value_names(self) if name not in record]:
            raise missing_name("", absent[0], record)
        nodes = [record.get(name, ast.Constant(1)) for name in self.sample[0].cells[2:]]
        nodes = [node.args[0] if isinstance(node, ast.Call) else node for node in nodes]
        return [str(node.value) if isinstance(node, ast.Constant) else ast.unparse(node) for node in nodes]
