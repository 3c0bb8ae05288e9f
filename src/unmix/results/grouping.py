"""What a fitted mixture makes of new rows: their groups, their scores and their gaps."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from unmix.data.censoring import limits_of, split_sides
from unmix.data.columns import Columns
from unmix.data.membership import Membership, name_groups
from unmix.data.observations import OPEN, Observations
from unmix.data.points import as_points, column_names, keep_named
from unmix.data.rowwise import rowwise
from unmix.data.stated_errors import errors_of_new_rows
from unmix.errors import InputError, RowError
from unmix.families.gaussian.deconvolved import Deconvolved
from unmix.families.measured import MeasuredModel
from unmix.fitting.outliers import would_set_aside
from unmix.numerics.arrays import Floats, Ints
from unmix.results.fit import Fit
from unmix.storage.plain import unsaved


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Grouping(Fit):
    """The part of a `MixtureFit`, which documents it, that reads new rows."""

    model: MeasuredModel = unsaved()
    columns: Columns
    membership: Membership = unsaved(default=Membership())

    @property
    def labels(self) -> tuple[Any, ...]:
        return self.membership.group_names(self.model.mixing.owners)

    @rowwise
    def predict(
        self, x: Any, *, gate: Any = None, errors: Any = None, flag_outliers: bool = False
    ) -> Any:
        """Return each row's most probable component or known label, using the values that it has.

        A row that the fit would set aside still gets its most probable component. With
        ``flag_outliers=True`` it gets -1, as does a row most likely from a uniform background, or
        one that no component can give, or one that contradicts a column that was left out.
        So does any row that lacks a covariate. Among labels that are not numbers, -1 is None.

        After a fit with `errors`, pass those of x too, unless it has them under the same names.
        Without any, each value is taken to have the typical error of the data.
        """
        labels = self._components(x, gate, errors, flag_outliers)
        return name_groups(labels, self.labels) if self.labels else labels

    def _components(self, x: Any, gate: Any, errors: Any, flag_outliers: bool) -> Ints:
        rows = self._rows(x, errors, gate)
        labels = self._most_probable(rows)
        if flag_outliers:
            is_outlier = would_set_aside(self.model, self._as_recorded(rows), self.pile_ups)
            if (sides := self._censored_sides(rows)) is not None:
                is_outlier[sides != 0] = ~self._memberships(rows.take(sides != 0)).any(axis=1)
            labels[is_outlier | (self.columns.penalties(x) > 0)] = -1
        if rows.covariates is not None:
            labels[np.isnan(rows.covariates).any(axis=1)] = -1
        return labels

    @rowwise
    def predict_proba(self, x: Any, *, gate: Any = None, errors: Any = None) -> Floats:
        """Return each row's probability of each component, of shape (n, k)."""
        return self._memberships(self._rows(x, errors, gate))

    @rowwise
    def score_samples(self, x: Any, *, gate: Any = None, errors: Any = None) -> Floats:
        """Return each row's log-density, or for whole numbers its log-probability.

        A cell such as "<0.5" gets the log-probability of lying beyond its limit. After a fit with
        `errors`, the density is that of the error-free groups if x has none.
        """
        rows = self._rows(x, errors, gate)
        scores = self.model.log_density(rows)
        if rows.limits is not None:
            sides = _sides_at(rows.y, *rows.limits.T)
            masses = self.model.masses_beyond(rows.take(sides != 0), sides[sides != 0])
            with np.errstate(divide="ignore"):
                scores[sides != 0] = np.log(masses.sum(axis=1))
        return scores - self.columns.penalties(x)

    def score(self, x: Any, *, gate: Any = None, errors: Any = None) -> float:
        """Return the rows' mean log-density."""
        return float(self.score_samples(x, gate=gate, errors=errors).mean())

    def impute(self, x: Any) -> Floats:
        """Return x with each missing value replaced by its mean, given the rest of its row.

        In a column on a log scale, the mean is the geometric one. Columns that were not fitted
        come back as they are, so the array holds objects if any is of text.
        """
        filled, names = self.model.impute(self.columns.select(x)), column_names(x)
        try:
            whole = as_points(x, "x").values.copy()
        except RowError:
            whole = np.array(x, dtype=object)
        if names and self.columns.names and len(names) > 1:
            whole[:, [*map(names.index, self.columns.labels)]] = filled
        elif whole.size == filled.size:
            whole = filled
        else:
            whole = whole.reshape(len(filled), -1)
            whole[:, self.columns.used] = filled
        return whole.reshape(np.shape(x))

    def _rows(self, x: Any, errors: Any = None, gate: Any = None) -> Observations:
        if errors is not None and not isinstance(self.request.family, Deconvolved):
            raise InputError("This fit was made without errors, so its spreads include them.")
        own, sides = (
            split_sides(keep_named(x, self.columns.labels))
            if self.model.is_one_column
            else (x, None)
        )
        values = self.columns.select(x if sides is None else own.values)
        return Observations(
            values,
            limits=None if sides is None else limits_of(values[:, 0], sides),
            covariates=self.membership.covariates(x, gate, len(values)),
            errors=errors_of_new_rows(x, errors, values, self.columns),
        )

    def _memberships(self, rows: Observations) -> Floats:
        """Return each row's probabilities. One at a limit stands for all that lies beyond it."""
        shares, sides = self.model.memberships(rows), self._censored_sides(rows)
        if sides is not None:
            beyond = rows.take(sides != 0)
            shares[sides != 0] = self.model.memberships_beyond(beyond, sides[sides != 0])
        return shares

    def _censored_sides(self, rows: Observations) -> Ints | None:
        """Return -1 or 1 for the rows at the lower or the upper limit; None if no row is."""
        if self.recording.censored == OPEN and rows.limits is None:
            return None
        sides = _sides_at(rows.y, *self.recording.censored)
        if rows.limits is not None:
            own = _sides_at(rows.y, *rows.limits.T)
            sides = np.where(own != 0, own, sides)
        return sides if sides.any() else None

    def _most_probable(self, rows: Observations) -> Ints:
        """Return each row's component. Where a label has several, their probabilities add."""
        if len(set(self.labels)) == len(self.labels):
            labels, sides = self.model.labels(rows), self._censored_sides(rows)
            if sides is not None:
                labels[sides != 0] = self._memberships(rows.take(sides != 0)).argmax(axis=1)
            return labels
        names = np.array(self.labels, dtype=object)
        return (self._memberships(rows) @ (names[:, None] == names)).argmax(axis=1)

    def _as_recorded(self, rows: Observations) -> Observations:
        return replace(rows, recording=self.recording)


def _sides_at(values: Floats, low: Any, high: Any) -> Ints:
    return (values == high).astype(np.int64) - (values == low)
