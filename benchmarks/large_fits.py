"""Whole fits of large data: time, likelihood, memory, missing values and prediction."""

import tracemalloc

import numpy as np
from sklearn.mixture import GaussianMixture

import unmix
from benchmarks.harness import duration, print_section, timed
from benchmarks.shapes import SHAPES, describe, draw

SEEDS = range(3)


def whole_fit(shape: tuple[int, int, int]) -> list[str]:
    k, runs = shape[2], []
    for seed in SEEDS:
        truth, x = draw(*shape, seed)
        ours, fit = timed(lambda x=x: unmix.fit(x, k, covariance="full"), 2)
        theirs, peer = timed(lambda x=x: GaussianMixture(k, random_state=0).fit(x), 1)
        leads = fit.loglik - peer.score(x) * len(x), fit.loglik - truth.logpdf(x).sum()
        runs.append([ours, theirs, *leads])
    ours, theirs, over_peer, over_truth = np.transpose(runs)
    return [
        describe(*shape),
        duration(ours.mean()),
        duration(theirs.mean()),
        f"{theirs.sum() / ours.sum():.1f}x",
        f"{over_peer.min():,.2f} to {over_peer.max():,.2f}",
        f"{over_truth.min():,.1f}",
    ]


def prediction(shape: tuple[int, int, int]) -> list[str]:
    x = draw(*shape, 0)[1]
    fit = unmix.fit(x[:20_000], shape[2], covariance="full")
    peer = GaussianMixture(shape[2], random_state=0).fit(x[:20_000])
    ratios = [
        timed(lambda name=name: getattr(peer, name)(x))[0]
        / timed(lambda name=name: getattr(fit, name)(x))[0]
        for name in ("predict_proba", "score_samples", "predict")
    ]
    return [describe(*shape), *(f"{ratio:.1f}x" for ratio in ratios)]


def peak_megabytes() -> float:
    rng = np.random.default_rng(0)
    x = rng.normal(size=5_000_000) + 6 * rng.integers(5, size=5_000_000)
    tracemalloc.start()
    unmix.fit(x, 5, covariance="full")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def cost_of_checks(shape: tuple[int, int, int]) -> float:
    x, k = draw(*shape, 0)[1], shape[2]
    jobs = [
        lambda rule=rule: unmix.fit(x, k, covariance="full", outliers=rule)
        for rule in ("aside", "keep")
    ]
    checked, plain = np.min([[timed(job, 1)[0] for job in jobs] for _ in range(15)], axis=0)
    return checked / plain - 1


def cost_of_gaps(n: int, k: int) -> float:
    x = draw(n, 8, k, 0)[1]
    gappy = np.where(np.random.default_rng(1).random(x.shape) < 0.1, np.nan, x)
    complete = timed(lambda: unmix.fit(x, k, covariance="full"))[0]
    return timed(lambda: unmix.fit(gappy, k, covariance="full"))[0] / complete


def main() -> None:
    print_section(
        "A whole fit of large data",
        f"Planted mixtures, full covariances, {len(SEEDS)} data sets of each shape, against "
        "scikit-learn's default single start. The last columns are unmix's lead in log-likelihood.",
        [
            "rows x columns, components",
            "unmix",
            "scikit-learn",
            "speed",
            "over scikit-learn",
            "over the planted, least",
        ],
        map(whole_fit, SHAPES),
    )
    print_section(
        "Prediction",
        "Speed against scikit-learn on the same rows.",
        ["rows x columns, components", "`predict_proba`", "`score_samples`", "`predict`"],
        map(prediction, SHAPES),
    )
    checks = ", ".join(f"{cost_of_checks(shape):.0%}" for shape in SHAPES)
    gaps = f"{cost_of_gaps(20_000, 4):.1f}x, {cost_of_gaps(300_000, 8):.1f}x"
    print_section(
        "Memory and imperfect data",
        "Memory is the peak that `tracemalloc` sees. Checks are timed against `outliers='keep'`.",
        ["what", "measured"],
        [
            ["Memory above the data, 5,000,000 values", f"{peak_megabytes():.0f} MB"],
            ["Checks for outliers and repeats, the four shapes", checks],
            ["10% of cells missing in 8 columns, 20,000 and 300,000 rows", gaps],
        ],
    )


if __name__ == "__main__":
    main()
