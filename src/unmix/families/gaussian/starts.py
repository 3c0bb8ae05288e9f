"""Starts for the search: fresh ones, and moves away from a known maximum."""

import math

from unmix.engine.layout import NO_WARM_UP, WEIGHT
from unmix.families.gaussian import covariances
from unmix.families.gaussian.admissibility import least_variance
from unmix.families.gaussian.model import Gaussians
from unmix.families.gaussian.update import FREE, K_MEANS, POOLED, SHRUNK, UNCORRELATED
from unmix.families.moves import pick_any_row, pick_to_split, vacate
from unmix.mixing.components import Workspace
from unmix.numerics import draws, matrices
from unmix.numerics.arrays import Floats
from unmix.numerics.draws import Stream
from unmix.numerics.kernel import inner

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
    k, d = len(theta), theta.shape[2] - 1
    warm_up, share_of_rows = NO_WARM_UP, 1.0
    # In many dimensions each row props up its own component; refitting on a part frees it.
    propping = (d - 1) / (d + 4) * min(1.0, 6 * d * k / weights.size) ** 2
    # A greedy move merges the closest pair and splits the widest component.
    is_greedy = draws.uniform(stream) < min(0.08 * k, 0.5)
    if theta[0][WEIGHT] == 0:
        warm_up = _scatter(x, weights, theta, attempt, stream)
    elif theta[-1][WEIGHT] > 0 and draws.uniform(stream) < 0.6 * propping:
        warm_up = FREE + max(0, draws.below(stream, 6) - 2)
        share_of_rows = 1 - (0.5 if warm_up == FREE else 0.7) * draws.uniform(stream)
    elif theta[-1][WEIGHT] > 0:
        choosiness, merge_chance = (4.0, 1.0) if is_greedy else (draws.uniform(stream), 0.6)
        vacate(model, theta, choosiness, merge_chance, stream, work)
    for j in range(k):
        if theta[j][WEIGHT] == 0:
            if is_greedy or draws.uniform(stream) < 0.4:
                _split(model, theta, j, is_greedy, stream, work)
            else:
                _insert(model, x, weights, theta, j, stream)
                if draws.uniform(stream) < (d - 1) / (d + 1):
                    warm_up = SHRUNK
    return warm_up, share_of_rows


@inner
def _scatter(x: Floats, weights: Floats, theta: Floats, attempt: int, stream: Stream) -> int:
    """Centre the components on rows far apart, as in k-means++, or any. Return the warm-up."""
    far_apart = attempt % 3 != 1
    for j in range(len(theta)):
        pack, lane, _ = _pick_row(x, weights, theta, 2.0 if far_apart else 0.0, stream)
        _centre_on(x, pack, lane, theta[j])
        covariances.set_spherical(theta[j], 0.1 if far_apart else 0.5)
        theta[j][WEIGHT] = 1.0
    if attempt % 3 == 0:
        return K_MEANS
    return (SHRUNK, POOLED, UNCORRELATED)[draws.below(stream, 3)]


@inner
def absorb(model: Gaussians, keeper: Floats, leaver: Floats, work: Workspace) -> None:
    covariances.absorb(keeper, leaver, work.matrices[0, -1])


@inner
def width(model: Gaussians, component: Floats) -> float:
    return covariances.mean_variance(component)


@inner
def _split(
    model: Gaussians, theta: Floats, place: int, is_greedy: bool, stream: Stream, work: Workspace
) -> None:
    """Divide a component, preferably a large and wide one."""
    chosen = pick_to_split(model, theta, 4.0 if is_greedy else 0.5, stream)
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
        covariances.multiply(old, probe, axis)
    reach /= math.sqrt(matrices.dot(probe, axis))
    share = 0.5 if is_greedy or draws.uniform(stream) < 0.3 else 0.05 + 0.45 * draws.uniform(stream)

    covariances.add_outer(old, -(reach**2), axis)
    matrices.copy(old, new)
    odds = math.sqrt(share / (1 - share))
    for a in range(d):
        new[-1, a] += reach * axis[a] / odds
        old[-1, a] -= reach * axis[a] * odds
    new[WEIGHT] *= share
    old[WEIGHT] *= 1 - share


@inner
def _insert(
    model: Gaussians, x: Floats, weights: Floats, theta: Floats, place: int, stream: Stream
) -> None:
    """Put a smaller copy of the nearest component on a row: any row, or one that fits badly."""
    d, new = theta.shape[2] - 1, theta[place]
    eagerness = 4.0 if draws.uniform(stream) < 0.4 else 0.0
    pack, lane, host = _pick_row(x, weights, theta, eagerness, stream)
    matrices.copy(theta[host], new)
    _centre_on(x, pack, lane, new)
    narrowing = 0.03 ** (draws.uniform(stream) / math.sqrt(d))
    for a in range(d):
        narrowing = max(
            narrowing, math.sqrt(least_variance(model, new, a) / covariances.variance(new, a))
        )
    covariances.scale(new, narrowing**2)
    new[WEIGHT] *= 0.3 * min(narrowing, 1.0)


@inner
def _pick_row(
    x: Floats, weights: Floats, theta: Floats, eagerness: float, stream: Stream
) -> tuple[int, int, int]:
    """Return the pack, lane and nearest component of a row, at odds of distance ** eagerness."""
    trust_in_weights = draws.uniform(stream)  # a sample's light rows are its unusual ones
    wanted = min(8 + 2 * len(theta), _MOST_CONTENDERS) if eagerness else 3
    chosen, best = (0, 0, 0), -math.inf
    for _ in range(wanted):
        pack, lane = pick_any_row(weights, stream)
        nearest, least = 0, math.inf
        for j in range(len(theta)):
            if theta[j][WEIGHT] > 0:
                distance = 1e-12
                for a in range(theta.shape[2] - 1):
                    gap = x[pack, a, lane] - theta[j, -1, a]
                    distance += gap * gap / covariances.variance(theta[j], a)
                if distance < least:
                    nearest, least = j, distance
        score = trust_in_weights * math.log(weights[pack, lane])
        score += draws.gumbel(stream) + eagerness * math.log(min(least, 1e300))
        if score > best:
            chosen, best = (pack, lane, nearest), score
    return chosen


@inner
def _centre_on(x: Floats, pack: int, lane: int, component: Floats) -> None:
    for a in range(component.shape[1] - 1):
        component[-1, a] = x[pack, a, lane]
