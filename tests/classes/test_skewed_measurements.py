"""Beside categories, a skewed group is one class, and Gaussian measurements stay as they are."""

import numpy as np
import pandas as pd
import pytest
from command_line import run
from planted_classes import scipy_loglik
from scipy import stats
from sklearn.metrics import adjusted_rand_score

import unmix
from unmix.sklearn import MixtureModel

SHAPES = {
    "gaussian": lambda scores, shift: 20 + scores + shift,
    "lognormal": lambda scores, shift: np.exp(0.7 * (scores + shift)),
    "gamma": lambda scores, shift: stats.gamma.ppf(stats.norm.cdf(scores), 2) * np.exp(shift),
    "skewed left": lambda scores, shift: shift - stats.gamma.ppf(stats.norm.cdf(scores), 3) / 1.7,
}
AMOUNTS = ["income", "spend"]


def planted(shape, k, seed=0, d=2, gap=4.0, lean=0.25, n=500):
    """Return correlated amounts `gap` sds apart, items that lean by class, and the classes."""
    rng = np.random.default_rng(seed)
    classes = (rng.random(n) < 0.4) * (k - 1)
    scores = 0.8 * rng.normal(size=(n, d)) + 0.6 * rng.normal(size=(n, 1))
    frame = pd.DataFrame(SHAPES[shape](scores, gap * classes[:, None]), columns=AMOUNTS[:d])
    for a in range(5):
        says_yes = rng.random(n) < 0.5 + lean * (-1) ** (classes + a)
        frame[f"q{a}"] = np.where(says_yes, "yes", "no")
    return frame, classes


@pytest.fixture(scope="module")
def two():
    frame, classes = planted("lognormal", 2)
    frame.loc[::10, "spend"] = np.nan
    return frame, classes, unmix.fit(frame)


@pytest.mark.parametrize("shape", ["lognormal", "gamma", "skewed left"])
@pytest.mark.parametrize("d", [1, 2])
@pytest.mark.parametrize("k", [1, 2])
def test_each_skewed_population_is_one_class(shape, d, k):
    def is_right(frame, classes):
        fit = unmix.fit(frame)
        return fit.n_components == k and adjusted_rand_score(classes, fit.predict(frame)) > 0.85

    assert sum(is_right(*planted(shape, k, seed, d)) for seed in range(3)) >= 2


@pytest.mark.parametrize(
    ("gap", "lean"), [(0.0, 0.25), (1.5, 0.2), (3.0, 0.0)], ids=["items", "both", "measurements"]
)
def test_gaussian_classes_are_found_by_whatever_tells_them_apart(gap, lean):
    for seed in range(3):
        fit = unmix.fit(planted("gaussian", 2, seed, gap=gap, lean=lean)[0])
        assert (fit.n_components, fit.family["income"], fit.family["spend"]) == (
            2,
            *["gaussian"] * 2,
        )


def test_a_few_far_rows_are_still_a_class():
    frame = planted("gaussian", 1)[0]
    frame.loc[:4, "income"] += 8
    assert np.allclose(unmix.fit(frame).weights, [0.99, 0.01], atol=1e-3)


def test_the_advice_in_the_note_gives_the_gaussians():
    frame = planted("skewed left", 1)[0]
    assert "family={'income': 'gaussian'} fits those" in " ".join(unmix.fit(frame).notes)
    assert unmix.fit(frame, family={"income": "gaussian"}).n_components > 1


def test_a_log_scale_is_a_fit_of_the_logarithms_in_the_users_units(two):
    frame, classes, fit = two
    logs = frame.assign(**np.log(frame[AMOUNTS]))
    plain = unmix.fit(logs, 2, covariance=fit.covariance)
    expected = scipy_loglik(plain, logs) - logs[AMOUNTS].sum().sum()
    assert fit.loglik == pytest.approx(expected, abs=1e-3)
    assert fit.score_samples(frame).sum() == pytest.approx(fit.loglik)
    assert np.allclose(fit.means, frame[AMOUNTS].groupby(classes).mean(), rtol=0.1)
    assert fit.local_independence().p_value.min() > 1e-3

    given = fit.mixture.given({"income": 5.0}).marginal("spend")
    of_logs = plain.mixture.given({"income": np.log(5.0)}).marginal("spend")
    assert np.allclose(np.log(given.ppf([0.1, 0.9])), of_logs.ppf([0.1, 0.9]), atol=1e-3)


def test_the_intervals_cover_the_planted_medians_and_are_drawn(two):
    table = two[2].intervals(0.99)
    medians = table[table.parameter == "median[income]"]
    assert ((medians.lower < np.exp([0, 2.8])) & (np.exp([0, 2.8]) < medians.upper)).all()
    strip = two[2].plot(intervals=table).figure.axes[-1]
    assert [tick.get_text() for tick in strip.get_xticklabels()] == ["log income", "log spend"]
    assert all(np.ptp(bar[:, 1]) > 0 for bars in strip.collections for bar in bars.get_segments())


def test_a_stream_takes_the_scale_that_its_sample_shows(tmp_path, monkeypatch):
    monkeypatch.setattr("unmix.streaming.sample._MOST_ROWS", 1000)
    frame = planted("lognormal", 2, n=3000)[0]
    frame.to_csv(tmp_path / "t.csv", index=False)
    fit = unmix.fit(tmp_path / "t.csv", range(1, 5))
    assert (fit.data_is_sample, fit.n_components, fit.family["income"]) == (True, 2, "lognormal")
    assert fit.loglik == pytest.approx(fit.score_samples(frame).sum())


def test_the_estimator_the_command_and_a_saved_fit_agree(two, tmp_path):
    frame, _, fit = two
    assert MixtureModel().fit(frame).family_ == fit.family
    frame.to_csv(tmp_path / "t.csv", index=False)
    run("fit", tmp_path / "t.csv", "--save", tmp_path / "fit.json")
    loaded = unmix.load(tmp_path / "fit.json")
    assert loaded.family == fit.family
    assert np.allclose(loaded.score_samples(frame), fit.score_samples(frame), atol=1e-3)
    assert unmix.fit(frame, 2, init=loaded).bic == pytest.approx(fit.bic, abs=1e-2)
    named = run("fit", tmp_path / "t.csv", "-k", 2, "--family", "income=gaussian")
    assert "log scale" not in named.out
