"""Find starts by moving one row at a time between groups, as a temperature falls.

With few rows for its columns, a covariance bends to each row that it holds, so EM keeps nearly any
labels that it is given. Here a row is scored by the exact change in the likelihood of the labels,
with both covariances refitted. That is a Gibbs sampler with the parameters maximised out.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from unmix.engine.race import Sample
from unmix.families.gaussian.model import BLUR, FLOOR, VARYING, Gaussians
from unmix.families.gaussian.points import Exact
from unmix.families.measured import weighted_moments
from unmix.mixing.fitted import has_plain_weights
from unmix.numerics.arrays import Floats, Ints
from unmix.numerics.draws import Stream, gumbel, new_streams
from unmix.numerics.interrupts import checkpoint
from unmix.numerics.kernel import inner, kernel
from unmix.numerics.matrices import add_multiple, dot
from unmix.numerics.threads import map_in_threads

# It ends at 1, where the labels are as uncertain as the mixture says.
_TEMPERATURES = np.linspace(3.0, 1.0, 100)
_BUDGET, _MOST_STARTS = 8e7, 12  # the first in the units of `Model.pass_cost`
_SPARE_SHARE = 1.25  # of the rows that the groups must keep


class _Groups(NamedTuple):
    counts: Floats
    means: Floats
    precisions: Floats  # the inverses of their scatter matrices
    log_determinants: Floats  # of the scatter matrices


def find_starts(sample: Sample, model: Any, rng: np.random.Generator) -> list[Floats]:
    """Return annealed starts, if free covariances make the parameters outnumber the rows."""
    gaussians: Gaussians = model.components
    k, d = gaussians.n_components, gaussians.n_columns
    is_free = gaussians.structure.orientation == VARYING and not len(gaussians.fixed)
    if not (is_free and has_plain_weights(model) and isinstance(sample.rows, Exact)):
        return []
    is_row = sample.weights.ravel() > 0
    x, weights = sample.rows.x.mT.reshape(-1, d)[is_row], sample.weights.ravel()[is_row]
    least = 2.0 * (d + 1)  # a smaller group can lie flat by chance, and would draw the search
    if not _SPARE_SHARE * k * least < len(x) < model.n_parameters:
        return []
    floor = np.diag(gaussians.limits[FLOOR] + gaussians.limits[BLUR])

    def moments(labels: Ints) -> tuple[Floats, Floats, Floats]:
        shares = (labels == np.arange(k)[:, None]) * weights
        means, covariances = weighted_moments(x.T[None], shares[None])
        return shares.sum(axis=1), means[0], covariances[0] + floor

    def start(job: tuple[Ints, Stream]) -> Floats:
        labels, stream = job
        counts, means, covariances = moments(labels)
        scatters = covariances * counts[:, None, None]
        precisions: Any = np.linalg.inv(scatters)
        groups = _Groups(counts, means, precisions, np.linalg.slogdet(scatters)[1])
        _anneal(x, weights, least, _TEMPERATURES, labels, groups, stream)
        counts, means, covariances = moments(labels)
        return gaussians.join(counts / counts.sum(), means, covariances)

    cost = len(_TEMPERATURES) * len(x) * k * (40 + 0.3 * d * d)
    streams = new_streams(rng, min(int(_BUDGET / cost), _MOST_STARTS))
    return map_in_threads(start, [(rng.permutation(len(x)) % k, own) for own in streams])


@kernel
def _anneal(
    x: Floats,
    weights: Floats,
    least: float,
    temperatures: Floats,
    labels: Ints,
    groups: _Groups,
    stream: Stream,
) -> None:
    """Draw each row's label anew at each temperature, in place. No group falls under `least`."""
    k, d = groups.means.shape
    gaps, scaled, distances = np.empty((k, d)), np.empty((k, d)), np.empty(k)
    for temperature in temperatures:
        checkpoint()
        for i in range(len(x)):
            home, chosen, best = labels[i], labels[i], -math.inf
            if groups.counts[home] - weights[i] < least:
                continue
            for j in range(k):
                for a in range(d):
                    gaps[j, a] = x[i, a] - groups.means[j, a]
                for a in range(d):
                    scaled[j, a] = dot(groups.precisions[j, a], gaps[j])
                distances[j] = dot(scaled[j], gaps[j])
                sign = -1.0 if j == home else 1.0  # staying gains what leaving would lose
                score = sign * _gain(groups, j, sign * weights[i], distances[j])
                score += temperature * gumbel(stream)
                if score > best:
                    chosen, best = j, score
            if chosen != home:
                _add(groups, home, -weights[i], gaps[home], scaled[home], distances[home])
                _add(groups, chosen, weights[i], gaps[chosen], scaled[chosen], distances[chosen])
                labels[i] = chosen


@inner
def _gain(groups: _Groups, j: int, weight: float, distance: float) -> float:
    """Return the change in a group's log-likelihood from a row. A negative weight removes it."""
    before, after = groups.counts[j], groups.counts[j] + weight
    log_determinant, power = groups.log_determinants[j], 1 + 0.5 * groups.means.shape[1]
    grown = log_determinant + math.log(_growth(before, weight, distance))
    return after * (power * math.log(after) - 0.5 * grown) - before * (
        power * math.log(before) - 0.5 * log_determinant
    )


@inner
def _growth(count: float, weight: float, distance: float) -> float:
    """Return the ratio of a scatter matrix's determinant with a row to that without."""
    return max(1 + distance * weight * count / (count + weight), 1e-9)


@inner
def _add(
    groups: _Groups, j: int, weight: float, gap: Floats, scaled: Floats, distance: float
) -> None:
    """Add a row to a group by Sherman and Morrison's formula. `scaled` is precision @ gap."""
    count = groups.counts[j]
    share, growth = weight / (count + weight), _growth(count, weight, distance)
    for a in range(len(gap)):
        add_multiple(groups.precisions[j, a], -share * count / growth * scaled[a], scaled)
    add_multiple(groups.means[j], share, gap)
    groups.log_determinants[j] += math.log(growth)
    groups.counts[j] += weight
