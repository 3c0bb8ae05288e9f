"""Starts for the search: a new law is split from an old one, evenly or as a small offshoot."""

import math

from unmix.engine.layout import NO_WARM_UP, WEIGHT
from unmix.families.moves import pick_to_split, vacate
from unmix.families.regression.admissibility import mean_square_gap
from unmix.families.regression.general.model import Laws, first_effect, total_variance
from unmix.families.regression.general.update import POOLED
from unmix.families.regression.starts import draw_tilt
from unmix.mixing.components import Workspace
from unmix.numerics import draws, matrices
from unmix.numerics.arrays import Floats
from unmix.numerics.draws import Stream
from unmix.numerics.kernel import inner

_LEAST_OFFSHOOT = 0.03  # of its host's weight
_NO_MEAN = -20.0  # an intercept below it, under a curved link, gives a law of nothing but zeros


@inner
def propose(
    model: Laws,
    x: Floats,
    weights: Floats,
    theta: Floats,
    attempt: int,
    stream: Stream,
    work: Workspace,
) -> tuple[int, float]:
    warm_up = NO_WARM_UP
    if theta[0][WEIGHT] == 0:
        matrices.copy(model.origin, theta[0])
        warm_up = POOLED if attempt % 2 else NO_WARM_UP
    elif theta[-1][WEIGHT] > 0:
        vacate(model, theta, 2.0 * draws.below(stream, 2), 0.7, stream, work)
    for j in range(len(theta)):
        if theta[j][WEIGHT] == 0:
            host = pick_to_split(model, theta, 0.5 + 2.5 * draws.below(stream, 2), stream)
            _split(model, theta[host, 0], theta[j, 0], stream, work)
    return warm_up, 1.0


@inner
def width(model: Laws, component: Floats) -> float:
    is_empty = not model.is_linear and component[0, model.n_predictors] < _NO_MEAN
    return 1e-100 if is_empty else total_variance(model, component[0])


@inner
def _split(model: Laws, old: Floats, new: Floats, stream: Stream, work: Workspace) -> None:
    """Tilt two copies of a law apart, keeping their mean and about their total variance."""
    p, tilt = model.n_predictors, work.factors[1, 0]
    draw_tilt(model.sharing, stream, tilt)
    if draws.uniform(stream) < 0.3:  # laws often differ mostly in level
        tilt[p] *= 3 * math.sqrt(model.sharing.n_own)
    explained = 0.2 + 0.6 * draws.uniform(stream)
    size = mean_square_gap(model.moments, tilt, work.factors[0, 0])
    reach = math.sqrt(explained * total_variance(model, old) / (size + 1e-300))
    share = 0.5 if draws.below(stream, 2) else 0.5 * (2 * _LEAST_OFFSHOOT) ** draws.uniform(stream)
    odds = math.sqrt((1 - share) / share)

    kept = 1 - 2 * share * explained
    if model.spread_power:
        old[p + 1] *= kept ** (1 / model.spread_power)
    for place in range(first_effect(model), len(old) - 1):  # a root at zero would stay there
        old[place] = math.sqrt(kept) * old[place] + 0.05 * model.origin[place]
    matrices.copy(old, new)
    new[-1], old[-1] = share * old[-1], (1 - share) * old[-1]
    matrices.add_multiple(new[: p + 1], reach * odds, tilt)
    matrices.add_multiple(old[: p + 1], -reach / odds, tilt)
    for shape in range(1, len(model.is_pooled)):  # a skew does not cross zero by itself
        if model.limits[0, shape] < 0 and draws.below(stream, 2):
            new[p + 1 + shape] = 2 * draws.normal(stream)
