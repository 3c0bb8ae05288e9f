"""Whether `regress` invents laws, misses them or swaps them, and whether its intervals cover."""

import argparse
import warnings

import numpy as np
import pandas as pd
from scipy import special, stats

import unmix
from benchmarks.harness import print_section

ROWS, VISITS = 400, 5


class Draws:
    """The ingredients of one data set. The second law has 40% of the rows, or of the subjects."""

    def __init__(self, seed: int, n: int = ROWS) -> None:
        self.rng = rng = np.random.default_rng([20, seed])
        self.x, self.e, self.g = rng.uniform(0, 4, n), rng.normal(size=n), rng.integers(2, size=n)
        self.id, self.z = np.arange(n) // VISITS, rng.random(n) < 0.4
        self.level, self.own_z = rng.normal(size=n)[self.id], self.z[self.id]

    def frame(self, y: np.ndarray) -> pd.DataFrame:
        return pd.DataFrame({"y": y, "x": self.x, "g": self.g, "id": self.id})


SINGLE = {
    "1 + x + (0.3 + 0.5x) e": ("y ~ x", lambda d: 1 + d.x + (0.3 + 0.5 * d.x) * d.e),
    "x + exp(e / 2)": ("y ~ x", lambda d: d.x + np.exp(d.e / 2)),
    "x + t(4)": ("y ~ x", lambda d: d.x + d.rng.standard_t(4, ROWS)),
    "x + uniform(-1, 1)": ("y ~ x", lambda d: d.x + d.rng.uniform(-1, 1, ROWS)),
    "Poisson of exp(0.4x - 0.5)": ("y ~ x", lambda d: d.rng.poisson(np.exp(0.4 * d.x - 0.5))),
    "1 + x + 0.3x² + e / 2": ("y ~ x", lambda d: 1 + d.x + 0.3 * d.x**2 + d.e / 2),
    "x (1 + g) + e / 2, as x + g": ("y ~ x + g", lambda d: d.x * (1 + d.g) + d.e / 2),
    "x + e + a level for each subject": ("y ~ x | id", lambda d: d.x + d.level + d.e),
}
MIXED = {
    "x or 4 - x, + e / 2": ("y ~ x", lambda d: np.where(d.z, d.x, 4 - d.x) + d.e / 2),
    "x or 2x, + e": ("y ~ x", lambda d: d.x * (1 + d.z) + d.e),
    "x or 2x, + 1.4 e": ("y ~ x", lambda d: d.x * (1 + d.z) + 1.4 * d.e),
    "x or x + 2.5, + e": ("y ~ x", lambda d: d.x + 2.5 * d.z + d.e),
    "x or x + 3, + e": ("y ~ x", lambda d: d.x + 3 * d.z + d.e),
    "0 or x by subject, + e": ("y ~ x | id", lambda d: d.x * d.own_z + d.e),
}

INTERCEPTS, SLOPES = np.array([0.5, 2.5]), np.array([-0.3, 0.3])
RESPONSES = {
    "poisson": ({}, lambda d, eta: d.rng.poisson(np.exp(eta))),
    "negative-binomial": ({}, lambda d, eta: d.rng.negative_binomial(8, 8 / (8 + np.exp(eta)))),
    "gamma": ({}, lambda d, eta: d.rng.gamma(8, np.exp(eta) / 8)),
    "binomial": ({"trials": 30}, lambda d, eta: d.rng.binomial(30, special.expit(eta))),
    "t": ({}, lambda d, eta: eta + 0.4 * d.rng.standard_t(4, len(eta))),
    "skew-normal": ({}, lambda d, eta: stats.skewnorm.rvs(2, eta, 0.6, random_state=d.rng)),
    "gaussian, censored": ({"censored": (-0.5, 3.6)}, lambda d, eta: eta + 0.4 * d.e),
    "gaussian, by subject": ({}, lambda d, eta: eta + 2 * d.e),
    "gaussian, by subject, random": ({"random": "~ 1"}, lambda d, eta: eta + 0.5 * d.level + d.e),
    "poisson, by subject": ({}, lambda d, eta: d.rng.poisson(np.exp(eta))),
}


def count_row(name: str, formula: str, respond, count: int, trials: int) -> list:
    frames = [(own := Draws(seed)).frame(respond(own)) for seed in range(trials)]
    hits = [
        np.mean([unmix.regress(formula, f, family=family).n_components == count for f in frames])
        for family in (None, "gaussian")
    ]
    return [name, count, *(f"{share:.0%}" for share in hits)]


def count_swaps(trials: int) -> int:
    swaps = 0
    for seed in range(trials):
        rng = np.random.default_rng([21, seed])
        x, site = rng.normal(size=600), rng.integers(4, size=600)
        y = rng.normal(x + 6 * rng.integers(2, size=600))
        fit = unmix.regress("y ~ x + C(site)", {"y": y, "x": x, "site": site}, 2)
        swaps += np.abs(fit.coef[:, 1:]).max() > 3
    return swaps


def coverage_row(name: str, options: dict, respond, trials: int) -> list:
    by_subject, covered = "subject" in name, []
    for seed in range(trials):
        own = Draws(seed, 2 * ROWS)
        laws = (own.own_z if by_subject else own.z).astype(int)
        frame = own.frame(respond(own, INTERCEPTS[laws] + SLOPES[laws] * own.x))
        formula = "y ~ x | id" if by_subject else "y ~ x"
        fit = unmix.regress(formula, frame, 2, family=name.split(",")[0], **options)
        table = fit.intervals(n_replicates=100).set_index(["parameter", "component"]).sort_index()
        order = fit.predict_components(frame[["x"]]).mean(axis=0).argsort()
        truth = {"weight": np.array([0.6, 0.4]), "intercept": INTERCEPTS, "coef[x]": SLOPES}
        ends = {key: table.loc[key].loc[order] for key in truth}
        covered.append([(ends[k].lower <= v) & (v <= ends[k].upper) for k, v in truth.items()])
    shares = np.mean(covered, axis=(0, 2))
    return [name, *(f"{share:.1%}" for share in (*shares, shares.mean()))]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=20)
    parser.add_argument("--coverage-trials", type=int, default=200)
    options = parser.parse_args()
    trials = options.trials
    warnings.simplefilter("ignore", unmix.FitWarning)
    print_section(
        "One law, or several",
        f"How often an open choice gives the true number of laws, in {trials} sets of {ROWS} rows "
        "with x uniform on (0, 4) and e standard normal. Subjects have 5 rows. Naming the family "
        "leaves the choice to BIC alone. "
        f"Two parallel laws swapped within a site with no effect in {count_swaps(trials)} of "
        f"{trials} fits.",
        ["response", "laws", "default", 'family="gaussian"'],
        [
            count_row(name, *case, count, trials)
            for count, cases in ((1, SINGLE), (2, MIXED))
            for name, case in cases.items()
        ],
    )
    print_section(
        "Coverage of 95% intervals for laws",
        f"Two laws in {2 * ROWS} rows, {options.coverage_trials} times.",
        ["family", "weights", "intercepts", "slopes", "all"],
        [coverage_row(name, *case, options.coverage_trials) for name, case in RESPONSES.items()],
    )


if __name__ == "__main__":
    main()
