import numpy as np
import pytest
from scipy import stats

from unmix.families.gaussian.intervals import standard_slice
from unmix.numerics import matrices
from unmix.numerics.elementary import exp, log
from unmix.numerics.kernel import kernel
from unmix.numerics.packs import add_lanes, load, store, to_packs


def _apply(x, exps, logs):
    total = 0.0
    for p in range(len(x)):
        store(exps, p, exp(load(x, p)))
        store(logs, p, log(load(exps, p)))
        total += add_lanes(load(x, p))
    return total


def test_exp_log_and_sum_agree_with_numpy():
    import numba

    values = np.random.default_rng(0).uniform(-1, 1, 1600) * np.repeat([1e-3, 1, 30, 590], 400)
    x = to_packs(values)
    exps, logs = np.empty_like(x), np.empty_like(x)
    assert numba.njit(_apply)(x, exps, logs) == pytest.approx(values.sum())
    np.testing.assert_allclose(exps, np.exp(x), rtol=1e-13)
    np.testing.assert_allclose(logs, np.log(exps), rtol=1e-14, atol=1e-15)


@pytest.mark.parametrize("shape", [(1,), (16,), (37,), (37, 1), (32, 3), (5, 4)])
def test_packing_round_trips(shape):
    values = np.random.default_rng(0).normal(size=shape)
    packs = to_packs(values)
    by_row = packs.swapaxes(1, -1).reshape(-1, *shape[1:])
    np.testing.assert_array_equal(by_row[: len(values)], values)
    assert np.count_nonzero(packs) == values.size


@pytest.mark.parametrize("d", [1, 2, 5])
def test_small_linear_algebra_agrees_with_lapack(d):
    root = np.random.default_rng(d).normal(size=(d, d + 2))
    matrix, whiten, axes = root @ root.T, np.zeros((d, d)), np.eye(d)
    assert matrices.whitener(matrix, whiten, d) == pytest.approx(np.linalg.slogdet(matrix)[1])
    np.testing.assert_allclose(whiten.T @ whiten, np.linalg.inv(matrix))
    turned = np.tril(matrix)
    matrices.diagonalise(turned, axes, d)
    np.testing.assert_allclose(np.sort(turned.diagonal()), np.linalg.eigvalsh(matrix))
    np.testing.assert_allclose(axes.T * turned.diagonal() @ axes, matrix, atol=1e-9)
    assert np.isnan(matrices.cholesky(-matrix, whiten, d))


@pytest.mark.parametrize(
    "ends",
    [(-1, 2), (-np.inf, -3), (8, np.inf), (-9, -8.5), (0.5, 0.5005), (35, 36), (-np.inf, -40)],
)
def test_a_slice_of_the_normal_agrees_with_scipy(ends):
    log_mass, mean, variance = standard_slice(*map(float, ends))
    law = stats.truncnorm(*ends)
    inside = law.median()
    assert log_mass == pytest.approx(stats.norm.logpdf(inside) - law.logpdf(inside), abs=1e-3)
    assert mean == pytest.approx(law.mean(), abs=1e-4)
    assert variance == pytest.approx(law.var(), abs=1e-3)


def test_a_kernel_runs_without_a_cache_folder():
    namespace = {"__name__": "nowhere"}
    exec("def double(x): return 2 * x", namespace)
    assert kernel(namespace["double"])(2) == 4
