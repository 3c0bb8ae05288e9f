"""Fit the rows that belong: pile-ups and gross outliers are set aside first."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, Protocol, TypeVar

import numpy as np

from unmix.data.observations import Observations
from unmix.families.gaussian.density import Density
from unmix.families.rule import MOST_STRAYS, STRAY_SDS
from unmix.fitting import strays
from unmix.fitting.gaussian.standard import Standard
from unmix.numerics.arrays import Bools, Floats, Ints

_OBVIOUS_SPREADS = 200.0
_SUSPECT_SDS_OF_A_SOUND_FIT = 16.0  # no stray took a component, so no groups were merged
_FEW_ROWS = 1000
_ROUGH_ROWS_PER_PARAMETER_ROW = 15


class Solved(Protocol):
    """A fit by any method."""

    @property
    def standard(self) -> Standard: ...

    @property
    def density(self) -> Density: ...


Solution = TypeVar("Solution", bound=Solved)


def find_pile_ups(data: Observations) -> tuple[Ints, list[str]]:
    """Return the rows of values held far too often, and a note on each such value."""
    if data.points.shape[1] > 1 or data.bins is not None:
        return np.empty(0, np.int64), []
    (low, high), values = data.recording.censored, data.ranked.values
    piles = [(value, share) for value, share in data.ranked.pile_ups() if low < value < high]
    notes = [describe_pile_up(value, share, values[0], values[-1]) for value, share in piles]
    if not piles:
        return np.empty(0, np.int64), []
    return np.flatnonzero(np.isin(data.points[:, 0], [value for value, _ in piles])), notes


def describe_pile_up(value: float, share: float, least: float, greatest: float) -> str:
    note = f"A pile-up at {value:g}, with share {share:.3f} of the rows, was set aside."
    if value in (least, greatest):
        limits = f"None, {value:g}" if value == greatest else f"{value:g}, None"
        note += f" If it is the limit of what could be measured, pass censored=({limits})."
    return note


def solve_without_strays(
    data: Observations, solve: Callable[[Observations], Solution]
) -> tuple[Solution, Ints]:
    n, d = data.points.shape
    judged, rows = strays.fit_without_strays(
        lambda rows: _Judged(data, solve(data.without(rows))),
        _obvious(data),
        data.weights,
        n,
        least_count=d + 1.5,
    )
    return judged.solution, rows


def are_far(density: Density, points: Floats) -> Bools:
    """Whether each row is beyond STRAY_SDS of every component, in the columns that it has."""
    nearest = density.nearest(points)
    far = nearest > STRAY_SDS**2
    counts, kinds = np.unique((~np.isnan(points[far])).sum(axis=1), return_inverse=True)
    reaches = np.array([strays.squared_reach(STRAY_SDS, d) for d in counts.tolist()])
    far[far] = nearest[far] > reaches[kinds]
    return far


def _obvious(data: Observations) -> Ints:
    scale = data.scale
    low = scale.centre - _OBVIOUS_SPREADS * scale.spread
    high = scale.centre + _OBVIOUS_SPREADS * scale.spread
    least, greatest = data.extremes
    if (least > low).all() and (greatest < high).all():
        return np.empty(0, np.int64)
    rows = np.flatnonzero(((data.points < low) | (data.points > high)).any(axis=1))
    # A column that only these rows vary in must not be left constant.
    return rows if _all_vary(data.without(rows).points) else np.empty(0, np.int64)


def _beyond(data: Observations, density: Density, reach: float) -> Ints:
    """The rows whose squared distance from every component is above the reach."""
    points, means = data.points, density.means
    if points.shape[1] == 1:
        radii = np.sqrt(reach * density.covariances[:, 0, 0])
        if data.ranked.lie_within(means[:, 0] - radii, means[:, 0] + radii):
            return np.empty(0, np.int64)
    if not data.has_gaps:
        # The reach is long, so one component often clears nearly every row, at a part of the cost.
        main = density.alone(int(density.weights.argmax()))
        if np.mean(main.nearest(data.handful(200).points) > reach) > 0.1:
            return np.flatnonzero(density.nearest(points) > reach)
        rows = np.flatnonzero(main.nearest(points) > reach)
        return rows[density.nearest(points[rows]) > reach]
    # However its gaps are filled, a row is no nearer than before, so most are cleared in bulk.
    rows = np.arange(len(points))
    for mean in means:
        rows = rows[density.nearest(np.where(np.isnan(own := points[rows]), mean, own)) > reach]
    return rows[density.nearest(points[rows]) > reach]


def _all_vary(points: Floats) -> bool:
    return bool(points.size and (np.fmax.reduce(points) > np.fmin.reduce(points)).all())


def _may_be_strays(points: Floats, pulls: Floats) -> bool:
    """Whether a small component holds only a pair of rows, or one value of some column."""
    return bool(pulls.sum() < 2.5 or not _all_vary(points[pulls > 0.01 * pulls.max()]))


@dataclass(frozen=True)
class _Judged(Generic[Solution]):
    """A solution for some of the rows, as `strays.Fitted`."""

    data: Observations
    solution: Solution

    def suspects(self) -> Ints:
        points = self.data.points
        if len(points) <= _FEW_ROWS and not self.data.has_gaps and self._hides_nothing():
            return np.empty(0, np.int64)
        rough, lost_a_component = self._rough_refit()
        sds = strays.SUSPECT_SDS if lost_a_component else _SUSPECT_SDS_OF_A_SOUND_FIT
        rows = _beyond(self.data, rough, strays.squared_reach(sds, points.shape[1]))
        return rows if not rows.size or _all_vary(self.data.without(rows).points) else rows[:0]

    def are_far(self, rows: Ints) -> Bools:
        return are_far(self.solution.density, self.data.points[rows])

    def positions(self, rows: Ints) -> Floats:
        density = self.solution.density
        main = density.weights.argmax()
        sds = np.sqrt(density.covariances[main].diagonal())
        return np.nan_to_num((self.data.points[rows] - density.means[main]) / sds)

    def values(self, rows: Ints) -> Floats:
        return np.nan_to_num(self.solution.standard.scale.standardise(self.data.points[rows]))

    def _hides_nothing(self) -> bool:
        """Strays widen their component, but are too few to bring themselves nearer than this."""
        density = self.solution.density
        share = max(MOST_STRAYS, 1 / self.data.total_weight) / density.weights.min()
        return bool(density.nearest(self.data.points).max() < 0.8 / (share + STRAY_SDS**-2))

    def _rough_refit(self) -> tuple[Density, bool]:
        """One M-step without the worst-fitting rows, and whether they held most of a component."""
        density, fitted = self.solution.density, self.solution.standard.observations
        k, d = density.means.shape
        is_diagonal = np.count_nonzero(density.covariances) == k * d
        size = max(1000, _ROUGH_ROWS_PER_PARAMETER_ROW * k * (2 if is_diagonal else d + 1))
        seen = fitted.handful(size)
        weights = np.ones(len(seen.points)) if seen.weights is None else seen.weights
        kept = strays.best_fitting(density.log_density(seen.points), weights)
        points = seen.points[kept]
        pulls = (density.memberships(points) * weights[kept, None]).T
        for j in np.flatnonzero(density.weights <= MOST_STRAYS):
            if _may_be_strays(points, pulls[j]):
                pulls[j] = 0.0
        counts = pulls.sum(axis=1)
        if not (alive := np.flatnonzero(counts >= min(1.5, counts.max()))).size or not counts.any():
            return density, True
        floor = np.diag((self.solution.standard.scale.step / 2) ** 2)
        means, covariances = np.empty((len(alive), d)), np.empty((len(alive), d, d))
        for place, j in enumerate(alive):
            members = pulls[j] > 1e-6 * pulls[j].max()
            own, shares = points[members], pulls[j, members] / counts[j]
            own = np.where(np.isnan(own), density.means[j], own) if seen.has_gaps else own
            means[place] = shares @ own / shares.sum()
            centred = own - means[place]
            variances = np.diag(shares @ centred**2)
            scatter = variances if is_diagonal else (centred.T * shares) @ centred
            # Few rows give a singular scatter, from which every other row would seem far.
            caution = min(1.0, (d / counts[j]) ** 2 + 1e-9)
            covariances[place] = (1 - caution) * scatter + caution * variances + floor
        lost = len(alive) < k or (counts < 0.4 * density.weights * weights.sum()).any()
        return Density(counts[alive] / counts[alive].sum(), means, covariances), bool(lost)
