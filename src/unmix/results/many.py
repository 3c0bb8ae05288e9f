"""The result of `unmix.fit_many`."""

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from unmix.data.columns import Columns
from unmix.data.observations import Recording
from unmix.data.series import check_series, columns_of
from unmix.engine.criteria import CLEAR_LEAD
from unmix.errors import InputError
from unmix.families.family import Request
from unmix.families.registry import family_named
from unmix.fitting.many.solutions import FAILED, Remarks, Solutions, of_columns
from unmix.mixing.fitted import Mixing
from unmix.numerics.arrays import Floats, Ints
from unmix.results.base import Result
from unmix.results.mixture import MixtureFit
from unmix.results.screening import Screening, screen
from unmix.results.text import aligned, printable, to_precision, with_notes
from unmix.storage.schema import Record

if TYPE_CHECKING:
    import pandas as pd

_SERIES_SHOWN, _ROWS_SHOWN, _COLUMNS_SHOWN, _NOTES_SHOWN = 12, 24, 2, 6
_SAVED_AS_THEY_ARE = (
    *("names", "column_names", "n_components", "n_samples", "loglik", "n_parameters"),
    *("status", "notes"),
)


@dataclass(frozen=True, repr=False)
class FailedFit(Result):
    """Stands for a series that could not be fitted. Its note says why."""

    notes: tuple[str, ...]
    status: str = FAILED
    loglik: float = math.nan
    bic: float = math.nan
    n_components: int = 0

    _kind = "failed-fit"

    def summary(self) -> str:
        return " ".join(["No fit.", *map(printable, self.notes)])


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class ManyFits(Solutions, Result):
    """A mixture for each of m series. Index it by place, or by name, for one fit.

    Attributes
    ----------
    weights, means, covariances : arrays of shapes (m, k), (m, k, d) and (m, k, d, d)
        k is the most components that any series has. NaN fills the places that one lacks.
    parameters : dict of arrays of shape (m, k, ...)
        Those of any family but the Gaussian, by name. They are NaN for a series of another family.
    n_components, family, covariance, loglik, bic, n_samples, n_parameters : arrays of shape (m,)
    status : array of str, of shape (m,)
        As for a single fit, or "failed".
    evidence : array of shape (m,)
        For a second group: the lowest BIC of one group, less that of several. Above 6 it is strong.
    separation, n_peaks : arrays of shape (m,)
        As for a single fit, or NaN.
    cutoffs : array of shape (m, k - 1)
        In one column, between each two neighbouring components; NaN if no value divides them.
    names : tuple
        Each series' name, or else its number.
    remarks : dict
        By place, for each series that has any: its `notes`, and the rows it `set_aside`.
    """

    recording: Recording = field(default_factory=Recording)
    names: tuple[Any, ...] = ()
    column_names: tuple[str, ...] | None = None
    notes: tuple[str, ...] = ()

    _kind = "many-fits"
    derived = ("bic", "separation", "n_peaks", "cutoffs")

    @property
    def separation(self) -> Floats:
        return self._screening.separation

    @property
    def n_peaks(self) -> Floats:
        return self._screening.n_peaks

    @property
    def cutoffs(self) -> Floats:
        return self._screening.cutoffs

    @cached_property
    def _screening(self) -> Screening:
        return screen(self)

    def __iter__(self) -> Iterator[MixtureFit | FailedFit]:
        return (self[place] for place in range(len(self)))

    def __getitem__(self, key: Any) -> MixtureFit | FailedFit:
        if isinstance(key, int | np.integer):
            if not -len(self) <= (place := int(key)) < len(self):
                raise IndexError(
                    f"There are {len(self):,} series, so none is at place {key}. For the one that "
                    f"has this number as its name, index by names.index({key})."
                )
            place %= len(self)
        elif key in self.names:
            place = self.names.index(key)
        else:
            raise KeyError(key)
        remarks = self.remarks.get(place, Remarks())
        if self.status[place] == FAILED:
            return FailedFit(remarks.notes)
        k, used = int(self.n_components[place]), np.flatnonzero(~np.isnan(self.means[place, 0]))
        arrays = {name: own[place, :k] for name, own in self.by_component().items()}
        arrays = {name: own[of_columns(own, used)] for name, own in arrays.items()}
        options = self.options[place] or {}
        family = family_named(self.family[place], self.covariance[place], len(used), **options)
        model = family.fitted(Mixing(arrays["weights"]), arrays)
        if family.has_t_tails:
            model = replace(model, degrees_of_freedom=float(arrays["degrees_of_freedom"][0]))
        return MixtureFit.of(
            request=Request(family, (k,)),
            model=model,
            loglik=float(self.loglik[place]),
            n_samples=float(self.n_samples[place]),
            n_parameters=int(self.n_parameters[place]),
            status=str(self.status[place]),
            columns=Columns(self.means.shape[2], self.column_names, tuple(used.tolist())),
            recording=self.recording,
            **vars(remarks),
        )

    def predict(self, series: Any, *, each_column: bool = False) -> list[Ints]:
        """Return each row's most probable component, for series like those that were fitted.

        Named series are matched by name, and others by place. A row with no value gets -1, as does
        every row of a series that could not be fitted.
        """
        given = check_series(columns_of(series) if each_column else series, None)
        places: Any = range(len(self))
        if given.names != self.names and given.names != tuple(range(len(given.names))):
            known = {name: place for place, name in enumerate(self.names)}
            if unknown := [name for name in given.names if name not in known]:
                raise InputError(f"No series named {unknown[0]!r} was fitted.")
            places = [known[name] for name in given.names]
        elif len(given.names) != len(self):
            raise InputError(f"{len(self):,} series were fitted, not {len(given.names):,}.")
        labels = []
        for place, values in zip(places, given.values, strict=True):
            if isinstance(values, InputError):
                raise InputError(f"Series {self.names[place]!r}: {values}")
            own = np.full(len(values), -1)
            has_values = ~np.isnan(values).all(axis=1)
            if isinstance(fit := self[place], MixtureFit) and has_values.any():
                own[has_values] = fit.predict(values[has_values])
            labels.append(own)
        return labels

    def to_frame(self) -> "pd.DataFrame":
        """Return a row for each component of each series, and one for a series that failed.

        A row's cutoff is that between its component and the next.
        """
        import pandas as pd

        shown = np.arange(self.weights.shape[1]) < np.maximum(self.n_components, 1)[:, None]
        series, components = np.nonzero(shown)
        table: dict[str, Any] = {
            "series": pd.Series(self.names).to_numpy()[series],
            "component": pd.Series(components, dtype="Int64").where(self.n_components[series] > 0),
            "weight": self.weights[shown],
        }
        for column, suffix in enumerate(self._suffixes):
            table["mean" + suffix] = self.means[shown, column]
            table["sd" + suffix] = np.sqrt(self.covariances[shown, column, column])
        flat = {name: own for name, own in self.parameters.items() if own.ndim == 2}
        table |= {name: own[shown] for name, own in flat.items() if name not in table}
        for name in (
            "n_components",
            "family",
            "covariance",
            "n_samples",
            "loglik",
            "bic",
            "status",
        ):
            table[name] = getattr(self, name)[series]
        table |= {name: getattr(self, name)[series] for name in ("evidence", "separation")}
        if self.means.shape[2] == 1:
            table["n_peaks"] = pd.array(self.n_peaks[series], dtype="Int64")
            table["cutoff"] = np.column_stack([self.cutoffs, np.full(len(self), np.nan)])[shown]
        notes = {place: " ".join(remarks.notes) for place, remarks in self.remarks.items()}
        return pd.DataFrame(table | {"notes": [notes.get(place, "") for place in series.tolist()]})

    def summary(self) -> str:
        tally = ", ".join(f"{n:,} {status}" for status, n in Counter(self.status).most_common())
        if not np.isnan(self.evidence).all():
            strong = np.count_nonzero(self.evidence > CLEAR_LEAD)
            tally += f"; {strong:,} with strong evidence of a second group"
        suffixes = self._suffixes[:_COLUMNS_SHOWN]
        titles = [name + printable(suffix) for suffix in suffixes for name in ("mean", "sd")]
        rows = [["series", "n", "status", "family", "evidence", "component", "weight", *titles]]
        heights = np.maximum(self.n_components[:_SERIES_SHOWN], 1).cumsum()
        count = max(int((heights <= _ROWS_SHOWN).sum()), 1)
        for place in range(count):
            rows += [row + [""] * (len(rows[0]) - len(row)) for row in self._rows(place)]
        lines = [f"{len(self):,} series: {tally}", "", *aligned(rows)]
        unseen = {"series": len(self) - count, "columns": self.means.shape[2] - len(suffixes)}
        if rest := " and ".join(f"{n:,} more {noun}" for noun, n in unseen.items() if n):
            lines.append(f"({rest} are in `to_frame()`)")
        of_series = [
            f"{self.names[place]}: {note}"
            for place in sorted(self.remarks)
            for note in self.remarks[place].notes
        ]
        notes = [*self.notes, *of_series[:_NOTES_SHOWN]]
        if (hidden := len(of_series) - _NOTES_SHOWN) > 0:
            notes.append(f"The series have {hidden:,} more, in the notes of `to_frame()`.")
        return with_notes(lines, notes)

    def _to_record(self) -> Record:
        return {key: getattr(self, key) for key in _SAVED_AS_THEY_ARE} | {
            "families": self.family,
            "options": {place: own for place, own in enumerate(self.options) if own},
            "recording": vars(self.recording),
            "mixing": {"weights": self.weights},
            "parameters": {"means": self.means, "covariances": self.covariances} | self.parameters,
            "model": self.covariance,
            "evidence": self.evidence,
            "remarks": {place: vars(remarks) for place, remarks in self.remarks.items()},
        }

    @classmethod
    def _from_record(cls, record: Record) -> Self:
        parameters = dict(record["parameters"])
        return cls(
            **{key: record[key] for key in _SAVED_AS_THEY_ARE if key in record},
            **record["mixing"],
            means=parameters.pop("means"),
            covariances=parameters.pop("covariances"),
            parameters=parameters,
            family=record["families"],
            options=np.array(
                [record["options"].get(place) for place in range(len(record["model"]))]
            ),
            recording=Recording(**record.get("recording", {})),
            covariance=record["model"],
            evidence=record.get("evidence", np.full(len(record["model"]), np.nan)),
            remarks={place: Remarks(**own) for place, own in record["remarks"].items()},
        )

    @property
    def _suffixes(self) -> list[str]:
        d = self.means.shape[2]
        return [f"[{label}]" for label in self.column_names or range(d)] if d > 1 else [""]

    def _rows(self, place: int) -> list[list[str]]:
        """Return the cells of one series in the summary's table."""
        k, status = self.n_components[place], self.status[place]
        size = f"{self.n_samples[place]:,.10g}" if k else ""
        lead = [printable(str(self.names[place])), size, status, self.family[place]]
        lead.append("" if np.isnan(self.evidence[place]) else f"{self.evidence[place]:,.1f}")
        sds = np.sqrt(self.covariances[place, :k].diagonal(axis1=1, axis2=2))
        rows = []
        for j in range(k):
            cells = [
                "" if np.isnan(value) else to_precision(value, sds[:, column].min())
                for column in range(min(sds.shape[1], _COLUMNS_SHOWN))
                for value in (self.means[place, j, column], sds[j, column])
            ]
            margin = [""] * len(lead) if j else lead
            rows.append([*margin, str(j), f"{self.weights[place, j]:.4f}", *cells])
        return rows or [lead]
