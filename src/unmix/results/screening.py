"""The separation, peaks and cut-offs of many series, worked out side by side."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from unmix.families.family import Request
from unmix.families.registry import family_named
from unmix.fitting.many.solutions import Solutions
from unmix.inference.one_column import count_peaks, find_cutoffs
from unmix.inference.separation import of_distributions, of_gaussians
from unmix.mixing.fitted import Mixing
from unmix.numerics.arrays import Floats, Ints
from unmix.numerics.threads import spans

_PAIRS_AT_A_TIME = 8000  # of components


class Screening(NamedTuple):
    """`unmix.ManyFits` documents these fields."""

    separation: Floats
    n_peaks: Floats
    cutoffs: Floats


def screen(fits: Any) -> Screening:
    """Return what a `ManyFits` says of each series' shape."""
    count, width, d = fits.means.shape
    found = Screening(
        np.full(count, np.nan), np.full(count, np.nan), np.full((count, width - 1), np.nan)
    )
    for places, k in _alike(fits):
        pairs = np.column_stack(np.triu_indices(k, 1))
        is_gaussian = fits.family[places[0]] == "gaussian"
        if d == 1:
            model, draws = _side_by_side(fits, places, k)
            found.n_peaks[places] = count_peaks(model, model.of_draws(draws), draws["weight"])
        if k == 1:
            continue
        if d == 1:
            cutoffs = find_cutoffs(model, draws)
            found.cutoffs[places, : k - 1] = np.where(cutoffs.do_cross, cutoffs.places, np.nan)
        if is_gaussian and not np.isnan(fits.means[places, 0]).any():
            apart = of_gaussians(fits.means[places][:, pairs], fits.covariances[places][:, pairs])
        elif d == 1:
            one, other = ({name: own[:, j] for name, own in draws.items()} for j in pairs.T)
            apart = of_distributions(model.of_draws(one), model.of_draws(other), model.is_discrete)
        else:
            apart = np.array([[fits[place].separation] for place in places])
        found.separation[places] = apart.min(axis=1)
    return found


def _alike(fits: Solutions) -> Iterator[tuple[Ints, int]]:
    """Yield the places of some series with one family and one count, and that count."""
    kinds = defaultdict(list)
    for place, k in enumerate(fits.n_components.tolist()):
        if k:
            kinds[k, fits.family[place], repr(fits.options[place])].append(place)
    for (k, *_), places in kinds.items():
        for span in spans(len(places), max(1, _PAIRS_AT_A_TIME // k**2)):
            yield np.array(places[span]), k


def _side_by_side(fits: Solutions, places: Ints, k: int) -> tuple[Any, dict[str, Floats]]:
    """Return one model of all these series' components, and its reported parameters, (m, k)."""
    first = places[0]
    family = family_named(
        fits.family[first], fits.covariance[first], 1, **fits.options[first] or {}
    )
    arrays = {
        name: own[places, :k].reshape(-1, *own.shape[2:])
        for name, own in fits.by_component().items()
    }
    model = family.fitted(Mixing(arrays["weights"]), arrays)
    named = {"weight": arrays["weights"]}
    if family.has_t_tails:
        model = replace(model, degrees_of_freedom=arrays["degrees_of_freedom"][0])
        named["degrees_of_freedom"] = arrays["degrees_of_freedom"]
    named |= {own.name: own.estimates for own in model.quantities(("",), Request(family, (k,)))}
    return model, {name: own.reshape(-1, k) for name, own in named.items()}
