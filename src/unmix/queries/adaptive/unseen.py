"""What may hide among the coordinates that have not been found.

The sampler's slab expects every nonzero to be about as large as those already found. A vector that
is only nearly sparse, or too weak to see yet, has many below the limit of detection. So the other
coordinates of each vector are weighed under several hypotheses. One says that they are all zero.
Some say that there is a *straggler*, Gaussian with such a scale. The rest are *tails*: about so
many have such a scale, and with each halving of the scale there are more.
"""

from typing import NamedTuple

import numpy as np

from unmix.numerics.arrays import Floats

_SCALES = 2.0 ** np.arange(-2, 4)  # in standard errors
_COUNTS = 3.0 ** np.arange(6)
_IGNORABLE = 0.3  # a chance of a tail, below which the search for one is given ever less energy
_GROWTH = 2.0  # in number, for each halving: sorted magnitudes that fall as 1/j


class Odds(NamedTuple):
    """Prior odds against all being zero, of hypotheses that start at the least magnitude found."""

    straggler: float
    tail: float


class Unseen(NamedTuple):
    """The posterior of one vector's unfound coordinates, over t hypotheses besides all zero."""

    chances: Floats  # (t,) what they lack of 1 is the chance that all are zero
    means: Floats  # (m, t) of the coordinates' sums of squares
    variances: Floats  # (m, t)
    stakes: Floats  # (p,) each one's chance of not being zero, times its squared size squared

    def draw(self, count: int, rng: np.random.Generator) -> Floats:
        """Draw the sums of squares, shape (m, count), from gamma laws with the right moments."""
        picks = np.searchsorted(np.cumsum(self.chances), rng.random(count))
        sums, some = np.zeros((len(self.means), count)), picks < len(self.chances)
        means, variances = self.means[:, picks[some]], self.variances[:, picks[some]]
        sums[:, some] = rng.gamma(means**2 / variances) * variances / np.maximum(means, 1e-300)
        return sums


def weigh_unseen(
    pull: Floats, precision: Floats, found: Floats, odds: Odds, metrics: Floats
) -> Unseen:
    """Weigh the unfound coordinates' evidence, in units in which a typical vector has length 1.

    ``found`` holds the magnitudes of the other coordinates. Each row of ``metrics`` (m, p) gives
    the coordinates' weights in one sum of squares.
    """
    if not len(pull):
        nothing = np.empty((len(metrics), 0))
        return Unseen(np.empty(0), nothing, nothing, np.empty(0))
    scales = np.minimum(_SCALES / np.sqrt(np.quantile(precision, 0.1) + 1), 2.0)
    rates, log_prior = _tails(scales, len(pull), found, odds)

    variance = 1 / (precision + scales[:, None] ** -2)  # (scales, coordinates), as are the next
    mean = pull * variance
    factor = np.sqrt(variance) / scales[:, None] * np.exp(np.minimum(mean * pull / 2, 50))
    square = mean**2 + variance
    fourth = square**2 + 2 * variance * (variance + 2 * mean**2)

    evidence = 1 + rates @ (factor - 1)  # (hypotheses, coordinates)
    log_odds = log_prior + np.log(evidence).sum(axis=1)
    if len(found):
        log_odds += _credit(rates * len(pull), scales, found)
    chances = np.exp(log_odds - np.logaddexp.reduce(log_odds, initial=0.0))
    squares, fourths = rates @ (factor * square) / evidence, rates @ (factor * fourth) / evidence
    stakes = ((rates.T * chances) @ (1 / evidence) * factor * square**2).sum(axis=0)
    means = metrics @ squares.T
    return Unseen(
        chances=chances,
        means=means,
        variances=np.maximum(metrics**2 @ (fourths - squares**2).T, 1e-6 * means**2) + 1e-300,
        stakes=stakes * chances.sum() ** 2 / (chances.sum() ** 2 + _IGNORABLE**2),
    )


def _credit(counts: Floats, scales: Floats, found: Floats) -> Floats:
    """The log evidence for each tail from the coordinates found, which may be its largest members.

    Without this a tail would be blamed for the absence of just those members that have left it.
    Otherwise the magnitudes found are taken to be spread evenly on a log scale.
    """
    ratios = found / scales[:, None]
    from_tail = counts @ (np.sqrt(2 / np.pi) * ratios * np.exp(-(ratios**2) / 2))
    otherwise = len(found) / (1 + np.log(found.max() / found.min()))
    return np.log1p(from_tail / otherwise).sum(axis=1)


def _tails(scales: Floats, n_unfound: int, found: Floats, odds: Odds) -> tuple[Floats, Floats]:
    """Return each hypothesis's share of coordinates at each scale, and its log prior odds.

    A tail is the less likely the further it starts below the coordinates found, and the more its
    number differs from theirs. A straggler may lie anywhere below them.
    """
    counts = _COUNTS[np.less(_COUNTS, 3 * n_unfound)]
    halvings = np.subtract.outer(np.arange(len(scales)), np.arange(len(scales)))
    tails = np.multiply.outer(counts, np.tril(_GROWTH**halvings)).reshape(-1, len(scales))
    shares = np.vstack([tails, np.eye(len(scales))]) / n_unfound
    # Coordinates run out: the larger scales are served first.
    taken = np.minimum(np.cumsum(shares[:, ::-1], axis=1), 0.95)
    rates = np.diff(taken, axis=1, prepend=0.0)[:, ::-1]

    nearness = scales / (max(found.min(), scales[-2]) if len(found) else scales)
    outnumbering = counts / (len(found) + 1)
    fit = np.outer(np.minimum(outnumbering, outnumbering**-2), np.minimum(2.5 * nearness, 1.0) ** 3)
    return rates, np.log(np.append(odds.tail * fit, odds.straggler * np.minimum(nearness, 1.0)))
