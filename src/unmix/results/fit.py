"""What every fit has, whatever its family: scores, a selection, intervals and a summary."""

import math
import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

from unmix.data.arguments import check_choice, check_count, check_probability, check_rng
from unmix.data.observations import Observations, Recording
from unmix.data.outcomes import outcome_of_rows, read_outcome
from unmix.engine.criteria import ADJUSTED_BIC, AIC
from unmix.errors import InputError
from unmix.families.family import Request
from unmix.families.fitted import FittedModel, Sketch
from unmix.families.quantities import Quantities
from unmix.fitting.scores import Score, relative_entropy
from unmix.fitting.solution import Solution
from unmix.inference.by_moments import ByMoments
from unmix.inference.enumeration import enumerate_counts
from unmix.inference.estimator import Estimator
from unmix.inference.maximum import AtMaximum
from unmix.inference.relation import tabulate_relation
from unmix.inference.separation import separations
from unmix.inference.uncertainty import (
    AUTO,
    LEAST_REPLICATES,
    METHODS,
    REPLICATES,
    Uncertainty,
    assess,
    bounds,
)
from unmix.limits import MAX_COMPONENTS, MAX_REPLICATES
from unmix.numerics.arrays import Floats, Ints, Seed
from unmix.progress import Progress, reporting
from unmix.results.base import Result
from unmix.results.readings import describe_shape, rival_reading
from unmix.results.text import on_one_screen, printable, with_notes
from unmix.results.verdict import Verdict, judge

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes

_DEFAULTS = (AUTO, REPLICATES, 0)
_SAVING_BUDGET = 1e9  # rough nanoseconds
_SCORED = ("n_parameters", "loglik", "bic", "icl", "status", "family")
_CLOSE_RIVAL = 5.0  # in log-likelihood
_SIMULATED = (
    "This fit no longer has its data, so the intervals come from rows simulated from it. "
    "A fit that is saved after calling intervals() keeps those of the data."
)


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Fit(Solution, Result):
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
        Infinite, unless ``outliers="heavy"``; spreads are then Student t scales.
    background_weight : float
        With ``outliers="background"``, the uniform component's share. `weights` divide the rest.
    """

    recording: Recording = field(default_factory=Recording)
    # What stands in for a saved fit's data.
    _kept_uncertainty: Uncertainty | None = None
    _kept_separations: Floats | None = None
    _sketch: Sketch = field(default_factory=dict)

    _kind = "fit"
    derived: ClassVar[tuple[str, ...]] = (
        *("family", "weights", "n_components", "bic", "outliers"),
        *("degrees_of_freedom", "background_weight", "separation", "n_peaks"),
    )

    def __post_init__(self) -> None:
        if self.data is not None and self.estimator is None:  # whose log-likelihood is deferred
            object.__setattr__(self, "notes", tuple(self._all_notes))

    @property
    def family(self) -> str:
        return self.request.family.name

    @property
    def weights(self) -> Floats:
        return self.model.weights

    @property
    def n_components(self) -> int:
        return self.model.n_components

    @property
    def outliers(self) -> str:
        return self.request.outliers

    @property
    def degrees_of_freedom(self) -> float:
        return self.model.degrees_of_freedom

    @property
    def background_weight(self) -> float:
        return self.model.mixing.background_weight

    @property
    def gate_coef(self) -> Floats:
        gate = self.model.mixing.gate
        return np.empty((self.n_components, 0)) if gate is None else gate[:, :-1]

    @property
    def gate_intercept(self) -> Floats:
        gate = self.model.mixing.gate
        odds = np.log(self.weights) if gate is None else gate[:, -1]
        return odds - odds[0]

    @property
    def gate_names(self) -> tuple[str, ...]:
        raise NotImplementedError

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
        own = self.n_components, self.request.family.variants[0], self.request.family.name
        alike = [s.entropy for s in self.scores if (s.n_components, s.model, s.family) == own]
        return alike[0] if alike else math.nan

    @property
    def parameters(self) -> "pd.DataFrame":
        return self._tabulate({})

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

    def intervals(
        self,
        level: float = 0.95,
        *,
        method: str = AUTO,
        n_replicates: int = REPLICATES,
        rng: Seed = 0,
        progress: bool | Progress | None = None,
    ) -> "pd.DataFrame":
        """Return a confidence interval for every parameter, given the model that was fitted.

        Parameters
        ----------
        level : float
        method : {"auto", "information", "bootstrap"}
            "auto" uses the observed information wherever the likelihood is close to a parabola,
            and otherwise the bootstrap.
        n_replicates : int
            Of the bootstrap.
        rng : int, Generator or None
        progress : bool, callable or None
            As in `unmix.fit`. A function is told of the replicates of a bootstrap.

        Returns
        -------
        DataFrame
            Columns component, parameter, estimate, se, lower and upper. Component -1 is the whole
            mixture. ``attrs["method"]`` names the method, and ``attrs["notes"]`` says why.
        """
        level = check_probability("level", level)
        uncertainty = self._uncertainty(method, n_replicates, rng, progress)
        lower, upper = bounds(self._quantities, uncertainty, level)
        table = self._tabulate({"se": uncertainty.se, "lower": lower, "upper": upper})
        table.attrs.update(
            level=level, method=uncertainty.method, notes=uncertainty.notes + self._caveats
        )
        return table

    def odds_ratios(self, level: float = 0.95, *, reference: int = 0, **how: Any) -> "pd.DataFrame":
        """Return what one unit of each covariate of the gate multiplies a component's odds by.

        The odds are against the component `reference`. Other keywords are those of `intervals`.
        The columns are component, covariate, odds_ratio, lower, upper and p_value: Wald's, with
        the standard error that the interval implies on the side of no effect.
        """
        from scipy.special import ndtr, ndtri

        if not self.gate_names:
            raise InputError("This fit has no gate. Fit it with gate= to get odds ratios.")
        reference = check_count("reference", reference, least=0, most=self.n_components - 1)
        order = np.append(reference, np.delete(np.arange(self.n_components), reference))
        table = (self._reordered(order) if reference else self).intervals(level, **how)
        table = table[table["parameter"].str.startswith("gate_coef[")].reset_index(drop=True)
        with np.errstate(over="ignore"):  # a gate that separates the groups has infinite odds
            ratios = np.exp(table[["estimate", "lower", "upper"]])
        ratios = ratios.rename(columns={"estimate": "odds_ratio"})
        ratios.insert(0, "component", order[table["component"]])
        ratios.insert(1, "covariate", table["parameter"].str[len("gate_coef[") : -1])
        inner = table["lower"].where(table["estimate"] > 0, table["upper"])
        score = ndtri((1 + level) / 2) * table["estimate"] / (table["estimate"] - inner)
        ratios["p_value"] = 2 * ndtr(-score.abs())
        ratios.attrs.update(table.attrs, reference=reference)
        return ratios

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

    def _reordered(self, order: Ints) -> Self:
        """Return the fit with its components in another order, and no intervals yet."""
        fixed = {name: own[order] for name, own in self.request.fixed.items()}
        request = replace(self.request, fixed=fixed)
        return replace(self, request=request, model=self.model.take(order), _kept_uncertainty=None)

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
            uncertainty = self._uncertainties.get(_DEFAULTS)
            # A fit that has no intervals is still worth saving.
            with suppress(InputError), reporting(None, "Saving"):
                uncertainty = uncertainty or self._assess(*_DEFAULTS, budget=_SAVING_BUDGET)
            sketch = self._essential(self.model).sketch(self._essential_rows(self.data))
            fit = replace(self, _kept_uncertainty=uncertainty, _sketch=sketch)
        Result.save(fit, path)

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

    @property
    def _quantities(self) -> Quantities:
        raise NotImplementedError

    @property
    def _caveats(self) -> tuple[str, ...]:
        """Notes on what the intervals leave out."""
        return ()

    @property
    def _needs_joint_uncertainty(self) -> bool:
        return False

    # Inference sees the model without whatever columns it makes no use of.

    @property
    def _essential_request(self) -> Request:
        return self.request

    def _essential(self, model: FittedModel) -> FittedModel:
        return model

    def _essential_rows(self, rows: Observations) -> Observations:
        return rows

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

    def _tabulate(self, more: dict[str, Floats]) -> "pd.DataFrame":
        import pandas as pd

        quantities = self._quantities
        columns = {
            "component": quantities.components,
            "parameter": np.array(quantities.names, dtype=object),
            "estimate": quantities.estimates,
        }
        return pd.DataFrame(
            {name: own[quantities.listed] for name, own in (columns | more).items()}
        )

    @cached_property
    def _uncertainties(self) -> dict[tuple[str, int, int], Uncertainty]:
        return {_DEFAULTS: self._kept_uncertainty} if self._kept_uncertainty else {}

    def _uncertainty(
        self, method: str, n_replicates: int, rng: Seed, progress: bool | Progress | None
    ) -> Uncertainty:
        check_choice("method", method, METHODS)
        count = check_count(
            "n_replicates", n_replicates, least=LEAST_REPLICATES, most=MAX_REPLICATES
        )
        key = (method, count, rng) if isinstance(rng, int) else None
        found = self._uncertainties.get(key) if key else None
        with reporting(progress, "Finding intervals") as report:
            found = found or self._assess(method, count, rng, progress=report)
        assert found is not None
        if key:
            self._uncertainties[key] = found
        return found

    def _assess(
        self,
        method: str,
        count: int,
        rng: Seed,
        progress: Progress | None = None,
        budget: float = math.inf,
    ) -> Uncertainty | None:
        found = assess(self._estimator(), method, count, check_rng(rng), progress, budget)
        if found is None:
            return None
        notes = (*found.notes, _SIMULATED) if self.data is None else found.notes
        return replace(
            found, notes=notes, joint=found.joint if self._needs_joint_uncertainty else None
        )

    def _estimator(self) -> Estimator:
        model: Any = self._essential(self.model)
        if self.data is None:
            rows = model.stand_ins(self._sketch, self.n_samples, self.recording)
        else:
            self.data.check_unchanged()
            rows = self._essential_rows(self.data)
        is_stand_in = self.data is None or self.data_is_sample
        if self.estimator is not None:
            return ByMoments(self._quantities, self.estimator, model.mixture, rows, is_stand_in)
        rivals = [
            (self.loglik - own.loglik, self._essential(own.model)) for own in self.alternatives
        ]
        return AtMaximum(
            self._quantities,
            self._essential_request,
            model,
            rivals,
            self.status,
            self.n_samples,
            rows,
            is_stand_in,
        )
