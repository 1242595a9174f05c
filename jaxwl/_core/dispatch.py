"""Two repairs to Numba's dispatcher: a cache that notices changes in other files, and Ctrl-C."""

import hashlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numba
import numpy as np
from numba.core.caching import FunctionCache
from numba.core.registry import CPUDispatcher

from jaxwl._core.interrupts import prompt_interrupts


def dispatcher(function: Callable[..., Any], options: Mapping[str, Any]) -> Callable[..., Any]:
    result: Any = numba.njit(**options)(function)
    if isinstance(result, CPUDispatcher):  # not so under NUMBA_DISABLE_JIT
        result.__class__ = _Dispatcher
        with suppress(RuntimeError):  # neither the install nor the user's cache folder is writable
            result._cache = _Cache(function, result)  # type: ignore[attr-defined]
    return result


class _Dispatcher(CPUDispatcher):
    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        try:
            return super().__call__(*arguments, **keywords)
        except SystemError as error:
            # Numba calls back into Python to return an array, and does not look whether that raised.
            cause: BaseException | None = error
            while isinstance(cause, SystemError):
                cause = cause.__cause__ or cause.__context__
            raise cause or error from None

    def _compile_for_args(self, *arguments: Any, **keywords: Any) -> Any:
        with prompt_interrupts():
            return super()._compile_for_args(*arguments, **keywords)  # type: ignore[misc]


class _Cache(FunctionCache):
    """Numba watches a function's own file only, though it builds in the functions and constants of others."""

    def __init__(self, function: Callable[..., Any], owner: CPUDispatcher) -> None:
        super().__init__(function)
        self._owner, self._package = owner, function.__module__.partition(".")[0]

    def _index_key(self, sig: object, codegen: object) -> tuple[object, ...]:
        facts = repr(list(_facts(self._owner, self._package, set())))
        return (*super()._index_key(sig, codegen), hashlib.sha256(facts.encode()).hexdigest())


def _facts(value: object, package: str, seen: set[int]) -> Iterator[object]:
    """All that compiled code can take from `value`, in a form that is the same in every process."""
    if isinstance(value, CPUDispatcher):
        yield sorted((name, repr(x)) for name, x in value.targetoptions.items())
    value = getattr(value, "__wrapped__", value)  # the source of a compiled function or an intrinsic
    if isinstance(value, FunctionType) and value.__module__.partition(".")[0] == package:
        yield value.__qualname__
        if id(value) not in seen:
            seen.add(id(value))
            cells = tuple(cell.cell_contents for cell in value.__closure__ or ())
            yield from _facts(
                (value.__code__, value.__defaults__, cells, *_globals(value, package)), package, seen
            )
    elif isinstance(value, CodeType):
        yield value.co_code, value.co_names
        yield from _facts(value.co_consts, package, seen)
    elif isinstance(value, tuple):
        yield len(value)
        for item in value:
            yield from _facts(item, package, seen)
    elif isinstance(value, np.ndarray):
        yield value.dtype.str, value.shape, value.tobytes()
    elif isinstance(value, int | float | complex | str | bytes | np.generic | np.dtype | None):
        yield value
    else:
        yield getattr(value, "__name__", type(value).__name__), getattr(value, "_fields", None)


def _globals(function: FunctionType, package: str) -> list[object]:
    """The global values that a function names, and those that it names in the package's modules."""
    names = sorted(set(_names(function.__code__)))
    found = [function.__globals__[name] for name in names if name in function.__globals__]
    modules = [x for x in found if isinstance(x, ModuleType) and x.__name__.partition(".")[0] == package]
    return found + [vars(module)[name] for module in modules for name in names if name in vars(module)]


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)
