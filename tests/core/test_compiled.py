"""What jaxwl adds to Numba: a cache that notices other files, and Ctrl-C."""

import gc
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

import jaxwl
from jaxwl._core.compiled import compiled
from jaxwl._core.interrupts import prompt_interrupts

_CALLEE = """from jaxwl._core.compiled import compiled
STEP = {0}
@compiled
def scaled(x): return x * {0}
@compiled
def negated(x): return -x
"""
_CALLER = """from jaxwl._core.compiled import compiled
from solvers.callee import STEP, negated, scaled
@compiled
def by_function(x): return scaled(x)
@compiled
def by_constant(x): return x + STEP
@compiled
def unchanged(x): return negated(x)
print([(f(10), len(f.stats.cache_hits)) for f in (by_function, by_constant, unchanged)])
"""


def test_the_cache_goes_stale_with_all_that_it_was_compiled_from(tmp_path):
    (package := tmp_path / "solvers").mkdir()
    (package / "caller.py").write_text(_CALLER)
    code = f"import sys; sys.path.insert(0, {str(Path(jaxwl.__file__).parents[1])!r}); import solvers.caller"
    for number, expected in ((2, [(20, 0), (12, 0), (-10, 0)]), (3, [(30, 0), (13, 0), (-10, 1)])):
        (package / "callee.py").write_text(_CALLEE.format(number))
        found = subprocess.check_output([sys.executable, "-B", "-c", code], cwd=tmp_path, text=True)
        assert found.strip() == str(expected)


@compiled
def _two_arrays(steps):
    value = 1.0
    for _ in range(steps):
        value = np.sin(value) + 1
    return np.full(1, value), np.full(1, value)


def test_ctrl_c_in_a_compiled_call_is_a_keyboard_interrupt():
    _two_arrays(1)
    usual = signal.signal(signal.SIGVTALRM, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            signal.setitimer(signal.ITIMER_VIRTUAL, 0.02)
            while True:
                _two_arrays(10**7)
    finally:
        signal.signal(signal.SIGVTALRM, usual)


@pytest.fixture
def usual_handler():
    """A run in the background starts with Ctrl-C ignored."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    assert signal.signal(signal.SIGINT, before) is signal.default_int_handler


def test_ctrl_c_in_a_callback_is_not_dropped(usual_handler):
    def callback(phase, info):
        gc.callbacks.remove(callback)
        signal.raise_signal(signal.SIGINT)

    reached = False
    with pytest.raises(KeyboardInterrupt), prompt_interrupts():
        gc.callbacks.append(callback)
        gc.collect(0)
        time.sleep(0)
        reached = True
    assert not reached


def test_ctrl_c_is_not_turned_into_another_error(usual_handler):
    with pytest.raises(KeyboardInterrupt), prompt_interrupts():
        try:
            signal.raise_signal(signal.SIGINT)
        except KeyboardInterrupt:
            raise ImportError("initialization failed") from None
    with pytest.raises(ImportError), prompt_interrupts():
        raise ImportError
