"""Subjects, whose rows share a law, against each one's own multivariate normal."""

import numpy as np
import pandas as pd
import pytest
from command_line import run
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special, stats

import unmix
from unmix.sklearn import MixtureRegressor


def growth(n_subjects=70, effect_sds=(1.0, 0.3), seed=3):
    """Return shuffled rows of subjects with 1 to 8 visits, and one with 40."""
    rng = np.random.default_rng(seed)
    owners = rng.permutation(
        np.repeat(np.arange(n_subjects), [40, *rng.integers(1, 9, n_subjects - 1)])
    )
    age, t = rng.normal(size=n_subjects), rng.uniform(0, 5, len(owners))
    rises = rng.logistic(size=n_subjects) < 1.5 * age - 0.7
    level, slope = (rng.normal(size=(n_subjects, 2)) * effect_sds).T
    y = rng.normal(level[owners] + (2 * rises + slope)[owners] * t, 0.7)
    names = [f"s{owner:03}" for owner in owners]
    return pd.DataFrame({"id": names, "t": t, "y": y, "age": age[owners], "rises": rises[owners]})


def joint_logs(frame, weights, lines, sigma, covariance):
    """Return each subject's log of weight times density under each law, in order of name."""
    logs = []
    for _, own in frame.groupby("id"):
        design = np.column_stack([np.ones(len(own)), own.t])
        between = design @ covariance @ design.T
        logs.append(
            [
                stats.multivariate_normal.logpdf(
                    own.y, design @ line, between + sd**2 * np.eye(len(own))
                )
                for line, sd in zip(lines, sigma, strict=True)
            ]
        )
    return np.array(logs) + np.log(weights)


def parts_of(fit):
    covariance = fit.random_covariance if fit.random_names else np.zeros((2, 2))
    return [fit.weights, np.column_stack([fit.intercept, fit.coef]), fit.sigma, covariance]


FRAME = growth()


@pytest.fixture(scope="module")
def fit():
    return unmix.regress("y ~ t | id", FRAME, random="~ t")


@pytest.mark.parametrize("random", [None, "~ t"])
def test_the_fit_is_the_maximum_of_the_subjects_likelihood(random):
    fit = unmix.regress("y ~ t | id", FRAME, 2, random=random)

    def loglik(parts):
        return special.logsumexp(joint_logs(FRAME, *parts), axis=1).sum()

    parts, rng = parts_of(fit), np.random.default_rng(0)
    assert_allclose(fit.loglik, loglik(parts), rtol=1e-10)
    assert (fit.n_samples, fit.n_parameters) == (70, 10 if random else 7)
    for place in range(1, 4 if random else 3):
        step = 1e-5 * rng.normal(size=parts[place].shape)
        step = step + step.T if place == 3 else step
        moved = [
            [*parts[:place], parts[place] + side * step, *parts[place + 1 :]] for side in (1, -1)
        ]
        assert abs(loglik(moved[0]) - loglik(moved[1])) / 2e-5 < 0.02


def test_the_planted_groups_and_effects_are_found(fit):
    assert (fit.n_components, fit.random_names) == (2, ("intercept", "t"))
    assert_allclose(fit.coef[:, 0], [0, 2], atol=0.2)
    assert_allclose(np.sqrt(fit.random_covariance.diagonal()), [1, 0.3], rtol=0.4)
    assert (fit.predict_labels(FRAME) == FRAME.rises).mean() > 0.95
    assert_allclose(fit.score_samples(FRAME).sum(), fit.loglik)


def test_a_subject_is_judged_by_all_its_rows(fit):
    expected = special.softmax(joint_logs(FRAME, *parts_of(fit)), axis=1)
    table = fit.predict_subjects(FRAME).sort_index()
    assert_allclose(table[["probability_0", "probability_1"]], expected, atol=1e-9)
    assert_array_equal(table.n_rows, FRAME.groupby("id").size())
    assert_array_equal(fit.predict_labels(FRAME), table.group[FRAME.id])


def test_the_next_value_is_forecast_from_the_rows_so_far(fit, tmp_path):
    fit.save(tmp_path / "fit.json")
    loaded, known = unmix.load(tmp_path / "fit.json"), FRAME[FRAME.id == "s003"][["id", "t", "y"]]
    rows = pd.concat([known, pd.DataFrame({"id": ["s003", "new"], "t": 6.0})])
    weights, lines, sigma, covariance = parts_of(fit)
    design = np.column_stack([np.ones(len(known) + 1), rows.t[:-1]])
    means, sds = [], []
    for line, sd in zip(lines, sigma, strict=True):
        joint = design @ covariance @ design.T + sd**2 * np.eye(len(design))
        gain = np.linalg.solve(joint[:-1, :-1], joint[:-1, -1])
        means.append(design[-1] @ line + gain @ (known.y - design[:-1] @ line))
        sds.append(np.sqrt(joint[-1, -1] - gain @ joint[:-1, -1]))
    shares = special.softmax(joint_logs(known, *parts_of(fit)))[0]
    assert_allclose(loaded.predict(rows)[-2:], [shares @ means, weights @ lines @ design[-1]])
    ends = loaded.predict_interval(rows, 0.9)[-2]
    assert_allclose(stats.norm.cdf(ends[:, None], means, sds) @ shares, [0.05, 0.95], atol=1e-8)


def test_counts_by_subject_have_the_product_of_their_probabilities():
    rng = np.random.default_rng(0)
    frame = FRAME.assign(y=rng.poisson(np.exp(0.3 * FRAME.t * FRAME.rises)))
    fit = unmix.regress("y ~ t | id", frame, family="poisson")
    logs = stats.poisson.logpmf(frame[["y"]], fit.predict_components(frame))
    joint = pd.DataFrame(logs).groupby(frame.id).sum() + np.log(fit.weights)
    assert_allclose(fit.loglik, special.logsumexp(joint, axis=1).sum())
    assert_allclose(fit.coef[:, 0], [0, 0.3], atol=0.1)


def test_a_gate_takes_the_subjects_covariates():
    fit = unmix.regress("y ~ t | id", growth(300), 2, random="~ t", gate="~ age")
    assert_allclose([fit.gate_intercept[1], fit.gate_coef[1, 0]], [-0.7, 1.5], atol=0.45)
    with pytest.raises(unmix.InputError, match="gate's t belongs to a whole subject"):
        unmix.regress("y ~ t | id", FRAME, 2, gate="~ t")


def test_intervals_resample_and_count_subjects():
    frame = growth(150, (0, 0))
    fit = unmix.regress("y ~ t | id", frame, 2)
    informed, resampled = (fit.intervals(method=own) for own in ("information", "bootstrap"))
    assert_allclose(informed.se[0], np.sqrt(fit.weights.prod() / 150), rtol=0.05)
    assert_allclose(resampled.upper - resampled.lower, informed.upper - informed.lower, rtol=0.3)
    assert unmix.test_components(fit, 1, n_replicates=19).p_value == 0.05


def test_one_wild_row_goes_and_its_subject_stays(fit):
    frame = FRAME.assign(y=FRAME.y.mask(FRAME.index == 7, -999.0))
    damaged = unmix.regress("y ~ t | id", frame, 2, random="~ t")
    assert (damaged.set_aside.tolist(), damaged.n_samples) == ([7], 70)
    assert_allclose(damaged.coef, fit.coef, atol=0.03)


def test_a_slope_can_be_held():
    held = unmix.regress("y ~ t | id", FRAME, 2, random="~ t", fixed={"coef": [0, None]})
    assert (held.coef[0, 0], held.n_parameters) == (0, 9)
    assert_allclose(held.loglik, special.logsumexp(joint_logs(FRAME, *parts_of(held)), 1).sum())


def test_a_weight_repeats_a_whole_subject():
    is_early = FRAME.id < "s030"
    doubled = pd.concat([FRAME, FRAME[is_early].assign(id=lambda own: own.id + "b")])
    weighted = unmix.regress("y ~ t | id", FRAME, 2, random="~ 1", sample_weight=1 + is_early)
    assert_allclose(weighted.bic, unmix.regress("y ~ t | id", doubled, 2, random="~ 1").bic)


def test_arrays_files_and_the_estimator_give_the_same_fit(fit, tmp_path):
    arrays = unmix.regress(FRAME.t.to_numpy(), FRAME.y, 2, subjects=FRAME.id, random=[0])
    estimator = MixtureRegressor(2, random=["t"]).fit(FRAME[["t"]], FRAME.y, subjects=FRAME.id)
    assert_allclose([arrays.loglik, estimator.result_.loglik], fit.loglik)
    paths = tmp_path / "a.csv", tmp_path / "b.csv"
    for path, part in zip(paths, (FRAME[:150], FRAME[150:]), strict=True):
        part.to_csv(path, index=False)
    labels, report = tmp_path / "out" / "labels.csv", tmp_path / "out" / "report.html"
    labels.parent.mkdir()
    options = "--random", "~ t", "-k", 2, "--labels", labels, "--report", report, "--json"
    assert_allclose(run("regress", *paths, "y ~ t | id", *options).json["loglik"], fit.loglik)
    assert_array_equal(pd.read_csv(labels).group, fit.predict_labels(FRAME))
    assert "70 subjects" in report.read_text()


def test_many_subjects_are_searched_on_a_sample_and_fitted_on_all():
    frame = growth(6000)
    fit = unmix.regress("y ~ t | id", frame, 2, random="~ t")
    assert (fit.n_samples, fit.status) == (6000, "converged")
    assert_allclose(fit.loglik, fit.score_samples(frame).sum())
    assert_allclose(fit.random_covariance, np.diag([1, 0.09]), atol=0.06)
