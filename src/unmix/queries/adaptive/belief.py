"""From samples of the posterior to an estimate, its error bound, and what is worth asking."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from unmix.numerics.arrays import Bools, Floats, Ints
from unmix.queries.adaptive.coincidence import depends_on_query, may_coincide
from unmix.queries.adaptive.marginals import Marginals, marginals_of, vectors_of
from unmix.queries.adaptive.response import Response
from unmix.queries.adaptive.strays import RARE_SHARE, Strays, replies_to_learn
from unmix.queries.adaptive.tracker import Tracker
from unmix.queries.adaptive.unseen import Odds, weigh_unseen
from unmix.sparse.model import TRUST, WILD, Trace

MOST_WILD = 0.15  # share of replies that may fit no vector, before that is suspect
_MOST_FAR = 0.03  # share of replies that Gaussian noise may put in the widest width
_CONFIDENCE = 0.95
_SCENARIOS = 2_000
_SEARCH_DOUBT = 0.2
_LEAST_UNCUT = 10  # replies between the caps, which alone give a vector its length
_MOST_LOSS = 0.6  # of the information, that unknown labels are believed to take


@dataclass(frozen=True)
class Belief:
    """What the first ``n_replies`` say of k vectors of p features, in the units of their space."""

    n_replies: int
    response: Response
    coef: Floats  # (k, p) zero where a coordinate is more likely zero than not
    baselines: Floats  # (k,) the signals at the design's origin
    weights: Floats  # (k,)
    noise: Floats  # (k,) the standard deviation about each vector, its unfound part included
    sigma: float
    wild_share: float  # of the replies that fit no vector
    strays: Strays
    misfit: float  # see `Findings`
    bound: float  # on the largest l2 error
    worth: Floats  # (p,) the fall in squared error from a unit of squared query on each feature
    gains: tuple[Floats, ...]  # for each vector, see `_gain`
    has_twins: bool
    is_confirmed: bool  # no vector may owe its fit to coincidence
    marginals: Marginals  # in the user's units, as is the next
    error_bound: float

    @property
    def longest(self) -> float:
        return float(np.linalg.norm(self.coef, axis=1).max())

    @property
    def doubt(self) -> float:
        """From 0, when the vectors are pinned down, to 1, when nothing is known of one."""
        return self.bound / max(self.bound, self.longest, 1e-300)

    @property
    def are_rare(self) -> Bools:
        return self.weights < RARE_SHARE

    @property
    def n_wild(self) -> float:
        return self.wild_share * self.n_replies

    @property
    def is_searching(self) -> bool:
        return self.doubt > _SEARCH_DOUBT or self.wild_share > MOST_WILD or not self.is_confirmed


def form_belief(tracker: Tracker, whole: Trace, rng: np.random.Generator) -> Belief:
    """Summarise the trace of a tracker's last update."""
    posterior, response, kept = tracker.posterior, tracker.response, tracker.reported(whole)
    trace, baselines = vectors_of(tracker, whole, rng)
    scale, shares = posterior.prior.scale, trace.membership.mean(axis=0) + 1e-12
    coef = np.where(trace.inclusion > 0.5, trace.coef, 0.0)
    if response.is_limited:  # then the replies understate the vectors
        scale = max(scale, float(np.linalg.norm(coef, axis=1).max()))
    weights, variances = shares / shares.sum(), trace.variances
    marginals = marginals_of(tracker, trace, baselines)
    twins = _twins(coef, trace.draws, baselines)

    squares, stakes = np.empty((len(kept), 2, _SCENARIOS)), np.empty(coef.shape)
    for k, vector in enumerate(coef):
        odds = _prior_odds(np.abs(vector[vector != 0]), tracker.settings.sparsity, twins[k])
        metrics = np.stack([np.ones(len(vector)), marginals.units[k] / marginals.units.max()]) ** 2
        squares[k], stakes[k] = _uncertainty(trace, k, vector, scale, odds, metrics, rng)
    bound, error_bound = scale * np.sqrt(np.quantile(squares.max(axis=0), _CONFIDENCE, axis=1))
    error_bound *= marginals.units.max()
    if response.is_directional:
        # Until the directions are sharp, the sampler may have met only one of several readings.
        is_sharp = bound < _SEARCH_DOUBT * np.linalg.norm(coef, axis=1).min()
        error_bound = min(error_bound, 2.0) if is_sharp else 2.0

    widths = posterior.chain.widths[posterior.chain.widths != WILD]
    widening = np.mean(1 / TRUST[widths]) if len(widths) else 1.0
    return Belief(
        n_replies=len(posterior.rows.y),
        response=response,
        coef=coef,
        baselines=baselines.mean(axis=0),
        weights=weights,
        noise=np.sqrt(variances),
        sigma=float(np.sqrt(weights @ variances * widening)),
        wild_share=_wild_share(float(shares.sum()), posterior.chain.widths),
        strays=tracker.strays,
        misfit=tracker.findings.misfit,
        bound=float(bound),
        worth=(weights * scale**2 / variances) @ stakes,
        gains=tuple(map(partial(_gain, posterior.rows.x), coef, trace.membership.T)),
        has_twins=bool(twins.any()),
        is_confirmed=_is_confirmed(tracker, trace.membership, coef),
        marginals=marginals,
        error_bound=float(error_bound),
    )


def _is_confirmed(tracker: Tracker, membership: Floats, coef: Floats) -> bool:
    queries, found = tracker.posterior.rows.x[:, 1:], np.count_nonzero(coef, axis=0) > 0
    fewest = membership.sum(axis=0).min()
    if fewest < min(RARE_SHARE * len(queries), replies_to_learn(coef)):
        return False
    if tracker.response.is_limited and not tracker.response.is_directional:
        is_uncut = np.isfinite(tracker.posterior.rows.bounds).all(axis=1)
        if membership[is_uncut].sum(axis=0).min() < _LEAST_UNCUT:
            return False
    if tracker.space.is_discrete:
        return not may_coincide(queries, membership, found)
    # Baselines can coincide with replies too: one for each plateau of a response.
    return not (tracker.response.has_baseline and depends_on_query(queries, membership, found))


def _gain(design: Floats, vector: Floats, membership: Floats) -> Floats:
    """Return G such that a query x lowers a vector's squared error in proportion to |x @ G|².

    Here x holds a 1 and then the query's entries on the support. A reply counts as the square of
    its membership, since one whose source is unclear teaches less.
    """
    x = design[:, np.flatnonzero(np.append(1.0, vector))]
    information = (x.T * membership**2) @ x + np.eye(x.shape[1])
    return np.linalg.inv(information).astype(np.float64)[:, 1:]


def _wild_share(explained: float, widths: Ints) -> float:
    """A vector that is not yet learnt hides in the widest noise as readily as among the wild."""
    far = float(np.mean(widths == WILD - 1))
    return max(1 - explained, 0.0) + (far if far > _MOST_FAR else 0.0)


def _uncertainty(
    trace: Trace,
    k: int,
    vector: Floats,
    scale: float,
    odds: Odds,
    metrics: Floats,
    rng: np.random.Generator,
) -> tuple[Floats, Floats]:
    """Return draws of one vector's squared error, and how fast evidence lowers each entry's part.

    That rate is the square of the entry's variance. Both are in units of ``scale``. The error is
    drawn once for each row of ``metrics``, which weigh its entries.
    """
    zero, inclusion = vector == 0, trace.inclusion[k]
    # Faint candidates are left to `weigh_unseen`, unless together they amount to a coordinate.
    sampled = inclusion > (0.15 if inclusion[zero].sum() < 1 else 0.0)
    errors = np.square((trace.draws[:, k, sampled] - vector[sampled]) / scale)
    variances = 1 / (1 + trace.precision[k] * scale**2)
    # The draws show what uncertain labels add, but they are few: heed only a clear excess.
    variances[sampled] = np.maximum(variances[sampled], 0.7 * errors.mean(axis=0))

    pull, information = _evidence(trace, k, zero)
    found = np.abs(vector[~zero]) / scale
    unseen = weigh_unseen(pull * scale, information * scale**2, found, odds, metrics[:, zero])
    stakes = variances**2
    stakes[zero] = unseen.stakes
    seen = (metrics[:, sampled] @ errors.T)[:, np.arange(_SCENARIOS) % len(errors)]
    return seen + unseen.draw(_SCENARIOS, rng), stakes


def _evidence(trace: Trace, k: int, columns: Bools) -> tuple[Floats, Floats]:
    """Return some coordinates' pulls, and their precisions less what uncertain labels take away.

    That loss is the variance of the pull from sweep to sweep (Louis 1982). It is much the same
    share for every coordinate, and too noisy to use one by one.
    """
    pull, precision = trace.pull[k, columns], trace.precision[k, columns]
    losses = np.clip(trace.squared_pull[k, columns] - pull**2, 0, precision) / (precision + 1e-300)
    averaged = losses > 1e-9  # the others were seen in one sweep, under one set of labels
    loss = min(float(np.median(losses[averaged])), _MOST_LOSS) if averaged.any() else 0.0
    return pull, precision * (1 - loss * averaged)


def _prior_odds(found: Floats, sparsity: int | None, is_twin: bool) -> Odds:
    """The odds that a vector has more to it than the magnitudes found."""
    if is_twin or not len(found):  # it is said to be there, and to be another than its twin
        return Odds(straggler=1.0, tail=3.0)
    if sparsity is not None and len(found) != sparsity:
        return Odds(straggler=3.0, tail=10.0)
    # Magnitudes that range widely are more likely to go on falling than to stop.
    spread = min(float(found.max() / found.min()), 15.0) ** 3
    return Odds(0.25, 0.01 * spread) if sparsity is None else Odds(0.01, 0.001 * spread)


def _twins(coef: Floats, draws: Floats, baselines: Floats) -> Bools:
    """Mark the vectors that neither a coordinate nor the baseline clearly tells from another."""
    found = coef.any(axis=0)
    means = np.column_stack([baselines.mean(axis=0), coef[:, found]])
    spreads = np.column_stack([baselines.std(axis=0), draws[..., found].std(axis=0)])
    gaps = np.abs(means[:, None] - means)
    alike = (gaps <= 2 * (spreads[:, None] + spreads) + 1e-7 * np.abs(coef).max()).all(axis=2)
    return alike.sum(axis=1) > 1
