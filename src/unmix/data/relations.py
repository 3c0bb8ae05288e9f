"""What the columns that a fit left out said about its rows, and how far new rows depart from it."""

from dataclasses import dataclass

import numpy as np

from unmix.data.scale import Scale
from unmix.numerics.arrays import Floats
from unmix.numerics.blas import one_blas_thread

_MARGIN = 3.0  # times the largest residual in the data
_PRECISION, _DUST = 1e-6, 1e-12  # new rows may have been held in single precision
_MOST_ROUNDING = 0.03  # of a column's spread; a wider step is the gap between its levels
# A departure costs a power of its size. A Gaussian's cost would be so vast that, in a mean score,
# one such row would leave no digits by which to compare models.
_TAIL_POWER = 50.0


@dataclass(frozen=True)
class Relation:
    """A column equals `level + slopes @ (terms - centre)`. A constant column has no terms."""

    column: int
    level: float
    tolerance: float
    terms: tuple[int, ...] = ()
    centre: tuple[float, ...] = ()
    slopes: tuple[float, ...] = ()
    slope_tolerances: tuple[float, ...] = ()

    def departures(self, rows: Floats) -> Floats:
        """Return each row's residual in tolerances, or NaN if it lacks a value that is needed."""
        offsets = rows[:, list(self.terms)] - self.centre
        residuals = rows[:, self.column] - self.level - offsets @ self.slopes
        return np.abs(residuals) / (self.tolerance + np.abs(offsets) @ self.slope_tolerances)


def penalties(relations: tuple[Relation, ...], rows: Floats) -> Floats:
    """Return what each row loses in log-density: nothing, if it keeps every relation."""
    logs = (np.log(np.fmax(relation.departures(rows), 1.0)) for relation in relations)
    return _TAIL_POWER * sum(logs, np.zeros(len(rows)))


def find_relations(values: Floats, used: list[int]) -> tuple[Relation, ...]:
    """Return the relation of each column that is not used, unless it is empty."""
    constants, dependent = [], []
    for column in sorted(set(range(values.shape[1])) - set(used)):
        low, high = np.fmin.reduce(values[:, column]), np.fmax.reduce(values[:, column])
        if low == high:
            constants.append(Relation(column, float(low), float(_PRECISION * abs(low) + _DUST)))
        elif low < high:
            dependent.append(column)
    return (*constants, *(_linear_relations(values, used, dependent) if dependent else ()))


@one_blas_thread()
def _linear_relations(values: Floats, used: list[int], dependent: list[int]) -> list[Relation]:
    rows, d = values[:, used + dependent], len(used)
    scale = Scale.of(rows)
    rows = scale.standardise(rows[~np.isnan(rows).any(axis=1)])
    design = np.column_stack([rows[:, :d], np.ones(len(rows))])
    inverse = np.linalg.pinv(design)
    coef = inverse @ rows[:, d:]
    precision = _PRECISION * (1 + np.abs(scale.centre) / scale.spread)
    rounding = np.minimum(0.5 * scale.step / scale.spread, _MOST_ROUNDING)
    seen = _MARGIN * np.abs(rows[:, d:] - design @ coef).max(axis=0)
    sensitivity = np.linalg.norm(inverse[:d], axis=1)  # of each slope, to errors in the rows

    relations = []
    for place, column in enumerate(dependent, start=d):
        slopes, error, unit = coef[:d, place - d], seen[place - d], scale.spread[place]
        terms = np.flatnonzero(np.abs(slopes) > _DUST)
        tolerance = max(error, rounding[place], precision[place] + np.abs(slopes) @ precision[:d])
        slack = error * sensitivity + _PRECISION * np.abs(slopes)
        relation = Relation(
            column=column,
            level=float(scale.centre[place] + unit * coef[d, place - d]),
            tolerance=float(unit * tolerance),
            terms=tuple(used[term] for term in terms),
            centre=tuple(scale.centre[terms].tolist()),
            slopes=tuple((unit * slopes / scale.spread[:d])[terms].tolist()),
            slope_tolerances=tuple((unit * slack / scale.spread[:d])[terms].tolist()),
        )
        relations.append(relation)
    return relations
