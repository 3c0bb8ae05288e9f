"""When the default leaves the observed information, and what a saved fit keeps."""

import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import unmix

FAITHFUL = pd.read_csv(unmix.example_path("faithful"))
TONE = pd.read_csv(unmix.example_path("tone"))


def coverage(mixture, n, trials):
    truth = np.column_stack([mixture.weights, mixture.means, mixture.sds]).ravel()
    fits = (unmix.fit(mixture.sample(n, seed), 2, covariance="full") for seed in range(trials))
    tables = [fit.intervals(n_replicates=60) for fit in fits]
    return np.mean([(table.lower <= truth) & (truth <= table.upper) for table in tables], axis=0)


def test_coverage_of_separated_components():
    assert 0.92 < coverage(unmix.Mixture([0.4, 0.6], [0, 5], [1, 2]), 300, 150).mean() < 0.98


def test_coverage_under_heavy_overlap():
    assert coverage(unmix.Mixture([0.5, 0.5], [0, 1.5], [1, 1]), 500, 20).min() >= 0.85


def test_a_tiny_component_is_not_falsely_narrow():
    x = np.append(np.random.default_rng(0).normal(size=200), [9.0, 10.0, 10.5, 11.5])
    table = unmix.fit(x, 2, covariance="full").intervals()
    assert "few rows" in table.attrs["notes"][0]
    mean = table.loc[4]
    assert mean.upper - mean.lower >= 0.99 * 2 * 3.182 * x[-4:].std(ddof=1) / 2  # Student's


def test_a_small_group_that_stands_apart_is_not_blurred_by_the_rest():
    rng = np.random.default_rng(0)
    x = np.concatenate([rng.normal(-12, 0.4, 9), 2 * rng.standard_t(8, 70), [13.0, 14.0, 15.5]])
    table = unmix.fit(x, 3, covariance="full").intervals()
    assert table.upper[1] - table.lower[1] < 1.5


def test_a_component_of_one_row_is_no_surer_than_that_row():
    x = np.append(np.random.default_rng(0).normal(size=200), 12.0)
    fit = unmix.fit(x, 2, covariance="tied", outliers="keep")
    assert fit.intervals().se[4] >= 0.99 * fit.mixture.sds[1, 0]


@pytest.mark.filterwarnings("ignore::unmix.FitWarning")
def test_a_fit_held_on_its_floor_is_no_surer_than_its_rows_allow():
    table = unmix.fit(np.repeat([0.0, 1.0], 50), 2, covariance="tied").intervals(n_replicates=40)
    sd = table.estimate[2]
    assert (table.se[:3] >= 0.99 * np.array([0.05, sd / 50**0.5, sd / 200**0.5])).all()


def test_components_that_share_a_mean_keep_their_labels():
    x = unmix.Mixture([0.5, 0.5], [0, 0], [1, 36]).sample(1000, 0)
    table = unmix.fit(x, 2, covariance="full").intervals(method="bootstrap", n_replicates=100)
    sds = table[table.parameter == "sd"].sort_values("estimate")
    assert sds.upper.iloc[0] < 1.5
    assert sds.lower.iloc[1] > 5


@settings(max_examples=25, deadline=None, derandomize=True)
@given(
    st.integers(0, 10**6),
    st.integers(8, 60),
    st.integers(1, 3),
    st.integers(1, 2),
    st.integers(0, 2),
)
def test_intervals_are_finite_and_hold_the_estimate(seed, n, k, d, decimals):
    x = (3 * np.random.default_rng(seed).standard_t(3, (n, d))).round(decimals)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", unmix.FitWarning)
        fit = unmix.fit(x, k, outliers="keep")
    table = fit.intervals(n_replicates=30)
    assert np.isfinite(table[["se", "lower", "upper"]]).all(axis=None)
    assert ((table.lower <= table.estimate) & (table.estimate <= table.upper)).all()
    assert (table.lower < table.upper)[table.parameter.str.match("mean|sd")].all()


@pytest.mark.filterwarnings("ignore::unmix.FitWarning")
def test_moment_estimates_always_use_the_bootstrap():
    mixture = unmix.Mixture([0.4, 0.6], [0, 4], [1, 1])
    means = [unmix.fit(mixture.sample(2000, s), 2, method="pearson").means[0, 0] for s in range(60)]
    fit = unmix.fit(mixture.sample(2000, 99), 2, method="pearson")
    table = fit.intervals(n_replicates=100)
    assert table.attrs["method"] == "bootstrap"
    assert table.se[1] == pytest.approx(np.std(means), rel=0.3)
    with pytest.raises(unmix.InputError, match="no maximum"):
        fit.intervals(method="information")


def test_a_sparse_fit_lists_the_coefficients_that_it_chose():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(300, 30))
    y = np.where(rng.random(300) < 0.6, 2 * X[:, 3], -2 * X[:, 7]) + 0.1 * rng.normal(size=300)
    table = unmix.regress(X, y, 2, sparse=True).intervals()
    slopes = table[table.parameter.str.startswith("coef")]
    assert list(slopes.parameter) == ["coef[x3]", "coef[x7]"]
    assert slopes.se.to_numpy() == pytest.approx(0.1 / np.sqrt([180, 120]), rel=0.3)
    assert "chosen" in table.attrs["notes"][-1]


def test_threads_do_not_change_the_bootstrap(monkeypatch):
    tables = []
    for threads in ("1", "3"):
        monkeypatch.setenv("UNMIX_NUM_THREADS", threads)
        tables.append(unmix.fit(FAITHFUL, 3).intervals(method="bootstrap", n_replicates=50))
    pd.testing.assert_frame_equal(*tables, check_exact=True)


FITS = {
    "information": lambda: unmix.fit(FAITHFUL, 2),
    "bootstrap": lambda: unmix.fit(FAITHFUL.waiting, 3, covariance="full"),
    "bins": lambda: unmix.fit(unmix.Bins.from_edges(*np.histogram(FAITHFUL.waiting, 20)[::-1]), 2),
    "regression": lambda: unmix.regress("tuned ~ stretchratio", TONE, 2),
}


@pytest.mark.parametrize("name", FITS)
def test_a_loaded_fit_has_the_same_intervals(name, tmp_path):
    FITS[name]().save(tmp_path / "fit.json")
    unmix.load(tmp_path / "fit.json").save(tmp_path / "again.json")
    fit, loaded = FITS[name](), unmix.load(tmp_path / "again.json")
    pd.testing.assert_frame_equal(loaded.intervals(0.9), fit.intervals(0.9), check_exact=True)
    if name in ("bootstrap", "bins"):
        pd.testing.assert_frame_equal(loaded.cutoffs(), fit.cutoffs(), check_exact=True)
    assert "_keepsake" not in fit.to_dict()
    assert pickle.loads(pickle.dumps(fit)).intervals(0.9).equals(fit.intervals(0.9))


@pytest.mark.parametrize("kind", ["missing", "bins", "moments", "regression"])
def test_a_fit_saved_without_intervals_simulates_rows(kind, tmp_path, monkeypatch):
    monkeypatch.setattr("unmix.results.fit._SAVING_BUDGET", 0.0)
    rng = np.random.default_rng(0)
    x = unmix.Mixture([0.4, 0.6], [[0, 0], [5, 5]], [np.eye(2), np.eye(2)]).sample(1500, 0)
    fit = {
        "missing": lambda: unmix.fit(np.where(rng.random(x.shape) < [0, 0.5], np.nan, x), 2),
        "bins": lambda: unmix.fit(unmix.Bins.from_edges(*np.histogram(x[:, 0], 12)[::-1]), 2),
        "moments": lambda: unmix.fit(x[:, 0], 2, method="pearson"),
        "regression": lambda: unmix.regress(
            x, x @ [1, 2] * rng.choice([1, -1], 1500) + rng.normal(size=1500), 2
        ),
    }[kind]()
    fit.save(tmp_path / "fit.json")
    table = unmix.load(tmp_path / "fit.json").intervals(n_replicates=100)
    assert "simulated" in table.attrs["notes"][-1]
    assert table.se.to_numpy() == pytest.approx(fit.intervals(n_replicates=100).se, rel=0.4)


def test_costly_intervals_are_saved_once_asked_for(tmp_path, monkeypatch):
    monkeypatch.setattr("unmix.results.fit._SAVING_BUDGET", 0.0)
    fit = unmix.fit(FAITHFUL, 2)
    table = fit.intervals()
    fit.save(tmp_path / "fit.json")
    assert unmix.load(tmp_path / "fit.json").intervals().equals(table)


@pytest.mark.parametrize(
    "options",
    [
        {"level": 95},
        {"method": "profile"},
        {"n_replicates": 3},
        {"n_replicates": 10**9},
        {"rng": -1},
        {"progress": "yes"},
    ],
)
def test_bad_options_are_named(options):
    with pytest.raises(unmix.InputError, match=next(iter(options))):
        unmix.fit(FAITHFUL.waiting, 2).intervals(**options)
