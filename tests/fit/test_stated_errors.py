import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats

import unmix


def two_ages(seed=0, n=120, sd=0.0):
    rng = np.random.default_rng(seed)
    errors = rng.choice([0.3, 3.0], n)
    return rng.choice([100.0, 102.5], n) + np.hypot(errors, sd) * rng.normal(size=n), errors


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(1)
    covariance = np.array([[1.0, 0.6, 0.0], [0.6, 1.0, -0.3], [0.0, -0.3, 0.5]])
    x = rng.multivariate_normal(np.zeros(3), covariance, 1200)
    x[:400] = 0.7 * x[:400] + [5, 0, 3]
    errors = rng.uniform(0.2, 1.5, x.shape)
    x += errors * rng.normal(size=x.shape)
    x[::9, 1] = errors[::9, 1] = np.nan
    return x, errors, covariance


def test_the_errors_explain_what_looked_like_a_third_group():
    ages, errors = two_ages()
    fit = unmix.fit(ages, errors=errors)
    assert fit.means[:, 0] == pytest.approx([100, 102.5], abs=0.15)
    assert np.sqrt(fit.covariances).max() < 0.2
    assert fit.status == "converged"


@pytest.mark.parametrize("sd", [0.0, 0.8])
def test_it_reaches_the_maximum_that_a_general_optimiser_finds(sd):
    rng = np.random.default_rng(2)
    errors = rng.lognormal(-1, 1.2, 300)
    x = rng.choice([0.0, 5.0], 300) + np.hypot(errors, sd) * rng.normal(size=300)

    def loss(p):
        densities = stats.norm.pdf(x[:, None], p[1:3], np.hypot(errors[:, None], p[3:]))
        return -np.log(densities @ [p[0], 1 - p[0]]).sum()

    best = optimize.minimize(loss, [0.5, 0, 5, sd + 0.01, sd + 0.01], method="Nelder-Mead")
    fit = unmix.fit(x, 2, errors=errors, covariance="full")
    assert fit.loglik == pytest.approx(-best.fun, abs=0.01)
    assert fit.score_samples(x, errors=errors).sum() == pytest.approx(fit.loglik)


@pytest.mark.parametrize("covariance", ["full", "diag"])
def test_several_columns_with_gaps_score_as_scipy_does(table, covariance):
    x, errors, _ = table
    fit = unmix.fit(x, 2, errors=errors, covariance=covariance)

    def density(row, own):
        seen = ~np.isnan(row)
        totals = (fit.covariances + np.diag(own**2))[:, seen][:, :, seen]
        parts = zip(fit.weights, fit.means[:, seen], totals, strict=True)
        return sum(w * stats.multivariate_normal.pdf(row[seen], m, c) for w, m, c in parts)

    scores = fit.score_samples(x, errors=errors)
    assert scores[:20] == pytest.approx(np.log([*map(density, x[:20], errors[:20])]))
    assert fit.loglik == pytest.approx(scores.sum())


def test_covariances_come_out_free_of_the_errors(table):
    x, errors, covariance = table
    fit = unmix.fit(x, range(1, 4), errors=errors)
    assert fit.covariances == pytest.approx(np.array([covariance, 0.49 * covariance]), abs=0.2)
    row = fit.intervals().set_index(["component", "parameter"]).loc[0, "correlation[0, 1]"]
    assert row.lower < 0.6 < row.upper < row.lower + 0.3


def test_equal_errors_come_off_the_plain_variances():
    x, _ = two_ages(n=400, sd=0.5)
    plain = unmix.fit(x, 1, covariance="full")
    fit = unmix.fit(x, 1, errors=1.0)
    assert fit.covariances == pytest.approx(plain.covariances - 1)
    ends = [own.intervals().iloc[-1][["lower", "upper"]].to_numpy(float) for own in (plain, fit)]
    assert ends[1] ** 2 == pytest.approx(ends[0] ** 2 - 1, rel=1e-3)


def test_a_spread_of_zero_has_an_interval_from_zero():
    ages, errors = two_ages(3)
    sds = unmix.fit(ages, 2, errors=errors).intervals().query("parameter == 'sd'")
    assert (sds.lower < 0.01).all()
    assert sds.upper.between(0.03, 0.4).all()


def test_a_far_value_is_an_outlier_only_if_its_error_is_small():
    ages, errors = two_ages()
    fit = unmix.fit([*ages, 400, 900], 2, errors=[*errors, 200, 0.3])
    assert fit.set_aside.tolist() == [len(ages) + 1]


def test_a_saved_fit_finds_the_errors_of_new_rows_by_name(tmp_path):
    ages, errors = two_ages()
    frame = pd.DataFrame({"age": ages, "se": errors})
    fit = unmix.fit(frame, 2, errors="se")
    fit.save(tmp_path / "fit.json")
    loaded = unmix.load(tmp_path / "fit.json")
    assert loaded.predict_proba(frame) == pytest.approx(fit.predict_proba(ages, errors=errors))
    assert loaded.cutoffs().cutoff[0] == pytest.approx(fit.cutoffs().cutoff[0])
    simulated = loaded.intervals(method="information", rng=1).se[1]
    assert simulated == pytest.approx(fit.intervals().se[1], rel=0.4)


@pytest.mark.parametrize("named", ["age.se", ["age.se"]])
def test_the_errors_of_new_rows_can_be_named(named, tmp_path):
    ages, errors = two_ages()
    frame = pd.DataFrame({"age": ages, "age.se": errors})
    frame.to_csv(tmp_path / "ages.csv", index=False)
    fit = unmix.fit(frame, 2, errors=named)
    expected = fit.predict_proba(ages, errors=errors)
    for rows in (frame, unmix.Files(tmp_path / "ages.csv")):
        assert fit.predict_proba(rows, errors=named) == pytest.approx(expected)


def test_the_test_of_components_simulates_the_errors():
    rng = np.random.default_rng(0)
    errors = rng.choice([0.3, 3.0], 150)
    one = unmix.fit(errors * rng.normal(size=150), 1, errors=errors)
    ages, errors = two_ages()
    assert unmix.test_components(one, n_replicates=39).p_value > 0.05
    assert unmix.test_components(ages, errors=errors, n_replicates=39).p_value < 0.05


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"errors": np.ones(7)}, "errors has 7 rows"),
        ({"errors": -np.ones(120)}, "row 0 is -1"),
        ({"errors": [1.0] * 119 + [np.nan]}, "row 119 is missing"),
        ({"errors": "se"}, "not a column"),
        ({"errors": 1, "family": "gamma"}, "Gaussian groups"),
        ({"errors": 1, "covariance": "CV"}, "must be one of"),
        ({"errors": 1, "censored": (99, None)}, "does not combine"),
    ],
)
def test_bad_errors_are_named(options, message):
    with pytest.raises(unmix.InputError, match=message):
        unmix.fit(two_ages()[0], 2, **options)
