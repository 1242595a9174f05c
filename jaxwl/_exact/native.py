"""What the compiled solvers share: raw pointers, and masses as integers.

The solvers run hundreds of millions of times on a handful of points. An array argument would cost them a
reference count, seven registers and a test for negative indices, so they take pointers.
"""

from collections.abc import Callable
from typing import Any, TypeAlias

from numba import extending, types

Pointer: TypeAlias = Any
intrinsic: Callable[[Any], Any] = extending.intrinsic  # callers leave out the first argument

# Masses are whole multiples of 1 / UNIT. Their sums are then exact, and no flow is lost to rounding.
UNIT = 2.0**61


@intrinsic
def pointer(typing_context: Any, array: Any) -> Any:
    """The first element of a contiguous array, which the caller must keep alive."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return context.make_array(array)(context, builder, arguments[0]).data

    return types.CPointer(array.dtype)(array), generate


@intrinsic
def shifted(typing_context: Any, start: Any, count: Any) -> Any:
    """The pointer `count` elements past `start`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.gep(arguments[0], [arguments[1]])

    return start(start, types.intp), generate


@intrinsic
def is_set(typing_context: Any, flag: Any) -> Any:
    """Whether another thread has raised the int64 `flag`. The load is atomic, so no loop hoists it."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        value = builder.load_atomic(arguments[0], "monotonic", 8)
        return builder.icmp_signed("!=", value, value.type(0))

    return types.boolean(flag), generate


@intrinsic
def lowest_bit(typing_context: Any, bits: Any) -> Any:
    """The position of the lowest set bit."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], context.get_constant(types.boolean, True))

    return types.int64(types.int64), generate
