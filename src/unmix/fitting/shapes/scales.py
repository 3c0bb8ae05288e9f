"""What a mixture of several columns shows of a need for log scales, or for longer tails."""

from dataclasses import replace
from typing import Any

import numpy as np

from unmix.data.observations import Observations
from unmix.families.family import Request
from unmix.families.gaussian.fitted import FittedGaussians
from unmix.families.gaussian.fitted_shaped import FittedShaped
from unmix.families.gaussian.shaped import on_logs
from unmix.families.independent.fitted import FittedIndependent
from unmix.families.independent.schema import columns_of
from unmix.fitting.shapes.contest import SURCHARGE
from unmix.fitting.shapes.misfit import CHANCE, chance_of_long_tails
from unmix.numerics.arrays import Floats, Ints

_ROWS_SEEN = 2000
_MANY_VALUES = 20_000
_PLAIN_SKEW = 0.3  # what a log scale gains in each row's log-density
_LEAST_GAIN = 2.0  # in BIC, for one column to take a log scale


def on_scale(rows: Observations, model: Any, logs: tuple[int, ...]) -> Any:
    """Return Gaussians, or latent classes, of the same groups with these columns logged."""
    seen = rows.handful(_ROWS_SEEN)
    core, is_classes = on_own_scale(seen, model)[1], isinstance(model, FittedIndependent)
    if logs != getattr(model, "logs", ()):
        own = on_logs(seen, logs)
        own = columns_of(own, model.schema.gaussians) if is_classes else own
        shares = model.memberships(seen) * seen.frequencies[:, None] + 1e-12
        centred = replace(core, means=np.tile(own.scale.centre, (model.n_components, 1)))
        core = centred.refitted(own, shares, own.scale.step)
    if is_classes:
        return replace(model.with_block(core), schema=model.schema.with_logs(logs))
    return core


def columns_to_log(rows: Observations, model: Any, among: Ints) -> tuple[int, ...]:
    """Return those of some columns that the components fit better on a log scale, if by much.

    Without a model, the rows are one group. Coarse columns stay as they are, since their steps
    would no longer be even.
    """
    is_positive = np.fmin.reduce(rows.values) > 0 if rows.has_gaps else rows.extremes[0] > 0
    is_positive[list(rows.rounding.coarse)] = False
    if not (columns := among[is_positive[among]]).size:
        return ()
    seen = rows.handful(_ROWS_SEEN)
    shares = (model.memberships(seen) if model else 1.0) * seen.frequencies[:, None]
    is_known = ~np.isnan(seen.values[:, columns])
    values = np.where(is_known, seen.values[:, columns], rows.scale.centre[columns])
    counts = shares.T @ is_known + 1e-9

    def log_variances(own: Floats) -> Floats:
        own = (own - own.mean(axis=0)) * is_known
        variances = shares.T @ own**2 / counts - (shares.T @ own / counts) ** 2
        return np.log(np.maximum(variances, 1e-12 * own.var(axis=0)))

    logs = np.log(values)
    gains = (counts * (log_variances(values) - log_variances(logs))).sum(axis=0)
    gains -= 2 * shares.sum(axis=1) @ (logs * is_known)
    chosen = gains > _LEAST_GAIN
    is_worthwhile = (gains[chosen] - _LEAST_GAIN).sum() > SURCHARGE
    return tuple(columns[chosen].tolist()) if is_worthwhile else ()


def would_only_mend_skew(rows: Observations, request: Request) -> bool:
    """Return whether to try first without the long search for more than the usual Gaussians."""
    if not request.has_open_family or request.counts or rows.values.size < _MANY_VALUES:
        return False
    seen = rows.handful(_ROWS_SEEN).values
    if not (positive := seen[:, np.fmin.reduce(seen) > 0]).size:
        return False
    logs = np.log(positive)
    with np.errstate(all="ignore"):
        gains = np.log(np.nanstd(positive, 0) / np.nanstd(logs, 0)) - np.nanmean(logs, 0)
    return bool((gains > _PLAIN_SKEW).any())


def has_long_tails(rows: Observations, model: Any) -> bool:
    """Return whether rows' distances from their components vary more than Gaussians' do."""
    seen, core = on_own_scale(rows.handful(_ROWS_SEEN), model)
    shares = core.memberships(seen) * seen.frequencies[:, None]
    distances = np.column_stack(
        [core.density.alone(j).nearest(seen.values) for j in range(len(core.means))]
    )
    known = (~np.isnan(seen.values)).sum(axis=1, keepdims=True)
    return chance_of_long_tails(distances, shares, known) < CHANCE


def on_own_scale(rows: Observations, model: Any) -> tuple[Observations, FittedGaussians]:
    """Return the measurements and their Gaussians, on the scale that the model was fitted on."""
    if isinstance(model, FittedIndependent):
        return columns_of(on_logs(rows, model.logs), model.schema.gaussians), model.block
    if isinstance(model, FittedShaped):
        return on_logs(rows, model.logs), model.core
    return rows, model
