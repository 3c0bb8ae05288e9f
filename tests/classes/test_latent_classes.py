"""The family of independent columns: its likelihood, its maxima and its distribution."""

import itertools

import numpy as np
import pandas as pd
import pytest
from planted_classes import WEIGHTS, mixed_table, questionnaire, scipy_loglik
from scipy import integrate, stats
from sklearn.metrics import adjusted_rand_score

import unmix
from unmix.families.independent.identification import is_identified

MIXED = {"visits": "poisson"}


@pytest.fixture(scope="module")
def mixed():
    frame, classes = mixed_table()
    return frame, classes, unmix.fit(frame, family=MIXED)


def plain_em(frame, k, rng, steps=400):
    """Return the log-likelihood at which textbook EM ends, from one random start."""
    items = [pd.get_dummies(frame[name]).to_numpy(float) for name in frame]
    shares = rng.dirichlet(np.ones(k), len(frame))
    for _ in range(steps):
        joint = np.log(shares.mean(axis=0))
        for dummies in items:
            counts = shares.T @ dummies + 1e-300
            joint = joint + dummies @ np.log(counts / counts.sum(axis=1, keepdims=True)).T
        totals = np.exp(joint).sum(axis=1, keepdims=True)
        shares = np.exp(joint) / totals
    return np.log(totals).sum()


def test_a_questionnaire_with_gaps_gives_its_classes_at_the_maximum(rng):
    frame, classes = questionnaire()
    frame = frame.mask(rng.random(frame.shape) < 0.05)
    fit = unmix.fit(frame)
    assert (fit.family, fit.n_components, fit.n_parameters) == ("categorical", 3, 3 * 18 + 2)
    assert fit.weights == pytest.approx(WEIGHTS, abs=0.05)
    assert adjusted_rand_score(classes, fit.predict(frame)) > 0.9
    assert fit.loglik == pytest.approx(scipy_loglik(fit, frame))
    assert fit.loglik == pytest.approx(plain_em(frame, 3, rng), abs=1e-3)


def test_a_spare_class_ends_no_lower_than_many_starts_of_em(rng):
    frame = questionnaire(150, 6)[0]
    fit = unmix.fit(frame, 4)
    assert min(table.to_numpy().min() for table in fit.probabilities.values()) < 1e-8
    assert fit.status == "converged"
    assert fit.loglik > max(plain_em(frame, 4, rng) for _ in range(8)) - 0.01


def test_a_probability_that_starts_at_zero_leaves_it():
    frame, classes = questionnaire()
    never = unmix.fit(
        frame[(classes > 0) | (frame.q2 != 4)], labels=classes[(classes > 0) | (frame.q2 != 4)]
    )
    assert never.probabilities["q2"].loc[0, 4] < 1e-9
    climbed = unmix.fit(frame, 3, init=never, method="em")
    assert climbed.loglik == pytest.approx(unmix.fit(frame, 3).loglik, abs=0.01)
    assert (np.diff(climbed.trace) > -1e-8).all()


def test_independent_items_are_one_class(rng):
    assert unmix.fit(rng.integers(1, 5, (800, 8))).n_components == 1


def test_a_table_of_frequencies_equals_its_rows():
    frame = questionnaire(3000, 5)[0]
    table = frame.value_counts().reset_index()
    fit, whole = unmix.fit(table, 3, sample_weight="count"), unmix.fit(frame, 3)
    assert (fit.n_samples, fit.loglik) == pytest.approx((3000, whole.loglik))


@pytest.mark.parametrize(
    ("sizes", "k", "expected"),
    [  # Goodman (1974); Catalisano, Geramita and Gimigliano (2011); Strassen (1983)
        ((2, 2, 2), 2, True),
        ((2, 2, 2, 2), 3, False),
        ((2, 2, 2, 2, 2), 5, True),
        ((3, 3, 3), 4, False),
        ((9, 9), 2, False),
        ((2,) * 12, 100, True),
    ],
)
def test_identification(sizes, k, expected):
    assert is_identified(sizes, k) == expected


def test_too_many_classes_are_named_so_and_never_chosen():
    frame = questionnaire(3000, 12)[0][["q0", "q3", "q6", "q9"]]
    with pytest.warns(unmix.FitWarning, match="cannot identify"):
        assert unmix.fit(frame, 3).status == "not identified"
    assert unmix.fit(frame).selection["n_components"].max() == 2
    assert "identify no more than 1 class" in unmix.fit(frame.astype(str).iloc[:, :2]).notes[-1]


def test_counts_are_fitted_with_their_own_dispersion(rng):
    classes = rng.integers(2, size=1500)
    means = np.array([[1.0, 12, 3], [9, 2, 20]])
    counts = rng.negative_binomial(4, 4 / (4 + means[classes]))
    fit = unmix.fit(counts, 2, family="negative-binomial")
    table = fit.intervals(0.999, method="bootstrap", n_replicates=40).set_index("parameter")
    assert fit.means == pytest.approx(means, rel=0.1)
    assert (table.lower["dispersion[1]"] < 0.25).all()
    assert (table.upper["dispersion[1]"] > 0.25).all()
    sizes = fit.means**2 / (fit.mixture.sds**2 - fit.means)
    logs = stats.nbinom.logpmf(counts[:, None], sizes, sizes / (sizes + fit.means)).sum(axis=2)
    assert fit.loglik == pytest.approx(np.log(np.exp(logs) @ fit.weights).sum())


def test_a_mixed_table_keeps_its_correlations(mixed):
    frame, classes, fit = mixed
    assert (fit.n_components, fit.covariance) == (3, "tied")
    assert fit.numeric_columns == ("length", "visits", "mass")
    assert fit.covariances[0, 0, 2] / 0.04 == pytest.approx(0.7, abs=0.08)
    assert adjusted_rand_score(classes, fit.predict(frame)) > 0.95
    assert fit.loglik == pytest.approx(scipy_loglik(fit, frame))
    assert fit.score_samples(frame).sum() == pytest.approx(fit.loglik)


def test_the_units_of_a_measurement_do_not_matter(mixed):
    frame, _, fit = mixed
    other = unmix.fit(frame.assign(mass=1e6 * frame.mass), 3, family=MIXED, covariance="tied")
    assert other.loglik == pytest.approx(fit.loglik - frame.mass.count() * np.log(1e6))


def test_a_gross_outlier_among_the_measurements_is_set_aside(mixed):
    frame = mixed[0].copy()
    frame.loc[5, "length"] = 1e4
    assert [*unmix.fit(frame, 3, family=MIXED, covariance="tied").set_aside] == [5]


def test_known_classes_have_the_textbook_intervals(mixed):
    frame, classes, _ = mixed
    fit = unmix.fit(frame, family=MIXED, covariance="full", labels=classes)
    table = fit.intervals(method="information").query("component == 1").set_index("parameter")
    own = frame[classes == 1]
    wilson = stats.binomtest(own.smokes.sum(), len(own)).proportion_ci(method="wilson")
    assert [*table.loc["probability[smokes=True]", ["lower", "upper"]]] == pytest.approx(
        wilson, 1e-4
    )
    expected = np.sqrt(own.visits.mean() / own.visits.count())
    assert table.se["mean[visits]"] == pytest.approx(expected, 1e-3)
    assert table.se["mean[length]"] == pytest.approx(own.length.sem(), 0.05)


def test_a_probability_of_zero_has_an_interval():
    frame, classes = questionnaire(300)
    frame.loc[classes == 2, "q0"] = 1
    table = (
        unmix.fit(frame, labels=classes).intervals().query("component == 2").set_index("parameter")
    )
    upper = stats.binomtest(0, (classes == 2).sum()).proportion_ci(method="wilson").high
    assert upper <= table.upper["probability[q0=2]"] < 1.3 * upper
    assert table.lower["probability[q0=1]"] == pytest.approx(1 - table.upper["probability[q0=2]"])


def test_probabilities_sum_to_one_and_samples_follow_them():
    mixture = unmix.fit(questionnaire(600, 4)[0], 2).mixture
    cells = pd.DataFrame(
        itertools.product([1, 2], [1, 2, 3], [1, 2, 3, 4], [1, 2]), columns=mixture.names
    )
    drawn = mixture.sample(20_000, rng=0).value_counts().sort_index()
    assert mixture.pdf(cells).sum() == pytest.approx(1)
    assert stats.chisquare(drawn, 20_000 * mixture.pdf(cells)).pvalue > 0.001


def test_given_is_the_ratio_of_two_densities(mixed):
    mixture, known = mixed[2].mixture, {"colour": "blue", "length": 60.0, "visits": 5}
    rest = {"mass": -0.01, "smokes": True}
    joint, alone = mixture.pdf(known | rest), mixture.marginal([*known]).pdf(known)
    given = mixture.given(known)
    assert given.pdf(rest) == pytest.approx(joint / alone)
    assert given.shares("smokes")[True] == pytest.approx(given.marginal("smokes").pdf(True))
    assert given.marginal("mass").cdf(given.marginal("mass").ppf(0.3)) == pytest.approx(0.3)


@pytest.mark.parametrize("family", ["gaussian", "t", "lognormal"])
def test_measurements_are_conditioned_by_name_or_by_gaps(family):
    mixture = unmix.fit(pd.read_csv(unmix.example_path("faithful")), 2, family=family).mixture
    given = mixture.given({"waiting": 68})
    total = integrate.quad(lambda x: mixture.pdf([x, 68]), -3, 10, points=[2, 4])[0]
    assert given.pdf(3.5) == pytest.approx(mixture.pdf([3.5, 68]) / total)
    assert mixture.given([np.nan, 68]).ppf(0.4) == given.ppf(0.4)
    with pytest.raises(unmix.InputError, match="no column 'wait'"):
        mixture.given({"wait": 68})


def test_a_saved_fit_is_whole(mixed, tmp_path):
    frame, _, fit = mixed
    fit.save(tmp_path / "fit.json")
    loaded = unmix.load(tmp_path / "fit.json")
    assert (loaded.summary(), loaded.family) == (fit.summary(), fit.family)
    assert loaded.predict_proba(frame) == pytest.approx(fit.predict_proba(frame))
    pd.testing.assert_frame_equal(loaded.intervals(), fit.intervals())


def test_a_new_level_or_an_impossible_count_is_named(mixed):
    frame, _, fit = mixed
    with pytest.raises(unmix.InputError, match="'colour' has the level 'pink' in row 0"):
        fit.predict(frame.assign(colour="pink"))
    with pytest.raises(unmix.InputError, match=r"Poisson .* of column 'length'"):
        unmix.fit(frame, 2, family={"length": "poisson"})
