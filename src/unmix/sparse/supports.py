"""Gibbs steps on one component's support, with its coefficients integrated out."""

import math

import numpy as np

from unmix.numerics.arrays import Floats
from unmix.numerics.interrupts import checkpoint
from unmix.numerics.kernel import inner
from unmix.sparse.model import TRUST, Chain, Laws, Prior, Rows, Trace
from unmix.sparse.tableau import Tableau, build, exclude, held_precision, include

_NEGLIGIBLE = 20.0  # log odds beyond which an option is not worth an exponential


@inner
def update_support(
    rows: Rows,
    prior: Prior,
    chain: Chain,
    laws: Laws,
    k: int,
    tableau: Tableau,
    odds: Floats,
    trace: Trace,
    rng: np.random.Generator,
) -> None:
    """Solve component k for its rows, then offer each member a rival and each column a place."""
    for i in range(len(rows.y)):
        trust = TRUST[chain.widths[i]] if chain.labels[i] == k else 0.0
        tableau.row_precision[i] = rows.weight[i] * trust / chain.variances[k]
    laws.sizes[k] = 0
    for j in range(len(odds)):
        if chain.included[k, j]:
            laws.columns[k, laws.sizes[k]] = j
            laws.sizes[k] += 1
    build(tableau, laws, k, rows, chain.slab[0])

    for slot in range(laws.sizes[k] - 1, prior.n_forced - 1, -1):
        checkpoint()
        _exchange_odds(chain, laws, k, slot, tableau, odds)
        rival = choose(odds, rng.random())
        for j in range(len(odds)):
            trace.promise[j] += odds[j]
        if odds[rival] > 0.0 and not chain.included[k, rival]:
            chain.included[k, laws.columns[k, slot]], chain.included[k, rival] = False, True
            exclude(tableau, laws, k, slot)
            include(tableau, laws, k, rows, rival)

    for j in range(prior.n_forced, len(odds)):
        slot = _slot_of(laws, k, j) if chain.included[k, j] else -1
        chance = _inclusion_chance(prior, chain, laws, k, j, slot, tableau, trace)
        if (rng.random() < chance) != chain.included[k, j]:
            checkpoint()
            chain.included[k, j] = slot < 0
            if slot < 0:
                include(tableau, laws, k, rows, j)
            else:
                exclude(tableau, laws, k, slot)


@inner
def _exchange_odds(
    chain: Chain, laws: Laws, k: int, slot: int, tableau: Tableau, odds: Floats
) -> None:
    """Give each column's probability of holding a slot, the other slots staying as they are.

    Correlated columns trade places here in one step. Adding one and then dropping the other would
    pass through an improbable state.
    """
    held, mean = held_precision(tableau, laws, k, slot), laws.means[k, slot]
    loadings, best = tableau.loadings[slot], held * mean * mean / 2
    for j in range(len(odds)):
        precision = max(tableau.precision[j], tableau.floor[j]) + held * loadings[j] ** 2
        odds[j] = (tableau.pull[j] + held * mean * loadings[j]) ** 2 / (2 * precision)
    for other in range(laws.sizes[k]):
        odds[laws.columns[k, other]] = best if other == slot else -np.inf
    for j in range(len(odds)):
        best = max(best, odds[j])
    for j in range(len(odds)):
        if odds[j] > best - _NEGLIGIBLE:
            precision = max(tableau.precision[j], tableau.floor[j]) + held * loadings[j] ** 2
            odds[j] = math.exp(odds[j] - best) / math.sqrt(precision)
        else:
            odds[j] = 0.0


@inner
def _inclusion_chance(
    prior: Prior,
    chain: Chain,
    laws: Laws,
    k: int,
    j: int,
    slot: int,
    tableau: Tableau,
    trace: Trace,
) -> float:
    """Return and record the probability that column j is a member, given the other members."""
    if slot < 0:
        others, pull = laws.sizes[k], tableau.pull[j]
        precision = max(tableau.precision[j], tableau.floor[j])
    else:
        others, precision = laws.sizes[k] - 1, held_precision(tableau, laws, k, slot)
        pull = precision * laws.means[k, slot]
    trace.pull[k, j] += pull
    trace.squared_pull[k, j] += pull * pull
    trace.precision[k, j] += max(precision - tableau.floor[j], 0.0)
    if others + 1 == len(prior.log_support):
        return 0.0
    log_odds = prior.log_support[others + 1] - prior.log_support[others]
    log_odds += pull * pull / (2 * precision)
    chance = 1 / (1 + math.sqrt(precision * chain.slab[0]) * math.exp(-log_odds))
    trace.inclusion[k, j] += chance
    trace.promise[j] += chance
    return chance


@inner
def _slot_of(laws: Laws, k: int, column: int) -> int:
    slot = 0
    while laws.columns[k, slot] != column:
        slot += 1
    return slot


@inner
def choose(odds: Floats, uniform: float) -> int:
    """Turn odds into probabilities, in place, and return the index that a uniform draw picks."""
    total = 0.0
    for j in range(len(odds)):
        total += odds[j]
    factor, chosen = 1 / total, 0
    for j in range(len(odds)):
        odds[j] *= factor
        if uniform >= 0.0 and odds[j] > 0.0:
            chosen = j
        uniform -= odds[j]
    return chosen
