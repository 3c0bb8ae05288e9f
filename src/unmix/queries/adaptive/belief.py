"""From samples of the posterior to an estimate, its error bound, and what is worth asking."""

from dataclasses import dataclass

import numpy as np

from unmix.numerics.arrays import Bools, Floats, Ints
from unmix.queries.adaptive.coincidence import may_coincide
from unmix.queries.adaptive.unseen import Odds, weigh_unseen
from unmix.queries.strategy import Settings
from unmix.sparse.model import TRUST, WILD, Trace
from unmix.sparse.posterior import Posterior

MOST_WILD = 0.15  # share of replies that may fit no vector, before that is suspect
_MOST_FAR = 0.03  # share of replies that Gaussian noise may put in the widest width
_CONFIDENCE = 0.95
_SCENARIOS = 2_000


@dataclass(frozen=True)
class Belief:
    """What the first ``n_replies`` say of k vectors of p features."""

    n_replies: int
    coef: Floats  # (k, p) zero where a coordinate is more likely zero than not
    inclusion: Floats  # (k, p)
    weights: Floats  # (k,)
    noise: Floats  # (k,) the standard deviation about each vector, its unfound part included
    sigma: float
    wild_share: float  # of the replies that fit no vector
    error_bound: float
    worth: Floats  # (p,) the fall in squared error from a unit of squared query on each feature
    has_twins: bool
    is_confirmed: bool  # no vector may owe its fit to coincidence
    doubt: float  # from 0, when the vectors are pinned down, to 1, when nothing is known of one

    @property
    def n_wild(self) -> float:
        return self.wild_share * self.n_replies

    @property
    def is_searching(self) -> bool:
        return self.doubt > 0.2 or self.wild_share > MOST_WILD or not self.is_confirmed


def form_belief(
    posterior: Posterior, trace: Trace, settings: Settings, rng: np.random.Generator
) -> Belief:
    """Summarise a trace."""
    scale, shares = posterior.prior.scale, trace.membership.mean(axis=0) + 1e-12
    kept = np.flatnonzero(_reported(trace, settings))
    coef = np.where(trace.inclusion > 0.5, trace.coef, 0.0)[kept]
    weights, variances = shares[kept] / shares[kept].sum(), trace.variances[kept]
    twins = _twins(coef, trace.draws[:, kept])
    squares, stakes = np.empty((len(kept), _SCENARIOS)), np.empty(coef.shape)
    for place, k in enumerate(kept.tolist()):
        odds = _prior_odds(np.abs(coef[place, coef[place] != 0]), settings.sparsity, twins[place])
        squares[place], stakes[place] = _uncertainty(trace, k, coef[place], scale, odds, rng)
    bound = scale * float(np.sqrt(np.quantile(squares.max(axis=0), _CONFIDENCE)))
    widths = posterior.chain.widths[posterior.chain.widths != WILD]
    widening = np.mean(1 / TRUST[widths]) if len(widths) else 1.0
    return Belief(
        n_replies=len(posterior.rows.y),
        coef=coef,
        inclusion=trace.inclusion[kept],
        weights=weights,
        noise=np.sqrt(variances),
        sigma=float(np.sqrt(weights @ variances * widening)),
        wild_share=_wild_share(float(shares[kept].sum()), posterior.chain.widths),
        error_bound=bound,
        worth=(weights * scale**2 / variances) @ stakes,
        has_twins=bool(twins.any()),
        is_confirmed=settings.queries == "norm"
        or not may_coincide(posterior.rows.x, trace.membership[:, kept], np.any(coef, axis=0)),
        doubt=bound / max(bound, float(np.linalg.norm(coef, axis=1).max())),
    )


def _wild_share(explained: float, widths: Ints) -> float:
    """A vector that is not yet learnt hides in the widest noise as readily as among the wild."""
    far = float(np.mean(widths == WILD - 1))
    return max(1 - explained, 0.0) + (far if far > _MOST_FAR else 0.0)


def _uncertainty(
    trace: Trace, k: int, vector: Floats, scale: float, odds: Odds, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """Return draws of one vector's squared error, and how fast evidence lowers each entry's part.

    That rate is the square of the entry's variance. Both are in units of ``scale``.
    """
    zero, inclusion = vector == 0, trace.inclusion[k]
    # Faint candidates are left to `weigh_unseen`, unless together they amount to a coordinate.
    sampled = inclusion > (0.15 if inclusion[zero].sum() < 1 else 0.0)
    errors = np.square((trace.draws[:, k, sampled] - vector[sampled]) / scale)
    variances = 1 / (1 + trace.precision[k] * scale**2)
    # The draws show what uncertain labels add, but they are few: heed only a clear excess.
    variances[sampled] = np.maximum(variances[sampled], 0.7 * errors.mean(axis=0))

    pull, information = _evidence(trace, k, zero)
    unseen = weigh_unseen(pull * scale, information * scale**2, np.abs(vector[~zero]) / scale, odds)
    stakes = variances**2
    stakes[zero] = unseen.stakes
    return np.resize(errors.sum(axis=1), _SCENARIOS) + unseen.draw(_SCENARIOS, rng), stakes


def _evidence(trace: Trace, k: int, columns: Bools) -> tuple[Floats, Floats]:
    """Return some coordinates' pulls, and their precisions less what uncertain labels take away.

    That loss is the variance of the pull from sweep to sweep (Louis 1982). It is much the same
    share for every coordinate, and too noisy to use one by one.
    """
    pull, precision = trace.pull[k, columns], trace.precision[k, columns]
    losses = np.clip(trace.squared_pull[k, columns] - pull**2, 0, precision) / (precision + 1e-300)
    averaged = losses > 1e-9  # the others were seen in one sweep, under one set of labels
    loss = min(float(np.median(losses[averaged])), 0.6) if averaged.any() else 0.0
    return pull, precision * (1 - loss * averaged)


def _prior_odds(found: Floats, sparsity: int | None, is_twin: bool) -> Odds:
    """The odds that a vector has more to it than the magnitudes found."""
    if is_twin or not len(found):  # it is said to be there, and to be another than its twin
        return Odds(straggler=1.0, tail=3.0)
    if sparsity is not None and len(found) != sparsity:
        return Odds(straggler=3.0, tail=10.0)
    # Magnitudes that range widely are more likely to go on falling than to stop.
    spread = min(float(found.max() / found.min()), 15.0) ** 3
    return Odds(0.25, 0.015 * spread) if sparsity is None else Odds(0.01, 0.001 * spread)


def _twins(coef: Floats, draws: Floats) -> Bools:
    """Mark the vectors that no coordinate clearly tells from another."""
    found = coef.any(axis=0)
    gaps, spreads = np.abs(coef[:, None, found] - coef[:, found]), draws[..., found].std(axis=0)
    alike = (gaps <= 2 * (spreads[:, None] + spreads) + 1e-7 * np.abs(coef).max()).all(axis=2)
    return alike.sum(axis=1) > 1


def _reported(trace: Trace, settings: Settings) -> Bools:
    """With no number of vectors given, a small and noisy component counts as wild replies."""
    shares = trace.membership.mean(axis=0)
    if settings.n_components:
        return np.ones(len(shares), dtype=np.bool_)
    return (shares > 0.1) | (trace.variances <= 9 * trace.variances[shares.argmax()])
