"""Carry the decisions that were made on a sample to every row, and count what they do."""

import functools
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from unmix.data.account import count_gapped
from unmix.data.observations import Observations, Recording, Rounding
from unmix.families.fitted import FittedModel
from unmix.fitting.outliers import OUTLIER_SDS
from unmix.fitting.standard import Standard
from unmix.limits import MAX_LISTED_ROWS
from unmix.numerics.arrays import Bools, Floats, Ints
from unmix.streaming.numbers import Read, Stream
from unmix.streaming.passes import Block

# Why a row is not modelled.
KEPT, WEIGHTLESS, MISSING, OUTLIER = _REASONS = range(4)


@dataclass(frozen=True)
class OutlierRule:
    """A row beyond every component is an outlier if the nearest such row of the sample was one.

    The others belong to a group, which is fitted however far out it lies.
    """

    model: FittedModel
    examples: Floats  # where the sample's far rows lie
    verdicts: Bools

    @classmethod
    def like(cls, sample: Observations, outliers: Ints, model: FittedModel) -> Self | None:
        """Return the rule that sets aside rows like these of a sample; None if there are none."""
        if not outliers.size:
            return None
        far = np.union1d(np.flatnonzero(model.are_beyond(sample, OUTLIER_SDS)), outliers)
        return cls(model, np.nan_to_num(model.positions(sample.take(far))), np.isin(far, outliers))

    def __call__(self, rows: Observations) -> Bools:
        far = self.model.are_beyond(rows, OUTLIER_SDS)
        if far.any() and not self.verdicts.all():
            from scipy.spatial import KDTree

            positions = np.nan_to_num(self.model.positions(rows.take(far)))
            far[far] = self.verdicts[KDTree(self.examples).query(positions)[1]]
        return far


@dataclass(frozen=True)
class Filter:
    used: tuple[int, ...]  # the columns of values
    recording: Recording
    rounding: Rounding
    weight_scale: float
    outliers: OutlierRule | None = None

    def as_modelled(self, rows: Observations) -> Observations:
        """Return the rows with the columns that are used, as they were recorded."""
        is_whole = len(self.used) == rows.values.shape[1]
        values = rows.values if is_whole else rows.values[:, self.used]
        return replace(
            rows, values=values, recording=self.recording, rounding=self.rounding, names=None
        )

    def reasons(self, rows: Observations) -> Any:
        """Return why each of those rows is left out."""
        reasons = np.zeros(len(rows), np.int8)
        if self.outliers:
            reasons[self.outliers(rows)] = OUTLIER
        beside = rows.predictors, rows.covariates, rows.offsets, rows.trials
        others = (part for part in beside if part is not None and part.size)
        if rows.has_gaps or any(np.isnan(part.min()) for part in others):
            reasons[rows.are_missing()] = MISSING
        if rows.weights is not None:
            reasons[rows.weights == 0] = WEIGHTLESS
        return reasons

    def keep(self, sample: Observations) -> Observations:
        """Return those rows of a sample that are modelled."""
        rows = self.as_modelled(sample)
        return rows.take(self.reasons(rows) == KEPT)

    def apply(self, block: Observations) -> tuple[Observations, Any]:
        """Return the rows of a block that are modelled, and the reason for each of its rows."""
        rows = self.as_modelled(scaled(block, self.weight_scale))
        reasons = self.reasons(rows)
        return rows.take(reasons == KEPT) if reasons.any() else rows, reasons


def scaled(rows: Observations, factor: float) -> Observations:
    """Return the rows with their weights multiplied."""
    return rows if factor == 1 else replace(rows, weights=rows.frequencies * factor)


class Census(NamedTuple):
    counts: Ints  # of the rows, by reason
    weights: Floats  # likewise
    loglik_shift: float  # from standard units to the user's
    n_gapped: int  # modelled rows that lack some values
    places: Ints  # of the first rows that are set aside
    reasons: Ints  # theirs


def take_census(stream: Stream, rule: Filter, standard: Standard) -> Census:
    measure = functools.partial(_measure, stream.read, rule, standard)
    census = stream.dataset.reduce(measure, _merge)
    assert census is not None
    return census


def _measure(read: Read, rule: Filter, standard: Standard, block: Block) -> Census:
    rows = read(block.raw)
    kept, reasons = rule.apply(rows)
    size, left = len(_REASONS), np.flatnonzero(reasons)
    counts = np.bincount(reasons[left], minlength=size)  # quicker than counting the kept too
    counts[KEPT] = len(kept)
    sums: Any = counts if rows.weights is None else np.bincount(reasons, rows.weights, size)
    listed = left[reasons[left] > WEIGHTLESS]
    return Census(
        counts=counts,
        weights=sums * rule.weight_scale,
        loglik_shift=standard.loglik_shift(kept) if len(kept) else 0.0,
        n_gapped=count_gapped(kept),
        places=block.address + listed,
        reasons=reasons[listed],
    )


def _merge(first: Census, second: Census) -> Census:
    places = np.append(first.places, second.places)
    reasons = np.append(first.reasons, second.reasons)
    if len(places) > MAX_LISTED_ROWS:  # outliers are what a user looks up, so are kept first
        kept = np.sort(np.argsort(reasons != OUTLIER, kind="stable")[:MAX_LISTED_ROWS])
        places, reasons = places[kept], reasons[kept]
    return Census(
        counts=first.counts + second.counts,
        weights=first.weights + second.weights,
        loglik_shift=first.loglik_shift + second.loglik_shift,
        n_gapped=first.n_gapped + second.n_gapped,
        places=places,
        reasons=reasons,
    )
