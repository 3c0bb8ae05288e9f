"""How often mixtures of regressions on many predictors are recovered."""

import time

import numpy as np

import unmix
from benchmarks.harness import duration, print_section
from unmix.numerics.matching import match_rows
from unmix.queries.oracles import plant_vectors

TRIALS = 40
# The name of each case, its rows, and how it departs from the standard one.
SPARSE_CASES = [
    ("standard", 160, {}),
    ("standard", 120, {}),
    ("standard", 200, {}),
    ("neighbouring predictors correlated 0.9", 200, {"correlation": 0.9}),
    ("weights 0.8 and 0.2", 300, {"share": 0.2}),
    ("one support for both", 200, {"kind": "shared"}),
    ("opposite vectors", 200, {"kind": "opposite"}),
    ("units from 1e-6 to 1e6", 160, {"decades": 6}),
]


def simulate(rng, coef, n_rows, sigma, share=0.5, correlation=0.0):
    x = rng.normal(size=(n_rows, coef.shape[1]))
    for j in range(1, coef.shape[1] if correlation else 0):
        x[:, j] = correlation * x[:, j - 1] + np.sqrt(1 - correlation**2) * x[:, j]
    labels = (rng.random(n_rows) < share).astype(int)
    return x, rng.normal((x * coef[labels]).sum(axis=1), sigma)


def sparse_trial(rng, n_rows, kind="apart", decades=0, **options):
    """Whether both supports come back exactly."""
    coef = plant_vectors(1_000, 2, 5, rng)
    if kind == "shared":
        values = coef[1, coef[1] != 0]
        coef[1] = 0
        coef[1, coef[0] != 0] = values
    elif kind == "opposite":
        coef[1] = -coef[0]
    x, y = simulate(rng, coef, n_rows, 0.3, **options)
    units = 10.0 ** rng.uniform(-decades, decades, x.shape[1])
    found = unmix.regress(x * units, y, 2, sparse=True).coef * units
    return np.array_equal(found[match_rows(coef, found)] != 0, coef != 0)


def dense_trial(rng, n_rows):
    """Whether every coefficient comes back to within sigma."""
    coef = rng.normal(size=(2, 100))
    found = unmix.regress(*simulate(rng, coef, n_rows, 0.01), 2).coef
    return np.abs(found[match_rows(coef, found)] - coef).max() < 0.01


def measure(trial, trials, name, n_rows, options):
    start = time.process_time()
    hits = sum(trial(np.random.default_rng([3, s]), n_rows, **options) for s in range(trials))
    seconds = (time.process_time() - start) / trials
    return [name, n_rows, f"{hits} of {trials}", duration(seconds)]


def main() -> None:
    sparse_trial(np.random.default_rng(0), 160)  # compiles
    dense_trial(np.random.default_rng(0), 500)
    rows = [measure(sparse_trial, TRIALS, *case) for case in SPARSE_CASES]
    rows.append(measure(dense_trial, TRIALS // 2, "100 dense predictors", 500, {}))
    print_section(
        "Mixtures of regressions on many predictors",
        "The standard case has 1,000 predictors, two components with 5 nonzeros of size 0.5 to 2, "
        "and sigma 0.3; `sparse=True` is told only the number of components, and succeeds if both "
        "supports are exact. The dense case has sigma 0.01, and succeeds if every coefficient is "
        "within 0.01. The time is CPU time, simulation included.",
        ["case", "rows", "recovered", "time a fit"],
        rows,
    )


if __name__ == "__main__":
    main()
