"""The adaptive method, as a strategy that asks and is told."""

import copy

import numpy as np

from unmix import limits
from unmix.errors import InputError
from unmix.numerics.arrays import Floats
from unmix.numerics.blas import one_blas_thread
from unmix.queries.adaptive.belief import Belief, form_belief
from unmix.queries.adaptive.design import aimed_queries, blind_queries, to_full_length
from unmix.queries.adaptive.tracker import Tracker
from unmix.queries.adaptive.verdict import judge, may_stop
from unmix.queries.strategy import Estimate, Settings

_FIRST_BATCH, _LEAST_BATCH = 24, 8
_SWEEPS, _FINAL_SWEEPS = 30, 240


class Adaptive:
    """Sample one posterior for all replies, and aim each batch by it.

    The posterior is brought up to date at checkpoints, counts of replies that each follow from the
    one before. That makes its course the same however the replies were batched.
    """

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self._cap = _reply_cap(settings)
        self._queries, self._replies = np.empty((0, settings.n_features)), np.empty(0)
        self._n_replies = 0
        self._tracker: Tracker | None = None
        self._belief: Belief | None = None
        self._spent = np.zeros(settings.n_features)
        self._checkpoint = min(_FIRST_BATCH, self._cap)
        self._history: list[tuple[int, float, bool]] = []

    def ask(self, count: int | None, outstanding: Floats) -> Floats:
        belief, limit = self._catch_up(), self.settings.queries
        rng = np.random.default_rng([self.settings.seed, 1, self._n_replies, len(outstanding)])
        if count is None:
            count = max(self._checkpoint - self._n_replies - len(outstanding), 1)
        if belief is None:
            queries = blind_queries(count, np.ones(self.settings.n_features), limit, rng)
        else:
            unused = self._queries[belief.n_replies : self._n_replies]
            pending = _energy(unused) + _energy(outstanding)
            queries = aimed_queries(count, belief, self._spent, pending, limit, rng)
        return to_full_length(queries) if limit == "norm" else queries

    def tell(self, queries: Floats, replies: Floats) -> None:
        start, stop = self._n_replies, self._n_replies + len(replies)
        if stop > len(self._replies):
            room = max(stop, min(4 * stop, self._cap))
            self._queries = _with_room(self._queries[:start], room)
            self._replies = _with_room(self._replies[:start], room)
        self._queries[start:stop], self._replies[start:stop] = queries, replies
        self._n_replies = stop

    @property
    def finished(self) -> bool:
        belief = self._catch_up()
        return self._n_replies >= self._cap or (
            belief is not None and may_stop(belief, self.settings)
        )

    @one_blas_thread()
    def estimate(self) -> Estimate:
        belief = self._catch_up()
        history = list(self._history)
        # On a copy, so that looking at the result does not change what is asked next.
        rows = self._tracker.posterior.rows if self._tracker else None
        tracker = copy.deepcopy(self._tracker, {id(rows): rows})
        if tracker is None or belief is None or belief.n_replies < self._n_replies:
            tracker, belief = self._update(tracker, self._n_replies, is_final=True)
            history.append((belief.n_replies, belief.error_bound, belief.is_searching))
        counts, bounds, searching = map(np.array, zip(*history, strict=True))
        n_search = int(np.diff(counts, prepend=0) @ np.append(True, searching[:-1]))
        is_short = bool(self.settings.n_components) and tracker.needs_another_vector()
        status, bound, notes = judge(belief, self.settings, self._cap, is_short)
        return Estimate(
            coef=belief.coef,
            weights=belief.weights,
            sigma=belief.sigma if self.settings.sigma is None else self.settings.sigma,
            error_bound=bound,
            status=status,
            stages={"search": n_search, "refine": self._n_replies - n_search},
            history_replies=counts,
            history_bounds=bounds,
            notes=notes,
        )

    def _catch_up(self) -> Belief | None:
        """Work through the checkpoints that the replies have reached."""
        while (count := self._checkpoint) <= self._n_replies:
            self._tracker, belief = self._update(self._tracker, count, is_final=count == self._cap)
            if count != self._cap and may_stop(belief, self.settings):  # a short look can be lucky
                self._tracker, belief = self._update(self._tracker, count, is_final=True)
            since = self._belief.n_replies if self._belief else 0
            self._spent += _energy(self._queries[since:count])
            self._belief = belief
            self._history.append((count, belief.error_bound, belief.is_searching))
            step = max(_LEAST_BATCH, count // (14 if belief.is_searching else 7))
            self._checkpoint = min(count + step, self._cap) if count < self._cap else count + step
        return self._belief

    @one_blas_thread()
    def _update(
        self, tracker: Tracker | None, count: int, is_final: bool
    ) -> tuple[Tracker, Belief]:
        queries, replies = self._queries[:count], self._replies[:count]
        tracker = tracker or Tracker(self.settings, queries, replies)
        is_searching = self._belief is None or self._belief.is_searching
        # Once the vectors are found, a rival state seldom wins.
        effort = (2 if is_searching else len(self._history) % 2) + (2 if is_final else 0)
        trace = tracker.update(queries, replies, effort, _FINAL_SWEEPS if is_final else _SWEEPS)
        rng = np.random.default_rng([self.settings.seed, 2, count])
        return tracker, form_belief(tracker.posterior, trace, self.settings, rng)


def _reply_cap(settings: Settings) -> int:
    """The budget, or else a cap that ends a run whose goal is out of reach."""
    held = limits.MAX_QUERY_ENTRIES // settings.n_features
    if settings.budget is None:
        return min(held, limits.MAX_REPLIES_FOR_TOL if settings.tol else limits.MAX_REPLIES_UNASKED)
    if settings.budget > held and settings.tol is None:
        raise InputError(
            f"A budget of {settings.budget:,} is above the limit of {held:,} replies for "
            f"{settings.n_features:,} features: the adaptive method keeps every query in memory."
        )
    return min(settings.budget, held)


def _energy(queries: Floats) -> Floats:
    return np.einsum("ij,ij->j", queries, queries)


def _with_room(values: Floats, length: int) -> Floats:
    longer = np.empty((length, *values.shape[1:]))
    longer[: len(values)] = values
    return longer
