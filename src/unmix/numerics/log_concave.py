"""The most likely log-concave density for counts in cells."""

import math

import numpy as np

from unmix.numerics.arrays import Floats
from unmix.numerics.kernel import inner, kernel

_MOST_STEPS, _GAP, _CENTRING, _SHORT_OF_THE_EDGE = 60, 1e-3, 0.15, 0.97
_MOST_RISE = 2.0  # of a log-density in one step


def fit_log_concave(edges: Floats, counts: Floats) -> tuple[Floats, int]:
    """Return the counts that it expects, and how many parameters it took.

    The log-density is linear between its knots, which lie at the middles of cells.
    """
    middles = (edges[1:] + edges[:-1]) / (2 * np.ptp(edges))
    widths, gaps = np.diff(edges) / np.ptp(edges), np.diff(middles)
    before = gaps[1:] / (gaps[1:] + gaps[:-1])  # the earlier neighbour's share in each chord
    centre = np.average(middles, weights=counts)
    logs = math.log(counts.sum()) - 4 * (middles - centre) ** 2
    n_knots = _climb(counts, widths, before, logs, np.empty((8, len(counts))))
    expected = widths * np.exp(logs)
    return expected * (counts.sum() / expected.sum()), 1 + n_knots


@kernel
def _climb(counts: Floats, widths: Floats, before: Floats, logs: Floats, spare: Floats) -> int:
    """Move the log-densities to their maximum, in place, and return the number of knots.

    This is a primal-dual interior-point method. Its constraints are that each inner log-density is
    above the chord of its neighbours, by a slack, so its equations have five bands.
    """
    bands, move, m = spare[:3], spare[3], len(before)
    slacks, prices, slack_moves, price_moves = spare[4], spare[5], spare[6], spare[7]
    for i in range(m):
        slacks[i] = _above_chord(logs, before, i)
        prices[i] = 0.01 * counts.sum() / m / slacks[i]
    for _ in range(_MOST_STEPS):
        gap = 0.0
        for i in range(m):
            gap += slacks[i] * prices[i]
        target = _CENTRING * max(gap, _GAP) / m
        for i in range(len(counts)):
            expected = widths[i] * math.exp(logs[i])
            move[i], bands[0, i], bands[1, i], bands[2, i] = counts[i] - expected, expected, 0, 0
        for i in range(m):
            terms = -before[i], 1.0, before[i] - 1
            for a in range(3):
                move[i + a] += terms[a] * target / slacks[i]
                for b in range(a, 3):
                    bands[b - a, i + a] += terms[a] * terms[b] * prices[i] / slacks[i]
        if _solve_banded(bands, move) < _GAP and gap < 10 * _GAP:
            break

        excess = 1.0
        for i in range(len(counts)):
            excess = max(excess, move[i] / _MOST_RISE)
        for i in range(m):
            slack_moves[i] = _above_chord(move, before, i)
            price_moves[i] = (target - prices[i] * (slacks[i] + slack_moves[i])) / slacks[i]
            worst = max(-slack_moves[i] / slacks[i], -price_moves[i] / prices[i])
            excess = max(excess, worst / _SHORT_OF_THE_EDGE)
        for i in range(len(counts)):
            logs[i] += move[i] / excess
        for i in range(m):
            slacks[i] += slack_moves[i] / excess
            prices[i] += price_moves[i] / excess

    n_knots = 0
    for i in range(m):  # where the rows hold a bend more firmly than its constraint does
        n_knots += prices[i] < slacks[i] * widths[i + 1] * math.exp(logs[i + 1])
    return n_knots


@inner
def _above_chord(logs: Floats, before: Floats, i: int) -> float:
    return logs[i + 1] - before[i] * logs[i] - (1 - before[i]) * logs[i + 2]


@inner
def _solve_banded(bands: Floats, right: Floats) -> float:
    """Solve in place, given the diagonal and two bands above it. Return right times the answer."""
    size, product = len(right), 0.0
    for i in range(size):
        bands[0, i] = max(bands[0, i], 1e-12)
        product += right[i] ** 2 / bands[0, i]
        for a in range(1, min(3, size - i)):
            factor = bands[a, i] / bands[0, i]
            right[i + a] -= factor * right[i]
            for b in range(a, 3):
                bands[b - a, i + a] -= factor * bands[b, i]
    for i in range(size - 1, -1, -1):
        for a in range(1, min(3, size - i)):
            right[i] -= bands[a, i] * right[i + a]
        right[i] /= bands[0, i]
    return product
