"""Teicher's peeling, from a sample: far enough out, a single component is all there is.

Fit a truncated Gaussian to one tail, subtract its expected counts from the histogram, and repeat.
The last component is what remains. How deep a tail runs is not known, so several depths on each
side are carried along, and the peeling that best explains the whole histogram is kept.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, xlogy

from unmix.advice import spell
from unmix.errors import InputError
from unmix.mixtures.mixture import Mixture
from unmix.moments.estimate import POOR_FIT, Estimate
from unmix.moments.standardised import Components
from unmix.numerics.arrays import Bools, Floats, Ints
from unmix.numerics.marquardt import least_squares

_MOST_BINS = 96
_LEAST_TAIL_BINS = 4  # one more than a Gaussian's parameters
_DEPTHS = 24
_BEAM = 6
_SAME = 1e-3  # squared Hellinger distance


class Histogram(NamedTuple):
    """Counts between edges that run from -inf to inf, and the mean value in each bin."""

    edges: Floats
    counts: Floats
    centres: Floats


class Peeling(NamedTuple):
    """Rows of (log weight, mean, log sd) taken off so far, and the counts that they explain."""

    peeled: Floats
    explained: Floats


def peel_tails(values: Floats, weights: Floats | None, n_components: int) -> Estimate:
    """Estimate components one at a time, each from a tail of what the others leave."""
    histogram, origin, unit = _histogram(values, weights, n_components)
    beam = [Peeling(np.empty((0, 3)), np.zeros(len(histogram.counts)))]
    for _ in range(n_components - 1):
        options = [option for peeling in beam for option in _peel_one(histogram, peeling)]
        if not options:
            raise InputError(
                f"Peeling tails left nothing for {n_components} components. Ask for fewer, or use "
                f"{spell(method='moments')} instead."
            )
        finished, deviances = _finish(histogram, options)
        ranking = np.argsort(deviances, kind="stable")
        beam = _varied([options[row] for row in ranking])
    if n_components == 1:
        finished, deviances = _finish(histogram, beam)
    log_weights, means, log_sds = np.vstack([beam[0].peeled, finished[deviances.argmin()]]).T
    shares = np.exp(log_weights) / np.exp(log_weights).sum()
    found = Components(shares, origin + unit * means, np.square(unit * np.exp(log_sds)))
    estimate = Estimate(Mixture(*found).sorted())
    if not _is_plausible(deviances.min(), len(histogram.counts) - 3 * n_components, sds=6):
        note = "The peeled components do not add up to the data: no tail is one Gaussian's alone."
        return estimate.doubting(POOR_FIT, note)
    return estimate


def _histogram(values: Floats, weights: Floats | None, k: int) -> tuple[Histogram, float, float]:
    """Bin standardised values, finely in the tails; return the origin and unit too."""
    if weights is None:
        distinct, counts = np.unique(values, return_counts=True)
    else:
        distinct, which = np.unique(values, return_inverse=True)
        counts = np.bincount(which, weights)
    total = counts.sum()
    origin = counts @ distinct / total
    unit = np.sqrt(counts @ np.square(distinct - origin) / total)
    distinct = (distinct - origin) / unit
    n_bins = int(min(max(_MOST_BINS, 12 * k), total / 8))
    even = np.linspace(0, 1, n_bins + 1)[1:-1]
    # Five in every bin, so that deviances follow chi-squared; the rest mostly in the middle.
    levels = 5 * n_bins * even + (total - 5 * n_bins) * np.sin(even * np.pi / 2) ** 2
    # Edges fall midway between values, which is also right for rounded data.
    firsts = np.unique(np.searchsorted(np.cumsum(counts), levels) + 1)
    firsts = firsts[firsts < len(distinct)]
    if len(firsts) + 1 < _LEAST_TAIL_BINS * k:
        raise InputError(
            f"Peeling {k} components needs at least {8 * _LEAST_TAIL_BINS * k} values, and "
            f"{_LEAST_TAIL_BINS * k} well-filled distinct ones. Use the default method."
        )
    edges = np.r_[-np.inf, (distinct[firsts - 1] + distinct[firsts]) / 2, np.inf]
    totals, sums = (
        np.add.reduceat(terms, np.r_[0, firsts]) for terms in (counts, counts * distinct)
    )
    return Histogram(edges, totals.astype(np.float64), sums / totals), origin, unit


def _peel_one(histogram: Histogram, peeling: Peeling) -> list[Peeling]:
    """Return the ways to take off one more component, from the tails that look like just one."""
    n_bins = len(histogram.counts)
    depths = np.unique(np.linspace(_LEAST_TAIL_BINS, n_bins - 3, _DEPTHS).astype(int))
    left = np.arange(n_bins) < depths[:, None]
    # The widest component may own both tails, which pins it down far better than one.
    both = (left[::3, None] | left[None, ::3, ::-1]).reshape(-1, n_bins)
    tails = np.vstack([left, left[:, ::-1], both[both.sum(axis=1) <= n_bins - 3]])
    found, deviances = _fit(histogram, np.tile(peeling.explained, (len(tails), 1)), tails)
    explained = peeling.explained + _expected_counts(histogram, found)[0]
    # A component may not claim more than there is, within its tail or beyond it.
    excess = np.minimum(_deviance_residuals(histogram.counts, explained), 0)
    is_possible = explained.sum(axis=1) < histogram.counts.sum()
    is_alone = _is_plausible(deviances, tails.sum(axis=1) - 3, sds=3)
    is_alone &= _is_plausible(np.square(excess).sum(axis=1), n_bins, sds=3)
    kept = np.flatnonzero(is_possible & is_alone if (is_possible & is_alone).any() else is_possible)
    return [Peeling(np.vstack([peeling.peeled, found[row]]), explained[row]) for row in kept]


def _varied(ranked: list[Peeling]) -> list[Peeling]:
    """Keep the best few peelings, passing over any that nearly repeats a better one."""
    kept = ranked[:1]
    for peeling in ranked:
        gaps = [
            np.square(np.sqrt(peeling.explained) - np.sqrt(other.explained)).sum() for other in kept
        ]
        if len(kept) < _BEAM and min(gaps) > _SAME * peeling.explained.sum():
            kept.append(peeling)
    return kept


def _finish(histogram: Histogram, peelings: list[Peeling]) -> tuple[Floats, Floats]:
    """Fit one Gaussian to all that each peeling leaves."""
    explained = np.array([peeling.explained for peeling in peelings])
    return _fit(histogram, explained, np.ones(explained.shape, dtype=bool))


def _fit(histogram: Histogram, explained: Floats, used: Bools) -> tuple[Floats, Floats]:
    """For each row, fit one more Gaussian to the bins in use; return it and its deviance.

    With the weight free, the Poisson likelihood of a tail's counts has the truncated Gaussian's
    maximum, at a weight of (share in the tail) / (probability of the tail).
    """

    def model(points: Floats, rows: Ints) -> tuple[Floats, Floats]:
        own, gradient = _expected_counts(histogram, points)
        expected = explained[rows] + own + 1e-200
        residuals = _deviance_residuals(histogram.counts, expected)
        slopes = (1 - histogram.counts / expected) / residuals
        slopes = np.where(np.abs(residuals) > 1e-4, slopes, -(expected**-0.5))
        return residuals * used[rows], (slopes * used[rows])[..., None] * gradient

    left_over = np.maximum(histogram.counts - explained - np.sqrt(explained), 1e-9) * used
    totals = left_over.sum(axis=1)
    means = left_over @ histogram.centres / totals
    variances = (left_over * np.square(histogram.centres - means[:, None])).sum(axis=1) / totals
    logs = np.log([totals / histogram.counts.sum(), np.maximum(variances, 1e-12) ** 0.5])
    starts = np.column_stack([logs[0], means, logs[1]])
    return least_squares(model, starts, steps=40, tolerance=1e-5)


def _expected_counts(histogram: Histogram, points: Floats) -> tuple[Floats, Floats]:
    """Return each Gaussian's counts by bin, and their gradient in (log weight, mean, log sd)."""
    sizes, sds = histogram.counts.sum() * np.exp(points[:, :1]), np.exp(points[:, 2:]) + 1e-100
    z = np.clip((histogram.edges - points[:, 1:2]) / sds, -40, 40)
    # The area of the nearer tail keeps its digits where 1 - area would not.
    areas = np.copysign(ndtr(-np.abs(z)), -z)
    counts = sizes * np.abs(np.diff(areas) + np.diff(~np.signbit(z)))
    heights = sizes * np.exp(-z * z / 2) / np.sqrt(2 * np.pi)
    return counts, np.stack([counts, -np.diff(heights) / sds, -np.diff(heights * z)], axis=2)


def _deviance_residuals(counts: Floats, expected: Floats) -> Floats:
    deviances = 2 * (xlogy(counts, counts / np.maximum(expected, 1e-200)) - counts + expected)
    return np.copysign(np.sqrt(np.abs(deviances)), counts - expected)


def _is_plausible(deviances: Floats, freedom: int | Ints, sds: float) -> Bools:
    return deviances <= freedom + sds * np.sqrt(2 * freedom)
