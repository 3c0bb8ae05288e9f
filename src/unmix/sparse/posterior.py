"""A posterior that can be sampled, challenged by rival states, and told of more rows."""

from typing import NamedTuple

import numpy as np

from unmix.numerics.arrays import Floats, Ints
from unmix.sparse.jumps import adopted, split, without
from unmix.sparse.model import WILD, Chain, Prior, Rows, Trace, blank_chain
from unmix.sparse.sweeps import run_sweeps

_SHORTLIST = 64  # outsiders that stay in play between two sweeps over every column
_RESTARTS = 0.1  # share of rivals that start from nothing
_ROUND = 6  # sweeps for each shortlist, while searching


class Sample(NamedTuple):
    """One sweep over every column, and then many over a shortlist of them."""

    survey: Trace
    shortlist: Ints
    trace: Trace

    def widened(self) -> Trace:
        """Return the long trace, with the survey's word for the columns that it passed by."""
        wide = {"draws": np.zeros((len(self.trace.draws), *self.survey.coef.shape))}
        wide["coef"] = np.zeros_like(self.survey.coef)
        for name in ("inclusion", "promise", "pull", "squared_pull", "precision"):
            wide[name] = getattr(self.survey, name).copy()
        for name, values in wide.items():
            values[..., self.shortlist] = getattr(self.trace, name)
        return self.trace._replace(**wide)


class Posterior:
    """The spike-and-slab posterior for some rows, held as one chain and its latest trace."""

    def __init__(
        self, rows: Rows, prior: Prior, n_components: int, rng: np.random.Generator
    ) -> None:
        self.rows, self.prior, self.rng = rows, prior, rng
        self.chain = blank_chain(rows, prior, n_components, rng)
        self.score = -np.inf

    def extend(self, rows: Rows, prior: Prior) -> None:
        """Move on to a longer table, which begins with the rows seen so far."""
        new = len(rows.y) - len(self.rows.y)
        self.rows, self.prior = rows, prior
        self.chain = self.chain._replace(
            labels=np.append(self.chain.labels, np.zeros(new, dtype=np.int64)),
            widths=np.append(self.chain.widths, np.full(new, WILD)),
        )

    def advance(self, rounds: int) -> None:
        """Let the chain move on."""
        self.score = self._run(self.chain, rounds)

    def challenge(self, rival: Chain, rounds: int, handicap: float = 0.0) -> bool:
        """Let a rival state settle, and adopt it if it then explains the rows better."""
        responses = self.rows.y.copy()  # the rival redraws those that are censored
        score = self._run(rival, rounds)
        if won := score - handicap > self.score:
            self.chain, self.score = rival, score
        else:
            self.rows.y[:] = responses
        return won

    def stretch(self, factor: float) -> bool:
        """Try the censored responses at another scale, and keep them so if the rows gain.

        Responses far beyond their limits hold the coefficients, and these the responses, so that
        Gibbs steps change their common scale very slowly.
        """
        y = self.rows.y
        responses, y[:] = y.copy(), np.clip(factor * y, *self.rows.bounds.T)
        if not (won := self.challenge(self.chain.copy(), 1)):
            y[:] = responses
        return won

    def rival(self) -> Chain:
        """Return the present state with a small component given up and a poor one cut in two."""
        chain, rng = self.chain, self.rng
        if len(chain.weights) == 1 or rng.random() < _RESTARTS:
            return blank_chain(self.rows, self.prior, len(chain.weights), rng)
        poor = self.poorest()
        small = self.smallest(but=poor)
        if rng.random() < 0.5 and (wider := adopted(self.rows, self.prior, chain)):
            return without(wider, self.smallest())
        merge = len(chain.weights) == 2 or rng.random() < 0.5
        fewer, poor = without(chain, small, poor if merge else None), poor - (poor > small)
        if merge:
            keep = rng.random() < 0.5
            fewer.included[poor] |= chain.included[small]
            if not keep or fewer.included[poor].sum() >= len(self.prior.log_support):
                fewer.included[poor, self.prior.n_forced :] = False
        return split(self.rows, self.prior, fewer, poor, rng)

    def poorest(self) -> int:
        """Draw a component, in proportion to the variation that it leaves unexplained."""
        odds = self.chain.weights * self.chain.variances
        return int(self.rng.choice(len(odds), p=odds / odds.sum()))

    def smallest(self, but: int = -1) -> int:
        """Draw a component, most likely one of little weight."""
        odds = np.where(np.arange(len(self.chain.weights)) == but, 0.0, self.chain.weights**-2.0)
        return int(self.rng.choice(len(odds), p=odds / odds.sum()))

    def sample(self, n_sweeps: int) -> Sample:
        """Draw from the posterior, near the present state."""
        sample = self._round(self.chain, n_sweeps)
        self.score = float(sample.trace.scores.mean())
        return sample

    def _run(self, chain: Chain, rounds: int) -> float:
        for _ in range(rounds):
            trace = self._round(chain, _ROUND).trace
        return float(trace.scores[_ROUND // 2 :].mean())

    def _round(self, chain: Chain, n_sweeps: int) -> Sample:
        """Nearly all columns are hopeless at any one time, so most sweeps pass them by."""
        n_columns = chain.included.shape[1]
        if n_columns - self.prior.n_forced <= 2 * _SHORTLIST:
            trace = run_sweeps(self.rows, self.prior, chain, n_sweeps, self.rng)
            return Sample(trace, np.arange(n_columns), trace)
        survey = run_sweeps(self.rows, self.prior, chain, 1, self.rng)
        columns = _shortlist(survey.promise, chain)
        rows = self.rows._replace(x=self.rows.x.take(columns, axis=1))
        narrow = chain._replace(included=chain.included.take(columns, axis=1))
        trace = run_sweeps(rows, self.prior, narrow, n_sweeps, self.rng)
        chain.included[:, columns] = narrow.included
        return Sample(survey, columns, trace)


def _shortlist(promise: Floats, chain: Chain) -> Ints:
    members = chain.included.any(axis=0)
    length = min(members.sum() + _SHORTLIST, len(promise))
    return np.sort(np.argpartition(np.where(members, -np.inf, -promise), length - 1)[:length])
