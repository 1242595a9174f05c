import math
from functools import partial

import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from jaxwl._device.segments import exact_sums, running_sums
from jaxwl._device.sorting import descending_order, sort_descending
from jaxwl._graphs import offsets_of


@partial(jax.jit, static_argnums=3)
@partial(jax.vmap, in_axes=(1, None, None, None), out_axes=1)
def sorted_and_summed(values, ranks, lengths, native):
    order = descending_order(values, ranks, lengths, native)
    return sort_descending(values, ranks, lengths, native), values[order], running_sums(values, ranks)


@pytest.mark.parametrize("native", [False, True])
@given(seed=st.integers(0, 2**32))
def test_sort_and_running_sums_stay_within_runs(native, seed):
    rng = np.random.default_rng(seed)
    lengths = np.diff(np.unique(np.r_[0, rng.integers(200, size=rng.integers(12)), 200]))
    starts = offsets_of(lengths)
    ranks, values = np.arange(200) - starts[:-1].repeat(lengths), rng.integers(50, size=(200, 3)).astype("f4")
    runs = np.split(values, starts[1:-1])
    found, ordered, sums = sorted_and_summed(values, ranks, lengths.repeat(lengths), native)
    assert np.array_equal(found, np.concatenate([-np.sort(-run, axis=0) for run in runs]))
    assert np.array_equal(found, ordered)
    assert np.array_equal(sums, np.concatenate([run.cumsum(0) for run in runs]))


@pytest.mark.parametrize("count", [1, 3000, 2**16, 2**20])
@pytest.mark.parametrize("total", [1, 1e-4])
def test_sums_of_equal_terms_do_not_drift(count, total):
    terms = np.full((count, 1), 0.9 * total / count, np.float32)
    found = jax.jit(exact_sums, static_argnums=(2, 3))(terms, np.zeros(count, np.int32), 1, count).item()
    assert abs(found - math.fsum(terms.ravel().tolist())) <= 2.0**-30 + 3 * 2.0**-24 * total
