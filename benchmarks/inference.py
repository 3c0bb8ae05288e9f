"""Coverage of intervals, the bootstrap test beside mclust's, and the reference standard errors.

By default the simulations are few enough for a minute. For more, pass --trials.
"""

import argparse
import json
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

import unmix
from benchmarks.harness import duration, print_section, run_r, timed

REPLICATES = 999
SEPARATED = unmix.Mixture([0.4, 0.6], [0, 5], [1, 2.25])
OVERLAPPING = unmix.Mixture([0.5, 0.5], [0, 1.5], [1, 1])


def gaussian(mixture, n, record=lambda x: x, **options):
    truth = np.column_stack([mixture.weights, mixture.means, mixture.sds]).ravel()
    return lambda seed: unmix.fit(record(mixture.sample(n, seed)), 2, **options), truth


def binned(x):
    edges = np.arange(-7.0, 15.0)
    return unmix.Bins.from_edges(edges, np.histogram(x, edges)[0])


def two_laws(seed):
    rng = np.random.default_rng(seed)
    x, noise = rng.normal(size=(2, 500))
    y = np.where(rng.random(500) < 0.65, 1 + 2 * x + 0.5 * noise, -1 - x + 0.3 * noise)
    return unmix.regress(x[:, None], y, 2)


def coverage(trials):
    small = unmix.Mixture([0.95, 0.05], [0, 8], [1, 1])
    nearer = unmix.Mixture([0.3, 0.7], [0, 3], [1, 1])
    full = {"covariance": "full"}
    cases = [
        ("separated", 1, *gaussian(SEPARATED, 500, **full)),
        ("separated, in bins", 1, *gaussian(SEPARATED, 500, binned, **full)),
        ("two linear laws", 1, two_laws, [0.65, 1, 2, 0.5, 0.35, -1, -1, 0.3]),
        ("means 3 sds apart", 1, *gaussian(nearer, 500, **full)),
        ("a group of about 10 in 200 rows", 0.3, *gaussian(small, 200, **full)),
        ("means 1.5 sds apart, structure by BIC", 0.2, *gaussian(OVERLAPPING, 500)),
        ("means 1.5 sds apart, full", 0.1, *gaussian(OVERLAPPING, 500, **full)),
    ]
    for name, share, fit, truth in cases:
        count = trials or round(500 * share)
        tables = [fit(seed).intervals() for seed in range(count)]
        held = np.mean([(each.lower <= truth) & (truth <= each.upper) for each in tables], axis=0)
        resampled = np.mean([each.attrs["method"] == "bootstrap" for each in tables])
        yield name, count, f"{resampled:.0%}", f"{held.min():.1%} to {held.max():.1%}"


def size(trials):
    cases = {
        "1 against 2, 200 values": lambda rng: (rng.normal(size=200), 1, {}),
        "2 against 3, 200 values": lambda rng: (SEPARATED.sample(200, rng), 2, {}),
        "1 against 2, 100 rows of 2 columns": lambda rng: (rng.normal(size=(100, 2)), 1, {}),
        "1 against 2 laws, 100 rows": lambda rng: (
            rng.normal(size=(100, 1)),
            1,
            {"y": rng.normal(size=100)},
        ),
    }
    count = trials or 200
    for name, draw in cases.items():
        rejected = 0
        for seed in range(count):
            rng = np.random.default_rng(seed)
            data, null, options = draw(rng)
            test = unmix.test_components(data, null, n_replicates=39, rng=rng, **options)
            rejected += test.p_value <= 0.05
        yield name, count, f"{rejected / count:.1%}"


def speed(folder):
    """mclust tests 1 against 2 on its way to 2 against 3, so unmix is timed on both as well."""
    faithful = pd.read_csv(folder / "faithful.csv")
    cases = {
        "acidity": pd.read_csv(folder / "acidity.csv")[["acidity"]],
        "faithful, waiting": faithful[["waiting"]],
        "faithful": faithful[["eruptions", "waiting"]],
    }
    for name, data in cases.items():
        model = "V" if data.shape[1] == 1 else "VVV"
        for most in (1, 2):

            def run(data=data, most=most):
                nulls = range(1, most + 1)
                return [unmix.test_components(data, k, n_replicates=REPLICATES) for k in nulls][-1]

            seconds, test = timed(run)
            peer_seconds, statistic, p_value = run_r(
                f"""suppressMessages(library(mclust)); set.seed(1)
                time <- system.time(test <- mclustBootstrapLRT(drop(x), "{model}",
                    nboot = {REPLICATES}, maxG = {most}, verbose = FALSE))[["elapsed"]]
                c(time, test$obs[{most}], test$p.value[{most}])""",
                x=data,
            )
            yield (
                name,
                f"{most} against {most + 1}",
                f"{test.statistic:.1f}, p = {test.p_value:.3f}",
                f"{statistic:.1f}, p = {p_value:.3f}",
                duration(seconds),
                duration(peer_seconds),
                f"{peer_seconds / seconds:.1f}x",
            )


def reference_errors(folder):
    for case in json.loads((folder / "reference.json").read_text()):
        if "standard_errors" not in case:
            continue
        data, k = pd.read_csv(folder / case["file"]), case["n_components"]
        if case["kind"] == "regression":
            fit = unmix.regress(data[case["predictors"]], data[case["response"]], k)
        else:
            data = data[case["columns"]]
            data = unmix.Bins(*data.to_numpy().T) if case["kind"] == "binned" else data
            fit = unmix.fit(data, k, covariance="full")
        table, (estimates, errors) = fit.intervals(), case["standard_errors"].values()
        same = np.abs(np.subtract.outer(estimates, table.estimate.to_numpy())).argmin(axis=1)
        worst = np.abs(table.se.to_numpy()[same] / errors - 1).max()
        yield case["name"], table.attrs["method"], f"{worst:.3%}"


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("data", type=Path, help="folder with reference.json and its CSV files")
    parser.add_argument("--trials", type=int, help="simulations of each case")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", unmix.FitWarning)
    print_section(
        "Coverage of 95% intervals",
        "The default intervals of two components, from 500 rows unless stated: the least and the "
        "most often that any parameter's interval holds the truth.",
        ["case", "simulations", "by bootstrap", "coverage"],
        coverage(arguments.trials),
    )
    print_section(
        "Size of the 5% test",
        "How often `test_components` rejects a true null, with 39 replicates.",
        ["case", "simulations", "rejected"],
        size(arguments.trials),
    )
    print_section(
        "Speed of the bootstrap test",
        f"{REPLICATES} replicates, beside `mclustBootstrapLRT`. The times for "
        "2 against 3 include 1 against 2, which mclust runs first.",
        ["data", "test", "unmix", "mclust", "unmix time", "mclust time", "ratio"],
        speed(arguments.data),
    )
    cutoff = (
        unmix.fit(pd.read_csv(arguments.data / "faithful.csv").waiting, 2, covariance="full")
        .cutoffs()
        .iloc[0]
    )
    print_section(
        "Standard errors",
        "The `se` of the default intervals, beside the reference's observed information. Old "
        f"Faithful's cut-off is {cutoff.cutoff:.1f} ({cutoff.lower:.1f} to {cutoff.upper:.1f}), "
        "against a reference of 66.6 (about 64.1 to 68.6).",
        ["case", "ends from", "largest difference"],
        reference_errors(arguments.data),
    )


if __name__ == "__main__":
    main()
