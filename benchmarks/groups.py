"""With nothing stated, how often are the groups right, and what does choosing their shape cost?"""

import json
import time
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats
from sklearn.metrics import adjusted_rand_score

import unmix
from benchmarks.harness import data_folder, duration, print_section, run_r, timed
from unmix.families.distributions.binomial import binomial
from unmix.families.registry import DISTRIBUTIONS

SIZES, SEED = (200, 1000, 5000, 20_000), 2027
OURS = {
    "lognormal": stats.lognorm(0.8),
    "exponential": stats.expon(),
    "gamma": stats.gamma(3),
    "Weibull": stats.weibull_min(8),
    "t": stats.t(4),
    "beta": stats.beta(2, 5),
    "skew-normal": stats.skewnorm(4),
}
COUNTS = {"Poisson": stats.poisson(3), "negative binomial": stats.nbinom(2, 0.2)}
OTHERS = {
    "uniform": stats.uniform(10, 5),
    "triangular": stats.triang(0.3, -1, 4),
    "semicircular": stats.semicircular(),
    "Gumbel": stats.gumbel_r(),
    "ex-Gaussian": stats.exponnorm(2),
    "Laplace": stats.laplace(),
    "logistic": stats.logistic(),
    "Pareto": stats.pareto(2.5),
    "log-logistic": stats.fisk(3),
    "inverse Gaussian": stats.invgauss(0.7),
    "Johnson's SU": stats.johnsonsu(-1, 1.3),
}
GAUSSIANS = [  # weights, means and sds
    ([0.5, 0.5], [0, 2.5], [1, 1]),
    ([0.8, 0.2], [10, 12.5], [1, 1]),
    ([0.6, 0.4], [50, 53.75], [1, 2]),
    ([0.9, 0.1], [10, 13], [1, 1]),
    ([0.5, 0.5], [10, 14], [1, 1]),
    ([0.3, 0.4, 0.3], [20, 24, 30], [1, 1.5, 2]),
]
MCLUST = """
suppressMessages(library(mclust))
lapply(list(k[1], 1:9), function(counts) {
  seconds <- system.time(fit <- Mclust(x, counts, verbose = FALSE))[["elapsed"]]
  list(seconds = seconds, labels = unname(fit$classification))
})
"""


def one_population(rng: np.random.Generator, trials: int = 5) -> Iterator[list[str]]:
    for kind, shapes in (("our families", OURS | COUNTS), ("other shapes", OTHERS)):
        counts = np.array(
            [
                [unmix.fit(own.rvs(n, random_state=rng)).n_components for n in SIZES]
                for own in [*shapes.values()] * trials
            ]
        )
        yield [f"One population, {len(shapes)} of {kind}: one group", *_shares(counts == 1)]


def with_a_valley(rng: np.random.Generator, n: int) -> tuple[np.ndarray, np.ndarray, float]:
    """Return two or three populations, their labels, and the best possible accuracy."""
    pool, k = [*(OURS | OTHERS).values()], rng.integers(2, 4)
    shapes, weights = [pool[own] for own in rng.integers(len(pool), size=k)], rng.dirichlet([8] * k)
    medians = np.array([own.median() for own in shapes])
    scales = rng.uniform(1.4, 2.8, k) / [np.ptp(own.ppf([0.16, 0.84])) for own in shapes]

    def joint(x: np.ndarray, gap: float) -> np.ndarray:
        own = (x[:, None] - gap * np.arange(k)) / scales + medians
        densities = [shape.pdf(z) for shape, z in zip(shapes, own.T, strict=True)]
        return weights / scales * np.column_stack(densities)

    def is_clear(gap: float) -> bool:
        """Whether the density falls under a fifth of the lower peak's, for a fifth of the way."""
        ways = [joint(gap * np.linspace(j, j + 1, 100), gap).sum(axis=1) for j in range(k - 1)]
        return all(np.quantile(own, 0.2) < 0.2 * own[[0, -1]].min() for own in ways)

    gap, labels = next(filter(is_clear, 3 * 1.1 ** np.arange(50))), rng.choice(k, n, p=weights)
    draws = np.choose(labels, [own.rvs(n, random_state=rng) for own in shapes])
    x = (draws - medians[labels]) * scales[labels] + gap * labels
    return x + rng.uniform(0, 10), labels, np.mean(joint(x, gap).argmax(axis=1) == labels)


def several_populations(rng: np.random.Generator, trials: int = 40) -> Iterator[list[str]]:
    losses = np.full((trials, len(SIZES)), np.nan)
    for trial, place in np.ndindex(losses.shape):
        x, labels, best = with_a_valley(rng, SIZES[place])
        if (fit := unmix.fit(x)).n_components == labels.max() + 1:
            losses[trial, place] = 100 * (best - np.mean(fit.predict(x) == labels))
    yield ["Two or three, with a clear valley: the right count", *_shares(~np.isnan(losses))]
    means = [*np.nanmean(losses, axis=0), np.nanmean(losses)]
    yield ["Their labels: points below the best possible accuracy", *(f"{m:.2f}" for m in means)]


def gaussian_mixtures(rng: np.random.Generator, trials: int = 20) -> Iterator[list[str]]:
    results = np.empty((trials * len(GAUSSIANS), len(SIZES), 5))
    for trial, place in np.ndindex(results.shape[:2]):
        weights, means, sds = GAUSSIANS[trial % len(GAUSSIANS)]
        x = unmix.Mixture(weights, means, np.square(sds)).sample(SIZES[place], rng)
        named_time, named = timed(lambda x=x: unmix.fit(x, family="gaussian"), 1)
        seconds, fit = timed(lambda x=x: unmix.fit(x), 1)
        found = [own.n_components == len(weights) for own in (named, fit)]
        results[trial, place] = *found, fit.family == "gaussian", named_time, seconds
    yield ["Gaussians 2.5 to 4 sds apart: the right count", *_shares(results[..., 1])]
    yield ['The same, with `family="gaussian"`', *_shares(results[..., 0])]
    yield ["Called Gaussian", *_shares(results[..., 2])]
    totals = np.vstack([results.sum(axis=0), results.sum(axis=(0, 1))])
    yield ["Time, over that with the family named", *(f"{a / b:.1f}x" for *_, b, a in totals)]


def _shares(hits: np.ndarray) -> list[str]:
    return [f"{share:.0%}" for share in (*hits.mean(axis=0), hits.mean())]


def labelled_tables(folder: Path) -> Iterator[list[str]]:
    rows = []
    for path in sorted((folder / "labelled").glob("*.csv")):
        table = pd.read_csv(path)
        labels = pd.factorize(table.pop("label"))[0]
        peers, row = run_r(MCLUST, x=table, k=[labels.max() + 1]), []
        for count, peer in zip((labels.max() + 1, None), peers, strict=True):
            seconds, fit = timed(lambda count=count, table=table: unmix.fit(table, count), 2)
            found = fit.predict(table), peer["labels"]
            row += [*(adjusted_rand_score(labels, own) for own in found), seconds, peer["seconds"]]
        rows.append(row)
        yield [f"{path.stem} ({labels.max() + 1}; found {fit.n_components})", *_beside(row)]
    divisors = np.tile([len(rows), len(rows), 1, 1], 2)
    yield ["**Mean, or total**", *_beside(np.sum(rows, axis=0) / divisors)]


def _beside(row: Any) -> list[str]:
    return [f"{ours:.2f} / {theirs:.2f}" for ours, theirs in np.reshape(row, (4, 2))]


def reference_cases(folder: Path) -> Iterator[list[str]]:
    cases = json.loads((folder / "families" / "reference.json").read_text())
    for case in (own for own in cases if own["kind"] == "univariate"):
        table = pd.read_csv(folder / "families" / case["file"])
        if "bins" in case:
            edges = np.append(table[case["bins"][0]], table[case["bins"][1]].iloc[-1])
            data = unmix.Bins.from_edges(edges, table[case["weights"]])
        else:
            data = table[case["column"]]
        options = {
            "family": case["family"].replace("skew", "skew-"),
            "covariance": "tied" if case.get("shared_shape") else "full",
        }
        runs = []
        for seed in range(10):
            start = time.perf_counter()
            loglik = unmix.fit(data, case["n_components"], rng=seed, **options).loglik
            runs.append((loglik > case["best_loglik"] - 0.1, time.perf_counter() - start))
        hits, seconds = np.transpose(runs)
        yield [case["name"], f"{hits.mean():.0%}", duration(np.median(seconds))]


def coverage(rng: np.random.Generator, trials: int = 150, n: int = 3000) -> Iterator[list[str]]:
    for name, own in (DISTRIBUTIONS | {"binomial": binomial(60), "t": None}).items():
        means, sds = np.array([[12.0, 34.0], [4.5, 8.0]]) / (50 if name == "beta" else 1)
        if own is None:
            planted, truth = stats.t(5, means, sds), {"mean": means, "scale": sds}
        else:
            parameters = own.parameters_of(means, sds**2)
            planted, truth = own.frozen(parameters), own.by_name(parameters)
        truth["weight"], held = [0.6, 0.4], []
        options = {
            "family": name,
            "covariance": "full",
            "trials": 60 if name == "binomial" else None,
        }
        for _ in range(trials):
            x = np.choose(rng.random(n) < 0.4, planted.rvs((n, 2), random_state=rng).T)
            table = unmix.fit(x, 2, **options).intervals(n_replicates=100)
            rows = table[table["parameter"].isin(truth)].itertuples()
            held.append(
                [row.lower <= truth[row.parameter][row.component] <= row.upper for row in rows]
            )
        yield [name, f"{np.mean(held):.1%}", f"{np.mean(held, axis=0).min():.1%}"]


def main() -> None:
    folder, rng = data_folder(), np.random.default_rng(SEED)
    warnings.simplefilter("ignore", unmix.FitWarning)
    print_section(
        "Groups of any shape",
        "One column, with nothing stated, by the number of values.",
        ["", *(f"{n:,}" for n in SIZES), "all"],
        [*one_population(rng), *several_populations(rng), *gaussian_mixtures(rng)],
    )
    print_section(
        "Real tables with known classes",
        "Each cell is unmix / `Mclust`, with default options: the adjusted Rand index with the "
        "classes, and seconds. The rule for several columns was chosen with these tables in view.",
        ["table (classes)", "agreement, count given", "time", "agreement, count open", "time"],
        labelled_tables(folder),
    )
    print_section(
        "The best fit of other families",
        "Runs that end within 0.1 of the best known log-likelihood, of ten seeds.",
        ["case", "reached", "time"],
        reference_cases(folder),
    )
    print_section(
        "Coverage in each family",
        "95% intervals by the default method, with 100 replicates where that is the bootstrap, in "
        "150 samples of 3,000 values from two groups that overlap a little.",
        ["family", "all parameters", "the worst"],
        coverage(rng),
    )


if __name__ == "__main__":
    main()
