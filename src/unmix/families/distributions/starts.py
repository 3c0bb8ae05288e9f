"""Starts for the search: fresh ones, and moves away from a known maximum, on the support's line."""

import math

from unmix.engine.layout import NO_WARM_UP, WEIGHT
from unmix.families.distributions.model import (
    FIRST_START,
    LAST_START,
    LINE_SD,
    Univariate,
    from_line,
    line_slope,
    on_line,
    set_moments,
    to_line,
)
from unmix.families.distributions.update import POOLED
from unmix.families.moves import pick_any_row, pick_to_split, vacate
from unmix.mixing.components import Workspace
from unmix.numerics import draws
from unmix.numerics.arrays import Floats
from unmix.numerics.draws import Stream
from unmix.numerics.kernel import inner

_CONTENDERS = 12  # rows that compete to be a far centre
_INSIDE = 0.05  # how far from a whole-numbered end a start's mean stays


@inner
def propose(
    model: Univariate,
    x: Floats,
    weights: Floats,
    theta: Floats,
    attempt: int,
    stream: Stream,
    work: Workspace,
) -> tuple[int, float]:
    spare = work.matrices[0, 1]
    if theta[0][WEIGHT] == 0:
        far_apart = attempt % 3 != 1
        sd = model.limits[LINE_SD] * (0.3 if far_apart else 0.7)
        for j in range(len(theta)):
            place, _ = _pick_place(model, x, weights, theta, 2.0 if far_apart else 0.0, stream)
            _draw_shapes(model, theta[j], stream)
            _put(model, theta[j], place, sd, 1.0, spare)
        return POOLED, 1.0
    is_greedy = draws.uniform(stream) < min(0.08 * len(theta), 0.5)
    if theta[-1][WEIGHT] > 0:
        choosiness, merge_chance = (4.0, 1.0) if is_greedy else (draws.uniform(stream), 0.6)
        vacate(model, theta, choosiness, merge_chance, stream, work)
    for j in range(len(theta)):
        if theta[j][WEIGHT] > 0:
            continue
        _draw_shapes(model, theta[j], stream)
        if is_greedy or draws.uniform(stream) < 0.4:
            _split(model, theta, j, is_greedy, stream, spare)
        else:  # a narrower copy of the nearest component, on any row or one that fits badly
            eagerness = 4.0 if draws.uniform(stream) < 0.4 else 0.0
            place, host = _pick_place(model, x, weights, theta, eagerness, stream)
            narrowing = 0.03 ** draws.uniform(stream)
            sd = on_line(model, theta[host, 0])[1] * (1.0 if model.is_tied else narrowing)
            _put(model, theta[j], place, sd, 0.3 * narrowing * theta[host][WEIGHT], spare)
    return NO_WARM_UP, 1.0


@inner
def width(model: Univariate, component: Floats) -> float:
    return on_line(model, component[0])[1] ** 2


@inner
def _draw_shapes(model: Univariate, component: Floats, stream: Stream) -> None:
    """Draw the parameters that a mean and a variance leave open."""
    for place in range(model.ranges.shape[1]):
        first, last = model.ranges[FIRST_START, place], model.ranges[LAST_START, place]
        if first < last:
            component[0, place] = first + (last - first) * draws.uniform(stream)


@inner
def _put(
    model: Univariate, component: Floats, place: float, sd: float, weight: float, spare: Floats
) -> None:
    """Give a component this place and this sd on the line, and this weight."""
    mean = from_line(model.ends, place)
    if model.is_discrete:
        mean = min(max(mean, model.ends[0] + 0.5 + _INSIDE), model.ends[1] - 0.5 - _INSIDE)
    set_moments(model, component[0], mean, (sd * line_slope(model.ends, mean)) ** 2, spare)
    component[WEIGHT] = weight


@inner
def absorb(model: Univariate, keeper: Floats, leaver: Floats, work: Workspace) -> None:
    """Give the keeper the place and the sd that the two have together."""
    (kept, kept_sd), (left, left_sd) = on_line(model, keeper[0]), on_line(model, leaver[0])
    weight = keeper[WEIGHT] + leaver[WEIGHT]
    share = leaver[WEIGHT] / weight
    variance = (1 - share) * (kept_sd**2 + share * (left - kept) ** 2) + share * left_sd**2
    place = kept + share * (left - kept)
    _put(model, keeper, place, math.sqrt(variance), weight, work.matrices[0, 1])


@inner
def _split(
    model: Univariate, theta: Floats, j: int, is_greedy: bool, stream: Stream, spare: Floats
) -> None:
    """Cut a component in two that together have its place and its sd, and put one at j."""
    old = theta[pick_to_split(model, theta, 4.0 if is_greedy else 0.5, stream)]
    (place, sd), weight = on_line(model, old[0]), old[WEIGHT]
    reach = 0.5 + 0.4 * draws.uniform(stream)
    share = 0.5 if is_greedy else 0.05 + 0.9 * draws.uniform(stream)
    odds, each = math.sqrt(share / (1 - share)), sd * math.sqrt(1 - reach**2)
    _put(model, theta[j], place + reach * sd / odds, each, share * weight, spare)
    _put(model, old, place - reach * sd * odds, each, (1 - share) * weight, spare)


@inner
def _pick_place(
    model: Univariate, x: Floats, weights: Floats, theta: Floats, eagerness: float, stream: Stream
) -> tuple[float, int]:
    """Return a row's place and its nearest component, drawn at odds of distance ** eagerness."""
    trust_in_weights = draws.uniform(stream)  # a sample's light rows are its unusual ones
    chosen, best = (0.0, 0), -math.inf
    for _ in range(_CONTENDERS if eagerness else 3):
        pack, lane = pick_any_row(weights, stream)
        value = x[pack, 0, lane]
        if model.is_discrete:  # or components that drew the same count would never part
            value += 0.9 * (draws.uniform(stream) - 0.5)
        place, nearest, least = to_line(model.ends, value), 0, 1e300
        for j in range(len(theta)):
            if theta[j][WEIGHT] > 0:
                centre, sd = on_line(model, theta[j, 0])
                distance = 1e-12 + ((place - centre) / sd) ** 2
                if distance < least:
                    nearest, least = j, distance
        score = trust_in_weights * math.log(weights[pack, lane])
        score += draws.gumbel(stream) + eagerness * math.log(least)
        if score > best:
            chosen, best = (place, nearest), score
    return chosen
