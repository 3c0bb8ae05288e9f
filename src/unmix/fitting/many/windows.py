"""The stretches of a series that hold more values than its mixture expects.

Most of a small sample's rival maxima are a smaller fit plus one narrow component. Random starts
seldom land on one, but a scan of the ordered values finds them all at once (Kulldorff, 1997).
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from unmix.engine.layout import weights_of
from unmix.families.admissibility import LEAST_VARIANCE_RATIO, few_rows
from unmix.fitting.many.stack import Stack
from unmix.numerics.arrays import Bools, Floats, Ints
from unmix.numerics.kernel import inner, kernel

_WINDOW = np.dtype(
    [
        ("gain", float),  # in log-likelihood, roughly, from a component on it
        ("excess", float),  # the share of all values that it holds beyond those expected
        ("first", int),  # ranks
        ("last", int),
    ],
    align=True,
)
_MOST_WINDOWS, _MOST_OVERLAP = 6, 0.4
_SHORTEST, _GROWTH, _LONGEST_SHARE = 3, 1.4, 0.7  # the ladder of window lengths
_FEW_ROWS, _SDS_ACROSS = few_rows(_SHORTEST), 2.5  # the span of so few, in their own sds
_END_FACTOR, _END_BONUS = 1.5, 0.5  # at an end, the host also gains by drawing back

_QUANTILES, _END_RANKS = np.linspace(0, 1, 21)[1:-1], np.array([0, 1, 3])
DOUBTFUL = 3.0  # a surprise


def is_scannable(stack: Stack) -> Bools:
    """Return whether each series is one column of continuous values, without weights."""
    is_line = stack.values.shape[1] == 1 and stack.family.is_continuous
    return is_line & (stack.totals == stack.lengths)


def crowded_windows(stack: Stack, series: Ints, hosts: Floats) -> NDArray[Any]:
    """Return the best few windows of each series, best first, given a mixture for each."""
    values, weights = stack.ordered[series, 0], weights_of(hosts)
    shares = np.einsum("sk,skn->sn", weights, stack.units.cdf(series, values, hosts))
    variances = (weights * stack.units.variances(series, hosts)).sum(axis=1)
    least_spans = _SDS_ACROSS * np.sqrt(LEAST_VARIANCE_RATIO * variances)  # or it is a sliver
    best = np.zeros((len(series), _MOST_WINDOWS), _WINDOW)
    best["gain"], spare = -math.inf, np.zeros(2 * values.shape[1], _WINDOW)
    _scan(values, shares, stack.lengths[series], least_spans, spare, best)
    return best


def with_component_on(stack: Stack, series: Ints, hosts: Floats, windows: NDArray[Any]) -> Floats:
    """Return each series' mixture with a further component, on its window."""
    low, high = (stack.ordered[series, :, windows[end], None] for end in ("first", "last"))
    is_inside = (low <= stack.values[series]) & (stack.values[series] <= high)
    added = stack.units.estimate(stack.units.standard[series], is_inside.astype(np.float64))
    starts = np.concatenate([hosts, added], axis=1)
    weights_of(starts)[:] *= 1 - windows["excess"][:, None]
    weights_of(starts)[:, -1] = windows["excess"]
    return starts


@kernel
def _scan(
    values: Floats, shares: Floats, lengths: Ints, least_spans: Floats, spare: Any, best: Any
) -> None:
    for i, n in enumerate(lengths):
        count, length = 0, _SHORTEST
        while length <= _LONGEST_SHARE * n:
            least_span = least_spans[i] if length < _FEW_ROWS else 0.0
            count += _add_windows(values[i, :n], shares[i], length, least_span, spare[count:])
            length = max(length + 1, int(length * _GROWTH))
        _pick_apart(spare[:count], best[i])


@inner
def _add_windows(x: Floats, shares: Floats, length: int, least_span: float, out: Any) -> int:
    """Write the most crowded window of this length in each neighbourhood. Return how many."""
    count, n_gaps, seen = 0, len(x) + 1, length - 1
    for start in range(0, len(x) - seen, length):
        least, first = math.inf, 0
        for i in range(start, min(start + length, len(x) - seen)):
            if shares[i + seen] - shares[i] < least and x[i + seen] - x[i] > least_span:
                least, first = shares[i + seen] - shares[i], i
        expected = least * n_gaps + 1e-300
        if expected < seen:
            excess = (seen - expected) / (n_gaps - expected)
            gain = seen * math.log(seen / expected) + (n_gaps - seen) * math.log(1 - excess)
            is_at_end = first == 0 or first + length == len(x)
            window, count = out[count], count + 1
            window.gain = _END_FACTOR * gain + _END_BONUS if is_at_end else gain
            window.excess, window.first, window.last = excess, first, first + seen
    return count


@inner
def _pick_apart(windows: Any, best: Any) -> None:
    """Write the best windows in turn, leaving out any that is much like a better one."""
    for place in range(len(best) if len(windows) else 0):
        top = 0
        for i in range(len(windows)):
            if windows[i].gain > windows[top].gain:
                top = i
        best[place] = windows[top]
        first, last = windows[top].first, windows[top].last
        for other in windows:
            shared = min(last, other.last) - max(first, other.first) + 1
            if shared > _MOST_OVERLAP * (max(last, other.last) - min(first, other.first) + 1):
                other.gain = -math.inf


def surprise_of(stack: Stack, series: Ints, thetas: Floats) -> Floats:
    """Return half the squared z-score of the count in a series' worst-fitting stretch.

    The stretches run from one end, or between neighbours, among a few order statistics. A mixture
    with a low one is so close to the data that no other can be much more likely.
    """
    n = stack.lengths[series, None]
    lowest = np.broadcast_to(_END_RANKS, (len(series), len(_END_RANKS)))
    ranks = np.hstack([lowest, (_QUANTILES * n).astype(np.int64), n - 1 - _END_RANKS])
    ranks = np.sort(np.clip(ranks, 0, n - 1))
    values = stack.ordered[series[:, None], 0, ranks]
    seen = (ranks + 1) / (n + 1)
    if not stack.family.is_continuous:  # what lies at or below a count includes all its repeats
        at_most = stack.ordered[series, :1] <= values[..., None]
        seen = np.count_nonzero(at_most, axis=2) / (n + 1)
    with np.errstate(all="ignore"):  # a series without a fit gives NaN
        cdfs = stack.units.cdf(series, values, thetas)
        below = (weights_of(thetas)[..., None] * cdfs).sum(axis=1)
        capped = below if stack.family.is_continuous else np.minimum(below, n / (n + 1.0))
        from_an_end = _divergence(seen, capped)
        wide = _divergence(seen[:, 3:] - seen[:, :-3], below[:, 3:] - below[:, :-3])
        middle = slice(len(_END_RANKS), -len(_END_RANKS))
        narrow = _divergence(np.diff(seen[:, middle]), np.diff(below[:, middle]))
    worst = np.hstack([from_an_end, 0.6 * wide, 0.5 * narrow]).max(axis=1)
    is_weighted = stack.totals[series] != n[:, 0]  # its order statistics then say nothing
    return np.where(is_weighted, DOUBTFUL, worst * n[:, 0])


def _divergence(seen: Floats, expected: Floats) -> Floats:
    """Return Kullback and Leibler's, between two shares."""
    from scipy.special import rel_entr

    return rel_entr(seen, expected) + rel_entr(1 - seen, 1 - expected)
