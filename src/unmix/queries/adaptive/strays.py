"""Replies that no vector explains: how many there are, and whether a rare vector gave them."""

from typing import NamedTuple

import numpy as np
from scipy.special import gammaincinv, ndtr, ndtri

from unmix.numerics.arrays import Floats, Ints
from unmix.sparse.beam import best_support
from unmix.sparse.jumps import joined, without
from unmix.sparse.model import Chain, Rows, Trace
from unmix.sparse.posterior import Posterior

RARE_SHARE = 0.08  # of the replies, below which a vector needs a search of its own
_FALSE_ALARM = 0.02  # that Gaussian noise puts any reply among the strays
_SHOULDER = 2.5  # noise deviations, beyond which heavy tails show
_TAIL = 1.7  # times the least distance of a stray; most of a heavy tail lies within
_PLAUSIBLE = 3.0  # times the usual size of a reply; a vector seldom gives more
_SEARCH_REACH = 3.0, 4.2  # noise deviations
_FEWEST, _MOST = 6, 40  # strays in which a vector is sought


class Strays(NamedTuple):
    """What is known of the replies that lie far from every vector."""

    number: int
    are_plausible: bool  # as a vector's replies: neither too large, nor the noise's own tail
    undetected_share: float  # with 95% confidence, no further vector gives more of the replies


def count_strays(posterior: Posterior, trace: Trace, vectors: Ints) -> Strays:
    """Return the strays that some of the components leave."""
    rows = posterior.rows
    bounds, reach = _intervals(rows), -ndtri(_FALSE_ALARM / len(rows.y) / 2)
    distances = _distances(rows, bounds, trace, vectors)
    far = distances > reach
    number = int(far.sum())
    expected = 2 * ndtr(-_SHOULDER) * len(far)
    has_shoulder = np.sum(distances > _SHOULDER) - number > expected + 2 * np.sqrt(expected)
    is_tail = has_shoulder and np.sum(distances > _TAIL * reach) <= number / 2
    n_modest = np.sum(np.abs(np.clip(0.0, *bounds[far].T)) <= _PLAUSIBLE * posterior.prior.scale)
    # Replies to other queries stand in for a further vector's: only so many would stand out.
    n_visible = np.sum(_distances(rows, np.roll(bounds, 1, axis=0), trace, vectors) > reach)
    most = gammaincinv(number + 1, 0.95)
    return Strays(
        number=number,
        are_plausible=bool(n_modest > 0.7 * number and not is_tail),
        undetected_share=float(most / max(n_visible, most)),
    )


def with_rare_vector(posterior: Posterior, replacing: int | None) -> Chain | None:
    """Return a rival state with a vector that was sought in the strays; None if they are too few.

    The component ``replacing``, if any, gives up its rows to the search and its place to the find.
    """
    rows, chain, prior = posterior.rows, posterior.chain, posterior.prior
    trace, kept = posterior.sample(4).widened(), np.arange(len(chain.weights))
    if replacing is not None:
        chain, kept = without(chain, replacing), np.delete(kept, replacing)
    # The reach varies, since one reply too many or too few can spoil the search.
    is_far = _distances(rows, _intervals(rows), trace, kept) > posterior.rng.uniform(*_SEARCH_REACH)
    members = np.flatnonzero(is_far & (np.abs(rows.y) < 10 * _PLAUSIBLE * prior.scale))
    if len(members) < _FEWEST:
        return None
    noise, latest = float(chain.variances[chain.weights.argmax()]), members[-_MOST:]
    few = Rows(rows.x[latest], rows.y[latest], rows.weight[latest])
    return joined(chain, members, best_support(few, prior, noise, chain.slab[0]), noise)


def replies_to_learn(coef: Floats) -> float:
    """Return how many replies it takes to find a vector like these, and to tell it from chance."""
    return 8 + float(np.count_nonzero(coef, axis=1).max() * np.log(coef.shape[1]))


def signals_of(rows: Rows, trace: Trace) -> Floats:
    """Return what each component predicts for each row, in an array of shape (n, k)."""
    used = trace.coef.any(axis=0)
    return rows.x[:, used] @ trace.coef[:, used].T


def _intervals(rows: Rows) -> Floats:
    return rows.bounds if len(rows.bounds) else np.column_stack([rows.y, rows.y])


def _distances(rows: Rows, bounds: Floats, trace: Trace, vectors: Ints) -> Floats:
    """Return how many noise deviations each interval lies from the nearest vector's signal."""
    signals = signals_of(rows, trace)[:, vectors]
    gaps = np.abs(np.clip(signals, bounds[:, :1], bounds[:, 1:]) - signals)
    return (gaps / np.sqrt(trace.variances[vectors])).min(axis=1)
