"""What a fitted regression says of new rows."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np

from unmix.data.arguments import check_probability, check_rng
from unmix.data.design import Beside, Design
from unmix.data.measurements import check_recording
from unmix.data.observations import Observations, Recording
from unmix.data.rowwise import rowwise
from unmix.data.subjects import by_subject, number_subjects
from unmix.errors import InputError
from unmix.families.regression.family import Regression
from unmix.families.regression.fitted import FittedLaws
from unmix.families.regression.heaps import Heaps
from unmix.fitting.outliers import would_set_aside
from unmix.numerics.arrays import Floats, Ints, Seed
from unmix.results.fit import Fit
from unmix.storage.plain import unsaved

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Predicting(Fit):
    """The methods of a `RegressionFit` that take rows.

    With subjects, each answer draws on all the responses that X has for the row's subject. So a row
    whose response is NaN is forecast from the subject's rows so far.
    """

    model: FittedLaws = unsaved()
    design: Design
    _heaps: Heaps

    @property
    def response_name(self) -> str:
        return self.design.response_name

    @property
    def has_subjects(self) -> bool:
        return self._family.has_subjects

    @rowwise
    def predict(self, X: Any, y: Any = None, **beside: Unpack[Beside]) -> Floats:
        """Return the mean response of each row, as it would be recorded, over all the laws."""
        rows = self._to_forecast(X, y, beside)
        return self._heaps.mean((self.model.means(rows) * self.model.shares(rows)).sum(axis=1))

    @rowwise
    def predict_components(self, X: Any, y: Any = None, **beside: Unpack[Beside]) -> Floats:
        """Return each law's mean for each row, of shape (n, k), before any censoring."""
        gateless = replace(self, design=replace(self.design, gate=None))
        rows = gateless._to_forecast(X, y, beside | {"gate": None})
        return self.model.means(replace(rows, recording=Recording(), limits=None))

    @rowwise
    def predict_interval(
        self, X: Any, level: float = 0.95, *, y: Any = None, **beside: Unpack[Beside]
    ) -> Floats:
        """Return the central interval for each row's response, of shape (n, 2).

        It covers the noise and not knowing the row's law, but takes the parameters as known.
        """
        outside = (1 - check_probability("level", level)) / 2
        rows = self._to_forecast(X, y, beside)

        def of_laws(probability: float) -> Floats:
            return np.clip(self.model.quantile(rows, probability), *rows.censoring)

        return np.column_stack([self._heaps.quantile(of_laws, p) for p in (outside, 1 - outside)])

    @rowwise
    def predict_proba(self, X: Any, y: Any = None, **beside: Unpack[Beside]) -> Floats:
        """Return each row's probability of each law, of shape (n, k).

        Where the response is unknown or in a heap, these are the mixing weights.
        """
        return self._probabilities(self._outside_heaps(self._read(X, y, beside)))

    @rowwise
    def predict_labels(
        self, X: Any, y: Any = None, *, flag_outliers: bool = False, **beside: Unpack[Beside]
    ) -> Ints:
        """Return each row's most probable law, given its response or those of its subject.

        A row with a gap gets -1, as does one in a heap or most likely from a uniform background. A
        gross outlier gets its most probable law or, with ``flag_outliers=True``, -1.
        """
        rows = self._outside_heaps(self._rows(X, y, **beside))
        if not self.has_subjects:
            labels = np.where(rows.are_missing(), -1, self.model.labels(rows))
        else:
            shares = self._probabilities(rows)
            labels = np.where(np.isnan(shares[:, 0]), -1, shares.argmax(axis=1))
        if flag_outliers:
            is_beyond = would_set_aside(self.model, rows, self.pile_ups)
            labels[is_beyond & ~rows.are_missing()] = -1
        return labels

    def predict_subjects(self, X: Any, y: Any = None, **beside: Unpack[Beside]) -> "pd.DataFrame":
        """Return each subject's number of rows, group and probabilities, indexed by subject."""
        import pandas as pd

        labels = self.design.subject_labels(X, beside.get("subjects"))
        if labels is None:
            raise InputError("This needs a fit with subjects, and each row's subject.")
        shares = self.predict_proba(X, y, **beside)
        numbers, names = number_subjects(labels, len(shares))
        table = pd.DataFrame(shares).add_prefix("probability_")[numbers >= 0]
        groups = table.groupby(numbers[numbers >= 0])
        table = groups.first()
        table.insert(0, "group", np.where(table.notna().all(axis=1), table.values.argmax(1), -1))
        table.insert(0, "n_rows", groups.size())
        return table.set_axis(pd.Index(names, name=self.design.subjects or "subject"))

    @rowwise
    def score_samples(self, X: Any, y: Any = None, **beside: Unpack[Beside]) -> Floats:
        """Return the log-density of each row's response. A subject's rows share theirs equally."""
        rows = self._rows(X, y, **beside)
        scores = np.where(rows.are_missing(), np.nan, self._heaps.log_shares(rows.y))
        if not (own := np.flatnonzero(~self._outside_heaps(rows).are_missing())).size:
            return scores
        logs = self.model.log_density(by_subject(rows.take(own)))
        if rows.subjects is not None:
            _, owners, sizes = np.unique(
                rows.subjects[own], return_inverse=True, return_counts=True
            )
            logs = (logs / sizes)[owners]
        scores[own] += logs
        return scores

    def score(self, X: Any, y: Any = None, **beside: Unpack[Beside]) -> float:
        """Return the mean log-density of the rows that have no gap."""
        return float(np.nanmean(self.score_samples(X, y, **beside)))

    def sample(
        self, X: Any, rng: Seed = None, *, return_labels: bool = False, **beside: Unpack[Beside]
    ) -> Any:
        """Return a response drawn for each row, and if asked the law that gave it."""
        rows = self._completed(self.design.without_response(X, beside), beside)
        units, generator = by_subject(rows), check_rng(rng)
        y, drawn = self.model.draw(len(units), units, generator)
        if rows.subjects is not None:
            y = y[np.argsort(np.argsort(rows.subjects, kind="stable"))]
            drawn = drawn[rows.subjects]
        values = self._heaps.draw(np.clip(y[:, 0], *rows.censoring), generator)
        return (values, np.where(self._heaps.hold(values), -1, drawn)) if return_labels else values

    @property
    def _family(self) -> Regression:
        assert isinstance(self.request.family, Regression)
        return self.request.family

    def _read(self, X: Any, y: Any, beside: Beside) -> Observations:
        return self._completed(self.design.rows(X, y, beside), beside)

    def _rows(self, X: Any, y: Any = None, **beside: Unpack[Beside]) -> Observations:
        if y is None and not self.design.has_response(X):
            raise InputError(f"This needs the response, {self.response_name}. Pass it as y.")
        return self._read(X, y, beside)

    def _to_forecast(self, X: Any, y: Any, beside: Beside) -> Observations:
        """Return the rows, with only those responses that can bear on a forecast."""
        if self.has_subjects:
            return self._outside_heaps(self._read(X, y, beside))
        return self._completed(self.design.without_response(X, beside), beside)

    def _completed(self, rows: Observations, beside: Beside) -> Observations:
        """Return the rows with their limits. One that lacks its subject is a subject by itself."""
        recording, limits = self.recording, None
        if beside.get("censored") is not None:
            if not self._family.is_censored:
                raise InputError("This fit has no censoring, so takes no censored=.")
            recording, limits = check_recording(None, beside["censored"], None)
            if limits is not None and len(limits) != len(rows):
                raise InputError(
                    f"censored has {len(limits):,} limits, but X has {len(rows):,} rows."
                )
        subjects = rows.subjects
        if self.has_subjects:
            subjects = np.full(len(rows), -1) if subjects is None else subjects.copy()
            subjects[subjects < 0] = subjects.max(initial=-1) + 1 + np.arange((subjects < 0).sum())
        return replace(rows, recording=recording, limits=limits, subjects=subjects)

    def _outside_heaps(self, rows: Observations) -> Observations:
        """Return the rows with any response that is in a heap made unknown."""
        if not self._heaps.values.size:
            return rows
        return replace(rows, values=np.where(self._heaps.hold(rows.values), np.nan, rows.values))

    def _modelled(self, rows: Observations) -> Observations:
        """Return the complete rows that are in no heap, or else their subjects."""
        return by_subject(rows.numbered().take(~self._outside_heaps(rows).are_missing()))

    def _probabilities(self, rows: Observations) -> Floats:
        if self.has_subjects:
            return self.model.shares(rows)
        shares, unknown = self.model.memberships(rows), np.isnan(rows.y)
        shares[unknown] = self.model.priors(rows.take(unknown))
        return shares

    def _rows_to_relate(self, data: Any) -> tuple[Observations, int, Ints | None]:
        if data is None:
            return super()._rows_to_relate(data)
        modelled = self._modelled(rows := self._rows(data))
        return modelled, len(rows), modelled.numbers
