"""How coarse the data are: rounding and repeated rows both put points on a line by accident."""

from dataclasses import dataclass

import numpy as np

from unmix.data.observations import Observations
from unmix.data.scale import evenly_spaced
from unmix.families.admissibility import FEW_ROWS_PER_COEFFICIENT
from unmix.numerics.arrays import Floats

_GAPS_TRIED = 200
_MOST_DIVISIONS = 20
_DOUBLE_BLUR, _SINGLE_BLUR = 1e-13, 2.5e-7  # what arithmetic does to a value, by its size
_TIED_VALUES = 3  # more repeated values than this come from rounding; fewer may be flat laws


@dataclass(frozen=True)
class Coarseness:
    step: float  # that the response was rounded to, or 0
    has_ties: bool  # many responses recur in rows that differ
    copies: float  # the weight of the typical row, with its repeats
    heaviest: Floats  # the greatest such weights, falling

    @classmethod
    def of(cls, data: Observations) -> "Coarseness":
        seen = data.take(evenly_spaced(len(data)))
        y, totals = _distinct(seen)
        if len(seen) < len(data) and (data.weights is not None or len(y) < len(seen)):
            totals = _distinct(data)[1]
        values, counts = np.unique(y, return_counts=True)
        tied, step = values[counts > 1], rounding_step(values)
        has_ties = len(tied) > min(_TIED_VALUES, len(values) // 2)
        if has_ties and len(tied) > 1 and 2 * counts[counts > 1].sum() > len(y):
            step = max(step, np.diff(tied).min())  # rounded and then transformed, say
        heaviest = np.sort(totals)[::-1][: data.x.shape[1] + 2].copy()
        return cls(float(step), has_ties, float(totals @ totals / totals.sum()), heaviest)

    def few_rows(self, n_coefficients: int) -> float:
        """Return the count below which a law may owe its narrowness to a few distinct rows."""
        typical = FEW_ROWS_PER_COEFFICIENT * (n_coefficients + 1) * max(self.copies, 1.0)
        return max(typical, 3.5 * float(self.heaviest[: n_coefficients + 1].sum()))


def rounding_step(values: Floats) -> float:
    """Return the greatest step that divides the gaps between the values, or 0.

    The least gap will not do: on a precise calibration line it is the spacing of the design.
    """
    largest, gaps = np.abs(values).max(), np.sort(np.diff(np.sort(values)))
    is_single = largest < 1e38 and (values.astype(np.float32) == values).all()
    blurs = (_DOUBLE_BLUR, _SINGLE_BLUR) if is_single else (_DOUBLE_BLUR,)
    return max(_common_divisor(gaps, blur * largest) for blur in blurs)


def fingerprints(x: Floats) -> Floats:
    """Return a number for each row, which only equal rows share."""
    # Not by a matrix product, which may round equal rows differently.
    return np.einsum("np,p->n", x, np.cos(np.arange(x.shape[1])))


def _common_divisor(gaps: Floats, blur: float) -> float:
    """Return by Euclid's method the divisor of rising numbers that are each uncertain by `blur`."""
    gaps = gaps[np.diff(gaps, prepend=0.0) > blur][:_GAPS_TRIED]
    if not gaps.size:
        return 0.0
    step, error = gaps[0], blur
    for _ in range(_MOST_DIVISIONS):
        multiples = np.round(gaps / step)
        remainders, errors = np.abs(gaps - multiples * step), blur + multiples * error
        if errors[0] > 0.01 * step:
            break
        if not (uneven := np.flatnonzero(remainders > errors)).size:
            return float(step)
        step, error = remainders[uneven[0]], errors[uneven[0]]
    return 0.0


def _distinct(data: Observations) -> tuple[Floats, Floats]:
    """Return the response and the total weight of each distinct row."""
    prints, order = fingerprints(data.x), np.argsort(data.y)
    if (np.diff(data.y[order]) == 0).any():
        order = np.lexsort((prints, data.y))
    y = data.y[order]
    firsts = np.flatnonzero(np.append(True, (np.diff(y) != 0) | (np.diff(prints[order]) != 0)))
    return y[firsts], np.add.reduceat(data.frequencies[order], firsts)
