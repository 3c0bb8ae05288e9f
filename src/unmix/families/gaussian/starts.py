"""Starts for the search: fresh ones, and moves away from a known maximum."""

import math

from unmix.families.gaussian import slabs
from unmix.families.gaussian.admissibility import least_variance, separation
from unmix.families.gaussian.model import Gaussians
from unmix.families.gaussian.update import FREE, K_MEANS, POOLED, SHRUNK, UNCORRELATED
from unmix.families.layout import NO_EASING, Workspace
from unmix.families.rule import set_first_weights
from unmix.numerics import draws, matrices
from unmix.numerics.arrays import Floats
from unmix.numerics.draws import Stream
from unmix.numerics.kernel import inner
from unmix.numerics.packs import LANES

_MOST_CONTENDERS = 100  # rows that compete to be a centre


@inner
def propose(
    model: Gaussians,
    x: Floats,
    weights: Floats,
    theta: Floats,
    attempt: int,
    stream: Stream,
    work: Workspace,
) -> tuple[int, float]:
    """Turn theta into a start: fill its empty places or, if it has none, move it.

    Returns how to ease the start, and the share of the rows to ease it on.
    """
    k, d = len(theta), x.shape[1]
    easing, share_of_rows = NO_EASING, 1.0
    # In many dimensions each row props up its own component; refitting on a part frees it.
    propping = (d - 1) / (d + 4) * min(1.0, 6 * d * k / weights.size) ** 2
    # A greedy move merges the closest pair and splits the widest component.
    is_greedy = draws.uniform(stream) < min(0.08 * k, 0.5)
    if theta[0, -1, -1] == 0:
        easing = _scatter(x, weights, theta, attempt, stream)
    elif theta[-1, -1, -1] > 0 and draws.uniform(stream) < 0.6 * propping:
        easing = FREE + max(0, draws.below(stream, 6) - 2)
        share_of_rows = 1 - (0.5 if easing == FREE else 0.7) * draws.uniform(stream)
    elif theta[-1, -1, -1] > 0:
        _vacate(model, theta, is_greedy, stream, work)
    for j in range(k):
        if theta[j, -1, -1] == 0:
            if is_greedy or draws.uniform(stream) < 0.4:
                _split(theta, j, is_greedy, stream, work)
            else:
                _insert(model, x, weights, theta, j, stream)
                if draws.uniform(stream) < (d - 1) / (d + 1):
                    easing = SHRUNK
    set_first_weights(theta, model.background)
    return easing, share_of_rows


@inner
def _scatter(x: Floats, weights: Floats, theta: Floats, attempt: int, stream: Stream) -> int:
    """Centres at rows that are far apart, as in k-means++, or at any rows."""
    far_apart = attempt % 3 != 1
    for j in range(len(theta)):
        row, _ = _pick_row(x, weights, theta, 2.0 * far_apart, stream)
        _centre_on(x, row, theta[j])
        slabs.set_spherical(theta[j], 0.1 if far_apart else 0.5)
        theta[j, -1, -1] = 1.0
    if attempt % 3 == 0:
        return K_MEANS
    return (SHRUNK, POOLED, UNCORRELATED)[draws.below(stream, 3)]


@inner
def _vacate(
    model: Gaussians, theta: Floats, is_greedy: bool, stream: Stream, work: Workspace
) -> None:
    """Empty one place, by merging a component into its neighbour or by dropping it."""
    k, d = len(theta), theta.shape[2] - 1
    choosiness = 4.0 if is_greedy else draws.uniform(stream)
    leaver, keeper, best = 0, 0, -math.inf
    for j in range(k):
        neighbour, nearest = j, math.inf
        for other in range(k):
            apart = separation(model, theta[j], theta[other]) if other != j else math.inf
            if apart < nearest:
                neighbour, nearest = other, apart
        score = draws.gumbel(stream) - choosiness * math.log(theta[j, -1, -1] * nearest + 1e-300)
        if score > best:
            leaver, keeper, best = j, neighbour, score
    if is_greedy or draws.uniform(stream) < 0.6:
        slabs.absorb(theta[keeper], theta[leaver], work.matrices[0, -1])
    theta[leaver, -1, d] = 0.0


@inner
def _split(theta: Floats, place: int, is_greedy: bool, stream: Stream, work: Workspace) -> None:
    """Divide a component, preferably a large and wide one."""
    d = theta.shape[2] - 1
    choosiness = 4.0 if is_greedy else 0.5
    chosen, best = 0, -math.inf
    for j in range(len(theta)):
        if theta[j, -1, d] > 0:
            size = theta[j, -1, d] * slabs.mean_variance(theta[j])
            score = draws.gumbel(stream) + choosiness * math.log(size)
            if score > best:
                chosen, best = j, score
    divide(theta[chosen], theta[place], 0.5 + 0.4 * draws.uniform(stream), is_greedy, stream, work)


@inner
def divide(
    old: Floats, new: Floats, reach: float, is_greedy: bool, stream: Stream, work: Workspace
) -> None:
    """Cut a component in two that together have its mean and covariance, `reach` sds from it."""
    d = old.shape[1] - 1

    # A few steps of power iteration lean the cut towards the longest axis.
    probe, axis = work.matrices[0, -1, :d], work.matrices[1, -1, :d]
    for a in range(d):
        axis[a] = draws.normal(stream)
    for _ in range(6 if is_greedy else 1 + draws.below(stream, 3)):
        matrices.copy(axis, probe)
        slabs.multiply(old, probe, axis)
    reach /= math.sqrt(matrices.dot(probe, axis))
    share = 0.5 if is_greedy or draws.uniform(stream) < 0.3 else 0.05 + 0.45 * draws.uniform(stream)

    slabs.add_outer(old, -(reach**2), axis)
    matrices.copy(old, new)
    odds = math.sqrt(share / (1 - share))
    for a in range(d):
        new[-1, a] += reach * axis[a] / odds
        old[-1, a] -= reach * axis[a] * odds
    new[-1, d] *= share
    old[-1, d] *= 1 - share


@inner
def _insert(
    model: Gaussians, x: Floats, weights: Floats, theta: Floats, place: int, stream: Stream
) -> None:
    """Put a smaller copy of the nearest component on a row: any row, or one that fits badly."""
    d, new = x.shape[1], theta[place]
    row, host = _pick_row(x, weights, theta, 4.0 * (draws.uniform(stream) < 0.4), stream)
    matrices.copy(theta[host], new)
    _centre_on(x, row, new)
    narrowing = 0.03 ** (draws.uniform(stream) / math.sqrt(d))
    for a in range(d):
        narrowing = max(
            narrowing, math.sqrt(least_variance(model, new, a) / slabs.variance(new, a))
        )
    slabs.scale(new, narrowing**2)
    new[-1, d] *= 0.3 * min(narrowing, 1.0)


@inner
def _pick_row(
    x: Floats, weights: Floats, theta: Floats, eagerness: float, stream: Stream
) -> tuple[int, int]:
    """Draw a row with odds of distance ** eagerness. Return it, and its nearest component."""
    trust_in_weights = draws.uniform(stream)  # a sample's light rows are its unusual ones
    wanted = min(8 + 2 * len(theta), _MOST_CONTENDERS) if eagerness else 3
    chosen, host, best = 0, 0, -math.inf
    for _ in range(wanted):
        row = draws.below(stream, weights.size)
        while weights[row // LANES, row % LANES] == 0:
            row = draws.below(stream, weights.size)
        nearest, least = 0, math.inf
        for j in range(len(theta)):
            if theta[j, -1, -1] > 0:
                distance = 1e-12
                for a in range(x.shape[1]):
                    gap = x[row // LANES, a, row % LANES] - theta[j, -1, a]
                    distance += gap * gap / slabs.variance(theta[j], a)
                if distance < least:
                    nearest, least = j, distance
        score = trust_in_weights * math.log(weights[row // LANES, row % LANES])
        score += draws.gumbel(stream) + eagerness * math.log(min(least, 1e300))
        if score > best:
            chosen, host, best = row, nearest, score
    return chosen, host


@inner
def _centre_on(x: Floats, row: int, slab: Floats) -> None:
    for a in range(x.shape[1]):
        slab[-1, a] = x[row // LANES, a, row % LANES]
