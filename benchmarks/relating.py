"""Bias, coverage and size of `relate`, where the groups overlap."""

import argparse
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.special import entr

import unmix
from benchmarks.harness import print_section

N_ROWS = 1000
EFFECT = 0.5  # in the outcome's sds, from the first group to the last
SHARES = 0.2, 0.5  # of a yes, in the first group and the last

Planted = Callable[[np.random.Generator], tuple[Any, np.ndarray, np.ndarray]]


def one_column(rng: np.random.Generator) -> tuple[Any, np.ndarray, np.ndarray]:
    groups = (rng.random(N_ROWS) < 0.4).astype(int)
    x = 2.3 * groups + rng.normal(size=N_ROWS)
    fit = unmix.fit(x, 2, covariance="tied")
    return fit, groups, fit.predict_proba(x)


def five_columns(rng: np.random.Generator) -> tuple[Any, np.ndarray, np.ndarray]:
    groups = rng.choice(3, N_ROWS, p=[0.5, 0.3, 0.2])
    means = 1.2 * np.array([[0, 0, 0, 0, 0], [0.5, 1, 1, -1, 0], [1.5, 0, 1, 0, 1]])
    x = means[groups] + rng.normal(size=(N_ROWS, 5))
    fit = unmix.fit(x, 3, covariance="EEI")
    return fit, groups, fit.predict_proba(x)


def two_laws(rng: np.random.Generator) -> tuple[Any, np.ndarray, np.ndarray]:
    groups, x = (rng.random(N_ROWS) < 0.4).astype(int), rng.uniform(0, 2, (N_ROWS, 1))
    y = groups * (1 + 1.45 * x[:, 0]) + rng.normal(size=N_ROWS)
    fit = unmix.regress(x, y, 2, noise="shared", family="gaussian")
    return fit, groups, fit.predict_proba(x, y)


def trial(planted: Planted, seed: int) -> list[float]:
    rng = np.random.default_rng(seed)
    fit, groups, shares = planted(rng)
    k = shares.shape[1]
    steps, noise = np.linspace(0, 1, k), rng.normal(size=N_ROWS)
    chances = np.interp(steps, [0, 1], SHARES)
    outcome = EFFECT * steps[groups] + noise
    numbers = fit.relate(outcome)
    yes = fit.relate(rng.random(N_ROWS) < chances[groups]).query("level")
    labelled = [outcome[shares.argmax(axis=1) == j].mean() for j in (0, k - 1)]
    return [
        1 - entr(shares).sum() / (N_ROWS * np.log(k)),
        (labelled[1] - labelled[0]) / EFFECT - 1,
        (numbers.estimate.iloc[-1] - numbers.estimate.iloc[0]) / EFFECT - 1,
        (yes.estimate.iloc[-1] - yes.estimate.iloc[0]) / np.ptp(SHARES) - 1,
        np.mean((numbers.lower <= EFFECT * steps) & (numbers.upper >= EFFECT * steps)),
        np.mean((yes.lower <= chances) & (yes.upper >= chances)),
        fit.relate(noise).attrs["p_value"] < 0.05,
        fit.relate(rng.choice(["a", "b", "c"], N_ROWS)).attrs["p_value"] < 0.05,
    ]


def row(name: str, planted: Planted, trials: int) -> list[str]:
    entropy, *rest = np.mean([trial(planted, seed) for seed in range(trials)], axis=0)
    biases, rates = rest[:3], rest[3:]
    return [name, f"{entropy:.2f}", *map("{:+.1%}".format, biases), *map("{:.1%}".format, rates)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=500)
    trials = parser.parse_args().trials
    warnings.simplefilter("ignore", unmix.FitWarning)
    cases = {
        "2 groups, 1 column": one_column,
        "3 groups, 5 columns": five_columns,
        "2 laws": two_laws,
    }
    print_section(
        "Relating groups to an outcome",
        f"{trials} trials of {N_ROWS:,} rows. From the first group to the last, a number rises by "
        f"{EFFECT} sds, and the share of a yes from {SHARES[0]} to {SHARES[1]}. Bias is a share of "
        "that rise. Intervals are at 95%, and tests at 5% on outcomes that do not differ.",
        [
            *["groups", "entropy", "bias, by likeliest group", "bias, number", "bias, share"],
            *["coverage, number", "coverage, share", "size, number", "size, category"],
        ],
        (row(name, planted, trials) for name, planted in cases.items()),
    )


if __name__ == "__main__":
    main()
