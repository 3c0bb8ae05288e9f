"""Test each pair of columns for dependence that is left within the components.

A pair's statistic sums the products of its residuals within each component: the score for a direct
effect between the two (Oberski, van Kollenburg and Vermunt, 2013). Fitting has absorbed some of
that sum, so it is taken net of the model's own scores, as in Neyman's C(alpha) test. Its variance
comes from rows simulated from the model, with the gaps and covariates of real ones.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from unmix.data.observations import Observations
from unmix.errors import InputError
from unmix.families.gaussian.fitted_shaped import FittedShaped
from unmix.families.gaussian.shaped import on_logs
from unmix.families.independent.fitted import FittedIndependent
from unmix.families.measured import MeasuredModel
from unmix.limits import MAX_INFORMATION_PARAMETERS
from unmix.numerics.arrays import Floats
from unmix.numerics.threads import spans

_SIMULATED_ROWS, _ROWS_A_SCORE = 8000, 10
_CELLS_AT_A_TIME = 4_000_000
_LEAST_EXPECTED = 1.0  # rows: a direction with less variance is too sparse for chi-squared


class _Residuals:
    """Each column's departures from each component: a number's in sds, an item's as indicators."""

    def __init__(self, model: MeasuredModel) -> None:
        self.model, self.items = model, {}
        self.numeric = list(range(model.n_columns))
        if isinstance(model, FittedIndependent):
            self.numeric = model.schema.numeric
            self.items = {a: model.probabilities(a)[:, 1:] for a in model.schema.items}
        widths = [self.items[a].shape[1] if a in self.items else 1 for a in range(model.n_columns)]
        self.starts = np.cumsum([0, *widths])

    def of(self, rows: Observations) -> tuple[Floats, Floats, Floats]:
        """Return the memberships (n, k), the residuals (n, k, width) and the model's scores."""
        model: Any = self.model
        is_known = ~np.isnan(rows.values)
        shares = model.memberships(rows)
        residuals = np.empty((*shares.shape, self.starts[-1]))
        for a, probabilities in self.items.items():
            levels = np.arange(1, probabilities.shape[1] + 1)
            own = (rows.values[:, a, None] == levels)[:, None] - probabilities
            residuals[:, :, self.starts[a] : self.starts[a + 1]] = own * is_known[:, a, None, None]
        standard = np.nan_to_num((rows.values[:, None, self.numeric] - model.means) / model.sds)
        residuals[:, :, self.starts[self.numeric]] = standard
        spreads = standard**2 - is_known[:, None, self.numeric]
        own_scores = shares[:, :, None] * np.concatenate([residuals, spreads], axis=2)
        priors = np.exp(model.mixing.log_weights(rows.covariates, len(rows)))
        return shares, residuals, np.hstack([shares - priors, own_scores.reshape(len(rows), -1)])


def tabulate_dependence(
    model: MeasuredModel, data: Observations, names: Sequence[str], rng: np.random.Generator
) -> dict[str, Any]:
    """Return the columns of a table that has a row for each pair, the most dependent first."""
    from scipy.special import chdtrc

    if isinstance(model, FittedShaped | FittedIndependent) and model.logs:
        data, model = on_logs(data, model.logs), model.core
    residuals, data = _Residuals(model), replace(data, labels=None)
    starts, size = residuals.starts, model.n_components * (residuals.starts[-1] + 1)
    if size > MAX_INFORMATION_PARAMETERS:
        raise InputError(f"The model has over {MAX_INFORMATION_PARAMETERS:,} parameters.")
    if not (partners := _independent_partners(model, residuals.numeric)):
        raise InputError("This model takes no two columns to be independent within a component.")
    products, total_scores = _observed_sums(residuals, data)
    like = _simulated(model, data, max(_SIMULATED_ROWS, _ROWS_A_SCORE * size), rng)
    shares, simulated, scores = residuals.of(like)
    values, vectors = np.linalg.eigh(scores.T @ scores)
    is_kept = values > 1e-9 * values[-1]
    whitener = vectors[:, is_kept] / np.sqrt(values[is_kept])
    basis, total_scores = scores @ whitener, total_scores @ whitener
    scale = data.total_weight / (len(like) - is_kept.sum())

    found = []
    for a, later in partners.items():
        own = slice(starts[a], starts[a + 1])
        weighted = (shares[:, :, None] * simulated[:, :, own]).mT
        for b in later:
            other = slice(starts[b], starts[b + 1])
            terms = (weighted @ simulated[:, :, other]).reshape(len(like), -1)
            slopes = basis.T @ terms
            total = products[own, other].ravel() - total_scores @ slopes
            statistic, freedom = _chi_squared(total, scale * (terms.T @ terms - slopes.T @ slopes))
            found.append((a, b, statistic, freedom))
    first, second, statistics, degrees = map(np.array, zip(*found, strict=True))
    p_values = np.where(degrees > 0, chdtrc(np.maximum(degrees, 1), statistics), np.nan)
    order = np.lexsort([-statistics, p_values])
    holm = np.maximum.accumulate(p_values[order] * ((degrees > 0).sum() - np.arange(len(order))))
    return {
        "first": [names[a] for a in first[order]],
        "second": [names[b] for b in second[order]],
        "statistic": statistics[order],
        "degrees_of_freedom": degrees[order],
        "p_value": p_values[order],
        "adjusted_p_value": np.minimum(holm, 1.0),
    }


def _independent_partners(model: MeasuredModel, numeric: list[int]) -> dict[int, list[int]]:
    """Return for each column the later ones that the model gives no correlation with it."""
    is_free = np.ones((model.n_columns, model.n_columns), dtype=bool)
    is_free[np.ix_(numeric, numeric)] = ~model.covariances.any(axis=0)  # type: ignore[attr-defined]
    pairs = enumerate(np.triu(is_free, 1))
    return {a: np.flatnonzero(later).tolist() for a, later in pairs if later.any()}


def _observed_sums(residuals: _Residuals, data: Observations) -> tuple[Floats, Floats]:
    """Return the sums of every product of two residuals within a component, and of the scores."""
    width, products, total_scores = int(residuals.starts[-1]), np.zeros(()), np.zeros(())
    for span in spans(
        len(data), max(_CELLS_AT_A_TIME // (width * residuals.model.n_components), 1)
    ):
        rows = data.take(span)
        shares, own, scores = residuals.of(rows)
        flat, weights = own.reshape(-1, width), (shares * rows.frequencies[:, None]).ravel()
        products = products + (flat.T * weights) @ flat
        total_scores = total_scores + rows.frequencies @ scores
    return products, total_scores


def _simulated(
    model: MeasuredModel, data: Observations, n_rows: int, rng: np.random.Generator
) -> Observations:
    rows = data.take(rng.choice(len(data), n_rows, p=data.frequencies / data.total_weight))
    values = np.where(np.isnan(rows.values), np.nan, model.simulate(n_rows, rows, rng))
    return replace(rows, values=values, weights=None)


def _chi_squared(total: Floats, variance: Floats) -> tuple[float, int]:
    """Return the statistic and its degrees of freedom."""
    values, vectors = np.linalg.eigh(variance)
    is_kept = values > _LEAST_EXPECTED
    return float(((total @ vectors[:, is_kept]) ** 2 / values[is_kept]).sum()), int(is_kept.sum())
