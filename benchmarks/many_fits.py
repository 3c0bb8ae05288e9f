"""Many small fits, beside a loop over scikit-learn and a loop over `unmix.fit`."""

import argparse
import warnings

import numpy as np
from sklearn.mixture import GaussianMixture
from threadpoolctl import threadpool_limits

import unmix
from benchmarks.harness import duration, print_section, timed

LENGTH = 200


def draw_series(count: int, rng: np.random.Generator) -> np.ndarray:
    """Two groups in each series, from 1 to 5 sds apart, with unequal weights and spreads."""
    is_second = rng.random((count, LENGTH)) < rng.uniform(0.2, 0.8, (count, 1))
    gap, spread = rng.uniform(1, 5, (count, 1)), rng.uniform(0.5, 1.5, (count, 1))
    noise = rng.normal(size=(count, LENGTH))
    return np.where(is_second, gap + spread * noise, noise)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--series", type=int, default=20_000)
    parser.add_argument("--compared", type=int, default=1_000, help="series that the loops fit")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    series = draw_series(options.series, np.random.default_rng(0))
    some = series[: options.compared, :, None]

    unmix.fit_many(some, 2)  # enough series for every rival family to be compiled
    ours, fits = timed(lambda: unmix.fit_many(series, 2, covariance="full"), repeats=2)
    open_choice, _ = timed(lambda: unmix.fit_many(series, 2), repeats=1)
    with threadpool_limits(1):  # on so few rows, scikit-learn is faster without its threads
        peer, models = timed(lambda: [GaussianMixture(2, random_state=0).fit(x) for x in some], 1)
    peer *= len(series) / len(some)
    peer_logliks = np.array([m.score(x) * LENGTH for m, x in zip(models, some, strict=True)])
    as_high = np.mean(fits.loglik[: len(some)] >= peer_logliks - 1e-6)
    few = some[: len(some) // 4]
    alone, logliks = timed(lambda: [unmix.fit(x, 2, covariance="full").loglik for x in few], 1)
    same = np.mean(fits.loglik[: len(few)] >= np.array(logliks) - 1)

    print_section(
        "Many small fits",
        f"{len(series):,} series of {LENGTH} values, two components 1 to 5 sds apart, separate "
        f"variances. scikit-learn's loop, with its defaults, is timed on the first {len(some):,} "
        f"and the loop over `unmix.fit` on the first {len(few):,}; both are scaled up.",
        ["What", "Measured"],
        [
            ["scikit-learn loop", duration(peer)],
            ["`unmix.fit_many`", f"{duration(ours)}, {peer / ours:.0f}x"],
            ["Likelihood at least scikit-learn's", f"{as_high:.1%}"],
            [
                "`unmix.fit_many`, also choosing the family and the variances",
                f"{duration(open_choice)}, {peer / open_choice:.0f}x",
            ],
            ["`unmix.fit` loop", duration(alone * len(series) / len(few))],
            ["Log-likelihood within 1 of that of `unmix.fit`", f"{same:.1%}"],
        ],
    )


if __name__ == "__main__":
    main()
