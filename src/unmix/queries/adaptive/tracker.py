"""Keep the posterior in step with a growing list of replies."""

import numpy as np

from unmix.numerics.arrays import Floats
from unmix.queries.strategy import Settings
from unmix.sparse.jumps import adopted, relearnt, split, twinned, without
from unmix.sparse.model import LEAST_NOISE, Prior, Rows, Trace, support_prior
from unmix.sparse.posterior import Posterior

_SCALE_REPLIES = 48  # later queries are aimed, and their replies overstate the vectors' lengths
_ABSURD = 1e120  # a reply that is surely wild, and whose square is still a number
_LARGEST_SUPPORT = 400
_BIRTH_COST = 12.0  # in log posterior, for one more vector when their number is not given
_REPLIES_EACH = 40  # for each vector, before their number can be judged
_LEAST_USE = 8.0  # in log-likelihood, of a component that is needed
_MOST_FOUND = 20  # vectors, when their number is not given


class Tracker:
    """The posterior for the first so many replies. Its course depends only on the updates made."""

    def __init__(self, settings: Settings, queries: Floats, replies: Floats) -> None:
        self.settings = settings
        rows, rng = _rows(queries, replies), np.random.default_rng([settings.seed, 0])
        prior = self._prior(rows, searching=True, largest_support=0)
        self.posterior = Posterior(rows, prior, settings.n_components or 1, rng)

    def update(self, queries: Floats, replies: Floats, effort: int, n_sweeps: int) -> Trace:
        """Take in the longer lists, try ``effort`` rival states, and sample."""
        posterior, rows = self.posterior, _rows(queries, replies)
        largest = int(posterior.chain.included.sum(axis=1).max())
        posterior.extend(rows, self._prior(rows, searching=True, largest_support=largest))
        for attempt in range(effort):
            posterior.advance(1 if attempt else 2)
            if self.settings.n_components is None:
                self._try_other_counts()
            if len(posterior.chain.weights) > 1:
                posterior.challenge(posterior.rival(), 3)
                if effort > 1 and self.settings.queries != "norm":  # see coincidence.py
                    fresh = relearnt(rows, posterior.prior, posterior.chain, posterior.rng)
                    posterior.challenge(fresh, 4)
        posterior.prior = self._prior(rows, searching=False, largest_support=largest)
        posterior.advance(1)
        trace = posterior.sample(n_sweeps).widened()
        n_components = self.settings.n_components or 0
        for _ in range(n_components - 1 if len(replies) >= _REPLIES_EACH * n_components else 0):
            if not self._tie_spare(trace.membership):
                break
            posterior.advance(2)
            trace = posterior.sample(n_sweeps).widened()
        return trace

    def needs_another_vector(self) -> bool:
        """Whether one more component than was stated explains much that passes for noise or wild.

        The chain is left in whichever state won.
        """
        posterior = self.posterior
        rows, rng = posterior.rows, posterior.rng
        posterior.prior = prior = self._prior(rows, searching=True, largest_support=0)
        posterior.advance(1)
        chain = posterior.chain
        noise, handicap = chain.weights @ chain.variances, 2 * _BIRTH_COST + 0.08 * len(rows.y)
        for _ in range(3 if noise > 1.5 * prior.least_variance else 0):
            more = split(rows, prior, chain, posterior.poorest(), rng)
            if posterior.challenge(more, 4, handicap):
                return bool(more.weights @ more.variances < 0.7 * noise)
        wider = adopted(rows, prior, chain)
        return bool(
            wider and posterior.challenge(wider, 6, handicap) and wider.variances.max() < 3 * noise
        )

    def _try_other_counts(self) -> None:
        posterior = self.posterior
        rows, prior, rng = posterior.rows, posterior.prior, posterior.rng
        if len(posterior.chain.weights) < min(len(rows.y) / _REPLIES_EACH + 1, _MOST_FOUND):
            more = adopted(rows, prior, posterior.chain) if rng.random() < 0.4 else None
            more = more or split(rows, prior, posterior.chain, posterior.poorest(), rng)
            posterior.challenge(more, 3, handicap=_BIRTH_COST)
        if len(posterior.chain.weights) > 1:
            fewer = without(posterior.chain, posterior.smallest())
            posterior.challenge(fewer, 2, handicap=-_BIRTH_COST)

    def _tie_spare(self, membership: Floats) -> bool:
        """Make a component that the replies do not need a twin, and say if anything changed.

        The user has said how many vectors answer. If fewer explain every reply, then some are
        equal or close. Left alone, a spare would lose its replies and then its coefficients. Held
        to a fair share, it differs from its twin only as far as the replies allow.
        """
        posterior, (n_rows, n_components) = self.posterior, membership.shape
        spares = np.flatnonzero(_loss_without(membership) < _LEAST_USE)
        if not len(spares):
            return False
        was_tied = posterior.prior.shared_noise
        posterior.prior = posterior.prior._replace(shared_noise=True, concentration=n_rows / 4)
        shares = np.minimum(membership.mean(axis=0), posterior.chain.weights)[spares]
        if shares.min() > 0.7 / n_components:
            return not was_tied
        fewer = without(posterior.chain, int(spares[shares.argmin()]))
        parent = int(np.argmax(fewer.weights * fewer.variances))
        posterior.chain = twinned(fewer, parent, posterior.rng)
        return True

    def _prior(self, rows: Rows, searching: bool, largest_support: int) -> Prior:
        """A stated sparsity is strong advice and a stated sigma a floor: neither is a cage."""
        sparsity, sigma = self.settings.sparsity, self.settings.sigma or 0.0
        n_rows, n_features = rows.x.shape
        largest = min(n_features, n_rows, max(_LARGEST_SUPPORT, 2 * (sparsity or 0)))
        odds = np.full(largest, 0.9 if searching else 0.2)
        if sparsity:
            # A large figure is a generous bound, and no reason to fill the support with noise.
            odds[:sparsity] = np.clip(20 / sparsity, odds[0], 2.0)
            odds[sparsity : sparsity + 1] /= 5 if searching else 50
        typical = np.quantile(np.abs(rows.y[:_SCALE_REPLIES]), 0.75, method="lower")
        scale = float(typical or np.abs(rows.y).max() or sigma or 1.0)
        return Prior(
            log_support=support_prior(n_features, 0, odds),
            n_forced=0,
            scale=scale,
            least_variance=max(sigma, LEAST_NOISE * scale) ** 2,
            shared_noise=False,  # what a component has yet to learn is noise to it alone
            # Above half the number of parameters, spare components become twins and do not
            # empty (Rousseau and Mengersen 2011).
            concentration=3.0 + largest_support / 2 if self.settings.n_components else 2.0,
        )


def _rows(queries: Floats, replies: Floats) -> Rows:
    return Rows(queries, np.clip(replies, -_ABSURD, _ABSURD), np.ones(len(replies)))


def _loss_without(membership: Floats) -> Floats:
    """How far the log-likelihood would fall if the others took over each component's weight."""
    left = np.maximum(1 - membership, 1e-3)  # one strange reply does not make a vector
    return len(left) * np.log(left.mean(axis=0)) - np.log(left).sum(axis=0)
