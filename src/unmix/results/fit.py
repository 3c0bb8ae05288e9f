"""What every fit has, whatever its family: scores, a selection, intervals and a summary."""

import math
import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

from unmix.data.arguments import check_count, check_probability, check_rng
from unmix.data.observations import Observations
from unmix.data.outcomes import outcome_of_rows, read_outcome
from unmix.engine.criteria import ADJUSTED_BIC, AIC
from unmix.errors import InputError
from unmix.families.family import Request
from unmix.fitting.scores import Score, relative_entropy
from unmix.inference.enumeration import enumerate_counts
from unmix.inference.relation import tabulate_relation
from unmix.inference.separation import separations
from unmix.limits import MAX_COMPONENTS, MAX_REPLICATES
from unmix.numerics.arrays import Floats, Ints, Seed
from unmix.progress import Progress, reporting
from unmix.results.base import Result
from unmix.results.estimates import DEFAULTS, Estimates
from unmix.results.readings import describe_shape, rival_reading
from unmix.results.text import on_one_screen, printable, with_notes
from unmix.results.verdict import Verdict, judge

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes

_SAVING_BUDGET = 1e9  # rough nanoseconds
_SCORED = ("n_parameters", "loglik", "bic", "icl", "status", "family")
_CLOSE_RIVAL = 5.0  # in log-likelihood


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Fit(Estimates):
    """The base of the results of `unmix.fit` and `unmix.regress`.

    Attributes
    ----------
    family : str
    weights : array of shape (k,)
    n_components : int
    parameters : DataFrame
        Columns component, parameter and estimate: the rows of `intervals`.
    loglik, bic : float
        The log-likelihood is a sum over the rows that were modelled. A lower BIC is better.
    n_samples : float
        Those rows' number, or total weight.
    n_parameters : int
    status : str
        "converged", "not converged", or "boundary" if some component would have too few rows,
        repeat another, or be narrower than the data's rounding.
    separations, separation : array of shape (k, k), and float
        How far each two components stand apart, and the closest two: the distance in sds between
        equal Gaussians that would overlap as much.
    n_peaks : int or None
        Of the density, in one column; on a log scale, for a family of positive amounts.
    notes : tuple of str
        Every decision that was made for you.
    set_aside : array of int
        The rows, counted from 0, that were not modelled.
    selection : DataFrame
        Every model that was tried, with its family, AIC, BIC, adjusted BIC, ICL, entropy and
        smallest weight.
    entropy : float
        The relative entropy: 1 if every row's component is certain, and 0 if none is likelier.
    alternatives : tuple of Alternative
        Rival maxima, best first.
    degrees_of_freedom : float
        Those of the t family, or of ``outliers="heavy"``; otherwise infinite.
    background_weight : float
        With ``outliers="background"``, the uniform component's share. `weights` divide the rest.
    """

    _kept_separations: Floats | None = None

    _kind = "fit"
    derived: ClassVar[tuple[str, ...]] = (
        *("family", "weights", "n_components", "bic", "outliers"),
        *("degrees_of_freedom", "background_weight", "separation", "n_peaks"),
    )

    def __post_init__(self) -> None:
        if self.data is not None and self.estimator is None:  # whose log-likelihood is deferred
            object.__setattr__(self, "notes", tuple(self._all_notes))

    @property
    def selection(self) -> "pd.DataFrame":
        import pandas as pd

        n, variant = self.n_samples, self.request.family.variant_noun
        return pd.DataFrame(
            {
                "n_components": score.n_components,
                variant: score.model,
                **{name: getattr(score, name) for name in _SCORED},
                "aic": score.by(AIC, n),
                "adjusted_bic": score.by(ADJUSTED_BIC, n),
                "entropy": score.entropy,
                "smallest_weight": score.smallest_weight,
            }
            for score in self.full_scores
        )

    @cached_property
    def full_scores(self) -> tuple[Score, ...]:
        """The scores with their entropies, which each take a pass over the rows."""
        return tuple(score.with_entropy(self.data) for score in self.scores)

    @cached_property
    def entropy(self) -> float:
        if self.data is not None:
            return relative_entropy(self.model, self.data)
        return next((own.entropy for own in self.scores if self._is_chosen(own)), math.nan)

    def _is_chosen(self, score: Score) -> bool:
        family = self.request.family
        own = self.n_components, family.variants[0], family.name
        return (score.n_components, score.model, score.family) == own

    @cached_property
    def separations(self) -> Floats:
        if self._kept_separations is not None:
            return self._kept_separations
        return separations(self.model, self.data)

    @property
    def separation(self) -> float:
        pairs = self.separations[np.triu_indices(self.n_components, 1)]
        return float(pairs.min()) if pairs.size else math.nan

    @property
    def n_peaks(self) -> int | None:
        return None

    def verdict(self) -> Verdict:
        """Return whether the number of groups is clear, and every reason for doubt.

        It is clear if other numbers fit worse even after a full search, the model follows the
        data, and the groups stand apart.
        """
        with reporting(None, "Judging"):
            return judge(self)

    @property
    def rival_notes(self) -> tuple[str, ...]:
        """Sentences on another number of groups, and another maximum, that come close."""
        reading = rival_reading(self.scores, self.n_components, self.bic, only_close=True)
        return (reading,) * bool(reading) + tuple(
            f"A rival solution is only {self.loglik - rival.loglik:.2f} lower in log-likelihood, "
            f"and agrees on the grouping at an adjusted Rand index of {rival.agreement:.2f}. "
            "See `alternatives`."
            for rival in self.alternatives[:1]
            if 0 <= self.loglik - rival.loglik < _CLOSE_RIVAL
        )

    def summary(self) -> str:
        chosen = f", chosen among {len(self.scores)} models" if len(self.scores) > 1 else ""
        scores = f"log-likelihood {self.loglik:.3f}, BIC {self.bic:.2f}"
        lines = [self._title() + chosen, f"n = {self.n_samples:,.10g}, {scores}, {self.status}"]
        lines += filter(None, [self._shape])
        return with_notes([*lines, "", *on_one_screen(self._table())], self._all_notes)

    @property
    def _shape(self) -> str:
        return describe_shape(self.separation, self.n_components)

    @property
    def _all_notes(self) -> list[str]:
        return [*self.notes, *(note for note in self.rival_notes if note not in self.notes)]

    @property
    def _bic_beside(self) -> float:
        """The part of BIC that is due to rows which `data` does not hold."""
        return 0.0

    def _own_doubts(self) -> list[str]:
        """Return the reasons, of those that only its family has, to doubt the number of groups."""
        return []

    def _request_for(self, score: Score) -> Request:
        """Return the request for one model of the selection."""
        return (score.request or self.request).narrowed(score.n_components, score.model)

    def enumeration(
        self,
        max_components: int | None = None,
        *,
        n_replicates: int = 99,
        rng: Seed = 0,
        progress: bool | Progress | None = None,
    ) -> "pd.DataFrame":
        """Return the table that a study reports: 1 to k components, each searched in full.

        Parameters
        ----------
        max_components : int, optional
            By default, one more than this fit has. Every row has this fit's kind of model.
        n_replicates : int
            Of the bootstrap test of each number against one fewer. 0 leaves the test out.
        rng : int, Generator or None
        progress : bool, callable or None

        Returns
        -------
        DataFrame
            The columns of `selection`, and the test's statistic and p_value.
        """
        most = self.n_components + 1 if max_components is None else max_components
        most = check_count("max_components", most, most=MAX_COMPONENTS)
        count = check_count("n_replicates", n_replicates, least=0, most=MAX_REPLICATES)
        request, found = self.request, []
        if request.fixed or request.owners or self.estimator or self.inclusion is not None:
            raise InputError(
                "Enumeration is for plain likelihood fits, with no fixed values or labels."
            )
        with reporting(progress, "Enumerating") as report:
            for row in enumerate_counts(self, self._whole_data(), most, count, check_rng(rng)):
                found.append(row)
                if report:
                    report(len(found), most)
        scores, statistics, p_values = zip(*found, strict=True)
        table = replace(self, scores=scores).selection.assign(
            statistic=statistics, p_value=p_values
        )
        table.attrs["n_replicates"] = count
        return table

    def _whole_data(self) -> Observations:
        if self.data is None or self.data_is_sample:
            raise InputError(
                "This needs all the fit's rows in memory. Fit them, or a sample, there."
            )
        self.data.check_unchanged()
        return self.data

    def relate(
        self, outcome: Any, level: float = 0.95, *, data: Any = None, rng: Seed = 0
    ) -> "pd.DataFrame":
        """Return an outcome's mean in each component, corrected for misclassification (BCH).

        Parameters
        ----------
        outcome : array-like of shape (n,)
            Any column that was not fitted, with an entry for each row that the fit was given. Text,
            Booleans and categories get each level's share. NaN or None is missing.
        level : float
        data : array or data frame, optional
            The rows that the outcome belongs to, which a loaded or streamed fit lacks.
        rng : int, Generator or None

        Returns
        -------
        DataFrame
            Columns component, level (of a category), estimate, se, lower, upper, and p_value: that
            of one test that all components are alike. `attrs` has its "statistic",
            "degrees_of_freedom" and "p_value", and "notes".
        """
        import pandas as pd

        level, given = check_probability("level", level), read_outcome(outcome)
        if self.n_components == 1:
            raise InputError("This fit has one component, so there are no groups to compare.")
        rows, n_given, places = self._rows_to_relate(data)
        given = outcome_of_rows(given, rows, n_given, places)
        model, rows = self._essential(self.model), self._essential_rows(rows)
        with reporting(None, "Relating"):
            found = tabulate_relation(model, rows, given, self._estimator(), level, check_rng(rng))
        table = pd.DataFrame(found[0])
        table.attrs.update(found[1], level=level)
        return table

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the fit as JSON that `unmix.load` reads: without its data, but with its intervals.

        Intervals that would take long are kept only if they have been asked for already.
        """
        fit = self
        if self.data is not None:
            uncertainty = self._uncertainties.get(DEFAULTS)
            # A fit that has no intervals is still worth saving.
            with suppress(InputError), reporting(None, "Saving"):
                uncertainty = uncertainty or self._assess(*DEFAULTS, budget=_SAVING_BUDGET)
            scores = self.full_scores
            fit = replace(self._without_data(), scores=scores, _kept_uncertainty=uncertainty)
        Result.save(fit, path)

    def _without_data(self) -> Self:
        """Return the fit with, in place of its rows, the little that it needs of them."""
        assert self.data is not None
        return replace(
            self,
            data=None,
            places=None,
            scores=tuple(
                replace(own, entropy=self.entropy) if self._is_chosen(own) else own
                for own in self.scores
            ),
            _kept_separations=self.separations,
            _sketch=self._essential(self.model).sketch(self._essential_rows(self.data)),
        )

    def _rows_to_relate(self, data: Any) -> tuple[Observations, int, Ints | None]:
        """Return the rows, how many were given, and their places among those if not in order."""
        if data is not None:
            rows = replace(self._rows(data), recording=self.recording)
            return rows, len(rows), None
        if (
            self.data is None
            or self.places is None
            or self.data_is_sample
            or self.data.bins is not None
        ):
            raise InputError("This fit does not have its rows. Pass them as data=.")
        return self.data, *self.places

    def _rows(self, x: Any, /) -> Observations:
        """Return new rows as the model reads them."""
        raise NotImplementedError

    def _title(self) -> str:
        """Return the model in words."""
        raise NotImplementedError

    def _table(self) -> Sequence[Sequence[str]]:
        """Return the cells of the summary's table."""
        raise NotImplementedError

    def _leading_rows(self) -> list[list[str]]:
        """Return the rows of a summary that number the components and give their weights."""
        return [
            ["component", *map(str, range(self.n_components))],
            ["weight", *(f"{weight:.4f}" for weight in self.weights)],
        ]

    def _gate_rows(self) -> list[list[str]]:
        """Return the rows of a summary that give a gate's log-odds."""
        names, lines = ("intercept", *self.gate_names), (self.gate_intercept, *self.gate_coef.T)
        return [
            [f"gate {printable(name)}", *(f"{value:.5g}" for value in line)]
            for name, line in zip(names, lines, strict=True)
            if self.gate_names
        ]

    def _plot_selection(self, ax: "Axes | None") -> "Axes":
        from unmix.plots.selection import plot_selection

        return plot_selection(self.scores, (self.n_components, self.bic), ax)
