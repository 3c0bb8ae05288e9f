"""What must not change a fit, and what no input may do."""

import warnings

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose
from planted_laws import planted

import unmix
from unmix.families.regression.rounding import rounding_step

quick = settings(max_examples=20, derandomize=True, deadline=None)
seeds, powers = st.integers(0, 10_000), st.integers(-9, 9)
options = st.fixed_dictionaries(
    {
        "noise": st.sampled_from(["separate", "shared"]),
        "outliers": st.sampled_from(["aside", "keep", "background", "heavy"]),
    }
)


def data(seed):
    x, y, _, labels = planted(160, 2, [0.65, 0.35], 0.1, seed)
    return x, y + labels


@quick
@given(seeds, powers, powers, options)
def test_units_origin_and_order(seed, x_power, y_power, options):
    x, y = data(seed)
    units, order = np.array([10.0**x_power, -3.0]), np.random.default_rng(seed).permutation(160)
    fit = unmix.regress(x, y, 2, **options)
    moved = unmix.regress(((x + 1e3) * units)[order], (y[order] - 50) * 10.0**y_power, 2, **options)
    assert moved.loglik == pytest.approx(fit.loglik - 160 * y_power * np.log(10), abs=0.01)
    assert_allclose(moved.coef * units / 10.0**y_power, fit.coef, atol=1e-3)


@quick
@given(seeds, options, st.booleans())
def test_whole_weights_equal_repeated_rows(seed, options, has_gate):
    x, y = data(seed)
    counts = np.random.default_rng(seed).integers(0, 4, 160)
    rows = np.repeat(np.arange(160), counts)
    gates = (x[:, 0], x[rows, 0]) if has_gate else (None, None)
    weighted = unmix.regress(x, y, 2, sample_weight=counts, gate=gates[0], **options)
    repeated = unmix.regress(x[rows], y[rows], 2, gate=gates[1], **options)
    assert weighted.bic == pytest.approx(repeated.bic, abs=0.02)
    assert_allclose(weighted.coef, repeated.coef, atol=1e-3)


@pytest.mark.parametrize(("n_rows", "k"), [(300, None), (20_000, 3)])
def test_threads_change_nothing(monkeypatch, n_rows, k):
    x, y, _, _ = planted(n_rows, 6, [0.5, 0.3, 0.2], 0.3)
    fits = []
    for threads in "12":
        monkeypatch.setenv("UNMIX_NUM_THREADS", threads)
        fits.append(unmix.regress(x, y, k).to_dict())
    assert fits[0] == fits[1]


@settings(max_examples=300, derandomize=True, deadline=None)
@given(
    arrays(
        float,
        st.tuples(st.integers(1, 40), st.integers(2, 4)),
        elements=st.floats(-10, 10) | st.floats(allow_nan=False, allow_infinity=False),
    ),
    st.sampled_from([None, 1, 2, 3]),
    options,
    st.booleans(),
    st.booleans(),
)
def test_any_finite_input_is_fitted_or_refused(table, k, options, intercept, has_gate):
    x, y, gate = table[:, 1:], table[:, 0], table[:, 1] if has_gate else None
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", unmix.FitWarning)
        try:
            fit = unmix.regress(x, y, k, intercept=intercept, gate=gate, **options)
        except unmix.InputError:
            return
    assert fit.n_components == (k or fit.n_components)
    assert fit.weights.sum() == pytest.approx(1)
    assert np.isfinite([fit.loglik, *fit.coef.flat, *fit.intercept, *np.log(fit.sigma)]).all()


@quick
@given(seeds, st.sampled_from([0.001, 0.25, 1.0, 2.54]), st.sampled_from([0.0, -7.3, 1e4]))
def test_the_rounding_step_is_read_from_the_values(seed, step, origin):
    values = np.random.default_rng(seed).normal(0, 500, 60)
    assert rounding_step(origin + step * values.round()) == pytest.approx(step, rel=1e-5)
    assert rounding_step(origin + step * values) < 1e-3 * step
