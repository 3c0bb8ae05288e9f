"""Keep the posterior in step with a growing list of replies."""

from dataclasses import replace

import numpy as np

from unmix.numerics.arrays import Floats, Ints
from unmix.queries.adaptive.residuals import Findings, examine
from unmix.queries.adaptive.response import read_scale
from unmix.queries.adaptive.strays import (
    RARE_SHARE,
    Strays,
    count_strays,
    replies_to_learn,
    signals_of,
    with_rare_vector,
)
from unmix.queries.spaces import Space
from unmix.queries.strategy import Settings
from unmix.sparse.jumps import adopted, relearnt, split, twinned, without
from unmix.sparse.model import LEAST_NOISE, WILD, Prior, Rows, Trace, support_prior
from unmix.sparse.posterior import Posterior

_SCALE_REPLIES = 48  # later queries are aimed, and their replies overstate the vectors' lengths
_ABSURD = 1e120  # a reply that is surely wild, and whose square is still a number
_LARGEST_SUPPORT = 400
# With less noise than these shares of a reply and of a step, censored signals could hardly move.
_LEAST_CENSORED_NOISE, _LEAST_NOISE_STEPS = 0.01, 0.2
_MOST_STRETCHES = 3
_BASELINE_LEVEL = 0.01  # chance of fitting baselines that are not there
_PLAIN_FIRST = 150  # replies, before a search that fails is blamed on the response
_LEAST_USE = 8.0  # in log-likelihood, of a component that is needed
_REPLIES_EACH = 40  # for each vector, before their number can be judged

# When the number of vectors is not given.
_BIRTH_COST = 12.0  # in log posterior, for one more
_RARE_COST = 2.0  # the same for a rare one, which later queries will put to the test
_OWN_NOISE_REPLIES = 50  # that a rare vector needs, before it may be noisier than the others
_OPEN_CONCENTRATION = 2.0
_MOST_FOUND = 20


class Tracker:
    """The posterior for the first so many replies. Its course depends only on the updates made.

    A ``design`` holds the queries in the units of their space, after a column for the baseline.
    The tracker fills that column with ones or zeros, as the replies have a baseline or not, and
    with one it fits the signals less their ``centre``.
    """

    def __init__(self, settings: Settings, space: Space, design: Floats, replies: Floats) -> None:
        self.settings, self.space = settings, space
        self.origin = origin_of(space, settings)
        self.findings = Findings()
        self._is_searching = self._is_lost = True
        self._most_variance = np.inf
        rows = self._read(design, replies)
        rng = np.random.default_rng([settings.seed, 0])
        prior = self._prior(rows, searching=True, largest_support=0)
        count = settings.n_components or (2 if self.response.is_directional else 1)
        self.posterior = Posterior(rows, prior, count, rng)
        self.strays = Strays(0, False, 1.0)

    def update(
        self, design: Floats, replies: Floats, is_searching: bool, effort: int, n_sweeps: int
    ) -> Trace:
        """Take in the longer lists, try ``effort`` rival states, and sample."""
        posterior, self._is_searching = self.posterior, is_searching
        drawn = posterior.rows.y + self.centre
        rows = self._read(design, replies)
        if len(rows.bounds):  # go on from the signals that were last drawn
            rows.y[: len(drawn)] = np.clip(drawn - self.centre, *rows.bounds[: len(drawn)].T)
        largest = int(posterior.chain.included[:, 1:].sum(axis=1).max())
        posterior.extend(rows, self._prior(rows, searching=True, largest_support=largest))
        self._search(effort)
        posterior.prior = self._prior(rows, searching=False, largest_support=largest)
        posterior.advance(1)
        trace = posterior.sample(n_sweeps).widened()
        n_components = self.settings.n_components or 0
        for _ in range(n_components - 1 if len(replies) >= _REPLIES_EACH * n_components else 0):
            if not self._tie_spare(trace.membership):
                break
            posterior.advance(2)
            trace = posterior.sample(n_sweeps).widened()
        self._examine(replies, trace)
        return trace

    def reported(self, trace: Trace) -> Ints:
        """Return the components that are vectors: with their count open, not those of wild replies.

        Such a one is small and noisy, or has picked a few of many wild replies that happen to fit.
        """
        shares = trace.membership.mean(axis=0)
        if self.settings.n_components:
            return np.arange(len(shares))
        is_precise = trace.variances <= 9 * trace.variances[shares.argmax()]
        counts, widths = shares * len(trace.membership), self.posterior.chain.widths
        needed = min(
            3 * np.sum(widths >= WILD - 1), replies_to_learn(np.rint(trace.inclusion[:, 1:]))
        )
        is_common = shares > min(0.1, shares.max() / 2)
        return np.flatnonzero(is_common | (is_precise & (counts > needed)))

    def needs_another_vector(self) -> bool:
        """Whether one more component than was stated explains much that passes for noise or wild.

        The chain is left in whichever state won.
        """
        posterior = self.posterior
        rows, rng = posterior.rows, posterior.rng
        rows.x[:, 0] = self.response.has_baseline  # a copy of this tracker may have changed it
        posterior.prior = prior = self._prior(rows, searching=True, largest_support=0)
        posterior.advance(1)
        chain = posterior.chain
        noise, handicap = chain.weights @ chain.variances, 2 * _BIRTH_COST + 0.08 * len(rows.y)
        for _ in range(3 if noise > 1.5 * prior.least_variance else 0):
            more = split(rows, prior, chain, posterior.poorest(), rng)
            if posterior.challenge(more, 4, handicap):
                return bool(more.weights @ more.variances < 0.7 * noise)
        wider = adopted(rows, prior, chain)
        if wider and posterior.challenge(wider, 6, handicap):
            return bool(wider.variances.max() < 3 * noise)
        posterior.prior = prior._replace(concentration=_OPEN_CONCENTRATION)
        posterior.advance(1)
        return self._try_rare_vector(_BIRTH_COST, may_replace=False)

    def _read(self, design: Floats, replies: Floats) -> Rows:
        """Settle the response by the last findings, and return the rows that it gives."""
        settings, findings = self.settings, self.findings
        replies = np.clip(replies, -_ABSURD, _ABSURD)
        is_exact = findings.fit_exactly or (settings.sigma == 0 and len(replies) < _PLAIN_FIRST)
        self._scale = read_scale(replies, settings, is_exact and not settings.sigma)
        response = self._scale.bent(findings.curve) if findings.curve else self._scale
        has_baseline = settings.baseline
        if has_baseline is None:
            # A baseline is taken for zero only if the replies could show that it is not.
            is_hidden = response.is_limited or self.space.rest.any()
            is_lost = self._is_lost and len(replies) >= _PLAIN_FIRST
            has_baseline = bool(findings.baseline_p < _BASELINE_LEVEL or is_hidden or is_lost)
        self.response = replace(response, has_baseline=has_baseline)

        bounds = response.bounds(replies)
        signals = np.clip(replies, *bounds.T)
        if response.is_directional:
            self.centre = float(response.window[0])
        else:
            self.centre = float(np.median(signals)) if has_baseline else 0.0
        design[:, 0] = has_baseline
        rows = Rows(design, signals - self.centre, np.ones(len(replies)))
        return rows._replace(bounds=bounds - self.centre) if response.is_limited else rows

    def _search(self, effort: int) -> None:
        posterior = self.posterior
        for attempt in range(effort):
            posterior.advance(1 if attempt else 2)
            if self.settings.n_components is None and not self.response.is_directional:
                self._try_other_counts()
            if self.response.is_limited:
                factor = 2 ** posterior.rng.uniform(-1, 1)
                for _ in range(_MOST_STRETCHES):
                    if not posterior.stretch(factor):
                        break
            if len(posterior.chain.weights) > 1:
                posterior.challenge(posterior.rival(), 3)
                # Few settings, or few replies, let vectors trade parts: see coincidence.py.
                is_coarse = self.response.is_directional
                if effort > 1 and (self.space.is_discrete or is_coarse):
                    fresh = relearnt(
                        posterior.rows, posterior.prior, posterior.chain, posterior.rng
                    )
                    posterior.challenge(fresh, 12 if is_coarse else 4)

    def _examine(self, replies: Floats, trace: Trace) -> None:
        rows, chain = self.posterior.rows, self.posterior.chain
        self.strays = count_strays(self.posterior, trace, self.reported(trace))
        counts = trace.membership.sum(axis=0)
        common = counts >= min(RARE_SHARE * len(replies), counts.max())
        noise = trace.variances[common].max()
        deviation = np.ptp(np.quantile(rows.y, [0.16, 0.84])) / 2
        self._is_lost = noise > 0.3 * deviation**2  # a common vector explains little as yet
        # A few replies would sooner pass for a vector of great noise than show their own.
        few = self.strays.number + counts[~common].sum() < _OWN_NOISE_REPLIES
        is_tied = few and not self.settings.n_components and len(replies) >= _PLAIN_FIRST
        self._most_variance = 1.5 * noise if is_tied and not self._is_lost else np.inf
        self.findings = examine(
            rows.x,
            np.clip(replies, -_ABSURD, _ABSURD),
            signals_of(rows, trace) + self.centre,
            chain,
            trace,
            self._scale,
            self.response,
            self.settings,
        )

    def _try_other_counts(self) -> None:
        posterior = self.posterior
        rows, prior, rng = posterior.rows, posterior.prior, posterior.rng
        if len(posterior.chain.weights) < min(len(rows.y) / _REPLIES_EACH + 1, _MOST_FOUND):
            may_adopt = rng.random() < 0.4 and np.isinf(prior.most_variance)
            more = adopted(rows, prior, posterior.chain) if may_adopt else None
            more = more or split(rows, prior, posterior.chain, posterior.poorest(), rng)
            posterior.challenge(more, 3, handicap=_BIRTH_COST)
        if len(posterior.chain.weights) > 1:
            small = posterior.smallest()
            cost = _RARE_COST if posterior.chain.weights[small] < RARE_SHARE else _BIRTH_COST
            posterior.challenge(without(posterior.chain, small), 2, handicap=-cost)
        self._try_rare_vector(_RARE_COST, may_replace=self._is_searching)

    def _try_rare_vector(self, cost: float, may_replace: bool) -> bool:
        """Seek a vector among the strays, and say if one as precise as the others was adopted.

        With ``may_replace``, a rare component gives up its rows, and is sought afresh.
        """
        chain = self.posterior.chain
        replacing = None
        if may_replace and chain.weights.min() < RARE_SHARE:
            replacing = int(chain.weights.argmin())
        rival = with_rare_vector(self.posterior, replacing)
        if not rival or not self.posterior.challenge(rival, 2, cost * (replacing is None)):
            return False
        return bool(rival.variances[-1] < 9 * chain.variances[chain.weights.argmax()])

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
        sparsity, response = self.settings.sparsity, self.response
        n_rows, n_features = len(rows.y), self.settings.n_features
        largest = min(n_features, n_rows, max(_LARGEST_SUPPORT, 2 * (sparsity or 0)))
        odds = np.full(largest, 0.9 if searching else 0.2)
        if sparsity:
            # A large figure is a generous bound, and no reason to fill the support with noise.
            odds[:sparsity] = np.clip(20 / sparsity, odds[0], 2.0)
            odds[sparsity : sparsity + 1] /= 5 if searching else 50
        if response.is_directional:  # the noise sets the scale, as in a probit model
            scale, noise, most_variance = response.step, response.step / 3, 0.0
        else:
            sigma, most_variance = self.settings.sigma or 0.0, self._most_variance
            typical = np.quantile(np.abs(rows.y[:_SCALE_REPLIES]), 0.75, method="lower")
            scale = float(typical or np.abs(rows.y).max() or sigma or 1.0)
            resolution = LEAST_NOISE * max(scale, 1e-4 * abs(self.centre))
            if response.is_limited:
                resolution = max(_LEAST_CENSORED_NOISE * scale, _LEAST_NOISE_STEPS * response.step)
            noise = max(sigma, resolution)
        # Above half the number of parameters, spare components become twins and do not empty
        # (Rousseau and Mengersen 2011).
        concentration = 3.0 + largest_support / 2
        return Prior(
            log_support=support_prior(n_features + 1, 1, odds),
            n_forced=1,
            scale=scale,
            least_variance=noise**2,
            shared_noise=False,  # what a component has yet to learn is noise to it alone
            concentration=concentration if self.settings.n_components else _OPEN_CONCENTRATION,
            most_variance=max(most_variance, noise**2),
        )


def origin_of(space: Space, settings: Settings) -> Floats:
    """Return the query from which a design is measured. Without a baseline it must be zero."""
    return space.rest * (settings.baseline is not False)


def _loss_without(membership: Floats) -> Floats:
    """How far the log-likelihood would fall if the others took over each component's weight."""
    left = np.maximum(1 - membership, 1e-3)  # one strange reply does not make a vector
    return len(left) * np.log(left.mean(axis=0)) - np.log(left).sum(axis=0)
