"""The moment methods' error against sample size and overlap, and their cost."""

import warnings
from functools import partial
from itertools import product

import numpy as np
from scipy.stats import norm
from sklearn.mixture import GaussianMixture

import unmix
from benchmarks.harness import duration, print_section, timed
from unmix.mixtures.information import unit_errors
from unmix.numerics.matching import match_rows

TRIALS = 10

ONE_COLUMN = {
    "default": {"covariance": "full"},
    "em": {"method": "em", "covariance": "full"},
    "pearson": {"method": "pearson"},
    "moments": {"method": "moments"},
    "tails": {"method": "tails"},
    "clustering": {"method": "clustering"},
}
SHARED_VARIANCE = {
    "default, tied": {"covariance": "tied"},
    "moments, tied": {"method": "moments", "covariance": "tied"},
    "moments, known variance": {"method": "moments", "variance": 1.0},
    "moments, free": {"method": "moments"},
}
MANY_COLUMNS = {
    "default": {"covariance": "full"},
    "projection": {"method": "projection"},
    "projection, nearby": {"method": "projection", "form": "nearby"},
    "clustering": {"method": "clustering"},
    "clustering, random": {"method": "clustering", "form": "random"},
}


def parameters(mixture):
    return np.column_stack([mixture.weights, mixture.means, mixture.sds])


def errors(found, truth):
    """Errors in the weights, means and sds, one component a row, with the labels matched."""
    wanted, rows = parameters(truth), parameters(found)
    return rows[match_rows(wanted, rows)] - wanted


def error_cells(truth, n, methods, trials=TRIALS):
    """Each method's RMS error in the means, with the number of fits that raised a doubt."""
    samples = [truth.sample(n, rng=trial) for trial in range(trials)]
    for options in methods.values():
        if options.get("form") == "nearby" and truth.n_components != 2:
            yield ""
            continue
        fits = [unmix.fit(sample, truth.n_components, **options) for sample in samples]
        missed = [errors(fit.mixture, truth)[:, 1 : 1 + truth.n_features] for fit in fits]
        doubts = sum(fit.status not in ("converged", "estimated") for fit in fits)
        yield f"{rms(missed):.2g}" + (f" ({doubts})" if doubts else "")


def rms(values):
    return np.sqrt(np.mean(np.square(values)))


def free_bound(truth, n):
    return f"{rms(unit_errors(truth)['mean']) / np.sqrt(n):.2g}"


def shared_bounds(truth, n):
    """The Cramér-Rao bounds for the means under a shared variance of 1: unknown, then known."""
    x, step = np.linspace(-20, 20, 4001, retstep=True)
    z, weights = x - truth.means, truth.weights[:, None]
    own = norm.pdf(z)
    slopes = np.vstack([weights * own * z, own[1:] - own[0], truth.weights @ (own * (z * z - 1))])
    information = n * slopes / truth.pdf(x) @ slopes.T * step
    for known in (information, information[:-1, :-1]):
        yield f"{np.sqrt(np.linalg.inv(known).diagonal()[: len(weights)].mean()):.2g}"


def one_column():
    for gap, n in product((0, 1, 2, 7), (1_000, 10_000, 100_000)):
        truth = unmix.Mixture([0.4, 0.6], [0, gap], [0.5, 1.5])
        yield gap, f"{n:,}", free_bound(truth, n), *error_cells(truth, n, ONE_COLUMN)


def shared_variance():
    for gap, n in product((1.5, 3, 6), (1_000, 100_000)):
        truth = unmix.Mixture([0.3, 0.45, 0.25], [-gap, 0, gap], [1, 1, 1])
        yield gap, f"{n:,}", *shared_bounds(truth, n), *error_cells(truth, n, SHARED_VARIANCE)


def many_columns():
    rng = np.random.default_rng(0)
    for k, d, gap in [(2, 5, 0), (2, 5, 2), (2, 20, 8), (3, 5, 4), (5, 5, 10)]:
        roots, axes = rng.normal(size=(k, d, 4 * d)), np.linalg.qr(rng.normal(size=(d, k)))[0]
        truth = unmix.Mixture(np.full(k, 1 / k), axes.T * gap / 2**0.5, roots @ roots.mT / (4 * d))
        for n in (2_000, 30_000)[: 1 if d > 5 else 2]:
            bound = unit_errors(truth)["mean"]
            cells = error_cells(truth, n, MANY_COLUMNS, trials=3)
            yield k, d, gap, f"{n:,}", f"{rms(bound) / np.sqrt(n):.2g}", *cells


def recovered_share(k, trials):
    rng, recovered = np.random.default_rng(k), 0
    for _ in range(trials):
        truth = unmix.Mixture(rng.dirichlet([2] * k), rng.normal(0, 2, k), rng.uniform(0.2, 3, k))
        found = unmix.from_moments(truth.moments(3 * k), k)[0]
        recovered += np.abs(errors(found, truth)).max() < 1e-6
    return f"{recovered} of {trials}"


def race(ours, peer):
    mine, theirs = timed(ours, 5)[0], timed(peer, 5)[0]
    return mine / theirs, f"({duration(mine)} against {duration(theirs)})"


def exactness_and_speed():
    yield "Two components from six exact moments, to 1e-6", recovered_share(2, 1000)
    yield "Three components from nine exact moments, to 1e-6", recovered_share(3, 100)
    x = unmix.Mixture([0.4, 0.6], [-1, 1], [0.5, 1.5]).sample(10_000_000, rng=0)
    for values in (x, x.astype(np.float32)):
        ratio, times = race(partial(unmix.fit, values, 2, method="pearson"), values.var)
        name = f"Pearson on 10,000,000 {values.dtype} values, over `numpy.var`"
        yield name, f"{ratio:.1f}x {times}"
    for n, d, k in [(1_000_000, 1, 3), (200_000, 8, 8), (50_000, 32, 10)]:
        peer = GaussianMixture(k, max_iter=1).fit(np.random.default_rng(0).normal(size=(2000, d)))
        mixture = unmix.Mixture(peer.weights_, peer.means_, peer.covariances_)
        ratio, times = race(partial(mixture.sample, n), partial(peer.sample, n))
        yield (
            f"Sampling {n:,} x {d}, against scikit-learn",
            f"{1 / ratio:.1f}x faster {times}",
        )


def main():
    warnings.simplefilter("ignore")  # doubts are counted in the tables instead
    print_section(
        "Moment methods: exactness and speed",
        "Random mixtures have Dirichlet(2) weights, N(0, 4) means and variances from 0.2 to 3.",
        ["job", "measured"],
        exactness_and_speed(),
    )
    print_section(
        "Moment methods: two components in one column",
        f"The root-mean-square error of the means over {TRIALS} samples of 0.4 N(0, 0.5) + "
        "0.6 N(gap, 1.5), beside the Cramér-Rao bound. In brackets: how many of the fits raised a "
        "doubt in their status. A biased estimate, or luck in so few samples, can beat the bound.",
        ["gap", "rows", "bound", *ONE_COLUMN],
        one_column(),
    )
    print_section(
        "Moment methods: three components with one variance",
        "The same measure, for unit variances, weights 0.3, 0.45 and 0.25, and means a gap apart.",
        ["gap", "rows", "bound, tied", "bound, known variance", *SHARED_VARIANCE],
        shared_variance(),
    )
    print_section(
        "Moment methods: many columns",
        "The same measure over 3 samples, for equal weights, means a gap apart and random "
        "covariances with variances near 1.",
        ["components", "columns", "gap", "rows", "bound", *MANY_COLUMNS],
        many_columns(),
    )


if __name__ == "__main__":
    main()
