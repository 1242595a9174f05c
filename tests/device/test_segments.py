import math

import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from jaxwl._device.segments import exact_sums, running_sums, sort_descending
from jaxwl._graphs import offsets_of


@given(st.integers(0, 2**32))
def test_sort_and_running_sums_stay_within_runs(seed):
    rng = np.random.default_rng(seed)
    lengths = np.diff(np.unique(np.r_[0, rng.integers(200, size=rng.integers(12)), 200]))
    starts = offsets_of(lengths)
    ranks, values = np.arange(200) - starts[:-1].repeat(lengths), rng.integers(50, size=(200, 3)).astype("f4")
    runs = np.split(values, starts[1:-1])
    found = jax.jit(sort_descending)(values, ranks, lengths.repeat(lengths))
    assert np.array_equal(found, np.concatenate([-np.sort(-run, axis=0) for run in runs]))
    assert np.array_equal(
        jax.jit(running_sums)(values, ranks), np.concatenate([run.cumsum(0) for run in runs])
    )


@pytest.mark.parametrize("count", [1, 3000, 2**16, 2**20])
@pytest.mark.parametrize("total", [1, 1e-4])
def test_sums_of_equal_terms_do_not_drift(count, total):
    terms = np.full((count, 1), 0.9 * total / count, np.float32)
    found = jax.jit(exact_sums, static_argnums=(2, 3))(terms, np.zeros(count, np.int32), 1, count).item()
    assert abs(found - math.fsum(terms.ravel().tolist())) <= 2.0**-30 + 3 * 2.0**-24 * total
