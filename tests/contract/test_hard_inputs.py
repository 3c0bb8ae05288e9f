"""On awkward series, `fit_many` decides as `fit` does, whatever the family."""

import functools

import numpy as np
import pytest
from contract.cases import CASES, MEASURED, ONE_OF_A_KIND, over, planted, record

import unmix

pytestmark = pytest.mark.filterwarnings("error", "ignore::unmix.FitWarning")


@functools.cache
def awkward_series(case):
    """Return series by name, with only values that the family allows."""
    rng, usual = np.random.default_rng(0), planted(case)[:, 0]

    def with_rows(rows, values):
        changed = usual.copy()
        changed[rows] = values
        return changed

    def rounded(values, step):
        return step * np.round(values / step)

    series = {
        "usual": usual,
        "gaps": with_rows([0, 50], np.nan),
        "one outlier": with_rows(9, 1e3),
        "a huge outlier": with_rows(9, 1e12),
        "scattered outliers": with_rows([1, 2, 3], [900.0, 5e4, 2e6]),
        "a repeated code": with_rows([1, 2, 3, 4], 9999.0),
        "a far group": with_rows(slice(30), usual[:30] + 1000),
        "a pile-up": with_rows(slice(60), np.median(usual[:61])),
        "a limit": np.minimum(usual, np.quantile(usual, 0.9, method="lower")),
        "rounded": rounded(usual, case.step),
        "coarse": rounded(usual, 5 * case.step),
        "narrower than the step": np.round([*rng.normal(3, 0.35, 500), *rng.normal(23, 4, 500)]),
        "two values": np.resize(np.sort(usual)[[50, -50]], 40),
        "constant": np.full(30, usual[0]),
        "empty": np.full(30, np.nan),
    }
    series |= {f"{n} rows": usual[:n] for n in (1, 2, 3, 5, 8, 15)}
    allowed = {
        name: values[case.support.contains(values) | np.isnan(values)]
        for name, values in series.items()
    }
    return {name: values if values.size else usual for name, values in allowed.items()}


def decisions(fit):
    if fit.status == "failed":
        return fit.notes
    return fit.n_components, fit.status, fit.set_aside.tolist()


def decisions_alone(case, values, count, **options):
    try:
        fit = case.fit(values, count, **options)
    except unmix.InputError as error:
        return (str(error),)
    assert np.isfinite(fit.bic)
    assert fit.n_components == (count or fit.n_components)
    return decisions(fit)


@functools.cache
def fit_together(case, count):
    return unmix.fit_many(awkward_series(case), count, **case.options)


@over([case for case in MEASURED if case.name in ONE_OF_A_KIND])
@pytest.mark.parametrize("count", [None, 1, 2])
@pytest.mark.parametrize("name", awkward_series(MEASURED[0]))
def test_fit_many_decides_as_fit_does(case, count, name, request):
    if (case.name, count, name) == ("gamma", None, "a far group"):
        request.applymarker(pytest.mark.xfail(reason="the shorter search misses that it is two"))
    alone = decisions_alone(case, awkward_series(case)[name], count)
    assert decisions(fit_together(case, count)[name]) == alone


@over([case for case in MEASURED if case.name in ONE_OF_A_KIND])
@pytest.mark.parametrize("recording", ["rounded", "censored", "truncated"])
def test_the_count_is_chosen_alike_for_inexact_values(case, recording):
    table, options = record(case, planted(case, 300), recording)
    fit = unmix.fit_many([table], range(1, 4), **case.options, **options)[0]
    assert decisions(fit) == decisions(case.fit(table, range(1, 4), **options))
    assert fit.n_components == 2


@over(CASES)
@pytest.mark.parametrize("n_rows", [1, 2, 3, 4, 6, 10])
@pytest.mark.parametrize("count", [None, 1, 3])
def test_a_tiny_sample_is_fitted_or_refused(case, n_rows, count):
    table = planted(case, n_rows)
    try:
        fit = case.fit(table, count)
    except unmix.InputError:
        assert n_rows < 10
        return
    assert np.isfinite(fit.bic)
    np.testing.assert_allclose(case.predict(fit, table).sum(axis=1), 1)


@over(CASES)
def test_constant_data_are_refused(case):
    table = planted(case, 30)
    table[:, -1] = table[0, -1]
    with pytest.raises(unmix.InputError, match="one distinct value"):
        case.fit(table, None)
