"""Put what was found for some of the series into the form of `ManyFits`, and join such parts."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from unmix.engine.finish import CONVERGED_GAP
from unmix.fitting.candidates import BOUNDARY, CONVERGED, NOT_CONVERGED
from unmix.fitting.gaussian.request import Request
from unmix.fitting.many.choice import Choice
from unmix.fitting.many.stack import Stack
from unmix.numerics.arrays import Ints
from unmix.results.gaussian import GaussianFit
from unmix.results.many import FAILED, ManyFits, Remarks
from unmix.results.selection import WARNINGS

Part = tuple[Ints, ManyFits]  # the places of some series, and their fits

_MIXTURE = ("weights", "means", "covariances")
_SCORES = ("n_components", "covariance", "loglik", "n_samples", "n_parameters", "status")


def blank(count: int, k: int, d: int) -> ManyFits:
    """Failures, to be filled in."""
    return ManyFits(
        weights=np.full((count, k), np.nan),
        means=np.full((count, k, d), np.nan),
        covariances=np.full((count, k, d, d), np.nan),
        n_components=np.zeros(count, np.int64),
        covariance=np.full(count, "", dtype=object),
        loglik=np.full(count, np.nan),
        n_samples=np.full(count, np.nan),
        n_parameters=np.zeros(count, np.int64),
        status=np.full(count, FAILED, dtype=object),
        remarks={},
    )


def of_failure(reason: str, d: int) -> ManyFits:
    fits = blank(1, 1, d)
    fits.remarks[0] = Remarks((reason,))
    return fits


def of_fit(fit: GaussianFit) -> ManyFits:
    fits, used = blank(1, fit.n_components, fit.columns.count), np.array(fit.columns.used)
    fits.weights[0], fits.means[0][:, used] = fit.weights, fit.means
    fits.covariances[0][:, used[:, None], used] = fit.covariances
    for name in _SCORES:
        getattr(fits, name)[0] = getattr(fit, name)
    if fit.notes:
        fits.remarks[0] = Remarks(fit.notes, fit.set_aside, fit.pile_ups)
    return fits


def of_choice(
    stack: Stack, choice: Choice, request: Request, remarks: dict[int, Remarks]
) -> ManyFits:
    """In the user's units, with the components in the documented order."""
    spread, unused = stack.scale.spread[:, None], choice.weights == 0
    means = choice.means * spread + stack.scale.centre[:, None]
    covariances = choice.covariances * spread[..., None] * spread[..., None, :]
    weights = choice.weights.copy()
    weights[unused] = means[unused] = covariances[unused] = np.nan
    order = np.lexsort([covariances[:, :, 0, 0], *np.moveaxis(means, 2, 0)[::-1]])
    ordered = np.arange(len(order))[:, None], order

    status = np.where(choice.gap < CONVERGED_GAP, CONVERGED, NOT_CONVERGED).astype(object)
    status[choice.bounded] = BOUNDARY
    for place in np.flatnonzero(status != CONVERGED).tolist():
        own = remarks.get(place, Remarks())
        notes = (*own.notes, WARNINGS[status[place]])
        remarks = remarks | {place: Remarks(notes, own.set_aside, own.pile_ups)}
    names = np.array([name for name, _ in request.structures], dtype=object)
    return ManyFits(
        weights=weights[ordered],
        means=means[ordered],
        covariances=covariances[ordered],
        n_components=choice.n_components,
        covariance=names[choice.structure],
        loglik=choice.loglik - stack.totals * np.log(stack.scale.spread).sum(axis=1),
        n_samples=stack.totals,
        n_parameters=choice.n_parameters,
        status=status,
        remarks=remarks,
    )


def join(parts: Sequence[Part], count: int, least_width: int) -> ManyFits:
    """A later part replaces an earlier one's fit to the same series."""
    k = max(least_width, *(fits.weights.shape[1] for _, fits in parts))
    whole = blank(count, k, parts[0][1].means.shape[2])
    remarks: list[Any] = [None] * count
    for places, fits in parts:
        for name in _MIXTURE:
            getattr(whole, name)[places] = np.nan
            getattr(whole, name)[places, : fits.weights.shape[1]] = getattr(fits, name)
        for name in _SCORES:
            getattr(whole, name)[places] = getattr(fits, name)
        for own, place in enumerate(places.tolist()):
            remarks[place] = fits.remarks.get(own)
    k = max(least_width, whole.n_components.max())
    trimmed: dict[str, Any] = {
        name: np.ascontiguousarray(getattr(whole, name)[:, :k]) for name in _MIXTURE
    }
    noted = {place: own for place, own in enumerate(remarks) if own}
    return replace(whole, remarks=noted, **trimmed)
