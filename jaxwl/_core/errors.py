"""The error for bad input, the warning for input left out, and the checks on arguments that calls share."""

import inspect
import warnings
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from numbers import Integral
from typing import Any, TextIO


class InputError(ValueError):
    """Input that jaxwl cannot use. The message is one line that names the place and the cause."""


class InputWarning(UserWarning):
    """jaxwl left out a part of an input. The message says what, and which option would settle it."""


def tell(message: str) -> None:
    """Issue an `InputWarning` at the caller's own line."""
    frame, level = inspect.currentframe(), 1
    while frame and frame.f_back and frame.f_globals.get("__name__", "").startswith(("jaxwl.", "contextlib")):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, InputWarning, stacklevel=level)


@contextmanager
def showing_remarks(show: Callable[[str], None]) -> Iterator[None]:
    """Hand each distinct `InputWarning` to `show` as bare text. For commands, as it affects all threads."""
    shown: set[str] = set()
    usual = warnings.showwarning

    def route(
        message: Warning | str,
        category: type[Warning],
        filename: str,
        lineno: int,
        file: TextIO | None = None,
        line: str | None = None,
    ) -> None:
        if not issubclass(category, InputWarning):
            usual(message, category, filename, lineno, file, line)
        elif str(message) not in shown:
            shown.add(str(message))
            show(str(message))

    with warnings.catch_warnings(action="always", category=InputWarning):
        warnings.showwarning = route
        yield


def check_integer(name: str, value: Any, *, minimum: int = 0, maximum: int | None = None) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < minimum:
        raise InputError(f"{name} must be an integer of at least {minimum}, not {value!r}")
    if maximum is not None and int(value) > maximum:
        raise InputError(f"{name} is {value}, above the limit of {maximum:,}")
    return int(value)


def check_choice(name: str, value: Any, choices: Collection[str]) -> str:
    if not isinstance(value, str) or value not in choices:
        raise InputError(f"{name} must be one of {', '.join(choices)}, not {value!r}")
    return value
