"""The result of `unmix.regress`."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from unmix.data.arguments import check_choice
from unmix.data.design import Design, labels, variables
from unmix.data.observations import Observations
from unmix.data.specification import INTERCEPT
from unmix.engine.criteria import bic_penalty
from unmix.errors import InputError
from unmix.families.family import Request
from unmix.families.quantities import Quantities
from unmix.families.regression.family import Regression, on_supports
from unmix.families.regression.fitted import FittedLaws, Leverage
from unmix.families.regression.general.remarks import SEPARATION
from unmix.families.regression.general.response import IDENTITY
from unmix.families.regression.heaps import Heaps
from unmix.fitting.scores import Score
from unmix.inference.estimator import quantities_of
from unmix.numerics.arrays import Floats, Ints
from unmix.results import records
from unmix.results.predictions import Predicting
from unmix.results.text import printable
from unmix.storage.schema import Record

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes

_PLOTS = ("fit", "coefficients", "selection", "residuals", "spread", "quantiles", "interaction")
_COEFFICIENTS_SHOWN = 40


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class RegressionFit(Predicting):
    """A fitted mixture of regressions, with its components in order of falling weight.

    It has the attributes of every `Fit`, and these. Its status may also be "exact fit", if some law
    has no noise. After ``sparse=True``, BIC also charges for the choice of predictors. With
    subjects, `n_samples` and `weights` count subjects.

    Methods take X as `unmix.regress` did: rows of predictors or, after a formula, a data frame.
    `y`, `gate`, `offset`, `trials` and `subjects` may be left out if X has their columns. A row
    with a gap in X gives NaN.

    Attributes
    ----------
    coef, intercept, sigma : arrays of shapes (k, p), (k,) and (k,)
        On the link's scale. A predictor that was left out has zeros. `sigma` is NaN unless the link
        is the identity; `parameters` lists any other shapes of the noise.
    feature_names, shared_names : tuple of str
        The columns of `coef`, and those that are the same for every law.
    random_names, random_covariance
        The q terms that vary by subject, and their covariance, of shape (q, q).
    heaps : dict
        Each response that many rows have exactly, with their share. `weights` divide the rest.
    inclusion : array of shape (k, p) or None
        After ``sparse=True``, each coefficient's probability of not being zero.
    gate_coef, gate_intercept, gate_names
        The log-odds of each component against the first; `gate_coef` has shape (k, g). With a gate,
        `weights` are averages over the rows.
    """

    derived = (
        *Predicting.derived,
        *("coef", "intercept", "sigma", "feature_names", "noise", "shared_names"),
        *("random_names", "random_covariance", "gate_coef", "gate_intercept", "gate_names"),
    )

    @property
    def family(self) -> str:
        return self._family.distribution

    @property
    def degrees_of_freedom(self) -> float:
        own = self.model.noise_parameters.get("degrees_of_freedom")
        return self.model.degrees_of_freedom if own is None else float(own[0])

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
    def shared_names(self) -> tuple[str, ...]:
        return tuple(self.feature_names[column] for column in self._family.shared)

    @property
    def random_names(self) -> tuple[str, ...]:
        names = dict(enumerate(self.feature_names)) | {INTERCEPT: "intercept"}
        return tuple(names[column] for column in self._family.random)

    @property
    def random_covariance(self) -> Floats:
        return getattr(self.model, "random_covariance", np.empty((0, 0)))

    @property
    def heaps(self) -> dict[float, float]:
        return dict(zip(self._heaps.values.tolist(), self._heaps.shares.tolist(), strict=True))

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

        Four more kinds show what the laws may lack: "residuals" a curve, "spread" uneven noise,
        "quantiles" skew or heavy tails, and "interaction" one between predictors.
        `data` and `y` give rows to draw, which a loaded fit lacks. `intervals` replaces the 95%
        intervals around the coefficients.
        """
        from unmix.plots.regression import plot_coefficients, plot_laws
        from unmix.plots.residuals import plot_residuals

        if check_choice("kind", kind, _PLOTS) == "selection":
            return self._plot_selection(ax)
        if kind == "coefficients":
            table = self.intervals() if intervals is None else intervals
            return plot_coefficients(table, self.feature_names, ax)
        rows = self.data if data is None else self._modelled(self._rows(data, y))
        if rows is None or not len(rows):
            raise InputError("There are no rows to draw. Pass them, with their response, as data=.")
        if kind == "fit":
            return plot_laws(self.model, self.design, rows, self.heaps, ax)
        return plot_residuals(kind, self.model, self.design, rows, ax)

    @property
    def _bic_beside(self) -> float:
        if not self.heaps or self.data is None:
            return 0.0
        loglik = self.data.frequencies @ self.model.log_density(self.data)
        size = self.n_parameters - len(self.heaps)
        return float(self.bic - bic_penalty(size, self.data.total_weight) + 2 * loglik)

    def _request_for(self, score: Score) -> Request:
        # With several models tried, all that can be held is a law of excess zeros.
        return replace(super()._request_for(score), fixed={})

    def _variables(self) -> tuple[list[str], str, set[str]]:
        """Return the columns to read from files, the formula, and the columns that hold labels."""
        columns = [name for part in self.design.parts.values() for name in variables(part)]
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
        return replace(self.request, family=self._family.on_predictors(self._used), fixed=fixed)

    def _essential(self, model: Any) -> FittedLaws:
        return model.on_predictors(self._used)

    def _essential_rows(self, rows: Observations) -> Observations:
        is_whole = len(self._used) == rows.x.shape[1]
        if is_whole:
            return rows
        visits = None if rows.visits is None else self._essential_rows(rows.visits)
        return replace(rows, predictors=rows.x[:, self._used], visits=visits)

    @cached_property
    def _quantities(self) -> Quantities:  # type: ignore[override]
        names, laws = self.feature_names, self._essential(self.model)
        used = tuple(names[column] for column in self._used)
        return quantities_of(self.request, laws, self.n_samples, used, self.gate_names)

    @property
    def _caveats(self) -> tuple[str, ...]:
        given = "The intervals take the chosen predictors as given. See `inclusion` for the rest."
        endless = "Under separation some coefficients have no bound, whatever their intervals say."
        is_separated = any(note.startswith(SEPARATION) for note in self.notes)
        return (given,) * self._family.is_sparse + (endless,) * is_separated

    def _title(self) -> str:
        k, degrees = self.n_components, self.model.degrees_of_freedom
        response = self._family.response
        kind = "sparse" if self._family.is_sparse else response.title
        words = [f"{k} {kind} law{'s' * (k > 1)} for {printable(self.response_name)}"]
        words += [f"{response.link} link"] if response.link != IDENTITY else []
        words += ["by subject"] if self.has_subjects else []
        words += [f"{self.noise} noise"] if response.shapes else []
        tails = "" if degrees == math.inf else f" (Student t, {degrees:.3g} degrees of freedom)"
        return ", ".join(words) + tails

    def _table(self) -> list[list[str]]:
        """Return components across the page. Predictors that no law uses are not listed."""
        used, names = np.flatnonzero(self.coef.any(axis=0)), self.feature_names
        rows = [("intercept", self.intercept)] if self.has_intercept else []
        rows += [(names[column], self.coef[:, column]) for column in used[:_COEFFICIENTS_SHOWN]]
        if len(used) > _COEFFICIENTS_SHOWN:
            rows.append((f"({len(used) - _COEFFICIENTS_SHOWN} more)", np.empty(0)))
        rows += self.model.noise_parameters.items()
        sds = np.sqrt(self.random_covariance.diagonal())[:, None] * np.ones(self.n_components)
        rows += [(f"random sd {n}", own) for n, own in zip(self.random_names, sds, strict=True)]
        blank = [""] * self.n_components
        cells = [[printable(name), *([f"{v:.5g}" for v in own] or blank)] for name, own in rows]
        return self._leading_rows() + cells + self._gate_rows()

    def _to_record(self) -> Record:
        design, family, leverage = self.design, self._family, self.model.leverage
        left_out = {"predictors": family.unused, "gate": self.request.unused_covariates}
        inputs: Record = {
            name: records.write_input(part, left_out.get(name, ()))
            for name, part in design.parts.items()
        }
        inputs |= {"formula": design.formula, "subjects": design.subjects}
        inputs["common_trials"] = design.trials if isinstance(design.trials, int) else None
        options = {"noise": self.noise, "intercept": self.has_intercept}
        laws = {"distribution": family.distribution, "censored": family.is_censored}
        return records.write_fit(self, options, inputs) | {
            "laws": laws | {"shared": family.shared, "random": family.random},
            "heaps": vars(self._heaps) if self.heaps else None,
            "leverage": leverage and leverage._asdict(),
        }

    @classmethod
    def _from_record(cls, record: Record) -> Self:
        options, inputs = record["family"]["options"], record["inputs"]
        laws = record.get("laws", {})
        family = Regression(
            variants=(options["noise"],),
            intercept=options["intercept"],
            is_sparse="inclusion" in record,
            unused=inputs["predictors"].get("left_out", ()),
            distribution=laws.get("distribution", "gaussian"),
            shared=laws.get("shared", ()),
            random=laws.get("random", ()),
            has_subjects="subjects" in inputs,
            has_offsets="offset" in inputs,
            is_censored=laws.get("censored", False),
        )
        fields = records.read_fit(record, family)
        if "leverage" in record:
            fields["model"] = replace(fields["model"], leverage=Leverage(**record["leverage"]))
        parts = {"trials": inputs.get("common_trials")} | {
            key: records.read_input(inputs[key])
            for key in ("predictors", "response", "gate", "offset", "trials")
            if key in inputs
        }
        design = Design(**parts, subjects=inputs.get("subjects"), formula=inputs.get("formula"))
        fit = cls(**fields, design=design, _heaps=Heaps(**record.get("heaps", {})))
        records.check_sizes(
            fit,
            (fit.coef.shape[1:], (len(fit.feature_names),)),
            (fit.gate_coef.shape[1], len(fit.gate_names)),
            (fit.sigma.shape, fit.intercept.shape),
        )
        return fit
