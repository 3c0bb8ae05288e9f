"""A fit of Gaussians or of linear laws, as text."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from unmix.results.text import aligned, printable, to_precision, with_notes

if TYPE_CHECKING:
    from unmix.results.gaussian import GaussianFit
    from unmix.results.regression import RegressionFit

CLOSE_RIVAL = 5.0  # in log-likelihood

_COLUMNS_SHOWN, _COEFFICIENTS_SHOWN = 30, 40


def summarise_gaussians(fit: "GaussianFit") -> str:
    k = fit.n_components
    kind = "Gaussian" if fit.degrees_of_freedom == math.inf else "Student t"
    method = "" if fit.method == "likelihood" else f", by the method {fit.method!r}"
    model = f"{k} {kind} component{'s' * (k > 1)}, covariance {fit.covariance}{method}"
    return _lay_out(fit, model, _gaussian_table(fit))


def _gaussian_table(fit: "GaussianFit") -> list[list[str]]:
    """Components down the page for a few columns; else across it."""
    labels, sds = fit.columns.labels[:_COLUMNS_SHOWN], fit.mixture.sds
    rows = [
        ["component", *map(str, range(fit.n_components))],
        ["weight", *(f"{weight:.4f}" for weight in fit.weights)],
    ]
    for column, label in enumerate(labels):
        suffix = f"[{printable(label)}]" if len(labels) > 1 or fit.columns.names else ""
        for name, values in (("mean", fit.means), ("sd", sds)):
            cells = [to_precision(value, sds[:, column].min()) for value in values[:, column]]
            rows.append([name + suffix, *cells])
    if len(labels) < len(fit.columns.used):
        rows.append([f"({len(fit.columns.used) - len(labels)} more)", *[""] * fit.n_components])
    return [list(row) for row in zip(*rows, strict=True)] if len(labels) <= 2 else rows


def summarise_laws(fit: "RegressionFit") -> str:
    k, tail = fit.n_components, fit.degrees_of_freedom
    kind = "sparse" if fit.inclusion is not None else "linear"
    noise = "" if tail == math.inf else f" (Student t, {tail:.3g} degrees of freedom)"
    laws = f"{k} {kind} law{'s' * (k > 1)} for {printable(fit.response_name)}"
    return _lay_out(fit, f"{laws}, {fit.noise} noise{noise}", _law_table(fit))


def _law_table(fit: "RegressionFit") -> list[list[str]]:
    """Components across the page. Predictors that no law uses are not listed."""
    used, names = np.flatnonzero(fit.coef.any(axis=0)), fit.feature_names
    rows = [("intercept", fit.intercept)] * fit.request.intercept
    rows += [(names[column], fit.coef[:, column]) for column in used[:_COEFFICIENTS_SHOWN]]
    if len(used) > _COEFFICIENTS_SHOWN:
        rows.append((f"({len(used) - _COEFFICIENTS_SHOWN} more)", np.empty(0)))
    rows.append(("sigma", fit.sigma))
    if fit.gate_names:
        odds = zip(fit.gate_names, fit.gate_coef.T, strict=True)
        rows += [(f"gate {n}", own) for n, own in [("intercept", fit.gate_intercept), *odds]]
    blank = [""] * fit.n_components
    return [
        ["component", *map(str, range(fit.n_components))],
        ["weight", *(f"{weight:.4f}" for weight in fit.weights)],
        *([printable(name), *([f"{v:.5g}" for v in own] or blank)] for name, own in rows),
    ]


def _lay_out(fit: Any, model: str, table: Sequence[Sequence[str]]) -> str:
    """A fit's summary: its model and how that was chosen, its scores, a table, and its notes."""
    chosen = f", chosen by BIC among {len(fit.scores)} models" if len(fit.scores) > 1 else ""
    lines = [
        model + chosen,
        f"n = {fit.n_samples:,.10g}, log-likelihood {fit.loglik:.3f}, BIC {fit.bic:.2f}, "
        f"{fit.status}",
        "",
        *aligned(table),
    ]
    rivals = [rival_sentence(fit.loglik, r.loglik, r.agreement) for r in fit.alternatives[:1]]
    return with_notes(lines, [*fit.notes, *filter(None, rivals)])


def rival_sentence(loglik: float, rival_loglik: float, agreement: float) -> str | None:
    """A sentence for the summary, if the rival is close."""
    if not 0 <= loglik - rival_loglik < CLOSE_RIVAL:
        return None
    return (
        f"A rival solution is only {loglik - rival_loglik:.2f} lower in log-likelihood, and agrees "
        f"on the grouping at an adjusted Rand index of {agreement:.2f}. See `alternatives`."
    )
