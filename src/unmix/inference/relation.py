"""An outcome's mean in each group, corrected for misclassification.

This is the BCH three-step method with proportional assignment (Vermunt, 2010). It comes to a
regression of the outcome on the responsibilities: if the outcome depends on a row's values only
through its group, its expectation is the groups' means, weighted by the responsibilities.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from unmix.data.observations import Observations
from unmix.data.outcomes import Outcome
from unmix.data.scale import evenly_spaced
from unmix.errors import InputError
from unmix.families.fitted import FittedModel
from unmix.families.measured import MeasuredModel, masses_between
from unmix.inference.estimator import Estimator
from unmix.inference.maximum import AtMaximum
from unmix.mixing.labels import log_mask
from unmix.numerics.arrays import Floats

_LEAST_ROWS = 2.0  # in a group
_LEAST_DISTINCTION = 1e-8  # between the groups' responsibilities
_ROWS_MOVED = 20_000  # that show how the means follow the fit's own parameters


@dataclass(frozen=True)
class Relation:
    """The groups' means of each column of `outcomes`, (n, m)."""

    shares: Floats  # (n, k): the responsibilities
    outcomes: Floats
    weights: Floats

    @cached_property
    def counts(self) -> Floats:
        return self.weights @ self.shares

    @cached_property
    def gram(self) -> Floats:
        return (self.shares.T * self.weights) @ self.shares

    @cached_property
    def influence(self) -> Floats:
        """What each row's outcome counts for in each group's mean: BCH's weights, (n, k)."""
        return self.shares @ np.linalg.pinv(self.gram, hermitian=True)

    @cached_property
    def means(self) -> Floats:
        return (self.influence.T * self.weights) @ self.outcomes

    def covariance(self, column: int) -> Floats:
        """Return the sandwich covariance of a column's means, if the responsibilities are right."""
        residuals = self.outcomes[:, column] - self.shares @ self.means[:, column]
        leverages = (self.influence * self.shares).sum(axis=1)
        squares = self.weights * residuals**2 / np.maximum(1 - leverages, 1 / _LEAST_ROWS)
        return (self.influence.T * squares) @ self.influence

    def test_means(self, k: int) -> tuple[float, int, float]:
        """Return Wald's chi-squared that the first k means are equal, its freedom, and p."""
        from scipy.special import fdtrc

        contrasts = np.diff(np.eye(k, len(self.counts)), axis=0)
        gaps, spread = contrasts @ self.means[:, 0], contrasts @ self.covariance(0) @ contrasts.T
        floor = (np.finfo(float).eps * np.abs(self.means).max()) ** 2  # if no group varies within
        statistic = float(gaps @ np.linalg.solve(spread + floor * np.eye(k - 1), gaps))
        p_value = fdtrc(k - 1, self.counts[:k].min() - 1, statistic / (k - 1))
        return statistic, k - 1, float(p_value)

    def test_shares(self, k: int) -> tuple[float, int, float]:
        """As `test_means`, for indicators. It is Pearson's test if every row's group is certain."""
        from scipy.special import chdtrc

        contrasts = np.diff(np.eye(k, len(self.counts)), axis=0)
        gaps, spread = contrasts @ self.means, contrasts @ np.linalg.inv(self.gram) @ contrasts.T
        overall = np.average(self.outcomes, axis=0, weights=self.weights)
        statistic = float((gaps * np.linalg.solve(spread, gaps) / overall).sum())
        freedom = (k - 1) * (len(overall) - 1)
        return statistic, freedom, float(chdtrc(freedom, statistic))


def tabulate_relation(
    model: FittedModel,
    rows: Observations,
    outcome: Outcome,
    estimator: Estimator,
    level: float,
    rng: np.random.Generator,
) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return the columns of the table that `Fit.relate` describes, and its test and notes."""
    rows, outcome, notes = _usable(rows, outcome)
    k, relation = model.n_components, _relation(model, rows, outcome.values)
    _check_groups(relation)
    means, counts = relation.means[:k], relation.counts[:k, None]
    variances = np.transpose([relation.covariance(a).diagonal()[:k] for a in range(means.shape[1])])
    if isinstance(estimator, AtMaximum):
        seen = evenly_spaced(len(rows), _ROWS_MOVED)
        few, their_outcomes = rows.take(seen), outcome.values[seen]
        variances += estimator.variance_of(
            lambda nearby: _relation(nearby, few, their_outcomes).means[:k].ravel(), rng
        ).reshape(means.shape)
    else:
        notes.append("The standard errors take the groups' own parameters as known.")
    columns: dict[str, Any] = {"component": np.repeat(np.arange(k), means.shape[1])}
    if outcome.levels:
        columns["level"] = list(outcome.levels) * k
        means = _as_shares(means)
        ends, test = _share_ends(means, variances, counts, level), relation.test_shares(k)
    else:
        ends, test = _mean_ends(means, variances, counts, level), relation.test_means(k)
    numbers = {"estimate": means, "se": np.sqrt(variances), "lower": ends[0], "upper": ends[1]}
    columns |= {name: own.ravel() for name, own in numbers.items()} | {"p_value": test[2]}
    named = dict(zip(("statistic", "degrees_of_freedom", "p_value"), test, strict=True))
    return columns, named | {"notes": tuple(notes)}


def _usable(rows: Observations, outcome: Outcome) -> tuple[Observations, Outcome, list[str]]:
    """Return the rows that have both values and an outcome, with the levels that those hold."""
    is_kept = ~(np.isnan(outcome.values[:, 0]) | rows.are_missing())
    rows, values = rows.take(is_kept), outcome.values[is_kept]
    if not (values != values[:1]).any():
        raise InputError("The outcome does not vary among the rows that were fitted.")
    if (rows.values == values[:, :1]).all(axis=0).any() and not outcome.levels:
        raise InputError(
            "The outcome is one of the columns that were fitted, so it defines the groups. "
            "Its means are among the fit's own intervals."
        )
    held = np.flatnonzero(values.any(axis=0))
    levels = tuple(outcome.levels[place] for place in held) if outcome.levels else ()
    lost = (~is_kept).sum()
    notes = [f"Rows left out for a missing outcome or values: {lost:,}."] if lost else []
    return rows, Outcome(values[:, held], levels), notes


def _relation(model: FittedModel, rows: Observations, outcomes: Floats) -> Relation:
    shares = np.nan_to_num(_responsibilities(model, rows))
    if model.mixing.has_background:  # whose rows have a mean of their own
        shares = np.column_stack([shares, 1 - shares.sum(axis=1)])
    return Relation(shares, outcomes, rows.frequencies)


def _responsibilities(model: FittedModel, rows: Observations) -> Floats:
    if not isinstance(model, MeasuredModel):
        return model.memberships(rows)
    # A gate's covariates may bear on the outcome directly, or be the outcome.
    model = replace(model, mixing=replace(model.mixing, gate=None))
    shares = model.memberships(rows)
    if not rows.is_exact:
        lower, upper = rows.intervals().T
        is_wide = lower < upper
        lower = np.ceil(lower) - 0.5 if model.is_discrete else lower
        joint = masses_between(model.in_column(), lower[:, None], upper[:, None]) * model.weights
        if rows.labels is not None:
            joint *= np.exp(log_mask(model.mixing.owners, rows.labels))
        is_wide &= joint.any(axis=1)
        shares[is_wide] = joint[is_wide] / joint[is_wide].sum(axis=1, keepdims=True)
    return shares


def _check_groups(relation: Relation) -> None:
    if (is_small := relation.counts < _LEAST_ROWS * (1 - 1e-6)).any():
        raise InputError(f"Component {is_small.argmax()} has too few rows with an outcome.")
    scales = np.sqrt(relation.gram.diagonal())
    if np.linalg.eigvalsh(relation.gram / np.outer(scales, scales))[0] < _LEAST_DISTINCTION:
        raise InputError("The data cannot tell some of the components apart. Fit fewer.")


def _as_shares(means: Floats) -> Floats:
    """Return shares that sum to 1. The correction can take a rare level's below zero."""
    shares = np.maximum(means, 0.0)
    return shares / shares.sum(axis=1, keepdims=True)


def _mean_ends(means: Floats, variances: Floats, counts: Floats, level: float) -> Floats:
    from scipy.special import stdtrit

    reach = stdtrit(counts - 1, (1 + level) / 2) * np.sqrt(variances)
    return np.array([means - reach, means + reach])


def _share_ends(shares: Floats, variances: Floats, counts: Floats, level: float) -> Floats:
    """Return Wilson's interval, widened by the variance that misclassification adds."""
    from scipy.special import ndtri

    score = ndtri((1 + level) / 2) ** 2
    added = np.maximum(variances - shares * (1 - shares) / (counts - 1), 0.0)
    lead, centre = 1 + score / counts, shares + score / (2 * counts)
    reach = np.sqrt(centre**2 - lead * (shares**2 - score * added))
    return np.clip(np.array([centre - reach, centre + reach]) / lead, 0.0, 1.0)
