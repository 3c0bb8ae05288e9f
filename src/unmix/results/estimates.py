"""A fit's parameters, and their intervals."""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from unmix.data.arguments import check_choice, check_count, check_probability, check_rng
from unmix.data.observations import Observations, Recording
from unmix.errors import InputError
from unmix.families.family import Request
from unmix.families.fitted import FittedModel, Sketch
from unmix.families.quantities import Quantities
from unmix.fitting.solution import Solution
from unmix.inference.by_moments import ByMoments
from unmix.inference.estimator import Estimator
from unmix.inference.maximum import AtMaximum
from unmix.inference.uncertainty import (
    AUTO,
    LEAST_REPLICATES,
    METHODS,
    REPLICATES,
    Uncertainty,
    assess,
    bounds,
)
from unmix.limits import MAX_REPLICATES
from unmix.numerics.arrays import Floats, Ints, Seed
from unmix.progress import Progress, reporting
from unmix.results.base import Result

if TYPE_CHECKING:
    import pandas as pd

DEFAULTS = (AUTO, REPLICATES, 0)
_SIMULATED = (
    "This fit no longer has its data, so the intervals come from rows simulated from it. "
    "A fit that is saved after calling intervals() keeps those of the data."
)


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Estimates(Solution, Result):
    """The part of a `Fit`, which documents it, that does not bear on the choice of a model."""

    recording: Recording = field(default_factory=Recording)
    # What stands in for a saved fit's data.
    _kept_uncertainty: Uncertainty | None = None
    _sketch: Sketch = field(default_factory=dict)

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
    def parameters(self) -> "pd.DataFrame":
        return self._tabulate({})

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

    def _reordered(self, order: Ints) -> Self:
        """Return the fit with its components in another order, and no intervals yet."""
        fixed = {name: own[order] for name, own in self.request.fixed.items()}
        request = replace(self.request, fixed=fixed)
        return replace(self, request=request, model=self.model.take(order), _kept_uncertainty=None)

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
        return {DEFAULTS: self._kept_uncertainty} if self._kept_uncertainty else {}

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
