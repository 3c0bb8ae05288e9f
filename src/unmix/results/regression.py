"""The result of `unmix.regress`."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from unmix.data.arguments import check_choice, check_probability, check_rng
from unmix.data.design import Design, labels
from unmix.data.observations import Observations
from unmix.data.rowwise import rowwise
from unmix.errors import InputError
from unmix.families.family import Request
from unmix.families.quantities import Quantities
from unmix.families.regression.family import Regression, on_supports
from unmix.families.regression.fitted import FittedLaws, Leverage
from unmix.fitting.outliers import would_set_aside
from unmix.inference.estimator import quantities_of
from unmix.numerics.arrays import Floats, Ints, Seed
from unmix.results import records
from unmix.results.fit import Fit
from unmix.results.text import printable
from unmix.storage.plain import unsaved
from unmix.storage.schema import Record

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes

_COEFFICIENTS_SHOWN = 40


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class RegressionFit(Fit):
    """A fitted mixture of linear regressions, with its components in order of falling weight.

    It has the attributes of every `Fit`, and these. Its status may also be "exact fit", if some law
    has no noise. After ``sparse=True``, BIC also charges for the choice of predictors.

    Methods take X as `unmix.regress` did: rows of predictors or, after a formula, a data frame.
    `y` and `gate` may be left out if X has their columns. A row with a gap in X gives NaN.

    Attributes
    ----------
    coef, intercept, sigma : arrays of shapes (k, p), (k,) and (k,)
        A predictor that was left out has zeros.
    feature_names : tuple of str
        The columns of `coef`.
    inclusion : array of shape (k, p) or None
        After ``sparse=True``, each coefficient's probability of not being zero.
    gate_coef, gate_intercept, gate_names
        The log-odds of each component against the first; `gate_coef` has shape (k, g). With a gate,
        `weights` are averages over the rows.
    """

    model: FittedLaws = unsaved()
    design: Design

    derived = (
        *Fit.derived,
        *("coef", "intercept", "sigma", "feature_names", "noise"),
        *("gate_coef", "gate_intercept", "gate_names"),
    )

    @property
    def coef(self) -> Floats:
        return self.model.coef

    @property
    def intercept(self) -> Floats:
        return self.model.intercept

    @property
    def sigma(self) -> Floats:
        return self.model.sigma

    @property
    def noise(self) -> str:
        return self._family.variants[0]

    @property
    def has_intercept(self) -> bool:
        return self._family.intercept

    @property
    def feature_names(self) -> tuple[str, ...]:
        return labels(self.design.predictors, "x")

    @property
    def gate_names(self) -> tuple[str, ...]:
        return labels(self.design.gate, "z")

    @property
    def response_name(self) -> str:
        return self.design.response_name

    @rowwise
    def predict(self, X: Any, *, gate: Any = None) -> Floats:
        """Return the mean response of each row: the laws' predictions, averaged by weight."""
        rows = self.design.without_response(X, gate)
        return (self.model.predictions(rows.x) * self.model.priors(rows)).sum(axis=1)

    @rowwise
    def predict_components(self, X: Any) -> Floats:
        """Return each law's prediction for each row, of shape (n, k)."""
        return self.model.predictions(self.design.x(X))

    @rowwise
    def predict_interval(self, X: Any, level: float = 0.95, *, gate: Any = None) -> Floats:
        """Return the central interval for each row's response, of shape (n, 2).

        It covers the noise and not knowing the row's law, but takes the parameters as known.
        """
        outside = (1 - check_probability("level", level)) / 2
        rows = self.design.without_response(X, gate)
        return np.column_stack([self.model.quantile(rows, end) for end in (outside, 1 - outside)])

    @rowwise
    def predict_proba(self, X: Any, y: Any = None, *, gate: Any = None) -> Floats:
        """Return each row's probability of each law, of shape (n, k).

        Where the response is unknown, these are the mixing weights.
        """
        rows = self.design.rows(X, y, gate)
        shares, unknown = self.model.memberships(rows), np.isnan(rows.y)
        shares[unknown] = self.model.priors(rows.take(unknown))
        return shares

    @rowwise
    def predict_labels(
        self, X: Any, y: Any = None, *, gate: Any = None, flag_outliers: bool = False
    ) -> Ints:
        """Return each row's most probable law, given its response.

        A row with a gap gets -1, as does one most likely from a uniform background. A gross
        outlier gets its most probable law or, with ``flag_outliers=True``, -1.
        """
        rows = self._rows(X, y, gate)
        unlabelled = (
            would_set_aside(self.model, rows, self.pile_ups)
            if flag_outliers
            else rows.are_missing()
        )
        return np.where(unlabelled, -1, self.model.labels(rows))

    @rowwise
    def score_samples(self, X: Any, y: Any = None, *, gate: Any = None) -> Floats:
        """Return the log-density of each row's response, given its predictors."""
        return self.model.log_density(self._rows(X, y, gate))

    def score(self, X: Any, y: Any = None, *, gate: Any = None) -> float:
        """Return the mean log-density of the rows that have no gap."""
        return float(np.nanmean(self.score_samples(X, y, gate=gate)))

    def sample(
        self, X: Any, rng: Seed = None, *, gate: Any = None, return_labels: bool = False
    ) -> Any:
        """Return a response drawn for each row, and if asked the law that gave it."""
        rows = self.design.without_response(X, gate)
        y, drawn = self.model.draw(len(rows), rows, check_rng(rng))
        return (y[:, 0], drawn) if return_labels else y[:, 0]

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

        if check_choice("kind", kind, ("fit", "coefficients", "selection")) == "selection":
            return self._plot_selection(ax)
        if kind == "coefficients":
            table = self.intervals() if intervals is None else intervals
            return plot_coefficients(table, self.feature_names, ax)
        return plot_laws(
            self.model, self.design, self.data if data is None else self._rows(data, y, None), ax
        )

    @property
    def _family(self) -> Regression:
        assert isinstance(self.request.family, Regression)
        return self.request.family

    def _rows(self, X: Any, y: Any = None, gate: Any = None) -> Observations:
        if y is None and not self.design.has_response(X):
            raise InputError(f"This needs the response, {self.response_name}. Pass it as y.")
        return self.design.rows(X, y, gate)

    def _variables(self) -> tuple[list[str], str, set[str]]:
        """Return the columns to read from files, the formula, and the columns that hold labels."""
        parts = [self.design.predictors, self.design.response, self.design.gate]
        names = [getattr(own, "variables", own.names) or () for own in parts if own]
        columns = [name for own in names for name in own]
        return columns, self.design.formula or "", self.design.label_columns

    @cached_property
    def _used(self) -> Ints:
        """The predictors that some law has a coefficient for."""
        if self._family.is_sparse:
            return np.flatnonzero(self.coef.any(axis=0))
        return np.delete(np.arange(self.coef.shape[1]), self._family.unused)

    @property
    def _essential_request(self) -> Request:
        if self._family.is_sparse:
            return on_supports(self.request, self._essential(self.model))
        fixed = self.request.fixed and {
            **self.request.fixed,
            "coef": self.request.fixed["coef"][:, self._used],
        }
        return replace(self.request, family=replace(self._family, unused=()), fixed=fixed)

    def _essential(self, model: Any) -> FittedLaws:
        return model.on_predictors(self._used)

    def _essential_rows(self, rows: Observations) -> Observations:
        is_whole = len(self._used) == rows.x.shape[1]
        return rows if is_whole else replace(rows, predictors=rows.x[:, self._used])

    @cached_property
    def _quantities(self) -> Quantities:  # type: ignore[override]
        names, laws = self.feature_names, self._essential(self.model)
        used = tuple(names[column] for column in self._used)
        return quantities_of(self.request, laws, self.n_samples, used, self.gate_names)

    @property
    def _caveats(self) -> tuple[str, ...]:
        given = "The intervals take the chosen predictors as given. See `inclusion` for the rest."
        return (given,) if self._family.is_sparse else ()

    def _title(self) -> str:
        k, degrees = self.n_components, self.degrees_of_freedom
        kind = "sparse" if self._family.is_sparse else "linear"
        tails = "" if degrees == math.inf else f" (Student t, {degrees:.3g} degrees of freedom)"
        response = printable(self.response_name)
        return f"{k} {kind} law{'s' * (k > 1)} for {response}, {self.noise} noise{tails}"

    def _table(self) -> list[list[str]]:
        """Return components across the page. Predictors that no law uses are not listed."""
        used, names = np.flatnonzero(self.coef.any(axis=0)), self.feature_names
        rows = [("intercept", self.intercept)] if self.has_intercept else []
        rows += [(names[column], self.coef[:, column]) for column in used[:_COEFFICIENTS_SHOWN]]
        if len(used) > _COEFFICIENTS_SHOWN:
            rows.append((f"({len(used) - _COEFFICIENTS_SHOWN} more)", np.empty(0)))
        rows.append(("sigma", self.sigma))
        blank = [""] * self.n_components
        cells = [[printable(name), *([f"{v:.5g}" for v in own] or blank)] for name, own in rows]
        return self._leading_rows() + cells + self._gate_rows()

    def _to_record(self) -> Record:
        design, leverage = self.design, self.model.leverage
        inputs = {
            "formula": design.formula,
            "predictors": records.write_input(design.predictors, self._family.unused),
            "response": records.write_input(design.response),
            "gate": design.gate
            and records.write_input(design.gate, self.request.unused_covariates),
        }
        record = records.write_fit(
            self, {"noise": self.noise, "intercept": self.has_intercept}, inputs
        )
        return record | {"leverage": leverage and leverage._asdict()}

    @classmethod
    def _from_record(cls, record: Record) -> Self:
        options, inputs = record["family"]["options"], record["inputs"]
        family = Regression(
            variants=(options["noise"],),
            intercept=options["intercept"],
            is_sparse="inclusion" in record,
            unused=inputs["predictors"].get("left_out", ()),
        )
        fields = records.read_fit(record, family)
        if "leverage" in record:
            fields["model"] = replace(fields["model"], leverage=Leverage(**record["leverage"]))
        parts = {
            key: records.read_input(inputs[key])
            for key in ("predictors", "response", "gate")
            if key in inputs
        }
        fit = cls(**fields, design=Design(**parts, formula=inputs.get("formula")))
        records.check_sizes(
            fit,
            (fit.coef.shape[1:], (len(fit.feature_names),)),
            (fit.gate_coef.shape[1], len(fit.gate_names)),
            (fit.sigma.shape, fit.intercept.shape),
        )
        return fit
