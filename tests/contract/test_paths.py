"""Every family gives SciPy's likelihood, and one answer, however its rows arrive."""

import dask.array as da
import numpy as np
import pytest
from contract.cases import (
    CASES,
    MEASURED,
    ONE_OF_A_KIND,
    WEIGHTS,
    over,
    planted,
    record,
    scipy_loglik,
)
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal

import unmix

STREAMED_ROWS = 42_000


class Path:
    """A way to fit a table that is in memory."""

    def __init__(self, name, request):
        self.name, self.n_rows = name, STREAMED_ROWS if name in ("streamed", "dask") else 400
        request.getfixturevalue("small_blocks")
        if name == "dask":
            request.getfixturevalue("client")

    def fit(self, case, table, count=2, sample_weight=None, **options):
        if self.name == "many":
            weights = None if sample_weight is None else [sample_weight]
            options |= case.options | {"sample_weight": weights}
            return unmix.fit_many([table], count, **options)[0]
        if self.name == "streamed":
            np.save("table.npy", table)
            table = np.load("table.npy", mmap_mode="r")
        if self.name == "dask":
            table = da.from_array(table, (15_000, -1))
        fit = case.fit(table, count, sample_weight=sample_weight, **options)
        assert fit.data_is_sample == (self.name != "memory")
        return fit


def paths_of(case):
    if case.name in ONE_OF_A_KIND:
        return ["memory", "streamed", "dask"] + ["many"] * (case in MEASURED)
    return ["memory", "streamed"] if case.name == "t" else ["memory"]  # a stream tunes its tails


def over_paths(cases):
    pairs = [
        pytest.param(case, path, id=f"{case.name}-{path}")
        for case in cases
        for path in paths_of(case)
    ]
    return pytest.mark.parametrize(("case", "path"), pairs, indirect=["path"])


@pytest.fixture
def path(request):
    return Path(request.param, request)


@pytest.mark.parametrize(
    ("case", "path", "recording"),
    [
        pytest.param(case, path, recording, id=f"{case.name}-{path}-{recording}")
        for case in CASES
        for path in paths_of(case)
        for recording in case.recordings
        if path == "memory" or recording == "exact" or (recording != "binned" and case.name != "t")
    ],
    indirect=["path"],
)
def test_the_likelihood_is_scipys_and_the_maximum_is_the_same(case, path, recording):
    data, options = record(case, planted(case, path.n_rows), recording)
    fit = path.fit(case, data, **options)
    assert fit.status == "converged"
    assert fit.loglik == pytest.approx(scipy_loglik(case, fit.model, data, **options), abs=1e-5)
    assert fit.loglik == pytest.approx(case.fit(data, **options).loglik, abs=0.01)
    if recording != "truncated" or not case.has_open_shape:  # any tail may lie outside the window
        assert_allclose(np.sort(fit.weights), np.sort(WEIGHTS), atol=0.1)


@over_paths(CASES)
def test_weights_equal_repeats(case, path):
    table = planted(case, path.n_rows)
    counts = np.random.default_rng(1).integers(0, 4, len(table))
    weighted = path.fit(case, table, sample_weight=counts)
    repeated = case.fit(table.repeat(counts, axis=0))
    assert weighted.n_samples == repeated.n_samples
    assert weighted.bic == pytest.approx(repeated.bic, abs=0.02)


@over_paths(CASES)
def test_missing_values_and_gross_outliers_change_nothing_else(case, path):
    table, bad = planted(case, path.n_rows), {7: np.nan, path.n_rows - 2: np.nan}
    if case.support.high == np.inf:
        bad |= {100: 1e7, path.n_rows - 90: 1e12}
    table[list(bad), -1] = list(bad.values())
    fit, clean = path.fit(case, table), case.fit(np.delete(table, list(bad), axis=0))
    assert fit.set_aside.tolist() == sorted(bad)
    assert fit.bic == pytest.approx(clean.bic, abs=0.02)


@over_paths(CASES)
@pytest.mark.filterwarnings("ignore::unmix.FitWarning")
def test_an_impossible_value_is_refused_by_its_row(case, path):
    low, high, is_discrete = case.support
    candidates = np.array([np.inf, low - 1, high + 1, 2.5 if is_discrete else low])
    for value in np.unique(candidates[candidates > -np.inf]):
        table, row = planted(case, path.n_rows), path.n_rows - 123
        table[[3, row], -1] = np.nan, value
        if path.name == "many":
            assert f"row {row} " in path.fit(case, table).notes[0]
        else:
            with pytest.raises(unmix.InputError, match=f"row {row} "):
                path.fit(case, table)


@over_paths(CASES)
def test_saving_changes_nothing(case, path):
    table = planted(case, path.n_rows)
    fit = path.fit(case, table, range(1, 4))
    assert fit.n_components == 2
    intervals = fit.intervals()
    fit.save("fit.json")
    loaded = unmix.load("fit.json")
    assert (type(loaded), loaded.summary()) == (type(fit), fit.summary())
    assert_array_equal(case.predict(loaded, table[:50]), case.predict(fit, table[:50]))
    assert_frame_equal(loaded.intervals(), intervals)
    assert_frame_equal(loaded.selection, fit.selection)


@over(MEASURED)
def test_saving_many_fits_changes_nothing(case, tmp_path):
    series = [planted(case, 200, seed) for seed in range(3)]
    fits = unmix.fit_many(series, 2, **case.options)
    fits.save(tmp_path / "fits.json")
    loaded = unmix.load(tmp_path / "fits.json")
    assert_frame_equal(loaded.to_frame(), fits.to_frame(), check_exact=True)
    assert loaded[2].summary() == fits[2].summary()


@over(MEASURED)
def test_workers_fit_many_series_alike(case, client):
    series = np.array([planted(case, 200, seed)[:, 0] for seed in range(6)])
    here, there = (
        unmix.fit_many(own, 2, **case.options).to_frame()
        for own in (series, da.from_array(series, (2, -1)))
    )
    assert_frame_equal(there, here)
