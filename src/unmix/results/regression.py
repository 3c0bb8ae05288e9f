"""The result of `unmix.regress`."""

import math
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from unmix.data.arguments import check_choice, check_probability, check_rng
from unmix.data.cases import Cases
from unmix.data.rowwise import rowwise
from unmix.errors import InputError
from unmix.families.regression.laws import Laws
from unmix.families.rule import STRAY_SDS
from unmix.fitting.regression.request import HeldLaws, LawRequest
from unmix.inference.quantities import Quantities
from unmix.inference.regression.simulate import sketch_of, stand_ins
from unmix.inference.regression.subjects import (
    regression_quantities,
    regression_subject,
    used_cases,
)
from unmix.inference.simulation import Sketch
from unmix.inference.subject import Subject
from unmix.numerics.arrays import Floats, Ints, Seed
from unmix.results import records
from unmix.results.regression_design import Design, labels
from unmix.results.selection import Score, selection_table
from unmix.results.summaries import summarise_laws
from unmix.results.uncertainty import Keepsake, Uncertain
from unmix.storage.schema import Record

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes


class _HasLaws:
    laws: Laws

    @property
    def weights(self) -> Floats:
        return self.laws.weights

    @property
    def coef(self) -> Floats:
        return self.laws.coef

    @property
    def intercept(self) -> Floats:
        return self.laws.intercept

    @property
    def sigma(self) -> Floats:
        return self.laws.sigma

    @property
    def n_components(self) -> int:
        return len(self.laws.weights)


@dataclass(frozen=True)
class RivalLaws(_HasLaws):
    """Another maximum of the same model. `agreement` is the adjusted Rand index with the best."""

    laws: Laws
    loglik: float
    agreement: float


@dataclass(frozen=True, repr=False, eq=False)
class RegressionFit(_HasLaws, Uncertain):
    """A fitted mixture of linear regressions, with its components in order of falling weight.

    Methods take X as `unmix.regress` did: rows of predictors or, after a formula, a data frame.
    `y` and `gate` may be left out if X has their columns. A row with a gap in X gives NaN.

    Attributes
    ----------
    weights, coef, intercept, sigma : arrays of shapes (k,), (k, p), (k,) and (k,)
        A predictor that was left out has zeros. With a gate, weights are averages over the rows.
    feature_names : tuple of str
        The columns of `coef`.
    inclusion : array of shape (k, p) or None
        After ``sparse=True``, each coefficient's probability of not being zero.
    gate_coef, gate_intercept, gate_names
        The log-odds of each component against the first; `gate_coef` has shape (k, g).
    loglik, bic : float
        The log-likelihood is a sum over the rows that were modelled. A lower BIC is better.
        After ``sparse=True``, BIC also charges for the choice of predictors.
    n_samples : float
        Those rows' number, or total weight.
    n_parameters : int
    status : str
        "converged", "not converged", "exact fit" if some law has no noise, or "boundary" if no
        admissible maximum was found.
    notes : tuple of str
        Every decision that was made for you.
    set_aside : array of int
        The rows, counted from 0, that were not modelled.
    selection : DataFrame
        BIC and ICL of every model that was tried.
    alternatives : tuple of RivalLaws
        Rival maxima, best first.
    degrees_of_freedom : float
        Infinite, unless ``outliers="heavy"``; `sigma` is then a Student t scale.
    background_weight : float
        With ``outliers="background"``, the uniform component's share. `weights` divide the rest.
    """

    laws: Laws
    design: Design
    request: LawRequest  # its fixed values are in the components' order
    loglik: float
    n_samples: float
    n_parameters: int
    status: str
    notes: tuple[str, ...] = ()
    set_aside: Ints = field(default_factory=lambda: np.empty(0, np.int64))
    scores: tuple[Score, ...] = ()
    alternatives: tuple[RivalLaws, ...] = ()
    inclusion: Floats | None = None
    support_penalty: float = 0.0  # twice the log of the number of supports of these sizes
    data: Cases | None = field(default=None, metadata={"saved": False})  # the rows modelled
    data_is_sample: bool = False  # a weighted one, of rows that were never all in memory
    _keepsake: Keepsake = field(default_factory=Keepsake)

    derived = (
        *("weights", "coef", "intercept", "sigma", "feature_names", "n_components", "bic", "noise"),
        *("gate_coef", "gate_intercept", "gate_names"),
    )

    noise = property(lambda self: self.request.noise)
    gate_coef = property(lambda self: self.laws.gate_coef)
    degrees_of_freedom = property(lambda self: self.laws.tail)
    background_weight = property(lambda self: self.laws.background_weight)

    @property
    def gate_intercept(self) -> Floats:
        odds = self.laws.gate_intercept if self.gate_coef.size else np.log(self.weights)
        return odds - odds[0]

    @property
    def feature_names(self) -> tuple[str, ...]:
        return labels(self.design.predictors, "x")

    @property
    def gate_names(self) -> tuple[str, ...]:
        return labels(self.design.gate, "z")

    @property
    def response_name(self) -> str:
        return (self.design.response.names or ("y",))[0]

    @property
    def bic(self) -> float:
        return self.n_parameters * math.log(self.n_samples) + self.support_penalty - 2 * self.loglik

    @property
    def selection(self) -> "pd.DataFrame":
        return selection_table(self.scores, "noise")

    @rowwise
    def predict(self, X: Any, *, gate: Any = None) -> Floats:
        """Return the mean response of each row: the laws' predictions, averaged by weight."""
        x, z = self._predictors(X, gate)
        return (self.laws.means(x) * np.exp(self.laws.log_priors(z))).sum(axis=1)

    @rowwise
    def predict_components(self, X: Any) -> Floats:
        """Return each law's prediction for each row, of shape (n, k)."""
        return self.laws.means(self.design.x(X))

    @rowwise
    def predict_interval(self, X: Any, level: float = 0.95, *, gate: Any = None) -> Floats:
        """Return the central interval for each row's response, of shape (n, 2).

        It covers the noise and not knowing the row's law, but takes the parameters as known.
        """
        outside = (1 - check_probability("level", level)) / 2
        x, z = self._predictors(X, gate)
        return np.column_stack([self.laws.quantile(x, z, end) for end in (outside, 1 - outside)])

    @rowwise
    def predict_proba(self, X: Any, y: Any = None, *, gate: Any = None) -> Floats:
        """Return each row's probability of each law, of shape (n, k).

        Where the response is unknown, these are the mixing weights.
        """
        cases = self.design.cases(X, y, gate)
        shares, unknown = self.laws.memberships(cases), np.isnan(cases.y)
        shares[unknown] = np.exp(self.laws.log_priors(cases.z[unknown]))
        return shares

    @rowwise
    def predict_labels(
        self, X: Any, y: Any = None, *, gate: Any = None, flag_outliers: bool = False
    ) -> Ints:
        """Return each row's most probable law, given its response.

        A row with a gap gets -1, as does one most likely from a uniform background. A gross
        outlier gets its most probable law or, with ``flag_outliers=True``, -1.
        """
        cases = self._cases(X, y, gate)
        reach = STRAY_SDS**2 if flag_outliers else math.inf
        is_judged = (self.laws.nearest(cases) <= reach) & ~np.isnan(cases.z).any(axis=1)
        return np.where(is_judged, self.laws.labels(cases), -1)

    @rowwise
    def score_samples(self, X: Any, y: Any = None, *, gate: Any = None) -> Floats:
        """Return the log-density of each row's response, given its predictors."""
        return self.laws.log_density(self._cases(X, y, gate))

    def score(self, X: Any, y: Any = None, *, gate: Any = None) -> float:
        """Return the mean log-density of the rows that have no gap."""
        return float(np.nanmean(self.score_samples(X, y, gate=gate)))

    def sample(
        self, X: Any, rng: Seed = 0, *, gate: Any = None, return_labels: bool = False
    ) -> Any:
        """Draw a response for each row, and perhaps return the law that gave it too."""
        y, drawn = self.laws.sample(*self._predictors(X, gate), check_rng(rng))
        return (y, drawn) if return_labels else y

    def plot(
        self,
        kind: str = "fit",
        *,
        ax: "Axes | None" = None,
        data: Any = None,
        y: Any = None,
        intervals: "pd.DataFrame | None" = None,
    ) -> "Axes":
        """Draw the "fit" over its rows, the "coefficients", or the BIC curves of the "selection".

        `data` and `y` give rows to draw, which a loaded fit lacks. `intervals` replaces the 95%
        intervals around the coefficients.
        """
        from unmix.plots.regression import plot_coefficients, plot_laws
        from unmix.plots.selection import plot_selection

        if check_choice("kind", kind, ("fit", "coefficients", "selection")) == "selection":
            return plot_selection(self.scores, (self.n_components, self.bic), ax)
        if kind == "coefficients":
            return plot_coefficients(self, self.intervals() if intervals is None else intervals, ax)
        return plot_laws(self, self.data if data is None else self._cases(data, y, None), ax)

    def summary(self) -> str:
        return summarise_laws(self)

    @property
    def _caveats(self) -> tuple[str, ...]:
        given = "The intervals take the chosen predictors as given. See `inclusion` for the rest."
        return () if self.inclusion is None else (given,)

    def _quantities(self) -> Quantities:
        return regression_quantities(self)

    def _subject(self) -> Subject:
        cases = used_cases(self) if self.data else stand_ins(self, self._keepsake.sketch)
        return regression_subject(self, cases)

    def _sketch(self) -> Sketch:
        return sketch_of(self)

    def _to_record(self) -> Record:
        request, design = self.request, self.design
        options = {"noise": request.noise, "intercept": request.intercept}
        fixed = request.held and vars(request.held)
        record = records.write_fit(self, _write_laws(self.laws), lambda own: _write_laws(own.laws))
        record["family"] = {"name": "regression", "options": options, "fixed": fixed}
        record["inclusion"] = self.inclusion
        record["inputs"] = {
            "formula": design.formula,
            "predictors": records.write_input(design.predictors, request.unused),
            "response": records.write_input(design.response),
            "gate": design.gate and records.write_input(design.gate, request.unused_in_gate),
        }
        record["rows"]["outliers"] = request.outliers
        record["scores"]["support_penalty"] = self.support_penalty
        return record

    @classmethod
    def _from_record(cls, record: Record) -> Self:
        family, inputs, laws = record["family"], record["inputs"], _read_laws(record)
        parts = [key for key in ("predictors", "response", "gate") if key in inputs]
        fit = cls(
            **records.read_fit(record),
            laws=laws,
            design=Design(
                **{key: records.read_input(inputs[key]) for key in parts},
                formula=inputs.get("formula"),
            ),
            request=LawRequest(
                (len(laws.weights),),
                noise=family["options"]["noise"],
                intercept=family["options"]["intercept"],
                held=HeldLaws(**family["fixed"]) if "fixed" in family else None,
                outliers=record["rows"]["outliers"],
                unused=inputs["predictors"].get("left_out", ()),
                unused_in_gate=inputs.get("gate", {}).get("left_out", ()),
            ),
            inclusion=record.get("inclusion"),
            alternatives=tuple(
                RivalLaws(_read_laws(rival), rival["loglik"], rival["agreement"])
                for rival in record["rivals"]
            ),
        )
        records.check_sizes(
            fit,
            (fit.coef.shape[1:], (len(fit.feature_names),)),
            (fit.gate_coef.shape[1], len(fit.gate_names)),
            (fit.sigma.shape, fit.intercept.shape),
        )
        return fit

    def _variables(self) -> tuple[list[str], str, set[str]]:
        """The columns to read from files, the formula, and the columns that hold labels."""
        parts = [self.design.predictors, self.design.response, self.design.gate]
        names = [getattr(own, "variables", own.names) or () for own in parts if own]
        columns = [name for own in names for name in own]
        return columns, self.design.formula or "", self.design.label_columns

    def _predictors(self, X: Any, gate: Any) -> tuple[Floats, Floats]:
        x = self.design.x(X)
        return x, self.design.z(X, gate, len(x))

    def _cases(self, X: Any, y: Any, gate: Any) -> Cases:
        if y is None and not self.design.has_response(X):
            raise InputError(f"This needs the response, {self.response_name}. Pass it as y.")
        return self.design.cases(X, y, gate)


def _write_laws(laws: Laws) -> Record:
    parameters = {"coef": laws.coef, "intercept": laws.intercept, "sigma": laws.sigma}
    background = laws.background_weight, laws.background_log_density
    model = records.write_model(laws.weights, parameters, laws.tail, background)
    if laws.gate_coef.size:
        model["mixing"]["gate"] = {"intercept": laws.gate_intercept, "coef": laws.gate_coef}
    return model


def _read_laws(model: Record) -> Laws:
    weights, own = model["mixing"]["weights"], model["parameters"]
    no_gate = {"coef": np.empty((len(weights), 0)), "intercept": np.log(weights / weights[0])}
    gate = model["mixing"].get("gate", no_gate)
    lines = own["coef"], own["intercept"], own["sigma"]
    return Laws(weights, *lines, gate["coef"], gate["intercept"], *records.read_tails(model))
