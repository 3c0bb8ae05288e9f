"""Results of every variety, and what each answers through the documented interface.

`storage/version-1` holds these as 0.1.0 saved them, and `answers.json` there is what 0.1.0 gave
after loading them. Add to those files; never regenerate them.
"""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import unmix

FAITHFUL, TONE = (pd.read_csv(unmix.example_path(name)) for name in ("faithful", "tone"))
WAITING = FAITHFUL.waiting
HISTOGRAM = unmix.Bins.from_edges(*np.histogram(WAITING, 20)[::-1])
PAIR = unmix.Mixture([0.4, 0.6], [0, 3], [1, 2])


def two_laws(n, seed=0):
    rng = np.random.default_rng(seed)
    x, w, z, noise = rng.normal(size=(4, n))
    is_first = rng.random(n) < 1 / (1 + np.exp(-0.5 - z))
    table = pd.DataFrame({"x": x, "w": w, "z": z, "site": rng.choice(["a", "b", "ü"], n)})
    table["dose"], table["flag"] = rng.choice([1, 2, 4], n), rng.random(n) < 0.5
    return table.assign(y=np.where(is_first, 5 + 2 * x + w, -4 - x) + 0.4 * noise)


def two_groups(n, d, gap=6.0, tail=None):
    rng = np.random.default_rng(1)
    noise = rng.normal(size=(n, d)) if tail is None else rng.standard_t(tail, (n, d))
    return noise + gap * (rng.random((n, 1)) < 0.4)


LAWS = two_laws(300)
X, Y = LAWS[["x", "w"]].to_numpy(), LAWS.y.to_numpy()
WIDE = np.column_stack([X, np.random.default_rng(2).normal(size=(300, 6))])
CLUTTER = np.random.default_rng(3).uniform(-25, 25, (30, 2))
GAPPED = np.where(np.random.default_rng(4).random((300, 3)) < 0.1, np.nan, two_groups(300, 3))
TRUTH = np.array([[0, 2, 0, 0, -1, 0, 0, 0], [0, 0, 0, 0, 1.5, 0, 0.5, 0]])


def streamed(verb, table):
    with tempfile.TemporaryDirectory() as folder:
        table.to_csv(path := Path(folder, "rows.csv"), index=False)
        return verb(unmix.Files(path))


def own_function(values):
    return values**3


def fit(*arguments, covariance="full", **options):
    return lambda: unmix.fit(*arguments, covariance=covariance, **options)


def by_moments(*arguments, **options):
    return lambda: unmix.fit(*arguments, **options)


def regress(*arguments, **options):
    return lambda: unmix.regress(*arguments, **options)


MAKERS = {
    "gaussian": fit(FAITHFUL, 2),
    "censored": fit(WAITING, 2, covariance=None, censored=(None, 90), fixed={"sds": 6}),
    "pearson": by_moments(WAITING, 2, method="pearson"),
    "regression": regress("tuned ~ np.log(stretchratio)", TONE, 2),
    "recovery": lambda: unmix.recover(unmix.SimulatedOracle(np.eye(2, 8), 0.1), 8, budget=100),
    "many": lambda: unmix.fit_many(FAITHFUL.to_numpy().T, 2),
    "failed": lambda: unmix.fit_many([[1.0], WAITING], 2)[0],
    "goodness": lambda: unmix.fit(HISTOGRAM, 2).goodness_of_fit(),
    "test": lambda: unmix.test_components(WAITING, n_replicates=9),
    "comparison": lambda: unmix.compare(PAIR, PAIR.convolve(1)),
    "plan": lambda: unmix.plan_sample(PAIR, 0.1),
    "pursuit": lambda: unmix.basis_pursuit(np.eye(2, 3), [1, 2]),
    "fit-tied": fit(two_groups(300, 3), 2, covariance="tied"),
    "fit-diag": fit(two_groups(300, 3), 2, covariance="diag"),
    "fit-spherical": fit(two_groups(300, 3), 2, covariance="spherical"),
    "fit-vev": fit(two_groups(300, 3), 2, covariance="VEV"),
    "fit-cv": fit(WAITING, 2, covariance="CV"),
    "fit-one": fit(two_groups(100, 1, gap=0), 1),
    "fit-selected": fit(FAITHFUL, range(1, 4), covariance=["tied", "diag"]),
    "fit-bins": fit(HISTOGRAM, 2),
    "fit-truncated": fit(WAITING[WAITING > 48], 2, truncated=(48, None)),
    "fit-rounded": fit(WAITING, 2, resolution=1),
    "fit-fixed": fit(WAITING, 2, fixed={"means": [None, 80], "weights": [0.35, 0.65]}),
    "fit-missing": fit(GAPPED, 2),
    "fit-weighted": fit(WAITING, 2, sample_weight=np.linspace(0.5, 2, 272)),
    "fit-constant-column": fit(FAITHFUL.assign(unit=1.0)[["unit", "waiting", "eruptions"]], 2),
    "fit-set-aside": fit(np.append(WAITING, [9999, np.nan]), 2),
    "fit-pile-up": fit(np.append(two_groups(400, 1), np.full(80, -4.0)), 2),
    "fit-background": fit(np.vstack([two_groups(400, 2), CLUTTER]), 2, outliers="background"),
    "fit-heavy": fit(two_groups(800, 1, gap=12, tail=3), 2, outliers="heavy"),
    "fit-kept": fit(WAITING, 2, outliers="keep"),
    "fit-rivals": fit(WAITING, 3),
    "fit-streamed": lambda: streamed(lambda rows: fit(rows, 2)(), FAITHFUL),
    "fit-em": by_moments(WAITING, 2, method="em"),
    "fit-moments": by_moments(two_groups(30_000, 1), 2, method="moments", variance="shared"),
    "fit-known-variance": by_moments(two_groups(30_000, 1), 2, method="moments", variance=1.0),
    "fit-projection": by_moments(two_groups(30_000, 2), 2, method="projection"),
    "fit-clustering": by_moments(two_groups(30_000, 2, gap=12), 2, method="clustering"),
    "fit-tails": by_moments(two_groups(30_000, 1), 2, method="tails"),
    "fit-of-many": lambda: unmix.fit_many([WAITING], 2)[0],
    "regress-arrays": regress(X, Y, 2),
    "regress-frame": regress(LAWS[["x", "w"]], LAWS.y, range(1, 4), noise="shared"),
    "regress-no-intercept": regress(np.column_stack([X, np.ones(300)]), Y, 2, intercept=False),
    "regress-unused": regress(np.column_stack([X, X[:, 0]]), Y, 2),
    "regress-set-aside": regress(X, np.append([1e5, np.nan], Y[2:]), 2),
    "regress-categories": regress("y ~ x * site + C(dose, contr.sum) + flag + w", LAWS, 2),
    "regress-splines": regress(
        "y ~ bs(x, df=4) + cr(z, df=3, constraints='center') + poly(w, 2)", LAWS, 2
    ),
    "regress-arithmetic": regress(
        "I(2 * y) ~ scale(x) + center(w) + I(z > 0.0) + np.round(z, 1) + I(dose ** -1)", LAWS, 2
    ),
    "regress-own-function": lambda: unmix.regress("y ~ x + own_function(w)", LAWS, 2),
    "regress-gate": regress(X, Y, 2, gate=LAWS[["z"]].to_numpy()),
    "regress-gate-formula": regress("y ~ x + w", LAWS, 2, gate="~ z + site"),
    "regress-sparse": regress(WIDE, Y, 2, sparse=True),
    "regress-heavy": regress(X, Y + two_groups(300, 1, 0, tail=3)[:, 0], 2, outliers="heavy"),
    "regress-background": regress(X, np.append(CLUTTER[:, 0], Y[30:]), 2, outliers="background"),
    "regress-fixed": regress(X, Y, 2, fixed={"sigma": 0.4, "intercept": [5, None]}),
    "regress-rivals": regress("tuned ~ stretchratio", TONE, 4),
    "regress-large": lambda: unmix.regress("y ~ x + w + z", two_laws(60_000), 3),
    "regress-streamed": lambda: streamed(lambda rows: unmix.regress("y ~ x + w", rows, 2), LAWS),
    "many-failures": lambda: unmix.fit_many(
        {"short": [1.0], ("wait", 2): np.append(WAITING, 9999), 2**60 + 1: X[:, 0], 2.0: Y}
    ),
    "many-columns": lambda: unmix.fit_many([FAITHFUL, FAITHFUL[:150].assign(waiting=1.0)], 2),
    "recovery-published": lambda: unmix.recover(
        unmix.SimulatedOracle(TRUTH, 0.0), 8, sparsity=2, sigma=0.0, method="mazumdar-pal"
    ),
    "comparison-same": lambda: unmix.compare(PAIR, PAIR),
}
SLOW_TO_SIMULATE = ("fit-projection", "fit-clustering", "fit-tails", "regress-large")

_FIT = "weights loglik bic n_samples n_parameters n_components status notes set_aside"
_ATTRIBUTES = {
    unmix.GaussianFit: f"{_FIT} means covariances covariance method pile_ups trace "
    "degrees_of_freedom background_weight",
    unmix.RegressionFit: f"{_FIT} coef intercept sigma noise feature_names inclusion gate_coef "
    "gate_intercept gate_names degrees_of_freedom background_weight",
    unmix.ManyFits: "weights means covariances n_components covariance loglik bic n_samples "
    "n_parameters status notes",
}


def answers(name, result):
    """Everything that a result says, as plain lists and dictionaries."""
    said = {"summary": result.summary()}
    if type(result) not in _ATTRIBUTES:
        return said | result.to_dict()
    said |= {key: getattr(result, key) for key in _ATTRIBUTES[type(result)].split()}
    if isinstance(result, unmix.ManyFits):
        said["names"] = repr(result.names)
        said["series"] = [
            {key: getattr(each, key, None) for key in ("notes", "set_aside", "pile_ups", "means")}
            for each in result
        ]
        return plain(said)
    is_gaussian = isinstance(result, unmix.GaussianFit)
    parts = ("means", "covariances") if is_gaussian else ("coef", "intercept", "sigma")
    said["alternatives"] = [
        {key: getattr(rival, key) for key in ("weights", "loglik", "agreement", *parts)}
        for rival in result.alternatives
    ]
    said["selection"] = result.selection
    said |= _of_gaussians(name, result) if is_gaussian else _of_laws(name, result)
    options = {"n_replicates": 20} if name in SLOW_TO_SIMULATE else {}
    for level in (0.8, 0.95):
        said[f"intervals {level}"] = table = result.intervals(level, **options)
        said["interval method"], said["interval notes"] = map(table.attrs.get, ("method", "notes"))
    if is_gaussian and result.means.shape[1] == 1 and result.n_components > 1:
        said["cutoffs"] = result.cutoffs(**options)
    return plain(said)


def _of_gaussians(name, fit):
    d = fit.means.shape[1]
    rows = np.vstack([fit.means + 0.3, fit.means.mean(axis=0), np.full(d, 1e4), np.full(d, -4.0)])
    rows = FAITHFUL[:5].assign(unit=1.0) if name in ("gaussian", "fit-constant-column") else rows
    said = {
        "predict": fit.predict(rows),
        "flagged": fit.predict(rows, flag_outliers=True),
        "predict_proba": fit.predict_proba(rows),
        "score_samples": fit.score_samples(rows),
        "modes": fit.modes(),
    }
    if name == "fit-bins":
        said["goodness"] = fit.goodness_of_fit(HISTOGRAM).p_value
    if name == "fit-missing":
        said["impute"] = fit.impute(GAPPED[:8])
    return said


def _of_laws(name, fit):
    if name == "regress-own-function":  # which a file cannot hold
        return {}
    rows, y, gate = LAWS[:6], None, {}
    if name in ("regression", "regress-rivals"):
        rows = TONE[::25]
    elif fit.feature_names[0] == "x0":
        rows, y = WIDE[:6, : fit.coef.shape[1]], Y[:6]
        gate = {"gate": LAWS[["z"]].to_numpy()[:6]} if fit.gate_names else {}
    return {
        "predict": fit.predict(rows, **gate),
        "predict_components": fit.predict_components(rows),
        "predict_interval": fit.predict_interval(rows, **gate),
        "predict_proba": fit.predict_proba(rows, y, **gate),
        "predict_labels": fit.predict_labels(rows, y, **gate),
        "score_samples": fit.score_samples(rows, y, **gate),
    }


def plain(value):
    if isinstance(value, pd.DataFrame):
        return plain(value.to_dict("list"))
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else value
