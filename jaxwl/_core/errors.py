"""The error for bad input, and the checks on arguments that many calls share."""

from collections.abc import Collection
from numbers import Integral
from typing import Any


class InputError(ValueError):
    """Input that jaxwl cannot use. The message is one line that names the place and the cause."""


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
