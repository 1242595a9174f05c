"""Making Ctrl-C count wherever it lands."""

import _thread
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType


class _PressedAgain:
    """Presses Ctrl-C as it is dropped, which for the result of a hook is just after the hook has ended."""

    __del__ = staticmethod(_thread.interrupt_main)


@contextmanager
def prompt_interrupts() -> Iterator[None]:
    """Within this block, Ctrl-C always ends in `KeyboardInterrupt`. It serves as a decorator too.

    Python drops an exception that is raised in a finalizer or in a callback from C, of which JAX and LLVM have
    many, and compiled code may turn it into another one. A handler of the user's own is left in charge.
    """
    in_main = threading.current_thread() is threading.main_thread()
    if not in_main or signal.getsignal(signal.SIGINT) is not signal.default_int_handler:
        yield
        return
    pressed, usual_hook = False, sys.unraisablehook

    def handle(number: int, frame: FrameType | None) -> None:
        nonlocal pressed
        pressed = True
        raise KeyboardInterrupt

    def hook(dropped: "sys.UnraisableHookArgs") -> object:
        return _PressedAgain() if dropped.exc_type is KeyboardInterrupt else usual_hook(dropped)

    try:
        signal.signal(signal.SIGINT, handle)
        sys.unraisablehook = hook
        yield
    except Exception:
        if not pressed:
            raise
    finally:
        sys.unraisablehook = usual_hook
        signal.signal(signal.SIGINT, signal.default_int_handler)
    if pressed:
        raise KeyboardInterrupt
